//! An application's recorded calls as data: their edits, their check, and their [`Code`](super::Code).
//!
//! A recording may be anyone's, and an edit may take away what a call needs. So [`check`] follows
//! every object and every command, as the lint does for a file, and only what it passes is compiled.

mod calls;
mod check;
mod compile;
mod edit;
mod empty_kernels;
#[cfg(test)]
mod made_up;
mod shrink;
mod support;
#[cfg(test)]
mod tests;

pub use calls::*;
pub use check::Checked;
pub use compile::{Comparing, STAGE};
pub use shrink::{made_legal, shrink};
pub use support::Support;

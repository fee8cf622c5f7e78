//! What the trials say: first failures, scaling and leaks. Pure functions, with no I/O.

mod failure;
mod groups;
mod health;
pub mod leak;
pub mod rate;
mod scaling;
mod series;
mod side;
pub mod signature;
pub mod stats;
#[cfg(test)]
mod tests;

pub use failure::*;
pub use groups::*;
pub use health::*;
pub use scaling::*;
pub use series::*;
pub use side::*;

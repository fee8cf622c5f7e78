//! What the trials say: first failures, scaling and leaks. Pure functions, with no I/O.

pub mod diagnosis;
mod failure;
mod health;
pub mod leak;
mod scaling;
mod series;
mod side;
pub mod stats;
#[cfg(test)]
mod tests;

pub use failure::*;
pub use health::*;
pub use scaling::*;
pub use series::*;
pub use side::*;

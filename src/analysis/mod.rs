//! What the trials say: first failures, scaling and comparisons. Pure functions, with no I/O.

mod comparison;
pub mod diagnosis;
mod failure;
mod gate;
mod health;
pub mod leak;
mod matching;
mod ratio;
mod scaling;
mod series;
mod side;
pub mod stats;
#[cfg(test)]
mod tests;

pub use comparison::*;
pub use failure::*;
pub use gate::*;
pub use health::*;
pub use ratio::*;
pub use scaling::*;
pub use series::*;
pub use side::*;

//! What the trials say: first failures, scaling and comparisons. Pure functions, with no I/O.

mod failure;
mod series;
mod side;
pub mod stats;

pub use failure::*;
pub use series::*;
pub use side::*;

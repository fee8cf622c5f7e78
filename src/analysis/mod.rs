//! What the trials say: first failures, scaling and leaks. Pure functions, with no I/O.

mod failure;
mod groups;
mod health;
pub mod leak;
pub mod limit;
mod modes;
mod outside_load;
pub mod rate;
mod scaling;
pub mod schedule;
mod series;
mod side;
mod speeds;
pub mod stats;
#[cfg(test)]
mod tests;

pub use failure::*;
pub use groups::*;
pub use health::*;
pub use modes::*;
pub use outside_load::*;
pub use scaling::*;
pub use series::*;
pub use side::*;
pub use speeds::*;

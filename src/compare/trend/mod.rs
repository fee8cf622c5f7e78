//! Each host and target over time: the steps in its speed, and in its failures.

mod charts;
mod gate;
mod levels;
mod report;
mod steps;
mod track;

#[cfg(test)]
mod tests;

pub use report::TrendReport;
pub(super) use report::sample_row;
pub use track::in_order;

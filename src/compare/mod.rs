//! Targets side by side and over time: matching, statistics, the gate, trends, and what they write.

// What the trials say.
mod comparison;
mod failures;
mod gate;
mod matching;
mod ratio;
mod statistics;

// What a user reads.
mod answer;
mod cautions;
mod charts;
mod report;
mod rows;
mod run_report;
mod tables;
mod wording;

pub mod trend;

#[cfg(test)]
mod job_tests;
#[cfg(test)]
mod simulations;
#[cfg(test)]
mod tests;

pub use comparison::compare;
pub use gate::GateResult;
pub use report::ComparisonReport;
pub use run_report::RunReport;

/// A row of each CSV file, for its columns.
pub fn sample_rows() -> impl Iterator<Item = crate::report::columns::Row> {
    rows::samples().into_iter().chain([trend::sample_row()])
}

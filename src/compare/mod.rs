//! Targets side by side and over time: matching, statistics, the gate, trends, and what they write.

mod run_report;

pub use run_report::RunReport;

pub use crate::analysis::Gate as GateResult;

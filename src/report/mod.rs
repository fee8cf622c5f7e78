//! Everything a user reads: terminal text, CSV files, charts and the page. It computes no verdict.

pub mod anonymous;
pub mod application;
pub mod bug_report;
pub mod card;
pub mod chart;
pub mod columns;
pub mod document;
pub mod findings;
pub mod hlog;
pub mod job;
pub mod json;
pub mod junit;
mod kernel_source;
mod look;
pub mod machine;
pub mod names;
pub mod overview;
pub mod page;
mod preview;
pub mod privacy;
pub mod replay;
pub mod reproducer;
pub mod rerun;
pub mod rollup;
pub mod speed;
#[cfg(test)]
mod summary_tests;
pub mod tables;
pub mod terminal;
#[cfg(test)]
mod tests;
pub mod text;
mod trace;

pub use json::json;
pub use look::Look;
pub use preview::{devices, introduction, no_device, plan};
pub use rerun::{group_command, quote, rerun_command};
pub use tables::Tables;
pub use text::plain;
pub use trace::chrome_trace;

/// A row of each of a run's CSV files that has a config, for its columns.
pub fn sample_rows() -> Vec<columns::Row> {
    tables::sample_rows().into_iter().chain(rollup::sample_rows(&Default::default())).collect()
}

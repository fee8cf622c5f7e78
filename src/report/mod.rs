//! Everything a user reads: terminal text, CSV files, charts and the page. It computes no verdict.

mod advice;
mod card;
mod chart;
mod columns;
mod compare;
pub mod diagnosis;
mod document;
mod files;
mod findings;
mod hlog;
mod json;
mod junit;
mod look;
mod machine;
mod names;
mod overview;
mod page;
mod preview;
pub mod privacy;
mod rerun;
mod rollup;
mod sweep;
mod tables;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod trace;

pub use compare::Compared;
pub use json::json;
pub use junit::write_junit;
pub use look::Look;
pub use preview::{devices, introduction, no_device, plan};
pub use rerun::{quote, rerun_command};
pub use sweep::{comparison, summary, write_all};
pub use tables::Tables;
pub use text::plain;
pub use trace::chrome_trace;

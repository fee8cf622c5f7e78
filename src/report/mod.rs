//! Everything a user reads: terminal text, CSV files, charts and the page. It computes no verdict.

mod columns;
mod document;
mod files;
mod findings;
mod hlog;
mod json;
mod look;
mod names;
mod overview;
mod rerun;
mod rollup;
mod sweep;
mod tables;
mod terminal;
mod text;

pub use json::json;
pub use look::Look;
pub use rerun::rerun_command;
pub use sweep::{summary, write_all};
pub use tables::Tables;
pub use text::plain;

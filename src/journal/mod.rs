//! The run folder, written and read.

mod folder;
mod inputs;
mod lines;
mod manifest;
pub mod migrate;
pub mod scenario_file;
mod table;
mod table_cells;
pub mod toml_file;
mod unended;

use std::path::Path;

pub use folder::{Folder, read_log};
pub use inputs::read_inputs;
pub use lines::{Boot, DROPPED, Journal};
pub use manifest::read as read_info;

use crate::model::Run;

/// Reads a run folder and changes nothing. A trial that has no end yet counts as interrupted.
pub fn read(dir: &Path) -> anyhow::Result<Run> {
    Ok(folder::Record::read(dir, manifest::read(dir)?, None)?.run)
}

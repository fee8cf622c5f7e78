//! The report of one run.

use std::path::Path;

use anyhow::Result;

use super::document::Section;
use super::names::Names;
use super::{Look, findings, hlog, overview, rollup, terminal};
use crate::model::Run;

/// The table and the sentences that end a run in the terminal.
pub fn summary(run: &Run) -> String {
    let sides = Look::default().sides(std::slice::from_ref(run));
    let names = Names::of(&sides);
    terminal::render(&[
        Section::new("Configs", [overview::compact(&sides, &names)]),
        Section::new("Remarks", findings::shared_queue(&sides)),
        Section::new("Remarks", findings::remarks(&sides, &names)),
        Section::new("Outcome", [findings::tally(&sides)]),
        Section::new("Failures", findings::failures(&sides, &names)),
    ])
}

/// Writes every file that derives from the whole run.
pub fn write_all(dir: &Path, run: &Run, look: &Look) -> Result<()> {
    let sides = look.sides(std::slice::from_ref(run));
    rollup::write(dir, &run.info, &sides)?;
    hlog::write(dir, run)
}

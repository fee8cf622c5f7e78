//! `explore`: generate legal programs, run them, shrink what fails, and tell the faults apart.

mod bench;
mod coverage;
mod cross_check;
mod fault;
mod features;
mod folder;
mod generator;
mod investigate;
mod ledger;
mod progress;
mod report;
mod search;
mod tidy;

use anyhow::Result;

pub use coverage::is_offered;
pub use ledger::{End, Ledger};
pub use report::Report;

use crate::model::{Exploration, Purpose, RunInfo};
use crate::record::Folder;
use crate::supervisor;

/// What the run was asked to explore, if it is an exploration.
pub fn plan_of(info: &RunInfo) -> Option<&Exploration> {
    match &info.plan.purpose {
        Purpose::Exploration(plan) => Some(plan),
        _ => None,
    }
}

/// Goes on from where the folder's ledger stands, one target after another.
pub fn explore(folder: &mut Folder, retry_lost: bool, quiet: bool) -> Result<()> {
    let (info, dir) = (&folder.run().info.clone(), &folder.dir().clone());
    let plan = plan_of(info).expect("only an exploration is explored");
    let mut ledger = Ledger::read(folder)?;
    folder::recover(dir, &mut ledger, retry_lost)?;
    report::FaultFiles::write_all(info, dir, &ledger)?;
    for target in 0..ledger.searches.len() {
        let progress = &progress::Progress::new(quiet);
        search::search(search::Job { info, plan, target, progress }, folder, &mut ledger)?;
        if !ledger.searches[target].end.is_some_and(End::is_final) {
            return Ok(());
        }
    }
    if !supervisor::is_interrupted() {
        cross_check::complete(info, dir, &mut ledger, &progress::Progress::new(quiet))?;
    }
    Ok(())
}

//! `explore`: generate legal programs, run them, shrink what fails, and tell the faults apart.

mod coverage;
mod cross_check;
mod fault;
mod features;
mod generator;
mod kind;
mod program_runner;
mod progress;
mod rare;
mod report;
mod saved;
mod search;
mod state;
mod tidy;

use anyhow::Result;

pub use coverage::is_offered;
pub use report::Report;
use state::End;
pub use state::State;

pub use kind::Explore;

use crate::journal::Folder;
use crate::model::Exploration;
use crate::supervisor;

/// Goes on from where the folder's state stands, one target after another.
pub fn explore(
    folder: &mut Folder,
    plan: &Exploration,
    retry_lost: bool,
    quiet: bool,
) -> Result<()> {
    let (info, dir) = (&folder.run().info.clone(), &folder.dir().clone());
    let mut state = State::resume(folder, retry_lost)?;
    report::FaultFiles::write_all(info, dir, &state)?;
    for target in 0..state.searches.len() {
        let progress = &progress::Progress::new(quiet);
        search::search(search::Request { info, plan, target, progress }, folder, &mut state)?;
        if !state.searches[target].end.is_some_and(End::is_final) {
            return Ok(());
        }
    }
    if !supervisor::is_interrupted() {
        cross_check::complete(folder, &mut state, &progress::Progress::new(quiet))?;
    }
    Ok(())
}

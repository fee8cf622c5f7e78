//! `explore`: generate legal programs, run them, shrink what fails, and tell the faults apart.

mod bench;
mod coverage;
mod cross_check;
mod fault;
mod features;
mod generator;
mod investigate;
mod progress;
mod report;
mod search;
mod state;
mod tidy;

use anyhow::Result;

pub use coverage::is_offered;
pub use report::Report;
use state::End;
pub use state::State;

// TODO: cross_check.rs and report/faults.rs still use the old names. They are to take `State`, and
// to call `Folder::save_checkpoint` after each fault.
mod ledger {
    pub use super::State as Ledger;

    impl Ledger {
        pub fn save(&self, _: &crate::files::Dir) -> anyhow::Result<()> {
            Ok(())
        }
    }
}

use crate::model::Exploration;
use crate::record::Folder;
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
        cross_check::complete(info, dir, &mut state, &progress::Progress::new(quiet))?;
        folder.save_checkpoint(&state)?;
    }
    Ok(())
}

//! The runs that `compare`, `trend` and `expect` are given.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::console;
use crate::model::units::count;
use crate::model::{BadInput, Run};
use crate::report::anonymous;
use crate::{kinds, plan, record};

/// Leaves out the runs of jobs, which `command` cannot read: their groups have no common speed.
pub fn without_jobs(paths: &[PathBuf], command: &str) -> Result<Vec<Run>> {
    let is_job = |run: &Run| {
        run.info.job.is_some() || run.trials.iter().any(|trial| trial.ticket.config.is_job())
    };
    let why =
        format!("{command} does not read the runs of a job; their groups.csv has the results");
    let mut others = without(record::read_inputs(paths)?, is_job, why)?;
    anonymous::match_scenario_names(&mut others);
    // A damaged last line in the record shows here too, as a missing trial.
    for run in &others {
        if let missing @ 1.. = plan::missing_trials(run) {
            let (id, missing) = (&run.info.run_id, count(missing, "trial"));
            console::warn(&format!("the run {id} is unfinished, with {missing} missing"));
        }
    }
    Ok(others)
}

/// Also leaves out explorations, which measure no speed.
pub fn with_speeds(paths: &[PathBuf], command: &str) -> Result<Vec<Run>> {
    let why = format!("{command} does not read an exploration; its faults.csv has the results");
    without(
        without_jobs(paths, command)?,
        |run| kinds::of(&run.info).why_incomparable().is_some(),
        why,
    )
}

fn without(runs: Vec<Run>, is_unfit: fn(&Run) -> bool, why: String) -> Result<Vec<Run>> {
    let (unfit, others): (Vec<_>, Vec<_>) = runs.into_iter().partition(is_unfit);
    if others.is_empty() && !unfit.is_empty() {
        bail!(BadInput(why));
    }
    for run in unfit {
        console::warn(&format!("the run {} is left out: {why}", run.info.run_id));
    }
    Ok(others)
}

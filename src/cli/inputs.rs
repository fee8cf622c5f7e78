//! The runs that `compare`, `trend` and `expect` are given.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::console;
use crate::model::units::count;
use crate::model::{BadInput, Run};
use crate::{plan, record};

/// Leaves out the runs of jobs, which `command` cannot read: their groups have no common speed.
pub fn without_jobs(paths: &[PathBuf], command: &str) -> Result<Vec<Run>> {
    let is_job = |run: &Run| {
        run.info.job.is_some() || run.trials.iter().any(|trial| trial.ticket.config.is_job())
    };
    let (jobs, others): (Vec<_>, Vec<_>) =
        record::read_inputs(paths)?.into_iter().partition(is_job);
    let why =
        format!("{command} does not read the runs of a job; their groups.csv has the results");
    if others.is_empty() && !jobs.is_empty() {
        bail!(BadInput(why));
    }
    for job in jobs {
        console::warn(&format!("the run {} is left out: {why}", job.info.run_id));
    }
    // A damaged last line in the record shows here too, as a missing trial.
    for run in &others {
        if let missing @ 1.. = plan::missing_trials(run) {
            let (id, missing) = (&run.info.run_id, count(missing, "trial"));
            console::warn(&format!("the run {id} is unfinished, with {missing} missing"));
        }
    }
    Ok(others)
}

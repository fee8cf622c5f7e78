//! The runs that `compare`, `trend` and `expect` are given.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::console;
use crate::model::units::count;
use crate::model::{BadInput, Run};
use crate::report::anonymous;
use crate::{analysis, journal, kinds, plan};

/// For `expect`.
pub fn with_failures(paths: &[PathBuf]) -> Result<Vec<Run>> {
    read(paths, "expect", |run| {
        let has_groups = run.trials.iter().any(|trial| !trial.ticket.config.groups.is_empty());
        (has_groups && run.info.job.is_none())
            .then_some("does not read a groups.csv, which lacks the job's name; give its run")
    })
}

/// For `compare` and `trend`. A job's groups are trials of their own.
pub fn with_speeds(paths: &[PathBuf], command: &str) -> Result<Vec<Run>> {
    let runs = read(paths, command, |run| {
        let mut configs = run.trials.iter().map(|trial| &trial.ticket.config);
        match configs.any(|config| config.is_job() && config.groups.is_empty()) {
            true => Some("does not read a job's results.csv; give its run, or its groups.csv"),
            false => kinds::of(&run.info).why_incomparable(),
        }
    })?;
    Ok(runs.into_iter().map(analysis::by_group).collect())
}

/// Leaves out each run that has an `objection`, which follows the command's name.
fn read(
    paths: &[PathBuf],
    command: &str,
    objection: fn(&Run) -> Option<&'static str>,
) -> Result<Vec<Run>> {
    let (mut runs, mut left_out) = (Vec::new(), Vec::new());
    for run in journal::read_inputs(paths)? {
        match objection(&run) {
            Some(why) => left_out.push((run.info.run_id, format!("{command} {why}"))),
            None => runs.push(run),
        }
    }
    for (id, why) in left_out {
        if runs.is_empty() {
            bail!(BadInput(why));
        }
        console::warn(&format!("the run {id} is left out: {why}"));
    }
    anonymous::match_scenario_names(&mut runs);
    // A damaged last line in the record shows here too, as a missing trial.
    for run in &runs {
        if let missing @ 1.. = plan::missing_trials(run) {
            let (id, missing) = (&run.info.run_id, count(missing, "trial"));
            console::warn(&format!("the run {id} is unfinished, with {missing} missing"));
        }
    }
    Ok(runs)
}

//! Which failure of a run is diagnosed.

use std::cmp::Reverse;

use anyhow::Result;

use crate::journal::Folder;
use crate::kinds::explore::{self, SavedFault};
use crate::model::units::count;
use crate::model::{BadInput, Purpose, Run, RunInfo, Status, Trial};
use crate::triage::diagnosis::smallest_failure;

pub struct Subject {
    /// What the failure ran under. For a fault of an exploration, as if a sweep had run its file.
    pub run: RunInfo,
    pub failure: Trial,
    /// Its program comes from `explore`.
    pub is_generated: bool,
}

impl Subject {
    pub fn pick(folder: &Folder, trial: Option<u32>, fault: Option<&str>) -> Result<Self> {
        let run = folder.run();
        if matches!(run.info.plan.purpose, Purpose::Exploration(_)) {
            let faults = explore::saved_faults(folder)?;
            let SavedFault { run, trial, .. } = pick_fault(faults, trial, fault)?;
            return Ok(Self { run, failure: trial, is_generated: true });
        } else if fault.is_some() {
            let problem = "--fault is for a run of `clstress explore`; use --trial for this one";
            return Err(BadInput(problem.into()).into());
        }
        let failure = pick_trial(run, trial)?.clone();
        Ok(Self { run: run.info.clone(), failure, is_generated: false })
    }
}

fn pick_trial(run: &Run, id: Option<u32>) -> Result<&Trial, BadInput> {
    let smallest = smallest_failure(&run.trials).ok_or_else(|| {
        let trials = count(run.trials.len() as u64, "trial");
        BadInput(format!(
            "there is nothing to diagnose: this run has {trials} and no failure; \
             add --speed to find what limits its speed"
        ))
    })?;
    let Some(id) = id else { return Ok(smallest) };
    let problem = match run.trials.iter().find(|trial| trial.ticket.id == id) {
        Some(trial) if trial.outcome.status.is_failure() => return Ok(trial),
        Some(trial) => format!("trial {id} is no failure: its status is {}", trial.outcome.status),
        None => format!("this run has no trial {id}"),
    };
    Err(BadInput(format!("{problem}; the smallest failure is trial {}", smallest.ticket.id)))
}

/// The most severe of those that `id` and `name` allow.
fn pick_fault(
    faults: Vec<SavedFault>,
    id: Option<u32>,
    name: Option<&str>,
) -> Result<SavedFault, BadInput> {
    let names = Vec::from_iter(faults.iter().map(|fault| fault.folder_name.as_str())).join(", ");
    let problem = match (name, id) {
        _ if faults.is_empty() => "there is nothing to diagnose: this run has no fault".into(),
        (Some(name), _) => format!("this run has no fault {name}; its faults are {names}"),
        (None, _) => format!("that trial is none of the faults; give --fault one of {names}"),
    };
    let is_wanted = |fault: &SavedFault| match name {
        Some(name) => name == fault.name || name == fault.folder_name,
        None => id.is_none_or(|id| id == fault.trial.ticket.id),
    };
    let rank = |fault: &SavedFault| {
        (Reverse(Status::severity(fault.trial.outcome.status)), fault.trial.ticket.config.threads)
    };
    faults.into_iter().filter(is_wanted).min_by_key(rank).ok_or(BadInput(problem))
}

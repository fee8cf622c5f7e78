//! Which failure of a run is diagnosed.

use crate::model::units::count;
use crate::model::{BadInput, Perturb, Run, RunInfo, Trial};
use crate::triage::diagnosis::smallest_failure;

/// What the user has named. With neither, it is the most severe failure.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub trial: Option<u32>,
    /// The name of a fault of an exploration.
    pub fault: Option<&'a str>,
    /// Instead of the failure's own.
    pub perturb: Option<Perturb>,
}

pub struct Subject {
    /// What the failure ran under. For a fault of an exploration, as if a sweep had run its file.
    pub run: RunInfo,
    pub failure: Trial,
    /// Its program comes from `explore`, and so goes to no GPU that the user has not chosen.
    pub is_generated: bool,
}

impl Subject {
    /// One of the run's own trials.
    pub fn of_trial(run: &Run, wanted: Wanted) -> Result<Self, BadInput> {
        if wanted.fault.is_some() {
            let problem = "--fault is for a run of `clstress explore`; use --trial for this one";
            return Err(BadInput(problem.into()));
        }
        let failure = pick_trial(run, wanted.trial)?.clone();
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
        Some(trial) => format!("trial {id} did not fail: its status is {}", trial.outcome.status),
        None => format!("this run has no trial {id}"),
    };
    Err(BadInput(format!("{problem}; the smallest failure is trial {}", smallest.ticket.id)))
}

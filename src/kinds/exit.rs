//! Exit statuses.

use crate::compare::GateResult;
use crate::model::{Run, Status};

/// When several apply, the first of these counts: combine them with `min`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    BadInput,
    Interrupted,
    /// A trial failed in a way that is not known, or the gate found a regression.
    Failure,
    /// A trial was aborted, none could run, or results could not be saved.
    Trouble,
    /// The gate lacked the evidence to decide, or `tune` has nothing to recommend.
    Inconclusive,
    Success,
}

impl Exit {
    pub fn of(run: &Run) -> Self {
        let any =
            |test: fn(Status) -> bool| run.trials.iter().any(|trial| test(trial.outcome.status));
        if run.trials.iter().any(|trial| run.info.plan.is_new_failure(trial)) {
            Self::Failure
        } else if any(|status| status == Status::Aborted) || !any(Status::is_evidence) {
            Self::Trouble
        } else {
            Self::Success
        }
    }

    pub fn of_gate(gate: Option<GateResult>) -> Self {
        match gate {
            Some(GateResult::Failed) => Self::Failure,
            Some(GateResult::Inconclusive) => Self::Inconclusive,
            Some(GateResult::Passed) | None => Self::Success,
        }
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::BadInput => 2,
            Exit::Interrupted => 130,
            Exit::Failure => 1,
            Exit::Trouble => 3,
            Exit::Inconclusive => 4,
            Exit::Success => 0,
        })
    }
}

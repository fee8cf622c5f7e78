//! The thorough budget: minutes of recorded trials for one failure, with bounds on luck.
//!
//! It resumes by starting again, since the runner hands back the recorded trials first.

mod steps;
#[cfg(test)]
mod tests;

use serde::Serialize;

use super::budget::Budget;
use super::history::History;
use super::prober::Stopped;
use super::steps::{Scope, Triage};
use crate::model::Trial;
use crate::runner::Runner;

/// Why a search stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SearchEnd {
    Complete,
    OutOfBudget,
    Interrupted,
    /// Going on could freeze the machine again.
    Frozen,
}

pub struct Searched {
    /// With every trial that the runner had, whether or not the search asked for it.
    pub history: History,
    pub end: SearchEnd,
    /// What interrupted it, unless the user did.
    pub error: Option<anyhow::Error>,
}

pub fn triage(failure: &Trial, scope: &Scope, runner: Runner) -> Searched {
    let mut triage = Triage::new(failure.clone(), scope, Budget::THOROUGH, runner);
    triage.takes_stacks = true;
    let mut result = triage.run();
    if !matches!(result, Err(Stopped::Error(_))) {
        let unused = triage.prober.take_unused();
        if !unused.is_empty() {
            unused.into_iter().for_each(|trial| triage.history.add(trial));
            result = triage.run();
        }
    }
    let (end, error) = match result {
        Err(Stopped::Error(error)) => (SearchEnd::Interrupted, Some(error)),
        _ if triage.is_frozen() => (SearchEnd::Frozen, None),
        Ok(()) => (SearchEnd::Complete, None),
        Err(Stopped::OutOfBudget) => (SearchEnd::OutOfBudget, None),
        Err(_) => (SearchEnd::Interrupted, None),
    };
    Searched { history: triage.history, end, error }
}

type RunStep<T> = fn(&mut T) -> Result<(), Stopped>;

impl Triage<'_, Runner<'_>> {
    /// Each with the part of the time at which it lets the later ones go first.
    const STEPS: [(f64, RunStep<Self>); 12] = [
        (0.15, Self::reproduce),
        (0.8, Self::check_kernels),
        (1.0, Self::confirm_guard),
        (0.35, |triage| triage.minimise_threads(|_| true).map(drop)),
        (0.45, Self::minimise_memory),
        (0.5, Self::confirm_smallest),
        (0.6, Self::minimise_depth),
        (0.65, Self::minimise_unless_futile),
        (0.65, Self::confirm_workload),
        (0.8, Self::try_all_controls),
        (0.95, Self::trade_threads_for_memory),
        (1.0, Self::minimise_cycles),
    ];

    fn run(&mut self) -> Result<(), Stopped> {
        loop {
            self.run_steps(true)?;
            if self.is_settled_early() {
                return Ok(());
            }
            self.run_steps(false)?;
            match self.add_attempt() {
                Ok(true) => {}
                Ok(false) | Err(Stopped::OutOfBudget) => return Ok(()),
                Err(stopped) => return Err(stopped),
            }
        }
    }

    /// A new trial can overturn a pass that an earlier step relied on, so after any the steps start
    /// again.
    fn run_steps(&mut self, within_shares: bool) -> Result<(), Stopped> {
        let mut next = 0;
        while let Some(&(share, step)) = Self::STEPS.get(next) {
            self.share = if within_shares { share } else { f64::INFINITY };
            let before = self.history.all_trials().count();
            match step(self) {
                Ok(()) | Err(Stopped::OutOfTime) => {}
                Err(stopped) => return Err(stopped),
            }
            next = if self.history.all_trials().count() > before { 0 } else { next + 1 };
        }
        Ok(())
    }
}

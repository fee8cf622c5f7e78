//! The thorough budget: minutes of recorded trials for one failure, with bounds on luck.
//!
//! It resumes by starting again, since the runner hands back the recorded trials first.

mod steps;
#[cfg(test)]
mod tests;

use serde::Serialize;

use super::controls::changed_axes;
use super::history::{History, Load, Probe};
use super::{Reducible, Stopped};
use crate::model::{Config, Status, Trial};
use crate::plan::Order;
use crate::runner::{Outlook, Runner, Stop};

/// A debugger that gave no stacks this often for one config is not asked again.
const STACK_ATTEMPTS: usize = 2;
/// About how many trials a whole diagnosis takes, for the progress bar.
const USUAL_TRIALS: usize = 100;

/// What a search may try.
#[derive(Default)]
pub struct Scope {
    pub budget_s: f64,
    /// No passing trial is shorter.
    pub window_s: f64,
    /// The scenario takes a thread count.
    pub threaded: bool,
    /// The scenario can run under one global lock.
    pub lockable: bool,
    /// The scenario's threads repeat their cycle, so that cycles can be minimised.
    pub loops: bool,
    /// The run's own `--cycles`.
    pub run_cycles: Option<u64>,
    pub other_targets: Vec<String>,
    /// The configs that froze the machine in the run.
    pub lost: Vec<Config>,
    /// The user accepts that the machine may freeze again.
    pub retry_lost: bool,
    pub reducible: Option<Box<dyn Reducible>>,
}

impl Scope {
    /// Whether `config` is at least as hard as one that froze the machine, and is forbidden.
    fn may_freeze(&self, config: &Config) -> bool {
        let covers = |lost: &Config| {
            (&lost.target, &lost.scenario) == (&config.target, &config.scenario)
                && Load::of(lost).within(Load::of(config))
        };
        !self.retry_lost && self.lost.iter().any(covers)
    }
}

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
    let history = History::new(failure.clone());
    let mut search =
        Search { scope, runner, history, activity: "", share: f64::INFINITY, is_reduced: false };
    let mut result = search.run();
    while !matches!(result, Err(Stopped::Error(_))) && search.take_unused_trials() {
        result = search.run();
    }
    let (end, error) = match result {
        Err(Stopped::Error(error)) => (SearchEnd::Interrupted, Some(error)),
        _ if search.is_frozen() => (SearchEnd::Frozen, None),
        Ok(()) => (SearchEnd::Complete, None),
        Err(Stopped::OutOfBudget) => (SearchEnd::OutOfBudget, None),
        Err(_) => (SearchEnd::Interrupted, None),
    };
    Searched { history: search.history, end, error }
}

struct Search<'a, 'r> {
    scope: &'a Scope,
    runner: Runner<'r>,
    history: History,
    /// Of the step under way.
    activity: &'static str,
    /// The part of the budget at which that step lets the later ones go first.
    share: f64,
    /// No smaller candidate is left to try.
    is_reduced: bool,
}

type Step<'a, 'r> = fn(&mut Search<'a, 'r>) -> Result<(), Stopped>;

impl<'a, 'r> Search<'a, 'r> {
    const STEPS: [(&'static str, f64, Step<'a, 'r>); 9] = [
        ("measuring the failure rate", 0.15, Self::reproduce),
        ("minimising threads", 0.35, Self::minimise_threads),
        ("minimising memory", 0.45, Self::minimise_memory),
        ("confirming the smallest config", 0.5, Self::confirm_smallest),
        ("minimising the depth", 0.6, Self::minimise_depth),
        ("minimising the workload", 0.65, Self::minimise_workload),
        ("changing one thing at a time", 0.8, Self::try_controls),
        ("finding what it follows", 0.95, Self::trade_threads_for_memory),
        ("minimising cycles", 1.0, Self::minimise_cycles),
    ];

    fn run(&mut self) -> Result<(), Stopped> {
        loop {
            self.run_steps(true)?;
            self.run_steps(false)?;
            self.activity = "adding attempts";
            match self.add_attempt() {
                Ok(true) => {}
                Ok(false) | Err(Stopped::OutOfBudget) => return Ok(()),
                Err(stopped) => return Err(stopped),
            }
        }
    }

    /// A step runs only the trials that it lacks. A new trial can overturn a pass that an earlier
    /// step relied on, so after any the steps start again.
    fn run_steps(&mut self, within_shares: bool) -> Result<(), Stopped> {
        let mut next = 0;
        while let Some(&(activity, share, step)) = Self::STEPS.get(next) {
            self.activity = activity;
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

    /// Adds at least one trial to the history: of `probe`, unless unused ones come first.
    fn attempt(&mut self, probe: &Probe) -> Result<(), Stopped> {
        let (spent_s, budget_s) = (self.history.spent_s(), self.scope.budget_s);
        let mean_of_all = mean_s(self.history.all_trials());
        let usual_s = mean_s(self.history.trials(probe).iter()).or(mean_of_all);
        let expected_s = usual_s.unwrap_or(self.history.failure.wall_s).max(self.scope.window_s);
        if self.is_frozen() {
            return Err(Stopped::Unsafe);
        } else if spent_s >= self.share * budget_s {
            return Err(Stopped::OutOfTime);
        } else if spent_s + expected_s > budget_s {
            return Err(Stopped::OutOfBudget);
        }
        let Probe { config, cycles, file } = probe.clone();
        let with_stacks = self.wants_stacks(probe);
        let order = Order { config, cycles, file, with_stacks, ..Order::default() };
        if !self.runner.remembers(&order) && self.take_unused_trials() {
            return Ok(());
        }
        let affordable = mean_of_all.map_or(usize::MAX, |s| ((budget_s - spent_s) / s) as usize);
        let usual = USUAL_TRIALS.saturating_sub(self.history.all_trials().count());
        let outlook = Outlook {
            activity: Some(self.describe(&probe.config)),
            remaining: usual.min(affordable).max(1),
        };
        let trial = self.runner.run(order, outlook).map_err(|stop| match stop {
            Stop::Error(error) => Stopped::Error(error),
            _ => Stopped::Interrupted,
        })?;
        self.history.add(trial);
        Ok(())
    }

    /// A search with another budget, or of another version, recorded trials that this one does not
    /// ask for. They are evidence too, and have used up budget. Gives whether there were any.
    fn take_unused_trials(&mut self) -> bool {
        let unused = self.runner.take_unused();
        let any = !unused.is_empty();
        unused.into_iter().for_each(|trial| self.history.add(trial));
        any
    }

    /// Once a diagnosis has frozen the machine, no config near that one can be trusted not to.
    fn is_frozen(&self) -> bool {
        let froze = self.history.all_trials().any(|trial| trial.outcome.status == Status::Lost);
        (froze && !self.scope.retry_lost)
            || self.scope.may_freeze(&self.history.failure.ticket.config)
    }

    /// Stacks are taken once for each probe that is the smallest when it is tried again. gdb
    /// attaches only after the fault, so these trials count like any other.
    fn wants_stacks(&self, probe: &Probe) -> bool {
        let asked = self.history.trials(probe).iter().filter(|trial| {
            trial.ticket.with_stacks
                && matches!(trial.outcome.status, Status::Crash | Status::Hang)
                && self.history.reproduces(trial)
        });
        let asked: Vec<_> = asked.collect();
        asked.len() < STACK_ATTEMPTS
            && asked.iter().all(|trial| trial.outcome.stacks.is_none())
            && self.history.minimised() == *probe
    }

    fn describe(&self, config: &Config) -> String {
        let changes = changed_axes(&self.history.failure.ticket.config, config).into_iter();
        let flags = changes.map(|(flag, value)| format!("--{flag} {value}").trim_end().to_string());
        flags.fold(self.activity.to_string(), |text, flag| format!("{text}, {flag}"))
    }
}

fn mean_s<'a>(trials: impl Iterator<Item = &'a Trial> + Clone) -> Option<f64> {
    let count = trials.clone().count();
    (count > 0).then(|| trials.map(|trial| trial.wall_s).sum::<f64>() / count as f64)
}

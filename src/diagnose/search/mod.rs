//! Which trial a diagnosis runs next. That depends only on the trials so far, so it resumes exactly.

mod controls;
mod ladder;
mod operations;
mod steps;
#[cfg(test)]
mod tests;

use crate::diagnose::evidence::{Ledger, Load, Probe, SearchEnd, changed_axes};
use crate::model::{Config, Status, Trial};
use crate::plan::{Order, Planner};
use operations::Operations;
pub use operations::Shrinkable;
use steps::Steps;

/// What a search may try.
#[derive(Clone, Debug, Default)]
pub struct Brief {
    pub budget_s: f64,
    /// No passing trial is shorter.
    pub window_s: f64,
    /// The scenario takes a thread count.
    pub threaded: bool,
    /// The scenario can run under one global lock.
    pub lockable: bool,
    /// The scenario's threads repeat their cycle, so that cycles can be shrunk.
    pub loops: bool,
    /// The run's own `--cycles`.
    pub run_cycles: Option<u64>,
    pub other_targets: Vec<String>,
    /// The configs that froze the machine in the run.
    pub lost: Vec<Config>,
    /// The user accepts that the machine may freeze again.
    pub retry_lost: bool,
    pub file: Option<Shrinkable>,
}

impl Brief {
    /// Whether `config` is at least as hard as one that froze the machine, and is forbidden.
    pub fn may_freeze(&self, config: &Config) -> bool {
        let covers = |lost: &Config| {
            (&lost.target, &lost.scenario) == (&config.target, &config.scenario)
                && Load::of(lost).within(Load::of(config))
        };
        !self.retry_lost && self.lost.iter().any(covers)
    }
}

struct Step {
    activity: &'static str,
    /// The part of the budget after which it lets the later steps go first.
    until: f64,
    wish: fn(&Steps) -> Option<Probe>,
}

const STEPS: [Step; 9] = [
    Step { activity: "measuring the failure rate", until: 0.15, wish: |s| s.measure_original() },
    Step { activity: "shrinking threads", until: 0.35, wish: |s| s.shrink_threads() },
    Step { activity: "shrinking memory", until: 0.45, wish: |s| s.shrink_memory() },
    Step { activity: "confirming the smallest config", until: 0.5, wish: |s| s.confirm_smallest() },
    Step { activity: "shrinking the depth", until: 0.6, wish: |s| s.shrink_depth() },
    Step { activity: "shrinking operations", until: 0.65, wish: |s| s.operations?.wish(s.ledger) },
    Step { activity: "changing one thing at a time", until: 0.8, wish: |s| s.change_one_thing() },
    Step {
        activity: "finding what it follows",
        until: 0.95,
        wish: |s| s.trade_threads_for_memory(),
    },
    Step { activity: "shrinking cycles", until: 1.0, wish: |s| s.shrink_cycles() },
];

/// A debugger that gave no stacks this often for one config is not asked again.
const STACK_ATTEMPTS: usize = 2;
/// About how many trials a whole diagnosis takes, for the progress bar.
const USUAL_TRIALS: usize = 100;

pub struct Search {
    brief: Brief,
    ledger: Ledger,
    operations: Option<Operations>,
}

impl Search {
    pub fn new(failure: Trial, brief: Brief) -> Self {
        Self {
            operations: brief.file.clone().map(Operations::new),
            brief,
            ledger: Ledger::new(failure),
        }
    }

    fn steps(&self) -> Steps<'_> {
        Steps { brief: &self.brief, ledger: &self.ledger, operations: self.operations.as_ref() }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn spent_s(&self) -> f64 {
        self.ledger.all_trials().map(|trial| trial.wall_s).sum()
    }

    /// Why there is no next trial; `Interrupted` if there is one.
    pub fn end(&self) -> SearchEnd {
        let steps = self.steps();
        if self.is_frozen() {
            SearchEnd::Frozen
        } else if self.affordable().is_some() {
            SearchEnd::Interrupted
        } else if STEPS.iter().any(|step| (step.wish)(&steps).is_some()) {
            SearchEnd::OutOfBudget
        } else {
            SearchEnd::Complete
        }
    }

    /// Once a diagnosis has frozen the machine, no config near that one can be trusted not to.
    fn is_frozen(&self) -> bool {
        let froze = self.ledger.all_trials().any(|trial| trial.outcome.status == Status::Lost);
        (froze && !self.brief.retry_lost)
            || self.brief.may_freeze(&self.ledger.failure.ticket.config)
    }

    fn affordable(&self) -> Option<(&'static str, Probe)> {
        let (spent, budget) = (self.spent_s(), self.brief.budget_s);
        let steps = self.steps();
        let in_time = STEPS.iter().filter(|step| spent < step.until * budget);
        let (activity, probe) = (in_time.chain(&STEPS))
            .find_map(|step| Some((step.activity, (step.wish)(&steps)?)))
            .or_else(|| Some(("adding attempts", steps.add_attempts()?)))?;
        let usual = mean_s(self.ledger.trials(&probe).iter()).or(mean_s(self.ledger.all_trials()));
        let expected = usual.unwrap_or(self.ledger.failure.wall_s).max(self.brief.window_s);
        (!self.is_frozen() && spent + expected <= budget).then_some((activity, probe))
    }

    /// Stacks are taken once for the original config, and once for each that is the smallest when
    /// it is tried again. gdb attaches only after the fault, so these trials count like any other.
    fn wants_stacks(&self, probe: &Probe) -> bool {
        let mut shown = self.ledger.smallest().into_iter().chain([self.ledger.original()]);
        let has_stacks =
            |trial: &Trial| matches!(trial.outcome.status, Status::Crash | Status::Hang);
        let asked = self.ledger.trials(probe).iter();
        let asked: Vec<_> = asked.filter(|t| t.ticket.with_stacks && has_stacks(t)).collect();
        shown.any(|load| self.ledger.at(load) == *probe)
            && asked.len() < STACK_ATTEMPTS
            && asked.iter().all(|trial| trial.outcome.stacks.is_none())
    }
}

fn mean_s<'a>(trials: impl Iterator<Item = &'a Trial> + Clone) -> Option<f64> {
    let count = trials.clone().count();
    (count > 0).then(|| trials.map(|trial| trial.wall_s).sum::<f64>() / count as f64)
}

impl Planner for Search {
    fn next(&mut self) -> Option<Order> {
        let (_, probe) = self.affordable()?;
        Some(Order {
            round: self.ledger.trials(&probe).len() as u32 + 1,
            with_stacks: self.wants_stacks(&probe),
            cycles: probe.cycles,
            config: probe.config,
            file: probe.file,
            skip: None,
        })
    }

    fn observe(&mut self, trial: &Trial) {
        self.ledger.add(trial);
        let is_smaller = trial.ticket.file.is_some() && trial.outcome.status != Status::Interrupted;
        if let Some(operations) = &mut self.operations
            && is_smaller
        {
            operations.observe(&self.ledger, &Probe::of(trial));
        }
    }

    fn remaining(&self) -> usize {
        let left_s = self.brief.budget_s - self.spent_s();
        let fit = mean_s(self.ledger.all_trials()).map_or(usize::MAX, |s| (left_s / s) as usize);
        let usual = USUAL_TRIALS.saturating_sub(self.ledger.all_trials().count());
        self.affordable().map_or(0, |_| usual.min(fit).max(1))
    }

    fn activity(&self) -> Option<String> {
        let (activity, Probe { config, .. }) = self.affordable()?;
        let changes = changed_axes(&self.ledger.failure.ticket.config, &config).into_iter();
        let flags = changes.map(|(flag, value)| format!("--{flag} {value}").trim_end().to_string());
        Some(flags.fold(activity.to_string(), |text, flag| format!("{text}, {flag}")))
    }
}

//! The steps that every triage has. Each runs only the trials that the history still lacks.

use super::bisection::{Bisection, Verdict};
use super::budget::{Budget, Sample};
use super::history::{History, Load, Probe};
use super::prober::{Prober, Request, Step, Stopped};
use super::reduce::Reducible;
use crate::analysis::rate::{MAX_ATTEMPTS, Rate};
use crate::model::{Config, Status, Trial};

/// A debugger that gave no stacks this often for one probe is not asked again.
const STACK_ATTEMPTS: usize = 2;
/// About how many trials a whole triage takes, for the progress bar.
const USUAL_TRIALS: usize = 100;

/// What a triage may try.
#[derive(Default)]
pub struct Scope {
    /// For all trials together.
    pub budget_s: f64,
    /// No passing trial is shorter.
    pub window_s: f64,
    /// The scenario takes a thread count.
    pub threaded: bool,
    /// The scenario starts threads of its own, so that it is concurrent even on one.
    pub starts_threads: bool,
    /// The scenario can run under one global lock.
    pub lockable: bool,
    /// The scenario's threads repeat their cycle, so that cycles can be minimised.
    pub loops: bool,
    /// The run's own `--cycles`.
    pub run_cycles: Option<u64>,
    pub other_targets: Vec<String>,
    /// The user's own program or kernel runs, and so the shim's controls are tried.
    pub has_shim_controls: bool,
    pub checker: Option<Checker>,
    /// If the failure does not come again soon, the rest of the budget is for another triage.
    pub may_give_up: bool,
    /// The configs that froze the machine in the run.
    pub lost: Vec<Config>,
    /// The user accepts that the machine may freeze again.
    pub retry_lost: bool,
    /// `None` where only the load can be minimised.
    pub reducible: Option<Box<dyn Reducible>>,
}

/// Oclgrind, for checking the user's kernels.
pub struct Checker {
    pub target: String,
    /// A check is ended after this long.
    pub limit_s: f64,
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

pub struct Triage<'a, P> {
    pub prober: P,
    pub history: History,
    pub(super) scope: &'a Scope,
    pub(super) budget: Budget,
    /// The one under way.
    pub(super) step: Step,
    /// The part of the time at which that step lets the later ones go first.
    pub(super) share: f64,
    pub(super) takes_stacks: bool,
    /// No smaller candidate is left to try.
    pub(super) is_reduced: bool,
}

impl<'a, P: Prober> Triage<'a, P> {
    pub(super) fn new(failure: Trial, scope: &'a Scope, budget: Budget, prober: P) -> Self {
        Self {
            prober,
            history: History::new(failure),
            scope,
            budget,
            step: Step::Reproduce,
            share: f64::INFINITY,
            takes_stacks: false,
            is_reduced: false,
        }
    }

    pub(super) fn reproduce(&mut self) -> Result<(), Stopped> {
        self.step = Step::Reproduce;
        self.measure(&self.history.at(self.history.original()), self.budget.reproduce)
    }

    /// Gives the failing probe with the fewest threads, of the counts that are `wanted`.
    pub(super) fn minimise_threads(
        &mut self,
        wanted: impl Fn(u64) -> bool,
    ) -> Result<Option<Probe>, Stopped> {
        self.step = Step::Threads;
        if self.history.smallest().is_none() {
            return Ok(None);
        }
        let bisection = Bisection::of_threads(&self.history, self.history.original()).only(wanted);
        self.bisect(&bisection)?;
        Ok(bisection.lowest_failure(|probe| self.verdict(probe) == Verdict::Fails))
    }

    /// Takes out operations, or a job's groups.
    pub(super) fn minimise_workload(&mut self) -> Result<(), Stopped> {
        self.step = Step::Workload;
        let reducible = self.scope.reducible.as_ref().filter(|_| !self.is_reduced);
        let Some((reducible, smallest)) = reducible.zip(self.history.smallest()) else {
            return Ok(());
        };
        let start = self.history.shrunk().cloned().unwrap_or(self.history.at(smallest));
        let passes = self.budget.candidate.needed(self.history.rate_at(smallest));
        reducible.reduce(&start, &mut |candidate, next| {
            self.prober.look_ahead(candidate, next)?;
            self.retry_passes(vec![candidate.clone()], passes)?;
            let fails = self.history.rate(candidate).fails();
            if fails {
                self.prober.minimised(candidate)?;
            }
            Ok(fails)
        })?;
        self.is_reduced = true;
        Ok(())
    }

    /// Measures how often a minimised probe fails.
    pub(super) fn confirm(&mut self, probe: &Probe) -> Result<(), Stopped> {
        self.step = Step::Confirm;
        self.measure(probe, self.budget.confirm)
    }

    /// Each of `controls` differs in one thing, such as the driver, from a probe that is `failing`.
    pub(super) fn try_controls(
        &mut self,
        controls: Vec<Probe>,
        failing: Rate,
    ) -> Result<(), Stopped> {
        self.step = Step::Controls;
        self.retry_passes(controls, self.budget.control.needed(failing))
    }

    /// Runs the minimised probe, which is `failing`, until a crash or a hang has given stacks.
    pub(super) fn take_stacks(&mut self, failing: Rate) -> Result<(), Stopped> {
        self.step = Step::Stacks;
        let (probe, attempts) = (self.history.minimised(), self.budget.control.needed(failing));
        while can_have_stacks(&self.history.failure)
            && self.wants_stacks(&probe)
            && self.lacks(&probe, attempts)
        {
            self.attempt(&probe)?;
        }
        Ok(())
    }

    /// Runs `probe` until its failure rate is known well enough.
    pub(super) fn measure(&mut self, probe: &Probe, sample: Sample) -> Result<(), Stopped> {
        while self.lacks(probe, sample.attempts(self.history.rate(probe))) {
            self.attempt(probe)?;
        }
        Ok(())
    }

    /// Runs `probes` in turn, until each has failed or has had so many attempts.
    pub(super) fn retry_passes(
        &mut self,
        probes: Vec<Probe>,
        attempts: u32,
    ) -> Result<(), Stopped> {
        loop {
            let passing = probes.iter().filter(|probe| !self.history.rate(probe).fails());
            match self.least_tried(passing.map(|probe| (probe.clone(), attempts))) {
                Some(probe) => self.attempt(&probe)?,
                None => return Ok(()),
            }
        }
    }

    /// Of the probes that lack the attempts given with them.
    pub(super) fn least_tried(&self, wanted: impl Iterator<Item = (Probe, u32)>) -> Option<Probe> {
        let open = wanted.filter(|(probe, attempts)| self.lacks(probe, *attempts));
        open.map(|(probe, _)| probe).min_by_key(|probe| self.history.trials(probe).len())
    }

    pub(super) fn bisect(&mut self, bisection: &Bisection) -> Result<(), Stopped> {
        while let Some(probe) = bisection.next(|probe| self.verdict(probe)) {
            self.attempt(&probe)?;
        }
        Ok(())
    }

    fn verdict(&self, probe: &Probe) -> Verdict {
        let original = &self.history.at(self.history.original());
        let failures = if probe == original { 1 } else { self.budget.failures_to_bisect };
        let passes = self.budget.bisection.needed(self.history.rate(original));
        match self.history.rate(probe).failed {
            failed if failed >= failures => Verdict::Fails,
            failed if self.lacks(probe, failed + passes) => Verdict::Open,
            _ => Verdict::Passes,
        }
    }

    fn lacks(&self, probe: &Probe, attempts: u32) -> bool {
        self.history.rate(probe).attempts < attempts.min(MAX_ATTEMPTS) && self.can_run(probe)
    }

    /// A config that was refused unrun would be refused again. One that ran without a result is
    /// given up when that is what it usually does.
    pub(super) fn can_run(&self, probe: &Probe) -> bool {
        let trials = self.history.trials(probe);
        let results = self.history.evidence(probe).count();
        let refused = trials.iter().any(|t| t.outcome.status == Status::Skipped && t.wall_s == 0.0);
        !refused && trials.len() - results < results + 2 && !self.scope.may_freeze(&probe.config)
    }

    /// Adds at least one trial to the history: of `probe`, unless recorded ones come first.
    pub(super) fn attempt(&mut self, probe: &Probe) -> Result<(), Stopped> {
        let history = &self.history;
        let (spent_s, budget_s) = (history.spent_s(), self.scope.budget_s);
        let mean_of_all = mean_s(history.all_trials());
        let usual_s = mean_s(history.trials(probe).iter()).or(mean_of_all);
        let expected_s = usual_s.unwrap_or(history.failure.wall_s).max(self.scope.window_s);
        if self.is_frozen() {
            return Err(Stopped::Unsafe);
        } else if spent_s >= self.share * budget_s {
            return Err(Stopped::OutOfTime);
        } else if spent_s + expected_s > budget_s {
            return Err(Stopped::OutOfBudget);
        }
        let affordable = mean_of_all.map_or(usize::MAX, |s| ((budget_s - spent_s) / s) as usize);
        let usual = USUAL_TRIALS.saturating_sub(history.all_trials().count());
        let remaining = usual.min(affordable).max(1);
        let with_stacks = self.wants_stacks(probe);
        let request = Request { probe, step: self.step, with_stacks, history, remaining };
        self.prober.run(request)?.into_iter().for_each(|trial| self.history.add(trial));
        Ok(())
    }

    /// Once a triage has frozen the machine, no config near that one can be trusted not to.
    pub(super) fn is_frozen(&self) -> bool {
        let froze = self.history.all_trials().any(|trial| trial.outcome.status == Status::Lost);
        (froze && !self.scope.retry_lost)
            || self.scope.may_freeze(&self.history.failure.ticket.config)
    }

    /// Stacks are taken once for each probe that is the smallest when it is tried again. gdb
    /// attaches only after the fault, so these trials count like any other.
    fn wants_stacks(&self, probe: &Probe) -> bool {
        let failures = self.history.failures(probe);
        let asked =
            Vec::from_iter(failures.filter(|it| it.ticket.with_stacks && can_have_stacks(it)));
        self.takes_stacks
            && asked.len() < STACK_ATTEMPTS
            && asked.iter().all(|trial| trial.outcome.stacks.is_none())
            && self.history.minimised() == *probe
    }
}

fn can_have_stacks(trial: &Trial) -> bool {
    matches!(trial.outcome.status, Status::Crash | Status::Hang)
}

fn mean_s<'a>(trials: impl Iterator<Item = &'a Trial> + Clone) -> Option<f64> {
    let count = trials.clone().count();
    (count > 0).then(|| trials.map(|trial| trial.wall_s).sum::<f64>() / count as f64)
}

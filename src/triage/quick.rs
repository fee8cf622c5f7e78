//! The quick budget: some hundred short attempts for one failure.
//!
//! One short pass proves little, so the history starts again at each smaller probe, and only the
//! attempts that confirm the last one count in its rate.

use std::time::Duration;

use super::budget::Budget;
use super::history::Probe;
use super::prober::{Prober, Stopped};
use super::steps::{Scope, Triage};
use crate::analysis::rate::Rate;
use crate::model::{Config, Signature, Status, Trial};

/// A failure that takes more cycles than this to show is a matter of timing.
pub const FEW_CYCLES: u64 = 20;
/// What a race kept by luck may go once the test is small, and fails sooner.
const MOST_ROUNDS: usize = 3;
/// A race that takes longer to show is left on its threads, since it is rarer still on fewer.
const SLOW_RACE: Duration = Duration::from_millis(150);

pub struct Confirmed {
    pub example: Trial,
    pub rate: Rate,
    /// The most that a thread completed before it failed.
    pub cycles: u64,
}

/// What is learnt of a confirmed fault once there is time.
pub struct Checked {
    /// The same failure once more, with its stacks.
    pub with_stacks: Option<Trial>,
    /// For each of the other targets, the first status that is no pass, if there is one.
    pub on_others: Vec<Status>,
}

impl<'a, P: Prober> Triage<'a, P> {
    pub fn quick(failure: Trial, scope: &'a Scope, prober: P) -> Self {
        let is_leak = failure.outcome.status == Status::Leak;
        let budget = if is_leak { Budget::QUICK_FOR_LEAK } else { Budget::QUICK };
        Self::new(failure, scope, budget, prober)
    }

    /// Reproduces and minimises. Gives whether there was time to try every candidate at least once.
    pub fn shrink(&mut self) -> Result<bool, Stopped> {
        // A race ends in several ways, so at first any broken promise counts.
        let is_leak = self.history.failure.outcome.status == Status::Leak;
        self.history.signature = Signature::of_statuses(|status| {
            status.is_broken_promise() && (status == Status::Leak) == is_leak
        });
        self.reproduce()?;
        if self.history.rate_at(self.history.original()).failed < self.budget.reproduce.failures {
            return Err(Stopped::Unconfirmed("it did not fail again"));
        }
        self.infer_signature();
        // A race is minimised best on all its threads.
        self.restart_with_fewer_threads(&[1])?;
        for round in 0..MOST_ROUNDS {
            let before = self.history.minimised();
            match self.minimise_workload() {
                Err(Stopped::OutOfTime) => return Ok(round > 0),
                result => result?,
            }
            // If it always failed at once, no pass can have been luck.
            let failures = self.history.all_trials().filter(|it| self.history.reproduces(it));
            let delays = Vec::from_iter(failures.map(Trial::time_in_cycles));
            let is_sure = is_leak || delays.iter().all(Duration::is_zero);
            let is_slow =
                !is_leak && delays.iter().sum::<Duration>() > SLOW_RACE * delays.len() as u32;
            self.restart_at(&self.history.minimised());
            self.restart_with_fewer_threads(if is_slow { &[1] } else { &[1, 2, 4] })?;
            let after = self.history.minimised();
            let size = |probe| self.scope.reducible.as_ref().map(|it| it.size(probe));
            let is_done = is_sure || size(&after) >= size(&before);
            if after.config == before.config && is_done {
                break;
            }
        }
        Ok(true)
    }

    /// `probe` is the minimised one, or does the same.
    pub fn confirm_afresh(&mut self, probe: &Probe) -> Result<Confirmed, Stopped> {
        self.restart_at(probe);
        self.history.forget_trials();
        self.confirm(probe)?;
        let failures = Vec::from_iter(self.history.failures(probe));
        if failures.len() < self.budget.confirm.failures as usize {
            return Err(Stopped::Unconfirmed("its shrunk program did not fail again"));
        }
        let cycles = failures.iter().map(|failure| failure.most_cycles()).max().unwrap_or(0);
        Ok(Confirmed { example: failures[0].clone(), rate: self.history.rate(probe), cycles })
    }

    /// For a failure that was confirmed earlier, at the rate `failing`.
    pub fn check(
        &mut self,
        signature: Signature,
        failing: Rate,
        takes_stacks: bool,
    ) -> Result<Checked, Stopped> {
        let probe = &self.history.minimised();
        self.history.signature = signature;
        self.takes_stacks = takes_stacks;
        self.take_stacks(failing)?;
        let with_stacks = self.history.failures(probe).find(|it| it.outcome.stacks.is_some());
        let with_stacks = with_stacks.cloned();

        // Another driver has its own way to fail.
        self.history.signature = Signature::of_statuses(Status::is_failure);
        let on_target = |target: &String| {
            let config = Config { target: target.clone(), ..probe.config.clone() };
            Probe { config, ..probe.clone() }
        };
        let others = Vec::from_iter(self.scope.other_targets.iter().map(on_target));
        self.try_controls(others.clone(), failing)?;
        let status_of = |other: &Probe| {
            let mut statuses = self.history.trials(other).iter().map(|it| it.outcome.status);
            statuses.find(|&status| status != Status::Pass).unwrap_or(Status::Pass)
        };
        Ok(Checked { with_stacks, on_others: others.iter().map(status_of).collect() })
    }

    fn restart_at(&mut self, probe: &Probe) {
        self.history.restart_at(probe);
        self.is_reduced = false;
    }

    fn restart_with_fewer_threads(&mut self, counts: &[u64]) -> Result<(), Stopped> {
        let original = self.history.at(self.history.original());
        let fewest = self.minimise_threads(|threads| counts.contains(&threads))?;
        let fewer = fewest.filter(|fewest| *fewest != original);
        self.restart_at(fewer.as_ref().unwrap_or(&original));
        let Some(fewer) = fewer else { return Ok(()) };
        if fewer.config.threads == 1 {
            // It is no race between these threads, so its place counts from now on.
            self.infer_signature();
        }
        self.prober.minimised(&fewer)
    }

    /// Takes what the failures of the unchanged probe have in common.
    fn infer_signature(&mut self) {
        let (history, first) = (&self.history, &self.history.failure);
        let probe = &Probe::of(first);
        let failures = Vec::from_iter(history.failures(probe).chain([first]));
        // A hang shows in whichever call waits, and minimising changes how a test waits.
        let may_move =
            |it: &&Trial| it.outcome.status == Status::Hang || it.most_cycles() > FEW_CYCLES;
        let concurrent =
            probe.config.threads > 1 || self.scope.starts_threads || failures.iter().any(may_move);
        let mut signature = Signature::of_fault(&first.outcome, concurrent);
        failures.iter().for_each(|failure| signature.widen(&failure.outcome));
        self.history.signature = signature;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::made_up::config;
    use crate::model::{Outcome, Run, Ticket};
    use crate::plan::Order;
    use crate::runner::{MadeUp, Runner};
    use crate::triage::reduce::made_up::{Letters, crash_in, letters, with_letters};

    fn pass() -> Outcome {
        Outcome::new(Status::Pass, "")
    }

    /// Gives what `steps` give, and the trials after the first. The driver is told their number.
    fn triage<T>(
        driver: impl Fn(&Probe, u32) -> Outcome,
        steps: impl FnOnce(&mut Triage<Runner>) -> T,
    ) -> (T, Vec<Trial>) {
        triage_with_delay(0, driver, steps)
    }

    /// Each trial ends after so many cycles of a millisecond.
    fn triage_with_delay<T>(
        cycles: u64,
        driver: impl Fn(&Probe, u32) -> Outcome,
        steps: impl FnOnce(&mut Triage<Runner>) -> T,
    ) -> (T, Vec<Trial>) {
        let driver = |run: &mut Run, Order { config, file, with_stacks, .. }| {
            run.staged(config, 1, [0.0, 1000.0, 0.0]).thread_cycles = vec![cycles];
            let trial = run.trials.last_mut().unwrap();
            trial.ticket = Ticket { file, with_stacks, ..trial.ticket.clone() };
            trial.outcome = driver(&Probe::of(trial), trial.ticket.id);
            trial.outcome.stacks = with_stacks.then(|| "stacks".into());
        };
        let mut run = Run::made_up("run");
        let Probe { config, file, .. } = with_letters(&config("own", 4).into(), "abcd");
        driver(&mut run, Order { config, file, ..Order::default() });
        let scope = &Scope {
            budget_s: f64::INFINITY,
            other_targets: vec!["sound".into(), "hanging".into()],
            reducible: Some(Box::new(Letters("abcd"))),
            ..Scope::default()
        };
        let failure = run.trials[0].clone();
        let executor = &mut MadeUp { run: &mut run, driver, limit: usize::MAX };
        let runner = Runner::new(Vec::new(), Some(executor));
        let result = steps(&mut Triage::quick(failure, scope, runner));
        (result, run.trials.split_off(1))
    }

    fn conclude(triage: &mut Triage<Runner>) -> Result<Confirmed, Stopped> {
        assert!(triage.shrink()?);
        triage.confirm_afresh(&triage.history.minimised())
    }

    fn letters_and_threads(trial: &Trial) -> (String, u32) {
        (letters(&Probe::of(trial)).into(), trial.ticket.config.threads)
    }

    #[test]
    fn minimising_does_not_slide_to_a_crash_in_another_call() {
        let driver = |probe: &Probe, _| match letters(probe) {
            text if text.contains("a") && text.contains("c") => crash_in("clFinish"),
            text if text.contains("d") => crash_in("clFlush"),
            _ => pass(),
        };
        let (confirmed, trials) = triage(driver, conclude);
        let Confirmed { example, rate, .. } = confirmed.unwrap();
        assert_eq!(letters_and_threads(&example), ("ac".into(), 1));
        assert_eq!(example.outcome, crash_in("clFinish"));
        assert_eq!((rate.failed, rate.attempts), (5, 5));
        // Twice to reproduce, twice on one thread, once for each candidate, and five to confirm.
        assert_eq!(trials.len(), 2 + 2 + 4 + 5);
    }

    #[test]
    fn a_race_is_minimised_in_whichever_way_it_ends() {
        let driver = |probe: &Probe, attempt| match attempt % 3 {
            _ if probe.config.threads < 2 || !letters(probe).contains('b') => pass(),
            0 => Outcome::new(Status::Wrong, ""),
            1 => crash_in("clFinish"),
            _ => crash_in("clFlush"),
        };
        let confirmed = triage(driver, conclude).0.unwrap();
        assert_eq!(letters_and_threads(&confirmed.example), ("b".into(), 2));
    }

    #[test]
    fn threads_stay_if_fewer_fail_only_now_and_then() {
        let driver = |probe: &Probe, attempt| match probe.config.threads == 4 || attempt == 4 {
            true if letters(probe).contains('b') => crash_in("clFinish"),
            _ => pass(),
        };
        let (confirmed, trials) = triage(driver, conclude);
        assert_eq!((trials[2].ticket.config.threads, trials[2].outcome.status), (1, Status::Crash));
        assert_eq!(letters_and_threads(&confirmed.unwrap().example), ("b".into(), 4));
    }

    #[test]
    fn a_slow_race_is_left_on_its_threads() {
        let driver = |probe: &Probe, _| match probe.config.threads > 1 {
            true if letters(probe).contains('b') => crash_in("clFinish"),
            _ => pass(),
        };
        let threads = |delay_ms| {
            triage_with_delay(delay_ms, driver, conclude).0.unwrap().example.ticket.config.threads
        };
        assert_eq!([100, 200].map(threads), [2, 4]);
    }

    #[test]
    fn a_hang_comes_when_the_first_thread_stops_and_a_crash_stops_them_all() {
        let mut run = Run::made_up("run");
        let measures = run.staged(config("own", 4), 1, [0.0, 1000.0, 0.0]);
        measures.thread_cycles = vec![900, 0, 20, 880];
        let delays_ms = [Status::Hang, Status::Crash].map(|status| {
            let trial = Trial { outcome: Outcome::new(status, ""), ..run.trials[0].clone() };
            trial.time_in_cycles().as_millis()
        });
        assert_eq!(delays_ms, [20, 900]);
    }

    #[test]
    fn a_failure_that_stays_away_is_unconfirmed_and_a_leak_gets_no_second_chance() {
        for (status, attempts) in [(Status::Crash, 8), (Status::Leak, 1)] {
            let once = |_: &Probe, id| if id == 1 { Outcome::new(status, "") } else { pass() };
            let (result, trials) = triage(once, conclude);
            assert!(matches!(result, Err(Stopped::Unconfirmed(_))));
            assert_eq!(trials.len(), attempts);
        }
    }

    #[test]
    fn a_fault_gets_its_stacks_and_any_failure_settles_another_driver() {
        let driver = |probe: &Probe, _| match probe.config.target.as_str() {
            "own" => crash_in("clFinish"),
            "hanging" => Outcome::new(Status::Hang, ""),
            _ => pass(),
        };
        let (checked, trials) = triage(driver, |triage| {
            let always = Rate { failed: 5, attempts: 5, other: 0 };
            triage.check(Signature::exact(&crash_in("clFinish")), always, true).unwrap()
        });
        assert_eq!(checked.with_stacks.unwrap().outcome.stacks.as_deref(), Some("stacks"));
        assert_eq!(checked.on_others, [Status::Pass, Status::Hang]);
        let targets = Vec::from_iter(trials.iter().map(|trial| &trial.ticket.config.target));
        assert_eq!(targets, ["own", "sound", "hanging", "sound", "sound"]);
    }
}

//! The quick budget: some hundred short attempts for one failure, which are not recorded.
//!
//! A candidate gets one attempt, in a window that follows how soon the failure comes.

use std::time::Duration;

use anyhow::Result;

use super::{Probe, Reducible, Stopped};
use crate::analysis::leak::SHORTEST_PERIOD;
use crate::analysis::rate::{CONVINCING, Rate};
use crate::model::{Outcome, Phase, Signature, Status};

/// A failure that takes more cycles than this to show is a matter of timing.
pub const FEW_CYCLES: u64 = 20;
const SHORTEST_WINDOW: Duration = Duration::from_millis(5);
const LONGEST_WINDOW: Duration = Duration::from_secs(2);
/// A window is this many times as long as the latest failures took to come.
const WINDOW_FACTOR: u32 = 4;
/// Growth shows only in several samples.
const GROWTH_WINDOW: Duration = Duration::from_millis(250);
/// A fault has failed in so many fresh processes, of at least and at most so many.
const CONFIRMATIONS: u32 = 2;
const ATTEMPTS: (u32, u32) = (5, 12);
/// For a confirmed fault: on each other driver, and for its stacks.
const MOST_LATER_ATTEMPTS: u32 = 5;

/// What an attempt waits for before it calls something a hang or a leak.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// A short silence reads as a hang, and growth as a leak. Neither is proof.
    Short,
    /// A hang takes the whole timeout.
    Timeout,
    /// A hang takes as long as a build may.
    BuildTimeout,
    /// Growth is followed until it is known whether it is a leak.
    LeakProof,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AttemptOptions {
    pub window: Duration,
    pub patience: Patience,
    pub with_stacks: bool,
}

impl AttemptOptions {
    pub fn new(window: Duration, patience: Patience) -> Self {
        Self { window, patience, with_stacks: false }
    }
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub outcome: Outcome,
    /// What the driver printed.
    pub output: String,
    /// The most that one thread completed, and about how long that took.
    pub cycles: u64,
    pub age: Duration,
}

/// What a quick triage asks of the search that called it.
pub trait Caller {
    fn run(&mut self, probe: &Probe, options: AttemptOptions) -> Result<Attempt, Stopped>;
    /// Learns of each smaller probe that has failed.
    fn minimised(&mut self, probe: &Probe) -> Result<(), Stopped>;
    fn has_time_to_minimise(&self) -> bool;
}

pub struct Confirmed {
    pub example: Attempt,
    /// In fresh processes, each of which ran for `window`.
    pub rate: Rate,
    pub window: Duration,
    /// The most that a thread completed before it failed.
    pub cycles: u64,
}

pub struct Triage<'a> {
    caller: &'a mut dyn Caller,
    /// The smallest that has failed.
    pub best: Probe,
    /// The test starts threads of its own, so that it is concurrent even on one.
    starts_threads: bool,
    first: Attempt,
    signature: Signature,
    window: Duration,
    /// How long the latest failures took to come.
    ages: Vec<Duration>,
}

impl<'a> Triage<'a> {
    /// `first` is the failure of `probe`, in `window`.
    pub fn new(
        caller: &'a mut dyn Caller,
        probe: Probe,
        starts_threads: bool,
        first: Attempt,
        window: Duration,
    ) -> Self {
        let signature = Signature::exact(&first.outcome);
        Self { caller, best: probe, starts_threads, first, signature, window, ages: Vec::new() }
    }

    /// Sees it fail twice more, in ever longer windows. The three failures give the signature.
    pub fn reproduce(&mut self) -> Result<(), Stopped> {
        let mut failures = vec![self.first.clone()];
        // A backlog that grows for a moment is common, and does not for a second.
        let mut window = if self.is_leak() { SHORTEST_PERIOD } else { self.window };
        while failures.len() < 3 {
            let attempt =
                self.caller.run(&self.best, AttemptOptions::new(window, Patience::Short))?;
            let status = attempt.outcome.status;
            if status.is_broken_promise() && (status == Status::Leak) == self.is_leak() {
                self.adapt_window(&attempt);
                failures.push(attempt);
            } else if window >= LONGEST_WINDOW || self.is_leak() {
                return Err(Stopped::Unconfirmed("it did not fail again"));
            } else {
                window = (3 * window).min(LONGEST_WINDOW);
            }
        }
        self.take_signature(&failures);
        Ok(())
    }

    /// Gives whether there was time to try every candidate at least once.
    pub fn minimise(&mut self, reducible: &dyn Reducible) -> Result<bool, Stopped> {
        self.minimise_threads(&[1])?;
        // What a race kept by luck may go once the test is small, and fails sooner.
        for pass in 0..3 {
            let before = self.best.clone();
            match reducible.reduce(&before, &mut |candidate| self.try_candidate(candidate)) {
                Err(Stopped::OutOfTime) => return Ok(pass > 0),
                result => result?,
            }
            // If it always failed at once, no pass can have been luck.
            let is_sure = self.is_leak() || self.ages.iter().all(Duration::is_zero);
            self.minimise_threads(&[1, 2, 4])?;
            let is_smaller = reducible.size(&self.best) < reducible.size(&before);
            if self.best.config.threads == before.config.threads && (is_sure || !is_smaller) {
                break;
            }
        }
        Ok(true)
    }

    pub fn confirm(&mut self) -> Result<Confirmed, Stopped> {
        let window = match self.is_leak() {
            true => SHORTEST_PERIOD,
            false => (2 * self.window).max(Duration::from_millis(100)),
        };
        // A leak takes many seconds to prove.
        let (least, most) = if self.is_leak() { (CONFIRMATIONS, CONFIRMATIONS) } else { ATTEMPTS };
        let (mut rate, mut cycles, mut example) = (Rate::default(), 0, None::<Attempt>);
        while rate.attempts < least || rate.failed < CONFIRMATIONS {
            if rate.failed + most - rate.attempts < CONFIRMATIONS {
                return Err(Stopped::Unconfirmed("its shrunk program did not fail again"));
            }
            // One long wait shows that the short silences are hangs.
            let has_hung = example.as_ref().is_some_and(|it| it.outcome.status == Status::Hang);
            let patience = match () {
                () if self.is_leak() => Patience::LeakProof,
                () if has_hung => Patience::Short,
                () => Patience::Timeout,
            };
            let attempt = self.caller.run(&self.best, AttemptOptions::new(window, patience))?;
            rate.attempts += 1;
            if self.signature.matches(&attempt.outcome) {
                rate.failed += 1;
                cycles = cycles.max(attempt.cycles);
                example.get_or_insert(attempt);
            }
        }
        Ok(Confirmed { example: example.expect("it has failed"), rate, window, cycles })
    }

    fn is_leak(&self) -> bool {
        self.first.outcome.status == Status::Leak
    }

    /// From failures of the best probe, of which there is at least one.
    fn take_signature(&mut self, failures: &[Attempt]) {
        // A hang shows in whichever call waits, and minimising changes how a test waits.
        let may_move = |it: &Attempt| it.outcome.status == Status::Hang || it.cycles > FEW_CYCLES;
        let concurrent =
            self.best.config.threads > 1 || self.starts_threads || failures.iter().any(may_move);
        self.signature = Signature::of_fault(&failures[0].outcome, concurrent);
        failures.iter().for_each(|failure| self.signature.widen(&failure.outcome));
    }

    fn adapt_window(&mut self, Attempt { outcome, age, .. }: &Attempt) {
        // What shows only at the end takes the whole of any window, and is no reason for a longer one.
        let is_at_end = outcome.phase > Some(Phase::Measure);
        self.ages.push(if is_at_end { *age / WINDOW_FACTOR } else { *age });
        let longest = self.ages.iter().rev().take(4).max().copied().unwrap_or_default();
        self.window = match self.is_leak() {
            true => GROWTH_WINDOW,
            false => (WINDOW_FACTOR * longest).clamp(SHORTEST_WINDOW, LONGEST_WINDOW),
        };
    }

    /// One attempt, if it fails with the signature.
    fn failure(&mut self, probe: &Probe) -> Result<Option<Attempt>, Stopped> {
        let attempt = self.caller.run(probe, AttemptOptions::new(self.window, Patience::Short))?;
        let failure = Some(attempt).filter(|it| self.signature.matches(&it.outcome));
        Ok(failure.inspect(|failure| self.adapt_window(failure)))
    }

    fn try_candidate(&mut self, candidate: &Probe) -> Result<bool, Stopped> {
        if !self.caller.has_time_to_minimise() {
            return Err(Stopped::OutOfTime);
        }
        let fails = self.failure(candidate)?.is_some();
        if fails {
            self.best = candidate.clone();
            self.caller.minimised(candidate)?;
        }
        Ok(fails)
    }

    /// Takes the first of `counts` at which it fails twice in a row.
    fn minimise_threads(&mut self, counts: &[u32]) -> Result<(), Stopped> {
        for &threads in counts {
            let probe =
                Probe { config: self.best.config.with_threads(threads), ..self.best.clone() };
            if threads < self.best.config.threads
                && let Some(once) = self.failure(&probe)?
                && let Some(twice) = self.failure(&probe)?
            {
                self.best = probe;
                if threads == 1 {
                    // It is no race between these threads, so its place counts from now on.
                    self.take_signature(&[once, twice]);
                }
                return self.caller.minimised(&self.best);
            }
        }
        Ok(())
    }
}

/// A confirmed fault, for the attempts that come after the search.
#[derive(Clone, Copy)]
pub struct Recheck<'a> {
    pub outcome: &'a Outcome,
    pub rate: Rate,
    pub window: Duration,
    pub concurrent: bool,
}

type Run<'a> = &'a dyn Fn(AttemptOptions) -> Result<Attempt>;

impl Recheck<'_> {
    fn attempts(self) -> u32 {
        self.rate.passes_needed(CONVINCING).min(MOST_LATER_ATTEMPTS)
    }

    /// How it ends on another driver: the first status that is no pass, if there is one.
    pub fn on_other_driver(self, run: Run) -> Result<Status> {
        let (patience, attempts) = match self.outcome.status {
            Status::Leak => (Patience::LeakProof, 1),
            _ => (Patience::Timeout, self.attempts()),
        };
        for _ in 0..attempts {
            let status = run(AttemptOptions::new(self.window, patience))?.outcome.status;
            if status != Status::Pass {
                return Ok(status);
            }
        }
        Ok(Status::Pass)
    }

    /// The same crash or hang once more, with a debugger at hand.
    pub fn with_stacks(self, run: Run) -> Result<Option<Attempt>> {
        if !matches!(self.outcome.status, Status::Crash | Status::Hang) {
            return Ok(None);
        }
        let signature = Signature::of_fault(self.outcome, self.concurrent);
        let options =
            AttemptOptions { window: self.window, patience: Patience::Timeout, with_stacks: true };
        for _ in 0..self.attempts() {
            let attempt = run(options)?;
            if signature.matches(&attempt.outcome) {
                return Ok(Some(attempt));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Config;
    use crate::triage::reduce::made_up::{Letters, crash_in, letters, with_letters};

    /// A driver that knows how many attempts it has had.
    struct MadeUp<Driver>(Driver, u32);

    impl<Driver: Fn(&Probe, u32) -> Outcome> Caller for MadeUp<Driver> {
        fn run(&mut self, probe: &Probe, _: AttemptOptions) -> Result<Attempt, Stopped> {
            self.1 += 1;
            let outcome = self.0(probe, self.1);
            Ok(Attempt { outcome, output: String::new(), cycles: 0, age: Duration::ZERO })
        }

        fn minimised(&mut self, _: &Probe) -> Result<(), Stopped> {
            Ok(())
        }

        fn has_time_to_minimise(&self) -> bool {
            true
        }
    }

    fn triage(driver: impl Fn(&Probe, u32) -> Outcome) -> Result<(Probe, Confirmed), Stopped> {
        let probe = with_letters(&Config::default().with_threads(4).into(), "abcd");
        let caller = &mut MadeUp(driver, 0);
        let first = caller.run(&probe, AttemptOptions::new(LONGEST_WINDOW, Patience::Short))?;
        let mut triage = Triage::new(caller, probe, false, first, SHORTEST_WINDOW);
        triage.reproduce()?;
        assert!(triage.minimise(&Letters("abcd"))?);
        let confirmed = triage.confirm()?;
        Ok((triage.best, confirmed))
    }

    #[test]
    fn minimising_does_not_slide_to_a_crash_in_another_call() {
        let (best, confirmed) = triage(|probe, _| match letters(probe) {
            text if text.contains("a") && text.contains("c") => crash_in("clFinish"),
            text if text.contains("d") => crash_in("clFlush"),
            _ => Outcome::new(Status::Pass, ""),
        })
        .unwrap();
        assert_eq!((letters(&best), best.config.threads), ("ac", 1));
        assert_eq!(confirmed.example.outcome, crash_in("clFinish"));
        assert_eq!((confirmed.rate.failed, confirmed.rate.attempts), (5, 5));
    }

    #[test]
    fn a_race_is_minimised_in_whichever_way_it_ends() {
        let (best, _) = triage(|probe, attempt| match attempt % 3 {
            _ if probe.config.threads < 2 || !letters(probe).contains('b') => {
                Outcome::new(Status::Pass, "")
            }
            0 => Outcome::new(Status::Wrong, ""),
            1 => crash_in("clFinish"),
            _ => crash_in("clFlush"),
        })
        .unwrap();
        assert_eq!((letters(&best), best.config.threads), ("b", 2));
    }

    #[test]
    fn a_failure_that_stays_away_is_unconfirmed() {
        let once = |_: &Probe, attempt| match attempt {
            1 => crash_in("clFinish"),
            _ => Outcome::new(Status::Pass, ""),
        };
        assert!(matches!(triage(once), Err(Stopped::Unconfirmed(_))));
    }
}

//! How long the attempts of a triage run and wait. The window follows how soon the failure comes.

use std::time::Duration;

use crate::analysis::leak::SHORTEST_PERIOD;
use crate::kinds::explore::generator::TestProgram;
use crate::kinds::explore::program_runner::{AttemptOptions, Length, Patience};
use crate::model::{Phase, Status, Trial};
use crate::triage::{Request, Step, Stopped};

const SHORTEST_WINDOW: Duration = Duration::from_millis(5);
/// A race that needs this window is slow. A hang that does not always come at once gets no shorter
/// one: each costs a silence, beside which this is little.
const SLOW_RACE_WINDOW: Duration = Duration::from_millis(150);
const SHORTEST_TO_CONFIRM: Duration = Duration::from_millis(100);
const LONGEST_WINDOW: Duration = Duration::from_secs(2);
/// The first in which a failure is sought again, unless it came late.
const SHORTEST_TO_REPRODUCE: Duration = Duration::from_millis(90);
/// A failure that stays away from so many growing windows is too rare to shrink. One that has come
/// again gets one more.
const PASSES_TO_GIVE_UP: u32 = 3;
/// A window is this many times the mean time that the latest failures took to come. A race then
/// stays away in one of twenty.
const WINDOW_FACTOR: u32 = 3;
const LATEST_FAILURES: usize = 4;
/// In operations: with its queue, its memory and a context.
const ONE_TRANSFER: usize = 4;
/// Growth shows only in several samples.
const GROWTH_WINDOW: Duration = Duration::from_millis(250);
/// A batch reads the heap between its windows, which shows growth far sooner. These are for a
/// suspect as it is, and for its candidates.
const WATCHED_TO_REPRODUCE: Length = Length::WatchedWindow(Duration::from_millis(100), 200);
const WATCHED: Length = Length::WatchedWindow(Duration::from_millis(30), 60);

pub struct Timing {
    /// It grows with each pass.
    window_to_reproduce: Duration,
    passes_in_a_row: u32,
    /// How long the failures took to come.
    delays: Vec<Duration>,
    /// It is a hang, and does not always come at once.
    hangs_late: bool,
}

impl Timing {
    /// For a failure that first came after this `delay`.
    pub fn new(delay: Duration) -> Self {
        let window = (WINDOW_FACTOR * delay).clamp(SHORTEST_TO_REPRODUCE, LONGEST_WINDOW);
        Self {
            window_to_reproduce: window,
            passes_in_a_row: 0,
            delays: Vec::new(),
            hangs_late: false,
        }
    }

    pub fn window(&self, step: Step, is_leak: bool) -> Duration {
        let latest = self.delays.iter().rev().take(LATEST_FAILURES);
        let mean = latest.clone().sum::<Duration>() / latest.len().max(1) as u32;
        let shortest = if self.hangs_late { SLOW_RACE_WINDOW } else { SHORTEST_WINDOW };
        let usual = (WINDOW_FACTOR * mean).clamp(shortest, LONGEST_WINDOW);
        match step {
            // A backlog that grows for a moment is common, and does not for a second.
            Step::Reproduce | Step::Confirm if is_leak => SHORTEST_PERIOD,
            _ if is_leak => GROWTH_WINDOW,
            Step::Reproduce => self.window_to_reproduce,
            // A small program may hang far later than those before it, and a hang ends its window.
            Step::Confirm if self.hangs_late => LONGEST_WINDOW,
            Step::Confirm => (2 * usual).max(SHORTEST_TO_CONFIRM),
            _ => usual,
        }
    }

    /// For a candidate of a late hang that keeps only one transfer of a larger program. It may hang
    /// far later than `best`, and if it does, little is left to shrink.
    pub fn longer_window(&self, best: &TestProgram, candidate: &TestProgram) -> Option<Duration> {
        let [before, after] = [best, candidate].map(|it| it.program.operations().len());
        let is_large_step = after <= ONE_TRANSFER && before > 2 * ONE_TRANSFER;
        (self.hangs_late && best.threads > 1 && is_large_step).then_some(LONGEST_WINDOW)
    }

    pub fn is_slow_race(&self, step: Step, threads: u32) -> bool {
        threads > 1 && self.window(step, false) >= SLOW_RACE_WINDOW
    }

    pub fn length_in_batch(&self, step: Step, is_leak: bool, threads: u32) -> Length {
        match step {
            Step::Reproduce if is_leak => WATCHED_TO_REPRODUCE,
            _ if is_leak => WATCHED,
            _ if self.is_slow_race(step, threads) => Length::SlowRace(self.window(step, false)),
            _ => Length::Window(self.window(step, false)),
        }
    }

    pub fn options(&self, Request { probe, step, history, .. }: Request) -> AttemptOptions {
        let is_leak = history.failure.outcome.status == Status::Leak;
        // One long wait shows that the short silences are hangs, or that the callbacks are lost.
        let has_hung = history.failures(probe).any(|it| it.outcome.is_silence());
        let patience = match step {
            Step::Confirm if is_leak => Patience::LeakProof,
            Step::Confirm if !has_hung => Patience::Timeout,
            _ => Patience::Short,
        };
        AttemptOptions {
            may_fork: step != Step::Confirm,
            is_slow_race: !is_leak && self.is_slow_race(step, probe.config.threads),
            ..AttemptOptions::new(self.window(step, is_leak), patience)
        }
    }

    /// Gives up on a failure that does not come again.
    pub fn learn(&mut self, request: Request, trial: &Trial) -> Result<(), Stopped> {
        match (request.step, request.history.reproduces(trial)) {
            // A rate is of one window.
            (Step::Confirm, _) => {}
            (_, true) => {
                // What shows only at the end takes the whole of any window, and may not need
                // half of it.
                let is_at_end = trial.outcome.phase > Some(Phase::Measure);
                let delay = trial.time_in_cycles();
                self.hangs_late |= trial.outcome.status == Status::Hang && !delay.is_zero();
                self.passes_in_a_row = 0;
                self.delays.push(if is_at_end { delay / (2 * WINDOW_FACTOR) } else { delay });
            }
            (Step::Reproduce, false) => {
                self.passes_in_a_row += 1;
                if self.passes_in_a_row >= PASSES_TO_GIVE_UP + self.delays.len() as u32 {
                    return Err(Stopped::Unconfirmed("it did not fail again"));
                }
                self.window_to_reproduce = (3 * self.window_to_reproduce).min(LONGEST_WINDOW);
            }
            (_, false) => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::explore::program_runner::{Attempts, PLAINEST};
    use crate::model::{Config, Outcome};
    use crate::supervisor::Observed;
    use crate::triage::{Prober, Scope, Triage};

    /// A driver that hangs in a window of at least `shortest`.
    struct Hanging {
        shortest: Duration,
        timing: Timing,
        attempts: Attempts,
        asked: Vec<(u128, Patience)>,
    }

    impl Prober for Hanging {
        fn run(&mut self, request: Request) -> Result<Vec<Trial>, Stopped> {
            let AttemptOptions { window, patience, .. } = self.timing.options(request);
            self.asked.push((window.as_millis(), patience));
            let status = if window >= self.shortest { Status::Hang } else { Status::Pass };
            let observed = Observed::of(Outcome::new(status, ""));
            let trial = self.attempts.add(request.probe, false, observed);
            self.timing.learn(request, &trial).map(|()| vec![trial])
        }
    }

    /// Whether it was confirmed, and each attempt's window in milliseconds with its patience.
    fn triage(first_delay_ms: u64, shortest: Duration) -> (bool, Vec<(u128, Patience)>) {
        let (mut attempts, probe) =
            (Attempts::default(), &Config::default().with_threads(1).into());
        let first = attempts.add(probe, false, Observed::of(Outcome::new(Status::Hang, "")));
        let timing = Timing::new(Duration::from_millis(first_delay_ms));
        let scope = &Scope { budget_s: f64::INFINITY, ..Scope::default() };
        let prober = Hanging { shortest, timing, attempts, asked: Vec::new() };
        let mut triage = Triage::quick(first, scope, prober);
        let confirmed = triage.shrink().and_then(|_| triage.confirm_afresh(probe));
        (confirmed.is_ok(), triage.prober.asked)
    }

    #[test]
    fn a_race_is_slow_if_it_has_threads_and_came_late() {
        let length = |delay_ms, threads| {
            Timing::new(Duration::from_millis(delay_ms)).length_in_batch(
                Step::Reproduce,
                false,
                threads,
            )
        };
        let long = Duration::from_millis(300);
        assert_eq!(length(100, 2), Length::SlowRace(long));
        assert_eq!(length(100, 1), Length::Window(long));
        assert_eq!(length(1, 2), Length::Window(SHORTEST_TO_REPRODUCE));
    }

    #[test]
    fn a_late_hang_gets_the_longest_window_for_one_transfer_and_to_confirm() {
        let test = |reads| {
            TestProgram::of(PLAINEST.to_owned() + &"  read q m await\n".repeat(reads), 2).unwrap()
        };
        let (usual, late) = (
            Timing::new(Duration::ZERO),
            Timing { hangs_late: true, ..Timing::new(Duration::ZERO) },
        );
        assert_eq!(late.longer_window(&test(9), &test(0)), Some(LONGEST_WINDOW));
        assert_eq!(late.longer_window(&test(9), &test(4)), None);
        assert_eq!(late.longer_window(&test(1), &test(0)), None);
        assert_eq!(usual.longer_window(&test(9), &test(0)), None);
        let windows = [usual, late].map(|it| it.window(Step::Confirm, false));
        assert_eq!(windows, [SHORTEST_TO_CONFIRM, LONGEST_WINDOW]);
    }

    #[test]
    fn windows_grow_until_it_fails_and_a_hang_takes_the_whole_timeout_once() {
        use Patience::*;
        let reproducing = [(90, Short), (270, Short), (270, Short)];
        let confirming = [Timeout, Short, Short, Short, Short].map(|patience| (100, patience));
        let expected = [&reproducing[..], &confirming].concat();
        assert_eq!(triage(0, Duration::from_millis(100)), (true, expected));

        let in_vain = |windows: [u128; 3]| (false, windows.map(|window| (window, Short)).into());
        assert_eq!(triage(0, Duration::MAX), in_vain([90, 270, 810]));
        assert_eq!(triage(100, Duration::MAX), in_vain([300, 900, 2000]));
    }
}

//! How long the attempts of a triage run and wait. The window follows how soon the failure comes.

use std::time::Duration;

use crate::analysis::leak::SHORTEST_PERIOD;
use crate::kinds::explore::program_runner::{AttemptOptions, Length, Patience};
use crate::model::{Phase, Status, Trial};
use crate::triage::{Request, Step, Stopped};

const SHORTEST_WINDOW: Duration = Duration::from_millis(5);
/// For a hang that does not always come at once. Each one costs a silence, beside which this is little.
const SHORTEST_FOR_LATE_HANG: Duration = Duration::from_millis(150);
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
    shortest: Duration,
}

impl Timing {
    /// For a failure that first came after this `delay`.
    pub fn new(delay: Duration) -> Self {
        let window = (WINDOW_FACTOR * delay).clamp(SHORTEST_TO_REPRODUCE, LONGEST_WINDOW);
        Self {
            window_to_reproduce: window,
            passes_in_a_row: 0,
            delays: Vec::new(),
            shortest: SHORTEST_WINDOW,
        }
    }

    pub fn window(&self, step: Step, is_leak: bool) -> Duration {
        let latest = self.delays.iter().rev().take(LATEST_FAILURES);
        let mean = latest.clone().sum::<Duration>() / latest.len().max(1) as u32;
        let usual = (WINDOW_FACTOR * mean).clamp(self.shortest, LONGEST_WINDOW);
        match step {
            // A backlog that grows for a moment is common, and does not for a second.
            Step::Reproduce | Step::Confirm if is_leak => SHORTEST_PERIOD,
            _ if is_leak => GROWTH_WINDOW,
            Step::Reproduce => self.window_to_reproduce,
            Step::Confirm => (2 * usual).max(SHORTEST_TO_CONFIRM),
            _ => usual,
        }
    }

    pub fn length_in_batch(&self, step: Step, is_leak: bool) -> Length {
        match step {
            Step::Reproduce if is_leak => WATCHED_TO_REPRODUCE,
            _ if is_leak => WATCHED,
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
        let options = AttemptOptions::new(self.window(step, is_leak), patience);
        AttemptOptions { may_fork: step != Step::Confirm, ..options }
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
                if trial.outcome.status == Status::Hang && !delay.is_zero() {
                    self.shortest = SHORTEST_FOR_LATE_HANG;
                }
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
    use crate::kinds::explore::program_runner::Attempts;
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

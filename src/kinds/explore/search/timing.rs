//! How long the attempts of a triage run and wait. The window follows how soon the failure comes.

use std::time::Duration;

use crate::analysis::leak::SHORTEST_PERIOD;
use crate::kinds::explore::program_runner::{AttemptOptions, Patience};
use crate::model::{Phase, Status, Trial};
use crate::triage::{Request, Step, Stopped};

const SHORTEST_WINDOW: Duration = Duration::from_millis(5);
const SHORTEST_TO_CONFIRM: Duration = Duration::from_millis(100);
const LONGEST_WINDOW: Duration = Duration::from_secs(2);
/// A window is this many times as long as the latest failures took to come.
const WINDOW_FACTOR: u32 = 4;
/// Growth shows only in several samples.
const GROWTH_WINDOW: Duration = Duration::from_millis(250);

pub struct Timing {
    /// It grows with each pass.
    window_to_reproduce: Duration,
    /// How long the failures took to come.
    delays: Vec<Duration>,
}

impl Timing {
    /// `window` is that of the first failure.
    pub fn new(window: Duration) -> Self {
        Self { window_to_reproduce: window, delays: Vec::new() }
    }

    pub fn window(&self, step: Step, is_leak: bool) -> Duration {
        let longest = self.delays.iter().rev().take(4).max().copied().unwrap_or_default();
        let usual = (WINDOW_FACTOR * longest).clamp(SHORTEST_WINDOW, LONGEST_WINDOW);
        match step {
            // A backlog that grows for a moment is common, and does not for a second.
            Step::Reproduce | Step::Confirm if is_leak => SHORTEST_PERIOD,
            _ if is_leak => GROWTH_WINDOW,
            Step::Reproduce => self.window_to_reproduce,
            Step::Confirm => (2 * usual).max(SHORTEST_TO_CONFIRM),
            _ => usual,
        }
    }

    pub fn options(&self, Request { probe, step, history, .. }: Request) -> AttemptOptions {
        let is_leak = history.failure.outcome.status == Status::Leak;
        // One long wait shows that the short silences are hangs.
        let has_hung = history.failures(probe).any(|it| it.outcome.status == Status::Hang);
        let patience = match step {
            Step::Confirm if is_leak => Patience::LeakProof,
            Step::Confirm if !has_hung => Patience::Timeout,
            _ => Patience::Short,
        };
        AttemptOptions::new(self.window(step, is_leak), patience)
    }

    /// Gives up on a failure that does not come again in the longest window.
    pub fn learn(&mut self, request: Request, trial: &Trial) -> Result<(), Stopped> {
        match (request.step, request.history.reproduces(trial)) {
            // A rate is of one window.
            (Step::Confirm, _) => {}
            (_, true) => {
                // What shows only at the end takes the whole of any window, and is no reason for
                // a longer one.
                let is_at_end = trial.outcome.phase > Some(Phase::Measure);
                let delay = trial.time_in_cycles();
                self.delays.push(if is_at_end { delay / WINDOW_FACTOR } else { delay });
            }
            (Step::Reproduce, false) if self.window_to_reproduce >= LONGEST_WINDOW => {
                return Err(Stopped::Unconfirmed("it did not fail again"));
            }
            (Step::Reproduce, false) => {
                self.window_to_reproduce = (3 * self.window_to_reproduce).min(LONGEST_WINDOW);
            }
            (_, false) => {}
        }
        Ok(())
    }
}

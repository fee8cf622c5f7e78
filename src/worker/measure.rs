//! The one measuring loop. It neither allocates nor locks.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cpu_time::ThreadTime;

use super::window::{POLL, Window};
use crate::board::{Board, Slot, StageTimes, now_ns};
use crate::cl::Result;
use crate::model::{Assignment, Verify};
use crate::scenarios::{Lane, Scenario};

/// A check this long is worth two system calls to learn its CPU time.
const LONG_CHECK_NS: u64 = 50_000;
/// A sleep can overshoot by about this much, which an open loop would count against the driver.
const SLEEP_SLACK_NS: u64 = 200_000;

pub struct Loop<'a> {
    pub board: &'a Board,
    pub slot: Slot<'a>,
    pub window: &'a Window,
    pub assignment: &'a Assignment,
    pub scenario: &'a Scenario,
}

impl Loop<'_> {
    pub fn run(&self, lane: &mut dyn Lane) -> Result<()> {
        let Self { slot, window, .. } = *self;
        let latencies = self.board.latencies(slot.index);
        let checks = self.assignment.settings.verify == Verify::Full;
        let mut times = StageTimes::default();
        let mut last_check_ns = u64::MAX;
        let mut last_counted_ns = 0;
        let most_cycles = self.assignment.leak_watch.map(|watch| watch.most_cycles);
        for done in 0..window.fixed_cycles.or(most_cycles).unwrap_or(u64::MAX) {
            let Some(late_ns) = self.wait_for_turn(done) else { break };
            slot.set_current_cycle(Some(done + 1));
            lane.cycle(&mut times)?;
            let ended_ns = now_ns();
            let counts = window.contains(ended_ns);
            if counts {
                times.commit(self.scenario.stages.len(), late_ns, latencies);
                slot.count_cycle();
                last_counted_ns = ended_ns;
            }
            if checks {
                let cpu = (last_check_ns > LONG_CHECK_NS).then(ThreadTime::now);
                let began_ns = now_ns();
                lane.check()?;
                last_check_ns = now_ns() - began_ns;
                let short = last_check_ns.min(LONG_CHECK_NS);
                if counts {
                    slot.count_checking(
                        last_check_ns,
                        cpu.map_or(short, |cpu| cpu.elapsed().as_nanos() as u64),
                    );
                }
            }
        }
        window.extend_to(last_counted_ns);
        slot.set_current_cycle(None);
        lane.settle()
    }

    /// Waits until the next cycle may start, and gives how late that is. `None` ends the loop.
    #[inline]
    fn wait_for_turn(&self, done: u64) -> Option<u64> {
        let Assignment { config, settings, .. } = self.assignment;
        // The threads' starts are spread evenly over the schedule.
        let intended_ns = settings.rate.map(|rate| {
            let place = done * u64::from(config.threads) + self.slot.index as u64;
            self.window.opened_ns().saturating_add((place as f64 / rate * 1e9) as u64)
        });
        loop {
            if self.window.is_closing() || self.slot.header.has_fault() {
                return None;
            }
            if self.slot.header.paused.load(Relaxed) != 0 {
                std::thread::sleep(POLL);
                continue;
            }
            let Some(intended_ns) = intended_ns else { return Some(0) };
            let now = now_ns();
            match intended_ns.saturating_sub(now) {
                0 => return Some(now - intended_ns),
                1..=SLEEP_SLACK_NS => std::thread::yield_now(),
                early_ns => {
                    std::thread::sleep(Duration::from_nanos(early_ns - SLEEP_SLACK_NS).min(POLL))
                }
            }
            self.slot.beat();
        }
    }
}

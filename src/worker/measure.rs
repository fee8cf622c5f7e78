//! The one measuring loop. It neither allocates nor locks.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cpu_time::ThreadTime;

use super::window::{POLL, Window};
use crate::board::{Board, Latencies, Slot, StageTimes, now_ns};
use crate::cl::Result;
use crate::model::limits::MAX_DEPTH;
use crate::model::{Assignment, Verify};
use crate::scenarios::{Scenario, StressThread};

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

/// What the loop keeps from one cycle to the next.
struct Progress<'a> {
    latencies: &'a [Latencies],
    times: StageTimes,
    /// Whether the cycle that ended last did so inside the window.
    counts: bool,
    last_check_ns: u64,
    last_counted_ns: u64,
}

impl Loop<'_> {
    pub fn run(&self, thread: &mut dyn StressThread) -> Result<()> {
        let Self { slot, window, .. } = *self;
        let progress = &mut Progress {
            latencies: self.board.latencies(slot.index),
            times: StageTimes::default(),
            counts: false,
            last_check_ns: u64::MAX,
            last_counted_ns: 0,
        };
        let most_cycles = self.assignment.leak_watch.map(|watch| watch.most_cycles);
        let cycles = window.fixed_cycles.or(most_cycles).unwrap_or(u64::MAX);
        if thread.has_room() {
            self.overlap(thread, cycles, progress)?;
        } else {
            for done in 0..cycles {
                let Some(late_ns) = self.wait_for_turn(done) else { break };
                let ended_ns = self.complete(thread, done, late_ns, progress)?;
                self.check(thread, ended_ns, progress)?;
            }
        }
        window.extend_to(progress.last_counted_ns);
        slot.set_current_cycle(None);
        thread.settle()
    }

    /// Keeps as many cycles under way as the thread has room for and as are due. A result is checked
    /// after the next cycle has begun, so that the driver never waits for a check.
    fn overlap(
        &self,
        thread: &mut dyn StressThread,
        cycles: u64,
        progress: &mut Progress,
    ) -> Result<()> {
        let mut late_ns = [0; MAX_DEPTH as usize];
        let place = |cycle: u64| (cycle % u64::from(MAX_DEPTH)) as usize;
        let mut begun = 0;
        for done in 0..cycles {
            let mut unchecked = done > 0;
            loop {
                let turn = if begun < cycles && thread.has_room() {
                    self.turn(begun)
                } else {
                    Turn::Never
                };
                let late = match turn {
                    Turn::Now { late_ns } => late_ns,
                    _ if std::mem::take(&mut unchecked) => {
                        self.check(thread, now_ns(), progress)?;
                        continue;
                    }
                    _ if begun > done => break,
                    _ => match self.wait_for_turn(begun) {
                        Some(late_ns) => late_ns,
                        None => return Ok(()),
                    },
                };
                late_ns[place(begun)] = late;
                begun += 1;
                self.slot.set_current_cycle(Some(begun));
                thread.begin()?;
            }
            self.complete(thread, done, late_ns[place(done)], progress)?;
        }
        self.check(thread, now_ns(), progress)
    }

    /// Gives the time at which the cycle ended.
    #[inline]
    fn complete(
        &self,
        thread: &mut dyn StressThread,
        done: u64,
        late_ns: u64,
        progress: &mut Progress,
    ) -> Result<u64> {
        self.slot.set_current_cycle(Some(done + 1));
        thread.cycle(&mut progress.times)?;
        let ended_ns = now_ns();
        progress.counts = self.window.contains(ended_ns);
        if progress.counts {
            progress.times.commit(self.scenario.stages.len(), late_ns, progress.latencies);
            self.slot.count_cycle();
            progress.last_counted_ns = ended_ns;
        }
        Ok(ended_ns)
    }

    #[inline]
    fn check(
        &self,
        thread: &mut dyn StressThread,
        began_ns: u64,
        progress: &mut Progress,
    ) -> Result<()> {
        if self.assignment.settings.verify == Verify::Off {
            return Ok(());
        }
        let cpu = (progress.last_check_ns > LONG_CHECK_NS).then(ThreadTime::now);
        thread.check()?;
        let wall_ns = now_ns() - began_ns;
        progress.last_check_ns = wall_ns;
        if progress.counts {
            let short = wall_ns.min(LONG_CHECK_NS);
            self.slot
                .count_checking(wall_ns, cpu.map_or(short, |cpu| cpu.elapsed().as_nanos() as u64));
        }
        Ok(())
    }

    /// Waits until the next cycle may start, and gives how late that is. `None` ends the loop.
    #[inline]
    fn wait_for_turn(&self, done: u64) -> Option<u64> {
        loop {
            match self.turn(done) {
                Turn::Now { late_ns } => return Some(late_ns),
                Turn::Never => return None,
                Turn::Paused => std::thread::sleep(POLL),
                Turn::In { ns } => {
                    match ns.checked_sub(SLEEP_SLACK_NS) {
                        Some(ns @ 1..) => std::thread::sleep(Duration::from_nanos(ns).min(POLL)),
                        _ => std::thread::yield_now(),
                    }
                    self.slot.beat();
                }
            }
        }
    }

    /// When the cycle after `done` others may start.
    #[inline]
    fn turn(&self, done: u64) -> Turn {
        let Assignment { config, settings, place, .. } = self.assignment;
        if self.window.is_closing() || self.slot.header.has_fault() {
            return Turn::Never;
        }
        if self.slot.header.paused.load(Relaxed) != 0 {
            return Turn::Paused;
        }
        let Some(rate) = settings.rate else { return Turn::Now { late_ns: 0 } };
        // The threads' starts are spread evenly over the schedule.
        let turn = done * u64::from(config.threads) + (self.slot.index - place.first_slot) as u64;
        let after_s = turn as f64 / rate + place.delay.as_secs_f64();
        let intended_ns = self.window.opened_ns().saturating_add((after_s * 1e9) as u64);
        let now = now_ns();
        match now.checked_sub(intended_ns) {
            Some(late_ns) => Turn::Now { late_ns },
            None => Turn::In { ns: intended_ns - now },
        }
    }
}

enum Turn {
    Now { late_ns: u64 },
    In { ns: u64 },
    Paused,
    Never,
}

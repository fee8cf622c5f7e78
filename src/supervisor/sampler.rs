//! What is measured from outside a worker while it runs, in constant memory.

use std::time::{Duration, Instant};

use super::process::Process;
use crate::analysis::schedule::{Completed, Schedule};
use crate::board::{Board, Tally};
use crate::model::{Histogram, Interval, PackedHistogram, Sample, new_histogram, percentile_us};

const MAX_SAMPLES: usize = 32;

/// Vitals spread evenly over a window of any length.
#[derive(Default)]
pub struct Sampler {
    pub samples: Vec<Sample>,
    ticks: u64,
    /// A sample is taken every 2 to the power of this ticks.
    thinnings: u32,
}

impl Sampler {
    pub fn tick(&mut self, board: &Board, worker: &Process) {
        if self.ticks.trailing_zeros() >= self.thinnings {
            if self.samples.len() == MAX_SAMPLES {
                self.samples = self.samples.iter().copied().step_by(2).collect();
                self.thinnings += 1;
            }
            self.samples.push(Sample { vitals: worker.vitals(), cycles: board.cycles() });
        }
        self.ticks += 1;
    }
}

/// Cuts a long window into intervals.
pub struct Slicer {
    length: Duration,
    cycle_stage: usize,
    opened: Option<Instant>,
    cut_at: Duration,
    /// Where the last interval ended. In an open loop that follows the schedule, not the clock.
    ended_s: f64,
    counted: Histogram,
}

impl Slicer {
    pub fn new(length: Duration, cycle_stage: usize) -> Self {
        Self {
            length,
            cycle_stage,
            opened: None,
            cut_at: Duration::ZERO,
            ended_s: 0.0,
            counted: new_histogram(),
        }
    }

    pub fn until_next_cut(&self) -> Duration {
        let Some(opened) = self.opened else { return Duration::MAX };
        let begun_ns = opened.elapsed().as_nanos() % self.length.as_nanos();
        self.length - Duration::from_nanos(begun_ns as u64)
    }

    pub fn is_due(&mut self) -> bool {
        let number = |time: Duration| time.as_nanos() / self.length.as_nanos();
        number(self.opened.get_or_insert_with(Instant::now).elapsed()) > number(self.cut_at)
    }

    /// Whether enough of an interval has passed to make a last, shorter one.
    pub fn has_remainder(&self) -> bool {
        self.opened.is_some_and(|opened| opened.elapsed() > self.cut_at + self.length / 2)
    }

    /// `None` if no cycle of the `schedule` has been due since the last interval.
    pub fn cut(
        &mut self,
        boards: &[Board],
        schedule: Option<Schedule>,
        memory_bytes: Option<u64>,
        stuck_threads: u32,
    ) -> Option<Interval> {
        self.cut_at = self.opened.map_or(Duration::ZERO, |opened| opened.elapsed());
        let threads = boards.iter().flat_map(|board| {
            board.stress_slots().map(|slot| &board.latencies(slot.index)[self.cycle_stage])
        });
        let mut fresh = Tally::of(threads).histogram;
        let elapsed_s = self.cut_at.as_secs_f64();
        let completed =
            Completed { cycles: fresh.len(), elapsed_s, fastest_s: fresh.min() as f64 / 1e9 };
        let end_s = schedule.map_or(elapsed_s, |schedule| schedule.interval_end_s(completed));
        if end_s <= self.ended_s {
            return None;
        }
        let start_s = std::mem::replace(&mut self.ended_s, end_s);
        let earlier = std::mem::replace(&mut self.counted, fresh.clone());
        // Counts fall only if a wild write hit the board.
        if fresh.subtract(&earlier).is_err() {
            fresh.clear();
        }
        Some(Interval {
            trial_id: 0,
            start_s,
            length_s: end_s - start_s,
            cycles: fresh.len(),
            p99_us: percentile_us(&fresh, 0.99),
            memory_bytes,
            stuck_threads,
            histogram: PackedHistogram::pack(&fresh),
        })
    }
}

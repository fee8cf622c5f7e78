//! Latencies: timed in a cycle, counted on the board, pooled into a histogram.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::{add, now_ns};
use crate::model::limits::MAX_STAGES;
use crate::model::{
    CYCLE_STAGE, Histogram, MAX_LATENCY_NS, PROFILE_PARTS, PackedHistogram, StageLatency,
    new_histogram, percentile_us,
};

/// HdrHistogram's buckets at two significant digits: 128 in every doubling.
const SUB_BUCKET_BITS: u32 = 7;
const BUCKETS: usize = bucket(MAX_LATENCY_NS) + 1;

const fn bucket(ns: u64) -> usize {
    let shift = (ns | 1).ilog2().saturating_sub(SUB_BUCKET_BITS);
    ((shift as usize) << SUB_BUCKET_BITS) + (ns >> shift) as usize
}

fn lowest_in(bucket: usize) -> u64 {
    let shift = (bucket >> SUB_BUCKET_BITS).saturating_sub(1);
    ((bucket - (shift << SUB_BUCKET_BITS)) as u64) << shift
}

/// One thread's latencies in one stage. An HdrHistogram itself cannot live in shared memory.
#[repr(C, align(128))]
pub struct Latencies {
    sum_ns: AtomicU64,
    /// Zero until the first sample.
    min_ns: AtomicU64,
    max_ns: AtomicU64,
    counts: [AtomicU64; BUCKETS],
}

impl Latencies {
    fn record(&self, ns: u64) {
        let ns = ns.clamp(1, MAX_LATENCY_NS);
        if ns > self.max_ns.load(Relaxed) {
            self.max_ns.store(ns, Relaxed);
        }
        if ns <= self.min_ns.load(Relaxed).wrapping_sub(1) {
            self.min_ns.store(ns, Relaxed);
        }
        add(&self.sum_ns, ns);
        add(&self.counts[bucket(ns)], 1);
    }

    pub(super) fn clear(&self) {
        let [lowest, highest] =
            [&self.min_ns, &self.max_ns].map(|ns| bucket(ns.swap(0, Relaxed).min(MAX_LATENCY_NS)));
        (lowest..=highest).for_each(|index| self.counts[index].store(0, Relaxed));
        self.sum_ns.store(0, Relaxed);
    }
}

/// One stage's latencies over all threads.
pub struct Tally {
    pub histogram: Histogram,
    sum_ns: f64,
    min_ns: u64,
    max_ns: u64,
}

impl Tally {
    pub fn of<'a>(threads: impl Iterator<Item = &'a Latencies>) -> Self {
        let mut tally = Self { histogram: new_histogram(), sum_ns: 0.0, min_ns: !0, max_ns: 0 };
        for thread in threads.filter(|thread| thread.min_ns.load(Relaxed) != 0) {
            let min_ns = thread.min_ns.load(Relaxed).min(MAX_LATENCY_NS);
            let max_ns = thread.max_ns.load(Relaxed).min(MAX_LATENCY_NS);
            // Reading an untouched page of the board would allocate it.
            for index in bucket(min_ns)..=bucket(max_ns) {
                let count = thread.counts[index].load(Relaxed);
                if count != 0 {
                    tally.histogram.saturating_record_n(lowest_in(index), count);
                }
            }
            tally.sum_ns += thread.sum_ns.load(Relaxed) as f64;
            tally.min_ns = tally.min_ns.min(min_ns);
            tally.max_ns = tally.max_ns.max(max_ns);
        }
        tally
    }

    pub fn of_times(times_ns: &[u64]) -> Self {
        let mut tally = Self::of(std::iter::empty());
        for &ns in times_ns {
            tally.histogram.saturating_record(ns);
            tally.sum_ns += ns as f64;
            (tally.min_ns, tally.max_ns) = (tally.min_ns.min(ns), tally.max_ns.max(ns));
        }
        tally
    }

    /// `None` without a sample.
    pub fn summarise(&self, name: String) -> Option<StageLatency> {
        let samples = self.histogram.len();
        let (min_us, max_us) = (self.min_ns as f64 / 1e3, self.max_ns as f64 / 1e3);
        // The middle of a bucket can lie outside the exact extremes.
        let at = |quantile| Some(percentile_us(&self.histogram, quantile)?.max(min_us).min(max_us));
        (samples > 0).then(|| StageLatency {
            name,
            samples,
            mean_us: self.sum_ns / samples as f64 / 1e3,
            min_us,
            p50_us: at(0.5),
            p90_us: at(0.9),
            p99_us: at(0.99),
            p999_us: at(0.999),
            max_us,
            histogram: PackedHistogram::pack(&self.histogram),
        })
    }
}

/// One command's nanoseconds in each of [`PROFILE_PARTS`].
pub type Split = [u64; PROFILE_PARTS.len()];

/// The times of one cycle. They reach the board only if the cycle ends inside the window.
#[derive(Default)]
pub struct StageTimes {
    stage_ns: [Option<u64>; MAX_STAGES],
    splits: [Option<Split>; MAX_STAGES],
}

impl StageTimes {
    /// The names of a board's stages: the scenario's, the whole cycle, then the profile's.
    pub fn stage_names(stages: &[String], profile: bool) -> Vec<String> {
        assert!(stages.len() <= MAX_STAGES);
        let profiled = if profile { stages } else { &[] };
        let parts =
            profiled.iter().flat_map(|stage| PROFILE_PARTS.map(|part| format!("{stage}/{part}")));
        stages.iter().cloned().chain([CYCLE_STAGE.into()]).chain(parts).collect()
    }

    /// Adds the time of `body` to the scenario's stage number `stage`.
    #[inline]
    pub fn time<T>(&mut self, stage: usize, body: impl FnOnce() -> T) -> T {
        let start = now_ns();
        let result = body();
        *self.stage_ns[stage].get_or_insert(0) += now_ns() - start;
        result
    }

    /// For a scenario that keeps its own clocks.
    pub fn set(&mut self, stage: usize, ns: u64, split: Option<Split>) {
        (self.stage_ns[stage], self.splits[stage]) = (Some(ns), split);
    }

    /// Times one command. A profiled one gives its own time, which leaves out the profile queries.
    #[inline]
    pub fn command<E>(
        &mut self,
        stage: usize,
        command: impl FnOnce() -> Result<Option<Split>, E>,
    ) -> Result<(), E> {
        if let Some(split) = self.time(stage, command)? {
            self.stage_ns[stage] = Some(split.iter().sum());
            self.splits[stage] = Some(split);
        }
        Ok(())
    }

    /// Counts the cycle and clears its times. The cycle is its stages plus `late_ns`, its wait to start.
    pub fn commit(&mut self, stage_count: usize, late_ns: u64, board: &[Latencies]) {
        let mut cycle_ns = late_ns;
        let mut part_counts = board[stage_count + 1..].chunks(PROFILE_PARTS.len());
        for (stage, counts) in board[..stage_count].iter().enumerate() {
            if let Some(ns) = self.stage_ns[stage].take() {
                counts.record(ns);
                cycle_ns += ns;
            }
            if let (Some(parts), Some(split)) = (part_counts.next(), self.splits[stage].take()) {
                parts.iter().zip(split).for_each(|(counts, ns)| counts.record(ns));
            }
        }
        board[stage_count].record(cycle_ns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::model::made_up::seeded())]

        #[test]
        fn buckets_are_hdrhistograms(bits in 0..42u32, fraction in 0.0..1.0f64) {
            let ns = ((1u64 << bits) as f64 * (1.0 + fraction)) as u64;
            assert_eq!(lowest_in(bucket(ns)), new_histogram().lowest_equivalent(ns));
        }
    }
}

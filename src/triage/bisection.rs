//! Ascending probes that differ in one quantity, and bisection along them.

use super::follows::SMALLEST_BYTES;
use super::history::{History, Load, Probe};
use crate::plan::fitted_size;

/// Sizes go up by an eighth of a power of two: 16, 18, 20 ... 30, 32, 36.
const SIZES_PER_DOUBLING: u64 = 8;
const CYCLES_FACTOR: u64 = 4;

/// What is known about one probe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Fails,
    /// It passed often enough to go on, or cannot be run.
    Passes,
    Open,
}

pub struct Bisection(Vec<(u64, Probe)>);

impl Bisection {
    /// From one thread up to `top`. The threads of a job belong to its groups, and stay.
    pub fn of_threads(history: &History, top: Load) -> Self {
        let entry = |threads: u32| (threads.into(), history.at(Load { threads, ..top }));
        let fewest = if history.failure.ticket.config.is_job() { top.threads } else { 1 };
        Self((fewest..=top.threads).map(entry).collect())
    }

    /// From the smallest size up to `top`. Empty where the scenario takes no size.
    pub fn of_sizes(history: &History, top: Load) -> Self {
        let Some(most) = top.mem_bytes else { return Self(Vec::new()) };
        let step = |&bytes: &u64| Some(bytes + (1 << bytes.ilog2()) / SIZES_PER_DOUBLING);
        let round = std::iter::successors(Some(SMALLEST_BYTES), step);
        let sizes = round.map(|bytes| fitted(history, bytes)).take_while(|&bytes| bytes < most);
        let mut sizes: Vec<u64> = sizes.chain([most]).collect();
        sizes.dedup();
        let entry = |bytes| (bytes, history.at(Load { mem_bytes: Some(bytes), ..top }));
        Self(sizes.into_iter().map(entry).collect())
    }

    /// From depth 0 up to the original's.
    pub fn of_depths(history: &History, load: Load) -> Self {
        let entry = |depth| (u64::from(depth) + 1, history.at_depth(load, depth));
        Self((0..=history.failure.ticket.config.depth).map(entry).collect())
    }

    /// From one cycle up to the first count that covers `most`, all of them below `limit`.
    pub fn of_cycles(history: &History, load: Load, most: u64, limit: Option<u64>) -> Self {
        let step = |&cycles: &u64| (cycles < most).then(|| cycles * CYCLES_FACTOR);
        let counts = std::iter::successors(Some(1), step);
        let counts = counts.filter(|&cycles| limit.is_none_or(|limit| cycles < limit));
        Self(counts.map(|n| (n, Probe { cycles: Some(n), ..history.at(load) })).collect())
    }

    /// Keeps the top, and below it the values that are `wanted`.
    pub fn only(mut self, wanted: impl Fn(u64) -> bool) -> Self {
        let top = self.0.last().map(|(value, _)| *value);
        self.0.retain(|&(value, _)| wanted(value) || Some(value) == top);
        self
    }

    /// The probe to try next in order to find the lowest failing one: the top until something
    /// fails, then the bottom, then the geometric middle of the gap, since most faults begin low.
    pub fn next(&self, state: impl Fn(&Probe) -> Verdict) -> Option<Probe> {
        let Some(high) = self.0.iter().position(|(_, probe)| state(probe) == Verdict::Fails) else {
            return self
                .0
                .last()
                .map(|(_, top)| top.clone())
                .filter(|top| state(top) == Verdict::Open);
        };
        let below = &self.0[..high];
        let Some(low) = below.iter().rposition(|(_, probe)| state(probe) == Verdict::Passes) else {
            return below.first().map(|(_, bottom)| bottom.clone());
        };
        let middle = (below[low].0 as f64 * self.0[high].0 as f64).sqrt() as u64;
        let nearest = below[low + 1..].iter().min_by_key(|(value, _)| value.abs_diff(middle));
        nearest.map(|(_, probe)| probe.clone())
    }

    pub fn lowest_failure(&self, fails: impl Fn(&Probe) -> bool) -> Option<Probe> {
        self.0.iter().map(|(_, probe)| probe).find(|probe| fails(probe)).cloned()
    }

    /// The probe under the lowest one that fails.
    pub fn below_failure(&self, fails: impl Fn(&Probe) -> bool) -> Option<Probe> {
        let lowest = self.0.iter().position(|(_, probe)| fails(probe))?;
        self.0[..lowest].last().map(|(_, probe)| probe.clone())
    }
}

/// The nearest size that the failing config could have had.
pub fn fitted(history: &History, bytes: u64) -> u64 {
    fitted_size(&history.failure.ticket.config, bytes)
}

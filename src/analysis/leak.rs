//! Tells a leak from a cache that fills, or a heap that settles.

use crate::model::units::{self, KIB};
use crate::model::{Sample, Vitals};

/// A window is cut into this many parts of equal cycles.
const PARTS: usize = 4;
/// Fewer cycles in a part cannot show that growth goes with them.
const MIN_PART_CYCLES: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Memory,
    Threads,
    Handles,
}

impl Resource {
    const ALL: [Self; 3] = [Self::Threads, Self::Handles, Self::Memory];

    fn amount(self, vitals: &Vitals) -> Option<u64> {
        match self {
            Self::Memory => vitals.memory_bytes,
            Self::Threads => vitals.threads,
            Self::Handles => vitals.handles,
        }
    }

    /// Drivers keep pools for each thread, which can fill as evenly as a leak grows, up to this.
    fn pools(self, threads: u64) -> u64 {
        if self == Self::Memory { (1024 + 128 * threads) * KIB } else { 0 }
    }

    /// The least growth from one part to the next that counts.
    fn step(self) -> u64 {
        if self == Self::Memory { 64 * KIB } else { 2 }
    }
}

/// Growth that went on through every part of a window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    pub resource: Resource,
    pub amount: u64,
    pub cycles: u64,
    /// It went on at one rate per cycle, within a factor of two.
    steady: bool,
    pools: u64,
}

impl Growth {
    pub fn is_conclusive(&self) -> bool {
        self.steady && self.would_outgrow_pools(1.0)
    }

    /// Whether a run that is `factor` times as long could show more than pools explain.
    pub fn would_outgrow_pools(&self, factor: f64) -> bool {
        self.amount as f64 * factor > self.pools as f64
    }
}

impl std::fmt::Display for Growth {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { resource, amount, cycles, .. } = *self;
        let per_cycle = amount as f64 / cycles as f64;
        let (noun, amount, each) = match resource {
            Resource::Memory => {
                ("memory", units::bytes(amount), units::bytes(per_cycle.ceil() as u64))
            }
            Resource::Threads => ("threads", amount.to_string(), format!("{per_cycle:.3}")),
            Resource::Handles => ("handles", amount.to_string(), format!("{per_cycle:.3}")),
        };
        write!(f, "{noun} grew by {amount} in {cycles} cycles ({each} per cycle)")
    }
}

/// Every resource that kept growing. Threads and handles come first, since they also take memory.
///
/// Memory counts only as far as `kept_bytes` bears it out: the rest of its growth is free heap.
pub fn growth(samples: &[Sample], kept_bytes: u64) -> Vec<Growth> {
    let all = Resource::ALL.into_iter().filter_map(|resource| growth_of(resource, samples));
    all.filter(|growth| growth.resource != Resource::Memory || growth.amount <= kept_bytes)
        .collect()
}

fn growth_of(resource: Resource, samples: &[Sample]) -> Option<Growth> {
    let total = samples.last()?.cycles;
    // A part's lowest amount leaves out whatever the cycles hold only for a while.
    let mut floors: [Option<(u64, u64)>; PARTS] = [None; PARTS];
    for sample in samples {
        let part = (sample.cycles as f64 / (total as f64 + 1.0) * PARTS as f64) as usize;
        let amount = resource.amount(&sample.vitals)?;
        let (_, lowest) = floors.get_mut(part)?.get_or_insert((sample.cycles, amount));
        *lowest = amount.min(*lowest);
    }
    let floors: Vec<(u64, u64)> = floors.into_iter().collect::<Option<_>>()?;
    let mut rates = Vec::new();
    for pair in floors.windows(2) {
        let (cycles, amount) =
            (pair[1].0.checked_sub(pair[0].0)?, pair[1].1.checked_sub(pair[0].1)?);
        if cycles < MIN_PART_CYCLES || amount < resource.step() {
            return None;
        }
        rates.push(amount as f64 / cycles as f64);
    }
    // The first step still holds the start-up.
    let (first, last) = (floors[1], floors[PARTS - 1]);
    let steady = (0.5..=2.0).contains(&(rates[2] / rates[1]));
    let (amount, cycles) = (last.1 - first.1, last.0 - first.0);
    let threads = samples.iter().filter_map(|sample| sample.vitals.threads).max().unwrap_or(0);
    Some(Growth { resource, amount, cycles, steady, pools: resource.pools(threads) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn memory(bytes_after: impl Fn(u64) -> u64) -> Vec<Growth> {
        growth(&samples(bytes_after), u64::MAX)
    }

    fn samples(bytes_after: impl Fn(u64) -> u64) -> Vec<Sample> {
        let sample = |cycles| {
            let memory_bytes = Some(50_000_000 + bytes_after(cycles));
            Sample {
                cycles,
                vitals: Vitals { memory_bytes, threads: Some(9), ..Vitals::default() },
            }
        };
        (0..4000).step_by(100).map(sample).collect()
    }

    #[test]
    fn a_leak_is_steady_growth_even_under_a_sawtooth() {
        let [found] = memory(|cycles| cycles * 2048 + cycles % 200 * 50_000)[..] else { panic!() };
        assert!(found.is_conclusive());
        assert_eq!(found.to_string(), "memory grew by 3.91 MiB in 2000 cycles (2 KiB per cycle)");
    }

    #[test]
    fn a_rerun_is_worth_its_time_only_if_it_could_convince() {
        let [small] = memory(|cycles| cycles * 200)[..] else { panic!() };
        assert!(!small.would_outgrow_pools(4.0) && small.would_outgrow_pools(8.0));
    }

    #[test]
    fn other_growth_is_no_leak() {
        assert_eq!(memory(|cycles| cycles.min(1500) * 4096), [], "a cache that fills");
        assert_eq!(memory(|cycles| cycles / 2500 * 9_000_000), [], "one step");
        assert_eq!(memory(|cycles| cycles % 500 * 90_000), [], "a sawtooth");
        assert_eq!(growth(&samples(|cycles| cycles * 1024), 50_000), [], "free heap");
        assert!(!memory(|cycles| cycles * 200)[0].is_conclusive(), "small pools that fill evenly");
        let settling = memory(|cycles| (9e7 * (1.0 - (cycles as f64 / -900.0).exp())) as u64);
        assert!(!settling[0].is_conclusive());
    }
}

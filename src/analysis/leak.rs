//! Tells a leak from a backlog that drains, a cache that fills or a heap that settles.
//!
//! Growth during a trial is only a suspicion. The rule that settles it is [`leak`], and its
//! constants are all here, since a reproducer prints the same rule.

use std::time::Duration;

use strum::VariantArray;

use crate::model::units::{self, KIB, MIB};
use crate::model::{Sample, Vitals};

/// A leak goes on through this many periods of work, with a reading at rest after each.
pub const PERIODS: usize = 8;
/// Bytes must go on growing until they pass this, or for [`MOST_PERIODS`]: a cache of some
/// megabytes can fill as evenly as a leak grows.
pub const BEYOND_CACHES: u64 = 16 * MIB;
pub const MOST_PERIODS: usize = 32;
/// A period is as long as the trial's window, within these bounds.
pub const SHORTEST_PERIOD: Duration = Duration::from_secs(1);
pub const LONGEST_PERIOD: Duration = Duration::from_secs(15);
/// A process is at rest when nothing has fallen by a step for this long.
pub const REST: Duration = Duration::from_millis(200);
/// The same before a reading that would decide.
pub const LAST_REST: Duration = Duration::from_secs(2);
/// After this long a reading is taken anyway.
pub const LONGEST_REST: Duration = Duration::from_secs(20);
/// From this length on a window needs no rerun: its own samples and one reading at rest decide.
pub const LONG_WINDOW: Duration = Duration::from_secs(60);

/// After a [backlog](had_backlog), a leak must show again with its periods this many times as long.
pub const SLOWDOWN: u32 = 4;

/// How much faster than at first the same cache may seem to fill in another trial.
const CACHE_RATE_MARGIN: f64 = 1.25;
/// A window's samples are cut into this many parts of equal cycles.
const PARTS: usize = 4;
/// Fewer cycles in a part cannot show that growth goes with them.
const MIN_PART_CYCLES: u64 = 4;

/// Growth in a batch's trial must last through this many short windows.
const SHORT_WINDOWS: usize = 3;
/// In those, memory must grow by this much in a cycle: the C library's smallest block.
const SMALLEST_LEAK_BYTES: u64 = 32;

/// A resource comes before those that its growth also uses up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Resource {
    Threads,
    Handles,
    #[strum(to_string = "device memory")]
    DeviceMemory,
    #[strum(to_string = "mapped memory")]
    MappedMemory,
    Memory,
    Mappings,
}

impl Resource {
    fn amount(self, vitals: &Vitals) -> Option<i64> {
        let amount = match self {
            Self::Threads => vitals.threads,
            Self::Handles => vitals.handles,
            Self::DeviceMemory => vitals.device_bytes,
            Self::MappedMemory => vitals.mapped_bytes,
            Self::Memory => vitals.memory_bytes,
            Self::Mappings => vitals.mappings,
        };
        if self != Self::Memory {
            return Some(amount? as i64);
        }
        // With many threads, free heap grows for a long time although nothing is lost. And where
        // much of it was never touched, touching it adds to what is resident but not to what is used.
        let held = (amount? as i64).saturating_sub(vitals.free_heap_bytes.unwrap_or(0) as i64);
        Some(vitals.used_heap_bytes.map_or(held, |used| held.max(used as i64)))
    }

    fn change(self, from: &Vitals, to: &Vitals) -> Option<i64> {
        Some(self.amount(to)?.saturating_sub(self.amount(from)?))
    }

    pub fn is_bytes(self) -> bool {
        matches!(self, Self::DeviceMemory | Self::MappedMemory | Self::Memory)
    }

    /// The least change between two readings that counts.
    pub fn step(self) -> u64 {
        if self.is_bytes() { 64 * KIB } else { 2 }
    }

    /// Drivers keep pools, which can fill as evenly as a leak grows, up to this: a base, and an
    /// amount for each of the process's threads.
    pub fn allowance(self) -> (u64, u64) {
        match self {
            Self::Threads | Self::Handles => (0, 0),
            Self::DeviceMemory => (16 * MIB, 0),
            Self::MappedMemory | Self::Memory => (MIB, 128 * KIB),
            Self::Mappings => (64, 4),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    pub resource: Resource,
    pub amount: u64,
    pub cycles: u64,
    /// In the end it still had half its rate per cycle.
    steady: bool,
    allowance: u64,
}

impl Growth {
    fn new(resource: Resource, amount: u64, cycles: u64, threads: u64) -> Self {
        let (base, per_thread) = resource.allowance();
        Self { resource, amount, cycles, steady: false, allowance: base + per_thread * threads }
    }

    pub fn per_cycle(&self) -> f64 {
        self.amount as f64 / self.cycles as f64
    }

    pub fn is_conclusive(&self) -> bool {
        self.steady && self.would_outgrow_pools(1.0)
    }

    /// Whether a run that is `factor` times as long could show more than pools explain.
    pub fn would_outgrow_pools(&self, factor: f64) -> bool {
        self.amount as f64 * factor > self.allowance as f64
    }

    /// Whether this growth was all but over in the last period of a rerun with these readings.
    pub fn has_stopped(&self, readings: &[Sample]) -> bool {
        let [.., before, last] = readings else { return false };
        let at_its_rate = self.per_cycle() * last.cycles.saturating_sub(before.cycles) as f64;
        let change = self.resource.change(&before.vitals, &last.vitals);
        change.is_some_and(|change| (change as f64) < at_its_rate / 4.0)
    }

    /// What is left of this growth once a cache is taken out that fills as `cache` did.
    pub fn without(&self, cache: &Self) -> Self {
        let filled = cache.per_cycle() * CACHE_RATE_MARGIN * self.cycles as f64;
        Self { amount: self.amount.saturating_sub(filled as u64), ..*self }
    }
}

impl std::fmt::Display for Growth {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { resource, amount, cycles, .. } = *self;
        let (amount, each) = match resource.is_bytes() {
            true => (units::bytes(amount), units::bytes(self.per_cycle().ceil() as u64)),
            false => (amount.to_string(), format!("{:.3}", self.per_cycle())),
        };
        write!(f, "{resource} grew by {amount} in {cycles} cycles ({each} per cycle)")
    }
}

/// Whether a trial's note is about a [`Growth`]. A record holds notes only as text.
pub fn tells_of_growth(note: &str) -> bool {
    note.contains(" grew by ") && note.contains(" per cycle)")
}

/// The leak that these readings at rest show, one after each period.
///
/// It grew by a step from each reading to the next and by more than pools and caches explain in all,
/// and in the last period its rate per cycle was still half of the mean or more.
pub fn leak(readings: &[Sample]) -> Option<Growth> {
    let is_beyond_caches = |growth: &Growth| {
        !growth.resource.is_bytes()
            || growth.amount > BEYOND_CACHES
            || readings.len() >= MOST_PERIODS
    };
    let mut all = growths(readings).filter(is_beyond_caches);
    all.find(|growth| readings.len() >= PERIODS && growth.is_conclusive())
}

/// Whether further periods could still make these readings a [`leak`].
pub fn is_undecided(readings: &[Sample]) -> bool {
    match readings.len() {
        ..PERIODS => growing(readings).next().is_some(),
        PERIODS..MOST_PERIODS => {
            leak(readings).is_none() && growths(readings).any(|growth| growth.is_conclusive())
        }
        _ => false,
    }
}

/// Of each resource that grew in every period.
fn growths(readings: &[Sample]) -> impl Iterator<Item = Growth> {
    growing(readings).filter_map(move |resource| {
        let ([first, ..], [.., before_last, last]) = (readings, readings) else { return None };
        let threads = most_threads(readings);
        let whole = between(resource, first, last, threads)?;
        let latest = between(resource, before_last, last, threads)?;
        Some(Growth { steady: latest.per_cycle() >= whole.per_cycle() / 2.0, ..whole })
    })
}

/// Whether the process gave back a step of anything, and so is not yet at rest.
pub fn is_draining(earlier: &Vitals, now: &Vitals) -> bool {
    let fell = |resource: &Resource| resource.change(now, earlier) >= Some(resource.step() as i64);
    Resource::VARIANTS.iter().any(fell)
}

/// Whether a window's `samples` show over twice the threads of any reading at rest. A driver that
/// ends its threads late may pool what each has used, and that pool grows with every new peak, as
/// evenly as a leak.
pub fn had_backlog(samples: &[Sample], at_rest: &[Sample]) -> bool {
    most_threads(samples) > 2 * most_threads(at_rest)
}

fn growing(readings: &[Sample]) -> impl Iterator<Item = Resource> {
    Resource::VARIANTS.iter().copied().filter(|resource| {
        let step = Some(resource.step() as i64);
        readings.array_windows().all(|[a, b]| resource.change(&a.vitals, &b.vitals) >= step)
    })
}

fn between(resource: Resource, from: &Sample, to: &Sample, threads: u64) -> Option<Growth> {
    let amount = resource.change(&from.vitals, &to.vitals)?.try_into().ok()?;
    let cycles = to.cycles.checked_sub(from.cycles).filter(|&cycles| cycles > 0)?;
    Some(Growth::new(resource, amount, cycles, threads))
}

fn most_threads(samples: &[Sample]) -> u64 {
    samples.iter().filter_map(|sample| sample.vitals.threads).max().unwrap_or(0)
}

/// What grew in a trial, given its `samples` and the worker's `readings` before and after.
///
/// What is sampled must have grown through the whole window, and still be held after it. What is
/// too costly to sample must have grown by more than its allowance. For memory that came from the
/// free heap, which no sample shows, a quarter of that is enough.
pub fn suspects(samples: &[Sample], readings: &[Sample]) -> Vec<Growth> {
    let (Some(sample), [before, after]) = (samples.first(), readings) else { return Vec::new() };
    let threads = most_threads(samples).max(most_threads(readings));
    let suspect = |&resource: &Resource| {
        let held = between(resource, before, after, threads)?;
        let least = PARTS as u64 * resource.step();
        let enough = held.cycles >= PARTS as u64 * MIN_PART_CYCLES && held.amount >= least;
        if resource.amount(&sample.vitals).is_none() {
            return (enough && held.would_outgrow_pools(1.0)).then_some(held);
        }
        let free = |reading: &Sample| reading.vitals.free_heap_bytes.unwrap_or(0);
        let hidden = resource == Resource::Memory && free(before) >= free(after) + least;
        let seen = throughout(resource, samples, threads).filter(|g| g.amount <= held.amount);
        seen.or((hidden && enough && held.would_outgrow_pools(PARTS as f64)).then_some(held))
    };
    Resource::VARIANTS.iter().filter_map(suspect).collect()
}

/// What a trial of a batch is suspected of leaking, given its readings around a few short windows.
/// They are not at rest, so this only chooses the trials that are worth a process of their own.
pub fn short_suspect(readings: &[Sample]) -> Option<Growth> {
    in_every_short_window(readings).filter(|_| readings.len() > SHORT_WINDOWS)
}

/// Whether one more window could make these readings a [`short_suspect`].
pub fn needs_another_short_window(readings: &[Sample]) -> bool {
    readings.len() <= SHORT_WINDOWS && in_every_short_window(readings).is_some()
}

/// The slowest growth of the first resource that grew in them all.
fn in_every_short_window(readings: &[Sample]) -> Option<Growth> {
    let threads = most_threads(readings);
    let slowest = |resource, readings: &[Sample], counts: fn(&Growth) -> bool| {
        let growths = readings.array_windows().map(|[a, b]| between(resource, a, b, threads));
        let growths: Vec<_> = growths.map(|it| it.filter(counts)).collect::<Option<_>>()?;
        growths.into_iter().min_by(|a, b| a.per_cycle().total_cmp(&b.per_cycle()))
    };
    let by_steps = |&resource| slowest(resource, readings, |it| it.amount >= it.resource.step());
    Resource::VARIANTS.iter().find_map(by_steps).or_else(|| {
        // One page that is touched would pass for many cycles of a small leak. The heap counts bytes.
        let of_heap = |&Sample { cycles, vitals }: &Sample| {
            let memory_bytes = vitals.used_heap_bytes.or(vitals.memory_bytes);
            Sample { cycles, vitals: Vitals { memory_bytes, ..vitals } }
        };
        let heap = Vec::from_iter(readings.iter().map(of_heap));
        slowest(Resource::Memory, &heap, |it| it.amount >= SMALLEST_LEAK_BYTES * it.cycles)
    })
}

/// Growth that went on through every part of a window, measured over its second half.
fn throughout(resource: Resource, samples: &[Sample], threads: u64) -> Option<Growth> {
    // The count includes the cycles of a trial's earlier processes.
    let start = samples.first()?.cycles;
    let total = samples.last()?.cycles.checked_sub(start)?;
    // A part's lowest amount leaves out whatever the cycles hold only for a while.
    let mut floors: [Option<(u64, i64)>; PARTS] = [None; PARTS];
    for sample in samples {
        let done = sample.cycles.checked_sub(start)?;
        let part = (done as f64 / (total as f64 + 1.0) * PARTS as f64) as usize;
        let amount = resource.amount(&sample.vitals)?;
        let (_, lowest) = floors.get_mut(part)?.get_or_insert((done, amount));
        *lowest = amount.min(*lowest);
    }
    let floors: Vec<(u64, i64)> = floors.into_iter().collect::<Option<_>>()?;
    let step = |[from, to]: &[(u64, i64); 2]| {
        let (cycles, amount) = (to.0.checked_sub(from.0)?, (to.1 - from.1).try_into().ok()?);
        (cycles >= MIN_PART_CYCLES && amount >= resource.step())
            .then(|| Growth::new(resource, amount, cycles, threads))
    };
    let steps: Vec<Growth> = floors.array_windows().map(step).collect::<Option<_>>()?;
    // The first step still holds the start-up.
    let [.., middle, last] = steps[..] else { return None };
    let steady = (0.5..=2.0).contains(&(last.per_cycle() / middle.per_cycle()));
    let (amount, cycles) = (middle.amount + last.amount, middle.cycles + last.cycles);
    Some(Growth { amount, cycles, steady, ..last })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(cycles: u64, bytes: u64) -> Sample {
        let memory_bytes = Some(50_000_000 + bytes);
        Sample { cycles, vitals: Vitals { memory_bytes, threads: Some(9), ..Vitals::default() } }
    }

    fn samples(bytes_after: impl Fn(u64) -> u64) -> Vec<Sample> {
        (0..4000).step_by(100).map(|cycles| sample(cycles, bytes_after(cycles))).collect()
    }

    fn in_window(bytes_after: impl Fn(u64) -> u64) -> Vec<Growth> {
        suspects(&samples(bytes_after), &[sample(0, 0), sample(4000, 1 << 30)])
    }

    /// At 20,000 cycles a period.
    fn at_rest(bytes_after: impl Fn(u64) -> u64) -> Vec<Sample> {
        let cycles = (1..=PERIODS as u64).map(|period| period * 20_000);
        cycles.map(|cycles| sample(cycles, bytes_after(cycles))).collect()
    }

    #[test]
    fn steady_growth_is_suspect_even_under_a_sawtooth_or_in_a_later_process() {
        let [found] = in_window(|cycles| cycles * 2048 + cycles % 200 * 50_000)[..] else {
            panic!()
        };
        assert!(found.is_conclusive());
        assert_eq!(found.to_string(), "memory grew by 3.91 MiB in 2000 cycles (2 KiB per cycle)");
        let mut later = samples(|cycles| cycles * 2048);
        later.iter_mut().for_each(|sample| sample.cycles += 4000);
        assert_eq!(suspects(&later, &[sample(4000, 0), sample(8000, 1 << 30)]), [found]);
    }

    #[test]
    fn short_windows_go_on_while_a_few_bytes_are_lost_in_each_cycle() {
        let over = |bytes_after: fn(u64) -> u64| {
            [0, 40, 80, 120].map(|cycles| sample(cycles, bytes_after(cycles)))
        };
        let leaking = over(|cycles| cycles.min(40) * 900 + cycles * 130);
        assert!(
            needs_another_short_window(&leaking[..3]) && short_suspect(&leaking[..3]).is_none()
        );
        assert!(!needs_another_short_window(&leaking));
        assert_eq!(short_suspect(&leaking).unwrap().per_cycle(), 130.0);
        let warming = over(|cycles| cycles.min(40) * 900);
        assert!(!needs_another_short_window(&warming[..3]) && short_suspect(&warming).is_none());
    }

    #[test]
    fn a_page_in_each_short_window_is_suspect_only_if_the_heap_grew() {
        let suspect = |heap_per_cycle: u64| {
            let reading = |cycles: u64| {
                let mut reading = sample(cycles, cycles / 10 * 4096);
                reading.vitals.used_heap_bytes = Some(MIB + cycles * heap_per_cycle);
                reading
            };
            short_suspect(&[0, 10, 20, 30].map(reading)).map(|it| it.per_cycle())
        };
        assert_eq!([suspect(0), suspect(48)], [None, Some(48.0)]);
    }

    #[test]
    fn a_rerun_is_worth_its_time_only_if_it_could_convince() {
        let [small] = in_window(|cycles| cycles * 200)[..] else { panic!() };
        assert!(!small.would_outgrow_pools(4.0) && small.would_outgrow_pools(8.0));
    }

    #[test]
    fn other_growth_in_a_window_is_not_suspect() {
        assert_eq!(in_window(|cycles| cycles.min(1500) * 4096), [], "a cache that fills");
        assert_eq!(in_window(|cycles| cycles / 2500 * 9_000_000), [], "one step");
        assert_eq!(in_window(|cycles| cycles % 500 * 90_000), [], "a sawtooth");
        let growing = samples(|cycles| cycles * 1024);
        let mut after = sample(4000, 4000 * 1024);
        assert_eq!(suspects(&growing, &[sample(0, 0), after]).len(), 1);
        after.vitals.free_heap_bytes = Some(4000 * 1000);
        assert_eq!(suspects(&growing, &[sample(0, 0), after]), [], "free heap");
        assert_eq!(suspects(&growing, &[sample(0, 0), sample(4000, 0)]), [], "given back");
    }

    #[test]
    fn growth_into_the_heap_that_a_compiler_freed_is_suspect() {
        let [mut before, mut after] = [sample(0, 0), sample(4000, 0)];
        before.vitals.free_heap_bytes = Some(9_000_000);
        after.vitals.free_heap_bytes = Some(9_000_000 - 4000 * 310);
        let [found] = suspects(&samples(|_| 0), &[before, after])[..] else { panic!() };
        assert_eq!(found.per_cycle(), 310.0);
    }

    #[test]
    fn the_allowance_counts_threads_that_only_the_worker_saw() {
        let mut unthreaded = samples(|cycles| cycles * 800);
        unthreaded.iter_mut().for_each(|sample| sample.vitals.threads = None);
        let [found] = suspects(&unthreaded, &[sample(0, 0), sample(4000, 1 << 30)])[..] else {
            panic!()
        };
        assert!(found.amount > MIB && !found.is_conclusive());
    }

    #[test]
    fn a_leak_grows_at_rest_through_every_period() {
        let found = leak(&at_rest(|cycles| cycles * 310)).unwrap();
        assert_eq!((found.resource, found.per_cycle()), (Resource::Memory, 310.0));
        assert_eq!(leak(&at_rest(|cycles| cycles * 310)[1..]), None, "too few periods");
        assert_eq!(leak(&at_rest(|cycles| cycles * 10)), None, "pools that fill evenly");
        assert_eq!(leak(&at_rest(|cycles| cycles.min(145_000) * 310)), None, "a cache that fills");
        let settling = |cycles| (9e7 * (1.0 - (cycles as f64 / -5e4).exp())) as u64;
        assert_eq!(leak(&at_rest(settling)), None, "a heap that settles");
    }

    #[test]
    fn a_few_megabytes_must_go_on_growing_for_longer() {
        let over = |periods: u64, bytes_after: fn(u64) -> u64| {
            Vec::from_iter(
                (1..=periods).map(|period| sample(period * 5000, bytes_after(period * 5000))),
            )
        };
        let (slow_leak, cache) = (|cycles| cycles * 100, |cycles: u64| cycles.min(65_536) * 128);
        assert!(leak(&over(8, cache)).is_none() && is_undecided(&over(8, cache)));
        assert!(leak(&over(15, cache)).is_none() && !is_undecided(&over(15, cache)));
        assert!(leak(&over(31, slow_leak)).is_none() && is_undecided(&over(31, slow_leak)));
        assert!(leak(&over(32, slow_leak)).is_some() && !is_undecided(&over(32, slow_leak)));
    }

    #[test]
    fn touching_the_free_heap_is_no_leak() {
        let mut readings = at_rest(|cycles| cycles * 1000);
        for reading in &mut readings {
            reading.vitals.free_heap_bytes = Some(500 * MIB);
            reading.vitals.used_heap_bytes = Some(20 * MIB);
        }
        assert_eq!(leak(&readings), None);
        readings
            .iter_mut()
            .for_each(|reading| reading.vitals.used_heap_bytes = reading.vitals.memory_bytes);
        assert!(leak(&readings).is_some());
    }

    #[test]
    fn threads_that_end_at_rest_are_a_backlog_and_lost_ones_are_not() {
        let with = |counts: [u64; 3]| {
            counts.map(|threads| Sample {
                cycles: 0,
                vitals: Vitals { threads: Some(threads), ..Vitals::default() },
            })
        };
        assert!(had_backlog(&with([8, 41, 12]), &with([8, 8, 8])));
        assert!(!had_backlog(&with([8, 12, 16]), &with([8, 8, 8])), "a helper for each thread");
        assert!(!had_backlog(&with([20, 60, 100]), &with([40, 80, 120])), "lost threads");
    }

    #[test]
    fn the_periods_end_as_soon_as_nothing_grows() {
        let cache = at_rest(|cycles| cycles.min(40_000) * 310);
        assert!(is_undecided(&cache[..1]) && is_undecided(&cache[..2]));
        assert!(!is_undecided(&cache[..3]));
        assert!(!is_undecided(&at_rest(|cycles| cycles * 310)));
    }
}

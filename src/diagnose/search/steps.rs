//! The steps of a diagnosis. Each names the probe that it wants next, or `None` if it is content.
//!
//! A step keeps no state: it reads the ledger afresh. So when a late attempt overturns an earlier
//! pass, the steps that relied on it simply take up their work again.

use super::Brief;
use super::controls::controls;
use super::ladder::{Ladder, Standing, fitted};
use super::operations::Operations;
use crate::analysis::rate::{CONVINCING, MAX_ATTEMPTS, Rate};
use crate::diagnose::evidence::{Boundary, Ledger, Load, Probe, SMALLEST_BYTES};
use crate::model::Status;

/// The luck that a pass may owe its place in a bisection to. Those that matter are retried later.
const PLAUSIBLE: f64 = 0.2;
/// The luck that is left once spare time has gone into the claims.
const THOROUGH: f64 = 0.001;
/// A failure that comes every time is tried this often; with time to spare, twice as often.
const ATTEMPTS_IF_CERTAIN: u32 = 5;
/// Any other is tried this often at least, and until it has failed [`FAILURES_WANTED`] times.
const ATTEMPTS_IF_FLAKY: u32 = 20;
const FAILURES_WANTED: u32 = 3;
/// Threads are never added beyond this, unless the run itself had more.
const MAX_THREADS: u32 = 256;

pub struct Steps<'a> {
    pub brief: &'a Brief,
    pub ledger: &'a Ledger,
    pub operations: Option<&'a Operations>,
}

impl Steps<'_> {
    pub fn measure_original(&self) -> Option<Probe> {
        self.measure(self.ledger.at(self.ledger.original()))
    }

    pub fn shrink_threads(&self) -> Option<Probe> {
        self.ledger.smallest()?;
        self.bisect(&Ladder::of_threads(self.ledger, self.ledger.original()))
    }

    pub fn shrink_memory(&self) -> Option<Probe> {
        let threads = self.ledger.smallest()?.threads;
        self.bisect(&Ladder::of_sizes(self.ledger, Load { threads, ..self.ledger.original() }))
    }

    pub fn confirm_smallest(&self) -> Option<Probe> {
        let smallest = self.ledger.smallest()?;
        self.confirm(self.neighbours(smallest))
            .or_else(|| self.measure(self.ledger.at(smallest)))
            .or_else(|| self.measure(self.ledger.at(self.control_load()?)))
    }

    pub fn shrink_depth(&self) -> Option<Probe> {
        let smallest = self.ledger.smallest()?;
        let ladder = Ladder::of_depths(self.ledger, smallest);
        let edge = ladder.below_failure(|probe| self.ledger.rate(probe).fails());
        self.bisect(&ladder)
            .or_else(|| self.confirm(edge.into_iter().collect()))
            .or_else(|| self.measure(self.ledger.least_depth(smallest)?))
    }

    pub fn change_one_thing(&self) -> Option<Probe> {
        let base = self.control_load()?;
        self.clear(self.controls(base), self.ledger.rate_at(base))
    }

    /// Trades threads for memory, both ways, for as long as their product may be what decides.
    pub fn trade_threads_for_memory(&self) -> Option<Probe> {
        let smallest = self.ledger.smallest()?;
        let passes = self.highest_passes();
        // A pass far above the total would make trading pointless, so it is confirmed first.
        let far_above = |probe: &&Probe| {
            Load::of(&probe.config).total_bytes() >= smallest.total_bytes().map(well_above)
        };
        self.confirm(passes.iter().filter(far_above).cloned().collect())
            .or_else(|| self.trades(smallest))
            .or_else(|| self.confirm(passes))
    }

    pub fn shrink_cycles(&self) -> Option<Probe> {
        if !self.brief.loops {
            return None;
        }
        let smallest = self.ledger.smallest()?;
        let trials = self.ledger.trials(&self.ledger.at(smallest)).iter();
        let failed = trials.filter(|trial| self.ledger.reproduces(trial));
        let done = failed.flat_map(|trial| &trial.measures).flat_map(|m| &m.thread_cycles).max();
        let most = done.map_or(1, |done| done + 1);
        self.bisect(&Ladder::of_cycles(self.ledger, smallest, most, self.brief.run_cycles)).or_else(
            || {
                let fewest = self.ledger.fewest_cycles(smallest)?;
                self.lacks(fewest, ATTEMPTS_IF_CERTAIN).then(|| fewest.clone())
            },
        )
    }

    /// Spends spare time on the figures that the report will quote.
    pub fn add_attempts(&self) -> Option<Probe> {
        let (ledger, smallest, base) = (self.ledger, self.ledger.smallest()?, self.control_load()?);
        let thorough = |probes: Vec<Probe>, failing| {
            let needed = ledger.rate_at(failing).passes_needed(THOROUGH).max(ATTEMPTS_IF_CERTAIN);
            probes.into_iter().map(move |probe| {
                let attempts = if ledger.rate(&probe).fails() { FAILURES_WANTED } else { needed };
                (probe, attempts)
            })
        };
        let rates = [ledger.original(), smallest, base];
        let onsets = Boundary::of(ledger).onsets().into_iter().map(|load| ledger.at(load));
        let wanted = (rates.map(|load| (ledger.at(load), 2 * ATTEMPTS_IF_CERTAIN)).into_iter())
            .chain(thorough(self.controls(base), base))
            .chain(thorough(self.neighbours(smallest), smallest))
            .chain(thorough(self.highest_passes(), ledger.original()))
            .chain(thorough(onsets.collect(), smallest));
        self.least_tried(wanted)
    }

    fn trades(&self, smallest: Load) -> Option<Probe> {
        let lowest_total = Boundary::of(self.ledger).total_bytes();
        let (bytes, total) = lowest_total.and(smallest.mem_bytes.zip(smallest.total_bytes()))?;
        let (beyond, original) = (well_above(total), self.ledger.original());

        let halves = std::iter::successors(original.mem_bytes, |bytes| Some(bytes / 2));
        let sizes = halves.take_while(|&half| bytes > SMALLEST_BYTES && half >= SMALLEST_BYTES / 2);
        let sizes = sizes.map(|half| fitted(self.ledger, half)).filter(|&size| size < bytes);
        let more_threads = sizes.take(2).filter_map(|size| {
            let threads = u32::try_from(beyond.div_ceil(size)).ok()?;
            let top = Load { threads, mem_bytes: Some(size) };
            let allowed = self.brief.threaded && threads <= MAX_THREADS.max(original.threads);
            allowed.then(|| Ladder::of_threads(self.ledger, top))
        });
        // One thread is the most telling, but its one object may be more than the device allows.
        let larger = |threads: u32| {
            let size = fitted(self.ledger, beyond.div_ceil(threads.into()));
            Load { threads, mem_bytes: Some(size) }
        };
        let fewer = [1, smallest.threads / 2]
            .into_iter()
            .filter(|fewer| (1..smallest.threads).contains(fewer));
        let fewer = fewer.map(larger).find(|&load| self.can_run(&self.ledger.at(load)));
        let fewer_threads = fewer.map(|top| Ladder::of_sizes(self.ledger, top));
        // Each ladder's edge is confirmed at once, so that one is enough if time runs out.
        more_threads.chain(fewer_threads).find_map(|ladder| {
            let edge = ladder.below_failure(|probe| self.ledger.rate(probe).fails());
            self.bisect(&ladder).or_else(|| self.confirm(edge.into_iter().collect()))
        })
    }

    /// Controls need a failure that is frequent and not on the very edge of a memory limit, where
    /// any change would tip it. Once they have begun, they stay where they are.
    fn control_load(&self) -> Option<Load> {
        let (smallest, original) = (self.ledger.smallest()?, self.ledger.original());
        let on_edge = smallest.mem_bytes > Some(SMALLEST_BYTES);
        let small = if on_edge { Load { threads: smallest.threads, ..original } } else { smallest };
        let share = |load| self.ledger.rate_at(load).share();
        let best = if share(small) * 2.0 >= share(original) { small } else { original };
        self.ledger.control_load().or(Some(best))
    }

    fn controls(&self, base: Load) -> Vec<Probe> {
        let Brief { lockable, other_targets, .. } = self.brief;
        let configs = controls(&self.ledger.at(base).config, *lockable, other_targets);
        configs.into_iter().map(Probe::from).collect()
    }

    /// One step below `load` in threads, and one in size.
    fn neighbours(&self, load: Load) -> Vec<Probe> {
        let ladders = [Ladder::of_threads(self.ledger, load), Ladder::of_sizes(self.ledger, load)];
        let failing = self.ledger.at(load);
        ladders
            .iter()
            .filter_map(|ladder| ladder.below_failure(|probe| *probe == failing))
            .collect()
    }

    /// The passing loads that lie within no other: what the failure follows rests on them.
    fn highest_passes(&self) -> Vec<Probe> {
        let passes = self.ledger.loads().filter(|(_, rate)| rate.always_passes());
        let passes: Vec<Load> = passes.map(|(load, _)| load).collect();
        let is_highest = |load: &&Load| !passes.iter().any(|p| p != *load && load.within(*p));
        passes.iter().filter(is_highest).map(|&load| self.ledger.at(load)).collect()
    }

    /// Asks for `probe` until its failure rate is known well enough.
    fn measure(&self, probe: Probe) -> Option<Probe> {
        let attempts = match self.ledger.rate(&probe) {
            rate if rate.always_fails() => ATTEMPTS_IF_CERTAIN,
            rate if rate.failed >= FAILURES_WANTED => ATTEMPTS_IF_FLAKY,
            _ => MAX_ATTEMPTS,
        };
        self.lacks(&probe, attempts).then_some(probe)
    }

    /// [`Self::clear`] for other loads of the original config.
    fn confirm(&self, probes: Vec<Probe>) -> Option<Probe> {
        self.clear(probes, self.ledger.rate_at(self.ledger.original()))
    }

    /// Asks for `probes` in turn, until each has failed or has passed convincingly.
    fn clear(&self, probes: Vec<Probe>, failing: Rate) -> Option<Probe> {
        let needed = failing.passes_needed(CONVINCING);
        let passing = probes.into_iter().filter(|probe| !self.ledger.rate(probe).fails());
        self.least_tried(passing.map(|probe| (probe, needed)))
    }

    fn least_tried(&self, wanted: impl Iterator<Item = (Probe, u32)>) -> Option<Probe> {
        let open = wanted.filter(|(probe, attempts)| self.lacks(probe, *attempts));
        open.map(|(probe, _)| probe).min_by_key(|probe| self.ledger.trials(probe).len())
    }

    fn bisect(&self, ladder: &Ladder) -> Option<Probe> {
        let needed = self.ledger.rate_at(self.ledger.original()).passes_needed(PLAUSIBLE);
        ladder.bisect(|probe| match self.ledger.rate(probe).fails() {
            true => Standing::Fails,
            false if self.lacks(probe, needed) => Standing::Open,
            false => Standing::Cleared,
        })
    }

    fn lacks(&self, probe: &Probe, attempts: u32) -> bool {
        self.ledger.rate(probe).attempts < attempts.min(MAX_ATTEMPTS) && self.can_run(probe)
    }

    /// A config that was refused unrun would be refused again. One that ran without a result is
    /// given up when that is what it usually does.
    fn can_run(&self, probe: &Probe) -> bool {
        let trials = self.ledger.trials(probe);
        let results = self.ledger.evidence(probe).count();
        let refused = trials.iter().any(|t| t.outcome.status == Status::Skipped && t.wall_s == 0.0);
        !refused && trials.len() - results < results + 2 && !self.brief.may_freeze(&probe.config)
    }
}

/// A total at which a pass rules out that `total` is what decides.
fn well_above(total: u64) -> u64 {
    total * 3 / 2
}

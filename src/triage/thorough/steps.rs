//! The steps of a thorough triage. Each runs only the trials that the history still lacks.

use super::{Scope, Search};
use crate::analysis::rate::{CONVINCING, MAX_ATTEMPTS, Rate};
use crate::model::Status;
use crate::triage::Stopped;
use crate::triage::bisection::{Bisection, Verdict, fitted};
use crate::triage::controls::controls;
use crate::triage::follows::{Boundary, SMALLEST_BYTES};
use crate::triage::history::{Load, Probe};

/// The accepted probability of a false pass in a bisection. Passes that matter are retried later.
const PLAUSIBLE: f64 = 0.2;
/// The same for a smaller candidate, where a false pass only leaves a line in.
const PLAUSIBLE_FOR_CANDIDATE: f64 = 0.1;
const MOST_ATTEMPTS_OF_CANDIDATE: u32 = 10;
/// The same for the report's claims, once spare time has gone into them.
const THOROUGH: f64 = 0.001;
/// A failure that comes every time is tried this often; with time to spare, twice as often.
const ATTEMPTS_IF_CERTAIN: u32 = 5;
/// Any other is tried this often at least, and until it has failed [`FAILURES_WANTED`] times.
const ATTEMPTS_IF_FLAKY: u32 = 20;
const FAILURES_WANTED: u32 = 3;
/// Threads are never added beyond this, unless the run itself had more.
const MAX_THREADS: u32 = 256;

impl Search<'_, '_> {
    pub(super) fn reproduce(&mut self) -> Result<(), Stopped> {
        self.measure(&self.history.at(self.history.original()))
    }

    pub(super) fn minimise_threads(&mut self) -> Result<(), Stopped> {
        if self.history.smallest().is_none() {
            return Ok(());
        }
        self.bisect(&Bisection::of_threads(&self.history, self.history.original()))
    }

    pub(super) fn minimise_memory(&mut self) -> Result<(), Stopped> {
        let Some(Load { threads, .. }) = self.history.smallest() else { return Ok(()) };
        let top = Load { threads, ..self.history.original() };
        self.bisect(&Bisection::of_sizes(&self.history, top))
    }

    pub(super) fn confirm_smallest(&mut self) -> Result<(), Stopped> {
        let Some(smallest) = self.history.smallest() else { return Ok(()) };
        self.confirm_passes(self.neighbours(smallest))?;
        if self.history.smallest() != Some(smallest) {
            // A neighbour failed after all, so the bisections go on first.
            return Ok(());
        }
        self.measure(&self.history.at(smallest))?;
        self.measure(&self.history.at(self.control_load(smallest)))
    }

    pub(super) fn minimise_depth(&mut self) -> Result<(), Stopped> {
        let Some(smallest) = self.history.smallest() else { return Ok(()) };
        self.bisect_and_confirm(&Bisection::of_depths(&self.history, smallest))?;
        self.history.least_depth(smallest).map_or(Ok(()), |probe| self.measure(&probe))
    }

    /// Takes out operations, or a job's groups.
    pub(super) fn minimise_workload(&mut self) -> Result<(), Stopped> {
        let Some((reducible, smallest)) =
            self.scope.reducible.as_ref().zip(self.history.smallest())
        else {
            return Ok(());
        };
        if !self.is_reduced {
            let start = self.history.shrunk().cloned().unwrap_or(self.history.at(smallest));
            let passes = self.history.rate_at(smallest).passes_needed(PLAUSIBLE_FOR_CANDIDATE);
            reducible.reduce(&start, &mut |candidate| {
                self.clear(vec![candidate.clone()], passes.min(MOST_ATTEMPTS_OF_CANDIDATE))?;
                Ok(self.history.rate(candidate).fails())
            })?;
            self.is_reduced = true;
        }
        self.confirm_passes(self.history.groups_alone())?;
        let shrunk = self.history.shrunk().cloned();
        shrunk.map_or(Ok(()), |probe| self.repeat(&probe, ATTEMPTS_IF_CERTAIN))
    }

    pub(super) fn try_controls(&mut self) -> Result<(), Stopped> {
        let Some(smallest) = self.history.smallest() else { return Ok(()) };
        let base = self.control_load(smallest);
        self.clear(self.controls(base), self.history.rate_at(base).passes_needed(CONVINCING))
    }

    /// Trades threads for memory, both ways, for as long as their product may be what decides.
    pub(super) fn trade_threads_for_memory(&mut self) -> Result<(), Stopped> {
        let Some(smallest) = self.history.smallest() else { return Ok(()) };
        let is_far_above = |probe: &Probe| {
            Load::of(&probe.config).total_bytes() >= smallest.total_bytes().map(well_above)
        };
        loop {
            // A pass far above the total would make trading pointless, so it is confirmed first.
            self.confirm_passes(self.highest_passes().into_iter().filter(is_far_above).collect())?;
            // A trial can rule a trade out, or show that the device refuses its size.
            let trades = self.trades(smallest);
            let before = self.history.all_trials().count();
            for bisection in &trades {
                if self.history.all_trials().count() == before {
                    self.bisect_and_confirm(bisection)?;
                }
            }
            if self.history.all_trials().count() == before {
                return self.confirm_passes(self.highest_passes());
            }
        }
    }

    pub(super) fn minimise_cycles(&mut self) -> Result<(), Stopped> {
        let Some(smallest) = self.history.smallest().filter(|_| self.scope.loops) else {
            return Ok(());
        };
        let trials = self.history.trials(&self.history.at(smallest)).iter();
        let failed = trials.filter(|trial| self.history.reproduces(trial));
        let done = failed.flat_map(|trial| &trial.measures).flat_map(|m| &m.thread_cycles).max();
        let most = done.map_or(1, |done| done + 1);
        self.bisect(&Bisection::of_cycles(&self.history, smallest, most, self.scope.run_cycles))?;
        let fewest = self.history.fewest_cycles(smallest).cloned();
        fewest.map_or(Ok(()), |probe| self.repeat(&probe, ATTEMPTS_IF_CERTAIN))
    }

    /// Spends spare time on a figure that the report will quote. Gives whether any needed it.
    pub(super) fn add_attempt(&mut self) -> Result<bool, Stopped> {
        let Some(smallest) = self.history.smallest() else { return Ok(false) };
        let (history, base) = (&self.history, self.control_load(smallest));
        let thorough = |probes: Vec<Probe>, failing| {
            let needed = history.rate_at(failing).passes_needed(THOROUGH).max(ATTEMPTS_IF_CERTAIN);
            probes.into_iter().map(move |probe| {
                let attempts = if history.rate(&probe).fails() { FAILURES_WANTED } else { needed };
                (probe, attempts)
            })
        };
        let rates = [history.original(), smallest, base];
        let onsets = Boundary::of(history).onsets().into_iter().map(|load| history.at(load));
        let wanted = (rates.map(|load| (history.at(load), 2 * ATTEMPTS_IF_CERTAIN)).into_iter())
            .chain(thorough(self.controls(base), base))
            .chain(thorough(self.neighbours(smallest), smallest))
            .chain(thorough(self.highest_passes(), history.original()))
            .chain(thorough(history.groups_alone(), history.original()))
            .chain(thorough(onsets.collect(), smallest));
        let Some(probe) = self.least_tried(wanted) else { return Ok(false) };
        self.attempt(&probe).map(|()| true)
    }

    /// Smaller sizes with more threads, then fewer threads with larger sizes.
    fn trades(&self, smallest: Load) -> Vec<Bisection> {
        let lowest_total = Boundary::of(&self.history).total_bytes();
        let Some((bytes, total)) = lowest_total.and(smallest.mem_bytes.zip(smallest.total_bytes()))
        else {
            return Vec::new();
        };
        let (beyond, original) = (well_above(total), self.history.original());

        let halves = std::iter::successors(original.mem_bytes, |bytes| Some(bytes / 2));
        let sizes = halves.take_while(|&half| bytes > SMALLEST_BYTES && half >= SMALLEST_BYTES / 2);
        let sizes = sizes.map(|half| fitted(&self.history, half)).filter(|&size| size < bytes);
        let more_threads = sizes.take(2).filter_map(|size| {
            let threads = u32::try_from(beyond.div_ceil(size)).ok()?;
            let top = Load { threads, mem_bytes: Some(size) };
            let allowed = self.scope.threaded && threads <= MAX_THREADS.max(original.threads);
            allowed.then(|| Bisection::of_threads(&self.history, top))
        });
        // One thread is the most telling, but its one object may be more than the device allows.
        let larger = |threads: u32| {
            let size = fitted(&self.history, beyond.div_ceil(threads.into()));
            Load { threads, mem_bytes: Some(size) }
        };
        let fewer = [1, smallest.threads / 2]
            .into_iter()
            .filter(|fewer| (1..smallest.threads).contains(fewer));
        let fewer = fewer.map(larger).find(|&load| self.can_run(&self.history.at(load)));
        let fewer_threads = fewer.map(|top| Bisection::of_sizes(&self.history, top));
        more_threads.chain(fewer_threads).collect()
    }

    /// Controls need a failure that is frequent and not on the very edge of a memory limit, where
    /// any change would tip it. Once they have begun, they stay where they are.
    fn control_load(&self, smallest: Load) -> Load {
        let original = self.history.original();
        let on_edge = smallest.mem_bytes > Some(SMALLEST_BYTES);
        let small = if on_edge { Load { threads: smallest.threads, ..original } } else { smallest };
        let share = |load| self.history.rate_at(load).share();
        let best = if share(small) * 2.0 >= share(original) { small } else { original };
        self.history.control_load().unwrap_or(best)
    }

    fn controls(&self, base: Load) -> Vec<Probe> {
        let Scope { lockable, other_targets, .. } = self.scope;
        let configs = controls(&self.history.at(base).config, *lockable, other_targets);
        configs.into_iter().map(Probe::from).collect()
    }

    /// One step below `load` in threads, and one in size.
    fn neighbours(&self, load: Load) -> Vec<Probe> {
        let bisections =
            [Bisection::of_threads(&self.history, load), Bisection::of_sizes(&self.history, load)];
        let failing = self.history.at(load);
        bisections
            .iter()
            .filter_map(|bisection| bisection.below_failure(|probe| *probe == failing))
            .collect()
    }

    /// The passing loads that lie within no other: what the failure follows rests on them.
    fn highest_passes(&self) -> Vec<Probe> {
        let passes = self.history.loads().filter(|(_, rate)| rate.always_passes());
        let passes: Vec<Load> = passes.map(|(load, _)| load).collect();
        let is_highest = |load: &&Load| !passes.iter().any(|p| p != *load && load.within(*p));
        passes.iter().filter(is_highest).map(|&load| self.history.at(load)).collect()
    }

    /// Runs `probe` until its failure rate is known well enough.
    fn measure(&mut self, probe: &Probe) -> Result<(), Stopped> {
        let wanted = |rate: Rate| match rate {
            rate if rate.always_fails() => ATTEMPTS_IF_CERTAIN,
            rate if rate.failed >= FAILURES_WANTED => ATTEMPTS_IF_FLAKY,
            _ => MAX_ATTEMPTS,
        };
        while self.lacks(probe, wanted(self.history.rate(probe))) {
            self.attempt(probe)?;
        }
        Ok(())
    }

    fn repeat(&mut self, probe: &Probe, attempts: u32) -> Result<(), Stopped> {
        while self.lacks(probe, attempts) {
            self.attempt(probe)?;
        }
        Ok(())
    }

    /// Runs `probes` until each has failed, or has passed too often for the original's luck.
    fn confirm_passes(&mut self, probes: Vec<Probe>) -> Result<(), Stopped> {
        self.clear(probes, self.history.rate_at(self.history.original()).passes_needed(CONVINCING))
    }

    /// Runs `probes` in turn, until each has failed or has had so many attempts.
    fn clear(&mut self, probes: Vec<Probe>, attempts: u32) -> Result<(), Stopped> {
        loop {
            let passing = probes.iter().filter(|probe| !self.history.rate(probe).fails());
            match self.least_tried(passing.map(|probe| (probe.clone(), attempts))) {
                Some(probe) => self.attempt(&probe)?,
                None => return Ok(()),
            }
        }
    }

    fn least_tried(&self, wanted: impl Iterator<Item = (Probe, u32)>) -> Option<Probe> {
        let open = wanted.filter(|(probe, attempts)| self.lacks(probe, *attempts));
        open.map(|(probe, _)| probe).min_by_key(|probe| self.history.trials(probe).len())
    }

    fn bisect(&mut self, bisection: &Bisection) -> Result<(), Stopped> {
        let needed = self.history.rate_at(self.history.original()).passes_needed(PLAUSIBLE);
        let verdict = |search: &Self, probe: &Probe| match search.history.rate(probe).fails() {
            true => Verdict::Fails,
            false if search.lacks(probe, needed) => Verdict::Open,
            false => Verdict::Cleared,
        };
        while let Some(probe) = bisection.next(|probe| verdict(self, probe)) {
            self.attempt(&probe)?;
        }
        Ok(())
    }

    /// Also confirms the pass below the lowest failure, so that the edge stands if time runs out.
    fn bisect_and_confirm(&mut self, bisection: &Bisection) -> Result<(), Stopped> {
        loop {
            self.bisect(bisection)?;
            let fails = |probe: &Probe| self.history.rate(probe).fails();
            let Some(edge) = bisection.below_failure(fails) else { return Ok(()) };
            self.confirm_passes(vec![edge.clone()])?;
            if !self.history.rate(&edge).fails() {
                return Ok(());
            }
        }
    }

    fn lacks(&self, probe: &Probe, attempts: u32) -> bool {
        self.history.rate(probe).attempts < attempts.min(MAX_ATTEMPTS) && self.can_run(probe)
    }

    /// A config that was refused unrun would be refused again. One that ran without a result is
    /// given up when that is what it usually does.
    fn can_run(&self, probe: &Probe) -> bool {
        let trials = self.history.trials(probe);
        let results = self.history.evidence(probe).count();
        let refused = trials.iter().any(|t| t.outcome.status == Status::Skipped && t.wall_s == 0.0);
        !refused && trials.len() - results < results + 2 && !self.scope.may_freeze(&probe.config)
    }
}

/// A total at which a pass rules out that `total` is what decides.
fn well_above(total: u64) -> u64 {
    total * 3 / 2
}

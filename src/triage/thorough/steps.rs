//! The steps that only the thorough budget has time for: they find the load at which a failure begins.

use crate::analysis::rate::CONVINCING;
use crate::model::{Blame, Config, ShimControl, Status, Trial};
use crate::triage::bisection::{Bisection, fitted};
use crate::triage::budget::Sample;
use crate::triage::controls::{controls, shim_controls};
use crate::triage::follows::{Boundary, SMALLEST_BYTES};
use crate::triage::history::{Load, Probe};
use crate::triage::prober::{Prober, Step, Stopped};
use crate::triage::steps::{Checker, Scope, Triage};

/// The accepted probability of a false pass in the report's claims, once spare time has gone into them.
const LUCK_WITH_SPARE_TIME: f64 = 0.001;
/// Threads are never added beyond this, unless the run itself had more.
const MAX_THREADS: u32 = 256;
/// Of a scenario, in the check of its kernels.
const CHECKED_CYCLES: u64 = 2;
/// So often a guard must stay intact under the lock, to clear a kernel.
const GUARD_ATTEMPTS: usize = 3;

impl<P: Prober> Triage<'_, P> {
    /// One run on Oclgrind, at the user's own size. It needs no failure, and so no luck.
    pub(super) fn check_kernels(&mut self) -> Result<(), Stopped> {
        self.step = Step::KernelCheck;
        let Some(Checker { target, limit_s }) = &self.scope.checker else { return Ok(()) };
        if self.fails_without_users_kernels()? {
            return Ok(());
        }
        let mut alone = self.history.at(Load { threads: 1, ..self.history.original() });
        // What is left of a replay may be quick enough, where the whole was not.
        let has_ended =
            |it: &Trial| it.ticket.config.checks_kernels() && it.outcome.status != Status::Skipped;
        if self.is_reduced && !self.history.all_trials().any(has_ended) {
            alone.edits = self.history.shrunk().and_then(|probe| probe.edits.clone());
        }
        let control = Some(ShimControl::KernelCheck);
        let probe = &Probe {
            cycles: (!alone.config.is_application()).then_some(CHECKED_CYCLES),
            config: Config { target: target.clone(), control, ..alone.config },
            ..alone
        };
        // A check that was cut short is worth repeating once it has twice the time.
        let was_hurried =
            |trial: &Trial| trial.outcome.status == Status::Skipped && trial.wall_s < limit_s / 2.0;
        while self.history.trials(probe).iter().all(was_hurried) && self.can_run(probe) {
            self.attempt(probe)?;
        }
        Ok(())
    }

    fn fails_without_users_kernels(&mut self) -> Result<bool, Stopped> {
        if let Some(edits) = self.history.shrunk().and_then(|probe| probe.edits.as_ref()) {
            return Ok(edits.empty_kernels);
        }
        let whole = self.history.at(self.history.original());
        let reducible = self.scope.reducible.as_ref().filter(|_| self.history.rate(&whole).fails());
        let Some(probe) = reducible.and_then(|it| it.without_users_kernels(&whole)) else {
            return Ok(false);
        };
        self.retry_passes(
            vec![probe.clone()],
            self.budget.candidate.needed(self.history.rate(&whole)),
        )?;
        Ok(self.history.rate(&probe).fails())
    }

    /// A replay needs no test case for a vendor if its kernel leaves its memory, or if the
    /// application itself must be run to check that.
    fn is_minimising_futile(&self) -> bool {
        let convicts = |trial: &Trial| trial.outcome.blame() == Some(Blame::Application);
        self.history.failure.ticket.config.is_replay() && self.history.all_trials().any(convicts)
            || self.scope.may_give_up && self.history.was_check_refused()
    }

    pub(super) fn is_settled_early(&self) -> bool {
        self.is_minimising_futile() || self.scope.may_give_up && self.history.smallest().is_none()
    }

    pub(super) fn minimise_unless_futile(&mut self) -> Result<(), Stopped> {
        if self.is_minimising_futile() { Ok(()) } else { self.minimise_workload() }
    }

    /// A race in the driver can change a guard too, so the kernel must do it again under the lock.
    pub(super) fn confirm_guard(&mut self) -> Result<(), Stopped> {
        self.step = Step::Controls;
        let has_changed = |trial: &&Trial| {
            trial.outcome.controlled.as_ref().is_some_and(|it| it.has_changed_guard)
        };
        let changed = self.history.all_trials().find(has_changed);
        let Some(mut probe) = changed.map(Probe::of) else { return Ok(()) };
        probe.config.control = Some(ShimControl::LockedPadding);
        loop {
            let trials = self.history.trials(&probe);
            let is_settled =
                trials.len() >= GUARD_ATTEMPTS || trials.iter().any(|it| has_changed(&it));
            if is_settled || !self.can_run(&probe) {
                return Ok(());
            }
            self.attempt(&probe)?;
        }
    }

    pub(super) fn minimise_memory(&mut self) -> Result<(), Stopped> {
        self.step = Step::Memory;
        let Some(Load { threads, .. }) = self.history.smallest() else { return Ok(()) };
        let top = Load { threads, ..self.history.original() };
        self.bisect(&Bisection::of_sizes(&self.history, top))
    }

    pub(super) fn confirm_smallest(&mut self) -> Result<(), Stopped> {
        self.step = Step::Confirm;
        let Some(smallest) = self.history.smallest() else { return Ok(()) };
        self.confirm_passes(self.neighbours(smallest))?;
        if self.history.smallest() != Some(smallest) {
            // A neighbour failed after all, so the bisections go on first.
            return Ok(());
        }
        self.measure(&self.history.at(smallest), self.budget.reproduce)?;
        self.measure(&self.history.at(self.control_load(smallest)), self.budget.reproduce)
    }

    pub(super) fn minimise_depth(&mut self) -> Result<(), Stopped> {
        self.step = Step::Depth;
        let Some(smallest) = self.history.smallest() else { return Ok(()) };
        self.bisect_and_confirm(&Bisection::of_depths(&self.history, smallest))?;
        self.history
            .least_depth(smallest)
            .map_or(Ok(()), |probe| self.measure(&probe, self.budget.reproduce))
    }

    pub(super) fn confirm_workload(&mut self) -> Result<(), Stopped> {
        self.step = Step::Confirm;
        if self.is_reduced {
            self.confirm_passes(self.history.groups_alone())?;
        }
        let shrunk = self.history.shrunk().cloned();
        shrunk.map_or(Ok(()), |probe| self.confirm(&probe))
    }

    pub(super) fn try_all_controls(&mut self) -> Result<(), Stopped> {
        let Some(smallest) = self.history.smallest() else { return self.try_guards() };
        if self.is_minimising_futile() {
            return Ok(());
        }
        let base = self.control_load(smallest);
        self.try_controls(
            self.controls(base),
            self.history.rate(&self.history.base_of_controls(base)),
        )
    }

    /// For a failure that has not come again: a kernel changes its guard in a run that passes too.
    fn try_guards(&mut self) -> Result<(), Stopped> {
        self.step = Step::Controls;
        let mut padded = self.history.at(self.history.original());
        padded.config.control = Some(ShimControl::Padding);
        self.retry_passes(vec![padded], self.scope.has_shim_controls.into())
    }

    /// Trades threads for memory, both ways, for as long as their product may be what decides.
    pub(super) fn trade_threads_for_memory(&mut self) -> Result<(), Stopped> {
        self.step = Step::Follows;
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
        self.step = Step::Cycles;
        let Some(smallest) = self.history.smallest().filter(|_| self.scope.loops) else {
            return Ok(());
        };
        let probe = &self.history.at(smallest);
        let most = 1 + self.history.failures(probe).map(Trial::most_cycles).max().unwrap_or(0);
        self.bisect(&Bisection::of_cycles(&self.history, smallest, most, self.scope.run_cycles))?;
        let fewest = self.history.fewest_cycles(smallest).cloned();
        fewest.map_or(Ok(()), |probe| self.confirm(&probe))
    }

    /// Spends spare time on a figure that the report will quote. Gives whether any needed it.
    pub(super) fn add_attempt(&mut self) -> Result<bool, Stopped> {
        self.step = Step::SpareTime;
        let Some(smallest) = self.history.smallest() else { return Ok(false) };
        let (history, base) = (&self.history, self.control_load(smallest));
        let Sample { if_certain, failures, .. } = self.budget.reproduce;
        let thorough = |probes: Vec<Probe>, failing| {
            let needed =
                history.rate_at(failing).passes_needed(LUCK_WITH_SPARE_TIME).max(if_certain);
            probes.into_iter().map(move |probe| {
                let attempts = if history.rate(&probe).fails() { failures } else { needed };
                (probe, attempts)
            })
        };
        let rates = [history.original(), smallest, base];
        let onsets = Boundary::of(history).onsets().into_iter().map(|load| history.at(load));
        let wanted = (rates.map(|load| (history.at(load), 2 * if_certain)).into_iter())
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
        // A smaller size can also send a sound kernel of the user's out of its memory.
        let on_edge = smallest.mem_bytes > Some(SMALLEST_BYTES) || self.scope.has_shim_controls;
        let small = if on_edge { Load { threads: smallest.threads, ..original } } else { smallest };
        let share = |load| self.history.rate_at(load).share();
        let best = if share(small) * 2.0 >= share(original) { small } else { original };
        self.history.control_load().unwrap_or(best)
    }

    fn controls(&self, base: Load) -> Vec<Probe> {
        let Scope { lockable, other_targets, .. } = self.scope;
        let Probe { config: base, edits, .. } = &self.history.base_of_controls(base);
        let mut configs = shim_controls(base, *lockable);
        let has_users_kernels = edits.as_ref().is_none_or(|edits| !edits.empty_kernels);
        configs.retain(|config| {
            self.scope.has_shim_controls
                && (has_users_kernels || config.control != Some(ShimControl::Padding))
        });
        configs.extend(controls(base, *lockable, other_targets));
        configs.into_iter().map(|config| Probe { edits: edits.clone(), ..config.into() }).collect()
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

    /// Runs `probes` until each has failed, or has passed too often for the original's luck.
    fn confirm_passes(&mut self, probes: Vec<Probe>) -> Result<(), Stopped> {
        self.retry_passes(
            probes,
            self.history.rate_at(self.history.original()).passes_needed(CONVINCING),
        )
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
}

/// A total at which a pass rules out that `total` is what decides.
fn well_above(total: u64) -> u64 {
    total * 3 / 2
}

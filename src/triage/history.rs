//! The trials of a triage, filed under what each one tried.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::analysis::rate::Rate;
use crate::model::{CYCLE_STAGE, Config, Edits, ScenarioFile, Signature, Status, Ticket, Trial};

/// Something that can be tried again and again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Probe {
    pub config: Config,
    /// Instead of the run's own window.
    pub cycles: Option<u64>,
    /// A smaller program than the scenario's own.
    pub file: Option<ScenarioFile>,
    /// A smaller replay.
    pub edits: Option<Edits>,
}

impl Probe {
    pub fn of(Trial { ticket, .. }: &Trial) -> Self {
        let Ticket { config, cycles, file, edits, .. } = ticket.clone();
        Self { config, cycles, file, edits }
    }

    pub fn ticket(&self, id: u32) -> Ticket {
        let Self { config, cycles, file, edits } = self.clone();
        Ticket { id, config, cycles, file, edits, ..Ticket::default() }
    }
}

impl From<Config> for Probe {
    fn from(config: Config) -> Self {
        Self { config, cycles: None, file: None, edits: None }
    }
}

/// How soon a failure came.
impl Trial {
    fn thread_cycles(&self) -> impl Iterator<Item = u64> {
        self.measures.iter().flat_map(|it| &it.thread_cycles).copied()
    }

    /// The most that one thread completed.
    pub fn most_cycles(&self) -> u64 {
        self.thread_cycles().max().unwrap_or(0)
    }

    /// About how long the cycles before it took.
    pub fn time_in_cycles(&self) -> Duration {
        let cycles = match self.outcome.status {
            // When one thread hangs, the others go on to the end of the window.
            Status::Hang => self.thread_cycles().filter(|&cycles| cycles > 0).min().unwrap_or(0),
            _ => self.most_cycles(),
        };
        let stage = self.measures.as_ref().and_then(|it| it.stage(CYCLE_STAGE));
        let mean_us = stage.map_or(0.0, |stage| stage.mean_us);
        Duration::from_secs_f64(cycles as f64 * mean_us / 1e6)
    }
}

/// A thread count and a size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Load {
    pub threads: u32,
    /// `None` where the scenario takes no size.
    pub mem_bytes: Option<u64>,
}

impl Load {
    pub fn of(config: &Config) -> Self {
        Self { threads: config.threads, mem_bytes: config.mem_bytes }
    }

    pub fn total_bytes(self) -> Option<u64> {
        Some(self.mem_bytes? * u64::from(self.threads))
    }

    /// Whether this has no more threads and no more memory than `other`.
    pub fn within(self, other: Self) -> bool {
        self.threads <= other.threads && self.mem_bytes <= other.mem_bytes
    }
}

/// Another way of failing masks the first once the unchanged test has ended in it this many times
/// as often.
const MASKING: usize = 4;

pub struct History {
    /// The failure under triage. It counts in no rate, since it was picked for having failed.
    pub failure: Trial,
    pub(super) signature: Signature,
    /// The way in which the same race usually ends, if the failure was an unusual one.
    usual: Option<Signature>,
    trials: BTreeMap<Probe, Vec<Trial>>,
}

fn is_concurrent(Trial { ticket, .. }: &Trial) -> bool {
    ticket.config.threads > 1 || ticket.config.counts_copies()
}

impl History {
    pub fn new(failure: Trial) -> Self {
        let signature = Signature::of_fault(&failure.outcome, is_concurrent(&failure));
        Self { failure, signature, usual: None, trials: BTreeMap::new() }
    }

    pub fn add(&mut self, trial: Trial) {
        // Another driver has other frames.
        if trial.ticket.config == self.failure.ticket.config {
            self.signature.learn_frames(&trial.outcome);
        }
        let probe = Probe::of(&trial);
        let is_unchanged = probe == self.at(self.original());
        self.trials.entry(probe.clone()).or_default().push(trial);
        if is_unchanged && self.usual.is_none() && is_concurrent(&self.failure) {
            self.usual = self.masking(&probe);
        }
    }

    /// A race can trip any of several assertions. If only a rare one counted, a test that always
    /// crashes would seem hardly ever to fail.
    fn masking(&self, probe: &Probe) -> Option<Signature> {
        let trials = self.trials(probe);
        let latest = trials.last().filter(|it| it.outcome.status == Status::Crash)?;
        let other = Signature::of_fault(&latest.outcome, true);
        let alike = trials.iter().filter(|it| other.matches(&it.outcome) && !self.reproduces(it));
        let masks = alike.count() >= MASKING * self.failures(probe).count().max(1);
        (masks && self.failure.outcome.status == Status::Crash).then_some(other)
    }

    /// Makes `probe` the original, and forgets the trials of all others.
    pub(super) fn restart_at(&mut self, probe: &Probe) {
        self.trials.retain(|tried, _| tried == probe);
        let failure = self.failures(probe).next().unwrap_or(&self.failure).clone();
        self.failure = Trial { ticket: probe.ticket(failure.ticket.id), ..failure };
    }

    pub(super) fn forget_trials(&mut self) {
        self.trials.clear();
    }

    pub fn spent_s(&self) -> f64 {
        self.all_trials().map(|trial| trial.wall_s).sum()
    }

    /// Whether it has a smaller program, or a smaller job, than the failure had.
    fn is_reduced(&self, Probe { config, file, edits, .. }: &Probe) -> bool {
        let original = &self.failure.ticket.config;
        let is_smaller_job =
            config.groups.len() < original.groups.len() || config.threads < original.threads;
        let is_smaller_replay = edits.is_some() && !self.is_control(config);
        *file != self.failure.ticket.file
            || is_smaller_replay
            || original.is_job() && is_smaller_job
    }

    /// Those that are not reduced.
    pub fn probes(&self) -> impl Iterator<Item = &Probe> {
        self.trials.keys().filter(|probe| !self.is_reduced(probe))
    }

    /// The reduced probe that was the last to begin to fail.
    pub fn shrunk(&self) -> Option<&Probe> {
        let began = |(probe, trials): (_, &Vec<Trial>)| {
            Some((trials.iter().find(|trial| self.reproduces(trial))?.ticket.id, probe))
        };
        let reduced = self.trials.iter().filter(|(probe, _)| self.is_reduced(probe));
        reduced.filter_map(began).max().map(|(_, probe)| probe)
    }

    /// The smallest probe that has failed in the run's own window, or else the original.
    pub fn minimised(&self) -> Probe {
        let load = self.smallest().unwrap_or(self.original());
        self.shrunk().cloned().or_else(|| self.least_depth(load)).unwrap_or_else(|| self.at(load))
    }

    /// Each group of the job by itself, if it has several.
    pub fn groups_alone(&self) -> Vec<Probe> {
        let job = &self.failure.ticket.config;
        let groups = job.groups.iter().filter(|_| job.groups.len() > 1);
        groups.map(|group| job.with_only(group).into()).collect()
    }

    /// Whether the trial shows the fault under triage. A frozen machine may be any fault.
    pub fn reproduces(&self, trial: &Trial) -> bool {
        let mut signatures = self.usual.iter().chain([&self.signature]);
        trial.outcome.status == Status::Lost || signatures.any(|it| it.matches(&trial.outcome))
    }

    /// Whether Oclgrind could not even begin to check the kernels, as with a replay's binaries.
    pub fn was_check_refused(&self) -> bool {
        self.all_trials().any(|Trial { ticket, outcome, wall_s, .. }| {
            ticket.config.checks_kernels() && outcome.status == Status::Skipped && *wall_s == 0.0
        })
    }

    pub fn all_trials(&self) -> impl Iterator<Item = &Trial> + Clone {
        self.trials.values().flatten()
    }

    pub fn trials(&self, probe: &Probe) -> &[Trial] {
        self.trials.get(probe).map_or(&[], Vec::as_slice)
    }

    /// Those that show the fault.
    pub fn failures(&self, probe: &Probe) -> impl Iterator<Item = &Trial> + use<'_> {
        self.trials(probe).iter().filter(|trial| self.reproduces(trial))
    }

    pub fn original(&self) -> Load {
        Load::of(&self.failure.ticket.config)
    }

    /// The original config under another load.
    pub fn at(&self, load: Load) -> Probe {
        let Load { threads, mem_bytes } = load;
        let Ticket { config, file, .. } = &self.failure.ticket;
        let config = Config { threads, mem_bytes, ..config.clone() };
        Probe { config, cycles: None, file: file.clone(), edits: None }
    }

    /// Whether `config` differs from the original in more than its load and its depth.
    pub fn is_control(&self, config: &Config) -> bool {
        self.at_depth(Load::of(config), config.depth).config != *config
    }

    pub fn at_depth(&self, load: Load, depth: u32) -> Probe {
        let probe = self.at(load);
        Probe { config: Config { depth, ..probe.config }, ..probe }
    }

    /// The least depth at which `load` failed, if that is less than the original's.
    pub fn least_depth(&self, load: Load) -> Option<Probe> {
        let mut shallower =
            (0..self.failure.ticket.config.depth).map(|depth| self.at_depth(load, depth));
        shallower.find(|probe| self.rate(probe).fails())
    }

    /// The trials that bear on the failure. A load that the driver cleanly refuses shows neither
    /// another kind of failure nor its absence.
    pub fn evidence(&self, probe: &Probe) -> impl Iterator<Item = &Trial> {
        let refusal_counts = self.failure.outcome.status == Status::Exhausted
            || Load::of(&probe.config) == self.original()
            || self.is_control(&probe.config);
        self.trials(probe).iter().filter(move |trial| match trial.outcome.status {
            Status::Exhausted => refusal_counts,
            status => status.is_evidence(),
        })
    }

    pub fn rate(&self, probe: &Probe) -> Rate {
        self.evidence(probe).fold(Rate::default(), |rate, trial| Rate {
            failed: rate.failed + u32::from(self.reproduces(trial)),
            other: rate.other
                + u32::from(trial.outcome.status.is_failure() && !self.reproduces(trial)),
            attempts: rate.attempts + 1,
        })
    }

    pub fn rate_at(&self, load: Load) -> Rate {
        self.rate(&self.at(load))
    }

    /// Every load at which the original config was tried, ascending.
    pub fn loads(&self) -> impl Iterator<Item = (Load, Rate)> {
        let plain = |probe: &&Probe| **probe == self.at(Load::of(&probe.config));
        self.probes().filter(plain).map(|probe| (Load::of(&probe.config), self.rate(probe)))
    }

    pub fn failing_loads(&self) -> Vec<Load> {
        self.loads().filter(|(_, rate)| rate.fails()).map(|(load, _)| load).collect()
    }

    /// The failing load with the fewest threads, then the least memory, within the original.
    pub fn smallest(&self) -> Option<Load> {
        self.failing_loads().into_iter().find(|load| load.within(self.original()))
    }

    /// The load at which the controls were tried.
    pub fn control_load(&self) -> Option<Load> {
        Some(Load::of(&self.controls().next()?.config))
    }

    /// Those that were tried. The check of the kernels has a load of its own, and is none.
    pub fn controls(&self) -> impl Iterator<Item = &Probe> {
        let all = || {
            self.probes().filter(|it| self.is_control(&it.config) && !it.config.checks_kernels())
        };
        // A replay may have been made smaller since some of them were tried.
        let latest =
            all().max_by_key(|probe| self.trials(probe).last().map(|trial| trial.ticket.id));
        all().filter(move |probe| latest.is_some_and(|latest| latest.edits == probe.edits))
    }

    /// What the controls under this load change one thing in. Those of a replay are tried on the
    /// smallest, since another driver may take very long for the whole.
    pub fn base_of_controls(&self, load: Load) -> Probe {
        self.shrunk().filter(|probe| probe.edits.is_some()).cloned().unwrap_or(self.at(load))
    }

    /// The fewest cycles with which `load` failed.
    pub fn fewest_cycles(&self, load: Load) -> Option<&Probe> {
        let config = self.at(load).config;
        let mut counted = self.probes().filter(|p| p.cycles.is_some() && p.config == config);
        counted.find(|probe| self.rate(probe).fails())
    }
}

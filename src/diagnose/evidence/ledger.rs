//! The trials of a diagnosis, filed under what each one tried.

use std::collections::BTreeMap;

use crate::analysis::rate::Rate;
use crate::analysis::signature::is_same_fault;
use crate::model::{Config, ScenarioFile, Status, Trial};

/// Something that can be tried again and again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Probe {
    pub config: Config,
    /// Instead of the run's own window.
    pub cycles: Option<u64>,
    /// A smaller program than the scenario's own.
    pub file: Option<ScenarioFile>,
}

impl Probe {
    pub fn of(Trial { ticket, .. }: &Trial) -> Self {
        Self { config: ticket.config.clone(), cycles: ticket.cycles, file: ticket.file.clone() }
    }
}

impl From<Config> for Probe {
    fn from(config: Config) -> Self {
        Self { config, cycles: None, file: None }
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

pub struct Ledger {
    /// The failure under diagnosis. It counts in no rate, since it was picked for having failed.
    pub failure: Trial,
    trials: BTreeMap<Probe, Vec<Trial>>,
}

impl Ledger {
    pub fn new(failure: Trial) -> Self {
        Self { failure, trials: BTreeMap::new() }
    }

    pub fn add(&mut self, trial: &Trial) {
        if trial.outcome.status != Status::Interrupted {
            self.trials.entry(Probe::of(trial)).or_default().push(trial.clone());
        }
    }

    /// Those of the scenario's own program.
    pub fn probes(&self) -> impl Iterator<Item = &Probe> {
        self.trials.keys().filter(|probe| probe.file.is_none())
    }

    /// The smaller program that was the last to begin to fail.
    pub fn shrunk(&self) -> Option<&Probe> {
        let began = |(probe, trials): (_, &Vec<Trial>)| {
            Some((trials.iter().find(|trial| self.reproduces(trial))?.ticket.id, probe))
        };
        self.trials
            .iter()
            .filter(|(probe, _)| probe.file.is_some())
            .filter_map(began)
            .max()
            .map(|(_, probe)| probe)
    }

    /// Whether the trial shows the fault under diagnosis. A frozen machine tells nothing of its
    /// cause, so after one any failure does.
    pub fn reproduces(&self, trial: &Trial) -> bool {
        let (asked, status) = (&self.failure, trial.outcome.status);
        let is_lost = [asked.outcome.status, status].contains(&Status::Lost);
        status.is_failure()
            && (is_lost
                || is_same_fault(&asked.outcome, &trial.outcome, asked.ticket.config.threads > 1))
    }

    pub fn all_trials(&self) -> impl Iterator<Item = &Trial> + Clone {
        self.trials.values().flatten()
    }

    pub fn trials(&self, probe: &Probe) -> &[Trial] {
        self.trials.get(probe).map_or(&[], Vec::as_slice)
    }

    pub fn original(&self) -> Load {
        Load::of(&self.failure.ticket.config)
    }

    /// The original config under another load.
    pub fn at(&self, load: Load) -> Probe {
        let Load { threads, mem_bytes } = load;
        Config { threads, mem_bytes, ..self.failure.ticket.config.clone() }.into()
    }

    /// Whether `config` differs from the original in more than its load and its depth.
    pub fn is_control(&self, config: &Config) -> bool {
        self.at_depth(Load::of(config), config.depth).config != *config
    }

    pub fn at_depth(&self, load: Load, depth: u32) -> Probe {
        Config { depth, ..self.at(load).config }.into()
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
        let control = self.probes().find(|probe| self.is_control(&probe.config))?;
        Some(Load::of(&control.config))
    }

    /// The fewest cycles with which `load` failed.
    pub fn fewest_cycles(&self, load: Load) -> Option<&Probe> {
        let config = self.at(load).config;
        let mut counted = self.probes().filter(|p| p.cycles.is_some() && p.config == config);
        counted.find(|probe| self.rate(probe).fails())
    }
}

//! What `diagnose --speed` examines, and what it samples.

use serde::{Deserialize, Serialize};

use super::Config;

/// A config whose threads are counted up and rearranged. In a job, those of one group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SpeedSubject {
    pub config: Config,
    /// Among a job's groups. The others run beside it, unchanged.
    pub group: Option<usize>,
}

impl SpeedSubject {
    /// The config of the threads that are examined.
    pub fn varied(&self) -> &Config {
        let group = self.group.and_then(|group| self.config.groups.get(group));
        group.map_or(&self.config, |group| &group.config)
    }

    pub fn group_name(&self) -> Option<&str> {
        Some(&self.config.groups.get(self.group?)?.name)
    }

    /// With another config for those threads.
    pub fn with(&self, varied: Config) -> Self {
        let mut groups = self.config.groups.clone();
        let Some(group) = self.group.and_then(|group| groups.get_mut(group)) else {
            return Self { config: varied, group: None };
        };
        group.config = varied;
        Self { config: Config::of_job(&self.config.scenario, groups), group: self.group }
    }

    pub fn with_threads(&self, threads: u32) -> Self {
        self.with(self.varied().with_threads(threads))
    }
}

/// Where the stress threads were during a window, as sampled from outside.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadStates {
    pub calls: Vec<CallSamples>,
    /// The mean number of the workers' threads, the driver's too, that had or wanted a CPU.
    pub runnable: f64,
}

/// How often a stress thread was seen in one call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallSamples {
    /// `None` between calls, where results are checked.
    pub call: Option<String>,
    /// On a CPU, or waiting for one. A driver that spins is running.
    pub running: u64,
    pub blocked: u64,
}

//! A job: groups of threads that do different work, side by side in one trial.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Config;

/// What a job is called in a run, before the stem of its file's name.
pub const JOB_PREFIX: &str = "job:";

/// The copy of a job that its run keeps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobFile {
    pub stem: String,
    pub text: String,
    /// Its scenario files and their kernels, by their paths from its folder.
    pub files: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JobGroup {
    pub name: String,
    /// It has a context whatever its scenario.
    pub config: Config,
    pub rate: Option<Rate>,
}

/// Cycles per second over a group's threads. It holds a float's bits, so that it can be in a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "f64", into = "f64")]
pub struct Rate(u64);

impl From<f64> for Rate {
    fn from(per_second: f64) -> Self {
        Self(per_second.to_bits())
    }
}

impl From<Rate> for f64 {
    fn from(Rate(bits): Rate) -> Self {
        Self::from_bits(bits)
    }
}

impl Config {
    /// Whether it is a job's, even in a `results.csv`, which lacks the groups.
    pub fn is_job(&self) -> bool {
        self.scenario.starts_with(JOB_PREFIX)
    }

    /// One trial of the job `scenario`. It has the first group's target, and no axis but threads.
    pub fn of_job(scenario: &str, groups: Vec<JobGroup>) -> Self {
        Self {
            target: groups.first().map(|group| group.config.target.clone()).unwrap_or_default(),
            scenario: scenario.into(),
            threads: groups.iter().map(|group| group.config.threads).sum(),
            groups,
            ..Self::default()
        }
    }

    /// The group of the trial's thread number `thread`.
    pub fn group_of(&self, thread: u32) -> Option<&JobGroup> {
        let mut end = 0;
        self.groups.iter().find(|group| {
            end += group.config.threads;
            thread < end
        })
    }

    /// This config, and those of its groups.
    pub fn and_groups(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.groups.iter().map(|group| &group.config))
    }

    /// One group's config within this mix. Its `groups` are the whole mix: that group first, then
    /// the others by name. Those on the job's target name none, so that two targets' mixes match.
    pub fn measuring(&self, group: &JobGroup) -> Self {
        let mut groups = self.groups.clone();
        groups.sort_by_key(|other| (other.name != group.name, other.name.clone()));
        for other in groups.iter_mut().filter(|other| other.config.target == self.target) {
            other.config.target.clear();
        }
        Self { target: self.target.clone(), groups, ..group.config.clone() }
    }

    /// For a config from [`Self::measuring`]: its group, and those that ran beside it.
    pub fn measured_group(&self) -> Option<(&JobGroup, &[JobGroup])> {
        self.groups.split_first().filter(|_| !self.is_job())
    }

    /// The rate of its measured group.
    pub fn group_rate(&self) -> Option<f64> {
        self.measured_group()?.0.rate.map(f64::from)
    }

    /// The trial in which one group of this job runs alone.
    pub fn with_only(&self, group: &JobGroup) -> Self {
        Self::of_job(&self.scenario, vec![group.clone()])
    }
}

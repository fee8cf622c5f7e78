//! A job: unlike groups of threads, side by side in one trial.

use serde::{Deserialize, Serialize};

use super::Config;

/// What a job is called in a run, before the stem of its file's name.
pub const JOB_PREFIX: &str = "job:";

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

    /// The trial in which one group of this job runs alone.
    pub fn with_only(&self, group: &JobGroup) -> Self {
        Self::of_job(&self.scenario, vec![group.clone()])
    }
}

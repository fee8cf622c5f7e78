//! A run: its plan, the place where it ran, and its trials.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Basis, Config, Interval, KnownFailure, Library, Machine, Target, Trial, words};

/// The version of the run folder that this build writes.
pub const FORMAT: u32 = 1;

/// Raised whenever a change to clstress makes its speeds incomparable with earlier ones.
pub const WORKLOAD_VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    pub info: RunInfo,
    /// In the order of their ids.
    pub trials: Vec<Trial>,
    pub intervals: Vec<Interval>,
    /// The state that its search saved last.
    pub checkpoint: Option<serde_json::Value>,
    /// The journal's attempts that an earlier command left open, each as lost or interrupted.
    pub unended_attempts: Vec<Trial>,
}

/// `run.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    pub format: u32,
    pub run_id: String,
    pub started: String,
    pub clstress_version: String,
    pub workload_version: u32,
    pub command: Vec<String>,
    pub plan: Plan,
    pub machine: Machine,
    #[serde(default)]
    pub limits: HostLimits,
    pub loader: Option<Library>,
    pub targets: Vec<Target>,
    /// The variables that affect OpenCL, and no others.
    pub environment: BTreeMap<String, String>,
    /// What `--env` adds for the workers.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Shows that `env` is the user's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env_origin: Option<Origin>,
    /// The scenarios of the plan, by name.
    pub scenarios: BTreeMap<String, ScenarioInfo>,
    /// What `--job` named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<super::JobFile>,
}

/// Whether a variable's name suggests that its value must not be shared.
pub fn may_be_secret(name: &str) -> bool {
    ["KEY", "TOKEN", "SECRET", "PASSW", "AUTH"].iter().any(|word| name.contains(word))
}

/// The folder in which a command was given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub folder: String,
    /// What [`super::Application::stamp_of`] gave for it.
    pub stamp: String,
}

impl RunInfo {
    pub fn target(&self, label: &str) -> Option<&Target> {
        self.targets.iter().find(|target| target.label == label)
    }

    /// `environment`, with `env` over it.
    pub fn workers_environment(&self) -> BTreeMap<String, String> {
        self.environment.clone().into_iter().chain(self.env.clone()).collect()
    }

    /// The program that it watches, if any.
    pub fn application(&self) -> Option<&super::Application> {
        self.scenarios.values().find_map(|scenario| scenario.application.as_ref())
    }
}

/// What the system allows a run's workers. `None` is no limit, or none that we can read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostLimits {
    pub ulimit: Ulimits,
    /// Processes and threads.
    pub cgroup_tasks: Option<u64>,
    pub cgroup_memory_bytes: Option<u64>,
    /// The first and last CPU of each range.
    pub cpuset: Option<Vec<(u32, u32)>>,
    /// Set when a target cannot do without one.
    pub kernel_cache: Option<KernelCache>,
}

/// The soft limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ulimits {
    pub processes: Option<u64>,
    pub address_bytes: Option<u64>,
    pub data_bytes: Option<u64>,
    pub open_files: Option<u64>,
    pub file_bytes: Option<u64>,
    pub stack_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelCache {
    pub path: String,
    /// "is mounted noexec".
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScenarioInfo {
    pub basis: Basis,
    /// What every thread does.
    pub about: String,
    /// What a failure means for an application, in one sentence.
    pub meaning: String,
    /// The same for a leak, whose cause is seldom that of a crash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leak_meaning: Option<String>,
    /// The part of the specification that a failure breaks.
    #[serde(default)]
    pub section: String,
    /// Speeds are comparable only between equal revisions. Empty for a native scenario.
    #[serde(default)]
    pub revision: String,
    /// What `--scenario-file` named.
    #[serde(default)]
    pub file: Option<ScenarioFile>,
    /// Those that its file declares.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub axes: Vec<super::FileAxis>,
    /// What `watch` runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub application: Option<super::Application>,
    /// What `--replay` named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<super::Replay>,
}

/// The text of a scenario file, with the kernel files that it names.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ScenarioFile {
    pub text: String,
    /// By the name that the text gives.
    pub kernels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub purpose: Purpose,
    pub groups: Vec<SeriesGroup>,
    pub rounds: u32,
    pub after_failure: AfterFailure,
    pub settings: Settings,
    #[serde(default)]
    pub judging: Judging,
    /// From `--expect`, and `None` without it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known_failures: Option<Vec<KnownFailure>>,
}

/// The change in throughput that matters, unless the user names another.
pub const DEFAULT_THRESHOLD: f64 = 0.10;

/// How a comparison is judged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judging {
    /// The loss of throughput that matters, from 0 to 1.
    pub threshold: f64,
    /// A regression decides the exit status.
    pub gate: bool,
}

impl Default for Judging {
    fn default() -> Self {
        Self { threshold: DEFAULT_THRESHOLD, gate: false }
    }
}

impl Plan {
    /// Without the trials that failures add.
    pub fn trials(&self) -> usize {
        let configs =
            self.groups.iter().map(|group| group.series.len() * group.thread_counts.len());
        configs.sum::<usize>() * self.rounds as usize
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    #[default]
    Sweep,
    Check,
    Watch,
    Tune(Box<super::Tuning>),
    /// The search for what one trial of the run in the parent folder depends on.
    Diagnosis {
        trial: u32,
    },
    /// The controls that show what limits one series of the run in the parent folder.
    Speed(Box<super::SpeedSubject>),
    /// Its trials are the faults that it confirmed.
    Exploration(super::Exploration),
}

/// What the layers below `kinds` need to know of a kind of run.
impl Purpose {
    pub fn command(&self) -> &'static str {
        match self {
            Self::Sweep => "run",
            Self::Check => "check",
            Self::Watch => "watch",
            Self::Tune(_) => "tune",
            Self::Diagnosis { .. } | Self::Speed(_) => "diagnose",
            Self::Exploration(_) => "explore",
        }
    }

    /// Only a sweep's or a watch's trials are long enough, and alike enough, to say anything about speed.
    pub fn measures_speed(&self) -> bool {
        matches!(self, Self::Sweep | Self::Watch)
    }

    /// Whether a first failure is run again after the last round.
    pub fn confirms_failures(&self) -> bool {
        *self == Self::Check
    }

    /// Whether growth is followed in a longer rerun. For controls of speed, the sweep has done so.
    pub fn follows_growth(&self) -> bool {
        !matches!(self, Self::Speed(_))
    }

    /// The config that it holds, if any.
    pub fn config_mut(&mut self) -> Option<&mut Config> {
        match self {
            Self::Tune(tuning) => Some(&mut tuning.defaults),
            Self::Speed(subject) => Some(&mut subject.config),
            _ => None,
        }
    }
}

/// The same series on each target. Their trials run next to each other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeriesGroup {
    /// One [`Config::series`] per target.
    pub series: Vec<Config>,
    /// Ascending.
    pub thread_counts: Vec<u32>,
}

words!(
    #[derive(Default)]
    AfterFailure {
        #[default]
        SkipSeries,
        KeepGoing,
        StopRun,
    }
);

words!(Verify { Full, Off });

/// The supervisor cuts intervals from outside the worker, and cannot keep up with shorter ones.
pub const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);

/// How each trial of a run is made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub duration: Duration,
    pub min_cycles: u64,
    /// Exactly this many per thread, instead of a window.
    pub cycles: Option<u64>,
    pub timeout: Duration,
    pub build_timeout: Duration,
    pub overcommit: bool,
    pub seed: u64,
    pub verify: Verify,
    pub profile: bool,
    pub trace: bool,
    /// Cycles per second over all threads, in an open loop.
    pub rate: Option<f64>,
    /// The length of an [`Interval`]; `None` saves none.
    pub interval: Option<Duration>,
    /// The supervisor samples [`super::ThreadStates`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sample_threads: bool,
    /// An application's calls are recorded, up to this size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recording_bytes: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            duration: Duration::from_secs(1),
            min_cycles: 3,
            cycles: None,
            timeout: Duration::from_secs(30),
            build_timeout: Duration::from_secs(300),
            overcommit: false,
            seed: 1,
            verify: Verify::Full,
            profile: false,
            trace: false,
            rate: None,
            interval: None,
            sample_threads: false,
            recording_bytes: None,
        }
    }
}

/// What may be held against the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counts {
    Everything,
    /// Growth has an innocent cause here.
    AllButLeaks,
    /// The specification allows any behaviour here.
    OnlyCrashes,
}

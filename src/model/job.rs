//! What the supervisor asks of a worker, and what a listing answers.

use serde::{Deserialize, Serialize};

use super::{Config, Device, Library, Platform, ScenarioFile, Settings, Target};

/// The hidden first argument that makes this program a worker.
pub const WORKER_ARGUMENT: &str = "__worker";

/// How a worker leaves after a fault. No driver is likely to leave with this code.
pub const EXIT_AFTER_FAULT: i32 = 86;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    List,
    Trial(Box<Assignment>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub config: Config,
    /// What runs under the config's name, unless that is built in.
    pub file: Option<ScenarioFile>,
    pub target: Target,
    pub settings: Settings,
    /// Which of the trial's processes this is, from 0.
    pub process: u32,
    /// On a crash, stop where it happened so that a debugger can take the stacks.
    pub hold_for_debugger: bool,
    /// Set for the rerun that settles whether growth is a leak.
    pub leak_watch: Option<LeakWatch>,
}

/// One window after another, with a reading at rest after each, for as long as anything grows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LeakWatch {
    /// For each thread and window, so that a fast leak fits the machine.
    pub most_cycles: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    /// Why the loader could not be opened.
    pub loader_error: Option<String>,
    pub loader: Option<Library>,
    pub platforms: Vec<(Platform, Vec<Device>)>,
    /// Queries that failed. The other platforms and devices are still listed.
    pub problems: Vec<String>,
}

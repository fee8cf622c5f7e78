//! What the supervisor asks of a worker, and what a listing answers.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Application, Config, Device, Library, Platform, Sample, ScenarioFile, Settings, Target,
};

/// The hidden first argument that makes this program a worker.
pub const WORKER_ARGUMENT: &str = "__worker";

/// With its slot's number, the name by which the OS knows a stress thread.
pub const STRESS_THREAD_PREFIX: &str = "stress ";

/// How a worker leaves after a fault. No driver is likely to leave with this code.
pub const EXIT_AFTER_FAULT: i32 = 86;

/// A worker with a user's kernel prints this when its threads have made their first runs in turn.
/// It divides the driver's messages into those from one thread and the rest.
pub const THREADS_BEGIN: &str = "clstress: the threads now run at once\n";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    List,
    Trial {
        /// In the order of their slots. A job's groups may share a process.
        assignments: Vec<Assignment>,
        /// How many processes run at once.
        processes: usize,
    },
    Batch(Box<Batch>),
    /// One copy of it. The assignment has the options for the shim.
    Application(Application, Box<Assignment>),
}

/// Trials of scenario files that one worker runs in turn, until one does not pass.
///
/// Those in which only a crash counts must come last, since that holds for the rest of a process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    /// Gives every trial its target, and all that concerns the whole process.
    first: Assignment,
    later: Vec<LaterTrial>,
    /// No trial begins after this long.
    pub limit: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct LaterTrial {
    config: Config,
    file: Option<ScenarioFile>,
    settings: Settings,
    leak_watch: Option<LeakWatch>,
}

impl Batch {
    pub fn new<'a>(
        first: Assignment,
        later: impl Iterator<Item = &'a Assignment>,
        limit: Duration,
    ) -> Self {
        let own_part = |it: &Assignment| LaterTrial {
            config: it.config.clone(),
            file: it.file.clone(),
            settings: it.settings.clone(),
            leak_watch: it.leak_watch,
        };
        Self { first, later: later.map(own_part).collect(), limit }
    }

    pub fn assignments(self) -> impl Iterator<Item = Assignment> {
        let first = self.first.clone();
        let whole = move |LaterTrial { config, file, settings, leak_watch }| Assignment {
            config,
            file,
            settings,
            leak_watch,
            ..first.clone()
        };
        [self.first].into_iter().chain(self.later.into_iter().map(whole))
    }
}

/// What is kept of a trial of a [`Batch`] that passed, once the next has begun.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Passed {
    pub took: Duration,
    pub thread_cycles: Vec<u64>,
    pub readings: Vec<Sample>,
}

/// Which of the trials that run at once get the CPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Priority {
    /// To one that goes first. Never for a trial whose speed counts.
    GivesWay,
    #[default]
    Usual,
    First,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub config: Config,
    /// What runs under the config's name, unless that is built in.
    pub file: Option<ScenarioFile>,
    pub replay: Option<super::Replay>,
    /// For an application whose calls are recorded.
    pub record_to: Option<super::RecordTo>,
    pub target: Target,
    pub settings: Settings,
    /// How many processes the trial ran before this one.
    pub process: u32,
    /// On a crash, stop where it happened so that a debugger can take the stacks.
    pub hold_for_debugger: bool,
    pub priority: Priority,
    /// Set for the rerun that settles whether growth is a leak.
    pub leak_watch: Option<LeakWatch>,
    /// For a config that has a control.
    pub control_setup: super::ControlSetup,
    /// The supervisor fills it in.
    pub place: Place,
}

impl Assignment {
    /// Of a built-in scenario, with the usual settings.
    pub fn of(config: Config, target: Target) -> Self {
        let (file, settings, process, hold_for_debugger, leak_watch, place) = Default::default();
        let control_setup = super::ControlSetup::default();
        Self {
            config,
            file,
            replay: None,
            record_to: None,
            target,
            settings,
            process,
            hold_for_debugger,
            priority: Priority::Usual,
            leak_watch,
            control_setup,
            place,
        }
    }
}

/// Where an assignment's threads stand among those of its trial.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    /// The slot of its first thread, on its process's board.
    pub first_slot: usize,
    /// In all processes. They share the machine's cores.
    pub other_threads: u32,
    pub other_assignments: usize,
    /// Of its first paced cycle, so that the processes of one schedule take turns.
    pub delay: Duration,
}

/// One window after another, with a reading at rest after each, for as long as anything grows.
/// In a [`Batch`] there are a few at most, and no rests.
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

//! A trial: one config run once, how it ended and what it measured.

use serde::{Deserialize, Serialize};

use super::{Call, Cause, Config, Legality, Phase, Status};

/// The stage that spans one whole cycle, in every scenario.
pub const CYCLE_STAGE: &str = "cycle";

/// With `--profile`, each stage also has a stage `STAGE/PART` for each of these.
pub const PROFILE_PARTS: [&str; 5] = ["enqueue", "queued", "submitted", "running", "wake-up"];

/// What is known about a trial before it runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    /// From 1. The rerun of an interrupted trial keeps its id and replaces it.
    pub id: u32,
    /// From 1.
    pub round: u32,
    /// RFC 3339, in UTC.
    pub started: String,
    pub config: Config,
    /// On the device.
    pub footprint_bytes: Option<u64>,
    /// Exactly this many cycles per thread, whatever the plan says.
    #[serde(default)]
    pub cycles: Option<u64>,
    /// A debugger takes the stacks of a crash or a hang.
    #[serde(default)]
    pub with_stacks: bool,
    /// No result is checked, whatever the plan says.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unchecked: bool,
    /// What ran instead of the scenario that the config names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<super::ScenarioFile>,
    /// Of a replay, instead of the scenario's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edits: Option<super::Edits>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub ticket: Ticket,
    pub outcome: Outcome,
    /// `None` when no cycle completed. A failed trial keeps what came before its fault.
    pub measures: Option<Measures>,
    /// From the start of the first process to the end of the last.
    #[serde(default)]
    pub wall_s: f64,
}

impl Trial {
    /// A trial that did not run, or of which nothing is known.
    pub fn unmeasured(ticket: Ticket, status: Status, reason: impl Into<String>) -> Self {
        Self { ticket, outcome: Outcome::new(status, reason), measures: None, wall_s: 0.0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    /// Completes the status: "SIGSEGV in clFinish", "needs 3 GiB ...". Empty for a pass.
    #[serde(default)]
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(default)]
    pub legality: Legality,
    pub phase: Option<Phase>,
    /// Filled only when it is known: the thread that died may have been the driver's own.
    pub failed_call: Option<String>,
    /// Each call with the number of threads inside it, the commonest first.
    #[serde(default)]
    pub calls_in_flight: Vec<(String, u32)>,
    pub error_code: Option<i32>,
    /// "SIGSEGV", or the name of a Windows exception.
    pub signal: Option<String>,
    /// The first fault of each thread that had one, earliest first.
    #[serde(default)]
    pub faults: Vec<Fault>,
    /// The last line that the driver printed in a failed trial.
    pub last_message: Option<String>,
    /// Set when the fault is a failed build. The log may be empty.
    #[serde(default)]
    pub build_log: Option<String>,
    /// Of all threads, as gdb printed them.
    #[serde(default)]
    pub stacks: Option<String>,
    /// Set when a watched application failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub application: Option<Box<super::ApplicationFailure>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub controlled: Option<Box<super::Controlled>>,
    /// Worth knowing, though the status stands.
    #[serde(default)]
    pub notes: Vec<String>,
}

impl Outcome {
    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        Self {
            status,
            reason: reason.into(),
            cause: None,
            legality: Legality::Checked,
            phase: None,
            failed_call: None,
            calls_in_flight: Vec::new(),
            error_code: None,
            signal: None,
            faults: Vec::new(),
            last_message: None,
            build_log: None,
            stacks: None,
            application: None,
            controlled: None,
            notes: Vec::new(),
        }
    }

    /// A trial that the system kept from being made.
    pub fn aborted_by_system(reason: impl Into<String>) -> Self {
        Self { cause: Some(Cause::System), ..Self::new(Status::Aborted, reason) }
    }

    pub fn was_compiling(&self) -> bool {
        Call::COMPILING.iter().any(|call| self.failed_call == Some(call.to_string()))
    }

    /// "crash (SIGSEGV) in clEnqueueNDRangeKernel", "wrong: byte 12 of the result ...".
    pub fn summary(&self) -> String {
        let Self { status, reason, signal, .. } = self;
        match signal.as_ref().and_then(|signal| Some((signal, reason.strip_prefix(signal)?))) {
            Some((signal, place)) => format!("{status} ({signal}){place}"),
            None if reason.is_empty() => status.to_string(),
            None => format!("{status}: {reason}"),
        }
    }

    /// The summary, with the driver's last words.
    pub fn symptom(&self) -> String {
        let printed = self.last_message.iter().map(|message| format!(", after \"{message}\""));
        self.summary() + &printed.collect::<String>()
    }

    /// "clWaitForEvents x27, clFinish x1".
    pub fn calls_in_flight_text(&self) -> String {
        let counts = self.calls_in_flight.iter().map(|(call, count)| format!("{call} x{count}"));
        counts.collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    /// The stress thread, from 0. `None` for the main thread, or one of the driver's. For a
    /// watched application it is the copy.
    pub thread: Option<u32>,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    pub phase: Phase,
    pub call: Option<String>,
    pub code: Option<i32>,
    /// The thread's measured cycle, from 1; `None` outside the window.
    pub cycle: Option<u64>,
    /// The first wrong byte.
    pub offset: Option<u64>,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measures {
    /// `None` when a fault came before the window closed.
    pub window_s: Option<f64>,
    pub thread_cycles: Vec<u64>,
    /// Written plus read.
    pub bytes_per_cycle: Option<u64>,
    /// For a scenario file whose cycles may differ in size from config to config.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work_per_cycle: Option<Work>,
    /// The part of the stress threads' time that checking took.
    pub verify_share: Option<f64>,
    /// The part of the machine's CPU time that other programs and the hypervisor took.
    pub outside_cpu_share: Option<f64>,
    /// Outside load or a suspension was enough to matter.
    pub disturbed: bool,
    /// The worker's CPU time over the window, without checking, per cycle.
    pub cpu_s_per_cycle: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
    /// What the worker held on the device after its window, where the system tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_memory_bytes: Option<u64>,
    /// The scenario's stages in order, then [`CYCLE_STAGE`], then any profile parts.
    pub stages: Vec<StageLatency>,
    /// Only where the run asks for them, and the system tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_states: Option<super::ThreadStates>,
    /// Of a watched application.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<super::Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded: Option<super::Recorded>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replayed: Option<super::Replayed>,
    /// One for each of a job's [`Config::groups`]. The job as a whole then has no stages.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Measures>,
}

/// What a cycle gets done.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Work {
    /// As the file's `work` line counts them.
    Items(u64),
    /// Written plus read.
    Bytes(u64),
}

impl Measures {
    /// The speed that ranks configs, in [`Self::work_unit`].
    pub fn work_per_s(&self) -> Option<f64> {
        let each = match self.work_per_cycle {
            None => 1.0,
            Some(Work::Items(items)) => items as f64,
            Some(Work::Bytes(bytes)) => bytes as f64 / 1e9,
        };
        Some(self.cycles_per_s()? * each)
    }

    pub fn work_unit(&self) -> &'static str {
        match self.work_per_cycle {
            None => "cycles/s",
            Some(Work::Items(_)) => "items/s",
            Some(Work::Bytes(_)) => "GB/s",
        }
    }

    pub fn items_per_s(&self) -> Option<f64> {
        self.work_per_s().filter(|_| matches!(self.work_per_cycle, Some(Work::Items(_))))
    }

    pub fn cycles(&self) -> u64 {
        self.thread_cycles.iter().sum()
    }

    pub fn cycles_per_s(&self) -> Option<f64> {
        self.window_s.filter(|&seconds| seconds > 0.0).map(|seconds| self.cycles() as f64 / seconds)
    }

    pub fn gb_per_s(&self) -> Option<f64> {
        Some(self.cycles_per_s()? * self.bytes_per_cycle? as f64 / 1e9)
    }

    pub fn stage(&self, name: &str) -> Option<&StageLatency> {
        self.stages.iter().find(|stage| stage.name == name)
    }
}

/// One stage's latencies, pooled over threads. A percentile with too few samples is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StageLatency {
    pub name: String,
    pub samples: u64,
    pub mean_us: f64,
    pub min_us: f64,
    pub p50_us: Option<f64>,
    pub p90_us: Option<f64>,
    pub p99_us: Option<f64>,
    pub p999_us: Option<f64>,
    pub max_us: f64,
    pub histogram: super::PackedHistogram,
}

/// One slice of a long trial's window, saved as the trial goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub trial_id: u32,
    /// Since the window opened.
    pub start_s: f64,
    pub length_s: f64,
    pub cycles: u64,
    pub p99_us: Option<f64>,
    pub memory_bytes: Option<u64>,
    /// Threads that have been inside one call for longer than the timeout.
    pub stuck_threads: u32,
    /// Of [`CYCLE_STAGE`].
    pub histogram: super::PackedHistogram,
}

/// What a worker holds at one moment. A platform may not tell all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Vitals {
    /// Resident or swapped out, private, and backed by no file.
    pub memory_bytes: Option<u64>,
    pub peak_memory_bytes: Option<u64>,
    /// Resident in shared mappings and mapped files.
    pub mapped_bytes: Option<u64>,
    pub threads: Option<u64>,
    pub handles: Option<u64>,
    /// The most of what `ulimit -v` bounds.
    pub peak_address_bytes: Option<u64>,
    /// What `ulimit -d` bounds.
    pub data_bytes: Option<u64>,
    // Only the worker itself reads the rest, and only between windows.
    /// What the allocator keeps for later.
    pub free_heap_bytes: Option<u64>,
    /// What it has given out, resident or not.
    #[serde(default)]
    pub used_heap_bytes: Option<u64>,
    pub mappings: Option<u64>,
    pub device_bytes: Option<u64>,
}

/// A worker's vitals after some cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub cycles: u64,
    pub vitals: Vitals,
}

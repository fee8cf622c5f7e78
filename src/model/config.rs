//! A config: one value on every axis.

use serde::{Deserialize, Serialize};

use super::{units, words};

/// The scenario that runs when none is named.
pub const DEFAULT_SCENARIO: &str = "cycle";

words!(
    /// Whether each thread has its own queue or context, or all use one.
    Sharing { Private, Shared }
);
words!(
    /// The kind of device object that receives the input.
    Transfer { Image, Buffer }
);
words!(HostMemory { Pageable, Pinned });
words!(
    /// How a thread waits for each command.
    Wait { Event, Blocking, Finish }
);
words!(
    /// A matmul kernel in `kernels/matmul`, or no launch at all.
    Matmul { Naive, Rows, Tile, Block, None }
);

/// An axis that does not apply to the scenario is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Config {
    /// The label of one of the run's targets.
    pub target: String,
    /// `scenario` or `scenario:variant`.
    pub scenario: String,
    pub threads: u32,
    pub mem_bytes: Option<u64>,
    pub matrix: Option<u32>,
    pub kernel: Option<Matmul>,
    pub queue: Option<Sharing>,
    pub context: Option<Sharing>,
    pub transfer: Option<Transfer>,
    pub host_memory: Option<HostMemory>,
    pub wait: Option<Wait>,
    /// One lock is held around every OpenCL call: a control for races in the driver.
    #[serde(default)]
    pub global_lock: bool,
}

impl Config {
    pub fn with_threads(&self, threads: u32) -> Self {
        Self { threads, ..self.clone() }
    }

    /// The key that all configs of one series have in common.
    pub fn series(&self) -> Self {
        self.with_threads(0)
    }

    /// "28 threads x 5 MiB", or "1 thread" where size does not apply.
    pub fn load(&self) -> String {
        let threads = units::count(self.threads.into(), "thread");
        match self.mem_bytes {
            Some(bytes) => format!("{threads} x {}", units::bytes(bytes)),
            None => threads,
        }
    }

    /// The axes that apply, besides target, scenario and threads, as flag name and flag value.
    pub fn axes(&self) -> Vec<(&'static str, String)> {
        fn text(value: Option<impl ToString>) -> Option<String> {
            value.map(|value| value.to_string())
        }
        [
            ("mem", self.mem_bytes.map(units::bytes_flag)),
            ("queue", text(self.queue)),
            ("context", text(self.context)),
            ("matrix", text(self.matrix)),
            ("kernel", text(self.kernel)),
            ("transfer", text(self.transfer)),
            ("host-memory", text(self.host_memory)),
            ("wait", text(self.wait)),
        ]
        .into_iter()
        .filter_map(|(flag, value)| Some((flag, value?)))
        .collect()
    }
}

/// The memory that a trial needs, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub device: u64,
    pub host: u64,
    pub largest_object: u64,
}

//! A config as a whole. Its fields come from the axes' declarations.

use super::{APPLICATION_PREFIX, Axis, Config, Contexts, Sharing, units};

/// The scenario that runs when none is named.
pub const DEFAULT_SCENARIO: &str = "cycle";

/// What a user's file is called in a run, before the stem of its name.
pub const FILE_PREFIX: &str = "file:";

impl Config {
    pub fn with_threads(&self, threads: u32) -> Self {
        Self { threads, ..self.clone() }
    }

    /// The key that all configs of one series have in common.
    pub fn series(&self) -> Self {
        self.with_threads(0)
    }

    /// What each process runs, if every thread has its own.
    pub fn of_each_process(&self) -> Option<Self> {
        let each = Self { context: Some(Contexts::Shared), ..self.with_threads(1) };
        (self.context == Some(Contexts::Process) || self.is_application()).then_some(each)
    }

    /// Threads can share a queue only within one context.
    pub fn is_possible(&self) -> bool {
        self.queue != Some(Sharing::Shared)
            || self.context.is_none_or(|context| context == Contexts::Shared)
    }

    /// The config without its target and what `auto` can pick: the same on every device.
    pub fn work(&self) -> Self {
        let mut work = Self { target: String::new(), ..self.clone() };
        for &axis in Axis::ALL {
            if self.get(axis).is_some_and(|value| axis.is_automatic(value)) {
                work.set(axis, None);
            }
        }
        // A file runs in a shared context unless `--context` says otherwise, and then records none.
        if self.scenario != DEFAULT_SCENARIO && self.groups.is_empty() {
            work.context = work.context.filter(|&context| context != Contexts::Shared);
        }
        work.groups.iter_mut().for_each(|group| group.config = group.config.work());
        work
    }

    pub fn is_application(&self) -> bool {
        self.scenario.starts_with(APPLICATION_PREFIX)
    }

    /// Whether `threads` counts copies of an application, or of its calls.
    pub fn counts_copies(&self) -> bool {
        self.is_application() || self.is_replay()
    }

    /// "4 threads", or "4 copies".
    pub fn count_of(&self, threads: u32) -> String {
        match threads {
            1 if self.counts_copies() => "1 copy".into(),
            _ if self.counts_copies() => format!("{threads} copies"),
            _ => units::count(threads.into(), "thread"),
        }
    }

    /// "28 threads x 5 MiB", or "1 thread" where size does not apply.
    pub fn load(&self) -> String {
        let threads = self.count_of(self.threads);
        match self.mem_bytes {
            Some(bytes) => format!("{threads} x {}", units::bytes(bytes)),
            None => threads,
        }
    }

    /// The flags and their values that give this series. A switch has an empty value.
    pub fn axes(&self) -> Vec<(&'static str, String)> {
        let flag = |axis: Axis| {
            let value = self.get(axis).filter(|&value| Some(value) != axis.implied())?;
            Some(axis.as_flag(value))
        };
        Axis::of_series().chain(self.own_axes()).filter_map(flag).collect()
    }

    /// Those that its scenario file declares.
    pub fn own_axes(&self) -> impl Iterator<Item = Axis> {
        self.file_axes.keys().copied().map(Axis::File)
    }
}

/// The memory that a trial needs, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub device: u64,
    pub host: u64,
    pub largest_object: u64,
}

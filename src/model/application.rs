//! A program of the user's that a trial watches, and what is seen of it.

use serde::{Deserialize, Serialize};

/// What a watched program is called in a run, before the name of its file.
pub const APPLICATION_PREFIX: &str = "app:";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Application {
    /// The program and its arguments. An anonymous copy has none.
    pub command: Vec<String>,
    /// Where it runs.
    pub folder: String,
    /// What [`Application::stamp_of`] gave for that folder.
    pub folder_stamp: String,
    /// The path of the loader that gets its calls.
    pub loader: String,
}

impl Application {
    /// "app:ffmpeg".
    pub fn name(&self) -> String {
        let program = self.command.first().map_or("", String::as_str);
        let file = program.rsplit('/').next().unwrap_or_default().to_lowercase();
        let is_kept = |c: char| c.is_ascii_alphanumeric() || "._-+".contains(c);
        format!("{APPLICATION_PREFIX}{}", file.replace(|c| !is_kept(c), "-"))
    }

    /// Speeds are comparable only between equal arguments.
    pub fn revision(&self) -> String {
        let arguments = self.command.get(1..).unwrap_or_default().join("\0");
        format!("{:08x}", crc32fast::hash(arguments.as_bytes()))
    }

    /// Facts about a folder that nobody on another machine can guess. A run that names them was
    /// begun here, so its command is the user's own.
    pub fn stamp_of(folder: &std::fs::Metadata) -> String {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(folder);
        #[cfg(not(unix))]
        let inode = 0;
        let created =
            folder.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        format!("{inode}-{}", created.unwrap_or_default().as_nanos())
    }

    pub fn is_stamp_of(folder: &str, stamp: &str) -> bool {
        std::fs::metadata(folder).is_ok_and(|now| Self::stamp_of(&now) == stamp)
    }
}

/// How a trial's copies of an application used OpenCL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Over all copies, with the most time first.
    pub functions: Vec<FunctionUsage>,
    /// Of one copy's threads that were seen inside OpenCL at one moment.
    pub most_threads_inside: u32,
    /// The same on average over a copy's life.
    pub mean_threads_inside: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FunctionUsage {
    pub function: String,
    /// Those that returned.
    pub calls: u64,
    pub errors: u64,
    pub total_us: f64,
    pub max_us: f64,
}

impl FunctionUsage {
    /// Takes in more calls of the same function.
    pub fn add(&mut self, more: &Self) {
        self.function.clone_from(&more.function);
        self.calls = self.calls.saturating_add(more.calls);
        self.errors = self.errors.saturating_add(more.errors);
        self.total_us += more.total_us;
        self.max_us = self.max_us.max(more.max_us);
    }

    /// The most time first.
    pub fn by_time(all: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut all = Vec::from_iter(all);
        all.sort_by(|a, b| b.total_us.total_cmp(&a.total_us));
        all
    }
}

/// What is known of an application's failure, besides what any trial has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ApplicationFailure {
    /// Those that had called OpenCL and were still alive.
    pub threads: Vec<ThreadCalls>,
    /// The instruction that crashed.
    pub crash_place: Option<CodePlace>,
    /// The thread that crashed was running one of the application's callbacks.
    pub crashed_in_callback: bool,
    /// That instruction is in the program's file, or in its library that first called OpenCL.
    pub crashed_in_program: bool,
    /// The thread that crashed had made no call, as a driver's own threads do not.
    pub crashed_on_unseen_thread: bool,
    /// Some thread was in one of the application's callbacks at the end.
    pub is_callback_running: bool,
    pub has_launched_kernel: bool,
    /// No call was hidden from the checks of the rules.
    pub were_rules_checked: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadCalls {
    /// From 0.
    pub copy: u32,
    /// The system's.
    pub thread_id: u32,
    pub call_in_flight: Option<String>,
    /// Those that returned, oldest first.
    pub last_calls: Vec<String>,
}

/// A place in a program or a library.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CodePlace {
    /// Its path.
    pub module: String,
    pub offset: u64,
    /// "main at app.c:12", as far as the module's symbols tell.
    pub source: Option<String>,
}

impl std::fmt::Display for CodePlace {
    /// "app+0x11d4 (main at app.c:12)".
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}+{:#x}", self.module.rsplit('/').next().unwrap_or_default(), self.offset)?;
        self.source.iter().try_for_each(|source| write!(out, " ({source})"))
    }
}

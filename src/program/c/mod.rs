//! A standalone C program: a test, inside the frame in `frame/` that runs it on many threads.

pub mod arrangements;
mod extension;
mod names;
mod print;
pub mod text;

use std::collections::BTreeSet;

use askama::Template;

use super::code::{DIFFERS, KERNEL_REFUSALS, PAGE, PLACES, STRIDE, VARIES};
use super::kernels::NATIVE_WORDS;
use crate::model::limits::SLOWEST_WAIT_FACTOR;
use crate::model::{NO_THREAD_CACHE, POISON, Perturb, delays};
pub use print::test;

/// How the test is run.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// Lines that [`text::comment_lines`] has made safe.
    pub header: Vec<String>,
    /// `None` takes the first.
    pub device: Option<Wanted>,
    pub threads: u32,
    /// Each thread is in a process of its own.
    pub process_each: bool,
    /// Fresh processes, one after another. `None` runs the test in the first.
    pub processes: Option<u64>,
    pub cycles: u64,
    pub run_ms: u128,
    pub hang_s: u64,
    pub build_s: u64,
    pub seed: u32,
    /// One thread makes exactly `cycles`, with nothing that watches for a hang.
    pub is_plain: bool,
    /// It prints its speed, as a part of [`arrangements::side_by_side`].
    pub is_timed: bool,
    pub global_lock: bool,
    pub perturb: Perturb,
    pub only_crashes: bool,
    /// Catch a driver that calls `exit`.
    pub exits_early: bool,
    /// Catch a read that writes outside its memory.
    pub margins: bool,
    pub leaks: Option<LeakRule>,
}

#[derive(Clone, Debug)]
pub struct Wanted {
    pub platform: String,
    /// `None` takes the platform's CPU device.
    pub name: Option<String>,
    pub twin: usize,
}

#[derive(Clone, Debug)]
pub struct LeakRule {
    pub periods: usize,
    pub most_periods: usize,
    pub beyond_caches: u64,
    pub rest_ms: u128,
    pub last_rest_ms: u128,
    pub longest_rest_ms: u128,
    /// Threads, handles, mapped memory, memory and mappings.
    pub resources: [ResourceRule; 5],
}

#[derive(Clone, Debug)]
pub struct ResourceRule {
    pub name: String,
    pub is_bytes: bool,
    pub step: u64,
    pub pool: u64,
    pub pool_per_thread: u64,
}

/// What a test can ask of the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Helper {
    Allocate,
    Margins,
    Noise,
    Fresh,
    Compare,
    Same,
    Fill,
    Lend,
    /// A call whose status does not count, or that has none.
    Unchecked,
    AwaitCallback,
    Exclusion,
    Together,
    LimitMemory,
    /// The driver may refuse the user's kernel.
    KernelFile,
    Turns,
    FirstRun,
    Context,
    Build,
    OldImages,
    NativeAdd,
    CommandBuffers,
    /// Each thread finds the device for itself.
    ColdDevice,
    /// The test loads OpenCL itself.
    Loader,
}

/// When a call may be waiting for the driver's compiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compiles {
    #[default]
    Never,
    UntilWarm,
    Always,
}

#[derive(Clone, Debug, Default)]
pub struct Test {
    /// Defines `stress`, the function of each thread.
    pub text: String,
    /// Whole lines of `main`, before and after the threads.
    pub set_up: String,
    pub tear_down: String,
    pub helpers: BTreeSet<Helper>,
    /// `stress` calls `next_cycle`. Otherwise it calls `wait_for_all`.
    pub loops: bool,
    pub compiles: Compiles,
    /// The headers' version.
    pub opencl: (u32, u32),
    pub noise_words: u64,
}

impl Test {
    /// One that is written in C by hand, and makes one cycle.
    pub fn of(text: &impl ToString, helpers: &[Helper]) -> Self {
        Self {
            text: text.to_string(),
            helpers: helpers.iter().copied().collect(),
            opencl: (1, 2),
            ..Self::default()
        }
    }

    fn uses(&self, helper: Helper) -> bool {
        self.helpers.contains(&helper)
    }

    /// The seconds without progress that are a fault, as C.
    fn silence_limit(&self) -> &'static str {
        match self.compiles {
            Compiles::Never => "HANG_S",
            Compiles::UntilWarm => "(arrived < 2 * THREADS ? BUILD_S : HANG_S)",
            Compiles::Always => "BUILD_S",
        }
    }

    /// Flags for the linker.
    pub fn libraries(&self) -> &'static [&'static str] {
        // A test that loads OpenCL must be able to unload it, and MinGW has no libdl.
        match self.uses(Helper::Loader) {
            true if cfg!(windows) => &["-lpthread"],
            true => &["-lpthread", "-ldl"],
            false if cfg!(target_os = "macos") => &["-framework", "OpenCL"],
            false => &["-lOpenCL", "-lpthread"],
        }
    }

    pub fn source(&self, run: &Run) -> String {
        #[derive(Template)]
        #[template(path = "program/c/frame/frame.c", escape = "none")]
        struct Frame<'a> {
            test: &'a Test,
            run: &'a Run,
        }

        Frame { test: self, run }.render().expect("a String takes any write")
    }
}

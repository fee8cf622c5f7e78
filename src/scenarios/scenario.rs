//! What a scenario declares, and what the worker calls.

use std::time::Duration;

use crate::board::Lap;
use crate::cl::Result;
use crate::model::{Assignment, Basis, Config, Footprint, ScenarioInfo};

/// One scenario, or one variant of it.
pub struct Scenario {
    /// `scenario` or `scenario:variant`.
    pub name: &'static str,
    /// What every thread does, in one line for `--help`.
    pub about: &'static str,
    /// What a failure means for an application, in one sentence.
    pub meaning: &'static str,
    pub basis: Basis,
    pub shape: Shape,
    /// The parts of a cycle that [`Lap::time`] numbers from 0.
    pub stages: &'static [&'static str],
    pub axes: &'static [Axis],
    pub footprint: fn(&Config) -> Footprint,
    /// Written plus read by one cycle, where that is what the scenario is about.
    pub bytes_per_cycle: fn(&Config) -> Option<u64>,
    /// Runs on the worker's main thread, before any OpenCL call has been made.
    pub start: fn(&Assignment) -> Result<Box<dyn Workload>>,
}

impl Scenario {
    pub fn has(&self, axis: Axis) -> bool {
        self.axes.contains(&axis)
    }

    pub fn info(&self) -> ScenarioInfo {
        ScenarioInfo { basis: self.basis, about: self.about.into(), meaning: self.meaning.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The threads cycle until the window closes, in each of this many processes in turn.
    Loop { processes: u32 },
    /// Each thread makes one cycle with no warm-up, in one process after another.
    OncePerProcess,
}

/// The axes that a scenario can take. Without `Threads` it runs on one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Threads,
    Mem,
    Queue,
    Context,
    Matrix,
    Kernel,
    Transfer,
    HostMemory,
    Wait,
    /// No call waits for another thread's, so one lock around every call cannot deadlock.
    GlobalLock,
    /// The stages are single commands, which `--profile` can split.
    Profile,
}

/// What the threads share. It is dropped, and so released, after all of them have ended.
pub trait Workload: Sync {
    /// Runs on stress thread number `thread`.
    fn lane(&self, thread: u32) -> Result<Box<dyn Lane + '_>>;

    /// The CPU time so far of any threads that the workload keeps for checking.
    fn checking_cpu(&self) -> Duration {
        Duration::ZERO
    }
}

/// One thread's work. It is dropped only when every thread has finished.
pub trait Lane {
    /// Runs once, untimed and under the build timeout, before one cycle that is not counted.
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    fn cycle(&mut self, lap: &mut Lap) -> Result<()>;

    /// Checks the cycle that just ran. `--verify off` leaves it out.
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    /// Completes whatever the cycles so far left under way: after the warm-up, and after the last.
    fn settle(&mut self) -> Result<()> {
        Ok(())
    }
}

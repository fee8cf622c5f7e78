//! What a scenario declares, and what the worker calls.

use std::time::Duration;

use crate::board::StageTimes;
use crate::cl::Result;
pub use crate::model::Axis;
use crate::model::{Assignment, Basis, Config, Device, Footprint, Needs, ScenarioInfo};

/// One scenario, or one variant of it.
pub struct Scenario {
    /// `scenario` or `scenario:variant`.
    pub name: &'static str,
    /// What every thread does, in one line for `--help`.
    pub about: &'static str,
    /// What a failure means for an application, in one sentence.
    pub meaning: &'static str,
    pub basis: Basis,
    pub counts: Counts,
    pub shape: Shape,
    /// The parts of a cycle that [`StageTimes::time`] numbers from 0.
    pub stages: &'static [&'static str],
    /// With `GlobalLock` no call may wait for another thread's, or one lock around each deadlocks.
    pub axes: &'static [Axis],
    /// The stages are single commands, which `--profile` can split.
    pub can_profile: bool,
    /// Rounds a config's size, and fills in the axes that were left to the device.
    pub fit: fn(&Config, &Device) -> Config,
    /// A fitted config is skipped on a device that lacks any of this.
    pub needs: fn(&Config) -> Needs,
    pub footprint: fn(&Config) -> Footprint,
    /// Written plus read by one cycle, where that is what the scenario is about.
    pub bytes_per_cycle: fn(&Config) -> Option<u64>,
    /// Runs on the worker's main thread, before any OpenCL call has been made.
    pub start: fn(&Assignment) -> Result<Box<dyn Workload>>,
}

impl Scenario {
    /// What most scenarios have in common. Each gives its own texts, stages and start.
    pub(super) const USUAL: Self = Self {
        name: "",
        about: "",
        meaning: "",
        basis: Basis::Spec,
        counts: Counts::Everything,
        shape: Shape::Loop { processes: 1 },
        stages: &[],
        axes: &[Axis::Threads, Axis::GlobalLock],
        can_profile: false,
        fit: super::cycle::fit_size,
        needs: |_| Needs::default(),
        footprint: |config| footprint_per_thread(config, 32 << 10, 16 << 10),
        bytes_per_cycle: |_| None,
        start: |_| unreachable!("every scenario gives its own"),
    };

    pub fn has(&self, axis: Axis) -> bool {
        self.axes.contains(&axis)
    }

    pub fn info(&self) -> ScenarioInfo {
        ScenarioInfo {
            basis: self.basis,
            about: self.about.into(),
            meaning: self.meaning.into(),
            ..ScenarioInfo::default()
        }
    }
}

/// Each thread has `device` bytes in all, and an input and an output of its largest object's size.
pub(super) fn footprint_per_thread(config: &Config, device: u64, largest_object: u64) -> Footprint {
    let threads = u64::from(config.threads);
    Footprint { device: threads * device, host: threads * 2 * largest_object, largest_object }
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The threads cycle until the window closes, in each of this many processes in turn.
    Loop { processes: u32 },
    /// Each thread makes one cycle with no warm-up, in one process after another.
    OncePerProcess,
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

    fn cycle(&mut self, times: &mut StageTimes) -> Result<()>;

    /// Checks the cycle that just ran. `--verify off` leaves it out.
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    /// Completes whatever the cycles so far left under way: after the warm-up, and after the last.
    fn settle(&mut self) -> Result<()> {
        Ok(())
    }
}

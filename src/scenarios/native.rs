//! What a scenario that is written in Rust declares.

use super::{Shape, Workload};
use crate::cl::Result;
use crate::model::{Assignment, Axis, Basis, Config, Counts, Device, Footprint, Needs};
use crate::program::{Setting, c};

pub struct Native {
    /// `scenario` or `scenario:variant`.
    pub name: &'static str,
    /// What every thread does, in one line for `--help`.
    pub about: &'static str,
    /// What a failure means for an application, in one sentence.
    pub meaning: &'static str,
    pub basis: Basis,
    pub counts: Counts,
    pub shape: Shape,
    /// The parts of a cycle that `StageTimes::time` numbers from 0.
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
    /// The same calls in C. `None` where they need another API than OpenCL.
    pub in_c: Option<fn(&Config, &Setting) -> c::Test>,
}

impl Native {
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
        fit: |config, _| super::fit_size(config),
        needs: |_| Needs::default(),
        footprint: |config| footprint_per_thread(config, 32 << 10, 16 << 10),
        bytes_per_cycle: |_| None,
        start: |_| unreachable!("every scenario gives its own"),
        in_c: None,
    };
}

/// Each thread has `device` bytes in all, and an input and an output of its largest object's size.
pub(super) fn footprint_per_thread(config: &Config, device: u64, largest_object: u64) -> Footprint {
    let threads = u64::from(config.threads);
    Footprint { device: threads * device, host: threads * 2 * largest_object, largest_object }
}

//! The controls that the shim applies to the user's own program or kernel, and what they show.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Config, words};

words!(
    /// What the shim changes in a trial of `diagnose`.
    ShimControl {
        /// Each buffer is longer, and has a guard that is read before and after each launch.
        Padding,
        /// The same under `Lock`, where no race in the driver can change a guard.
        LockedPadding,
        /// `clFinish` follows every command.
        Finish,
        /// One lock is around every call.
        Lock,
        /// The kernels run on Oclgrind, under `Lock` and `Finish`, until its first report.
        KernelCheck,
    }
);

impl ShimControl {
    /// To follow "with".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Padding => "padded buffers and a finish around each launch",
            Self::LockedPadding => "padded buffers under one global lock",
            Self::Finish => "a finish after every command",
            Self::Lock => "one global lock around every call",
            Self::KernelCheck => "Oclgrind's check of the kernels",
        }
    }
}

impl Config {
    pub fn checks_kernels(&self) -> bool {
        self.control == Some(ShimControl::KernelCheck)
    }
}

/// What a trial with a [`ShimControl`] needs to know of its diagnosis.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ControlSetup {
    /// The path of the loader that the shim forwards to.
    pub loader: String,
    /// Of the device that failed.
    pub vendor: String,
    /// A check of the kernels is ended after this long.
    pub check_limit: Duration,
}

/// What the shim saw in a trial with a [`ShimControl`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Controlled {
    /// The names of the kernels.
    pub launched: BTreeSet<String>,
    /// Those whose launch was in flight at the end.
    pub running: BTreeSet<String>,
    /// The kernel that changed a guard, or that Oclgrind reported.
    pub convicted: Option<String>,
    /// That convicts a kernel only under the lock.
    pub has_changed_guard: bool,
    /// `launched` lacks a kernel, or Oclgrind could not run one.
    pub is_incomplete: bool,
    /// A kernel may have had memory without a guard.
    pub has_unguarded_memory: bool,
    /// A blocking map succeeded, and gave an address at which the process has no memory.
    pub gave_wild_mapping: bool,
}

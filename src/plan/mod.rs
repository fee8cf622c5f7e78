//! Axes to configs, and which trial comes next given the outcomes so far. It does no I/O.

mod admission;
mod axes;
mod job;
mod knobs;
mod sweep;
mod targets;
mod time_left;

pub use admission::refusal_of;
pub use axes::{Axes, fitted_size};
pub use job::{GroupAxes, Job};
pub use sweep::{Sweep, add_delayed_trials, missing_trials};
pub use targets::{Choice, choose};
pub use time_left::{TimeLeft, roughly};

use crate::model::{Config, Edits, ScenarioFile};

/// One trial to make.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Order {
    pub round: u32,
    pub config: Config,
    /// Exactly this many cycles per thread, whatever the plan says.
    pub cycles: Option<u64>,
    /// A debugger takes the stacks of a crash or a hang.
    pub with_stacks: bool,
    /// No result is checked, whatever the plan says.
    pub unchecked: bool,
    /// Runs instead of what the config names.
    pub file: Option<ScenarioFile>,
    /// Of a replay, instead of the scenario's own.
    pub edits: Option<Edits>,
    /// Record it as skipped for this reason, without running it.
    pub skip: Option<String>,
}

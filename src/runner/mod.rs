//! Runs the trials that a plan or a search asks for, records them, and refreshes the views.
//!
//! `tune` and `diagnose` are blocking code that asks a [`Runner`] for one trial after another, so
//! their algorithms are no part of the record. `explore` runs thousands of programs, several at
//! once, so it makes unrecorded [`attempts`] and resumes from a checkpoint.

pub mod attempts;
mod control_targets;
mod executor;
mod leaks;
mod other_drivers;
mod progress;
mod remembering;
pub mod repro;
mod setup;
mod status_line;

pub use control_targets::{CHECKER_LABEL, checker, targets_for_application};
pub use executor::{Ending, FolderExecutor, Options, drive};
pub use remembering::*;
pub use setup::{
    create, describe, differences, ensure_runnable, ensure_same_drivers, ensure_unchanged,
    library_of, open, targets_for_generated, with_other_targets,
};
pub use status_line::StatusLine;

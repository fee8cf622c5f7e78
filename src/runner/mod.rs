//! The one loop: next trial, run it, record it, refresh the views.

pub mod attempts;
mod drive;
mod leaks;
mod other_drivers;
mod progress;
pub mod repro;
mod setup;

pub use drive::{Ending, Options, drive};
pub use setup::{
    create, describe, differences, ensure_runnable, ensure_same_drivers, open, with_other_targets,
};

//! The one loop: next trial, run it, record it, refresh the views.

mod diagnose;
mod drive;
mod leaks;
mod other_drivers;
mod progress;
mod setup;

pub use diagnose::{Request, diagnose, is_diagnosis};
pub use drive::{Ending, Options, drive};
pub use setup::{create, describe, differences, ensure_same_drivers, open};

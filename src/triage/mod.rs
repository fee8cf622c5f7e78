//! From a failure to a finding: reproduce, minimise, confirm, try controls and other drivers, take
//! stacks, and write the bug report and the C.
//!
//! `diagnose` triages with the [`thorough`] budget, and `explore` with the [`quick`] one. Both count
//! only the failures that match one [`Signature`](crate::model::Signature), minimise anything that
//! is [`Reducible`], and end in a [`Finding`].

mod bisection;
mod controls;
pub mod diagnosis;
pub mod expect;
mod finding;
pub mod follows;
mod history;
pub mod quick;
mod reduce;
pub mod thorough;

pub use finding::{Example, Finding, ReproLimits};
pub use history::Probe;
pub use reduce::{Groups, Operations, Reducible};

/// Why a triage, or one of its steps, ends early.
#[derive(Debug)]
pub enum Stopped {
    /// The step has had its time, and the later ones go on.
    OutOfTime,
    OutOfBudget,
    Interrupted,
    /// Another attempt could freeze the machine or upset a GPU.
    Unsafe,
    /// What is left of the test has all that a known fault needs.
    Duplicate,
    /// It is no fault, for this reason.
    Unconfirmed(&'static str),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Stopped {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

//! From a failure to a finding: reproduce, minimise, confirm, try controls and other drivers, take
//! stacks, and write the bug report and the C.
//!
//! A [`Triage`] has the steps. It runs probes through a [`Prober`], counts only the failures that
//! match one [`Signature`](crate::model::Signature), and minimises anything that is [`Reducible`].
//! A budget says which steps run and how many attempts each gets: [`thorough`] for `diagnose`, and
//! [`quick`] for `explore`. Both end in a finding, which writes `bug-report.md` and `repro.c`.
//!
//! For the user's own program or kernel, `facts` gathers what the trials under the shim's controls
//! show, and `verdict` turns that into the blame.

mod bisection;
mod budget;
mod controls;
pub mod diagnosis;
pub mod expect;
mod facts;
mod finding;
pub mod follows;
mod history;
mod prober;
pub mod quick;
mod reduce;
mod site;
mod steps;
pub mod thorough;
pub mod verdict;

pub use finding::{Example, Finding, ReproLimits};
pub use history::Probe;
pub use prober::{Prober, Request, Step, Stopped};
pub use reduce::{Groups, Operations, RecordedCalls, Reducible};
pub use steps::{Checker, Scope, Triage};

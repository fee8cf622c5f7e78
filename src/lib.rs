//! clstress stresses OpenCL drivers from many host threads.
//!
//! The command line is the product; `docs/architecture.md` describes the modules.

mod analysis;
mod board;
mod cl;
mod cli;
mod compare;
mod files;
mod journal;
mod kinds;
mod model;
mod plan;
mod program;
mod recording;
mod report;
mod runner;
mod scenarios;
mod supervisor;
mod triage;
mod vitals;
mod worker;

pub use cli::main;

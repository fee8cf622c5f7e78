//! clstress stresses OpenCL drivers from many host threads.
//!
//! The command line is the product; `docs/architecture.md` describes the modules.

mod analysis;
mod board;
#[macro_use]
mod cl;
mod cli;
mod compare;
mod diagnose;
mod expect;
mod explore;
mod files;
mod foreign;
mod kinds;
mod language;
mod model;
mod plan;
mod record;
mod report;
mod runner;
mod scenarios;
mod supervisor;
mod triage;
mod tune;
mod vitals;
mod worker;

pub use cli::main;

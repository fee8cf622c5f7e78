//! clstress stresses OpenCL drivers from many host threads.
//!
//! The command line is the product; `docs/architecture.md` describes the modules.
#![allow(dead_code, unused_imports)]

mod analysis;
mod cli;
mod model;
mod report;

pub use cli::main;

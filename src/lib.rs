//! clstress stresses OpenCL drivers from many host threads.
//!
//! The command line is the product; `docs/architecture.md` describes the modules.
#![allow(dead_code, unused_imports)]

mod cli;
mod model;

pub use cli::main;

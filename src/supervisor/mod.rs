//! Starts a worker, watches it and names its outcome. It never loads OpenCL.
//!
//! A worker is this executable again. It has its own process group (a job object on Windows), follows
//! the supervisor's stop and continue, dies with it, and dumps no core.

mod application;
mod checker;
mod choice;
mod controls;
mod debugger;
mod driver;
mod facts;
#[cfg_attr(not(target_os = "linux"), path = "no_fork_server.rs")]
mod fork_server;
mod interrupt;
mod limits;
mod machine;
mod measures;
mod naming;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod output;
mod priority;
mod process;
mod program;
mod sampler;
mod sanitizer;
#[cfg(target_os = "linux")]
mod sanitizer_runtime;
mod stall;
mod survey;
mod thread_states;
mod trial;
pub mod variables;
mod watch;
mod worker_command;
mod workers;

pub use application::{HAS_SHIM, ensure_begun_here, ensure_watchable};
pub use checker::report_in;
pub use choice::{can_hide_drivers, ensure_distinct_drivers};
pub use debugger::has_debugger;
pub use driver::{
    drivers_loaded_for, environment, installed as installed_drivers, resolve_icd, together,
};
pub use facts::Death;
pub use fork_server::ForkServer;
pub use interrupt::{catch_interrupts, is_interrupted};
pub use limits::host_limits;
pub use machine::{free_memory_bytes, host_name, machine};
pub use os::boot_id;
pub use output::last_line;
pub use program::{Ran, run_program};
pub use sanitizer::{sanitizer_of, set_options as set_sanitizer_options};
pub use survey::survey;
pub use trial::{Observed, OnTick, run_attempt, run_batch, run_trial};

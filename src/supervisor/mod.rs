//! Starts a worker, watches it and names its outcome. It never loads OpenCL.

mod debugger;
mod driver;
mod facts;
mod interrupt;
mod machine;
mod naming;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod output;
mod process;
mod program;
mod sampler;
mod stall;
mod survey;
mod trial;
mod watch;

pub use driver::{environment, resolve_icd};
pub use facts::Death;
pub use interrupt::{catch_interrupts, is_interrupted};
pub use machine::{free_memory_bytes, host_name, machine, open_files_limit};
pub use os::boot_id;
pub use output::last_line;
pub use program::{Ran, run_program};
pub use survey::survey;
pub use trial::{Observed, OnTick, run_trial};

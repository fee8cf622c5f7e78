//! What a process holds, as the OS tells it. A supervisor and its worker both ask.
//!
//! `of_process` is cheap enough to ask many times in a window. `of_this_process` tells more, and
//! `at_fault` what a `ulimit` bounds.

#[cfg(target_os = "linux")]
mod drm;
mod nvml;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(target_os = "linux", windows)), path = "unknown.rs")]
mod os;

pub use nvml::Nvml;
pub use os::*;

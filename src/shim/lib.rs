//! The shim: the library that stands in for `libOpenCL.so.1` inside a watched application.
//!
//! It forwards every call to the real loader, notes it on the board, and checks it against the
//! rules. It is a crate of its own without dependencies, which `build.rs` compiles. Because it runs
//! in somebody else's process, it never panics or prints, and its threads share no lock,
//! except under the [`controls`] of `diagnose` and in the [`recorder`].
//! Every call passes through [`intercept::intercept`].
#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#![allow(unsafe_code)]

#[path = "../board"]
mod board {
    pub mod application;
    #[allow(dead_code, reason = "only the supervisor reads")]
    pub mod cells;
    pub mod controls;
    pub mod counter;
    pub mod stream;
}
#[path = "../model"]
mod model {
    pub mod opencl;
    pub mod rows;
}

mod attach;
mod call;
mod callbacks;
mod controls;
mod crash;
mod device;
pub mod exports;
mod extensions;
mod intercept;
mod loader;
mod place;
mod recorder;
mod rules;
mod startup;
mod sys;
mod table;
mod thread;
mod thunks;

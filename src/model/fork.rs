//! What the supervisor and a fork server say to each other, one message for each request.

use serde::{Deserialize, Serialize};

/// After [`WORKER_ARGUMENT`](super::WORKER_ARGUMENT), and before the path of the driver's library.
pub const FORK_SERVER_ARGUMENT: &str = "fork-server";

/// No message is longer.
pub const MESSAGE_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Comes with two file descriptors: the worker's board, and the pipe for its output.
    Fork,
    /// Does not reap, so that the worker's id stays taken.
    Look(u32),
    Reap(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    /// Comes unasked, once the library is loaded.
    Ready,
    Forked(u32),
    Refused,
    Running,
    Stopped,
    Exited,
    /// With the status that `wait` gave.
    Reaped(i32),
}

//! What a control of `diagnose` asks of the shim, and what the shim then sees.
//!
//! The shim includes this file with `#[path]`.
#![allow(dead_code, reason = "the shim and the supervisor each use a part")]

use std::sync::atomic::{AtomicU32, AtomicU64};

use super::cells::Bytes;

/// A longer name of a kernel is cut.
pub const NAME_BYTES: usize = 200;
const KERNELS: usize = 1024;

/// A kernel's name as the board keeps it.
pub fn cut(name: &str) -> &str {
    name.get(..NAME_BYTES).unwrap_or(name)
}

#[repr(C, align(128))]
pub struct ControlCells {
    /// Flags that are written before the process starts. Any of the others needs this one.
    pub is_active: AtomicU32,
    pub locks: AtomicU32,
    pub finishes: AtomicU32,
    pub pads: AtomicU32,
    /// The answer to `CL_DEVICE_VENDOR`, unless it is empty.
    pub vendor: Bytes<256>,
    /// Flags that the shim raises. Two threads were inside the driver despite the lock.
    pub was_lock_taken_over: AtomicU32,
    /// A kernel may have had memory without a guard.
    pub has_unguarded_memory: AtomicU32,
    /// A kernel that was launched is not among `kernels`.
    pub has_unnamed_kernel: AtomicU32,
    pub gave_wild_mapping: AtomicU32,
    pub overrun: OverrunCells,
    pub kernels: [KernelCells; KERNELS],
}

/// All kernels of one name.
#[repr(C)]
pub struct KernelCells {
    /// A hash of the name, and 0 while the cells are free.
    pub key: AtomicU64,
    /// The launches whose call has not returned.
    pub running: AtomicU32,
    pub name: Bytes<NAME_BYTES>,
}

/// The first guard that a kernel changed.
#[repr(C)]
pub struct OverrunCells {
    pub is_taken: AtomicU32,
    pub buffer_bytes: AtomicU64,
    /// Of the first changed byte, from the start of the buffer.
    pub offset: AtomicU64,
    /// Written last.
    pub kernel_key: AtomicU64,
}

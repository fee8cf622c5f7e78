//! How a worker ends when it does not end well.
#![allow(unsafe_code)]

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::sync::atomic::Ordering::Relaxed;

pub use os::{die_with_supervisor, leave_now, watch_for_crashes};

/// Notes what the process holds as it ends, which may be all that a limit allows.
extern "C" fn note_use() {
    if let Some(slot) = crate::cl::slot_or_drivers() {
        slot.header.note_use(&crate::vitals::at_fault());
    }
}

/// Notes that the calling thread is the one that crashed. Safe in a signal handler.
fn note_dying_thread() {
    if let Some(slot) = crate::cl::slot_or_drivers() {
        let _ = slot.header.dying_slot.compare_exchange(0, slot.index as u32 + 1, Relaxed, Relaxed);
    }
    note_use();
}

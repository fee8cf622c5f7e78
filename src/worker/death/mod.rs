//! How a worker ends when it does not end well.
#![allow(unsafe_code)]

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use os::{die_with_supervisor, leave_now, watch_for_crashes};

static WANTS_BACKTRACE: AtomicBool = AtomicBool::new(false);

/// For a crash that may never come again, and so cannot wait for a debugger.
pub fn print_backtrace_at_crash() {
    // The first use loads the unwinder, which a signal handler must not do.
    backtrace(false);
    WANTS_BACKTRACE.store(true, Relaxed);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn backtrace(prints: bool) {
    use crate::model::BACKTRACE_BEGINS;
    let mut frames = [std::ptr::null_mut(); 24];
    // SAFETY: each pointer goes with its length. None of these calls allocates after the first use.
    unsafe {
        let count = libc::backtrace(frames.as_mut_ptr(), frames.len() as libc::c_int);
        if prints {
            libc::write(
                libc::STDERR_FILENO,
                BACKTRACE_BEGINS.as_ptr().cast(),
                BACKTRACE_BEGINS.len(),
            );
            libc::backtrace_symbols_fd(frames.as_ptr(), count, libc::STDERR_FILENO);
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn backtrace(_prints: bool) {}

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
    if WANTS_BACKTRACE.swap(false, Relaxed) {
        backtrace(true);
    }
}

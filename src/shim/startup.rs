//! The calls in which a driver starts a part of itself, and installs handlers for exits and aborts.
//!
//! Drivers hang and crash in their exit handlers too, so those are shown as a call. Exit handlers run
//! in reverse order: two of ours, registered just before and just after such a call, enclose what
//! that call registered and none of the application's.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::board::cells::add;
use crate::call::Call;
use crate::model::opencl::EXIT_NUMBER;
use crate::table::Function;
use crate::thread::Thread;
use crate::{attach, crash, sys};

const STARTERS: [Function; 5] = [
    Function::clGetPlatformIDs,
    Function::clGetDeviceIDs,
    Function::clCreateContext,
    Function::clCreateContextFromType,
    Function::clBuildProgram,
];

/// A process's first call of one of [`STARTERS`].
pub struct Starting {
    saw_aborts: bool,
}

#[inline(always)]
pub fn before(call: &Call) -> Option<Starting> {
    static WAS_CALLED: [AtomicU32; STARTERS.len()] = [const { AtomicU32::new(0) }; _];
    let starter = STARTERS.iter().position(|&starter| starter == call.function)?;
    attach::raise(&WAS_CALLED[starter]).then(|| {
        at_exit(0);
        Starting { saw_aborts: crash::sees_aborts() }
    })
}

#[inline(always)]
pub fn after(starting: Option<Starting>) {
    let Some(Starting { saw_aborts }) = starting else { return };
    at_exit(EXIT_NUMBER);
    if saw_aborts {
        crash::take_aborts_back();
    }
}

fn at_exit(call: u32) {
    extern "C" fn show(call: usize) {
        if let Some(slot) = Thread::current().and_then(|thread| thread.slot) {
            add(&slot.cells.activity.progress, 1);
            slot.cells.activity.call.store(call as u32, Relaxed);
        }
    }
    // SAFETY: the handler may run at any time, and the shim is never unloaded.
    unsafe { sys::__cxa_atexit(show, call as usize, 0) };
}

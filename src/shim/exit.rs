//! Shows the driver's exit handlers as a call, since drivers hang and crash there too.
//!
//! Exit handlers run in reverse order. So two of ours, registered just before and just after a call
//! that starts a part of the driver, enclose what that call registered and none of the application's.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::board::cells::add;
use crate::call::Call;
use crate::model::opencl::EXIT_NUMBER;
use crate::table::Function;
use crate::thread::Thread;
use crate::{attach, sys};

const STARTERS: [Function; 5] = [
    Function::clGetPlatformIDs,
    Function::clGetDeviceIDs,
    Function::clCreateContext,
    Function::clCreateContextFromType,
    Function::clBuildProgram,
];

/// Tells whether [`after`] must follow the call.
#[inline]
pub fn before(call: &Call) -> bool {
    static WAS_CALLED: [AtomicU32; STARTERS.len()] = [const { AtomicU32::new(0) }; _];
    let starter = STARTERS.iter().position(|&starter| starter == call.function);
    let is_first = starter.is_some_and(|starter| attach::raise(&WAS_CALLED[starter]));
    if is_first {
        at_exit(0);
    }
    is_first
}

#[inline]
pub fn after(is_first: bool) {
    if is_first {
        at_exit(EXIT_NUMBER);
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

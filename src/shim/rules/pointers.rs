//! A handle or a transfer's host memory that points to no memory, on which a sound driver crashes.
//!
//! Each look is a system call, so only the trials of `diagnose`'s controls make them.

use super::mistakes;
use crate::board::application::Rule;
use crate::call::Call;
use crate::model::opencl::Role;
use crate::sys;
use crate::table::Function;
use crate::thread::Thread;

#[cold]
pub fn before(call: &Call, thread: Thread) {
    // Behind a loader every handle is a pointer. A vendor's own library may use numbers.
    let are_pointers = call.signature.roles.first().is_some_and(|role| role.is_object())
        && sys::is_mapped(call.word(0));
    let mut is_wild = false;
    call.for_each_object(|role, handle| {
        is_wild |= are_pointers && role != Role::Svm && handle != 0 && !sys::is_mapped(handle);
    });
    let bytes = match call.function {
        Function::clEnqueueReadBuffer | Function::clEnqueueWriteBuffer => call.word(4),
        Function::clEnqueueReadImage | Function::clEnqueueWriteImage => 1,
        _ => 0,
    };
    let start = call.argument(Role::Address);
    if bytes > 0 && start != 0 {
        is_wild |= !sys::is_mapped(start) || !sys::is_mapped(start.saturating_add(bytes - 1));
    }
    if is_wild {
        mistakes::report(Rule::WildPointer, call, thread, None);
    }
}

//! The one place before and after each call.

use crate::call::Call;
use crate::thread::Thread;
use crate::{callbacks, controls, crash, device, extensions, rules, startup};

/// Makes the call, and gives what the application gets.
#[inline(never)]
pub fn intercept(mut call: Call) -> usize {
    let Some(thread) = Thread::current() else { return call.make().value };

    crash::watch(thread.board, call.caller);
    let _lock = controls::lock(&call, &thread.board.controls);
    let starting = startup::before(&call);
    let checked = rules::before(&call, thread);
    callbacks::wrap(&mut call, thread);

    let entered = thread.enter(&call);
    let reply = controls::make(&mut call, &thread.board.controls);
    thread.leave(entered, &call, reply);

    rules::after(&call, thread, checked, reply);
    startup::after(starting);
    device::note(&call, thread.board, reply);
    extensions::wrap(&call, thread.board, reply)
}

//! The one place before and after each call.

use crate::call::Call;
use crate::thread::Thread;
use crate::{callbacks, controls, crash, device, extensions, rules, startup};

/// Makes the call, and gives what the application gets.
///
/// A frequent function gets its own copy, from which the compiler drops all that does not concern it.
/// A GPU's driver evicts the shim's code from the CPU's caches in every call, so the length counts.
/// It works only while no function that is not inlined gets a reference to `call`.
#[inline(always)]
pub fn intercept(call: Call) -> usize {
    match Thread::current() {
        Some(thread) if call.function.is_frequent() && !controls::are_active(thread) => {
            around(call, thread, false)
        }
        thread => intercept_any(call, thread),
    }
}

#[inline(never)]
fn intercept_any(mut call: Call, thread: Option<Thread>) -> usize {
    match thread {
        Some(thread) => around(call, thread, controls::are_active(thread)),
        None => call.make().value,
    }
}

#[inline(always)]
fn around(mut call: Call, thread: Thread, is_controlled: bool) -> usize {
    let cells = &thread.board.controls;
    crash::watch(thread.board, call.caller);
    let _lock = is_controlled.then(|| controls::lock(&call, cells));
    let starting = startup::before(&call);
    let checked = rules::before(&call, thread, is_controlled);
    callbacks::wrap(&mut call, thread);

    let entered = thread.enter(&call);
    let reply = if is_controlled { controls::make(&mut call, cells) } else { call.make() };
    thread.leave(entered, &call, reply);

    rules::after(&call, thread, checked, reply);
    startup::after(starting);
    device::note(&call, thread.board, reply);
    extensions::wrap(&call, thread.board, reply)
}

//! The one place before and after each call.

use crate::call::Call;
use crate::thread::Thread;
use crate::{callbacks, controls, crash, device, extensions, recorder, rules, startup};

/// Makes the call, and gives what the application gets.
///
/// A frequent function gets its own copy, from which the compiler drops all that does not concern it.
/// A GPU's driver evicts the shim's code from the CPU's caches in every call, so the length counts.
/// It works only while no function that is not inlined gets a reference to `call`.
#[inline(always)]
pub fn intercept(call: Call) -> usize {
    match Thread::current() {
        Some(thread) if call.function.is_frequent() && thread.is_plain => {
            around(call, thread, false, false)
        }
        thread => intercept_any(call, thread),
    }
}

#[inline(never)]
fn intercept_any(mut call: Call, thread: Option<Thread>) -> usize {
    match thread {
        Some(thread) => around(call, thread, controls::are_active(thread), recorder::is_on(thread)),
        None => call.make().value,
    }
}

#[inline(always)]
fn around(mut call: Call, thread: Thread, is_controlled: bool, is_recorded: bool) -> usize {
    let cells = &thread.board.controls;
    crash::watch(thread.board, call.caller);
    let _lock = is_controlled.then(|| controls::lock(&call, cells));
    let starting = startup::before(&call);
    let checked = rules::before(&call, thread, is_controlled);
    let number = is_recorded.then(|| recorder::begin(&call, thread));
    callbacks::wrap(&mut call, thread);

    let entered = thread.enter(&call);
    let (reply, listed) = match (is_controlled, is_recorded) {
        (true, _) => (controls::make(&mut call, cells), 0),
        (_, true) => recorder::make(&mut call),
        _ => (call.make(), 0),
    };
    thread.leave(entered, &call, reply);

    rules::after(&call, thread, checked, reply);
    if let Some(number) = number {
        recorder::end(&call, thread, number, (reply, listed));
    }
    startup::after(starting);
    device::note(&call, thread.board, reply);
    extensions::wrap(&call, thread.board, reply)
}

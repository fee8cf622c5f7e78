//! Checks each call for the mistakes that look like a race in the driver.
//!
//! The shim sees none of the application's mutexes, and its tables have a fixed size. So a rule
//! reports only what is certain, and what it has forgotten convicts nobody. State that permits a
//! call is written before the driver gets the call that causes it, and state that forbids one after.

mod arguments;
mod handles;
mod kernels;
mod lifetimes;
mod mappings;
mod mistakes;
mod pointers;
mod queues;
mod transfers;
mod user_events;

use std::sync::atomic::Ordering::Relaxed;

use crate::board::application::Rule;
use crate::call::{Call, Reply};
use crate::table::Function;
use crate::thread::Thread;
use crate::{attach, callbacks};
pub use queues::is_in_order;

/// What [`before`] leaves for [`after`].
pub struct Checked {
    kernel: Option<kernels::Use>,
    /// `None` where objects cannot be followed.
    followed: Option<(transfers::Begun, user_events::Begun)>,
}

#[inline(always)]
pub fn before(call: &Call, thread: Thread, is_controlled: bool) -> Checked {
    if call.function == Function::Extension {
        attach::raise(&thread.board.has_used_extension);
    }
    if is_controlled {
        pointers::before(call, thread);
    }
    let blocks = call.waits() || call.function.compiles() && !call.has_callback();
    if blocks && callbacks::is_inside() {
        mistakes::report(Rule::BlockingInCallback, call, thread, None);
    }
    // An extension's function may create any object, map any memory and order any commands.
    let can_follow = thread.board.has_used_extension.load(Relaxed) == 0;
    let followed = if can_follow {
        lifetimes::before(call, thread);
        mappings::before(call, thread);
        let gate = user_events::before(call, thread);
        Some((transfers::before(call, thread, gate.possible), gate))
    } else {
        None
    };
    Checked { kernel: kernels::before(call, thread), followed }
}

#[inline(always)]
pub fn after(call: &Call, thread: Thread, Checked { kernel, followed }: Checked, reply: Reply) {
    kernels::after(call, kernel, reply);
    let Some((transfer, gate)) = followed else { return };
    lifetimes::after(call, reply);
    mappings::after(call, reply);
    queues::after(call, reply);
    transfers::after(call, thread, transfer, reply);
    user_events::after(call, thread, gate, reply);
}

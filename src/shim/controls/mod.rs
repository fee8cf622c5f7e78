//! What `diagnose` changes around an application's calls. A plain watch has none of it.
//!
//! Unlike the rest of the shim, the controls may take locks and allocate.

mod driver;
mod launches;
mod lock;
mod mappings;
mod padding;
mod user_events;
mod vendor;

use std::sync::atomic::Ordering::Relaxed;

use crate::board::controls::ControlCells;
use crate::call::{Call, Reply};
use crate::callbacks;
use crate::model::opencl::{Kind, Role};
use crate::thread::Thread;

/// The lock, if the trial asks for one, until the value is dropped.
#[inline]
pub fn lock(call: &Call, cells: &ControlCells) -> Option<lock::Held> {
    (cells.locks.load(Relaxed) != 0).then(|| lock::take(call, cells))?
}

#[inline]
pub fn are_active(thread: Thread) -> bool {
    thread.board.controls.is_active.load(Relaxed) != 0
}

/// Makes the real call, with the controls that the trial asks for.
#[cold]
pub fn make(call: &mut Call, cells: &ControlCells) -> Reply {
    let (pads, finishes) = (cells.pads.load(Relaxed) != 0, cells.finishes.load(Relaxed) != 0);
    let queue = call.argument(Role::Queue);
    // The thread that would wait may be the one that has to set the event.
    let may_wait = || !callbacks::is_inside() && !user_events::is_any_unset();
    let launches = call.function.launches();
    let guards = (launches && pads).then(|| padding::intact_guards(call, cells, may_wait()));
    let launch = launches.then(|| launches::begin(call, cells)).flatten();

    let reply = match vendor::answer(call, cells) {
        Some(reply) => reply,
        None if pads => padding::make(call, cells),
        None => call.make(),
    };
    user_events::count(call, reply);
    mappings::check(call, cells, reply);

    let is_command = call.signature.kind == Kind::Enqueues && reply.status == 0;
    let has_ended =
        is_command && (finishes || guards.is_some()) && may_wait() && driver::finish(queue);
    if let Some(launch) = launch {
        if let Some(guards) = guards.filter(|_| has_ended) {
            padding::check(&guards, queue, launch, cells);
        }
        launch.running.fetch_sub(1, Relaxed);
    }
    reply
}

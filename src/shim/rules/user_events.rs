//! Notes when a call waits for a user event that is not set. If the call then hangs, and the event
//! is still not set, the supervisor knows that the driver is waiting for the application.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::handles::Handles;
use super::mistakes::Origin;
use super::queues;
use crate::attach;
use crate::call::{Call, Reply};
use crate::model::opencl::{Kind, Role};
use crate::table::Function;
use crate::thread::Thread;

static HAS_USER_EVENTS: AtomicU32 = AtomicU32::new(0);
/// The number of a user event that each event or queue cannot complete without.
static OF_EVENTS: Handles = Handles::new();
static OF_QUEUES: Handles = Handles::new();

/// The numbers of unset user events.
#[derive(Default)]
pub struct Begun {
    /// One that the call's command, or its wait, is surely behind.
    awaited: Option<u16>,
    /// That, or one that any earlier command of its queue is behind.
    pub possible: Option<u16>,
}

#[inline(always)]
pub fn before(call: &Call, thread: Thread) -> Begun {
    if HAS_USER_EVENTS.load(Relaxed) == 0 {
        return Begun::default();
    }
    let user_events = &thread.board.user_events;
    if call.function == Function::clSetUserEventStatus {
        OF_EVENTS.get(call.word(0)).inspect(|&number| user_events.set(number));
    }
    if !matches!(call.signature.kind, Kind::Enqueues | Kind::Waits) {
        return Begun::default();
    }
    let mut awaited = None;
    call.for_each_object(
        #[inline(always)]
        |role, handle| {
            let follows_queue =
                || call.function == Function::clFinish || queues::is_in_order(handle) == Some(true);
            let number = match role {
                Role::Event => OF_EVENTS.get(handle),
                Role::Queue if follows_queue() => OF_QUEUES.get(handle),
                _ => None,
            };
            awaited = awaited.or(number.filter(|&number| user_events.is_unset(number)));
        },
    );
    if let (Some(number), Some(slot), true) = (awaited, thread.slot, call.waits()) {
        Origin::of(call, thread).store(&slot.history.gated_call);
        slot.cells.awaited_user_event.store(number.into(), Relaxed);
    }
    let of_queue = OF_QUEUES.get(call.argument(Role::Queue));
    Begun { awaited, possible: awaited.or(of_queue.filter(|&number| user_events.is_unset(number))) }
}

#[inline(always)]
pub fn after(call: &Call, thread: Thread, Begun { awaited, .. }: Begun, reply: Reply) {
    if call.function == Function::clCreateUserEvent && reply.status == 0 {
        attach::raise(&HAS_USER_EVENTS);
        return OF_EVENTS.set(reply.value, thread.board.user_events.create());
    }
    if HAS_USER_EVENTS.load(Relaxed) == 0 {
        return;
    }
    if let Some(slot) = thread.slot.filter(|_| call.waits()) {
        slot.cells.awaited_user_event.store(0, Relaxed);
    }
    // The driver may give out a handle again.
    match (call.signature.result, call.signature.kind) {
        _ if reply.status != 0 => {}
        (Role::Event, _) => OF_EVENTS.forget(reply.value),
        (Role::Queue, _) => OF_QUEUES.forget(reply.value),
        (_, Kind::Enqueues) => {
            call.event_made().inspect(|&event| OF_EVENTS.set(event, awaited.unwrap_or(0)));
            awaited.inspect(|&number| OF_QUEUES.set(call.word(0), number));
        }
        _ => {}
    }
}

//! Runs the application's callbacks through thunks, so that the rules know when a thread is in one.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use crate::board::cells::add;
use crate::call::Call;
use crate::recorder;
use crate::table::Function;
use crate::thread::Thread;
use crate::thunks::{Targets, thunk_at};

static OF_EVENTS: Targets = Targets::new();
static OF_DESTRUCTORS: Targets = Targets::new();

thread_local! {
    /// The object that the driver passed to the callback that this thread is running.
    static OBJECT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Whether this thread is in a callback of an event, or of a memory object's destruction.
#[inline(always)]
pub fn is_inside() -> bool {
    OBJECT.get().is_some()
}

/// Whether the driver keeps this object alive for the callback that this thread is running.
pub fn is_lent(object: usize) -> bool {
    OBJECT.get() == Some(object)
}

/// Whether the call registers a callback that [`is_inside`] will know of.
#[inline(always)]
pub fn can_wrap(call: &Call) -> bool {
    stand_in(call).is_some()
}

#[inline(always)]
pub fn wrap(call: &mut Call, thread: Thread) {
    let Some((position, thunk)) = stand_in(call) else { return };
    // SAFETY: the thunk has the callback's type, and calls it with the same arguments.
    unsafe { call.replace(position, thunk) };
    if let (Function::clSetEventCallback, Some(slot)) = (call.function, thread.slot) {
        add(&slot.cells.callbacks_set, 1);
    }
}

/// The position of the call's callback, and its thunk.
#[inline(always)]
fn stand_in(call: &Call) -> Option<(usize, usize)> {
    let position = call.signature.callback.filter(|_| call.has_callback())?;
    let thunk = match call.function {
        Function::clSetEventCallback => {
            let place = OF_EVENTS.place(call.word(position))?;
            thunk_at!(event_thunk, place)
        }
        Function::clSetMemObjectDestructorCallback => {
            let place = OF_DESTRUCTORS.place(call.word(position))?;
            thunk_at!(destructor_thunk, place)
        }
        _ => return None,
    };
    Some((position, thunk))
}

unsafe extern "C" fn event_thunk<const ROW: usize, const COLUMN: usize>(
    event: usize,
    status: i32,
    user_data: usize,
) {
    // SAFETY: the application registered this function for an event.
    unsafe { run_for_event(OF_EVENTS.at(ROW, COLUMN), event, status, user_data) }
}

unsafe extern "C" fn destructor_thunk<const ROW: usize, const COLUMN: usize>(
    mem: usize,
    user_data: usize,
) {
    // SAFETY: the application registered this function for a memory object.
    unsafe { run_destructor(OF_DESTRUCTORS.at(ROW, COLUMN), mem, user_data) }
}

#[inline(never)]
unsafe fn run_for_event(target: usize, event: usize, status: i32, user_data: usize) {
    type Callback = unsafe extern "C" fn(usize, i32, usize);
    // SAFETY: the caller gives a function of this type.
    inside(event, Some([event as u64, user_data as u64, status as u64]), || unsafe {
        std::mem::transmute::<usize, Callback>(target)(event, status, user_data)
    });
    if let Some(slot) = Thread::current().and_then(|thread| thread.slot) {
        add(&slot.cells.callbacks_done, 1);
    }
}

#[inline(never)]
unsafe fn run_destructor(target: usize, mem: usize, user_data: usize) {
    type Callback = unsafe extern "C" fn(usize, usize);
    // SAFETY: the caller gives a function of this type.
    inside(mem, None, || unsafe { std::mem::transmute::<usize, Callback>(target)(mem, user_data) });
}

fn inside(object: usize, of_event: Option<[u64; 3]>, callback: impl FnOnce()) {
    let slot = Thread::current().and_then(|thread| thread.slot);
    let depth = slot.map(|slot| &slot.cells.callback_depth);
    let outer = OBJECT.replace(Some(object));
    depth.inspect(|depth| depth.store(depth.load(Relaxed) + 1, Relaxed));
    recorder::in_callback(of_event, callback);
    depth.inspect(|depth| depth.store(depth.load(Relaxed).saturating_sub(1), Relaxed));
    OBJECT.set(outer);
}

//! One lock around every call of a process.
//!
//! A blocking call holds it too, since some drivers run their commands there. But that call may wait
//! for the very thread or callback that wants the lock, which then takes it over.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::user_events;
use crate::board::controls::ControlCells;
use crate::call::Call;
use crate::{attach, callbacks, sys};

/// A process that uses no more than [`IDLE_CPU`] in this time, within one call, is deadlocked.
const PATIENCE: Duration = Duration::from_secs(1);
const IDLE_CPU: Duration = Duration::from_millis(10);

struct State {
    /// Counts the times that the lock was taken.
    turn: u64,
    is_held: bool,
    holder_blocks: bool,
}

static STATE: Mutex<State> = Mutex::new(State { turn: 0, is_held: false, holder_blocks: false });
static CHANGED: Condvar = Condvar::new();

thread_local! {
    /// A driver may run a callback inside a call, on the same thread.
    static IS_HOLDING: Cell<bool> = const { Cell::new(false) };
}

pub struct Held {
    turn: u64,
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `None` if this thread has it already.
pub fn take(call: &Call, cells: &ControlCells) -> Option<Held> {
    if IS_HOLDING.replace(true) {
        return None;
    }
    let mut state = state();
    let mut last_look = None;
    while state.is_held {
        let may_be_awaited = callbacks::is_inside() || user_events::is_any_unset();
        if state.holder_blocks && may_be_awaited || is_deadlocked(state.turn, &mut last_look) {
            attach::raise(&cells.was_lock_taken_over);
            break;
        }
        state = CHANGED.wait_timeout(state, PATIENCE).unwrap_or_else(PoisonError::into_inner).0;
    }
    *state = State { turn: state.turn + 1, is_held: true, holder_blocks: call.waits() };
    if state.holder_blocks {
        CHANGED.notify_all();
    }
    Some(Held { turn: state.turn })
}

struct Look {
    turn: u64,
    at: Instant,
    cpu: Duration,
}

fn is_deadlocked(turn: u64, last_look: &mut Option<Look>) -> bool {
    let earlier = last_look.as_ref().filter(|look| look.turn == turn);
    if earlier.is_some_and(|look| look.at.elapsed() < PATIENCE) {
        return false;
    }
    let cpu = Duration::from_nanos(sys::process_cpu_ns());
    let is_idle = earlier.is_some_and(|look| cpu.saturating_sub(look.cpu) <= IDLE_CPU);
    *last_look = Some(Look { turn, at: Instant::now(), cpu });
    is_idle
}

impl Drop for Held {
    fn drop(&mut self) {
        IS_HOLDING.set(false);
        let mut state = state();
        if state.turn == self.turn {
            state.is_held = false;
            CHANGED.notify_one();
        }
    }
}

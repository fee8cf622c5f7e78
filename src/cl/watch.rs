//! Ties each thread to its slot, so that every call it makes shows on the board.

use std::cell::Cell;
use std::sync::{Mutex, OnceLock};

use super::sanitizer;
use crate::board::{Board, Call, Slot};
use crate::model::Phase;

static BOARD: OnceLock<&'static Board> = OnceLock::new();
static GLOBAL_LOCK: OnceLock<Mutex<()>> = OnceLock::new();

thread_local! {
    // Having no destructor, it stays usable in other destructors and in signal handlers.
    static SLOT: Cell<Option<Slot<'static>>> = const { Cell::new(None) };
}

/// Makes `board` this process's, and gives the calling thread the main slot.
pub fn attach(board: &'static Board) {
    BOARD.get_or_init(|| board);
    use_slot(board.main_slot());
}

pub(super) fn board() -> Option<&'static Board> {
    BOARD.get().copied()
}

pub fn use_slot(slot: Slot<'static>) {
    SLOT.set(Some(slot));
}

/// `None` on a thread that is not ours.
pub fn current_slot() -> Option<Slot<'static>> {
    SLOT.get()
}

/// The slot of a short-lived thread of the stress thread that has the slot `owner`.
pub fn short_lived_slot(owner: usize, number: usize) -> Slot<'static> {
    board().expect("a worker has a board").short_lived_slot(owner, number)
}

/// Whether every stress thread has completed a cycle.
pub fn is_warm() -> bool {
    board().is_some_and(|board| board.header().is_warm())
}

/// The slot that takes the calling thread's faults.
pub fn slot_or_drivers() -> Option<Slot<'static>> {
    current_slot().or_else(|| board().map(Board::drivers_slot))
}

/// From now on, only one of our threads at a time is inside the driver.
pub fn lock_every_call() {
    GLOBAL_LOCK.get_or_init(Mutex::default);
}

/// Runs `body`, which enters somebody else's code as `call`.
#[inline]
pub fn noted<T>(call: Call, body: impl FnOnce() -> T) -> T {
    let Some(slot) = current_slot() else { return body() };
    if call.makes_memory() && slot.header.phase() > Phase::Setup {
        super::expect_first_uses(u64::MAX);
    }
    // A callback's calls must not wait for the lock: its holder may be waiting for the callback.
    let outermost = || matches!(slot.call(), None | Some(Call::ThreadExit));
    let turn = GLOBAL_LOCK.get().filter(|_| outermost()).map(|lock| (lock, lock.lock()));
    turn.iter().for_each(|(lock, _)| sanitizer::acquire(*lock));
    let result = slot.during(call, body);
    turn.iter().for_each(|(lock, _)| sanitizer::release(*lock));
    result
}

/// Runs `body`, which goes through a pointer of the driver's.
pub fn using_mapping<T>(body: impl FnOnce() -> T) -> T {
    match current_slot() {
        Some(slot) => slot.during(Call::Mapping, body),
        None => body(),
    }
}

/// Runs `body`, a build or a first launch, under the build timeout.
pub fn patiently<T>(body: impl FnOnce() -> T) -> T {
    match current_slot() {
        Some(slot) => slot.patiently(body),
        None => body(),
    }
}

//! Ties each thread to its seat, so that every call it makes shows on the board.

use std::cell::Cell;
use std::sync::{Mutex, OnceLock};

use crate::board::{Board, Call, Seat};

static BOARD: OnceLock<&'static Board> = OnceLock::new();
static GLOBAL_LOCK: OnceLock<Mutex<()>> = OnceLock::new();

thread_local! {
    // Having no destructor, it stays usable in other destructors and in signal handlers.
    static SEAT: Cell<Option<Seat<'static>>> = const { Cell::new(None) };
}

/// Makes `board` this process's, and seats the calling thread as the main one.
pub fn attach(board: &'static Board) {
    BOARD.get_or_init(|| board);
    take_seat(board.main_seat());
}

pub(super) fn board() -> Option<&'static Board> {
    BOARD.get().copied()
}

pub fn take_seat(seat: Seat<'static>) {
    SEAT.set(Some(seat));
}

/// `None` on a thread that is not ours.
pub fn current_seat() -> Option<Seat<'static>> {
    SEAT.get()
}

/// The seat that takes the calling thread's faults.
pub fn seat_or_guest() -> Option<Seat<'static>> {
    current_seat().or_else(|| board().map(Board::guest_seat))
}

/// From now on, only one of our threads at a time is inside the driver.
pub fn lock_every_call() {
    GLOBAL_LOCK.get_or_init(Mutex::default);
}

/// Runs `body`, which enters somebody else's code as `call`.
#[inline]
pub(super) fn noted<T>(call: Call, body: impl FnOnce() -> T) -> T {
    let Some(seat) = current_seat() else { return body() };
    // A callback's calls must not wait for the lock: its holder may be waiting for the callback.
    let outermost = || matches!(seat.call(), None | Some(Call::ThreadExit));
    let _turn = GLOBAL_LOCK.get().filter(|_| outermost()).map(Mutex::lock);
    seat.during(call, body)
}

/// Runs `body`, a build or a first launch, under the build timeout.
pub fn patiently<T>(body: impl FnOnce() -> T) -> T {
    match current_seat() {
        Some(seat) => seat.patiently(body),
        None => body(),
    }
}

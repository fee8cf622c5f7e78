//! Writes a broken rule on the board.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use crate::board::application::{CallCells, Rule};
use crate::call::Call;
use crate::place;
use crate::thread::Thread;

/// Which thread made a call, and where.
#[derive(Clone, Copy)]
pub struct Origin {
    pub call: u32,
    pub thread_id: u32,
    pub caller: usize,
}

impl Origin {
    #[inline(always)]
    pub fn of(call: &Call, thread: Thread) -> Self {
        Self { call: call.function as u32, thread_id: thread.id, caller: call.caller }
    }

    pub fn store(self, cells: &CallCells) {
        cells.call.store(self.call, Relaxed);
        cells.thread_id.store(self.thread_id, Relaxed);
        if cells.place.address.load(Relaxed) != self.caller as u64 {
            place::store(&cells.place, self.caller);
        }
    }
}

/// An [`Origin`] that a later mistake may name. It describes a mistake, and never decides one.
pub struct SavedOrigin {
    call: AtomicU32,
    thread_id: AtomicU32,
    caller: AtomicUsize,
}

impl SavedOrigin {
    pub const fn new() -> Self {
        Self { call: AtomicU32::new(0), thread_id: AtomicU32::new(0), caller: AtomicUsize::new(0) }
    }

    #[inline(always)]
    pub fn save(&self, origin: Origin) {
        self.call.store(origin.call, Relaxed);
        self.thread_id.store(origin.thread_id, Relaxed);
        self.caller.store(origin.caller, Relaxed);
    }

    pub fn load(&self) -> Origin {
        Origin {
            call: self.call.load(Relaxed),
            thread_id: self.thread_id.load(Relaxed),
            caller: self.caller.load(Relaxed),
        }
    }
}

/// Keeps the first breach of each rule at each place. `other` is the call that it conflicts with.
#[inline(always)]
pub fn report(rule: Rule, call: &Call, thread: Thread, other: Option<Origin>) {
    // Passing `call` on would keep the compiler from knowing which function it is.
    keep(rule, Origin::of(call, thread), thread, other);
}

#[cold]
fn keep(rule: Rule, origin: Origin, thread: Thread, other: Option<Origin>) {
    let key = (origin.caller as u64) << 8 | rule as u64;
    for cells in &thread.board.mistakes {
        match cells.key.compare_exchange(0, key, Relaxed, Relaxed) {
            Err(taken) if taken != key => continue,
            Err(_) => {}
            Ok(_) => {
                origin.store(&cells.call);
                other.inspect(|other| other.store(&cells.other));
                cells.rule.store(rule as u32, Release);
            }
        }
        return;
    }
}

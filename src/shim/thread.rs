//! Each thread's slot on the board: taken at its first call, and freed when it ends.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use crate::board::application::{ApplicationCells, History, ThreadCells};
use crate::board::cells::{SpanCell, add};
use crate::board::counter;
use crate::call::{Call, Reply};
use crate::{attach, sys};

thread_local! {
    static CURRENT: Cell<Option<Thread>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub struct Thread {
    pub board: &'static ApplicationCells,
    pub id: u32,
    pub process_id: u32,
    /// No control is applied to its calls, and they are not recorded.
    pub is_plain: bool,
    /// `None` if all slots were taken. The rules must still see such a thread's calls.
    pub slot: Option<Slot>,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub index: usize,
    pub cells: &'static ThreadCells,
    pub history: &'static History,
}

/// A call in flight. Calls nest when a driver runs a callback on the calling thread.
pub struct Entered {
    outer_call: u32,
    outer_patient: u32,
    start_ns: u64,
    span: &'static SpanCell,
}

impl Thread {
    /// `None` without a board.
    #[inline(always)]
    pub fn current() -> Option<Self> {
        CURRENT.get().or_else(Self::begin)
    }

    /// `None` if the thread has made no call.
    pub fn known() -> Option<Self> {
        CURRENT.get()
    }

    #[cold]
    fn begin() -> Option<Self> {
        let (board, id) = (attach::board()?, sys::thread_id());
        let slot = Slot::take(board, id);
        match (slot, key()) {
            (None, _) => drop(attach::raise(&board.has_overflowed)),
            // SAFETY: the key exists. Any value but 0 makes its destructor run.
            (Some(_), Some(key)) => drop(unsafe { sys::pthread_setspecific(key, 1) }),
            (Some(_), None) => {}
        }
        let is_plain =
            board.controls.is_active.load(Relaxed) | board.stream.is_on.load(Relaxed) == 0;
        CURRENT.set(Some(Self { board, id, process_id: std::process::id(), is_plain, slot }));
        CURRENT.get()
    }

    #[inline(always)]
    pub fn now_ns(self) -> u64 {
        match self.board.counter_scale.load(Relaxed) {
            0 => sys::now_ns(),
            scale => counter::now_ns(scale),
        }
    }

    /// Whether a call that begins now is nested in another, or may be.
    pub fn is_in_call(self) -> bool {
        self.slot.is_none_or(|slot| slot.cells.activity.call.load(Relaxed) != 0)
    }

    #[inline(always)]
    pub fn enter(self, call: &Call) -> Option<Entered> {
        let Slot { cells: ThreadCells { activity, .. }, history, .. } = self.slot?;
        let (outer_call, outer_patient) =
            (activity.call.load(Relaxed), activity.patient.load(Relaxed));
        let start_ns = self.now_ns();
        let span = activity.begin_span(&history.spans, call.function as u32, || start_ns)?;
        // The time until now was the application's own, and is no part of a hang.
        add(&activity.progress, 1);
        activity.patient.store(outer_patient | u32::from(call.function.compiles()), Relaxed);
        activity.call.store(call.function as u32, Relaxed);
        Some(Entered { outer_call, outer_patient, start_ns, span })
    }

    #[inline(always)]
    pub fn leave(self, entered: Option<Entered>, call: &Call, reply: Reply) {
        let (Some(Slot { cells, history, .. }), Some(entered)) = (self.slot, entered) else {
            return;
        };
        let (activity, end_ns) = (&cells.activity, self.now_ns());
        activity.call.store(entered.outer_call, Relaxed);
        activity.patient.store(entered.outer_patient, Relaxed);
        add(&activity.progress, 1);
        if call.waits() {
            activity.launching.store(0, Relaxed);
        }
        // Nested calls may have gone round the ring.
        if entered.span.start_ns.load(Relaxed) == entered.start_ns {
            entered.span.end_ns.store(end_ns, Relaxed);
        }
        let (time, ns) =
            (&history.times[call.function.index()], end_ns.saturating_sub(entered.start_ns));
        add(&time.calls, 1);
        add(&time.total_ns, ns);
        time.longest_ns.store(time.longest_ns.load(Relaxed).max(ns), Relaxed);
        if reply.status != 0 {
            add(&time.errors, 1);
            cells.failed_call.store(call.function as u32, Relaxed);
            cells.error_code.store(reply.status as u32, Relaxed);
        }
    }
}

impl Slot {
    fn take(board: &'static ApplicationCells, thread_id: u32) -> Option<Self> {
        let process_id = std::process::id();
        let index =
            board.threads.iter().position(|ThreadCells { process_id: owner, .. }| {
                owner.load(Relaxed) == 0
                    && owner.compare_exchange(0, process_id, Acquire, Relaxed).is_ok()
            })?;
        let (cells, history) = board.thread(index)?;
        cells.thread_id.store(thread_id, Relaxed);
        cells.first_span.store(cells.activity.spans_begun.load(Relaxed), Relaxed);
        cells.failed_call.store(0, Relaxed);
        history.gated_call.place.address.store(0, Relaxed);
        Some(Self { index, cells, history })
    }
}

/// The key whose destructor frees a slot. A later destructor's call takes a slot anew.
fn key() -> Option<u32> {
    extern "C" fn on_thread_exit(_: usize) {
        if let Some(Thread { slot: Some(slot), .. }) = CURRENT.take() {
            slot.cells.free();
        }
    }
    /// The slot stays the parent's.
    extern "C" fn after_fork() {
        CURRENT.set(None);
    }
    static KEY: OnceLock<Option<u32>> = OnceLock::new();
    *KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: both functions may run at any time, and the shim is never unloaded.
        unsafe {
            sys::pthread_atfork(0, 0, after_fork);
            (sys::pthread_key_create(&mut key, on_thread_exit) == 0).then_some(key)
        }
    })
}

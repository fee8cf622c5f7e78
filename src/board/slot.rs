//! One thread's place on the board: its current call, its counts and its first fault.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::cells::{Activity, SpanCell, add};
use super::{Call, Header, Json, now_ns};
use crate::model::Fault;

/// Longer messages are cut, so that a fault fits its slot even if every character is escaped.
const MESSAGE_CHARS: usize = 300;

/// On cache lines of its own, so that no thread slows another.
#[repr(C, align(128))]
pub(super) struct SlotCells {
    pub(super) activity: Activity,
    current_cycle: AtomicU64,
    cycles: AtomicU64,
    window_ns: AtomicU64,
    checking_ns: AtomicU64,
    checking_cpu_ns: AtomicU64,
    /// The fault's place among all faults, from 1.
    fault_order: AtomicU32,
    fault: Json<2048>,
}

/// One call in a thread's timeline.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub call: Call,
    pub start_ns: u64,
    /// `None` if the call never returned.
    pub end_ns: Option<u64>,
}

/// The latest calls of one thread, oldest first.
pub struct Timeline {
    /// Among those that ran at once, from 0.
    pub process: usize,
    /// `None` for the main thread.
    pub thread: Option<u32>,
    /// Only a watched application's threads have one.
    pub name: Option<String>,
    pub spans: Vec<Span>,
}

/// Only one thread at a time may write through a slot, faults aside.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub index: usize,
    /// The stress thread that it belongs to, if any.
    pub thread: Option<u32>,
    pub header: &'a Header,
    pub(super) activity: &'a Activity,
    pub(super) cells: &'a SlotCells,
    pub(super) spans: &'a [SpanCell],
}

impl Slot<'_> {
    /// Runs `body` as `call`. Calls nest when a driver runs a callback on the calling thread.
    #[inline]
    pub fn during<T>(self, call: Call, body: impl FnOnce() -> T) -> T {
        let outer = self.activity.call.load(Relaxed);
        self.enter(call);
        if call.launches() {
            self.activity.launching.store(1, Relaxed);
        }
        let span = self.activity.begin_span(self.spans, call as u32, now_ns);
        let result = body();
        if let Some(span) = span {
            span.end_ns.store(now_ns(), Relaxed);
        }
        if call.is_wait() {
            self.activity.launching.store(0, Relaxed);
        }
        self.activity.call.store(outer, Relaxed);
        self.beat();
        result
    }

    /// Notes a call that this thread will not see return.
    pub fn enter(self, call: Call) {
        self.activity.call.store(call as u32, Relaxed);
    }

    /// Notes that the slot's thread is gone.
    pub fn leave(self) {
        self.activity.call.store(0, Relaxed);
        self.beat();
    }

    pub(super) fn clear(self) {
        self.leave();
        self.activity.launching.store(0, Relaxed);
        self.activity.spans_begun.store(0, Relaxed);
    }

    pub(super) fn clear_counts(self) {
        let SlotCells { cycles, window_ns, checking_ns, checking_cpu_ns, .. } = self.cells;
        for count in [cycles, window_ns, checking_ns, checking_cpu_ns] {
            count.store(0, Relaxed);
        }
    }

    pub fn call(self) -> Option<Call> {
        Call::from_repr(self.activity.call.load(Relaxed))
    }

    /// Shows the supervisor that this thread is alive.
    pub fn beat(self) {
        add(&self.activity.progress, 1);
    }

    /// Changes whenever a call returns.
    pub fn progress(self) -> u64 {
        self.activity.progress.load(Relaxed)
    }

    /// Runs `body` under the build timeout instead of the ordinary one.
    pub fn patiently<T>(self, body: impl FnOnce() -> T) -> T {
        let outer = self.activity.patient.swap(1, Relaxed);
        let result = body();
        self.activity.patient.store(outer, Relaxed);
        result
    }

    /// Whether the thread is in a call that may be compiling: a build, or a first launch.
    pub fn is_patient(self) -> bool {
        let first_launch = self.activity.launching.load(Relaxed) != 0 && !self.header.is_warm();
        self.call().is_some() && (first_launch || self.activity.patient.load(Relaxed) != 0)
    }

    pub fn set_current_cycle(self, cycle: Option<u64>) {
        self.cells.current_cycle.store(cycle.unwrap_or(0), Relaxed);
    }

    /// The measured cycle under way, from 1.
    pub fn current_cycle(self) -> Option<u64> {
        Some(self.cells.current_cycle.load(Relaxed)).filter(|&cycle| cycle != 0)
    }

    pub fn count_cycle(self) {
        add(&self.cells.cycles, 1);
    }

    /// The cycles completed inside the window.
    pub fn cycles(self) -> u64 {
        self.cells.cycles.load(Relaxed)
    }

    pub fn count_window(self, length_ns: u64) {
        add(&self.cells.window_ns, length_ns);
    }

    /// The lengths of the thread's closed windows, added over the processes that ran in turn.
    pub fn window_ns(self) -> u64 {
        self.cells.window_ns.load(Relaxed)
    }

    pub fn count_checking(self, wall_ns: u64, cpu_ns: u64) {
        add(&self.cells.checking_ns, wall_ns);
        add(&self.cells.checking_cpu_ns, cpu_ns);
    }

    pub fn checking_ns(self) -> u64 {
        self.cells.checking_ns.load(Relaxed)
    }

    pub fn checking_cpu_ns(self) -> u64 {
        self.cells.checking_cpu_ns.load(Relaxed)
    }

    /// Keeps `fault` if it is this slot's first.
    pub fn record(self, mut fault: Fault) {
        let order = self.header.fault_count.fetch_add(1, Relaxed) + 1;
        if self.cells.fault_order.compare_exchange(0, order, Release, Relaxed).is_ok() {
            fault.message = fault.message.chars().take(MESSAGE_CHARS).collect();
            self.cells.fault.store(&fault);
        }
    }

    pub(super) fn fault(self) -> Option<(u32, Fault)> {
        Some((self.cells.fault_order.load(Acquire), self.cells.fault.load()?))
    }

    /// `None` without `--trace`, or before the first call.
    pub fn timeline(self) -> Option<Timeline> {
        let begun = self.activity.spans_begun.load(Relaxed) as usize;
        let read = |number: usize| {
            let span = &self.spans[number % self.spans.len()];
            Some(Span {
                call: Call::from_repr(span.call.load(Relaxed) as u32)?,
                start_ns: span.start_ns.load(Relaxed),
                end_ns: Some(span.end_ns.load(Relaxed)).filter(|&end| end != 0),
            })
        };
        let kept = begun.saturating_sub(self.spans.len())..begun;
        (!kept.is_empty()).then(|| Timeline {
            process: 0,
            thread: self.thread,
            name: None,
            spans: kept.filter_map(read).collect(),
        })
    }
}

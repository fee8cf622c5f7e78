//! The one window that all threads measure in.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::board::{Board, now_ns};
use crate::model::Settings;

const STILL_OPEN: u64 = u64::MAX;
/// The longest sleep between looks at the board.
pub const GLANCE: Duration = Duration::from_millis(50);

#[repr(align(128))]
pub struct Window {
    opened_ns: AtomicU64,
    closed_ns: AtomicU64,
    /// With a fixed count the window has no length of its own: it ends with the last cycle.
    pub fixed_cycles: Option<u64>,
    last_cycle_ns: AtomicU64,
}

impl Window {
    pub fn new(fixed_cycles: Option<u64>) -> Self {
        Self {
            opened_ns: AtomicU64::new(0),
            closed_ns: AtomicU64::new(STILL_OPEN),
            fixed_cycles,
            last_cycle_ns: AtomicU64::new(0),
        }
    }

    pub fn open(&self) {
        self.opened_ns.store(now_ns(), Relaxed);
    }

    pub fn opened_ns(&self) -> u64 {
        self.opened_ns.load(Relaxed)
    }

    pub fn is_closed(&self) -> bool {
        self.closed_ns.load(Relaxed) != STILL_OPEN
    }

    pub fn contains(&self, time_ns: u64) -> bool {
        time_ns <= self.closed_ns.load(Relaxed)
    }

    /// A thread's last cycle ended at this time.
    pub fn note_last_cycle(&self, time_ns: u64) {
        self.last_cycle_ns.fetch_max(time_ns, Relaxed);
    }

    /// Waits out the duration and the minimum of cycles, or until a fault, and closes the window.
    pub fn keep(&self, board: &Board, settings: &Settings, cycles_wanted: u64) {
        let due_ns = self.opened_ns().saturating_add(settings.duration.as_nanos() as u64);
        while !board.header().has_fault() {
            match due_ns.checked_sub(now_ns()) {
                Some(left_ns) => std::thread::sleep(Duration::from_nanos(left_ns).min(GLANCE)),
                None if board.cycles() >= cycles_wanted => break,
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
        self.closed_ns.store(now_ns(), Relaxed);
    }

    /// Valid once the window is closed, or, with a fixed count, once every thread is done.
    pub fn length_ns(&self) -> u64 {
        let end = if self.fixed_cycles.is_some() { &self.last_cycle_ns } else { &self.closed_ns };
        end.load(Relaxed).saturating_sub(self.opened_ns())
    }
}

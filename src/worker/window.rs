//! The one window that all threads measure in.
//!
//! When its time is up no cycle starts, and it ends with the last of those under way. Cutting them
//! off would lose half a cycle per thread, which at 64 slow threads looks like a collapse.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::board::{Board, now_ns};
use crate::model::Settings;

const STILL_OPEN: u64 = u64::MAX;
/// How many mean cycles the window waits for those under way. A stalled one must not stretch it.
const GRACE_CYCLES: f64 = 2.0;
/// The longest sleep between looks at the board.
pub const GLANCE: Duration = Duration::from_millis(50);

#[repr(align(128))]
pub struct Window {
    opened_ns: AtomicU64,
    /// A cycle that ends after this does not count.
    deadline_ns: AtomicU64,
    ended_ns: AtomicU64,
    /// With a fixed count the window has no time of its own.
    pub fixed_cycles: Option<u64>,
}

impl Window {
    pub fn new(fixed_cycles: Option<u64>) -> Self {
        Self {
            opened_ns: AtomicU64::new(0),
            deadline_ns: AtomicU64::new(STILL_OPEN),
            fixed_cycles,
            ended_ns: AtomicU64::new(0),
        }
    }

    pub fn open(&self) {
        self.opened_ns.store(now_ns(), Relaxed);
    }

    pub fn opened_ns(&self) -> u64 {
        self.opened_ns.load(Relaxed)
    }

    pub fn is_closing(&self) -> bool {
        self.deadline_ns.load(Relaxed) != STILL_OPEN
    }

    pub fn contains(&self, time_ns: u64) -> bool {
        time_ns <= self.deadline_ns.load(Relaxed)
    }

    pub fn extend_to(&self, time_ns: u64) {
        self.ended_ns.fetch_max(time_ns, Relaxed);
    }

    /// Waits out the duration and the minimum of cycles, or until a fault, and begins to close.
    pub fn keep(&self, board: &Board, settings: &Settings, cycles_wanted: u64) {
        let due_ns = self.opened_ns().saturating_add(settings.duration.as_nanos() as u64);
        while !board.header().has_fault() {
            match due_ns.checked_sub(now_ns()) {
                Some(left_ns) => std::thread::sleep(Duration::from_nanos(left_ns).min(GLANCE)),
                None if board.cycles() >= cycles_wanted => break,
                None => std::thread::sleep(Duration::from_millis(1)),
            }
        }
        let now = now_ns();
        let per_thread = board.cycles() as f64 / board.stress_slots().count() as f64;
        let mean_cycle_ns = (now - self.opened_ns()) as f64 / per_thread.max(1.0);
        self.deadline_ns.store(now + (GRACE_CYCLES * mean_cycle_ns) as u64, Relaxed);
        self.extend_to(now);
    }

    /// Valid once every thread is done.
    pub fn length_ns(&self) -> u64 {
        self.ended_ns.load(Relaxed).saturating_sub(self.opened_ns())
    }
}

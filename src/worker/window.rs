//! The window that a group's threads measure in. All of a trial's open and begin to close together.
//!
//! When its time is up no cycle starts, and it ends with the last of those under way. Cutting them
//! off would lose half a cycle per thread, which at 64 slow threads looks like a collapse.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::board::now_ns;
use crate::model::Assignment;

const STILL_OPEN: u64 = u64::MAX;
/// How many mean cycles the window waits for those under way. A stalled one must not stretch it.
const GRACE_CYCLES: f64 = 2.0;
/// The longest sleep between looks at the board.
pub const POLL: Duration = Duration::from_millis(50);
/// The same while the window may close at any cycle.
pub const SHORT_POLL: Duration = Duration::from_millis(1);

#[repr(align(128))]
pub struct Window {
    opened_ns: AtomicU64,
    /// A cycle that ends after this does not count.
    deadline_ns: AtomicU64,
    ended_ns: AtomicU64,
    /// Those of the trial's earlier windows.
    earlier_cycles: AtomicU64,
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
            earlier_cycles: AtomicU64::new(0),
        }
    }

    pub fn open(&self, earlier_cycles: u64) {
        self.earlier_cycles.store(earlier_cycles, Relaxed);
        self.deadline_ns.store(STILL_OPEN, Relaxed);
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

    fn cycles_in_it(&self, cycles: u64) -> u64 {
        cycles.saturating_sub(self.earlier_cycles.load(Relaxed))
    }

    /// How long to sleep before asking again. `None` once it has had its time and its cycles.
    pub fn wait(&self, cycles: u64, assignment: &Assignment) -> Option<Duration> {
        let Assignment { config, settings, leak_watch, .. } = assignment;
        let due_ns = self.opened_ns().saturating_add(settings.duration.as_nanos() as u64);
        let per_thread = self.cycles_in_it(cycles) / u64::from(config.threads);
        match due_ns.checked_sub(now_ns()) {
            _ if leak_watch.is_some_and(|watch| per_thread >= watch.most_cycles) => None,
            Some(left_ns) => Some(Duration::from_nanos(left_ns).min(POLL)),
            None => (per_thread < settings.min_cycles).then_some(SHORT_POLL),
        }
    }

    /// From now on no cycle starts.
    pub fn close(&self, cycles: u64, Assignment { config, .. }: &Assignment) {
        let now = now_ns();
        let per_thread = self.cycles_in_it(cycles) as f64 / f64::from(config.threads);
        let mean_cycle_ns = (now - self.opened_ns()) as f64 / per_thread.max(1.0);
        let grace_cycles = GRACE_CYCLES * f64::from(config.depth.max(1));
        self.deadline_ns.store(now + (grace_cycles * mean_cycle_ns) as u64, Relaxed);
        self.extend_to(now);
    }

    /// Valid once every thread is done.
    pub fn length_ns(&self) -> u64 {
        self.ended_ns.load(Relaxed).saturating_sub(self.opened_ns())
    }
}

//! What a failure follows: the one quantity that parts the loads that passed from those that failed.

use serde::Serialize;

use super::history::{History, Load};
use crate::model::units::KIB;

/// Sizes are not shrunk below this.
pub const SMALLEST_BYTES: u64 = 16 * KIB;

/// Drivers add a cost of their own to each object, so totals this far apart still count as one.
const TOTAL_TOLERANCE: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Follows {
    Threads,
    Mem,
    /// Threads times size.
    TotalMemory,
    /// It needs no load: one thread fails at the smallest size.
    Always,
    Unknown,
}

/// The loads that failed, and those that passed convincingly.
pub struct Boundary {
    failing: Vec<Load>,
    passing: Vec<Load>,
}

impl Boundary {
    pub fn of(history: &History) -> Self {
        let original = history.rate_at(history.original());
        let passing = history.loads().filter(|(_, rate)| rate.passes_unlike(original));
        Self { failing: history.failing_loads(), passing: passing.map(|(load, _)| load).collect() }
    }

    /// The highest value among the passes and the lowest among the failures.
    fn gap(&self, value: impl Fn(Load) -> Option<u64> + Copy) -> Option<(u64, u64)> {
        let highest = self.passing.iter().copied().filter_map(value).max().unwrap_or(0);
        Some((highest, self.failing.iter().copied().filter_map(value).min()?))
    }

    /// The lowest failing total, unless a pass rules out that the total decides.
    pub fn total_bytes(&self) -> Option<u64> {
        let (passes, fails) = self.gap(Load::total_bytes)?;
        (passes as f64 <= fails as f64 * TOTAL_TOLERANCE).then_some(fails)
    }

    /// The failing loads with no other one within them, by ascending threads.
    pub fn onsets(&self) -> Vec<Load> {
        let is_first = |load: &Load| !self.failing.iter().any(|f| f != load && f.within(*load));
        self.failing.iter().copied().filter(is_first).collect()
    }

    pub fn follows(&self) -> Follows {
        if self.passing.is_empty() {
            let is_least =
                |load: &Load| load.threads == 1 && load.mem_bytes <= Some(SMALLEST_BYTES);
            let always = self.failing.iter().any(is_least);
            return if always { Follows::Always } else { Follows::Unknown };
        }
        let parts = |gap: Option<(u64, u64)>| gap.is_some_and(|(passes, fails)| passes < fails);
        let by_threads = parts(self.gap(|load| Some(load.threads.into())));
        let by_mem = parts(self.gap(|load| load.mem_bytes));
        match (by_threads, by_mem, self.total_bytes()) {
            (true, false, None) => Follows::Threads,
            (false, true, None) => Follows::Mem,
            (false, false, Some(total)) if self.begins_twice_near(total) => Follows::TotalMemory,
            _ => Follows::Unknown,
        }
    }

    /// Whether the failure was seen to begin near `total` at thread counts well apart.
    fn begins_twice_near(&self, total: u64) -> bool {
        let near = |load: &Load| load.total_bytes() <= Some(total * 3 / 2);
        let passes_just_below = |load: &Load| {
            let close = |pass: &Load| pass.total_bytes() >= Some(total / 2);
            self.passing.iter().any(|pass| pass.within(*load) && close(pass))
        };
        let onsets = self.failing.iter().copied().filter(near).filter(passes_just_below);
        let threads: Vec<u32> = onsets.map(|load| load.threads).collect();
        threads.first().zip(threads.last()).is_some_and(|(few, many)| many * 2 >= few * 3)
    }
}

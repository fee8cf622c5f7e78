//! How one side behaves as threads are added.

use super::stats::{self, Estimate};
use super::{Point, Series};
use crate::model::{DEFAULT_THRESHOLD, Measures};

/// Below this part of the peak, throughput has collapsed.
const COLLAPSED: f64 = 0.5;

#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    pub peak_threads: u32,
    pub peak_cycles_per_s: f64,
    /// The smallest count within `tolerance` of the peak.
    pub enough_threads: u32,
    /// The noise, as a part of the peak; a fixed guess after one round.
    pub tolerance: f64,
    /// The count from which throughput stays below half the peak, and the part left at the end.
    pub collapse: Option<(u32, f64)>,
}

/// A thread that got under a tenth of its share.
#[derive(Clone, Debug, PartialEq)]
pub struct Starvation {
    pub threads: u32,
    pub fewest_cycles: u64,
    pub most_cycles: u64,
}

impl Series<'_> {
    /// `None` with fewer than two speeds, or when noise could halve one.
    pub fn scaling(&self) -> Option<Scaling> {
        let speeds: Vec<_> = self.speeds().collect();
        if speeds.len() < 2 {
            return None;
        }
        let (peak, top) = self.peak()?;
        let errors = speeds.iter().filter_map(|(point, _)| {
            let speed = Estimate::of(point.logs_by_round(Measures::cycles_per_s).into_values())?;
            Some(speed.noise()? / (speed.count as f64).sqrt())
        });
        // Two standard errors of a difference between two points.
        let tolerance = stats::median(errors)
            .map_or(DEFAULT_THRESHOLD, |error| (1.0 - (-2.83 * error).exp()).max(0.03));
        let enough = speeds.iter().find(|(_, speed)| *speed >= top * (1.0 - tolerance))?.0;
        let fallen = speeds.iter().rev().take_while(|(_, speed)| *speed < top * COLLAPSED);
        // One low point may be a stall.
        let fallen = fallen.skip(1).last();
        let left = speeds.last()?.1 / top;
        (tolerance < COLLAPSED).then(|| Scaling {
            peak_threads: peak.threads(),
            peak_cycles_per_s: top,
            enough_threads: enough.threads(),
            tolerance,
            collapse: fallen.map(|(point, _)| (point.threads(), left)),
        })
    }

    /// The lowest count at which most rounds starved a thread.
    pub fn starvation(&self) -> Option<Starvation> {
        self.points.iter().find_map(|point| {
            let mut starved: Vec<_> = point.passing().filter_map(|m| starved(point, m)).collect();
            (starved.len() * 2 > point.passing().count()).then(|| starved.swap_remove(0))
        })
    }

    /// The largest part of the threads' time that checking took, and at how many threads.
    pub fn most_checking(&self) -> Option<(u32, f64)> {
        let share = |point: &Point| Some((point.threads(), point.median(|m| m.verify_share)?));
        self.points.iter().filter_map(share).max_by(|a, b| a.1.total_cmp(&b.1))
    }
}

fn starved(point: &Point, measures: &Measures) -> Option<Starvation> {
    /// With fewer cycles each, a short window explains an idle thread.
    const MIN_SHARE: u64 = 20;
    let counts = &measures.thread_cycles;
    let share = measures.cycles().checked_div(counts.len() as u64)?;
    let (&fewest_cycles, &most_cycles) = (counts.iter().min()?, counts.iter().max()?);
    let found = Starvation { threads: point.threads(), fewest_cycles, most_cycles };
    // Other programs starve threads too.
    (!measures.disturbed && share >= MIN_SHARE && fewest_cycles < share / 10).then_some(found)
}

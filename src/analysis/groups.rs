//! What each group of a job measured in each mix, and what the others cost it.

use std::collections::HashMap;

use super::{Point, Side};
use crate::model::{CYCLE_STAGE, JobGroup, Measures, StageLatency};

/// A paced group has fallen behind when it makes less than this part of its rate.
const KEEPING_UP: f64 = 0.9;

/// All trials of one group in one mix.
#[derive(Clone, Copy)]
pub struct GroupPoint<'a> {
    pub mix: &'a Point<'a>,
    /// Among the mix's groups.
    index: usize,
}

/// Every group of every mix, in the order of the plan.
pub fn group_points<'a>(sides: &'a [Side<'a>]) -> Vec<GroupPoint<'a>> {
    let mut mixes: Vec<_> = sides.iter().flat_map(Side::points).collect();
    let planned = sides.iter().take(1).flat_map(|side| &side.run.info.plan.groups);
    let places: HashMap<_, _> = planned.flat_map(|group| &group.series).zip(0..).collect();
    mixes.sort_by_cached_key(|mix| places.get(&mix.config.series()).copied());
    let of =
        |mix: &'a Point| (0..mix.config.groups.len()).map(move |index| GroupPoint { mix, index });
    mixes.into_iter().flat_map(of).collect()
}

impl<'a> GroupPoint<'a> {
    pub fn group(self) -> &'a JobGroup {
        &self.mix.config.groups[self.index]
    }

    pub fn others(self) -> impl Iterator<Item = &'a JobGroup> {
        self.mix.config.groups.iter().filter(move |other| other.name != self.group().name)
    }

    /// Over the passing rounds.
    pub fn median(self, measure: impl Fn(&Measures) -> Option<f64>) -> Option<f64> {
        self.mix.median(|whole| measure(whole.groups.get(self.index)?))
    }

    /// Of a whole cycle.
    pub fn latency_us(self, which: fn(&StageLatency) -> Option<f64>) -> Option<f64> {
        self.median(|measures| which(measures.stage(CYCLE_STAGE)?))
    }

    pub fn p50_us(self) -> Option<f64> {
        self.latency_us(|stage| stage.p50_us)
    }

    pub fn p99_us(self) -> Option<f64> {
        self.latency_us(|stage| stage.p99_us)
    }

    /// The cycles a second that a paced group made and that it should have, if it fell behind.
    pub fn shortfall(self) -> Option<(f64, f64)> {
        let rate = f64::from(self.group().rate?);
        // Each thread's last cycle may be missing from a short window.
        let threads = f64::from(self.group().config.threads);
        let at_best = self.median(|own| Some((own.cycles() as f64 + threads) / own.window_s?))?;
        self.median(Measures::cycles_per_s).filter(|_| at_best < KEEPING_UP * rate).zip(Some(rate))
    }

    /// The same group with no other, for one that has others.
    pub fn alone(self, all: &[Self]) -> Option<Self> {
        self.others().next()?;
        all.iter().copied().find(|one| one.others().next().is_none() && one.group() == self.group())
    }
}

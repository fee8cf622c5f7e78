//! Where a thread spends the time that its cycles lose beside other threads.

use std::collections::BTreeMap;

use super::{Control, Controls};
use crate::model::CYCLE_STAGE;

/// Parts of the threads' time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shares {
    pub running: f64,
    pub blocked: f64,
}

impl Shares {
    pub fn total(self) -> f64 {
        self.running + self.blocked
    }
}

/// A call, or `None` between calls.
pub type Place<'a> = Option<&'a str>;

impl<'a> Controls<'a> {
    /// Over all trials of the control. Empty where the system does not tell.
    pub fn whereabouts(&self, control: Control) -> BTreeMap<Place<'a>, Shares> {
        let trials = self.trials.get(&control).into_iter().flatten();
        let calls = trials.flat_map(|measures| &measures.thread_states).flat_map(|it| &it.calls);
        let samples: f64 =
            calls.clone().map(|call| call.running as f64 + call.blocked as f64).sum();
        let mut places: BTreeMap<Place, Shares> = BTreeMap::new();
        for call in calls {
            let shares = places.entry(call.call.as_deref()).or_default();
            shares.running += call.running as f64 / samples;
            shares.blocked += call.blocked as f64 / samples;
        }
        places
    }

    /// Each place's part of the lost time, the largest first.
    pub fn lost_by_call(&self) -> Vec<(Place<'a>, f64)> {
        let seconds_per_cycle = |control| {
            let cycle_s = f64::from(self.threads_of(control)) / self.speed(control)?.value();
            let places = self.whereabouts(control).into_iter();
            Some(places.map(|(place, shares)| (place, shares.total() * cycle_s)).collect())
        };
        growth(seconds_per_cycle)
    }

    /// The same for each stage of the cycle.
    pub fn lost_by_stage(&self) -> Vec<(&'a str, f64)> {
        let mean_times = |control| {
            let first: &'a _ = *self.trials.get(&control)?.first()?;
            let names = first.stages.iter().map(|stage| stage.name.as_str());
            let mean =
                |name| Some((name, self.median(control, |it| Some(it.stage(name)?.mean_us))?));
            names.filter(|&name| name != CYCLE_STAGE).map(mean).collect()
        };
        growth(mean_times)
    }
}

/// Of the times that grow from one thread to all, each one's part of the growth.
fn growth<K: Ord>(times: impl Fn(Control) -> Option<BTreeMap<K, f64>>) -> Vec<(K, f64)> {
    let known = |control| times(control).filter(|times| !times.is_empty());
    let Some((alone, together)) = known(Control::ONE_THREAD).zip(known(Control::Unchanged)) else {
        return Vec::new();
    };
    let grown = together.into_iter().map(|(key, time)| {
        let growth = time - alone.get(&key).unwrap_or(&0.0);
        (key, growth)
    });
    let mut grown = Vec::from_iter(grown.filter(|&(_, growth)| growth > 0.0));
    let total: f64 = grown.iter().map(|(_, growth)| growth).sum();
    grown.iter_mut().for_each(|(_, growth)| *growth /= total);
    grown.sort_by(|a, b| b.1.total_cmp(&a.1));
    grown
}

//! The ratio of two sets of trials, and the verdict on it.

use std::collections::BTreeMap;

use super::Point;
use super::stats::Estimate;
use crate::model::{Measures, words};

words!(Verdict { Faster, Slower, Same, Inconclusive, Broke, Fixed });

/// Whether trials of the same round ran next to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    ByRound,
    Separate,
}

/// A speed over the reference's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    pub estimate: Estimate,
    pub interval: Option<(f64, f64)>,
    pub verdict: Verdict,
}

impl Ratio {
    pub fn judge(estimate: Estimate, alpha: f64, threshold: f64) -> Self {
        let interval = estimate.interval(alpha);
        let floor = 1.0 - threshold;
        let verdict = match interval {
            Some((low, high)) if low > floor && high < 1.0 / floor => Verdict::Same,
            Some((low, _)) if low > 1.0 => Verdict::Faster,
            Some((_, high)) if high < 1.0 => Verdict::Slower,
            _ => Verdict::Inconclusive,
        };
        Self { estimate, interval, verdict }
    }

    pub fn value(&self) -> f64 {
        self.estimate.value()
    }

    pub fn differs(&self) -> bool {
        matches!(self.verdict, Verdict::Faster | Verdict::Slower)
    }
}

/// The ratio of `speed`, second over first, as a geometric mean over `pairs` of points.
///
/// Each round gives one value, however many configs it has: they drift together.
pub fn speed_ratio(
    pairs: &[(&Point, &Point)],
    pairing: Pairing,
    speed: impl Fn(&Measures) -> Option<f64> + Copy,
) -> Option<Estimate> {
    let mut logs: Vec<_> =
        pairs.iter().map(|(a, b)| (a.logs_by_round(speed), b.logs_by_round(speed))).collect();
    // A count that bisection tried once must not cut every other config down to one round.
    let most = logs.iter().map(|(a, b)| a.len().min(b.len())).max().filter(|&most| most > 0)?;
    logs.retain(|(a, b)| a.len().min(b.len()) * 2 > most);
    let reference = mean_by_round(logs.iter().map(|(a, _)| a))?;
    let candidate = mean_by_round(logs.iter().map(|(_, b)| b))?;
    let estimate = match pairing {
        Pairing::ByRound => {
            Estimate::of(candidate.iter().filter_map(|(round, b)| Some(b - reference.get(round)?)))?
        }
        Pairing::Separate => Estimate::of(candidate.into_values())?
            .over_separate(Estimate::of(reference.into_values())?),
    };
    // A window counts whole cycles, so it cannot resolve much less than one of them.
    let points = pairs.iter().flat_map(|&(a, b)| [a, b]);
    let cycles = points.filter_map(|point| point.median(|m| Some(m.cycles() as f64)));
    Some(estimate.no_surer_than(0.5 / cycles.fold(f64::INFINITY, f64::min).max(1.0)))
}

/// The mean over configs, for each round that all of them have.
fn mean_by_round<'a>(
    configs: impl ExactSizeIterator<Item = &'a BTreeMap<u32, f64>> + Clone,
) -> Option<BTreeMap<u32, f64>> {
    let mean = |&round: &u32| {
        let sum: Option<f64> = configs.clone().map(|logs| logs.get(&round)).sum();
        Some((round, sum? / configs.len() as f64))
    };
    Some(configs.clone().next()?.keys().filter_map(mean).collect())
}

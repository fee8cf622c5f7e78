//! The regression gate: it fails only on proof of harm, and passes only on proof of none.

use super::stats::ALPHA;
use super::{Candidate, Comparison, ConfigPair, Point, Ratio, Side, Verdict};
use crate::model::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Gate {
    Passed,
    Failed,
    Inconclusive,
}

impl Comparison<'_> {
    /// `None` unless the user asked for the gate.
    pub fn gate(&self) -> Option<Gate> {
        let floor = 1.0 - self.judging.threshold;
        self.judging.gate.then(|| {
            if self.candidates.iter().any(|candidate| regressed(candidate, floor)) {
                Gate::Failed
            } else if self.candidates.iter().all(|other| cleared(self.reference, other, floor)) {
                Gate::Passed
            } else {
                Gate::Inconclusive
            }
        })
    }
}

fn regressed(candidate: &Candidate, floor: f64) -> bool {
    let slow = |ratio: Option<Ratio>| {
        ratio.is_some_and(|ratio| ratio.verdict == Verdict::Slower && ratio.value() < floor)
    };
    candidate.series.iter().any(|series| slow(series.ratio))
        || candidate.configs().any(|config| config.verdict == Verdict::Broke || slow(config.ratio))
}

fn cleared(reference: &Side, candidate: &Candidate, floor: f64) -> bool {
    // Counts that only the reference ran are excused where they come from bisecting its failure.
    let bisected = |point: &Point| {
        let (key, mut pairs) = (point.config.series(), candidate.series.iter());
        reference.bisected(point) && pairs.any(|pair| pair.reference.key == key)
    };
    let mut untested = candidate.only_in_reference.iter();
    let rulings: Vec<bool> = candidate.configs().filter_map(|pair| holds(pair, floor)).collect();
    candidate.obstacle.is_none()
        && untested.all(|point| point.status() != Status::Pass || bisected(point))
        && candidate.only_in_candidate.iter().all(|point| !point.status().is_failure())
        && !rulings.is_empty()
        && rulings.iter().all(|&holds| holds)
}

/// Whether the config is shown to be no worse. `None` where there was nothing to lose.
fn holds(pair: &ConfigPair, floor: f64) -> Option<bool> {
    match (pair.reference.status(), pair.candidate.status(), pair.verdict) {
        (.., Verdict::Fixed) => Some(true),
        (.., Verdict::Same) if pair.ratio.is_none() => None,
        (Status::Skipped, Status::Skipped | Status::Pass, _) => None,
        (Status::Pass, Status::Pass, _) => {
            // Every config must pass this one-sided test, so their number needs no correction.
            let interval = pair.ratio.and_then(|ratio| ratio.estimate.interval(2.0 * ALPHA));
            Some(interval.is_some_and(|(low, _)| low > floor))
        }
        _ => Some(false),
    }
}

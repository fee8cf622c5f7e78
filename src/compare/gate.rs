//! The regression gate: it fails only on proof of harm, and passes only on proof of none.

use super::comparison::{Candidate, Comparison, ConfigPair, SeriesPair};
use super::ratio::{Measure, Ratios, Verdict};
use crate::analysis::{LoadChange, Point};
use crate::model::{Measures, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum GateResult {
    Passed,
    Failed,
    Inconclusive,
}

impl Comparison<'_> {
    /// `None` unless the user asked for the gate.
    pub fn gate(&self) -> Option<GateResult> {
        self.judging.gate.then(|| {
            if self.candidates.iter().any(|candidate| self.regressed(candidate)) {
                GateResult::Failed
            } else if self.candidates.iter().all(|candidate| self.cleared(candidate)) {
                GateResult::Passed
            } else {
                GateResult::Inconclusive
            }
        })
    }

    /// The least ratio that is no regression.
    pub fn floor(&self) -> f64 {
        1.0 - self.judging.threshold
    }

    fn regressed(&self, candidate: &Candidate) -> bool {
        let slow = |ratios: Ratios| {
            ratios.iter().any(|r| r.verdict == Verdict::Slower && r.value() < self.floor())
        };
        // A loss that came with a change in outside load proves nothing about the driver.
        let series_is_slow = |series: &SeriesPair| {
            slow(series.ratios) && candidate.load_change(&series.configs).is_none()
        };
        let config_is_slow =
            |config: &ConfigPair| slow(config.ratios) && candidate.load_change([config]).is_none();
        slow(candidate.ratios) && candidate.load_change(candidate.configs()).is_none()
            || candidate.series.iter().any(series_is_slow)
            || candidate.configs().any(config_is_slow)
            || candidate.configs().any(|config| config.by_failures == Some(Verdict::Broke))
    }

    fn cleared(&self, candidate: &Candidate) -> bool {
        // Counts that only the reference ran are excused where they come from bisecting its failure.
        let bisected = |point: &Point| {
            let (key, mut pairs) = (point.config.series(), candidate.series.iter());
            self.reference.bisected(point) && pairs.any(|pair| pair.reference.key == key)
        };
        let mut untested = candidate.only_in_reference.iter();
        let rulings: Vec<bool> = candidate.configs().filter_map(|pair| self.holds(pair)).collect();
        // A reference that other programs slowed down would hide a loss.
        let may_hide_loss = |pair| candidate.load_change([pair]).is_some_and(LoadChange::fell);
        candidate.series.iter().all(|series| series.mismatch.is_none())
            && !candidate.configs().any(may_hide_loss)
            && untested.all(|point| point.status() != Status::Pass || bisected(point))
            && candidate.only_in_candidate.iter().all(|point| !point.status().is_failure())
            && !rulings.is_empty()
            && rulings.iter().all(|&holds| holds)
    }

    /// Whether a job's group needs no interval on its throughput: that is its main measure, or it
    /// kept its rate in every round.
    fn keeps_pace(&self, pair: &ConfigPair) -> bool {
        let mut speeds = pair.candidate.passing().map(Measures::cycles_per_s);
        match pair.candidate.config.group_rate() {
            Some(rate) => speeds.all(|speed| speed.is_some_and(|it| it > self.floor() * rate)),
            None => self.measure == Measure::Speed,
        }
    }

    /// Whether the config is shown to be no worse. `None` where there was nothing to lose.
    fn holds(&self, pair: &ConfigPair) -> Option<bool> {
        let keeps = |measure| {
            let interval = pair.ratios.get(measure).and_then(|ratio| ratio.interval);
            interval.is_some_and(|(low, _)| low > self.floor())
        };
        match (pair.reference.status(), pair.candidate.status(), pair.verdict(self.measure)) {
            _ if pair.aborted() + pair.collapsed > 0 => Some(false),
            (.., Verdict::Fixed) => Some(true),
            (.., Verdict::Same) if pair.ratios.iter().count() == 0 => None,
            (Status::Pass, Status::Pass, _) => {
                Some(keeps(self.measure) && (keeps(Measure::Throughput) || self.keeps_pace(pair)))
            }
            (before, Status::Pass, _) if before.is_failure() => None,
            (Status::Skipped, Status::Skipped | Status::Pass, _) => None,
            _ => Some(false),
        }
    }
}

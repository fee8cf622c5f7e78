//! The newest run of each track against its history.
//!
//! A step for the worse fails the gate until it is undone, or has outlasted what came before it.

use super::steps::{Change, SeriesTrend, Speed, Trend};
use super::track::Track;
use crate::analysis::{LoadChange, Point};
use crate::compare::gate::GateResult;
use crate::compare::ratio::{Measure, Ratio, Verdict};
use crate::model::{Config, Status};

/// With fewer, the newest included, nothing tells a step from noise.
pub const ENOUGH_RUNS: usize = 4;

/// What keeps the gate from passing, the gravest first.
#[derive(Clone, Copy)]
pub enum Objection<'a> {
    Broken(&'a Point<'a>),
    Slower(&'a Config, Measure, Ratio),
    /// Slower, but other programs took another share of the CPU.
    LoadChanged(&'a Config, Ratio, LoadChange),
    /// Beyond the threshold, but not beyond noise.
    MaybeSlower(&'a Config, Ratio),
    /// It was aborted, or the run before passed it and this one did not run it.
    Untested(&'a Config),
    TooFewRuns,
}

impl Objection<'_> {
    pub fn result(&self) -> GateResult {
        match self {
            Self::Broken(_) | Self::Slower(..) => GateResult::Failed,
            _ => GateResult::Inconclusive,
        }
    }
}

impl<'a> Trend<'a> {
    /// Those that fail the gate come first.
    pub fn objections(&self) -> Vec<(Track<'a>, Objection<'a>)> {
        let floor = 1.0 - self.judging.threshold;
        let mut all = Vec::new();
        for of_track in self.by_track() {
            let track = of_track[0].track;
            let current = || of_track.iter().filter(|series| series.is_current());
            let mut found: Vec<_> = current().flat_map(|series| series.objections(floor)).collect();
            if current().all(|series| series.appearances.len() < ENOUGH_RUNS) {
                found.push(Objection::TooFewRuns);
            }
            found.extend(untested(track).map(Objection::Untested));
            all.extend(found.into_iter().map(|objection| (track, objection)));
        }
        // A run that was stopped before its first trial has no series.
        let empty =
            self.tracks.iter().filter(|track| track.runs.iter().all(|s| s.series.is_empty()));
        all.extend(empty.map(|&track| (track, Objection::TooFewRuns)));
        all.sort_by_key(|(_, objection)| objection.result() != GateResult::Failed);
        all
    }
}

fn untested(track: Track<'_>) -> Option<&Config> {
    let [.., before, newest] = track.runs else { return None };
    let aborted = newest.trials().find(|trial| trial.outcome.status == Status::Aborted);
    let is_missing = |point: &&Point| {
        let series = newest.series_of(point.config);
        let ran = series.and_then(|series| series.at(point.threads()));
        point.status() == Status::Pass
            && !before.bisected(point)
            && ran.is_none_or(|point| point.attempts() == 0)
            && series.is_none_or(|series| series.first_failure().is_none())
    };
    let missing = || before.points().find(is_missing).map(|point| point.config);
    aborted.map(|trial| &trial.ticket.config).or_else(missing)
}

impl<'a> SeriesTrend<'a> {
    /// Whether the track's newest run has it.
    pub fn is_current(&self) -> bool {
        self.appearances.last().is_some_and(|&(run, _)| run + 1 == self.track.runs.len())
    }

    fn objections(&self, floor: f64) -> Vec<Objection<'a>> {
        let mut found = Vec::from_iter(self.broken().map(Objection::Broken));
        let is_current = |speed: &&Speed| {
            speed.levels.readings.last().is_some_and(|last| last.run + 1 == self.track.runs.len())
        };
        let current = || self.speeds.iter().filter(is_current);
        let all = current().chain(self.tails.iter().filter(is_current));
        let losses = Vec::from_iter(all.filter_map(|speed| standing_loss(speed, floor)));
        // The load is measured with noise, so one thread count cannot overrule its whole series.
        let is_loaded = |loss: &&Objection| matches!(loss, Objection::LoadChanged(config, ..) if config.threads == 0);
        let is_proven = |loss: &&Objection| loss.result() == GateResult::Failed;
        let decisive = losses.iter().find(|loss| is_proven(loss) || is_loaded(loss));
        found.extend(decisive.or(losses.first()));
        // Among many thread counts, noise alone puts one beyond the threshold.
        found.extend(current().next().and_then(|Speed { config, levels, .. }| {
            let last = levels.stretches.last().filter(|last| last.len() > 1)?;
            let ratio = levels.ratio(&(last.start..last.end - 1), &(last.end - 1..last.end));
            (ratio.value() < floor).then_some(Objection::MaybeSlower(config, ratio))
        }));
        found
    }

    fn broken(&self) -> Option<&'a Point<'a>> {
        let last = self.steps.iter().rfind(|step| step.ratio().is_none())?;
        let Change::Broke(point) = last.change else { return None };
        let before = self.appearances.iter().filter(|&&(run, _)| run < last.run).count();
        let still_fails = self.appearances.last()?.1.first_failure().is_some();
        (still_fails && self.appearances.len() <= 2 * before).then_some(point)
    }
}

/// The newest level against those that lasted at least as long: the longest, and the one just before
/// it. A loss under the same outside load counts first, and then the larger.
fn standing_loss<'a>(speed: &Speed<'a>, floor: f64) -> Option<Objection<'a>> {
    let Speed { config, measure, levels } = speed;
    let (last, earlier) = levels.stretches.split_last()?;
    let longest = earlier.iter().max_by_key(|stretch| stretch.len());
    let lasting = longest.into_iter().chain(earlier.last()).filter(|old| old.len() >= last.len());
    let (ratio, load_change) = lasting
        .map(|old| (levels.ratio(old, last), levels.load_change(old, last)))
        .filter(|(ratio, _)| ratio.verdict == Verdict::Slower && ratio.value() < floor)
        .min_by(|a, b| {
            a.1.is_some().cmp(&b.1.is_some()).then(a.0.value().total_cmp(&b.0.value()))
        })?;
    Some(match load_change {
        Some(change) => Objection::LoadChanged(config, ratio, change),
        None => Objection::Slower(config, *measure, ratio),
    })
}

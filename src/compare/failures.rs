//! Failures compared as failures: by their kind, and by how often they come.

use super::matching::{PointMatch, SeriesMatch};
use super::ratio::Verdict;
use super::statistics::{Share, chance_of_excess};
use crate::analysis::stats::ALPHA;
use crate::analysis::{Point, Series};
use crate::model::{Blame, Status};

/// How bad a trial was. One race may show as an error, a wrong result, a hang or a crash, so
/// those are one grade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    Sound,
    Limit,
    Leak,
    Fault,
}

impl Grade {
    pub fn of(status: Status) -> Self {
        match status {
            Status::Exhausted => Self::Limit,
            Status::Leak => Self::Leak,
            _ if status.is_failure() => Self::Fault,
            _ => Self::Sound,
        }
    }
}

fn statuses<'a>(point: &'a Point) -> impl Iterator<Item = Status> + 'a {
    point.trials.iter().map(|trial| trial.outcome.status).filter(|status| status.is_evidence())
}

fn share(point: &Point, counts: impl Fn(Status) -> bool) -> Share {
    Share {
        hits: statuses(point).filter(|&status| counts(status)).count(),
        tries: point.attempts(),
    }
}

fn always(point: &Point) -> bool {
    point.failed() == point.attempts()
}

/// Whether `point`'s failure may be a race that the other side shows elsewhere in its series.
fn may_be_shared(point: &Point, failure: Status, other: &Series) -> bool {
    let theirs = || other.points.iter().flat_map(statuses);
    let grade = Grade::of(failure);
    // One thread has nobody to race with, if it fails again and again, or in a way of its own.
    let is_sure = always(point) && (point.attempts() > 1 || theirs().all(|s| s != failure));
    let is_no_race = grade == Grade::Limit || point.threads() == 1 && is_sure;
    !is_no_race && theirs().any(|status| Grade::of(status) == grade)
}

/// The verdict where failures, or the lack of trials, decide it. `None` if both always passed.
///
/// `failing` is the number of configs with a failure, among which luck gets many chances.
pub fn verdict(pair: PointMatch, series: SeriesMatch, failing: usize) -> Option<Verdict> {
    let (before, after) = pair;
    let worst = |point| statuses(point).max_by_key(|status| status.severity());
    let (Some(was), Some(is)) = (worst(before), worst(after)) else {
        return Some(Verdict::Inconclusive);
    };
    // A driver that points out a bug in the user's kernel has not broken.
    let mut trials = before.trials.iter().chain(&after.trials);
    if trials.any(|trial| trial.outcome.blame() == Some(Blame::Application)) {
        return Some(Verdict::Inconclusive);
    }
    let (old, new) = (Grade::of(was), Grade::of(is));
    if (old, new) == (Grade::Sound, Grade::Sound) {
        return None;
    }
    let more_often = |higher: &Point, lower: &Point, status: Status| {
        let as_bad = |point| share(point, |other| other.severity() >= status.severity());
        chance_of_excess(as_bad(higher), as_bad(lower)) < ALPHA / 2.0 / failing as f64
    };
    let is_new = new > old && !may_be_shared(after, is, series.0);
    if is_new || statuses(after).any(|s| s.is_failure() && more_often(after, before, s)) {
        return Some(Verdict::Broke);
    }
    if new == Grade::Sound {
        // A rare failure may just not have come.
        let rate = before.failed() as f64 / before.attempts() as f64;
        let missed = (1.0 - rate).powi(after.attempts() as i32) > ALPHA;
        if more_often(before, after, was) || !(missed || may_be_shared(before, was, series.1)) {
            return Some(Verdict::Fixed);
        }
    } else if always(before) && always(after) && was == is {
        return Some(Verdict::Same);
    }
    Some(Verdict::Inconclusive)
}

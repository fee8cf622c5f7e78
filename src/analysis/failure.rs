//! Where each series first fails, and where it fails worst.

use std::cmp::Reverse;

use super::{Point, Series};
use crate::model::{Status, Trial};

/// The lowest thread count at which a series fails, at all or in some way.
#[derive(Clone, Debug, PartialEq)]
pub struct FirstFailure<'a> {
    /// The trial that speaks for that count.
    pub trial: &'a Trial,
    /// The highest count below it that passed every time.
    pub last_passing_threads: Option<u32>,
    pub failed: usize,
    pub attempts: usize,
}

impl FirstFailure<'_> {
    /// Sorts the most severe first, and among those the one at the fewest threads.
    pub fn rank(&self) -> impl Ord + use<> {
        rank(self.trial)
    }
}

fn rank(trial: &Trial) -> impl Ord + use<> {
    (Reverse(trial.outcome.status.severity()), trial.ticket.config.threads)
}

impl<'a> Series<'a> {
    pub fn first_failure(&self) -> Option<FirstFailure<'a>> {
        let point = self.points.iter().find(|point| point.status().is_failure())?;
        self.failure_of(point.telling())
    }

    /// The most severe of the failures that `count`, where it first shows.
    pub fn worst_failure(&self, count: impl Fn(&Trial) -> bool) -> Option<FirstFailure<'a>> {
        let trials = self.points.iter().flat_map(|point| point.trials.iter().copied());
        let failures = trials.filter(|trial| trial.outcome.status.is_failure() && count(trial));
        self.failure_of(failures.min_by_key(|trial| rank(trial))?)
    }

    fn failure_of(&self, trial: &'a Trial) -> Option<FirstFailure<'a>> {
        let point = self.at(trial.ticket.config.threads)?;
        let below = self.points.iter().take_while(|lower| lower.threads() < point.threads());
        let passed = below.filter(|lower| lower.status() == Status::Pass).last();
        Some(FirstFailure {
            trial,
            last_passing_threads: passed.map(Point::threads),
            failed: point.failed(),
            attempts: point.attempts(),
        })
    }
}

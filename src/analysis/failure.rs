//! Where each series first fails.

use super::{Point, Series};
use crate::model::{Status, Trial};

/// The lowest failing thread count of a series.
#[derive(Clone, Debug, PartialEq)]
pub struct FirstFailure<'a> {
    /// The first trial that failed there.
    pub trial: &'a Trial,
    /// The highest count below it that passed every time.
    pub last_passing_threads: Option<u32>,
    pub failed: usize,
    pub attempts: usize,
}

impl<'a> Series<'a> {
    pub fn first_failure(&self) -> Option<FirstFailure<'a>> {
        let index = self.points.iter().position(|point| point.status().is_failure())?;
        let point = &self.points[index];
        let passed = self.points[..index].iter().rfind(|point| point.status() == Status::Pass);
        Some(FirstFailure {
            trial: point.telling(),
            last_passing_threads: passed.map(Point::threads),
            failed: point.failed(),
            attempts: point.attempts(),
        })
    }
}

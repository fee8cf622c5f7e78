//! The health card: one outcome for each scenario on each side.

use std::collections::HashSet;

use super::{FirstFailure, Point, Series, Side};
use crate::model::{Run, Status, Trial};

/// How one scenario fared on one side, over all its configs.
#[derive(Clone, Debug)]
pub struct Health<'a> {
    /// The trial that speaks for the scenario.
    pub telling: &'a Trial,
    /// The one at the fewest threads.
    pub failure: Option<FirstFailure<'a>>,
    pub points: Vec<&'a Point<'a>>,
}

impl Health<'_> {
    pub fn status(&self) -> Status {
        self.telling.outcome.status
    }
}

impl<'a> Side<'a> {
    /// `None` if the run never came to the scenario.
    pub fn health(&'a self, scenario: &str) -> Option<Health<'a>> {
        let series = || self.series.iter().filter(|series| series.key.scenario == scenario);
        let points: Vec<&Point> = series().flat_map(|series| &series.points).collect();
        // A limit that was met early must not hide a bug.
        let failure = series().filter_map(Series::first_failure).min_by_key(|first| {
            (first.trial.outcome.status == Status::Exhausted, first.trial.ticket.config.threads)
        });
        // A config that was cut short leaves the scenario untested, whatever else passed.
        let rank = |point: &&&Point| match point.status() {
            Status::Skipped => (0, 0),
            Status::Pass => (1, point.threads()),
            _ => (2, 0),
        };
        let unfailed = || Some(points.iter().max_by_key(rank)?.telling());
        let telling = failure.as_ref().map(|first| first.trial).or_else(unfailed)?;
        Some(Health { telling, failure, points })
    }
}

/// The run's scenarios in the order of its plan, whether or not it came to them.
pub fn scenarios(run: &Run) -> Vec<&str> {
    let planned = run.info.plan.groups.iter().flat_map(|group| &group.series);
    let configs = planned.chain(run.trials.iter().map(|trial| &trial.ticket.config));
    let mut seen = HashSet::new();
    configs.map(|config| config.scenario.as_str()).filter(|&name| seen.insert(name)).collect()
}

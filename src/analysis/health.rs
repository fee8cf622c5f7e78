//! The health card: one outcome for each scenario on each side.

use std::collections::HashSet;

use super::{FirstFailure, Point, Side};
use crate::model::{Config, KnownFailure, Run, Status, Trial};

/// How one scenario fared on one side, over all its configs.
#[derive(Clone, Debug)]
pub struct Health<'a> {
    /// The trial that speaks for the scenario.
    pub telling: &'a Trial,
    /// The most severe, and a new one before any that is known.
    pub failure: Option<FirstFailure<'a>>,
    pub points: Vec<&'a Point<'a>>,
    /// It has passed so far, and the run ended before it came to all of its configs.
    pub is_unfinished: bool,
    /// `None` without `--expect`, or where there is neither a failure nor a pass of a listed one.
    pub standing: Option<Standing<'a>>,
}

/// How an outcome relates to the run's known failures.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Standing<'a> {
    New,
    Known(&'a KnownFailure),
    /// It is listed, and passed.
    Fixed(&'a KnownFailure),
    /// It is listed as flaky, and passed.
    NotSeen(&'a KnownFailure),
}

impl<'a> Standing<'a> {
    pub fn word(self) -> &'static str {
        self.into()
    }

    pub fn entry(self) -> Option<&'a KnownFailure> {
        match self {
            Self::New => None,
            Self::Known(entry) | Self::Fixed(entry) | Self::NotSeen(entry) => Some(entry),
        }
    }

    fn of(telling: &Trial, run: &'a Run) -> Option<Self> {
        let plan = &run.info.plan;
        let entries = plan.known_failures.as_ref()?;
        if telling.outcome.status.is_failure() {
            return Some(plan.known_as(telling).map_or(Self::New, Self::Known));
        } else if telling.outcome.status != Status::Pass {
            return None;
        }
        // An entry for several variants or targets is still needed if one of the others failed.
        let is_needed = |entry: &KnownFailure| {
            run.trials.iter().any(|trial| entry.covers(&trial.ticket.config, &trial.outcome))
        };
        let listed = entries.iter().filter(|entry| entry.concerns(&telling.ticket.config));
        let surest = listed.filter(|entry| !is_needed(entry)).min_by_key(|entry| entry.flaky)?;
        Some(if surest.flaky { Self::NotSeen(surest) } else { Self::Fixed(surest) })
    }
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
        let plan = &self.run.info.plan;
        let worst = |count: &dyn Fn(&Trial) -> bool| {
            series().filter_map(|series| series.worst_failure(count)).min_by_key(FirstFailure::rank)
        };
        let failure = worst(&|trial| plan.is_new_failure(trial)).or_else(|| worst(&|_| true));
        // A config that was cut short leaves the scenario untested, whatever else passed.
        let rank = |point: &&&Point| (point.status().severity(), point.threads());
        let unfailed = || Some(points.iter().max_by_key(rank)?.telling());
        let telling = failure.as_ref().map(|first| first.trial).or_else(unfailed)?;
        let is_unfinished =
            telling.outcome.status == Status::Pass && !self.has_run_all_of(scenario);
        let standing = if is_unfinished { None } else { Standing::of(telling, self.run) };
        Some(Health { telling, failure, points, is_unfinished, standing })
    }

    /// Whether each planned config of the scenario has had a trial.
    fn has_run_all_of(&self, scenario: &str) -> bool {
        self.run.info.plan.groups.iter().all(|group| {
            let is_ours =
                |key: &&Config| key.scenario == scenario && key.target == self.target.label;
            group.series.iter().filter(is_ours).all(|key| {
                let has =
                    |&threads: &u32| self.series_of(key).and_then(|s| s.at(threads)).is_some();
                group.thread_counts.iter().all(has)
            })
        })
    }
}

/// The run's scenarios in the order of its plan, whether or not it came to them.
pub fn scenarios(run: &Run) -> Vec<&str> {
    let planned = run.info.plan.groups.iter().flat_map(|group| &group.series);
    let configs = planned.chain(run.trials.iter().map(|trial| &trial.ticket.config));
    let mut seen = HashSet::new();
    configs.map(|config| config.scenario.as_str()).filter(|&name| seen.insert(name)).collect()
}

#[cfg(test)]
mod tests {
    use std::slice;

    use proptest::prelude::*;
    use strum::VariantArray;

    use super::*;
    use crate::analysis::sides;
    use crate::model::made_up::{config, seeded};
    use crate::model::{FailureKind, SeriesGroup, Sharing};

    /// The standing of `x:a`, which passed with 1 thread, under an entry for every variant of `x`.
    fn standing(other_variant: Status, planned: &[u32]) -> Option<&'static str> {
        let of = |scenario: &str| Config { scenario: scenario.into(), ..config("a", 1) };
        let mut run = Run::made_up("r");
        run.ended(of("x:a"), 1, Status::Pass);
        run.ended(of("x:b"), 1, other_variant);
        let (series, thread_counts) = (vec![of("x:a").series()], planned.to_vec());
        run.info.plan.groups.push(SeriesGroup { series, thread_counts });
        run.info.plan.known_failures = Some(vec![KnownFailure::new("x", FailureKind::Crash)]);
        let sides = sides(slice::from_ref(&run));
        sides[0].health("x:a").unwrap().standing.map(Standing::word)
    }

    #[test]
    fn a_failure_is_fixed_only_when_it_had_every_chance_to_show() {
        assert_eq!(standing(Status::Pass, &[1]), Some("fixed"));
        assert_eq!(standing(Status::Crash, &[1]), None);
        assert_eq!(standing(Status::Pass, &[1, 2]), None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_worst_failure_wins_over_rounds_counts_and_series(trials in prop::collection::vec(
            (1..4u32, prop::sample::select(Sharing::VARIANTS), prop::sample::select(Status::VARIANTS)),
            1..8,
        )) {
            let mut run = Run::made_up("r");
            for (round, &(threads, queue, status)) in (1..).zip(&trials) {
                run.ended(Config { queue: Some(queue), ..config("a", threads) }, round, status);
            }
            let worst = |trials: &[&Trial]| {
                let statuses = trials.iter().map(|trial| trial.outcome.status);
                statuses.max_by_key(|status| status.severity()).filter(|worst| worst.is_failure())
            };
            let failed = |status: Status| status.is_failure().then_some(status);
            let sides = sides(slice::from_ref(&run));
            for point in sides[0].points() {
                prop_assert_eq!(failed(point.status()), worst(&point.trials));
            }
            let status = sides[0].health("cycle").unwrap().status();
            prop_assert_eq!(failed(status), worst(&Vec::from_iter(&run.trials)));
        }
    }
}

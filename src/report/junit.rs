//! JUnit XML, with a suite for each target.

use std::slice;

use askama::Template;

use super::card::{Card, CardRow, NOT_RUN, listing};
use super::findings::ShownLogs;
use super::text::plain;
use super::{machine, terminal};
use crate::analysis::{self, Health, Side, Standing};
use crate::model::{Run, Status};

#[derive(Template)]
#[template(path = "report/templates/junit.xml")]
struct Report {
    suites: Vec<Suite>,
}

struct Suite {
    name: String,
    host: String,
    started: String,
    properties: Vec<(&'static str, String)>,
    cases: Vec<Case>,
}

/// Its texts must be [`plain`].
pub struct Case {
    pub name: String,
    pub seconds: f64,
    pub problem: Option<Problem>,
    /// With `--expect`: "new", "known" or "fixed", and what the entry says.
    pub standing: Option<String>,
}

pub struct Problem {
    pub element: Element,
    pub status: String,
    pub message: String,
    pub details: String,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Element {
    /// Its text gives the blame.
    Failure,
    /// The test itself did not come to an end.
    Error,
    /// Also a known failure, for which JUnit has no word.
    Skipped,
}

impl Suite {
    fn count(&self, element: Element) -> usize {
        let problems = self.cases.iter().filter_map(|case| case.problem.as_ref());
        problems.filter(|problem| problem.element == element).count()
    }

    fn seconds(&self) -> f64 {
        self.cases.iter().fold(0.0, |sum, case| sum + case.seconds)
    }
}

/// `cases` gives those of a side.
pub fn render(sides: &[Side], cases: impl Fn(&Side) -> Vec<Case>) -> String {
    let suite = |side: &Side| Suite {
        name: plain(&side.label),
        host: plain(&side.run.info.machine.host),
        // The schema's dates have no zone.
        started: plain(side.run.info.started.trim_end_matches('Z')),
        properties: machine::known_facts(side).map(|(name, text)| (name, plain(&text))).collect(),
        cases: cases(side),
    };
    format!("{}\n", Report { suites: sides.iter().map(suite).collect() })
}

/// The health card, with a case for each scenario.
pub fn of_trials(run: &Run) -> String {
    let sides = &analysis::sides(slice::from_ref(run));
    let card = Card::new(run, sides);
    render(sides, |side| {
        card.rows.iter().map(|row| case(row, side, row.cells[side.position].as_ref())).collect()
    })
}

fn case(row: &CardRow, side: &Side, health: Option<&Health>) -> Case {
    let trials = health.iter().flat_map(|health| &health.points).flat_map(|point| &point.trials);
    let seconds = trials.fold(0.0, |sum, trial| sum + trial.wall_s);
    let standing = health.and_then(|health| health.standing).map(|standing| {
        let listing = listing(standing).unwrap_or_else(|| "No entry covers this failure.".into());
        plain(&format!("{}: {listing}", standing.word()))
    });
    Case { name: plain(row.scenario), seconds, problem: problem(row, side, health), standing }
}

fn problem(row: &CardRow, side: &Side, health: Option<&Health>) -> Option<Problem> {
    let Some(health) = health.filter(|health| !health.is_unfinished) else {
        let (status, message) = (NOT_RUN.into(), "the run ended before this scenario did".into());
        return Some(Problem { element: Element::Error, status, message, details: String::new() });
    };
    let element = match health.status() {
        Status::Pass => return None,
        Status::Skipped => Element::Skipped,
        _ if matches!(health.standing, Some(Standing::Known(_))) => Element::Skipped,
        status if status.is_failure() => Element::Failure,
        _ => Element::Error,
    };
    let (config, outcome) = (&health.telling.ticket.config, &health.telling.outcome);
    let what = format!("{}, {}", config.load(), outcome.summary());
    let message = match health.standing {
        Some(standing) => format!("{} failure: {what}", standing.word()),
        None if element == Element::Skipped => outcome.reason.clone(),
        None => what,
    };
    let finding = row.failure(side, health, &mut ShownLogs::default());
    let details = finding.as_ref().map(terminal::finding).unwrap_or_default();
    Some(Problem { element, status: outcome.status.to_string(), message: plain(&message), details })
}

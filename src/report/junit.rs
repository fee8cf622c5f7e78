//! The health card as JUnit XML: a suite for each target, a case for each scenario.

use std::path::Path;
use std::{fs, slice};

use anyhow::{Context, Result};
use askama::Template;

use super::card::{Card, CardRow, NOT_RUN, listing};
use super::findings::ShownLogs;
use super::text::plain;
use super::{machine, terminal};
use crate::analysis::{self, Health, Side, Standing};
use crate::model::{Run, Status};

#[derive(Template)]
#[template(path = "junit.xml")]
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

struct Case {
    name: String,
    seconds: f64,
    problem: Option<Problem>,
    /// With `--expect`: "new", "known" or "fixed", and what the entry says.
    standing: Option<String>,
}

struct Problem {
    element: Element,
    status: String,
    message: String,
    details: String,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Element {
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

pub fn write_junit(path: &Path, run: &Run) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    // Not by renaming, which would replace a /dev/stdout or a link.
    fs::write(path, junit(run)).with_context(|| format!("cannot write {}", path.display()))
}

pub fn junit(run: &Run) -> String {
    let sides = &analysis::sides(slice::from_ref(run));
    let card = Card::new(run, sides);
    let suite = |(index, side): (usize, &Side)| Suite {
        name: plain(&side.label),
        host: plain(&run.info.machine.host),
        // The schema's dates have no zone.
        started: plain(run.info.started.trim_end_matches('Z')),
        properties: machine::known_facts(side).map(|(name, text)| (name, plain(&text))).collect(),
        cases: card.rows.iter().map(|row| case(row, side, row.cells[index].as_ref())).collect(),
    };
    format!("{}\n", Report { suites: sides.iter().enumerate().map(suite).collect() })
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

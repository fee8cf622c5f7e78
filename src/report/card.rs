//! The health card of `clstress check`: scenario by target.

use super::document::{Cell, Finding, Table, Tone};
use super::names::{Names, join, scoped};
use super::text::some_of;
use super::{findings, overview};
use crate::analysis::{self, Health, Side};
use crate::model::units::count;
use crate::model::{Basis, Run, ScenarioInfo, Status};

pub struct Card<'a> {
    pub sides: &'a [Side<'a>],
    pub rows: Vec<CardRow<'a>>,
}

pub struct CardRow<'a> {
    pub scenario: &'a str,
    pub info: Option<&'a ScenarioInfo>,
    /// One for each side.
    pub cells: Vec<Option<Health<'a>>>,
}

pub const NOT_RUN: &str = "not run";
pub const BASES: &str = "A spec failure breaks a promise of the OpenCL specification. \
    A robustness failure breaks something that applications rely on without one.";

/// "pass", "crash at 2 threads, 3 of 5".
pub fn verdict(health: &Health) -> String {
    let Some(first) = &health.failure else { return health.status().to_string() };
    let threads = count(first.trial.ticket.config.threads.into(), "thread");
    format!("{} at {threads}, {} of {}", health.status(), first.failed, first.attempts)
}

impl CardRow<'_> {
    pub fn basis(&self) -> Option<Basis> {
        self.info.map(|info| info.basis)
    }

    pub fn basis_word(&self) -> String {
        self.basis().map(|basis| basis.to_string()).unwrap_or_default()
    }

    /// The failure on one side, with what it means and the command that reruns it.
    pub fn failure(&self, side: &Side, health: &Health) -> Option<Finding> {
        let first = health.failure.as_ref()?;
        let names = Names::among(health.points.iter().map(|point| point.config));
        let axes = names.within_size(&first.trial.ticket.config);
        Some(findings::failure(side, first, &join([&side.label, self.scenario, &axes])))
    }
}

impl<'a> Card<'a> {
    pub fn new(run: &'a Run, sides: &'a [Side<'a>]) -> Self {
        let row = |scenario| CardRow {
            scenario,
            info: run.info.scenarios.get(scenario),
            cells: sides.iter().map(|side| side.health(scenario)).collect(),
        };
        Self { sides, rows: analysis::scenarios(run).into_iter().map(row).collect() }
    }

    pub fn glossary(&self) -> Table {
        let row =
            |row: &CardRow| Some(vec![Cell::text(row.scenario), Cell::text(&row.info?.about)]);
        Table::new(&["scenario", "every thread"], self.rows.iter().filter_map(row), usize::MAX)
    }

    pub fn table(&self) -> Table {
        let cell = |health: &Option<Health>| match health {
            Some(health) => Cell::text(verdict(health)).toned(overview::tone(health.status())),
            None => Cell::text(NOT_RUN).toned(Tone::Caution),
        };
        let row = |row: &CardRow| {
            let mut cells = vec![Cell::text(row.scenario), Cell::text(row.basis_word())];
            cells.extend(row.cells.iter().map(cell));
            cells
        };
        let mut header = vec!["scenario", "basis"];
        header.extend(self.sides.iter().map(|side| side.label.as_str()));
        let table = Table::new(&header, self.rows.iter().map(row), usize::MAX);
        let failed = self.rows.iter().flat_map(|row| &row.cells).flatten();
        let failed = failed.filter(|health| health.failure.is_some()).count();
        let note = format!("\"1 of 3\" is failed trials out of attempts at that count. {BASES}");
        Table { note: (failed > 0).then_some(note), ..table }
    }

    fn column(&self, index: usize) -> impl Iterator<Item = (&CardRow<'a>, &Health<'a>)> {
        self.rows.iter().filter_map(move |row| Some((row, row.cells[index].as_ref()?)))
    }

    /// Each failure, side by side in the order of the card.
    pub fn failures(&self) -> Vec<Finding> {
        let on_side = |(index, side)| {
            self.column(index).filter_map(move |(row, health)| row.failure(side, health))
        };
        self.sides.iter().enumerate().flat_map(on_side).collect()
    }

    /// One sentence for each side.
    pub fn totals(&self) -> Vec<Finding> {
        self.sides.iter().enumerate().map(|(index, side)| self.total(index, side)).collect()
    }

    fn total(&self, index: usize, side: &Side) -> Finding {
        let with = |wanted: fn(Status) -> bool| -> Vec<String> {
            let rows = self.column(index).filter(|(_, health)| wanted(health.status()));
            rows.map(|(row, _)| row.scenario.to_string()).collect()
        };
        let failed = with(Status::is_failure);
        let passed = with(|status| status == Status::Pass).len();
        let skipped = with(|status| status == Status::Skipped).len();
        let unfinished = self.rows.len() - failed.len() - passed - skipped;
        let tone = match (failed.len(), unfinished, passed) {
            (1.., ..) => Tone::Bad,
            (0, 0, 1..) => Tone::Good,
            _ => Tone::Caution,
        };
        let some = |count, what| if count > 0 { format!("{count} {what}") } else { String::new() };
        let parts = join([
            format!("{passed} of {} passed", count(self.rows.len() as u64, "scenario")),
            some(skipped, "skipped"),
            some(unfinished, "not finished"),
            match failed.len() {
                0 => "none failed".to_string(),
                count => format!("{count} failed: {}", some_of(failed, 6, ", ")),
            },
        ]);
        Finding::new(tone, scoped(&side.label, &format!("{parts}.")))
    }
}

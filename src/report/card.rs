//! The health card of `clstress check`: scenario by target.

use super::document::{Cell, Finding, Table, Tone};
use super::findings::ShownLogs;
use super::names::{Names, join, scoped};
use super::text::some_of;
use super::{findings, overview};
use crate::analysis::{self, Health, Side, Standing};
use crate::model::units::count;
use crate::model::{Basis, Blame, Run, ScenarioInfo, Status};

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
    A robustness failure breaks something that applications rely on without one. \
    Exhausted is a limit, and breaks neither.";

/// "pass", "crash at 2 threads, 3 of 5", "known: leak at 1 thread, 1 of 1".
pub fn verdict(health: &Health) -> String {
    let mut text = health.status().to_string();
    if let Some(first) = &health.failure {
        let threads = count(first.trial.ticket.config.threads.into(), "thread");
        text += &format!(" at {threads}, {} of {}", first.failed, first.attempts);
        if let Some(blame @ (Blame::Application | Blame::Unknown)) = first.trial.outcome.blame() {
            text += &format!(", blame {blame}");
        }
    }
    match health.standing {
        None if health.is_unfinished => format!("{text} so far"),
        None => text,
        Some(Standing::NotSeen(_)) => format!("{text} (listed as flaky)"),
        Some(standing) => format!("{}: {text}", standing.word()),
    }
}

/// What the known failures say about the scenario.
pub fn listing(standing: Standing) -> Option<String> {
    let entry = standing.entry()?;
    let note = entry.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
    let then = match standing {
        Standing::Fixed(_) => ", and it passed, so you can remove that entry",
        Standing::NotSeen(_) => ", which is flaky and did not show",
        _ => "",
    };
    Some(format!("It is listed with {}{note}{then}.", entry.kind))
}

fn is_known(health: &Health) -> bool {
    matches!(health.standing, Some(Standing::Known(_)))
}

fn tone(health: &Health) -> Tone {
    match is_known(health) || health.is_unfinished {
        true => Tone::Caution,
        false => overview::tone(health.status()),
    }
}

impl CardRow<'_> {
    /// The strictest among its failures, or else the scenario's own.
    pub fn basis(&self) -> Option<Basis> {
        let own = self.info?.basis;
        let failures = self.cells.iter().flatten().filter_map(|health| health.failure.as_ref());
        Some(failures.map(|first| own.of(&first.trial.outcome)).min().unwrap_or(own))
    }

    pub fn basis_word(&self) -> String {
        self.basis().map(|basis| basis.to_string()).unwrap_or_default()
    }

    /// The failure on one side, with what it means and the command that reruns it.
    pub fn failure(&self, side: &Side, health: &Health, logs: &mut ShownLogs) -> Option<Finding> {
        let first = health.failure.as_ref()?;
        let names = Names::among(health.points.iter().map(|point| point.config));
        let axes = names.within_size(&first.trial.ticket.config);
        let standing = health.standing.map(Standing::word).unwrap_or_default();
        let scope = join([&side.label, self.scenario, &axes, standing]);
        let mut finding = findings::failure(side, first, &scope, logs);
        finding.details.splice(..0, health.standing.and_then(listing));
        Some(Finding { tone: tone(health), ..finding })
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
            Some(health) => Cell::text(verdict(health)).toned(tone(health)),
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
        let cells = self.rows.iter().flat_map(|row| &row.cells).flatten();
        let failures: Vec<_> = cells.filter(|health| health.failure.is_some()).collect();
        let mut note = String::from("\"1 of 3\" is failed trials out of attempts at that count.");
        if failures.iter().any(|health| findings::is_about_scenario(&health.telling.outcome)) {
            note += &format!(" {BASES}");
        }
        Table { note: (!failures.is_empty()).then_some(note), ..table }
    }

    fn column(&self, index: usize) -> impl Iterator<Item = (&CardRow<'a>, &Health<'a>)> {
        self.rows.iter().filter_map(move |row| Some((row, row.cells[index].as_ref()?)))
    }

    /// Each failure, side by side in the order of the card. The new ones come after the known.
    pub fn failures(&self) -> Vec<Finding> {
        let mut cells = Vec::new();
        for (index, side) in self.sides.iter().enumerate() {
            cells.extend(self.column(index).map(|(row, health)| (side, row, health)));
        }
        cells.sort_by_key(|(.., health)| !is_known(health));
        let mut logs = ShownLogs::default();
        cells
            .iter()
            .filter_map(|(side, row, health)| row.failure(side, health, &mut logs))
            .collect()
    }

    /// One sentence for each side, and one for a run that is unfinished.
    pub fn totals(&self) -> Vec<Finding> {
        let unfinished = self.sides.first().and_then(|side| findings::unfinished(side.run));
        let total = |(index, side)| self.total(index, side, unfinished.is_none());
        let mut totals: Vec<_> = self.sides.iter().enumerate().map(total).collect();
        totals.extend(unfinished.map(|text| Finding::new(Tone::Caution, text)));
        totals
    }

    fn total(&self, index: usize, side: &Side, finished: bool) -> Finding {
        let with = |wanted: fn(&Health) -> bool| -> Vec<String> {
            let rows = self.column(index).filter(|(_, health)| wanted(health));
            rows.map(|(row, _)| row.scenario.to_string()).collect()
        };
        let failed = with(|health| health.failure.is_some() && !is_known(health));
        let known = with(is_known).len();
        let fixed = with(|health| matches!(health.standing, Some(Standing::Fixed(_))));
        let passed = with(|health| health.status() == Status::Pass && !health.is_unfinished).len();
        let skipped = with(|health| health.status() == Status::Skipped).len();
        let open = self.rows.len() - failed.len() - known - passed - skipped;
        let tone = match (failed.len(), open, passed + known) {
            (1.., ..) => Tone::Bad,
            (0, 0, 1..) if finished => Tone::Good,
            _ => Tone::Caution,
        };
        let some = |count, what| if count > 0 { format!("{count} {what}") } else { String::new() };
        let expects = side.run.info.plan.known_failures.is_some();
        let so_far = if finished { "" } else { " so far" };
        let parts = join([
            format!("{passed} of {} passed", count(self.rows.len() as u64, "scenario")),
            some(skipped, "skipped"),
            some(open, "not finished"),
            some(known, "failed as known"),
            match (failed.len(), expects) {
                (0, false) => format!("none failed{so_far}"),
                (0, true) => format!("no new failure{so_far}"),
                (new, true) => {
                    format!("{}: {}", count(new as u64, "new failure"), some_of(failed, 6, ", "))
                }
                (count, false) => format!("{count} failed: {}", some_of(failed, 6, ", ")),
            },
        ]);
        let mut text = format!("{parts}.");
        if !fixed.is_empty() {
            text += &format!(" Fixed, and still listed: {}.", fixed.join(", "));
        }
        Finding::new(tone, scoped(&side.label, &text))
    }
}

//! The end of a run: its own report, with the comparison of its targets.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::comparison::compare;
use super::gate::GateResult;
use super::report::ComparisonReport;
use crate::analysis::{GroupPoint, Side, group_points};
use crate::files::Dir;
use crate::model::Run;
use crate::report::card::Card;
use crate::report::chart::{self, gallery::Figures};
use crate::report::document::{Block, PAGE_ROWS, Section, Tone, at_most};
use crate::report::names::Names;
use crate::report::overview::{self, is_about_speed};
use crate::report::{self, Look, findings, hlog, job, machine, page, rollup, speed, terminal};

/// Stands for the run's folder in a command.
const RUN: &str = "RUN";
/// A longer path would break its command over two lines.
const LONGEST_PATH: usize = 70;
/// Bounds the sentences at the top of the page, as a table's rows do in the terminal.
const LEAD_ROWS: usize = 24;

pub struct RunReport<'a> {
    run: &'a Run,
    sides: &'a [Side<'a>],
    names: Names,
    card: Option<Card<'a>>,
    comparison: Option<ComparisonReport<'a>>,
    /// As a word for a shell.
    folder: String,
}

impl<'a> RunReport<'a> {
    pub fn new(run: &'a Run, sides: &'a [Side<'a>]) -> Self {
        let plan = &run.info.plan;
        let compares = is_about_speed(run) && run.info.job.is_none();
        let comparison = if compares { compare(sides, plan.judging) } else { None };
        Self {
            run,
            sides,
            names: Names::of(sides),
            card: None,
            folder: RUN.into(),
            comparison: comparison.map(|comparison| ComparisonReport::new(sides, comparison)),
        }
    }

    /// It leads with the health card.
    pub fn with_card(run: &'a Run, sides: &'a [Side<'a>]) -> Self {
        Self { card: Some(Card::new(run, sides)), ..Self::new(run, sides) }
    }

    /// The summary's commands then name that folder. The page is copied, and never does.
    pub fn saved_at(self, path: &Path) -> Self {
        let folder = report::quote(&path.to_string_lossy());
        let is_usable = !folder.starts_with('-') && folder.len() <= LONGEST_PATH;
        if is_usable { Self { folder, ..self } } else { self }
    }

    /// What ends a run in the terminal. Unless it is a health card, it fits one screen.
    pub fn summary(&self) -> String {
        if let Some(card) = &self.card {
            return terminal::render(&[
                Section::new("Health card", [card.table()]),
                self.remarks(usize::MAX),
                Section::new("Failures", card.failures()),
                Section::new("Findings", card.totals()),
            ]);
        }
        terminal::one_screen(|rows| self.screen(rows))
    }

    /// The answer first, unless something failed. A table has up to `rows` rows.
    fn screen(&self, rows: usize) -> Vec<Section> {
        let mut sections = self.comparison.as_ref().map_or(Vec::new(), |it| it.answer(rows));
        sections.push(self.speed(rows, &self.folder));
        if self.run.info.job.is_some() {
            sections.push(self.groups(&group_points(self.sides), rows));
        } else if is_about_speed(self.run) {
            sections.push(match overview::by_series(self.sides, &self.names, rows) {
                Some(table) => Section::new("Series", [table]),
                None => self.configs(rows),
            });
        }
        sections.push(self.remarks((rows / 3).max(1)));
        sections.insert(if self.went_well() { sections.len() } else { 0 }, self.outcome(rows));
        sections.extend(self.comparison.as_ref().map(ComparisonReport::verdict_of_gate));
        sections
    }

    fn went_well(&self) -> bool {
        findings::tally(self.sides).tone == Tone::Good
    }

    fn outcome(&self, rows: usize) -> Section {
        let tally = [findings::tally(self.sides)].into_iter();
        Section::new("Findings", tally.chain(findings::failures(self.sides, &self.names, rows)))
    }

    fn remarks(&self, limit: usize) -> Section {
        let all = findings::remarks(self.sides, &self.names);
        Section::new("Remarks", at_most(limit, all, "remarks; see findings.md"))
    }

    /// A job's groups, in up to `limit` rows.
    fn groups(&self, points: &[GroupPoint], limit: usize) -> Section {
        let constants = job::constants(points.iter().map(|point| point.group()), &self.names);
        let mut section = Section::new("Groups", at_most((limit / 2).max(1), constants, "groups"));
        section.blocks.push(job::table(points, &self.names, limit).into());
        section.blocks.extend(findings::shared_queue(self.sides).map(Block::from));
        section
    }

    /// What the speeds come to, in more sentences for more `rows`.
    fn speed(&self, rows: usize, folder: &str) -> Section {
        let Self { run, sides, names, .. } = self;
        let mut findings = Vec::new();
        if run.info.job.is_some() {
            let (points, each) = (&group_points(sides), (rows / 3).max(1));
            findings = job::interference(points, names, run.info.plan.rounds, each);
            findings.extend(at_most(each, job::throughputs(points, names), "groups"));
        } else if is_about_speed(run) {
            findings = speed::answer(sides, names, rows, folder);
        }
        Section::new("Speed", findings)
    }

    pub fn json(&self) -> Value {
        let mut value = report::json(self.run, self.sides);
        if let Some(comparison) = &self.comparison {
            value["comparison"] = comparison.json();
        }
        value
    }

    /// Writes every file that derives from the whole run.
    pub fn write(&self, dir: &Dir, look: &Look) -> Result<()> {
        let Self { run, sides, names, .. } = self;
        let (mut sections, mut figures) = (vec![self.outcome(usize::MAX)], Figures::default());
        let mut details = vec![self.configs(PAGE_ROWS)];
        if let Some(card) = &self.card {
            figures = chart::card_figures(card);
            sections = vec![
                Section::new("Findings", card.totals()),
                Section::new("Failures", card.failures()),
            ];
            let tables = [("Health card", card.table()), ("Scenarios", card.glossary())];
            details.splice(..0, tables.map(|(heading, table)| Section::new(heading, [table])));
        } else if let Some(comparison) = &self.comparison {
            let (mut lead, ratios, tables) = comparison.parts(dir)?;
            lead.blocks.extend(self.speed(LEAD_ROWS / 2, RUN).blocks);
            sections.insert(0, lead);
            figures = ratios;
            details.splice(..0, tables);
        } else {
            let at = if self.went_well() { 0 } else { sections[0].blocks.len() };
            sections[0].blocks.splice(at..at, self.speed(LEAD_ROWS, RUN).blocks);
        }
        if run.info.job.is_some() && self.card.is_none() {
            let points = &group_points(sides);
            sections.push(self.groups(points, PAGE_ROWS));
            (figures, details) = (chart::job_figures(points, sides, names), Vec::new());
        }
        if is_about_speed(run) && run.info.job.is_none() {
            figures.extend(chart::soak_figures(sides, names));
            figures.extend(chart::sweep_figures(sides, names));
            figures.extend(chart::stage_figures(sides, names));
            figures.extend(chart::detail_figures(sides, names));
        }
        self.write_page(dir, look, sections, figures, details)
    }

    /// The same for `tune`, whose page leads with its answer. Its trials are no sweep to draw.
    pub fn write_tuned(
        &self,
        dir: &Dir,
        look: &Look,
        answer: Section,
        figures: Figures,
    ) -> Result<()> {
        let tried = match self.run.info.job {
            Some(_) => self.groups(&group_points(self.sides), PAGE_ROWS),
            None => self.configs(PAGE_ROWS),
        };
        self.write_page(dir, look, vec![answer, self.outcome(usize::MAX)], figures, vec![tried])
    }

    fn configs(&self, limit: usize) -> Section {
        let mut section = Section::new("Configs", [overview::full(self.sides, &self.names, limit)]);
        section.blocks.extend(findings::shared_queue(self.sides).map(Block::from));
        section
    }

    /// The first figure goes with the first section, and the details are folded away.
    fn write_page(
        &self,
        dir: &Dir,
        look: &Look,
        mut sections: Vec<Section>,
        figures: Figures,
        details: Vec<Section>,
    ) -> Result<()> {
        let Self { run, sides, .. } = self;
        rollup::write(dir, &run.info, sides)?;
        hlog::write(dir, run)?;
        let pictures = figures.save(dir, look)?;
        sections[0].blocks.extend(pictures.first);
        sections.push(self.remarks(usize::MAX));
        sections.extend(pictures.sections);
        sections.extend(details.into_iter().map(Section::folded));
        sections.push(Section::new("Notes", findings::minor_notes(sides, &self.names)).folded());
        sections.extend(machine::sections(sides));

        let command = run.info.plan.purpose.command();
        let title = look.title.clone().unwrap_or(format!("clstress {command}"));
        let mut subtitles = machine::devices(*sides);
        subtitles.push(format!("On {}, started {}", run.info.machine.host, run.info.started));
        page::write(dir, &title, &subtitles, &sections)
    }

    pub fn gate(&self) -> Option<GateResult> {
        self.comparison.as_ref()?.gate()
    }
}

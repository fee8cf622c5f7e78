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
use crate::report::{
    self, Look, application, findings, hlog, job, machine, page, rollup, speed, terminal,
};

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
    layout: Layout<'a>,
    /// As a word for a shell.
    folder: String,
}

/// What the report is built around.
enum Layout<'a> {
    HealthCard(Card<'a>),
    /// A job's groups.
    Groups(Vec<GroupPoint<'a>>),
    /// A sweep's series, and the comparison of its targets if it has several.
    Series(Option<Box<ComparisonReport<'a>>>),
    /// Trials that say nothing about speed.
    Outcomes,
}

impl<'a> RunReport<'a> {
    pub fn new(run: &'a Run, sides: &'a [Side<'a>]) -> Self {
        let layout = if run.info.job.is_some() {
            Layout::Groups(group_points(sides))
        } else if is_about_speed(run) {
            let comparison = compare(sides, run.info.plan.judging);
            Layout::Series(comparison.map(|it| ComparisonReport::new(sides, it).into()))
        } else {
            Layout::Outcomes
        };
        Self { run, sides, names: Names::of(sides), layout, folder: RUN.into() }
    }

    /// It leads with the health card.
    pub fn with_card(run: &'a Run, sides: &'a [Side<'a>]) -> Self {
        Self { layout: Layout::HealthCard(Card::new(run, sides)), ..Self::new(run, sides) }
    }

    fn comparison(&self) -> Option<&ComparisonReport<'a>> {
        if let Layout::Series(comparison) = &self.layout { comparison.as_deref() } else { None }
    }

    /// The summary's commands then name that folder. The page is copied, and never does.
    pub fn saved_at(self, path: &Path) -> Self {
        let folder = report::quote(&path.to_string_lossy());
        let is_usable = !folder.starts_with('-') && folder.len() <= LONGEST_PATH;
        if is_usable { Self { folder, ..self } } else { self }
    }

    /// What ends a run in the terminal. Unless it is a health card, it fits one screen.
    pub fn summary(&self) -> String {
        if let Layout::HealthCard(card) = &self.layout {
            return terminal::render(&[
                Section::new("Health card", [card.table()]),
                self.recording(&self.folder),
                self.remarks(usize::MAX),
                Section::new("Failures", card.failures()),
                Section::new("Findings", card.totals()),
            ]);
        }
        terminal::one_screen(|rows| self.screen(rows))
    }

    /// The answer first, unless something failed. A table has up to `rows` rows.
    fn screen(&self, rows: usize) -> Vec<Section> {
        let mut sections = self.comparison().map_or(Vec::new(), |it| it.answer(rows));
        sections.push(self.speed(rows, &self.folder));
        match &self.layout {
            Layout::Groups(points) => sections.push(self.groups(points, rows)),
            Layout::Series(_) => {
                sections.push(match overview::by_series(self.sides, &self.names, rows) {
                    Some(table) => Section::new("Series", [table]),
                    None => self.configs(rows),
                });
            }
            Layout::HealthCard(_) | Layout::Outcomes => {}
        }
        sections.push(application::calls(
            self.sides,
            &self.names,
            rows / 2 / self.sides.len().max(1) + 1,
        ));
        sections.push(self.recording(&self.folder));
        sections.push(self.remarks((rows / 3).max(1)));
        sections.insert(if self.went_well() { sections.len() } else { 0 }, self.outcome(rows));
        sections.extend(self.comparison().map(ComparisonReport::verdict_of_gate));
        sections
    }

    fn recording(&self, folder: &str) -> Section {
        report::replay::section(self.run, self.sides, &self.names, folder)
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
        Section::new("Remarks", at_most(limit, all, "findings.md"))
    }

    /// A job's groups, in up to `limit` rows.
    fn groups(&self, points: &[GroupPoint], limit: usize) -> Section {
        let constants = job::constants(points.iter().map(|point| point.group()), &self.names);
        let mut section =
            Section::new("Groups", at_most((limit / 2).max(1), constants, "findings.md"));
        section.blocks.push(job::table(points, &self.names, limit).into());
        section.blocks.extend(findings::shared_queue(self.sides).map(Block::from));
        section
    }

    /// What the speeds come to, in more sentences for more `rows`.
    fn speed(&self, rows: usize, folder: &str) -> Section {
        let Self { run, sides, names, .. } = self;
        let findings = match &self.layout {
            Layout::Groups(points) => {
                let each = (rows / 3).max(1);
                let mut findings = job::interference(points, names, run.info.plan.rounds, each);
                findings.extend(at_most(each, job::throughputs(points, names), "groups.csv"));
                findings
            }
            Layout::Series(_) if run.info.application().is_some() => {
                application::speeds(sides, names)
            }
            Layout::Series(_) => speed::answer(sides, names, rows, folder),
            Layout::HealthCard(_) | Layout::Outcomes => Vec::new(),
        };
        Section::new("Speed", findings)
    }

    pub fn json(&self) -> Value {
        let mut value = report::json(self.run, self.sides);
        if let Some(comparison) = self.comparison() {
            value["comparison"] = comparison.json();
        }
        value
    }

    /// Writes every file that derives from the whole run.
    pub fn write(&self, dir: &Dir, look: &Look) -> Result<()> {
        let Self { sides, names, .. } = self;
        let (mut sections, mut details) = (Vec::new(), Vec::new());
        let figures = match &self.layout {
            Layout::HealthCard(card) => {
                sections.push(Section::new("Findings", card.totals()));
                sections.push(Section::new("Failures", card.failures()));
                details.push(Section::new("Health card", [card.table()]));
                details.push(Section::new("Scenarios", [card.glossary()]));
                chart::card_figures(card)
            }
            Layout::Groups(points) => {
                let sections = vec![self.lead(), self.groups(points, PAGE_ROWS)];
                let figures = chart::job_figures(points, sides, names);
                return self.write_page(dir, look, sections, figures, details);
            }
            Layout::Series(Some(comparison)) => {
                let (mut lead, ratios, tables) = comparison.parts(dir)?;
                lead.blocks.extend(self.speed(LEAD_ROWS / 2, RUN).blocks);
                sections.extend([lead, self.outcome(usize::MAX)]);
                details.extend(tables);
                self.with_series_figures(ratios)
            }
            Layout::Series(None) => {
                sections.push(self.lead());
                self.with_series_figures(Figures::default())
            }
            Layout::Outcomes => {
                sections.push(self.lead());
                Figures::default()
            }
        };
        if self.run.info.application().is_some() {
            sections.push(application::calls(sides, names, usize::MAX));
            application::write_calls(dir, self.run)?;
        }
        if report::replay::has_any(&self.run.info) {
            report::replay::write_table(dir, self.run)?;
        }
        sections.push(self.recording(RUN));
        details.push(self.configs(PAGE_ROWS));
        self.write_page(dir, look, sections, figures, details)
    }

    /// The speeds are the answer, unless something failed.
    fn lead(&self) -> Section {
        let mut lead = self.outcome(usize::MAX);
        let at = if self.went_well() { 0 } else { lead.blocks.len() };
        lead.blocks.splice(at..at, self.speed(LEAD_ROWS, RUN).blocks);
        lead
    }

    fn with_series_figures(&self, mut figures: Figures) -> Figures {
        let Self { sides, names, .. } = self;
        figures.extend(chart::soak_figures(sides, names));
        figures.extend(chart::sweep_figures(sides, names));
        figures.extend(chart::stage_figures(sides, names));
        figures.extend(chart::detail_figures(sides, names));
        figures
    }

    /// The same for `tune`, whose page leads with its answer. Its trials are no sweep to draw.
    pub fn write_tuned(
        &self,
        dir: &Dir,
        look: &Look,
        answer: Section,
        figures: Figures,
    ) -> Result<()> {
        let tried = match &self.layout {
            Layout::Groups(points) => self.groups(points, PAGE_ROWS),
            _ => self.configs(PAGE_ROWS),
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
        self.comparison()?.gate()
    }
}

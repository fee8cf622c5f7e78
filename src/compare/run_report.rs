//! The end of a run: its own report, with the comparison of its targets.

use anyhow::Result;
use serde_json::Value;

use super::comparison::compare;
use super::gate::GateResult;
use super::queues;
use super::report::ComparisonReport;
use crate::analysis::{GroupPoint, Side, group_points};
use crate::files::Dir;
use crate::model::Run;
use crate::report::card::Card;
use crate::report::chart::{self, gallery::Figures};
use crate::report::document::{Block, PAGE_ROWS, Section, Tone};
use crate::report::names::Names;
use crate::report::overview::{self, is_about_speed};
use crate::report::{self, Look, advice, findings, hlog, job, machine, page, rollup, terminal};

pub struct RunReport<'a> {
    run: &'a Run,
    sides: &'a [Side<'a>],
    names: Names,
    card: Option<Card<'a>>,
    comparison: Option<ComparisonReport<'a>>,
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
            comparison: comparison.map(|comparison| ComparisonReport::new(sides, comparison)),
        }
    }

    /// It leads with the health card.
    pub fn with_card(run: &'a Run, sides: &'a [Side<'a>]) -> Self {
        Self { card: Some(Card::new(run, sides)), ..Self::new(run, sides) }
    }

    /// The table and the sentences that end a run in the terminal, the most important last.
    pub fn summary(&self) -> String {
        let (sides, names) = (self.sides, &self.names);
        if let Some(card) = &self.card {
            return terminal::render(&[
                Section::new("Health card", [card.table()]),
                self.remarks(),
                Section::new("Failures", card.failures()),
                Section::new("Findings", card.totals()),
            ]);
        }
        let mut sections = Vec::new();
        if self.run.info.job.is_some() {
            let points = &group_points(sides);
            sections.extend([self.groups(points, 64), self.interference(points)]);
        } else if is_about_speed(self.run) {
            let mut speed = self.speed();
            speed.blocks.extend(findings::shared_queue(sides).map(Block::from));
            sections.extend([Section::new("Configs", [overview::compact(sides, names)]), speed]);
        }
        sections.extend([self.remarks(), self.outcome()]);
        let comparison = self.comparison.iter().map(|report| format!("\n{}", report.summary()));
        terminal::render(&sections) + &comparison.collect::<String>()
    }

    fn outcome(&self) -> Section {
        let tally = [findings::tally(self.sides)].into_iter();
        Section::new("Findings", tally.chain(findings::failures(self.sides, &self.names)))
    }

    fn remarks(&self) -> Section {
        Section::new("Remarks", findings::remarks(self.sides, &self.names))
    }

    /// A job's groups, in up to `limit` rows.
    fn groups(&self, points: &[GroupPoint], limit: usize) -> Section {
        let constants = job::constants(points.iter().map(|point| point.group()), &self.names);
        let mut section = Section::new("Groups", constants);
        section.blocks.push(job::table(points, &self.names, limit).into());
        section.blocks.extend(findings::shared_queue(self.sides).map(Block::from));
        section
    }

    fn interference(&self, points: &[GroupPoint]) -> Section {
        Section::new("Speed", job::interference(points, &self.names, self.run.info.plan.rounds))
    }

    fn speed(&self) -> Section {
        let queues = queues::advice(self.sides, &self.names);
        Section::new("Speed", advice::advice(self.sides, &self.names, queues))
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
        let (mut sections, mut figures) = (vec![self.outcome()], Figures::default());
        let mut details = vec![self.configs()];
        if let Some(card) = &self.card {
            figures = chart::card_figures(card);
            sections = vec![
                Section::new("Findings", card.totals()),
                Section::new("Failures", card.failures()),
            ];
            let tables = [("Health card", card.table()), ("Scenarios", card.glossary())];
            details.splice(..0, tables.map(|(heading, table)| Section::new(heading, [table])));
        } else if let Some(comparison) = &self.comparison {
            let (lead, ratios, tables) = comparison.parts(dir)?;
            sections.insert(0, lead);
            figures = ratios;
            details.splice(..0, tables.into_iter().chain([self.speed()]));
        } else if run.info.job.is_some() {
            let points = &group_points(sides);
            // What the groups cost each other is the answer, unless something went wrong.
            let went_well = findings::tally(sides).tone == Tone::Good;
            let at = if went_well { 0 } else { sections[0].blocks.len() };
            sections[0].blocks.splice(at..at, self.interference(points).blocks);
            sections.push(self.groups(points, PAGE_ROWS));
            (figures, details) = (chart::job_figures(points, sides, names), Vec::new());
        } else if is_about_speed(run) {
            sections[0].blocks.extend(self.speed().blocks);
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
            None => self.configs(),
        };
        self.write_page(dir, look, vec![answer, self.outcome()], figures, vec![tried])
    }

    fn configs(&self) -> Section {
        let mut section = Section::new("Configs", [overview::full(self.sides, &self.names)]);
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
        sections.push(self.remarks());
        sections.extend(pictures.sections);
        sections.extend(details.into_iter().map(Section::folded));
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

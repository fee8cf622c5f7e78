//! The report of a comparison: one screen, the files and the page.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::comparison::Comparison;
use super::gate::GateResult;
use super::ratio::Verdict;
use super::{answer, cautions, charts, rows, tables};
use crate::analysis::Side;
use crate::files::{self, Dir};
use crate::model::BadInput;
use crate::report::chart::{self, gallery::Figures};
use crate::report::document::{Block, Finding, PAGE_ROWS, Section, Tone, at_most};
use crate::report::json::array;
use crate::report::names::Names;
use crate::report::tables::RESULTS;
use crate::report::text::shorten;
use crate::report::{Look, findings, machine, page, terminal};

/// Of a table in the page's summary.
const SUMMARY_ROWS: usize = 12;

pub struct ComparisonReport<'a> {
    sides: &'a [Side<'a>],
    comparison: Comparison<'a>,
    names: Names,
}

/// Refuses a place where a report could replace anything but an earlier one with the file `mark`.
pub fn ensure_place(dir: &Path, mark: &str, kind: &str) -> Result<(), BadInput> {
    let earlier = dir.join(mark).exists() && !dir.join(RESULTS).exists();
    let is_empty =
        |all: fs::ReadDir| all.flatten().all(|it| files::is_bookkeeping(&it.file_name()));
    if earlier || !dir.exists() || fs::read_dir(dir).is_ok_and(is_empty) {
        return Ok(());
    }
    let dir = dir.display();
    Err(BadInput(format!("{dir} is neither an empty folder nor an earlier {kind}; choose another")))
}

impl<'a> ComparisonReport<'a> {
    pub fn new(sides: &'a [Side<'a>], comparison: Comparison<'a>) -> Self {
        Self { sides, comparison, names: Names::of(sides) }
    }

    pub fn ensure_place(dir: &Path) -> Result<(), BadInput> {
        ensure_place(dir, rows::CONFIGS, "comparison")
    }

    pub fn gate(&self) -> Option<GateResult> {
        self.comparison.gate()
    }

    /// The answer in paragraphs, with tables of up to `rows` rows and fewer sentences of each kind.
    pub(super) fn answer(&self, rows: usize) -> Vec<Section> {
        let (comparison, names) = (&self.comparison, &self.names);
        let mut lead = vec![answer::headline(comparison)];
        let failures = answer::failures(comparison, names);
        if failures.is_empty() {
            lead[0].text += " Nothing failed.";
        }
        lead.extend(at_most((rows / 2).max(1), failures, "--details"));
        lead.extend(at_most((rows / 3).max(1), answer::exceptions(comparison, names), "--details"));
        let mut sections = vec![Section::new("", lead)];
        let tables = tables::brief(comparison, names, rows);
        let means = comparison.series().map(|(_, series)| series.ratios);
        let all = comparison.configs().map(|(_, config)| config.ratios).chain(means);
        let doubted = all.flat_map(|each| each.iter()).any(|r| r.verdict == Verdict::Inconclusive);
        sections.extend(tables.into_iter().map(|table| Section::new("", [table])));
        let key = if doubted { " A ? may be noise." } else { "" };
        let tally = tables::tally(comparison).map(|text| Finding::new(Tone::Neutral, text + key));
        let cautions =
            at_most((rows / 2).max(1), cautions::cautions(comparison, names), "--details");
        sections.push(Section::new("", tally.into_iter().chain(cautions)));
        sections
    }

    pub(super) fn verdict_of_gate(&self) -> Section {
        Section::new("", answer::gate(&self.comparison))
    }

    /// At most 40 lines of 100 columns.
    pub fn summary(&self) -> String {
        terminal::one_screen(|rows| {
            let devices = machine::devices(self.sides).into_iter();
            let devices = devices.map(|line| Finding::new(Tone::Neutral, shorten(&line, 180)));
            let mut sections = self.answer(rows);
            sections.push(Section::new("", at_most((rows / 2).max(1), devices, "--details")));
            sections.push(self.verdict_of_gate());
            sections
        })
    }

    /// Everything, for the terminal, with the conclusions last.
    pub fn details(&self) -> String {
        let mut sections = vec![Section::new("", [machine::differences(self.sides)])];
        sections.extend(self.tables(usize::MAX));
        sections.push(Section::new("", findings::failures(self.sides, &self.names, usize::MAX)));
        sections.extend(self.answer(usize::MAX));
        sections.push(self.verdict_of_gate());
        terminal::render(&sections)
    }

    /// The answer, for the top of a page.
    pub(super) fn lead(&self, rows: usize) -> Section {
        let gate = answer::gate(&self.comparison).map(Block::from);
        let answer = self.answer(rows).into_iter().flat_map(|section| section.blocks);
        Section::new("Comparison", gate.into_iter().chain(answer))
    }

    /// Every sentence of the answer.
    fn findings(&self) -> impl Iterator<Item = Finding> {
        self.lead(usize::MAX).blocks.into_iter().filter_map(|block| match block {
            Block::Finding(finding) => Some(finding),
            _ => None,
        })
    }

    fn tables(&self, rows: usize) -> [Section; 3] {
        let (comparison, names) = (&self.comparison, &self.names);
        [
            Section::new("Ratio per config", [tables::configs(comparison, names, rows)]),
            Section::new("Ratio per series and stage", [tables::series(comparison, names, rows)]),
            Section::new("Configs without a match", [tables::unmatched(comparison, names, rows)]),
        ]
    }

    /// Writes the CSV files, and gives the comparison's parts of a page.
    pub(super) fn parts(&self, dir: &Dir) -> Result<(Section, Figures, Vec<Section>)> {
        rows::write(dir, &self.comparison, &self.names)?;
        let lead = self.lead(SUMMARY_ROWS);
        let mut details = self.tables(PAGE_ROWS).to_vec();
        let shown = lead.blocks.iter().filter(|block| matches!(block, Block::Finding(_))).count();
        if self.findings().count() > shown {
            details.insert(0, Section::new("All findings", self.findings()));
        }
        let mut figures = charts::figures(&self.comparison, &self.names);
        // A job's groups have no series over thread counts to draw.
        if !self.names.has_groups() {
            figures.extend(chart::first_failure_figures(self.sides, &self.names));
            figures.extend(chart::target_stage_figures(self.sides, &self.names));
        }
        Ok((lead, figures, details.into_iter().map(Section::folded).collect()))
    }

    /// Writes the CSV files, the charts, the page and the findings.
    pub fn write(&self, dir: &Dir, look: &Look) -> Result<()> {
        let (sides, names) = (self.sides, &self.names);
        let (mut lead, mut figures, details) = self.parts(dir)?;
        if !names.has_groups() {
            figures.extend(chart::sweep_figures(sides, names));
        }
        let pictures = figures.save(dir, look)?;
        lead.blocks.extend(pictures.first);
        let mut sections = vec![lead];
        sections.extend(pictures.sections);
        let failures = findings::failures(sides, names, usize::MAX);
        sections.push(Section::new("Failures", failures).folded());
        sections.extend(details);
        sections.extend(machine::sections(sides));
        let title = look.title.as_deref().unwrap_or("clstress comparison");
        page::write(dir, title, &machine::devices(sides), &sections)
    }

    pub fn json(&self) -> Value {
        let comparison = &self.comparison;
        json!({
            "reference": comparison.reference.label,
            "threshold": comparison.judging.threshold,
            "measure": comparison.measure,
            "gate": self.gate().map(|gate| gate.to_string()),
            "findings": self.findings().map(|finding| finding.text).collect::<Vec<_>>(),
            "configs": array(rows::configs(comparison, &self.names)),
            "series": array(rows::series(comparison, &self.names)),
            "unmatched": array(rows::unmatched(comparison, &self.names)),
        })
    }
}

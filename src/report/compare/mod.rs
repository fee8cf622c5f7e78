//! The report of a comparison.

mod rows;
mod sentences;
mod tables;

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::document::{Block, Section, Tone};
use super::names::Names;
use super::{Look, chart, findings, machine, page, terminal};
use crate::analysis::{Comparison, Gate, Side, Verdict};

/// A comparison, ready to be shown.
pub struct Compared<'a> {
    pub sides: &'a [Side<'a>],
    pub comparison: &'a Comparison<'a>,
    /// Set when the user asked for the gate.
    pub gate: Option<Gate>,
}

pub fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Faster | Verdict::Fixed => Tone::Good,
        Verdict::Slower | Verdict::Broke => Tone::Bad,
        Verdict::Same | Verdict::Inconclusive => Tone::Neutral,
    }
}

impl Compared<'_> {
    /// The terminal's text, with the conclusions last.
    pub fn summary(&self) -> String {
        let names = Names::of(self.sides);
        let mut sections = vec![Section::new("Differences", [machine::differences(self.sides)])];
        sections.extend(self.brief(&names));
        terminal::render(&sections)
    }

    pub(super) fn brief(&self, names: &Names) -> [Section; 3] {
        let mut conclusions = sentences::conclusions(self.comparison, names);
        conclusions.extend(self.gate.map(|gate| sentences::gate(gate, self.comparison)));
        [
            Section::new("Ratios", [tables::configs(self.comparison, names, 64)]),
            Section::new("Cautions", sentences::cautions(self.comparison, names)),
            Section::new("Comparison", conclusions),
        ]
    }

    /// The sentences, for the top of a page.
    pub(super) fn findings(&self, names: &Names) -> Section {
        let gate = self.gate.map(|gate| sentences::gate(gate, self.comparison));
        let findings = gate.into_iter().chain(sentences::conclusions(self.comparison, names));
        Section::new("Comparison", findings.chain(sentences::cautions(self.comparison, names)))
    }

    pub(super) fn tables(&self, names: &Names) -> [Section; 4] {
        [
            Section::new("Ratio per config", [tables::configs(self.comparison, names, 2000)]),
            Section::new("Ratio per series and stage", [tables::series(self.comparison, names)]),
            Section::new("Configs without a match", [tables::unmatched(self.comparison, names)]),
            Section::new("What differs", [machine::differences(self.sides)]),
        ]
    }

    pub(super) fn write_csv(&self, dir: &Path) -> Result<()> {
        rows::write(dir, self.comparison)
    }

    /// Writes the CSV files, the charts, the page and the findings.
    pub fn write(&self, dir: &Path, look: &Look) -> Result<()> {
        self.write_csv(dir)?;
        let names = Names::of(self.sides);
        let mut figures = chart::comparison_figures(self.sides, self.comparison, &names);
        figures.extend(chart::overlay_figures(self.sides, &names));
        let mut charts: Vec<Block> = chart::save(dir, figures, look)?;
        charts.extend(findings::shared_queue(self.sides).map(Block::from));
        let mut sections = vec![self.findings(&names), Section::new("Charts", charts)];
        sections.extend(self.tables(&names));
        sections.push(Section::new("Failures", findings::failures(self.sides, &names)));
        sections.push(Section::new("Machines", [machine::facts(self.sides)]));
        let title = look.title.as_deref().unwrap_or("clstress comparison");
        let mut subtitles = machine::devices(self.sides);
        subtitles.push(format!("The reference is {}.", self.comparison.reference.label));
        page::write(dir, title, &subtitles, &sections)
    }

    pub fn json(&self) -> Value {
        let names = Names::of(self.sides);
        let findings = self.findings(&names).blocks.into_iter().filter_map(|block| match block {
            Block::Finding(finding) => Some(finding.text),
            _ => None,
        });
        let mut value = json!({
            "reference": self.comparison.reference.label,
            "threshold": self.comparison.threshold,
            "gate": self.gate.map(|gate| gate.to_string()),
            "findings": findings.collect::<Vec<_>>(),
        });
        value["configs"] = super::json::array(rows::configs(self.comparison));
        value["series"] = super::json::array(rows::series(self.comparison));
        value["unmatched"] = super::json::array(rows::unmatched(self.comparison));
        value
    }
}

//! The report of a comparison.

mod rows;
mod sentences;
mod tables;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::document::{Block, Section, Tone};
use super::names::Names;
use super::tables::RESULTS;
use super::{Look, chart, findings, machine, page, terminal};
use crate::analysis::{Comparison, Side, Verdict};
use crate::model::BadInput;

const TERMINAL_ROWS: usize = 64;

/// A comparison, ready to be shown.
pub struct Compared<'a> {
    pub sides: &'a [Side<'a>],
    pub comparison: &'a Comparison<'a>,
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
        conclusions.extend(sentences::gate(self.comparison));
        let mut ratios = tables::configs(self.comparison, names, TERMINAL_ROWS);
        let configs: usize = self.comparison.candidates.iter().map(|c| c.configs().count()).sum();
        let rest = format!(
            "({TERMINAL_ROWS} of {configs} ratios; comparison.csv, in the --out folder, has all)"
        );
        ratios.note = ratios.note.and(Some(rest));
        [
            Section::new("Ratios", [ratios]),
            Section::new("Cautions", sentences::cautions(self.comparison, names)),
            Section::new("Comparison", conclusions),
        ]
    }

    /// The sentences, for the top of a page.
    pub(super) fn findings(&self, names: &Names) -> Section {
        let gate = sentences::gate(self.comparison);
        let findings = gate.into_iter().chain(sentences::conclusions(self.comparison, names));
        Section::new("Comparison", findings.chain(sentences::cautions(self.comparison, names)))
    }

    pub(super) fn tables(&self, names: &Names) -> [Section; 3] {
        [
            Section::new("Ratio per config", [tables::configs(self.comparison, names, 2000)]),
            Section::new("Ratio per series and stage", [tables::series(self.comparison, names)]),
            Section::new("Configs without a match", [tables::unmatched(self.comparison, names)]),
        ]
    }

    pub(super) fn write_csv(&self, dir: &Path) -> Result<()> {
        rows::write(dir, self.comparison)
    }

    /// Refuses a place where [`Self::write`] could replace anything but an earlier comparison.
    pub fn ensure_place(dir: &Path) -> Result<(), BadInput> {
        let earlier = dir.join(rows::CONFIGS).exists() && !dir.join(RESULTS).exists();
        let free = !dir.exists() || fs::read_dir(dir).is_ok_and(|mut all| all.next().is_none());
        let what = "is neither an empty folder nor an earlier comparison; choose another --out";
        (earlier || free).then_some(()).ok_or_else(|| BadInput(format!("{} {what}", dir.display())))
    }

    /// Writes the CSV files, the charts, the page and the findings.
    pub fn write(&self, dir: &Path, look: &Look) -> Result<()> {
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        self.write_csv(dir)?;
        let names = Names::of(self.sides);
        let mut figures = chart::comparison_figures(self.sides, self.comparison, &names);
        figures.extend(chart::overlay_figures(self.sides, &names));
        let mut charts: Vec<Block> = chart::save(dir, figures, look)?;
        charts.extend(findings::shared_queue(self.sides).map(Block::from));
        let mut sections = vec![self.findings(&names), Section::new("Charts", charts)];
        sections.extend(self.tables(&names));
        sections.push(Section::new("Failures", findings::failures(self.sides, &names)));
        sections.extend(machine::sections(self.sides));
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
            "threshold": self.comparison.judging.threshold,
            "gate": self.comparison.gate().map(|gate| gate.to_string()),
            "findings": findings.collect::<Vec<_>>(),
        });
        value["configs"] = super::json::array(rows::configs(self.comparison));
        value["series"] = super::json::array(rows::series(self.comparison));
        value["unmatched"] = super::json::array(rows::unmatched(self.comparison));
        value
    }
}

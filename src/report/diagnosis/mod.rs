//! A diagnosis as a bug report, as JSON, as a C program and as a few lines for the terminal.

mod bug_report;
mod c_text;
mod family;
mod json;
mod repro;
mod sentences;
mod stacks;
mod tables;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

pub use json::last_budget;

use super::document::{Finding, Section, Tone};
use super::privacy::Privacy;
use super::terminal;
use crate::analysis::diagnosis::{Diagnosis, Rate, SearchEnd};
use crate::files;
use crate::model::{RunInfo, Target};

const BUG_REPORT: &str = "bug-report.md";
const JSON: &str = "diagnosis.json";
pub const REPRODUCER: &str = "repro.c";

/// Everything that is known about one failure.
pub struct Case<'a> {
    /// The run that the failure came from.
    pub run: &'a RunInfo,
    /// The diagnosis's own run.
    pub here: &'a RunInfo,
    pub target: &'a Target,
    pub diagnosis: &'a Diagnosis<'a>,
    pub end: SearchEnd,
    pub spent_s: f64,
    pub budget: Duration,
    /// What the driver printed in [`Diagnosis::exhibit`].
    pub driver_output: String,
    pub privacy: &'a Privacy,
}

/// How `repro.c` did when it was tried.
#[derive(Clone, Debug, Default)]
pub struct ReproRuns {
    pub rate: Rate,
    /// How its first failing run ended.
    pub failure: Option<String>,
    /// Why it was not run, or was run no further.
    pub obstacle: Option<String>,
}

impl Case<'_> {
    /// Writes [`REPRODUCER`] and gives the flags that link it, where the scenario has one.
    pub fn write_reproducer(&self, dir: &Path) -> Result<Option<&'static [&'static str]>> {
        let Some(reproducer) = self.reproducer() else { return Ok(None) };
        files::replace(&dir.join(REPRODUCER), reproducer.source)?;
        Ok(Some(reproducer.libraries))
    }

    /// `repro` is `None` where the scenario has no reproducer.
    pub fn write_reports(&self, dir: &Path, repro: Option<&ReproRuns>) -> Result<()> {
        files::replace(&dir.join(BUG_REPORT), self.bug_report(repro)?)?;
        files::replace(&dir.join(JSON), format!("{:#}\n", self.json(repro)))
    }

    pub fn summary(&self, dir: &Path, repro: Option<&ReproRuns>) -> String {
        let line = |text| Finding::new(Tone::Neutral, text);
        let findings = [self.title(), self.rate()].into_iter().chain(self.conclusions());
        let files = [BUG_REPORT].into_iter().chain(repro.map(|_| REPRODUCER)).chain([JSON]);
        let written = Finding {
            details: files.map(|file| dir.join(file).display().to_string()).collect(),
            ..line("Written here, and sent nowhere:".into())
        };
        let closing = repro.map(sentences::repro_result).into_iter().chain(self.way_on());
        terminal::render(&[
            Section::new("Findings", findings.map(line)),
            Section::new("Configs", [self.configs_table()]),
            Section::new("Controls", [self.controls_table()]),
            Section::new("Files", closing.map(line).chain([written])),
        ])
    }
}

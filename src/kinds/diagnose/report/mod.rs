//! A diagnosis as a bug report, as JSON, as a C program and as a few lines for the terminal.

mod finding;
mod json;
mod replay;
mod sentences;
mod tables;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

pub use json::last_budget;

use crate::files::Dir;
use crate::journal::scenario_file;
use crate::model::{RunInfo, Target};
use crate::report::bug_report::{BUG_REPORT, SHRUNK_FILE};
use crate::report::document::{Finding, Section, Tone};
use crate::report::privacy::Privacy;
use crate::report::terminal;
use crate::runner::repro::{REPRODUCER, ReproRuns};
use crate::triage::diagnosis::Diagnosis;
use crate::triage::thorough::SearchEnd;

const JSON: &str = "diagnosis.json";

/// Everything that is known about one failure.
pub struct Report<'a> {
    /// The run that the failure came from.
    pub run: &'a RunInfo,
    /// The diagnosis's own run.
    pub here: &'a RunInfo,
    pub target: &'a Target,
    pub diagnosis: &'a Diagnosis<'a>,
    pub end: SearchEnd,
    pub spent_s: f64,
    pub budget: Duration,
    /// Why a recorded failure is diagnosed without its replay.
    pub of_replay: Option<&'a str>,
    /// What the driver printed in [`Diagnosis::example`].
    pub driver_output: String,
    pub privacy: &'a Privacy,
}

impl Report<'_> {
    /// `repro` is `None` where the scenario has no reproducer.
    pub fn write(&self, dir: &Dir, repro: Option<&ReproRuns>) -> Result<()> {
        let top = Path::new("");
        if let Some(file) = &self.diagnosis.subject().probe.file {
            scenario_file::write(dir, top, &scenario_file::stem(SHRUNK_FILE.as_ref()), file)?;
        }
        self.finding(repro)?.write(dir, top, repro)?;
        dir.write(JSON, format!("{:#}\n", self.json(repro)))
    }

    pub fn summary(&self, dir: &Path, repro: Option<&ReproRuns>) -> Result<String> {
        let line = |text| Finding::new(Tone::Neutral, text);
        let verdict = self.verdict(repro);
        let blame = format!("Blame: {}", verdict.evidence.verdict());
        let findings = [self.title(), blame].into_iter().chain(verdict.sentences());
        let findings = findings.chain([self.rate()]).chain(self.conclusions());
        let shrunk = self.diagnosis.subject().probe.file.as_ref().map(|_| SHRUNK_FILE);
        let files =
            [BUG_REPORT].into_iter().chain(repro.map(|_| REPRODUCER)).chain(shrunk).chain([JSON]);
        let written = Finding {
            details: files.map(|file| dir.join(file).display().to_string()).collect(),
            ..line("Written here, and sent nowhere:".into())
        };
        let finding = self.finding(repro)?;
        let in_c = repro.map_or_else(|| finding.why_no_reproducer(), ToString::to_string);
        let closing = [in_c]
            .into_iter()
            .chain(repro.and(self.holds_no_secrets()))
            .chain(self.how_to_continue())
            .chain(self.how_to_provoke());
        let warning = finding.reproducer().and_then(|reproducer| reproducer.warning());
        let warning = warning.map(|text| Finding::new(Tone::Caution, text));
        Ok(terminal::render(&[
            Section::new("Findings", findings.map(line)),
            Section::new("Configs", [self.configs_table()]),
            Section::new("Controls", [self.controls_table()]),
            Section::new("Other failures, not counted above", [self.other_faults_table()]),
            Section::new("Files", closing.map(line).chain([written]).chain(warning)),
        ]))
    }
}

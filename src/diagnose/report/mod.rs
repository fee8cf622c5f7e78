//! A diagnosis as a bug report, as JSON, as a C program and as a few lines for the terminal.

mod bug_report;
mod json;
mod repro;
mod sentences;
mod stacks;
mod tables;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

pub use json::last_budget;

use crate::diagnose::evidence::{Diagnosis, SearchEnd};
use crate::files::Dir;
use crate::model::{RunInfo, Target};
use crate::record::scenario_file;
use crate::report::bug_report::{BUG_REPORT, SHRUNK_FILE};
use crate::report::document::{Finding, Section, Tone};
use crate::report::privacy::Privacy;
use crate::report::reproducer::Reproducer;
use crate::report::terminal;
use crate::runner::repro::{REPRODUCER, ReproRuns};
use crate::scenarios::{self, Scenario};

const JSON: &str = "diagnosis.json";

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

impl Case<'_> {
    /// What the subject ran.
    fn scenario(&self) -> Option<Scenario> {
        let subject = self.diagnosis.subject();
        match &subject.probe.file {
            Some(file) => scenarios::resolve(&subject.config().scenario, Some(file)).ok(),
            None => scenarios::of_run(self.here, &subject.config().scenario).ok(),
        }
    }

    /// Writes [`REPRODUCER`] and gives it, where the scenario has one.
    pub fn write_reproducer(&self, dir: &Dir) -> Result<Option<Reproducer>> {
        if let Some(file) = &self.diagnosis.subject().probe.file {
            scenario_file::write(
                dir,
                "".as_ref(),
                &scenario_file::stem(SHRUNK_FILE.as_ref()),
                file,
            )?;
        }
        let Some(reproducer) = self.reproducer() else { return Ok(None) };
        dir.write_editable(REPRODUCER, &reproducer.source)?;
        Ok(Some(reproducer))
    }

    /// `repro` is `None` where the scenario has no reproducer.
    pub fn write_reports(&self, dir: &Dir, repro: Option<&ReproRuns>) -> Result<()> {
        dir.write_editable(BUG_REPORT, &self.bug_report(repro)?)?;
        dir.write(JSON, format!("{:#}\n", self.json(repro)))
    }

    pub fn summary(&self, dir: &Path, repro: Option<&ReproRuns>) -> String {
        let line = |text| Finding::new(Tone::Neutral, text);
        let blame = format!("Blame: {}", self.evidence(repro).verdict());
        let findings = [self.title(), blame, self.rate()].into_iter().chain(self.conclusions());
        let shrunk = self.diagnosis.shrunk.as_ref().map(|_| SHRUNK_FILE);
        let files =
            [BUG_REPORT].into_iter().chain(repro.map(|_| REPRODUCER)).chain(shrunk).chain([JSON]);
        let written = Finding {
            details: files.map(|file| dir.join(file).display().to_string()).collect(),
            ..line("Written here, and sent nowhere:".into())
        };
        let closing = repro.map(ToString::to_string).into_iter().chain(self.way_on());
        let warning = self.reproducer().and_then(|reproducer| reproducer.warning());
        let warning = warning.map(|text| Finding::new(Tone::Caution, text));
        terminal::render(&[
            Section::new("Findings", findings.map(line)),
            Section::new("Configs", [self.configs_table()]),
            Section::new("Controls", [self.controls_table()]),
            Section::new("Other failures, not counted above", [self.other_faults_table()]),
            Section::new("Files", closing.map(line).chain([written]).chain(warning)),
        ])
    }
}

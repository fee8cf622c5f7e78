//! What of a diagnosis goes into `bug-report.md`.

use std::fmt::Result;

use super::{Case, ReproRuns, stacks};
use crate::model::Evidence;
use crate::report::bug_report::{BugReport, SHRUNK_FILE};
use crate::report::names::join;

const STACK_LINES: usize = 150;

impl Case<'_> {
    pub(super) fn bug_report(&self, repro: Option<&ReproRuns>) -> anyhow::Result<String> {
        let mut report = BugReport::new(self.here, self.target, self.privacy, &self.title());
        let (reproducer, subject) = (self.reproducer(), self.diagnosis.subject());
        if let Some(warning) = reproducer.as_ref().and_then(|it| it.warning()) {
            report.facts([("Before you post", warning)])?;
        }
        self.write_summary(&mut report, self.evidence(repro))?;
        report
            .steps(reproducer.as_ref().zip(repro.map(ToString::to_string)), &self.rerun(subject))?;
        if let Some(program) = self.scenario().as_ref().and_then(|scenario| scenario.program()) {
            let lead = match subject.probe.file {
                Some(_) => format!(
                    "These lines of it are enough; `--scenario-file {SHRUNK_FILE}` runs them:"
                ),
                None => "The scenario, with a line for each call:".into(),
            };
            report.listing(&lead, &program.file.text)?;
        }
        report.table("Where it begins", self.configs_table())?;
        report.table("One change at a time", self.controls_table())?;
        report.table("How it fails", self.signatures_table())?;
        self.write_exhibit(&mut report)?;
        report.table("Other failures, not counted above", self.other_faults_table())?;
        Ok(report.end(reproducer.as_ref())?)
    }

    fn write_summary(&self, report: &mut BugReport, evidence: Evidence) -> Result {
        let (diagnosis, subject) = (self.diagnosis, self.diagnosis.subject());
        let axes = subject.config().axes().into_iter().filter(|(axis, _)| *axis != "mem");
        let axes =
            axes.map(
                |(axis, value)| {
                    if value.is_empty() { axis.into() } else { format!("{axis}: {value}") }
                },
            );
        let scenario = format!("scenario: {}", subject.config().scenario);
        let workload =
            format!("{} ({})", self.workload(), join([scenario].into_iter().chain(axes)));
        let rate = match diagnosis.simplified().or(diagnosis.smallest.as_ref()) {
            Some(smallest) => {
                format!("{} fresh processes with {}.", smallest.rate, smallest.config().load())
            }
            None => self.rate(),
        };
        report.facts([
            ("Blame", evidence.verdict()),
            ("Driver", format!("{}.", self.target.description())),
            ("Workload", workload),
            ("Expected", self.expectation(evidence.blame())),
            ("Actual", format!("{}.", diagnosis.symptoms()[0].outcome.symptom())),
            ("Rate", rate),
        ])?;
        report.bullets(&self.conclusions())
    }

    fn write_exhibit(&self, report: &mut BugReport) -> Result {
        let exhibit = self.diagnosis.exhibit;
        report.exhibit(&exhibit.ticket.config.load(), &exhibit.outcome, &self.driver_output)?;
        let Some(stacks) = exhibit.outcome.stacks.as_deref().map(stacks::condensed) else {
            return Ok(());
        };
        let mut lines: Vec<&str> = stacks.lines().collect();
        if lines.len() > STACK_LINES {
            lines.splice(STACK_LINES.., ["[the rest is in diagnosis.json]"]);
        }
        let lead =
            "The stacks of all threads, from gdb, down to the first frame of the test program:";
        report.extract(lead, &lines.join("\n"))
    }
}

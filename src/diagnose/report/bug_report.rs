//! `bug-report.md`, for a maintainer who has never heard of clstress.

use std::fmt::{Result, Write};

use super::sentences::{repro_result, symptom};
use super::{Case, ReproRuns, SHRUNK_FILE, stacks};
use crate::report::document::Table;
use crate::report::names::join;
use crate::report::page::markdown_table;
use crate::report::rerun::quote;
use crate::report::text::{markdown, plain, shorten};

/// With these limits the whole report fits the 65,536 characters of a GitHub issue.
const OUTPUT_LINES: usize = 30;
const STACK_LINES: usize = 150;
const LINE_CHARS: usize = 180;

impl Case<'_> {
    pub(super) fn bug_report(&self, repro: Option<&ReproRuns>) -> anyhow::Result<String> {
        let mut out = format!("# {}\n", self.prose(&self.title()));
        self.write_summary(&mut out)?;
        self.write_steps(&mut out, repro)?;
        self.write_table(&mut out, "Where it begins", self.configs_table())?;
        self.write_table(&mut out, "One change at a time", self.controls_table())?;
        self.write_table(&mut out, "How it fails", self.signatures_table())?;
        self.write_exhibit(&mut out)?;
        self.write_table(&mut out, "Other failures, not counted above", self.other_faults_table())?;
        self.write_table(&mut out, "System", self.system_table())?;
        if let Some(reproducer) = self.reproducer() {
            let source = fenced("c", &reproducer.source);
            writeln!(out, "\n<details><summary>repro.c</summary>\n\n{source}\n</details>")?;
        }
        Ok(out)
    }

    fn write_summary(&self, out: &mut String) -> Result {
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
        for (label, text) in [
            ("Driver", format!("{}.", self.target.description())),
            ("Workload", workload),
            ("Expected", self.expectation()),
            ("Actual", format!("{}.", symptom(diagnosis.symptoms()[0]))),
            ("Rate", rate),
        ] {
            writeln!(out, "\n**{label}:** {}", self.prose(&text))?;
        }
        let bullet = |line: &String| format!("\n- {}", self.prose(line));
        writeln!(out, "{}", self.conclusions().iter().map(bullet).collect::<String>())
    }

    fn write_steps(&self, out: &mut String, repro: Option<&ReproRuns>) -> Result {
        let exports = self.here.environment.iter();
        let exports = exports.map(|(name, value)| format!("export {name}={}\n", quote(value)));
        let exports: String = exports.collect();
        let script = |command: &str| self.excerpt("sh", &format!("{exports}{command}"), usize::MAX);
        writeln!(out, "\n## To reproduce")?;
        if let Some((runs, reproducer)) = repro.zip(self.reproducer()) {
            let only = self.target.isolated.iter();
            let only = only.map(|driver| format!("OCL_ICD_VENDORS={} ", quote(&driver.icd)));
            let (libraries, only) = (reproducer.libraries.join(" "), only.collect::<String>());
            let run = format!("cc repro.c {libraries}\n{only}./a.out");
            writeln!(out, "\nThe C file at the end needs only the OpenCL headers.")?;
            write!(out, "{}\n\n{}", self.prose(&repro_result(runs)), script(&run))?;
        }
        let subject = self.diagnosis.subject();
        let lead = if repro.is_some() { "Or with" } else { "With" };
        write!(out, "\n{lead} clstress:\n\n{}", script(&self.rerun(subject)))?;
        let Some(file) =
            self.scenario().and_then(|scenario| Some(scenario.program()?.file.clone()))
        else {
            return Ok(());
        };
        let lead = match subject.probe.file {
            Some(_) => {
                format!("These lines of it are enough; `--scenario-file {SHRUNK_FILE}` runs them:")
            }
            None => "The scenario, with a line for each call:".into(),
        };
        write!(out, "\n{lead}\n\n{}", self.excerpt("text", &file.text, usize::MAX))
    }

    fn write_exhibit(&self, out: &mut String) -> Result {
        let (config, outcome) =
            (&self.diagnosis.exhibit.ticket.config, &self.diagnosis.exhibit.outcome);
        writeln!(out, "\n## One failure in full\n")?;
        let calls = Some(outcome.calls_in_flight_text()).filter(|calls| !calls.is_empty());
        let facts = [
            Some(format!("{}: {}", config.load(), outcome.summary())),
            outcome.phase.map(|phase| format!("Phase: {phase}")),
            calls.map(|calls| format!("Calls in flight: {calls}")),
            self.driver_output.trim().is_empty().then(|| "The driver printed nothing.".into()),
        ];
        for fact in facts.iter().flatten().chain(&outcome.notes) {
            writeln!(out, "- {}", self.prose(fact))?;
        }
        let lines: Vec<&str> = self.driver_output.trim().lines().collect();
        if !lines.is_empty() {
            let tail = &lines[lines.len().saturating_sub(OUTPUT_LINES)..];
            let part = if tail.len() < lines.len() { "The end of the" } else { "The" };
            let output = self.excerpt("text", &tail.join("\n"), LINE_CHARS);
            write!(out, "\n{part} driver's output:\n\n{output}")?;
        }
        if let Some(log) =
            outcome.build_log.as_deref().filter(|log| !self.driver_output.contains(log.trim()))
        {
            let start: Vec<_> = log.lines().take(OUTPUT_LINES).collect();
            write!(
                out,
                "\nThe compiler's log:\n\n{}",
                self.excerpt("text", &start.join("\n"), LINE_CHARS)
            )?;
        }
        if let Some(stacks) = outcome.stacks.as_deref().map(stacks::condensed) {
            let mut lines: Vec<&str> = stacks.lines().collect();
            if lines.len() > STACK_LINES {
                lines.splice(STACK_LINES.., ["[the rest is in diagnosis.json]"]);
            }
            let stacks = self.excerpt("text", &lines.join("\n"), LINE_CHARS);
            write!(
                out,
                "\nThe stacks of all threads, from gdb, down to the first frame of the test program:\n\n{stacks}"
            )?;
        }
        Ok(())
    }

    fn write_table(&self, out: &mut String, heading: &str, mut table: Table) -> Result {
        if table.rows.is_empty() {
            return Ok(());
        }
        for cell in table.rows.iter_mut().flatten() {
            cell.text = shorten(&self.privacy.scrub(&cell.text), LINE_CHARS);
        }
        write!(out, "\n## {heading}\n\n{}", markdown_table(&table))
    }

    fn prose(&self, text: &str) -> String {
        markdown(&self.privacy.scrub(text))
    }

    fn excerpt(&self, language: &str, text: &str, line_chars: usize) -> String {
        let text = self.privacy.scrub(text);
        let lines = text.lines().map(|line| shorten(&plain(line), line_chars) + "\n");
        fenced(language, &lines.collect::<String>())
    }
}

/// A code block that `text`, which ends in a newline, cannot close.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}{fence}\n")
}

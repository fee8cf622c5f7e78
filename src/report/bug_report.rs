//! `bug-report.md`, for a maintainer who has never heard of clstress. It names no user and no host.

use std::collections::BTreeMap;
use std::fmt::{Error, Result, Write};

use super::document::{Cell, Table};
use super::names::join;
use super::page::markdown_table;
use super::privacy::Privacy;
use super::reproducer::Reproducer;
use super::rerun::{assignments, quote};
use super::text::{markdown, plain, shorten};
use crate::model::units::{bytes, count};
use crate::model::{Library, Machine, Outcome, RunInfo, SanitizerReport, Target, may_be_secret};

pub const BUG_REPORT: &str = "bug-report.md";
/// The scenario file beside it.
pub const SHRUNK_FILE: &str = "fault.scn";

/// Stands for the value of a variable that may be a secret.
const WITHHELD: &str = "WITHHELD";

/// With these limits the whole report fits the 65,536 characters of a GitHub issue.
const OUTPUT_LINES: usize = 30;
const REPORT_LINES: usize = 90;
const LINE_CHARS: usize = 180;

pub struct BugReport<'a> {
    info: &'a RunInfo,
    target: &'a Target,
    privacy: &'a Privacy,
    out: String,
}

impl<'a> BugReport<'a> {
    pub fn new(info: &'a RunInfo, target: &'a Target, privacy: &'a Privacy, title: &str) -> Self {
        Self { info, target, privacy, out: format!("# {}\n", prose(privacy, title)) }
    }

    pub fn facts<const N: usize>(&mut self, facts: [(&str, String); N]) -> Result {
        facts.iter().try_for_each(|(label, text)| {
            writeln!(self.out, "\n**{label}:** {}", prose(self.privacy, text))
        })
    }

    pub fn bullets(&mut self, lines: &[String]) -> Result {
        let bullet = |line: &String| format!("\n- {}", prose(self.privacy, line));
        writeln!(self.out, "{}", lines.iter().map(bullet).collect::<String>())
    }

    /// `repro` comes with a sentence on how it did.
    pub fn steps(&mut self, repro: Option<(&Reproducer, String)>, command: &str) -> Result {
        let exports = self.info.environment.iter();
        let exports = exports.map(|(name, value)| format!("export {name}={}\n", quote(value)));
        let (exports, privacy): (String, _) = (exports.collect(), self.privacy);
        let script =
            |command: &str| excerpt(privacy, "sh", &format!("{exports}{command}"), usize::MAX);
        writeln!(self.out, "\n## To reproduce")?;
        if let Some((reproducer, result)) = &repro {
            let sanitizer = self.target.sanitizer;
            let flags =
                String::from_iter(sanitizer.map(|it| format!(" -g {}", it.compiler_flag())));
            let start = format!("{} ./a.out", assignments(&self.variables_of_reproducer()));
            let libraries = reproducer.libraries.join(" ");
            let run = format!("cc{flags} repro.c {libraries}\n{}", start.trim_start());
            let compiler = sanitizer.map_or("", |_| ", and the compiler that built the driver");
            writeln!(self.out, "\nThe C file at the end needs only the OpenCL headers{compiler}.")?;
            write!(self.out, "{}\n\n{}", prose(privacy, result), script(&run))?;
        }
        let lead = if repro.is_some() { "Or with" } else { "With" };
        let secrets = self.info.env.iter().filter(|(name, _)| may_be_secret(name));
        let command = secrets.fold(command.to_string(), |command, (name, value)| {
            command.replace(&quote(&format!("{name}={value}")), &format!("{name}={WITHHELD}"))
        });
        write!(self.out, "\n{lead} clstress:\n\n{}", script(&command))
    }

    /// What clstress gives a worker, and the reproducer cannot set for itself.
    fn variables_of_reproducer(&self) -> BTreeMap<String, String> {
        let mut variables = self.info.env.clone();
        let secrets = variables.iter_mut().filter(|(name, _)| may_be_secret(name));
        secrets.for_each(|(_, value)| *value = WITHHELD.into());
        let only = self.target.isolated.iter();
        variables.extend(only.map(|driver| ("OCL_ICD_VENDORS".into(), driver.icd.clone())));
        if let Some(sanitizer) = self.target.sanitizer {
            let name = sanitizer.options_variable();
            let users = self.info.workers_environment().remove(&name);
            let options = Vec::from_iter([sanitizer.options()].into_iter().chain(users));
            variables.insert(name, options.join(":"));
        }
        variables
    }

    /// A text that must be whole. `lead` is Markdown.
    pub fn listing(&mut self, lead: &str, text: &str) -> Result {
        write!(self.out, "\n{lead}\n\n{}", excerpt(self.privacy, "text", text, usize::MAX))
    }

    /// The same for one whose long lines may be cut.
    pub fn extract(&mut self, lead: &str, text: &str) -> Result {
        write!(self.out, "\n{lead}\n\n{}", excerpt(self.privacy, "text", text, LINE_CHARS))
    }

    /// One failure, with what the driver printed.
    pub fn example(&mut self, load: &str, outcome: &Outcome, output: &str) -> Result {
        writeln!(self.out, "\n## One failure in full\n")?;
        let printer = if self.info.application().is_some() { "program" } else { "driver" };
        let calls = Some(outcome.calls_in_flight_text()).filter(|calls| !calls.is_empty());
        let facts = [
            Some(format!("{}: {}", load, outcome.summary())),
            outcome.phase.map(|phase| format!("Phase: {phase}")),
            calls.map(|calls| format!("Calls in flight: {calls}")),
            output.trim().is_empty().then(|| format!("The {printer} printed nothing.")),
        ];
        for fact in facts.iter().flatten().chain(&outcome.notes) {
            writeln!(self.out, "- {}", prose(self.privacy, fact))?;
        }
        let lines: Vec<&str> = output.trim().lines().collect();
        if let Some(report) = SanitizerReport::first_in(output) {
            let start = Vec::from_iter(report.excerpt().take(REPORT_LINES));
            self.extract("The sanitizer's report:", &start.join("\n"))?;
        } else if !lines.is_empty() {
            let tail = &lines[lines.len().saturating_sub(OUTPUT_LINES)..];
            let part = if tail.len() < lines.len() { "The end of the" } else { "The" };
            self.extract(&format!("{part} {printer}'s output:"), &tail.join("\n"))?;
        }
        if let Some(log) = outcome.build_log.as_deref().filter(|log| !output.contains(log.trim())) {
            let start: Vec<_> = log.lines().take(OUTPUT_LINES).collect();
            self.extract("The compiler's log:", &start.join("\n"))?;
        }
        Ok(())
    }

    pub fn table(&mut self, heading: &str, mut table: Table) -> Result {
        if table.rows.is_empty() {
            return Ok(());
        }
        for cell in table.rows.iter_mut().flatten() {
            cell.text = shorten(&self.privacy.scrub(&cell.text), LINE_CHARS);
        }
        write!(self.out, "\n## {heading}\n\n{}", markdown_table(&table))
    }

    /// Adds the system and the C program.
    pub fn end(mut self, reproducer: Option<&Reproducer>) -> std::result::Result<String, Error> {
        self.table("System", self.system_table())?;
        if let Some(reproducer) = reproducer {
            let source = fenced("c", &reproducer.source);
            writeln!(self.out, "\n<details><summary>repro.c</summary>\n\n{source}\n</details>")?;
        }
        Ok(self.out)
    }

    fn system_table(&self) -> Table {
        let Target { platform, device, .. } = self.target;
        let Machine { os, kernel, arch, cpu, cpus, memory_bytes, .. } = &self.info.machine;
        let file = |library: &Option<Library>| {
            let text = |file: &Library| format!("{}, {} bytes", file.path, file.bytes);
            library.as_ref().map(text).unwrap_or_default()
        };
        let units = count(device.compute_units.into(), "compute unit");
        let facts = [
            ("platform", join([&platform.name, &platform.vendor])),
            ("platform version", platform.version.clone()),
            ("device", join([&device.name, &units, &bytes(device.memory_bytes)])),
            ("device version", device.version.clone()),
            ("driver version", device.driver_version.clone()),
            ("driver library", file(&platform.library)),
            ("built with", self.target.sanitizer.map_or("", |it| it.name()).into()),
            ("ICD loader", file(&self.info.loader)),
            ("OS", join([os, kernel, arch])),
            ("CPU", join([cpu, &count(*cpus as u64, "logical CPU"), &bytes(*memory_bytes)])),
            ("found with", format!("clstress {}", self.info.clstress_version)),
        ];
        let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
        let rows = known.map(|(name, value)| vec![Cell::text(name), Cell::text(value)]);
        Table::new(&["part", "version"], rows, usize::MAX)
    }
}

fn prose(privacy: &Privacy, text: &str) -> String {
    markdown(&privacy.scrub(text))
}

fn excerpt(privacy: &Privacy, language: &str, text: &str, line_chars: usize) -> String {
    // A comment may spell a name in any way. In a command, case counts.
    let text = if language == "sh" { privacy.scrub(text) } else { privacy.scrub_any_case(text) };
    let lines = text.lines().map(|line| shorten(&plain(line), line_chars) + "\n");
    fenced(language, &lines.collect::<String>())
}

/// A code block that `text`, which ends in a newline, cannot close.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}{fence}\n")
}

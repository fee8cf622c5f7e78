//! `bug-report.md`, and a `repro.c` that times the slow and the cured arrangements.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::answer::Answer;
use super::controls;
use crate::analysis::limit::Control;
use crate::files::Dir;
use crate::journal::Journal;
use crate::model::{Settings, Target, Verify};
use crate::program::c::arrangements::{Arrangement, SPEED_UNIT, side_by_side};
use crate::program::c::text::comment_lines;
use crate::report::bug_report::{BUG_REPORT, BugReport};
use crate::report::document::{Finding, Tone};
use crate::report::privacy::Privacy;
use crate::report::reproducer::{Failure, Reproducer};
use crate::report::rerun::rerun_command;
use crate::runner::repro::{REPRODUCER, ReproTest};
use crate::scenarios::{self, Shape};

/// The window of each arrangement, as a multiple of a trial's. It has only one.
const WINDOWS: u32 = 2;

impl Answer<'_> {
    /// `None` until there is something to report.
    fn target(&self) -> Option<&Target> {
        self.state.verdict.as_ref().and(self.measured.gain(Control::ONE_THREAD))?;
        self.run.info.target(&self.subject.varied().target)
    }

    fn title(&self, target: &Target) -> String {
        format!(
            "{}: {}, with {}",
            target.device.title(),
            self.headline(),
            self.subject.varied().load()
        )
    }

    /// The examined threads first; then their cures, or else one thread.
    fn arrangements(&self) -> Vec<Control> {
        let cures = self.cures().iter().filter(|&&cure| cure != Control::NoChecking);
        let mut all = Vec::from_iter([&Control::Unchanged].into_iter().chain(cures).copied());
        all.extend((all.len() == 1).then_some(Control::ONE_THREAD));
        all
    }

    /// `None` where the scenario has no loop in C.
    fn program(&self, privacy: &Privacy) -> Option<Reproducer> {
        let (info, target) = (&self.run.info, self.target()?);
        let scenario = &scenarios::of_run(info, &self.subject.varied().scenario).ok()?;
        (scenario.shape != Shape::OncePerProcess).then_some(())?;
        let planned = info.plan.settings.clone();
        // Unoptimised checking would be timed instead of the driver.
        let settings =
            &Settings { verify: Verify::Off, duration: planned.duration * WINDOWS, ..planned };
        let (mut arrangements, mut last) = (Vec::new(), None);
        for control in self.arrangements() {
            let config = &controls::outside_job(&controls::arranged(&self.subject, control)?);
            let (title, origin, period, symptoms) = ("", "", settings.duration, Vec::new());
            let test =
                Failure { title, origin, scenario, config, target, settings, period, symptoms };
            let own =
                test.reproducer(privacy, |run| (run.is_timed, run.processes) = (true, None))?;
            let name = match control <= Control::Unchanged {
                true => self.name(control),
                false => format!("{} with {}", self.name(Control::Unchanged), self.name(control)),
            };
            arrangements.push(Arrangement { name, source: own.source.clone() });
            last = Some(own);
        }
        let last = last?;
        let notice = last.own_kernels.iter().map(|what| format!("This file holds {what}."));
        let seen = format!("{}. Seen on {}.", self.title(target), target.description());
        let alone =
            self.subject.group.map(|_| "The job's other groups do not run here.".to_string());
        let header = notice.chain([seen]).chain(alone);
        let header = Vec::from_iter(header.flat_map(|text| comment_lines(&privacy.scrub(&text))));
        Some(Reproducer { source: side_by_side(&header, last.libraries, &arrangements), ..last })
    }

    /// The lines in which it gives its speeds, or why it gave none. `None` without a program.
    pub fn run_program(&self, dir: &Dir, journal: &Journal) -> Option<Result<Vec<String>, String>> {
        let program = self.program(&Privacy::of([&self.run.info]))?;
        let settings = &self.run.info.plan.settings;
        let test = ReproTest {
            dir,
            journal,
            folder: "".as_ref(),
            source: &program.source,
            libraries: program.libraries,
            variables: &program.variables,
            only: self.target()?.isolated.as_ref(),
            patience: 1,
            // It has its own alarm. This limit is for a process too wedged to sound it.
            limit: self.state.budget + settings.timeout * 2,
            deadline: Instant::now(),
        };
        let speeds = |output: String| {
            output.lines().filter(|line| line.contains(SPEED_UNIT)).map(String::from).collect()
        };
        Some(test.output().map(speeds))
    }

    fn program_result(&self) -> String {
        match &self.state.repro {
            Some(Ok(lines)) => format!("Here repro.c printed: {}.", lines.join("; ")),
            Some(Err(why)) => format!("repro.c has no result; {why}."),
            None => "repro.c has not been run.".into(),
        }
    }

    /// Names the files, as they lie in `folder`.
    pub fn vendor_files(&self, folder: &Path) -> Vec<Finding> {
        let Some(_) = self.target() else { return Vec::new() };
        let [report, source] = [BUG_REPORT, REPRODUCER].map(|name| folder.join(name));
        let (report, source) = (report.display(), source.display());
        let Some(program) = self.program(&Privacy::of([&self.run.info])) else {
            return vec![Finding::new(Tone::Neutral, format!("For the vendor: {report}."))];
        };
        let files = format!("For the vendor: {report} and {source}");
        let files = match &self.state.repro {
            Some(Ok(lines)) => Finding {
                details: lines.clone(),
                ..Finding::new(Tone::Neutral, format!("{files}, which printed:"))
            },
            _ => Finding::new(Tone::Neutral, format!("{files}. {}", self.program_result())),
        };
        let warning = program.warning().map(|text| Finding::new(Tone::Caution, text));
        [files].into_iter().chain(warning).collect()
    }

    pub fn write_for_vendor(&self, dir: &Dir) -> Result<()> {
        let Some(target) = self.target() else { return Ok(()) };
        let (info, privacy) = (&self.run.info, &Privacy::of([&self.run.info]));
        let program = self.program(privacy);
        program.iter().try_for_each(|program| dir.write_editable(REPRODUCER, &program.source))?;

        let mut report = BugReport::new(info, target, privacy, &self.title(target));
        if let Some(warning) = program.as_ref().and_then(Reproducer::warning) {
            report.facts([("Before you post", warning)])?;
        }
        let scenario = info.scenarios.get(&self.subject.varied().scenario);
        let about = scenario.map(|it| format!(" Each thread {}.", it.about)).unwrap_or_default();
        report.facts([
            ("Kind", "Throughput. The OpenCL specification promises none.".into()),
            ("Driver", format!("{}.", target.description())),
            ("Workload", format!("{}.{about}", self.workload())),
        ])?;
        report.bullets(&Vec::from_iter(self.findings().into_iter().map(|finding| finding.text)))?;
        let arranged =
            self.arrangements().into_iter().filter_map(|it| controls::arranged(&self.subject, it));
        let mut commands = Vec::from_iter(arranged.map(|it| rerun_command(info, &it.config)));
        commands.dedup();
        report
            .steps(program.as_ref().map(|it| (it, self.program_result())), &commands.join("\n"))?;
        if let Some(file) = scenario.and_then(|scenario| scenario.file.as_ref()) {
            report.listing("The scenario file:", &file.text)?;
        }
        report.table("Controls, in interleaved rounds", self.controls_table())?;
        report.table("Where the threads are", self.threads_table())?;
        dir.write_editable(BUG_REPORT, &report.end(program.as_ref())?)
    }
}

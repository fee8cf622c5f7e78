//! What a triage found, as `bug-report.md` and `repro.c`.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::files::Dir;
use crate::journal::Journal;
use crate::model::{
    Blame, Config, DeviceKind, Evidence, Outcome, RunInfo, Settings, Target, stacks,
};
use crate::report::bug_report::{BUG_REPORT, BugReport};
use crate::report::document::Table;
use crate::report::privacy::Privacy;
use crate::report::reproducer::{Failure, Reproducer};
use crate::runner::repro::{REPRODUCER, ReproRuns, ReproTest};
use crate::scenarios::Scenario;

const STACK_LINES: usize = 150;

pub struct Finding<'a> {
    pub info: &'a RunInfo,
    pub target: &'a Target,
    pub privacy: &'a Privacy,
    pub title: String,
    /// What the smallest failing test does, in a sentence.
    pub workload: String,
    /// Where `repro.c` comes from, for its first lines.
    pub origin: String,
    /// The smallest failing test.
    pub scenario: Scenario,
    pub config: Config,
    /// Those of `repro.c`.
    pub settings: Settings,
    /// The window in which the failure showed.
    pub window: Duration,
    /// It always fails at once and on one thread, so that `repro.c` needs no threads or watchdog.
    pub is_plain: bool,
    /// `repro.c` names only the platform of a CPU device, so that it suits any machine.
    pub on_any_cpu: bool,
    /// Every way in which the test fails. The title names the first.
    pub symptoms: Vec<&'a Outcome>,
    pub evidence: Evidence,
    pub rate: String,
    pub conclusions: Vec<String>,
    /// Runs the test with clstress.
    pub command: String,
    /// Introduces the test's scenario file, in Markdown.
    pub listing_lead: String,
    /// By their headings.
    pub tables: Vec<(&'static str, Table)>,
    pub example: Example<'a>,
    /// Those with another signature.
    pub other_failures: Option<Table>,
}

/// The failure that the report shows in full.
pub struct Example<'a> {
    pub load: String,
    pub outcome: &'a Outcome,
    pub driver_output: &'a str,
    /// The file that keeps all of its stacks.
    pub record: &'static str,
}

pub struct ReproLimits {
    /// Until it has failed, it is run this often.
    pub patience: u32,
    pub one_run: Duration,
    /// The first run starts even if this is zero.
    pub all_runs: Duration,
}

impl Finding<'_> {
    /// `None` where the scenario has none.
    pub fn reproducer(&self) -> Option<Reproducer> {
        if self.is_recorded_bug() {
            return None;
        }
        let failure = Failure {
            title: &self.title,
            origin: &self.origin,
            scenario: &self.scenario,
            config: &self.config,
            target: self.target,
            settings: &self.settings,
            period: self.window,
            symptoms: self.symptoms.clone(),
        };
        failure.reproducer(self.privacy, |run| {
            run.is_plain = self.is_plain;
            if let Some(device) = &mut run.device
                && self.on_any_cpu
                && self.target.device.kind == DeviceKind::Cpu
            {
                device.name = None;
            }
        })
    }

    /// The application's own bug is nothing to send to a vendor.
    fn is_recorded_bug(&self) -> bool {
        self.config.is_replay() && self.evidence.blame() == Blame::Application
    }

    /// For when there is no [`Self::reproducer`].
    pub fn why_no_reproducer(&self) -> String {
        let why = match self.scenario.illegality() {
            Some(problem) => &format!("the program is not legal: {problem}"),
            None if self.is_recorded_bug() => "the bug is in the application",
            None if self.config.is_application() => {
                "that takes a replay that fails, from a run of `clstress record`"
            }
            None if self.config.is_replay() => {
                "the calls that fail are too many, or have too much data"
            }
            None if self.config.is_job() => {
                "a C file holds one group, and no group is known to fail alone"
            }
            None => "clstress cannot print this scenario as C",
        };
        format!("There is no repro.c, since {why}.")
    }

    /// Builds and runs the reproducer of `folder` on `target`, which may be without other drivers.
    pub fn run_reproducer(
        &self,
        dir: &Dir,
        journal: &Journal,
        folder: &Path,
        target: &Target,
        limits: ReproLimits,
    ) -> Option<ReproRuns> {
        let reproducer = self.reproducer()?;
        let test = ReproTest {
            dir,
            journal,
            folder,
            source: &reproducer.source,
            libraries: reproducer.libraries,
            variables: &reproducer.variables,
            only: target.isolated.as_ref(),
            patience: limits.patience,
            limit: limits.one_run,
            deadline: Instant::now() + limits.all_runs,
        };
        Some(test.runs())
    }

    /// `runs` is `None` until the reproducer has been tried.
    pub fn write(&self, dir: &Dir, folder: &Path, runs: Option<&ReproRuns>) -> Result<()> {
        let reproducer = self.reproducer();
        match &reproducer {
            Some(reproducer) => dir.write_editable(folder.join(REPRODUCER), &reproducer.source)?,
            // A replay has one until it turns out to show nothing.
            None => dir.remove_outdated(folder.join(REPRODUCER), |_| false),
        }
        dir.write_editable(folder.join(BUG_REPORT), &self.bug_report(reproducer.as_ref(), runs)?)
    }

    fn bug_report(
        &self,
        reproducer: Option<&Reproducer>,
        runs: Option<&ReproRuns>,
    ) -> Result<String> {
        let mut report = BugReport::new(self.info, self.target, self.privacy, &self.title);
        if let Some(warning) = reproducer.and_then(Reproducer::warning) {
            report.facts([("Before you post", warning)])?;
        }
        if self.config.is_replay() {
            let warning = "This report names the application, and quotes what the driver printed.";
            report.facts([("Before you post", warning.into())])?;
        } else if self.config.is_application() {
            let warning = "This report holds the program's command line, output and stacks.";
            report.facts([("Before you post", warning.into())])?;
        }
        report.facts([
            ("Blame", self.evidence.verdict()),
            ("Driver", format!("{}.", self.target.description())),
            ("Workload", self.workload.clone()),
            ("Expected", self.scenario.promise(self.symptoms[0], self.evidence.blame())),
            ("Actual", format!("{}.", self.symptoms[0].symptom())),
            ("Rate", self.rate.clone()),
        ])?;
        let mut conclusions = self.conclusions.clone();
        conclusions.extend(reproducer.is_none().then(|| self.why_no_reproducer()));
        if !conclusions.is_empty() {
            report.bullets(&conclusions)?;
        }
        let result = runs.map_or("repro.c has not been tried yet.".into(), ToString::to_string);
        report.steps(reproducer.map(|reproducer| (reproducer, result)), &self.command)?;
        let built_in = self.scenario.program().map(|program| &program.file);
        if let Some(file) = self.scenario.info.file.as_ref().or(built_in) {
            report.listing(&self.listing_lead, &file.text)?;
        }
        for (heading, table) in &self.tables {
            report.table(heading, table.clone())?;
        }
        self.example.write(&mut report)?;
        if let Some(table) = &self.other_failures {
            report.table("Other failures, not counted above", table.clone())?;
        }
        Ok(report.end(reproducer)?)
    }
}

impl Example<'_> {
    fn write(&self, report: &mut BugReport) -> std::fmt::Result {
        report.example(&self.load, self.outcome, self.driver_output)?;
        let Some(stacks) = self.outcome.stacks.as_deref().map(stacks::condensed) else {
            return Ok(());
        };
        let mut lines: Vec<&str> = stacks.lines().collect();
        let rest = format!("[the rest is in {}]", self.record);
        if lines.len() > STACK_LINES {
            lines.splice(STACK_LINES.., [rest.as_str()]);
        }
        let lead =
            "The stacks of all threads, from gdb, down to the first frame of the test program:";
        report.extract(lead, &lines.join("\n"))
    }
}

//! `faults/NAME/`: a fault as a scenario file, as a C program and as a bug report.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::explore::bench::scenario_of;
use crate::explore::fault::{FEW_CYCLES, Fault};
use crate::explore::generator::Case;
use crate::explore::ledger::Ledger;
use crate::files::Dir;
use crate::language::c;
use crate::model::units::count;
use crate::model::{DeviceKind, Feature, RunInfo, Settings, Status, Target};
use crate::report::bug_report::{BUG_REPORT, BugReport, SHRUNK_FILE};
use crate::report::document::{Cell, Table};
use crate::report::privacy::Privacy;
use crate::report::reproducer::{Failure, Reproducer};
use crate::report::rerun;
use crate::report::text::{shorten, slug};
use crate::runner::repro::REPRODUCER;
use crate::scenarios::Scenario;

const FAULTS: &str = "faults";

pub struct FaultFiles<'a> {
    /// Within the run folder.
    pub folder: PathBuf,
    info: &'a RunInfo,
    target: &'a Target,
    fault: &'a Fault,
    scenario: Scenario,
    privacy: Privacy,
}

/// Within the run folder.
pub fn folder_of(info: &RunInfo, place: usize, fault: &Fault) -> PathBuf {
    let prefix = match info.targets.len() {
        1 => String::new(),
        _ => format!("{place}-{}-", slug(&info.targets[place].label)),
    };
    Path::new(FAULTS).join(prefix + &fault.name())
}

impl<'a> FaultFiles<'a> {
    pub fn new(info: &'a RunInfo, place: usize, fault: &'a Fault) -> Result<Self> {
        let (threads, basis, doing) = (fault.threads, fault.basis(), fault.doing());
        let header =
            format!("# Run it with --threads {threads}\nabout \"{doing}\"\nbasis {basis}\n");
        let text = format!("{header}\n{}", fault.text.trim_start());
        let scenario = scenario_of(&Case::of(text, threads)?);
        let (folder, target) = (folder_of(info, place, fault), &info.targets[place]);
        Ok(Self { folder, info, target, fault, scenario, privacy: Privacy::of([info]) })
    }

    /// Also takes away the files of a fault that a smaller program has since renamed.
    pub fn write_all(info: &RunInfo, dir: &Dir, ledger: &Ledger) -> Result<()> {
        let mut written = Vec::new();
        for (place, search) in ledger.searches.iter().enumerate() {
            for fault in &search.faults {
                let files = FaultFiles::new(info, place, fault)?;
                files.write(dir)?;
                written.push(files.folder);
            }
        }
        dir.remove_outdated(FAULTS, |file| written.iter().any(|folder| file.starts_with(folder)));
        super::write_table(info, dir, ledger)
    }

    fn text(&self) -> &str {
        self.scenario.info.file.as_ref().map_or("", |file| &file.text)
    }

    fn write(&self, dir: &Dir) -> Result<()> {
        let write = |name, text: &str| dir.write_editable(self.folder.join(name), text);
        write(SHRUNK_FILE, self.text())?;
        let reproducer = self.reproducer();
        reproducer.iter().try_for_each(|it| write(REPRODUCER, &it.source))?;
        write(BUG_REPORT, &self.bug_report(reproducer.as_ref())?)
    }

    fn title(&self) -> String {
        let symptom = shorten(&self.fault.outcome.summary(), 100);
        format!(
            "{}: {symptom}, in a program that {}",
            self.target.platform.name,
            self.fault.doing()
        )
    }

    pub fn reproducer(&self) -> Option<Reproducer> {
        let Self { info, target, fault, .. } = *self;
        let is_prompt = fault.rate.always_fails() && fault.cycles <= FEW_CYCLES;
        let may_wait =
            matches!(fault.outcome.status, Status::Hang | Status::Leak) || fault.is_late();
        let has_threads = fault.needs_threads() || fault.features.contains(&Feature::Together);
        let is_plain = is_prompt && !may_wait && !has_threads;
        // Its timing is not clstress's, so a race gets longer.
        let duration = (4 * fault.window).max(Duration::from_secs(2));
        let cycles = is_plain.then_some(10 * FEW_CYCLES);
        let failure = Failure {
            title: &self.title(),
            origin: &format!("Found by clstress {} explore.", info.clstress_version),
            scenario: &self.scenario,
            config: &fault.config(&target.label),
            target,
            settings: &Settings { duration, cycles, ..info.plan.settings.clone() },
            period: fault.window,
            symptoms: vec![&fault.outcome],
        };
        failure.reproducer(&self.privacy, |run| {
            run.is_plain = is_plain;
            // A platform has one CPU device, so that its name is enough.
            if let Some(c::Wanted { name, .. }) =
                run.device.as_mut().filter(|_| target.device.kind == DeviceKind::Cpu)
            {
                *name = None;
            }
        })
    }

    /// The command that replays `file`.
    pub fn replay(info: &RunInfo, target: &Target, fault: &Fault, file: &Path) -> String {
        let duration = Duration::from_secs(fault.window.as_secs_f64().ceil() as u64);
        let settings = Settings { duration, ..Settings::default() };
        rerun::file_command(info, &fault.config(&target.label), file, &settings)
    }

    fn bug_report(&self, reproducer: Option<&Reproducer>) -> Result<String> {
        let Self { info, target, fault, .. } = *self;
        let mut report = BugReport::new(info, target, &self.privacy, &self.title());
        let load = count(fault.threads.into(), "thread");
        let calls = count(fault.operations as u64, "operation");
        report.facts([
            ("Blame", fault.evidence().verdict()),
            ("Driver", format!("{}.", target.description())),
            ("Workload", format!("{calls} on {load}, in a loop. They are listed below.")),
            ("Expected", self.scenario.promise(&fault.outcome, fault.evidence().blame())),
            ("Actual", format!("{}.", fault.outcome.symptom())),
            ("Rate", format!("{} fresh processes with {load}.", fault.rate)),
        ])?;
        let result = fault.checks.as_ref().map(|checks| checks.repro.to_string());
        let result = result.unwrap_or("repro.c has not been tried yet.".into());
        let command = Self::replay(info, target, fault, SHRUNK_FILE.as_ref());
        report.steps(reproducer.map(|it| (it, result)), &command)?;
        report.listing(&format!("{SHRUNK_FILE} has a line for each call:"), self.text())?;
        let others = fault.checks.iter().flat_map(|checks| &checks.others);
        let rows = others.map(|it| vec![Cell::text(&it.description), Cell::text(it.status)]);
        report.table("Other drivers", Table::new(&["driver", "result"], rows, usize::MAX))?;
        report.exhibit(&load, &fault.outcome, &fault.output)?;
        Ok(report.end(reproducer)?)
    }
}

//! `faults/NAME/`: a fault as a scenario file, as a C program and as a bug report.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::files::Dir;
use crate::kinds::explore::fault::{Fault, how_to_run};
use crate::kinds::explore::generator::TestProgram;
use crate::kinds::explore::program_runner::scenario_of;
use crate::kinds::explore::state::State;
use crate::model::units::count;
use crate::model::{Feature, Perturb, RunInfo, Settings, Status, Target};
use crate::report::bug_report::SHRUNK_FILE;
use crate::report::document::{Cell, Table};
use crate::report::privacy::Privacy;
use crate::report::rerun;
use crate::report::text::{shorten, slug};
use crate::scenarios::Scenario;
use crate::triage::quick::FEW_CYCLES;
use crate::triage::{Example, Finding};

const FAULTS: &str = "faults";

pub struct FaultFiles<'a> {
    /// Within the run folder.
    pub folder: PathBuf,
    info: &'a RunInfo,
    target: &'a Target,
    fault: &'a Fault,
    pub scenario: Scenario,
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
        let (threads, basis, usage) = (fault.threads, fault.basis(), fault.usage());
        let lead = how_to_run(threads, fault.perturb);
        let header = format!("{lead}\nabout \"{usage}\"\nbasis {basis}\n");
        let text = format!("{header}\n{}", fault.text.trim_start());
        let scenario = scenario_of(&TestProgram::of(text, threads)?);
        let (folder, target) = (folder_of(info, place, fault), &info.targets[place]);
        Ok(Self { folder, info, target, fault, scenario, privacy: Privacy::of([info]) })
    }

    /// Also takes away the files of a fault that a smaller program has since renamed.
    pub fn write_all(info: &RunInfo, dir: &Dir, state: &State) -> Result<()> {
        let mut written = Vec::new();
        for (place, search) in state.searches.iter().enumerate() {
            for fault in &search.faults {
                let files = FaultFiles::new(info, place, fault)?;
                files.write(dir)?;
                written.push(files.folder);
            }
        }
        dir.remove_outdated(FAULTS, |file| written.iter().any(|folder| file.starts_with(folder)));
        super::write_table(info, dir, state)
    }

    fn write(&self, dir: &Dir) -> Result<()> {
        let text = self.scenario.info.file.as_ref().map_or("", |file| &file.text);
        dir.write_editable(self.folder.join(SHRUNK_FILE), text)?;
        let repro = self.fault.checks.as_ref().map(|checks| &checks.repro);
        self.finding().write(dir, &self.folder, repro)
    }

    fn title(&self) -> String {
        let symptom = shorten(&self.fault.outcome.summary(), 100);
        format!(
            "{}: {symptom}, in a program that {}",
            self.target.platform.name,
            self.fault.usage()
        )
    }

    pub fn finding(&self) -> Finding<'_> {
        let Self { info, target, fault, .. } = *self;
        let is_prompt = fault.rate.always_fails() && fault.cycles <= FEW_CYCLES;
        let may_wait =
            matches!(fault.outcome.status, Status::Hang | Status::Leak) || fault.is_late();
        let has_threads = fault.needs_threads() || fault.features.contains(&Feature::Together);
        let is_plain = is_prompt && !may_wait && !has_threads;
        // Its timing is not clstress's, so a race gets longer.
        let duration = (4 * fault.window).max(Duration::from_secs(2));
        let cycles = is_plain.then_some(10 * FEW_CYCLES);
        let load = count(fault.threads.into(), "thread");
        let operations = count(fault.operations as u64, "operation");
        let others = fault.checks.iter().flat_map(|checks| &checks.others);
        let rows = others.map(|it| vec![Cell::text(&it.description), Cell::text(it.status)]);
        let perturbed = (fault.perturb != Perturb::Off)
            .then(|| format!("The attempts ran with {}.", fault.perturb.phrase()));
        let place = fault.backtrace.place().filter(|_| fault.is_rare);
        let place = place.map(|place| format!("The driver's innermost frames were {place}."));
        Finding {
            info,
            target,
            privacy: &self.privacy,
            title: self.title(),
            workload: format!("{operations} on {load}, in a loop. They are listed below."),
            origin: format!("Found by clstress {} explore.", info.clstress_version),
            scenario: self.scenario.clone(),
            config: fault.config(&target.label),
            settings: Settings { duration, cycles, ..info.plan.settings.clone() },
            window: fault.window,
            is_plain,
            on_any_cpu: true,
            symptoms: vec![&fault.outcome],
            evidence: fault.evidence(),
            rate: match fault.is_rare {
                true => {
                    format!("{} generated programs. This is one, and is not shrunk.", fault.rate)
                }
                false => format!("{} fresh processes with {load}.", fault.rate),
            },
            conclusions: perturbed.into_iter().chain(place).collect(),
            command: Self::replay(info, target, fault, SHRUNK_FILE.as_ref()),
            listing_lead: format!("{SHRUNK_FILE} has a line for each call:"),
            tables: vec![("Other drivers", Table::new(&["driver", "result"], rows, usize::MAX))],
            example: Example {
                load,
                outcome: &fault.outcome,
                driver_output: &fault.output,
                record: "trials.jsonl",
            },
            other_failures: None,
        }
    }

    /// The command that replays `file`.
    pub fn replay(info: &RunInfo, target: &Target, fault: &Fault, file: &Path) -> String {
        let duration = Duration::from_secs(fault.window.as_secs_f64().ceil() as u64);
        let settings = Settings { duration, ..Settings::default() };
        rerun::file_command(info, &fault.config(&target.label), file, &settings)
    }
}

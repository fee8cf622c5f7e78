//! What of a diagnosis goes into `bug-report.md` and `repro.c`.

use anyhow::Result;

use super::{JSON, Report, ReproRuns};
use crate::model::Settings;
use crate::report::bug_report::SHRUNK_FILE;
use crate::report::names::join;
use crate::report::rerun::config_of_group;
use crate::scenarios;
use crate::triage::{Example, Finding};

impl Report<'_> {
    pub fn finding(&self, repro: Option<&ReproRuns>) -> Result<Finding<'_>> {
        let (diagnosis, planned) = (self.diagnosis, &self.here.plan.settings);
        let (subject, example) = (diagnosis.subject(), diagnosis.example);
        // One group of a job is an ordinary scenario, and has a reproducer.
        let config = match &subject.config().groups[..] {
            [only] => config_of_group(only),
            _ => subject.config().clone(),
        };
        let scenario = match &subject.probe.file {
            Some(file) => scenarios::resolve(&config.scenario, Some(file))?,
            None => {
                scenarios::of_run(self.here, &config.scenario)?.edited(subject.probe.edits.as_ref())
            }
        };
        let whole = self.here.scenarios.get(&config.scenario).unwrap_or(&scenario.info);
        let (part, listing_lead) = match subject.probe.file {
            Some(_) => (
                "Part of a test in which every",
                format!("These lines of it are enough; `--scenario-file {SHRUNK_FILE}` runs them:"),
            ),
            None => ("Every", "The scenario, with a line for each call:".into()),
        };
        let workload = match config.is_application() {
            true => "An unchanged application, under clstress watch.".into(),
            false if config.is_replay() => {
                "Calls that an application made, as clstress recorded them.".into()
            }
            false => format!("{part} thread {}.", whole.about),
        };
        let axes = config.axes().into_iter().filter(|(axis, _)| *axis != "mem");
        let axes = axes.map(|(axis, value)| match value.is_empty() {
            true => axis.into(),
            false => format!("{axis}: {value}"),
        });
        let groups = config.groups.iter().map(|group| {
            format!("{}: {} of {}", group.name, group.config.load(), group.config.scenario)
        });
        let name = format!("scenario: {}", config.scenario);
        let details = match config.is_job() {
            true => join([name].into_iter().chain(groups)),
            false => join([name].into_iter().chain(axes)),
        };
        let rate = match diagnosis.minimised() {
            Some(least) => format!("{} fresh processes with {}.", least.rate, config.load()),
            None => self.rate(),
        };
        // The timing of repro.c is not clstress's, so it keeps the run's window even if fewer
        // cycles failed.
        let min_cycles = subject.probe.cycles.unwrap_or(planned.min_cycles);
        let cycles = planned.cycles.map(|cycles| subject.probe.cycles.unwrap_or(cycles));
        let version = &self.here.clstress_version;
        let verdict = self.verdict(repro);
        Ok(Finding {
            info: self.here,
            target: self.here.target(&config.target).unwrap_or(self.target),
            privacy: self.privacy,
            title: self.title(),
            workload: format!("{workload} ({details})"),
            origin: match config.is_replay() {
                true => format!("{workload} Written by clstress {version}."),
                false => {
                    format!("{workload} Written by clstress {version}, scenario {}.", scenario.name)
                }
            },
            scenario,
            config,
            settings: Settings { min_cycles, cycles, ..planned.clone() },
            window: planned.duration,
            is_plain: false,
            on_any_cpu: false,
            symptoms: diagnosis.symptoms().iter().map(|trial| &trial.outcome).collect(),
            evidence: verdict.evidence,
            rate,
            conclusions: verdict.sentences().chain(self.conclusions()).collect(),
            command: self.rerun(subject),
            listing_lead,
            tables: vec![
                ("Where it begins", self.configs_table()),
                ("One change at a time", self.controls_table()),
                ("How it fails", self.signatures_table()),
            ],
            example: Example {
                load: example.ticket.config.load(),
                outcome: &example.outcome,
                driver_output: &self.driver_output,
                record: JSON,
            },
            other_failures: Some(self.other_faults_table()),
        })
    }
}

//! `diagnose`: the thorough triage of one failure of a run, in a folder of its own.

mod folder;
mod kind;
mod report;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

pub use kind::Diagnose;

use crate::analysis::rate::{CONVINCING, MAX_ATTEMPTS};
use crate::journal::{self, Folder};
use crate::kinds::{self, Exit, Explain, Explanation, Subject, Wanted};
use crate::model::{BadInput, ControlSetup, Run, RunInfo, Status, Trial};
use crate::program::Setting;
use crate::report::privacy::Privacy;
use crate::runner::repro::{self, ReproRuns};
use crate::runner::{self, CHECKER_LABEL, FolderExecutor, Runner};
use crate::scenarios::{self, Axis, Shape};
use crate::supervisor;
use crate::triage::diagnosis::Diagnosis;
use crate::triage::thorough::{self, SearchEnd, Searched};
use crate::triage::{Checker, Groups, Operations, Reducible, ReproLimits, Scope};
use report::{Report, last_budget};

const DEFAULT_BUDGET: Duration = Duration::from_secs(300);
/// The rest of the budget is for running the reproducer.
const SEARCH_SHARE: f64 = 0.9;
/// The most of it that Oclgrind's check of the kernels may take.
const CHECK_SHARE: f64 = 0.25;

/// Without a `budget`, a diagnosis that has begun keeps its own.
pub fn diagnose(
    request: &Explain,
    wanted: Wanted,
    budget: Option<Duration>,
) -> Result<Explanation> {
    let begun = folder::diagnosed_trial(request.dir);
    // The run's lock is held throughout, so that no two diagnoses move each other's folders.
    let run =
        runner::open(&if begun.is_some() { parent(request.dir) } else { request.dir.into() })?;
    runner::ensure_runnable(&run.run().info, run.path())?;
    let wanted = Wanted { trial: wanted.trial.or(begun), ..wanted };
    let mut subject = kinds::of(&run.run().info).subject(&run, wanted)?;
    let ticket = &mut subject.failure.ticket;
    if let Some(perturb) = wanted.perturb.or_else(|| folder::perturbation(request.dir, ticket.id)) {
        ticket.config = ticket.config.with_perturb(perturb);
    }
    let subject = &subject;
    let failure @ Trial { ticket, outcome, .. } = &subject.failure;
    for name in ticket.config.and_groups().map(|part| &part.scenario) {
        if let Some(problem) = scenarios::of_run(&subject.run, name)?.illegality() {
            bail!(BadInput(format!(
                "{name} is not legal, so its failure says nothing about the driver: {problem}. \
                 Correct the file until `clstress scenario lint` passes it, and run it again"
            )));
        }
    }
    let (id, load, summary) = (ticket.id, ticket.config.load(), outcome.summary());
    (request.note)(&format!(
        "diagnosing trial {id}, {} at {load}: {summary}",
        ticket.config.scenario
    ));
    for difference in runner::differences(&run.run().info) {
        (request.note)(&format!("warning: {difference}"));
    }
    let mut folder = folder::open(&run, subject, request.note)?;
    let budget = budget.or_else(|| last_budget(folder.path())).unwrap_or(DEFAULT_BUDGET);
    let scope = &scope(run.run(), &folder, failure, budget, request.retry_lost)?;
    let privacy = Privacy::of([&run.run().info, &folder.run().info]);
    let files = Files { request, run: &run, subject, budget, privacy };

    // The files come first too, since any trial may be the machine's last.
    let recorded = folder.run().trials.clone();
    let so_far = thorough::triage(failure, scope, Runner::new(recorded.clone(), None));
    files.write(&mut folder, &so_far, false)?;

    let setup = control_setup(&folder.run().info, budget);
    let mut executor = FolderExecutor::new(&mut folder, &request.options)?;
    executor.control_setup = setup;
    let searched = thorough::triage(failure, scope, Runner::new(recorded, Some(&mut executor)));
    drop(executor);
    let diagnosed = files.write(&mut folder, &searched, searched.error.is_none());
    searched.error.map_or(diagnosed, Err)
}

fn parent(dir: &Path) -> PathBuf {
    let named = dir.file_name().and(dir.parent()).filter(|parent| *parent != Path::new(""));
    named.map_or_else(|| dir.join(".."), Path::to_path_buf)
}

fn control_setup(info: &RunInfo, budget: Duration) -> ControlSetup {
    ControlSetup {
        loader: info.loader.as_ref().map(|loader| loader.path.clone()).unwrap_or_default(),
        vendor: info.targets.first().map(|own| own.device.vendor.clone()).unwrap_or_default(),
        check_limit: budget.mul_f64(CHECK_SHARE),
    }
}

fn scope(run: &Run, own: &Folder, failure: &Trial, budget: Duration, retry: bool) -> Result<Scope> {
    let (info, config) = (&own.run().info, &failure.ticket.config);
    let (scenario, settings) = (scenarios::of_run(info, &config.scenario)?, &info.plan.settings);
    let reducible: Option<Box<dyn Reducible>> = match scenario.program().zip(info.targets.first()) {
        _ if config.is_job() => Some(Box::new(Groups)),
        Some((program, target)) => {
            let setting = Setting::of(config, target, settings);
            Some(Box::new(Operations { program: program.clone(), setting }))
        }
        None => None,
    };
    let lost = run.trials.iter().filter(|trial| trial.outcome.status == Status::Lost);
    let labels = info.targets.iter().skip(1).map(|target| target.label.clone());
    let (checkers, other_targets): (Vec<_>, _) = labels.partition(|label| label == CHECKER_LABEL);
    let limit_s = budget.as_secs_f64() * CHECK_SHARE;
    Ok(Scope {
        budget_s: budget.as_secs_f64() * SEARCH_SHARE,
        window_s: match settings.cycles {
            None if !config.is_application() => settings.duration.as_secs_f64(),
            _ => 0.0,
        },
        threaded: scenario.has(Axis::Threads),
        lockable: scenario.has(Axis::GlobalLock),
        loops: scenario.shape != Shape::OncePerProcess
            && !config.is_job()
            && !config.is_application(),
        run_cycles: settings.cycles,
        other_targets,
        has_shim_controls: folder::has_shim_controls(info, failure),
        checker: checkers.into_iter().next().map(|target| Checker { target, limit_s }),
        lost: lost.map(|trial| trial.ticket.config.clone()).collect(),
        retry_lost: retry,
        reducible,
        ..Scope::default()
    })
}

/// What writing the files needs, besides the trials.
struct Files<'a> {
    request: &'a Explain<'a>,
    run: &'a Folder,
    subject: &'a Subject,
    budget: Duration,
    privacy: Privacy,
}

impl Files<'_> {
    fn write(
        &self,
        folder: &mut Folder,
        search: &Searched,
        try_repro: bool,
    ) -> Result<Explanation> {
        let (journal, folder) = (&folder.journal()?, &*folder);
        let (dir, here) = (folder.dir(), &folder.run().info);
        let diagnosis = &Diagnosis::of(&search.history);
        let is_runs_own = std::ptr::eq(diagnosis.example, diagnosis.failure);
        let logs = if is_runs_own { self.run } else { folder }.path();
        let log = journal::read_log(logs, diagnosis.example.ticket.id);
        let Some(target) = here.target(&diagnosis.failure.ticket.config.target) else {
            bail!(BadInput(format!(
                "{} belongs to another run; move it away",
                folder.path().display()
            )));
        };
        let report = Report {
            run: &self.subject.run,
            here,
            target,
            diagnosis,
            end: search.end,
            spent_s: search.history.spent_s(),
            budget: self.budget,
            driver_output: log.unwrap_or_default(),
            privacy: &self.privacy,
        };
        let finding = report.finding(None)?;
        let may_freeze = report.end == SearchEnd::Frozen
            || repro::froze(folder, "".as_ref()) && !self.request.retry_lost;
        let obstacle = match may_freeze {
            true => "it was not run, since it may freeze the machine (--retry-lost runs it)",
            false => "it has not been run",
        };
        let mut runs = finding.reproducer().map(|_| ReproRuns::not_run(obstacle));
        report.write(dir, runs.as_ref())?;
        if runs.is_some() && try_repro && !may_freeze && !supervisor::is_interrupted() {
            (self.request.note)("building and running repro.c");
            runs = finding.run_reproducer(
                dir,
                journal,
                "".as_ref(),
                finding.target,
                repro_limits(&report),
            );
            report.write(dir, runs.as_ref())?;
        }
        let summary = report.summary(dir.path(), runs.as_ref())?;
        // What Oclgrind cannot run is neither the failure nor trouble.
        let mut tried = folder.run().clone();
        tried.trials.retain(|trial| !trial.ticket.config.checks_kernels());
        Ok(Explanation { summary, json: report.json(runs.as_ref()), exit: Exit::of(&tried) })
    }
}

fn repro_limits(report: &Report) -> ReproLimits {
    let seconds = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default();
    let settings = &report.here.plan.settings;
    let slowest_s = report.diagnosis.symptoms().iter().map(|t| t.wall_s).fold(0.0, f64::max);
    // The reproducer has its own alarm. This limit is for a process too wedged to sound it.
    let usual = settings.duration + settings.timeout + seconds(slowest_s);
    ReproLimits {
        patience: report.diagnosis.subject().rate.passes_needed(CONVINCING).min(MAX_ATTEMPTS),
        one_run: usual * 2 + Duration::from_secs(30),
        all_runs: report.budget.saturating_sub(seconds(report.spent_s)),
    }
}

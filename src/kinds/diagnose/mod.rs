//! `diagnose`: the thorough triage of one failure of a run, in a folder of its own.

mod folder;
mod kind;
mod recorded;
mod report;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

pub use kind::Diagnose;

use crate::analysis::rate::{CONVINCING, MAX_ATTEMPTS};
use crate::journal::{self, Folder};
use crate::kinds::{self, Exit, Explain, Explanation, Subject, Wanted};
use crate::model::units::count;
use crate::model::{BadInput, Blame, ControlSetup, Run, RunInfo, Status, Trial};
use crate::program::Setting;
use crate::report::privacy::Privacy;
use crate::runner::repro::{self, ReproRuns};
use crate::runner::{self, CHECKER_LABEL, FolderExecutor, Runner};
use crate::scenarios::{self, Axis, Shape};
use crate::supervisor;
use crate::triage::diagnosis::Diagnosis;
use crate::triage::thorough::{self, SearchEnd, Searched};
use crate::triage::{Checker, Groups, Operations, RecordedCalls, Reducible, ReproLimits, Scope};
use recorded::Replaying;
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
    let replaying = Replaying::of(&run, failure);
    let replay = replaying.as_ref().and_then(|it| it.as_ref().ok()).map(|it| &it.scenario);
    let mut folder = folder::open(&run, subject, replay, request.note)?;
    let budget = budget.or_else(|| last_budget(folder.path())).unwrap_or(DEFAULT_BUDGET);
    let (here, privacy) =
        (folder.run().info.clone(), Privacy::of([&run.run().info, &folder.run().info]));
    let mut files =
        Files { request, run: &run, subject, here, budget, spent_s: 0.0, of_replay: None, privacy };
    match replaying {
        None => {}
        Some(Err(why)) => files.of_replay = Some(format!("No replay was tried: {why}.")),
        Some(Ok(replaying)) => {
            let here = replaying.info(&files.here);
            let planned = std::mem::replace(&mut files.here, here);
            let searched = files.search(&mut folder, &replaying.failure)?;
            let Some(passed) = files.why_replay_shows_nothing(&searched) else {
                return files.conclude(&mut folder, searched);
            };
            (request.note)(
                "the replay does not show whose fault it is, so the application is run again",
            );
            (files.here, files.spent_s, files.of_replay) =
                (planned, searched.history.spent_s(), Some(passed));
        }
    }
    let searched = files.search(&mut folder, failure)?;
    files.conclude(&mut folder, searched)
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

fn scope(
    run: &Run,
    info: &RunInfo,
    failure: &Trial,
    budget: Duration,
    retry: bool,
) -> Result<Scope> {
    let config = &failure.ticket.config;
    let (scenario, settings) = (scenarios::of_run(info, &config.scenario)?, &info.plan.settings);
    let reducible: Option<Box<dyn Reducible>> = match scenario.program().zip(info.targets.first()) {
        _ if config.is_job() => Some(Box::new(Groups)),
        _ if let Some(replay) = &scenario.info.replay => Some(Box::new(RecordedCalls {
            recording: replay.recording()?,
            edits: replay.edits.clone(),
        })),
        Some((program, target)) => {
            let setting = Setting::of(config, target, settings);
            Some(Box::new(Operations { program: program.clone(), setting }))
        }
        None => None,
    };
    let lost =
        run.trials.iter().chain([failure]).filter(|trial| trial.outcome.status == Status::Lost);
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
            && !config.counts_copies(),
        run_cycles: settings.cycles,
        other_targets,
        has_shim_controls: folder::has_shim_controls(info, failure),
        checker: checkers.into_iter().next().map(|target| Checker { target, limit_s }),
        may_give_up: config.is_replay() && info.application().is_some(),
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
    /// The diagnosis's own run, as the trials of the search under way see it.
    here: RunInfo,
    budget: Duration,
    /// By an earlier search.
    spent_s: f64,
    /// Why a recorded failure is diagnosed without its replay.
    of_replay: Option<String>,
    privacy: Privacy,
}

impl Files<'_> {
    fn search(&self, folder: &mut Folder, failure: &Trial) -> Result<Searched> {
        let mut scope =
            scope(self.run.run(), &self.here, failure, self.budget, self.request.retry_lost)?;
        scope.budget_s -= self.spent_s;
        let mut recorded = folder.run().trials.clone();
        // A kernel that a replay has convicted is the application's too.
        recorded.retain(|Trial { ticket, outcome, .. }| {
            ticket.config.is_replay() == failure.ticket.config.is_replay()
                || ticket.config.is_replay()
                    && ticket.config.checks_kernels()
                    && outcome.blame() == Some(Blame::Application)
        });
        // The files come first too, since any trial may be the machine's last.
        self.write(
            folder,
            &thorough::triage(failure, &scope, Runner::new(recorded.clone(), None)),
            false,
        )?;

        let mut executor = FolderExecutor::new(folder, &self.request.options)?;
        (executor.info, executor.control_setup) =
            (self.here.clone(), control_setup(&self.here, self.budget));
        Ok(thorough::triage(failure, &scope, Runner::new(recorded, Some(&mut executor))))
    }

    fn conclude(&self, folder: &mut Folder, searched: Searched) -> Result<Explanation> {
        let diagnosed = self.write(folder, &searched, searched.error.is_none());
        searched.error.map_or(diagnosed, Err)
    }

    /// `None` if the replay's diagnosis stands, or was stopped.
    fn why_replay_shows_nothing(&self, Searched { history, end, .. }: &Searched) -> Option<String> {
        let original = Diagnosis::of(history).original;
        if matches!(end, SearchEnd::Interrupted | SearchEnd::Frozen) {
            return None;
        } else if original.rate.fails() {
            let text = "A replay of the recorded calls fails in the same way, but only with the application's \
                        kernels. Oclgrind cannot check those in the replay, so the application was run.";
            return history.was_check_refused().then(|| text.into());
        }
        let attempts = count(original.rate.attempts.into(), "attempt");
        Some(match (original.others.first(), original.not_run) {
            (Some(other), _) => format!(
                "A replay of the recorded calls did not fail in this way in {attempts}, but in another: {}.",
                other[0].outcome.summary()
            ),
            (None, Some(trial)) => {
                format!("The recorded calls could not be replayed: {}.", trial.outcome.summary())
            }
            (None, None) => format!(
                "A replay of the recorded calls did not fail in {attempts}. So the failure may need what a \
                 replay leaves out: the application's own code and memory, its other libraries, or its timing."
            ),
        })
    }

    fn write(
        &self,
        folder: &mut Folder,
        search: &Searched,
        try_repro: bool,
    ) -> Result<Explanation> {
        let (journal, folder) = (&folder.journal()?, &*folder);
        let (dir, here) = (folder.dir(), &self.here);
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
            spent_s: self.spent_s + search.history.spent_s(),
            of_replay: self.of_replay.as_deref(),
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

//! `diagnose`: a search that asks the runner for trials, what those show, and the files that say so.

mod evidence;
mod folder;
mod report;
mod search;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::analysis::rate::{CONVINCING, MAX_ATTEMPTS};
use crate::files::Dir;
use crate::language::Setting;
use crate::model::units::count;
use crate::model::{BadInput, Run, Status, Trial};
use crate::plan::Planner;
use crate::record::{self, Folder};
use crate::report::privacy::Privacy;
use crate::report::reproducer::Reproducer;
use crate::runner::repro::{self, ReproRuns};
use crate::runner::{self, Options, drive};
use crate::scenarios::{self, Axis, Shape};
use crate::supervisor;
use evidence::{Diagnosis, SearchEnd, smallest_failure};
use report::{Case, last_budget};
use search::{Brief, Search, Shrinkable};

const DEFAULT_BUDGET: Duration = Duration::from_secs(300);
/// The rest of the budget is for running the reproducer.
const SEARCH_SHARE: f64 = 0.9;

pub struct Request<'a> {
    /// A run, or a diagnosis inside one.
    pub dir: &'a Path,
    pub trial: Option<u32>,
    /// `None` keeps that of a diagnosis that has begun.
    pub budget: Option<Duration>,
    pub retry_lost: bool,
    pub options: Options,
    /// Shows a line of progress.
    pub note: &'a dyn Fn(&str),
}

pub struct Diagnosed {
    /// The diagnosis's own trials.
    pub run: Run,
    pub summary: String,
    pub json: serde_json::Value,
}

/// Whether `dir` holds a diagnosis, which only [`diagnose`] can go on with.
pub fn is_diagnosis(dir: &Path) -> bool {
    folder::diagnosed_trial(dir).is_some()
}

pub fn diagnose(request: &Request) -> Result<Diagnosed> {
    let begun = folder::diagnosed_trial(request.dir);
    // The run's lock is held throughout, so that no two diagnoses move each other's folders.
    let run =
        runner::open(&if begun.is_some() { parent(request.dir) } else { request.dir.into() })?;
    if matches!(run.run().info.plan.purpose, crate::model::Purpose::Exploration(_)) {
        bail!(BadInput(
            "explore has already shrunk its faults, in faults/. To vary threads and settings too, \
             run a fault.scn with --scenario-file and diagnose that run"
                .into()
        ));
    }
    runner::ensure_runnable(&run.run().info, run.path())?;
    let failure = pick(run.run(), request.trial.or(begun))?;
    let Trial { ticket, outcome, .. } = failure;
    if ticket.config.is_job() {
        bail!(BadInput(one_group_at_a_time(run.run(), failure)));
    }
    let name = &ticket.config.scenario;
    if let Some(problem) = scenarios::of_run(&run.run().info, name)?.illegality() {
        bail!(BadInput(format!(
            "{name} is not legal, so its failure says nothing about the driver: {problem}"
        )));
    }
    let (id, load, summary) = (ticket.id, ticket.config.load(), outcome.summary());
    (request.note)(&format!(
        "diagnosing trial {id}, {} at {load}: {summary}",
        ticket.config.scenario
    ));
    for difference in runner::differences(&run.run().info) {
        (request.note)(&format!("warning: {difference}"));
    }
    let mut folder = folder::open(&run, failure, request.note)?;
    let budget = request.budget.or_else(|| last_budget(folder.path())).unwrap_or(DEFAULT_BUDGET);
    let brief = brief(run.run(), &folder, failure, budget, request.retry_lost)?;
    let privacy = Privacy::of([&run.run().info, &folder.run().info]);
    let files = Files { request, run: &run, budget, privacy };

    // The files come first too, since any trial may be the machine's last.
    let mut so_far = Search::new(failure.clone(), brief.clone());
    folder.run().trials.iter().for_each(|trial| so_far.observe(trial));
    files.write(&folder, &so_far, false)?;

    let mut search = Search::new(failure.clone(), brief);
    let driven = drive(&mut folder, &mut search, &request.options);
    let diagnosed = files.write(&folder, &search, driven.is_ok());
    driven.and(diagnosed)
}

fn one_group_at_a_time(run: &Run, failure: &Trial) -> String {
    let alone = failure.ticket.config.groups.iter().map(|group| {
        format!("\n  {}: {}", group.name, crate::report::group_command(&run.info, group))
    });
    let alone: String = alone.collect();
    format!("diagnose does not take a job. If a group fails by itself, diagnose that run:{alone}")
}

fn parent(dir: &Path) -> PathBuf {
    let named = dir.file_name().and(dir.parent()).filter(|parent| *parent != Path::new(""));
    named.map_or_else(|| dir.join(".."), Path::to_path_buf)
}

fn pick(run: &Run, id: Option<u32>) -> Result<&Trial, BadInput> {
    let smallest = smallest_failure(&run.trials).ok_or_else(|| {
        let trials = count(run.trials.len() as u64, "trial");
        BadInput(format!("there is nothing to diagnose: this run has {trials} and no failure"))
    })?;
    let Some(id) = id else { return Ok(smallest) };
    let problem = match run.trials.iter().find(|trial| trial.ticket.id == id) {
        Some(trial) if trial.outcome.status.is_failure() => return Ok(trial),
        Some(trial) => format!("trial {id} is no failure: its status is {}", trial.outcome.status),
        None => format!("this run has no trial {id}"),
    };
    Err(BadInput(format!("{problem}; the smallest failure is trial {}", smallest.ticket.id)))
}

fn brief(run: &Run, own: &Folder, failure: &Trial, budget: Duration, retry: bool) -> Result<Brief> {
    let scenario = scenarios::of_run(&run.info, &failure.ticket.config.scenario)?;
    let (info, settings) = (&own.run().info, &own.run().info.plan.settings);
    let lost = run.trials.iter().filter(|trial| trial.outcome.status == Status::Lost);
    Ok(Brief {
        budget_s: budget.as_secs_f64() * SEARCH_SHARE,
        window_s: settings.cycles.map_or(settings.duration.as_secs_f64(), |_| 0.0),
        threaded: scenario.has(Axis::Threads),
        lockable: scenario.has(Axis::GlobalLock),
        loops: scenario.shape != Shape::OncePerProcess,
        run_cycles: settings.cycles,
        other_targets: info.targets.iter().skip(1).map(|target| target.label.clone()).collect(),
        lost: lost.map(|trial| trial.ticket.config.clone()).collect(),
        retry_lost: retry,
        file: scenario.program().zip(info.targets.first()).map(|(program, target)| Shrinkable {
            program: program.clone(),
            setting: Setting::of(&failure.ticket.config, target, settings),
        }),
    })
}

/// What writing the files needs, besides the trials.
struct Files<'a> {
    request: &'a Request<'a>,
    run: &'a Folder,
    budget: Duration,
    privacy: Privacy,
}

impl Files<'_> {
    fn write(&self, folder: &Folder, search: &Search, try_repro: bool) -> Result<Diagnosed> {
        let (dir, here) = (folder.dir(), &folder.run().info);
        let diagnosis = &Diagnosis::of(search.ledger());
        let is_runs_own = std::ptr::eq(diagnosis.exhibit, diagnosis.failure);
        let logs = if is_runs_own { self.run } else { folder }.path();
        let log = record::read_log(logs, diagnosis.exhibit.ticket.id);
        let Some(target) = here.target(&diagnosis.failure.ticket.config.target) else {
            bail!(BadInput(format!(
                "{} belongs to another run; move it away",
                folder.path().display()
            )));
        };
        let case = Case {
            run: &self.run.run().info,
            here,
            target,
            diagnosis,
            end: search.end(),
            spent_s: search.spent_s(),
            budget: self.budget,
            driver_output: log.unwrap_or_default(),
            privacy: &self.privacy,
        };
        let reproducer = case.write_reproducer(dir)?;
        let may_freeze = case.end == SearchEnd::Frozen
            || repro::froze(dir, "".as_ref()) && !self.request.retry_lost;
        let obstacle = match may_freeze {
            true => "it was not run, since it may freeze the machine (--retry-lost runs it)",
            false => "it has not been run",
        };
        let untried = ReproRuns { obstacle: Some(obstacle.into()), ..ReproRuns::default() };
        let mut runs = reproducer.as_ref().map(|_| untried);
        case.write_reports(dir, runs.as_ref())?;
        let tries = try_repro && !may_freeze && !supervisor::is_interrupted();
        if let Some(reproducer) = &reproducer
            && tries
        {
            (self.request.note)("building and running repro.c");
            runs = Some(self.trying(&case, dir, reproducer).runs());
            case.write_reports(dir, runs.as_ref())?;
        }
        let (summary, json) = (case.summary(dir.path(), runs.as_ref()), case.json(runs.as_ref()));
        Ok(Diagnosed { run: folder.run().clone(), summary, json })
    }

    fn trying<'a>(
        &self,
        case: &Case<'a>,
        dir: &'a Dir,
        reproducer: &'a Reproducer,
    ) -> repro::Trying<'a> {
        let seconds = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let settings = &case.here.plan.settings;
        let slowest_s = case.diagnosis.symptoms().iter().map(|t| t.wall_s).fold(0.0, f64::max);
        // The reproducer has its own alarm. This limit is for a process too wedged to sound it.
        let usual = settings.duration + settings.timeout + seconds(slowest_s);
        repro::Trying {
            dir,
            folder: "".as_ref(),
            source: &reproducer.source,
            libraries: reproducer.libraries,
            variables: &reproducer.variables,
            only: case.target.isolated.as_ref(),
            patience: case.diagnosis.subject().rate.passes_needed(CONVINCING).min(MAX_ATTEMPTS),
            limit: usual * 2 + Duration::from_secs(30),
            deadline: Instant::now() + self.budget.saturating_sub(seconds(case.spent_s)),
        }
    }
}

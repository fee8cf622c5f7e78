//! `diagnose --speed`: what keeps one series of a sweep from scaling, in a folder of its own.

mod answer;
mod charts;
mod controls;
mod json;
mod kind;
mod search;
mod sentences;
mod state;
mod subject;
mod vendor;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

pub use kind::Speed;
pub use subject::Wanted;

use crate::journal::{self, Folder};
use crate::kinds::{self, inner_run};
use crate::model::{BadInput, Plan, Purpose, RunInfo, Settings, SpeedSubject};
use crate::{files, runner};
use state::State;

/// Within the run that it explains.
pub const FOLDER: &str = "speed";
/// Many short trials show a gain better than a few long ones.
const LONGEST_WINDOW: Duration = Duration::from_millis(400);

/// What the run in `dir` examines, if it is a diagnosis of speed.
fn subject_in(dir: &Path) -> Option<SpeedSubject> {
    match journal::read_info(dir).ok()?.plan.purpose {
        Purpose::Speed(subject) => Some(*subject),
        _ => None,
    }
}

/// The diagnosis of speed within the run in `dir`, if it has one.
pub fn folder_in(dir: &Path) -> Option<PathBuf> {
    Some(dir.join(FOLDER)).filter(|own| !own.is_symlink() && subject_in(own).is_some())
}

/// Opens or starts the diagnosis of the run in `dir`, which may itself be one.
///
/// One of another series moves aside, and is kept. A new `budget` lets a finished one go on.
pub fn open(
    dir: &Path,
    wanted: Wanted,
    budget: Option<Duration>,
    retry_lost: bool,
    note: &dyn Fn(&str),
) -> Result<Folder> {
    let run = runner::open(dir)?;
    runner::ensure_runnable(&run.run().info, dir)?;
    runner::differences(&run.run().info).iter().for_each(|it| note(&format!("warning: {it}")));
    let names_none = wanted.series.is_empty() && wanted.trial.is_none();
    let mut folder = match run.run().info.plan.purpose {
        Purpose::Speed(_) if names_none => {
            runner::ensure_unchanged(&run.run().info).map(|()| run)?
        }
        _ if !retry_lost && kinds::of(&run.run().info).has_lost_trials(run.run()) => {
            bail!(BadInput(
                "the machine went down during this run, and a control may do that again; \
                 --retry-lost runs them anyway"
                    .into()
            ))
        }
        // The run's lock is held meanwhile, so that no two commands move each other's folders.
        _ => open_within(&run, subject::pick(run.run(), wanted)?, note)?,
    };
    if let Some(budget) = budget.filter(|&budget| budget != State::of(folder.run()).budget) {
        folder.save_checkpoint(&State::with_budget(budget))?;
    }
    Ok(folder)
}

fn open_within(run: &Folder, subject: SpeedSubject, note: &dyn Fn(&str)) -> Result<Folder> {
    let dir = run.path().join(FOLDER);
    inner_run::ensure_no_link(&dir)?;
    let begun = subject_in(&dir);
    if begun.as_ref() == Some(&subject) {
        inner_run::ensure_resumable(&dir, run)?;
        return runner::open(&dir);
    }
    let described = describe(&run.run().info, subject)?;
    if begun.is_some() {
        // It must not move while a command is writing to it.
        drop(runner::open(&dir)?);
        let mut names = (1..).map(|number| run.path().join(format!("{FOLDER}-{number}")));
        let aside = names.find(|name| !files::is_taken(name)).expect("the numbers do not end");
        inner_run::rename(&dir, &aside)?;
        note(&format!("the diagnosis of another series is now in {}", aside.display()));
    }
    inner_run::create(&dir, described, "diagnosis of speed")
}

fn describe(run: &RunInfo, subject: SpeedSubject) -> Result<RunInfo> {
    let config = subject.config.clone();
    let targets = inner_run::unchanged_targets(run, &config)?;
    let planned = run.plan.settings.clone();
    let settings = Settings {
        duration: planned.duration.min(LONGEST_WINDOW),
        min_cycles: planned.min_cycles.min(Settings::default().min_cycles),
        cycles: None,
        profile: false,
        trace: false,
        interval: None,
        sample_threads: true,
        ..planned
    };
    let plan =
        Plan { purpose: Purpose::Speed(subject.into()), rounds: 0, settings, ..run.plan.clone() };
    let described = inner_run::describe(run, &config, plan, targets)?;
    // The commands that rerun a config take their drivers and files from the sweep's.
    Ok(RunInfo { command: run.command.clone(), ..described })
}

//! `RUN/diagnosis/`: a run of its own, inside the run that it explains.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::subject::Subject;
use crate::journal::{self, Folder};
use crate::kinds::explore;
use crate::model::{BadInput, Plan, Purpose, RunInfo, SeriesGroup, Settings};
use crate::{files, runner, scenarios};

const NAME: &str = "diagnosis";

/// A longer window than this many times the failure's age would only spend the budget.
const WINDOW_FACTOR: f64 = 4.0;
/// No window is cut shorter.
const SHORTEST_WINDOW: Duration = Duration::from_secs(2);

/// The trial that the run in `dir` diagnoses, if it is a diagnosis.
pub fn diagnosed_trial(dir: &Path) -> Option<u32> {
    match journal::read_info(dir).ok()?.plan.purpose {
        Purpose::Diagnosis { trial } => Some(trial),
        _ => None,
    }
}

/// Opens or starts the diagnosis of `subject`. One of another trial moves aside, and is kept.
pub fn open(run: &Folder, subject: &Subject, note: &dyn Fn(&str)) -> Result<Folder> {
    let id = subject.failure.ticket.id;
    let dir = run.path().join(NAME);
    let aside = |trial: u32| run.path().join(format!("{NAME}-trial-{trial}"));
    if let Some(link) = [dir.clone(), aside(id)].iter().find(|path| path.is_symlink()) {
        bail!(BadInput(format!(
            "{} is a link, and may leave the run; move it away",
            link.display()
        )));
    }
    let begun = [dir.clone(), aside(id)].into_iter().find(|dir| diagnosed_trial(dir) == Some(id));

    // Whatever can be refused is refused before anything moves.
    let described = match &begun {
        Some(begun) => {
            let own = &journal::read_info(begun)?;
            runner::ensure_runnable(own, run.path())?;
            runner::ensure_same_drivers(own).map(|()| None)?
        }
        None => Some(describe(subject)?),
    };
    if let Some(other) = diagnosed_trial(&dir).filter(|&other| other != id) {
        rename(&dir, aside(other))?;
        note(&format!("the diagnosis of trial {other} is now in {}", aside(other).display()));
    }
    if let Some(begun) = begun.filter(|begun| *begun != dir) {
        rename(&begun, dir.clone())?;
    }
    let Some(described) = described else { return runner::open(&dir) };
    let in_the_way = format!("{} holds no diagnosis that can go on; move it away", dir.display());
    Folder::ensure_free(&dir).map_err(|_| BadInput(in_the_way))?;
    runner::create(&dir, described)
}

fn rename(from: &Path, to: PathBuf) -> Result<()> {
    if files::is_taken(&to) {
        let (from, to) = (from.display(), to.display());
        bail!(BadInput(format!("{from} must move to {to}, which exists; move one of them away")));
    }
    std::fs::rename(from, &to)
        .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}

/// The failure's target comes first.
fn describe(subject: &Subject) -> Result<RunInfo> {
    let (run, failure) = (&subject.run, &subject.failure);
    let config = &failure.ticket.config;
    let unknown = || BadInput(format!("run.json does not describe the target {}", config.target));
    let own = run.target(&config.target).ok_or_else(unknown)?;
    let mut used = run.targets.clone();
    used.retain(|target| config.and_groups().any(|part| part.target == target.label));
    runner::ensure_same_drivers(&RunInfo { targets: used, ..run.clone() })?;

    let planned = &run.plan.settings;
    let enough = Duration::try_from_secs_f64(failure.wall_s * WINDOW_FACTOR).ok();
    // A trial that froze the machine has no age.
    let enough = enough.filter(|age| !age.is_zero()).unwrap_or(Duration::MAX);
    let duration = planned.duration.min(Duration::from_secs(enough.as_secs()).max(SHORTEST_WINDOW));
    let plan = Plan {
        purpose: Purpose::Diagnosis { trial: failure.ticket.id },
        groups: vec![SeriesGroup { series: vec![config.series()], thread_counts: Vec::new() }],
        settings: Settings { duration, trace: false, interval: None, ..planned.clone() },
        ..Plan::default()
    };
    let scenarios = config.and_groups().map(|part| scenarios::of_run(run, &part.scenario));
    let scenarios = scenarios.collect::<Result<Vec<_>, _>>()?;
    let targets = match subject.is_generated {
        true => explore::allowed_targets(run, own)?,
        false => runner::with_other_targets(run, own)?,
    };
    let described = runner::describe(plan, &scenarios, targets, run.loader.clone());
    Ok(RunInfo { job: run.job.clone(), ..described })
}

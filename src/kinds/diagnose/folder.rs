//! `RUN/diagnosis/`: a run of its own, inside the run that it explains.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::journal::{self, Folder};
use crate::kinds::{self, Subject, inner_run};
use crate::model::{BadInput, Legality, Plan, Purpose, RunInfo, Settings, Trial};
use crate::{runner, supervisor};

const NAME: &str = "diagnosis";

/// A longer window than this many times the failure's age would only spend the budget.
const WINDOW_FACTOR: f64 = 4.0;
/// No window is cut shorter.
const SHORTEST_WINDOW: Duration = Duration::from_secs(2);

/// The trial that the run in `dir` diagnoses, if it is a diagnosis.
pub fn diagnosed_trial(dir: &Path) -> Option<u32> {
    kinds::of(&journal::read_info(dir).ok()?).explained_trial()
}

/// Opens or starts the diagnosis of `subject`. One of another trial moves aside, and is kept.
pub fn open(run: &Folder, subject: &Subject, note: &dyn Fn(&str)) -> Result<Folder> {
    let id = subject.failure.ticket.id;
    let dir = run.path().join(NAME);
    let aside = |trial: u32| run.path().join(format!("{NAME}-trial-{trial}"));
    inner_run::ensure_no_link(&dir)?;
    inner_run::ensure_no_link(&aside(id))?;
    let begun = [dir.clone(), aside(id)].into_iter().find(|dir| diagnosed_trial(dir) == Some(id));

    // Whatever can be refused is refused before anything moves.
    let described = match &begun {
        Some(begun) => inner_run::ensure_resumable(begun, run).map(|()| None)?,
        None => Some(describe(subject)?),
    };
    if let Some(other) = diagnosed_trial(&dir).filter(|&other| other != id) {
        inner_run::rename(&dir, &aside(other))?;
        note(&format!("the diagnosis of trial {other} is now in {}", aside(other).display()));
    }
    if let Some(begun) = begun.filter(|begun| *begun != dir) {
        inner_run::rename(&begun, &dir)?;
    }
    let Some(described) = described else { return runner::open(&dir) };
    inner_run::create(&dir, described, "diagnosis that can go on")
}

/// Whether the user's own program or kernel may have caused the failure, and the shim can tell.
pub fn has_shim_controls(run: &RunInfo, Trial { ticket, outcome, .. }: &Trial) -> bool {
    matches!(outcome.legality, Legality::Application | Legality::AfterUsersKernel)
        && !ticket.config.is_job()
        && run.loader.is_some()
        && supervisor::HAS_SHIM
}

/// The failure's target comes first.
fn describe(subject: &Subject) -> Result<RunInfo> {
    let (run, failure) = (&subject.run, &subject.failure);
    let config = &failure.ticket.config;
    let unknown = || BadInput(format!("run.json does not describe the target {}", config.target));
    let own = run.target(&config.target).ok_or_else(unknown)?;
    inner_run::unchanged_targets(run, config)?;

    let planned = &run.plan.settings;
    let enough = Duration::try_from_secs_f64(failure.wall_s * WINDOW_FACTOR).ok();
    // A trial that froze the machine has no age.
    let enough = enough.filter(|age| !age.is_zero()).unwrap_or(Duration::MAX);
    let duration = planned.duration.min(Duration::from_secs(enough.as_secs()).max(SHORTEST_WINDOW));
    let plan = Plan {
        purpose: Purpose::Diagnosis { trial: failure.ticket.id },
        settings: Settings { duration, trace: false, interval: None, ..planned.clone() },
        ..Plan::default()
    };
    let mut targets = match subject.is_generated {
        true => runner::targets_for_generated(run, own)?,
        false if config.is_application() => runner::targets_for_application(run, own)?,
        false => runner::with_other_targets(run, own)?,
    };
    if has_shim_controls(run, failure) {
        targets.extend(runner::checker(run, &targets)?);
    }
    inner_run::describe(run, config, plan, targets)
}

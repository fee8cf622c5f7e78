//! `RUN/diagnosis/`: a run of its own, inside the run that it explains.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::journal::{self, Folder};
use crate::kinds::{self, Subject, inner_run};
use crate::model::{BadInput, Legality, Perturb, Plan, Purpose, RunInfo, Settings, Trial};
use crate::scenarios::Scenario;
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

/// What a diagnosis is of: a trial, under a perturbation.
type Key = (u32, Perturb);

fn key_of(dir: &Path) -> Option<Key> {
    let info = journal::read_info(dir).ok()?;
    let perturb = info.plan.groups.first()?.series.first()?.perturbation();
    Some((kinds::of(&info).explained_trial()?, perturb))
}

/// That of the diagnosis which is `dir` or is the current one within it, if it is of this trial.
pub fn perturbation(dir: &Path, trial: u32) -> Option<Perturb> {
    let (diagnosed, perturb) = key_of(dir).or_else(|| key_of(&dir.join(NAME)))?;
    (diagnosed == trial).then_some(perturb)
}

/// Opens or starts the diagnosis of `subject`. Any other moves aside, and is kept.
pub fn open(
    run: &Folder,
    subject: &Subject,
    replay: Option<&Scenario>,
    note: &dyn Fn(&str),
) -> Result<Folder> {
    let key = (subject.failure.ticket.id, subject.failure.ticket.config.perturbation());
    let dir = run.path().join(NAME);
    let aside = |(trial, perturb): Key| {
        let own = run.run().trials.iter().find(|it| it.ticket.id == trial);
        let is_changed = own.is_some_and(|own| own.ticket.config.perturbation() != perturb);
        let end = if is_changed { format!("-perturb-{perturb}") } else { String::new() };
        run.path().join(format!("{NAME}-trial-{trial}{end}"))
    };
    inner_run::ensure_no_link(&dir)?;
    inner_run::ensure_no_link(&aside(key))?;
    let begun = [dir.clone(), aside(key)].into_iter().find(|dir| key_of(dir) == Some(key));

    // Whatever can be refused is refused before anything moves.
    let described = match &begun {
        Some(begun) => inner_run::ensure_resumable(begun, run).map(|()| None)?,
        None => {
            let mut info = describe(subject)?;
            info.scenarios.extend(replay.map(|replay| (replay.name.clone(), replay.info.clone())));
            Some(info)
        }
    };
    if let Some(other) = key_of(&dir).filter(|&other| other != key) {
        inner_run::rename(&dir, &aside(other))?;
        note(&format!("the diagnosis of trial {} is now in {}", other.0, aside(other).display()));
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
        settings: Settings {
            duration,
            trace: false,
            interval: None,
            recording_bytes: None,
            ..planned.clone()
        },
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

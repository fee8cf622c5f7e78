//! A run of its own, in a folder within the run that it explains.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::journal::{self, Folder};
use crate::model::{BadInput, Config, Plan, RunInfo, SeriesGroup, Target};
use crate::{files, runner, scenarios};

pub fn ensure_no_link(dir: &Path) -> Result<()> {
    let problem = format!("{} is a link, and may leave the run; move it away", dir.display());
    anyhow::ensure!(!dir.is_symlink(), BadInput(problem));
    Ok(())
}

/// For one that has begun in `dir`, within `outer`.
pub fn ensure_resumable(dir: &Path, outer: &Folder) -> Result<()> {
    let info = &journal::read_info(dir)?;
    runner::ensure_runnable(info, outer.path())?;
    runner::ensure_unchanged(info)
}

/// Those that `config` runs on. Refuses a driver that has changed since `outer` began.
pub fn unchanged_targets(outer: &RunInfo, config: &Config) -> Result<Vec<Target>> {
    let mut targets = outer.targets.clone();
    targets.retain(|target| config.and_groups().any(|part| part.target == target.label));
    runner::ensure_same_drivers(&RunInfo { targets: targets.clone(), ..outer.clone() })?;
    Ok(targets)
}

/// `run.json` for a search that starts from `config`, which replaces the plan's series.
pub fn describe(
    outer: &RunInfo,
    config: &Config,
    plan: Plan,
    targets: Vec<Target>,
) -> Result<RunInfo> {
    let groups = vec![SeriesGroup { series: vec![config.series()], thread_counts: Vec::new() }];
    let scenarios = config.and_groups().map(|part| scenarios::of_run(outer, &part.scenario));
    let scenarios = scenarios.collect::<Result<Vec<_>, _>>()?;
    let info = runner::describe(Plan { groups, ..plan }, &scenarios, targets, outer.loader.clone());
    Ok(RunInfo { job: outer.job.clone(), ..info })
}

/// `what` is "diagnosis of speed", for the error if something else is in the way.
pub fn create(dir: &Path, info: RunInfo, what: &str) -> Result<Folder> {
    let in_the_way = format!("{} holds no {what}; move it away", dir.display());
    Folder::ensure_free(dir).map_err(|_| BadInput(in_the_way))?;
    runner::create(dir, info)
}

/// Replaces nothing.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    let (old, new) = (from.display(), to.display());
    if files::is_taken(to) {
        bail!(BadInput(format!("{old} must move to {new}, which exists; move one of them away")));
    }
    std::fs::rename(from, to).with_context(|| format!("cannot move {old} to {new}"))
}

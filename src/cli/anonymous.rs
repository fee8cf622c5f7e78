//! `--anonymous-copy`, for a run and for a comparison.

use std::path::{Path, PathBuf};
use std::slice;

use anyhow::Result;

use super::console::OutputArgs;
use crate::compare::{self, ComparisonReport};
use crate::files::Dir;
use crate::journal::{self, Boot, Folder};
use crate::kinds::{self, Saved, speed};
use crate::model::{BadInput, Judging, Run};
use crate::report::Look;
use crate::report::anonymous::{self, Anonymiser};

#[derive(clap::Args)]
pub struct AnonymousArgs {
    /// Also write a copy without host names, user names, paths and kernel source, in a new folder
    #[arg(long = "anonymous-copy", value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl AnonymousArgs {
    pub fn is_asked(&self) -> bool {
        self.dir.is_some()
    }

    /// Nothing that is there already may go out with the copy.
    pub fn ensure_place(&self) -> Result<()> {
        let is_used = |dir: &&Path| dir.read_dir().map_or(dir.exists(), |all| all.count() > 0);
        if let Some(dir) = self.dir.as_deref().filter(is_used) {
            let dir = dir.display();
            let text = format!("{dir} is not an empty folder; choose another --anonymous-copy");
            return Err(BadInput(text).into());
        }
        Ok(())
    }

    /// Says where the copy is, once it is written.
    pub fn announce(&self, output: OutputArgs) {
        if let Some(dir) = &self.dir {
            output.note(&format!("anonymous copy: {}", dir.display()));
        }
    }

    /// A copy of the run, with one of its diagnosis of speed inside.
    pub fn write_run(&self, original: &Run, path: &Path, look: &Look) -> Result<()> {
        let Some(dir) = &self.dir else { return Ok(()) };
        let (mut runs, mut places) = (vec![original.clone()], vec![(path.into(), dir.clone())]);
        if let Some(inner) = speed::folder_in(path) {
            runs.push(journal::read(&inner)?);
            places.push((inner, dir.join(speed::FOLDER)));
        }
        let anonymiser = &Anonymiser::new(&runs);
        let copies = anonymiser.copies()?;
        runs.iter().zip(&copies).zip(&places).try_for_each(|((original, run), (path, dir))| {
            let sides = &look.sides_of_copies(slice::from_ref(original), slice::from_ref(run));
            write_copy(Saved { run, sides, original, path }, anonymiser, dir, look)
        })
    }

    pub fn write_comparison(&self, runs: &[Run], judging: Judging, look: &Look) -> Result<()> {
        let Some(dir) = &self.dir else { return Ok(()) };
        let copies = Anonymiser::new(runs).copies()?;
        let sides = &look.sides_of_copies(runs, &copies);
        let report = compare::compare(sides, judging).map(|all| ComparisonReport::new(sides, all));
        report.map_or(Ok(()), |report| report.write(&Dir::open(dir)?, look))
    }
}

/// A run folder with the record, the logs and all that derives from them.
fn write_copy(saved: Saved, anonymiser: &Anonymiser, dir: &Path, look: &Look) -> Result<()> {
    let Saved { run: copy, original, path, .. } = saved;
    let boot = Boot { host: copy.info.machine.host.clone(), boot_id: None };
    let mut folder = Folder::create(dir, copy.info.clone(), boot)?;
    copy.intervals.iter().try_for_each(|interval| folder.add_interval(interval.clone()))?;
    copy.trials.iter().try_for_each(|trial| folder.end(trial.clone()))?;
    let trials = original.trials.iter();
    for trial in trials.filter(|trial| !anonymous::runs_own_kernel(&original.info, trial)) {
        if let Some(log) = journal::read_log(path, trial.ticket.id) {
            folder.save_log(trial.ticket.id, &anonymiser.prose(&log))?;
        }
    }
    copy.checkpoint.iter().try_for_each(|state| folder.save_checkpoint(state))?;
    let kind = kinds::of(&copy.info);
    kind.write_tables(copy, folder.dir())?;
    kind.results(saved)?.write(folder.dir(), look)
}

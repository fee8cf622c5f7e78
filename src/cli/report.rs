//! `clstress report`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Exit;
use super::anonymous::AnonymousArgs;
use super::console::{self, OutputArgs};
use super::execute::Presenter;
use super::junit::JunitArgs;
use super::look::LookArgs;
use crate::journal::Folder;
use crate::kinds::{Saved, speed};
use crate::{files, journal, kinds, runner};

#[derive(clap::Args)]
pub struct Args {
    /// A run folder
    run: PathBuf,

    #[command(flatten)]
    anonymous: AnonymousArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    junit: JunitArgs,

    #[command(flatten)]
    look: LookArgs,
}

pub fn main(args: &Args) -> Result<Exit> {
    args.anonymous.ensure_place()?;
    let only_copies = args.anonymous.is_asked() && !files::is_writable(&args.run);
    let folder = (!only_copies).then(|| runner::open(&args.run)).transpose()?;
    let run = match &folder {
        Some(folder) => folder.run(),
        None => &journal::read(&args.run)?,
    };
    let dir = folder.as_ref().map(Folder::dir);
    let presenter = Presenter { output: args.output, junit: &args.junit, look: args.look.look() };
    presenter.look.check(std::slice::from_ref(run))?;
    if let Some(damage) = folder.as_ref().and_then(Folder::damage) {
        console::warn(&format!("{damage}, and is left out"));
    }
    dir.iter().try_for_each(|dir| kinds::of(&run.info).write_tables(run, dir))?;
    args.anonymous.write_run(run, &args.run, &presenter.look)?;
    let presented = presenter.present(run, &args.run, dir)?;
    let inner = dir.and(speed::folder_in(&args.run));
    let exit = presented.exit.despite(inner.map(|inner| rewrite(&inner, &presenter)));
    args.anonymous.announce(presenter.output);
    let Some(note) = presented.unfinished else { return Ok(exit) };
    console::note(&note);
    Ok(Exit::Interrupted)
}

/// The files of a run within the run.
fn rewrite(path: &Path, Presenter { output, look, .. }: &Presenter) -> Result<()> {
    let folder = runner::open(path)?;
    let (run, kind) = (folder.run(), kinds::of(&folder.run().info));
    kind.write_tables(run, folder.dir())?;
    let sides = &look.sides(std::slice::from_ref(run));
    let results = kind.results(Saved { run, sides, original: run, path })?;
    output.write(Some(folder.dir()), |dir| results.write(dir, look))
}

//! `clstress report`.

use std::path::PathBuf;

use anyhow::Result;

use super::anonymous::AnonymousArgs;
use super::console::{self, OutputArgs};
use super::junit::JunitArgs;
use super::look::LookArgs;
use super::{Exit, explore, sweep};
use crate::explore::State;
use crate::model::units::count;
use crate::record::Folder;
use crate::report::Tables;
use crate::{files, plan, record, runner, tune};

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
        None => &record::read(&args.run)?,
    };
    let dir = folder.as_ref().map(Folder::dir);
    let look = &args.look.look();
    look.check(std::slice::from_ref(run))?;
    if let Some(damage) = folder.as_ref().and_then(Folder::damage) {
        console::warn(&format!("{damage}, and is left out"));
    }
    if crate::explore::plan_of(&run.info).is_some() {
        args.junit.refuse_for("an exploration")?;
        args.anonymous.refuse_for("an exploration, whose bug reports already name nobody")?;
        let folder = folder.as_ref().expect("only a copy is made without it");
        let exit = explore::present(folder, args.output, look)?;
        return Ok(if State::read(folder)?.is_finished() { exit } else { Exit::Interrupted });
    }
    dir.iter().try_for_each(|dir| Tables { dir, run }.write())?;
    let tuned = tune::Report::open(run, &args.run);
    args.anonymous.write_run(run, tuned.as_ref(), &args.run, look)?;
    let presented = sweep::present(run, tuned.as_ref(), dir, args.output, look);
    let written = sweep::or_trouble(args.junit.write(run));
    if let missing @ 1.. = plan::missing_trials(run) {
        let (missing, resume) = (count(missing, "trial"), sweep::how_to_resume(&args.run));
        console::note(&format!("unfinished, with {missing} missing; {resume}"));
        return Ok(Exit::Interrupted);
    }
    if tuned.is_some_and(|tuned| tuned.is_unfinished()) {
        console::note(&format!("unfinished; {}", sweep::how_to_resume(&args.run)));
        return Ok(Exit::Interrupted);
    }
    Ok(presented.min(written).min(Exit::of(run)))
}

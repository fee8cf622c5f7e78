//! `clstress report`.

use std::path::PathBuf;

use anyhow::Result;

use super::anonymous::AnonymousArgs;
use super::console::{self, OutputArgs};
use super::junit::JunitArgs;
use super::look::LookArgs;
use super::{Exit, explore, sweep};
use crate::explore::Ledger;
use crate::model::units::count;
use crate::plan::Planner;
use crate::report::Tables;
use crate::tune::Tuner;
use crate::{plan, runner};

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
    let folder = runner::open(&args.run)?;
    let look = &args.look.look();
    look.check(std::slice::from_ref(folder.run()))?;
    if let Some(damage) = folder.damage() {
        console::warn(&format!("{damage}, and is left out"));
    }
    if crate::explore::plan_of(&folder.run().info).is_some() {
        args.junit.refuse_for("an exploration")?;
        args.anonymous.refuse_for("an exploration, whose bug reports already name nobody")?;
        let exit = explore::present(&folder, args.output, look)?;
        return Ok(if Ledger::read(&folder)?.is_finished() { exit } else { Exit::Interrupted });
    }
    Tables { dir: folder.dir(), run: folder.run() }.write()?;
    args.anonymous.write_run(&folder, look)?;
    let presented = sweep::present(&folder, args.output, look);
    let written = sweep::or_trouble(args.junit.write(folder.run()));
    if let missing @ 1.. = plan::missing_trials(folder.run()) {
        let (missing, resume) = (count(missing, "trial"), sweep::how_to_resume(&folder));
        console::note(&format!("unfinished, with {missing} missing; {resume}"));
        return Ok(Exit::Interrupted);
    }
    if Tuner::of_run(folder.run()).is_some_and(|mut tuner| tuner.next().is_some()) {
        console::note(&format!("unfinished; {}", sweep::how_to_resume(&folder)));
        return Ok(Exit::Interrupted);
    }
    Ok(presented.min(written).min(Exit::of(folder.run())))
}

//! `clstress resume`.

use std::path::PathBuf;

use anyhow::Result;

use super::console::{self, OutputArgs};
use super::junit::JunitArgs;
use super::look::LookArgs;
use super::{Exit, diagnose, explore, sweep};
use crate::model::Status;
use crate::{record, report, runner, supervisor};

#[derive(clap::Args)]
pub struct Args {
    /// A run folder
    run: PathBuf,

    /// Run again the trials during which the machine went down
    #[arg(long)]
    retry_lost: bool,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    junit: JunitArgs,

    #[command(flatten)]
    look: LookArgs,
}

pub fn main(args: &Args) -> Result<Exit> {
    if crate::diagnose::is_diagnosis(&args.run) {
        return diagnose::main(&diagnose::Args::resuming(&args.run, args.retry_lost, args.output));
    }
    supervisor::catch_interrupts()?;
    let mut folder = runner::open(&args.run)?;
    let look = &args.look.look();
    look.check(std::slice::from_ref(folder.run()))?;
    let info = &folder.run().info;
    runner::ensure_runnable(info, folder.path())?;
    runner::ensure_same_drivers(info)?;
    for difference in runner::differences(info) {
        console::warn(&difference);
    }
    if crate::explore::plan_of(info).is_some() {
        args.junit.refuse_for("an exploration")?;
        return explore::complete(&mut folder, args.retry_lost, args.output, look);
    }
    let mut statuses = folder.run().trials.iter().map(|trial| trial.outcome.status);
    if args.retry_lost && !statuses.any(|status| status == Status::Lost) {
        console::warn("--retry-lost does nothing here: no trial was lost");
    }
    let damage = folder.damage();
    folder.repair()?;
    if let Some(damage) = damage {
        console::warn(&format!("{damage}, and has moved to {}", record::DROPPED));
    }
    args.output.note(&report::introduction(&folder.run().info));
    args.output.note(&sweep::outlook(folder.run()));
    let exit = sweep::complete(&mut folder, args.retry_lost, args.output, look);
    Ok(exit.min(sweep::or_trouble(args.junit.write(folder.run()))))
}

//! `clstress resume`.

use std::path::PathBuf;

use anyhow::Result;

use super::console::{self, OutputArgs};
use super::execute::Presenter;
use super::junit::JunitArgs;
use super::look::LookArgs;
use super::{Exit, diagnose};
use crate::{journal, kinds, runner, supervisor};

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
    if crate::kinds::diagnose::is_diagnosis(&args.run) {
        return diagnose::main(&diagnose::Args::resuming(&args.run, args.retry_lost, args.output));
    }
    supervisor::catch_interrupts()?;
    let mut folder = runner::open(&args.run)?;
    let presenter = Presenter { output: args.output, junit: &args.junit, look: args.look.look() };
    presenter.look.check(std::slice::from_ref(folder.run()))?;
    let info = &folder.run().info;
    runner::ensure_runnable(info, folder.path())?;
    runner::ensure_same_drivers(info)?;
    for difference in runner::differences(info) {
        console::warn(&difference);
    }
    if args.retry_lost && !kinds::of(info).has_lost_trials(folder.run()) {
        console::warn("--retry-lost does nothing here: no trial was lost");
    }
    let damage = folder.damage();
    folder.repair()?;
    if let Some(damage) = damage {
        console::warn(&format!("{damage}, and has moved to {}", journal::DROPPED));
    }
    presenter.introduce(folder.run())?;
    presenter.complete(&mut folder, args.retry_lost)
}

//! `clstress resume`.

use std::path::PathBuf;

use anyhow::Result;

use super::console::{self, OutputArgs};
use super::look::LookArgs;
use super::{Exit, diagnose, sweep};
use crate::{report, runner, supervisor};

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
    look: LookArgs,
}

pub fn main(args: &Args) -> Result<Exit> {
    if runner::is_diagnosis(&args.run) {
        return diagnose::main(&diagnose::Args::resuming(&args.run, args.retry_lost, args.output));
    }
    supervisor::catch_interrupts()?;
    let mut folder = runner::open(&args.run)?;
    let look = &args.look.look();
    look.check(std::slice::from_ref(folder.run()))?;
    let info = &folder.run().info;
    runner::ensure_same_drivers(info)?;
    for difference in runner::differences(info) {
        console::note(&format!("warning: {difference}"));
    }
    args.output.note(&report::introduction(info));
    Ok(sweep::complete(&mut folder, args.retry_lost, args.output, look))
}

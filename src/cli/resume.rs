//! `clstress resume`.

use std::path::PathBuf;

use anyhow::Result;

use super::console::{self, OutputArgs};
use super::execute::Presenter;
use super::junit::JunitArgs;
use super::look::LookArgs;
use super::variables::VariableArgs;
use super::{Exit, diagnose};
use crate::kinds::Explain;
use crate::runner::Options;
use crate::{journal, kinds, runner, supervisor};

#[derive(clap::Args)]
pub struct Args {
    /// A run folder
    run: PathBuf,

    /// Run again the trials during which the machine went down
    #[arg(long)]
    retry_lost: bool,

    #[command(flatten)]
    variables: VariableArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    junit: JunitArgs,

    #[command(flatten)]
    look: LookArgs,
}

pub fn main(args: &Args) -> Result<Exit> {
    let Args { ref run, retry_lost, output, .. } = *args;
    args.variables.apply();
    supervisor::catch_interrupts()?;
    let kind = kinds::of(&journal::read_info(run)?);
    let (options, note) = (Options { quiet: output.quiet }, &|text: &str| output.note(text));
    if let Some(found) = kind.resume_in_parent(&Explain { dir: run, retry_lost, options, note }) {
        return diagnose::print(found?, output);
    }
    let mut folder = runner::open(run)?;
    let presenter = Presenter { output, junit: &args.junit, look: args.look.look() };
    presenter.look.check(std::slice::from_ref(folder.run()))?;
    let info = &folder.run().info;
    runner::ensure_runnable(info, folder.path())?;
    runner::ensure_unchanged(info)?;
    for difference in runner::differences(info) {
        console::warn(&difference);
    }
    if retry_lost && !kind.has_lost_trials(folder.run()) {
        console::warn("--retry-lost does nothing here: no trial was lost");
    }
    let damage = folder.damage();
    folder.repair()?;
    if let Some(damage) = damage {
        console::warn(&format!("{damage}, and has moved to {}", journal::DROPPED));
    }
    presenter.introduce(folder.run())?;
    presenter.complete(&mut folder, retry_lost)
}

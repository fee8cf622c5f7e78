//! `clstress report`.

use std::path::PathBuf;

use anyhow::Result;

use super::console::OutputArgs;
use super::look::LookArgs;
use super::{Exit, sweep};
use crate::report::Tables;
use crate::runner;

#[derive(clap::Args)]
pub struct Args {
    /// A run folder
    run: PathBuf,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    look: LookArgs,
}

pub fn main(args: &Args) -> Result<Exit> {
    let folder = runner::open(&args.run)?;
    let look = &args.look.look();
    look.check(std::slice::from_ref(folder.run()))?;
    Tables::create(folder.dir(), folder.run())?;
    Ok(sweep::present(&folder, args.output, look).min(Exit::of(folder.run())))
}

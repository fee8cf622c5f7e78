//! `clstress check`: a sweep over every scenario, with short windows.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Exit;
use super::sweep::SweepArgs;
use crate::model::{BadInput, Purpose};
use crate::report;

#[derive(clap::Args)]
#[command(mut_arg("scenario", |flag| flag.default_value("all")))]
#[command(mut_arg("threads", |flag| flag.default_value("1,2,4,16")))]
#[command(mut_arg("mem", |flag| flag.default_value("16KiB")))]
#[command(mut_arg("duration", |flag| flag.default_value("400ms")))]
pub struct Args {
    #[command(flatten)]
    sweep: SweepArgs,

    /// Also write the health card as JUnit XML, for a driver's CI
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    junit: Option<PathBuf>,
}

pub fn main(args: Args) -> Result<Exit> {
    if let Some(path) = args.junit.as_ref().filter(|path| path.is_dir()) {
        bail!(BadInput(format!("--junit takes a file, and {} is a folder", path.display())));
    }
    let info = args.sweep.prepare(Purpose::Check)?;
    args.sweep.start(info, |run| {
        args.junit.iter().try_for_each(|path| report::write_junit(path, run))?;
        Ok(Exit::Success)
    })
}

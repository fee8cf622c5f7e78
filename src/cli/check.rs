//! `clstress check`: a sweep over every scenario, with short windows.

use anyhow::Result;

use super::Exit;
use super::sweep::SweepArgs;
use crate::model::Purpose;

#[derive(clap::Args)]
#[command(mut_arg("scenario", |flag| flag.default_value("all")))]
#[command(mut_arg("threads", |flag| flag.default_value("1,2,4,16")))]
#[command(mut_arg("mem", |flag| flag.default_value("16KiB")))]
#[command(mut_arg("duration", |flag| flag.default_value("400ms")))]
pub struct Args {
    #[command(flatten)]
    sweep: SweepArgs,
}

pub fn main(args: Args) -> Result<Exit> {
    let info = args.sweep.prepare(Purpose::Check)?;
    args.sweep.start(info, |_| Ok(Exit::Success))
}

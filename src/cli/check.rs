//! `clstress check`: a sweep over every scenario, with short windows.

use anyhow::Result;

use super::Exit;
use super::expect::ExpectArgs;
use super::junit::JunitArgs;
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

    #[command(flatten)]
    expect: ExpectArgs,

    #[command(flatten)]
    junit: JunitArgs,
}

pub fn main(args: Args) -> Result<Exit> {
    let mut info = args.sweep.prepare(Purpose::Check)?;
    args.expect.add_to(&mut info)?;
    args.sweep.start(info, &args.junit)
}

//! `clstress run`.

use anyhow::Result;

use super::Exit;
use super::sweep::SweepArgs;
use crate::model::Purpose;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sweep: SweepArgs,
}

pub fn main(args: Args) -> Result<Exit> {
    let info = args.sweep.prepare(Purpose::Sweep)?;
    args.sweep.start(info, |_| Ok(Exit::Success))
}

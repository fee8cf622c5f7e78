//! `clstress run`.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Exit;
use super::bisect::BisectArgs;
use super::expect::ExpectArgs;
use super::gate::GateArgs;
use super::junit::JunitArgs;
use super::sweep::SweepArgs;
use crate::model::{BadInput, Purpose};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sweep: SweepArgs,

    /// Groups of threads that do different work, side by side, from a TOML file whose keys take the axes' place
    #[arg(long, value_name = "FILE", help_heading = "Trials")]
    job: Option<PathBuf>,

    #[command(flatten)]
    expect: ExpectArgs,

    #[command(flatten)]
    junit: JunitArgs,

    #[command(flatten)]
    pub bisect: BisectArgs,

    #[command(flatten)]
    gate: GateArgs,
}

pub fn main(args: Args) -> Result<Exit> {
    let mut info = match &args.job {
        Some(path) => args.sweep.prepare_job(path, |_| Ok(()))?,
        None => args.sweep.prepare(Purpose::Sweep)?,
    };
    info.plan.judging = args.gate.judging();
    if info.plan.judging.gate && info.targets.len() < 2 {
        let example = "--driver old=A.icd --driver new=B.icd --repeat 20";
        bail!(BadInput(format!("--fail-on-regression needs two targets; for example {example}")));
    }
    args.expect.add_to(&mut info)?;
    args.sweep.start(info, &args.junit)
}

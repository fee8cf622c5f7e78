//! `clstress trend`.

use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use crate::record;

#[derive(clap::Args)]
pub struct Args {
    /// Run folders or results.csv files
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
}

pub fn main(args: &Args) -> Result<Exit> {
    record::read_inputs(&args.runs)?;
    anyhow::bail!("trend is not available in this build")
}

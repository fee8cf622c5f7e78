//! `clstress trend`.

use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use super::console::OutputArgs;
use super::gate::GateArgs;
use super::look::LookArgs;
use crate::compare::trend::{self, TrendReport};

#[derive(clap::Args)]
#[command(mut_arg("fail_on_regression", |arg| arg.help(
    "Exit with 1 if a target's newest run broke or is slower than its history, and with 4 if that is in doubt"
)))]
pub struct Args {
    /// Run folders, results.csv files, or folders that hold them, in any order
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,

    /// Also write changes.csv, charts and a page, in a new folder or over an earlier trend
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    #[command(flatten)]
    gate: GateArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    look: LookArgs,
}

pub fn main(args: &Args) -> Result<Exit> {
    args.out.as_deref().map(TrendReport::ensure_place).transpose()?;
    let runs = super::inputs::with_speeds(&args.runs, "trend")?;
    let look = &args.look.look();
    let sides = trend::in_order(&runs, look)?;
    let report = TrendReport::new(&sides, args.gate.judging());
    let printed = args.output.print(|| report.json(), || report.summary());
    let written = args.output.write_out(args.out.as_deref(), |dir| report.write(dir, look));
    Ok(Exit::of_gate(report.gate()).despite([printed, written]))
}

//! `clstress compare`.

use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use super::anonymous::AnonymousArgs;
use super::console::OutputArgs;
use super::gate::GateArgs;
use super::look::LookArgs;
use crate::compare::{self, ComparisonReport};
use crate::model::BadInput;

#[derive(clap::Args)]
pub struct Args {
    /// Run folders, results.csv files, or folders that hold them. The first target of the first is the reference
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,

    /// Also write comparison.csv, charts and a page, in a new folder or over an earlier comparison
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    #[command(flatten)]
    anonymous: AnonymousArgs,

    /// Print every ratio, failure and difference, and not only one screen
    #[arg(long)]
    details: bool,

    #[command(flatten)]
    gate: GateArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    look: LookArgs,
}

pub fn main(args: &Args) -> Result<Exit> {
    args.out.as_deref().map(ComparisonReport::ensure_place).transpose()?;
    args.anonymous.ensure_place()?;
    let runs = &super::inputs::with_speeds(&args.runs, "compare")?;
    let look = &args.look.look();
    let sides = &look.checked_sides(runs)?;
    let comparison = compare::compare(sides, args.gate.judging()).ok_or_else(|| {
        BadInput("there is only one target; give a second run, or a run with several".into())
    })?;
    let compared = ComparisonReport::new(sides, comparison);
    let text = || if args.details { compared.details() } else { compared.summary() };
    let printed = args.output.print(|| compared.json(), text);
    let written = args.output.write_out(args.out.as_deref(), |dir| compared.write(dir, look));
    let copied = args.anonymous.write_comparison(runs, args.gate.judging(), look);
    let copied = copied.inspect(|()| args.anonymous.announce(args.output));
    Ok(Exit::of_gate(compared.gate()).despite([printed, written, copied]))
}

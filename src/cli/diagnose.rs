//! `clstress diagnose`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::console::OutputArgs;
use super::execute::Presenter;
use super::junit::JunitArgs;
use super::variables::VariableArgs;
use super::{Exit, parse};
use crate::kinds::diagnose::diagnose;
use crate::kinds::speed;
use crate::kinds::{Explain, Explanation, Wanted};
use crate::model::Perturb;
use crate::report::Look;
use crate::runner::Options;
use crate::supervisor;

#[derive(clap::Args)]
pub struct Args {
    /// A run folder; the results go to RUN/diagnosis, or to RUN/speed
    run: PathBuf,

    /// Explain what keeps the threads from scaling, instead of a failure
    #[arg(long, conflicts_with = "fault")]
    speed: bool,

    /// With --speed, the series that has these values: 20MiB,pinned or queue=shared [default: the one that scales worst]
    #[arg(long, value_name = "VALUES", value_delimiter = ',', requires = "speed")]
    series: Vec<String>,

    /// The failure to explain, a trial_id from results.csv; with --speed, a trial that passed [default: the smallest of the most severe]
    #[arg(long, value_name = "ID")]
    trial: Option<u32>,

    /// In a run of `explore`, the fault to explain, a name from faults.csv [default: the most severe]
    #[arg(long, value_name = "NAME", conflicts_with = "trial")]
    fault: Option<String>,

    /// The total time for this diagnosis, including earlier commands [default: 5m, 1m with --speed, or as before]
    #[arg(long, value_name = "TIME", value_parser = parse::duration)]
    budget: Option<Duration>,

    /// Also run the trials during which the machine went down
    #[arg(long)]
    retry_lost: bool,

    /// Make a rare failure frequent: poison freed heap memory, delay threads at the driver's locks, or both [default: as the trial did, or as before]
    #[arg(long, value_name = "WORD", value_parser = parse::word::<Perturb>(), conflicts_with = "speed")]
    perturb: Option<Perturb>,

    #[command(flatten)]
    variables: VariableArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn main(args: &Args) -> Result<Exit> {
    let Args { ref run, trial, ref fault, budget, retry_lost, output, .. } = *args;
    args.variables.apply();
    supervisor::catch_interrupts()?;
    let (options, note) = (Options { quiet: output.quiet }, &|text: &str| output.note(text));
    if args.speed {
        let wanted = speed::Wanted { series: &args.series, trial };
        let mut folder = speed::open(run, wanted, budget, retry_lost, note)?;
        let presenter = Presenter { output, junit: &JunitArgs::default(), look: Look::default() };
        presenter.introduce(folder.run())?;
        return presenter.complete(&mut folder, retry_lost);
    }
    let request = &Explain { dir: run, retry_lost, options, note };
    let wanted = Wanted { trial, fault: fault.as_deref(), perturb: args.perturb };
    print(diagnose(request, wanted, budget)?, output)
}

pub fn print(found: Explanation, output: OutputArgs) -> Result<Exit> {
    output.print(|| &found.json, || found.summary.clone())?;
    Ok(if supervisor::is_interrupted() { Exit::Interrupted } else { found.exit })
}

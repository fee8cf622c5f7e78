//! `clstress explore`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::value_parser;

use super::Exit;
use super::console::OutputArgs;
use super::devices::DriverArgs;
use super::execute::Presenter;
use super::expect::ExpectArgs;
use super::junit::JunitArgs;
use super::look::LookArgs;
use super::parse::{self, List, word};
use crate::journal::Folder;
use crate::kinds::explore::is_offered;
use crate::model::{
    BadInput, DeviceKind, Exploration, Feature, Features, Perturb, Plan, Purpose, Settings, Target,
};
use crate::plan::{self, Choice};
use crate::{runner, supervisor};

/// A build may take this many times `--timeout`.
const BUILD_FACTOR: u32 = 6;
/// For each one with them. Delays slow the search, and most faults need none.
const BATCHES_WITHOUT_DELAYS: usize = 7;
const LISTING_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// The time for the search, shared among the devices
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = parse::duration)]
    budget: Duration,

    /// The seed from which the programs are generated
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,

    /// Each program runs on one of these numbers of threads
    #[arg(long, value_name = "LIST", default_value = "1,2,4,8", value_parser = parse::threads)]
    threads: List,

    /// Features that every program has
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', value_parser = word::<Feature>())]
    with: Vec<Feature>,

    /// Features that no program has
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', value_parser = word::<Feature>())]
    #[arg(hide_possible_values = true)]
    without: Vec<Feature>,

    /// An index from `clstress devices`, gpu, cpu, all, or part of a name [default: the first GPU, else the first device]
    #[arg(long, value_delimiter = ',')]
    device: Vec<String>,

    #[command(flatten)]
    drivers: DriverArgs,

    /// The run folder, new or empty [default: a new one under results/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Stop after this many programs on each device, if the budget lasts
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), help_heading = "Trials")]
    programs: Option<u64>,

    /// How many programs run at once [default: half of the CPUs and at least 4; on a GPU 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=256), help_heading = "Trials")]
    workers: Option<u32>,

    /// A hang is confirmed when no call returns for this long
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = parse::duration, help_heading = "Trials")]
    timeout: Duration,

    /// Poison freed heap memory, delay threads at the driver's locks, or both. Each batch gets one of the list [default: heap, and all in one batch of eight]
    #[arg(long, value_name = "WORDS", value_delimiter = ',', value_parser = word::<Perturb>(), help_heading = "Trials")]
    perturb: Vec<Perturb>,

    /// On a GPU, continue after an error, a crash or a hang
    #[arg(long, help_heading = "Trials")]
    keep_going: bool,

    #[command(flatten)]
    expect: ExpectArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    junit: JunitArgs,

    #[command(flatten)]
    look: LookArgs,
}

impl Args {
    fn exploration(&self, targets: &[Target]) -> Result<Exploration> {
        let with: Features = self.with.iter().flat_map(|feature| feature.lineage()).collect();
        let without: Features = self.without.iter().copied().collect();
        if let Some(both) = with.intersection(&without).next() {
            bail!(BadInput(format!("--with needs {both}, which --without takes away")));
        }
        let mut threads: Vec<_> = self.threads.0.iter().map(|&count| count as u32).collect();
        threads.retain(|&count| count > 1 || !with.contains(&Feature::Threads));
        if threads.is_empty() {
            bail!(BadInput("--with needs several threads; raise --threads".into()));
        }
        for target in targets {
            if let Some(lack) = with.iter().find(|&&it| !is_offered(it, &target.device)) {
                bail!(BadInput(format!("--with needs {lack}, which {} cannot run", target.label)));
            }
        }
        let has_gpu = targets.iter().any(|target| target.device.kind == DeviceKind::Gpu);
        // Much of a worker's time is waiting, above all for a hang, so fewer would leave two CPUs idle.
        let usual = if has_gpu { 1 } else { (num_cpus::get() as u32 / 2).max(4) };
        let Self { budget, programs, keep_going, .. } = *self;
        let workers = self.workers.unwrap_or(usual);
        let mut perturb = self.perturb.clone();
        if perturb.is_empty() && supervisor::HAS_SHIM {
            perturb = [vec![Perturb::Heap; BATCHES_WITHOUT_DELAYS], vec![Perturb::All]].concat();
        }
        Ok(Exploration { budget, programs, threads, with, without, workers, keep_going, perturb })
    }
}

pub fn main(args: &Args) -> Result<Exit> {
    args.out.as_deref().map(Folder::ensure_free).transpose()?;
    let survey = args.drivers.survey(args.timeout.max(LISTING_TIMEOUT))?;
    let choices: Vec<_> = args.device.iter().map(|text| Choice::new(text)).collect();
    let targets = plan::choose(&survey.targets, &choices, !args.drivers.drivers.is_empty())?;
    supervisor::ensure_distinct_drivers(&targets)?;
    let Args { seed, timeout, .. } = *args;
    let plan = Plan {
        purpose: Purpose::Exploration(args.exploration(&targets)?),
        settings: Settings {
            seed,
            timeout,
            build_timeout: BUILD_FACTOR * timeout,
            ..Settings::default()
        },
        ..Plan::default()
    };
    let mut info = runner::describe(plan, &[], targets, survey.loader);
    args.expect.add_to(&mut info)?;
    let presenter = Presenter { output: args.output, junit: &args.junit, look: args.look.look() };
    presenter.start(info, args.out.as_deref())
}

//! `clstress explore`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::value_parser;

use super::console::{self, OutputArgs};
use super::devices::DriverArgs;
use super::expect::ExpectArgs;
use super::look::LookArgs;
use super::parse::{self, List, word};
use super::{Exit, sweep};
use crate::explore::{self, End, Report, State, is_offered};
use crate::model::{
    BadInput, DeviceKind, Exploration, Feature, Features, Plan, Purpose, Run, Settings, Target,
};
use crate::plan::{self, Choice};
use crate::record::Folder;
use crate::report::{self, Look};
use crate::{runner, supervisor};

/// A build may take this many times `--timeout`.
const BUILD_FACTOR: u32 = 6;
const LISTING_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// The time for the search, shared among the devices
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = parse::duration)]
    budget: Duration,

    /// Decides the programs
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

    /// How many programs run at once [default: half of the CPUs and at least 2; on a GPU 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=256), help_heading = "Trials")]
    workers: Option<u32>,

    /// A hang is confirmed when no call returns for this long
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = parse::duration, help_heading = "Trials")]
    timeout: Duration,

    /// On a GPU, go on after a device error or a lost worker
    #[arg(long, help_heading = "Trials")]
    keep_going: bool,

    #[command(flatten)]
    expect: ExpectArgs,

    #[command(flatten)]
    output: OutputArgs,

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
        let usual = if has_gpu { 1 } else { (num_cpus::get() as u32 / 2).max(2) };
        let Self { budget, programs, keep_going, .. } = *self;
        let workers = self.workers.unwrap_or(usual);
        Ok(Exploration { budget, programs, threads, with, without, workers, keep_going })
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
    let look = &args.look.look();
    look.check(&[Run { info: info.clone(), ..Run::default() }])?;
    let dir = args.out.clone().unwrap_or_else(|| ["results", &info.run_id].iter().collect());
    let mut folder = runner::create(&dir, info)?;
    args.output.note(&format!("saving to {}", dir.display()));
    complete(&mut folder, false, args.output, look)
}

/// Explores for what is left of the budget, and reports even on what could not be finished.
pub fn complete(
    folder: &mut Folder,
    retry_lost: bool,
    output: OutputArgs,
    look: &Look,
) -> Result<Exit> {
    for target in &folder.run().info.targets {
        output.note(&format!("device {}: {}", target.label, report::plain(&target.description())));
        if target.device.kind == DeviceKind::Gpu {
            console::warn(&format!(
                "{} is a GPU. Generated programs can reset it, end other programs' work on it, or \
                 freeze the machine: do not explore one that others use, and save your work",
                target.label
            ));
        }
    }
    let explored = explore::explore(folder, retry_lost, output.quiet);
    Ok(present(folder, output, look)?.despite([explored]))
}

pub fn present(folder: &Folder, output: OutputArgs, look: &Look) -> Result<Exit> {
    let state = &State::read(folder)?;
    let report = Report { run: folder.run(), dir: folder.dir(), state };
    let printed = output.print(|| report.json(), || report.summary());
    let written = output.write(Some(folder.dir()), |_| report.write(look));
    let is_stopped = state.searches.iter().any(|search| search.end == Some(End::Device));
    if !state.is_finished() {
        console::note(&format!("unfinished; {}", sweep::how_to_resume(folder.path())));
    }
    let exit = match () {
        () if !state.is_finished() && !is_stopped && supervisor::is_interrupted() => {
            Exit::Interrupted
        }
        () if report.has_new_fault() => Exit::Failure,
        () if is_stopped => Exit::Inconclusive,
        () if state.searches.iter().any(|search| search.programs == 0) => Exit::Trouble,
        () => Exit::Success,
    };
    Ok(exit.despite([printed, written]))
}

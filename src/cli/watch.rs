//! `clstress watch` and `clstress record`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::value_parser;

use super::Exit;
use super::console::OutputArgs;
use super::devices::DriverArgs;
use super::execute::Presenter;
use super::gate::GateArgs;
use super::junit::JunitArgs;
use super::look::LookArgs;
use super::parse::{self, List, word};
use super::settings::AfterFailureArgs;
use crate::journal::Folder;
use crate::model::limits::{MAX_PROCESSES, MAX_RECORDING_BYTES, MAX_TRIALS};
use crate::model::{
    AfterFailure, Application, BadInput, Config, Perturb, Plan, Purpose, SeriesGroup, Settings,
    Target, lists, units,
};
use crate::plan::{self, Choice};
use crate::scenarios::Scenario;
use crate::{runner, supervisor};

#[derive(clap::Args)]
pub struct Args {
    /// How many copies run at once: 4, 1,2,8 or 1..8:x2
    #[arg(long, value_name = "LIST", default_value = "1", value_parser = copies)]
    copies: List,

    #[command(flatten)]
    program: ProgramArgs,

    #[command(flatten)]
    after_failure: AfterFailureArgs,

    #[command(flatten)]
    gate: GateArgs,
}

#[derive(clap::Args)]
#[command(mut_arg("repeat", |flag| flag.help("Run the program up to this many times, until it fails. The recording is of the last run")))]
pub struct RecordArgs {
    /// Stop recording at this size before compression. The program goes on
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = recording_size)]
    max_size: u64,

    #[command(flatten)]
    program: ProgramArgs,
}

#[derive(clap::Args)]
struct ProgramArgs {
    /// The program and its arguments, after --
    #[arg(value_name = "APP", required = true, trailing_var_arg = true)]
    command: Vec<String>,

    /// Make a rare failure frequent: poison freed heap memory, delay threads at their locks, or both
    #[arg(long, value_name = "WORDS", default_value = "off", value_delimiter = ',', value_parser = word::<Perturb>())]
    perturb: Vec<Perturb>,

    /// Run each count of copies this many times on every driver
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u32).range(1..=MAX_TRIALS as i64))]
    repeat: u32,

    /// Report a hang when a thread is in a call, and no call begins or returns for this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse::duration)]
    timeout: Duration,

    /// The timeout for program builds and first launches
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = parse::duration)]
    build_timeout: Duration,

    /// Keep each thread's latest calls in traces/, for Perfetto
    #[arg(long)]
    trace: bool,

    /// The device to name in the results. The program still chooses its own [default: the first GPU, else the first device]
    #[arg(long)]
    device: Option<String>,

    #[command(flatten)]
    drivers: DriverArgs,

    /// The run folder, new or empty [default: a new one under results/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    junit: JunitArgs,

    #[command(flatten)]
    look: LookArgs,
}

fn copies(text: &str) -> Result<List, String> {
    parse::numbers(text, |count| (1..=MAX_PROCESSES).contains(&(count as usize))).ok_or_else(|| {
        format!("expected counts from 1 to {MAX_PROCESSES}; for example 4, 1,2,8 or 1..8:x2")
    })
}

fn recording_size(text: &str) -> Result<u64, String> {
    const SMALLEST: u64 = 64 << 10;
    match lists::size(text)? {
        bytes @ SMALLEST..=MAX_RECORDING_BYTES => Ok(bytes),
        _ => Err(format!(
            "expected {} to {}",
            units::bytes(SMALLEST),
            units::bytes(MAX_RECORDING_BYTES)
        )),
    }
}

pub fn main(args: Args) -> Result<Exit> {
    let mut thread_counts = Vec::from_iter(args.copies.0.iter().map(|&count| count as u32));
    thread_counts.sort_unstable();
    thread_counts.dedup();
    start(args.program, |plan| {
        plan.groups.iter_mut().for_each(|group| group.thread_counts.clone_from(&thread_counts));
        (plan.after_failure, plan.judging) = (args.after_failure.choice(), args.gate.judging());
        if plan.trials() > MAX_TRIALS {
            bail!(BadInput(format!("that is more than {MAX_TRIALS} trials; lower --repeat")));
        } else if plan.judging.gate && plan.groups[0].series.len() < 2 {
            bail!(BadInput(
                "--fail-on-regression needs two drivers; name each with --driver".into()
            ));
        }
        Ok(())
    })
}

pub fn record(args: RecordArgs) -> Result<Exit> {
    start(args.program, |plan| {
        (plan.after_failure, plan.settings.recording_bytes) =
            (AfterFailure::StopRun, Some(args.max_size));
        let why = "a recording is of one driver; give the others to `clstress --replay`";
        anyhow::ensure!(plan.groups[0].series.len() == 1, BadInput(why.into()));
        Ok(())
    })
}

/// `adjust` gets the plan for one copy.
fn start(args: ProgramArgs, adjust: impl FnOnce(&mut Plan) -> Result<()>) -> Result<Exit> {
    supervisor::ensure_watchable(&args.command[0])?;
    args.out.as_deref().map(Folder::ensure_free).transpose()?;
    // The limit is for the program's calls, and may be too short to load every driver.
    let survey = args.drivers.survey(args.timeout.max(Settings::default().timeout))?;
    let choices = Vec::from_iter(args.device.as_deref().map(Choice::new));
    let mut targets = plan::choose(&survey.targets, &choices, !args.drivers.drivers.is_empty())?;
    // Nothing makes the program use a second device of the same drivers.
    targets.dedup_by(|a, b| a.isolated == b.isolated);
    supervisor::ensure_distinct_drivers(&targets)?;
    let folder = std::env::current_dir().context("cannot find the current folder")?;
    let application = Application {
        command: args.command.clone(),
        folder_stamp: Application::stamp_of(&folder.metadata()?),
        folder: folder.to_str().context("the current folder's name is not UTF-8")?.into(),
        loader: survey.loader.clone().context("cannot find the OpenCL loader's file")?.path,
    };
    let scenario = Scenario::of_application(&application.name(), application);
    let mut plan = args.plan(&scenario, &targets);
    adjust(&mut plan)?;
    let mut info = runner::describe(plan, &[scenario], targets, survey.loader);
    // Those who read the command line tell our flags from the program's by the dashes.
    let own_words = info.command.len() - args.command.len();
    if info.command[own_words - 1] != "--" {
        info.command.insert(own_words, "--".into());
    }
    let presenter = Presenter { output: args.output, junit: &args.junit, look: args.look.look() };
    presenter.start(info, args.out.as_deref())
}

impl ProgramArgs {
    fn plan(&self, scenario: &Scenario, targets: &[Target]) -> Plan {
        let on = |target: &Target, perturb| Config {
            perturb,
            target: target.label.clone(),
            scenario: scenario.name.clone(),
            ..Config::default()
        };
        let group = |&perturb| SeriesGroup {
            series: targets.iter().map(|target| on(target, perturb)).collect(),
            thread_counts: vec![1],
        };
        let Self { timeout, build_timeout, trace, .. } = *self;
        Plan {
            purpose: Purpose::Watch,
            groups: BTreeSet::from_iter(&self.perturb).into_iter().map(group).collect(),
            rounds: self.repeat,
            settings: Settings { timeout, build_timeout, trace, ..Settings::default() },
            ..Plan::default()
        }
    }
}

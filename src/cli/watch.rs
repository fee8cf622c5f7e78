//! `clstress watch`.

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
use crate::model::limits::{MAX_PROCESSES, MAX_TRIALS};
use crate::model::{
    Application, BadInput, Config, Perturb, Plan, Purpose, SeriesGroup, Settings, Target,
};
use crate::plan::{self, Choice};
use crate::scenarios::Scenario;
use crate::{runner, supervisor};

#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments, after --
    #[arg(value_name = "APP", required = true, trailing_var_arg = true)]
    command: Vec<String>,

    /// How many copies run at once: 4, 1,2,8 or 1..8:x2
    #[arg(long, value_name = "LIST", default_value = "1", value_parser = copies)]
    copies: List,

    /// Make a rare failure frequent: poison freed heap memory, delay threads at their locks, or both
    #[arg(long, value_name = "WORDS", default_value = "off", value_delimiter = ',', value_parser = word::<Perturb>())]
    perturb: Vec<Perturb>,

    /// Rounds. Each runs every count of copies once on every driver
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u32).range(1..=MAX_TRIALS as i64))]
    repeat: u32,

    /// It is a hang when a thread is in a call, and no call begins or returns for this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse::duration)]
    timeout: Duration,

    /// The same for builds and first launches
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = parse::duration)]
    build_timeout: Duration,

    #[command(flatten)]
    after_failure: AfterFailureArgs,

    /// Keep each thread's latest calls in traces/, for Perfetto
    #[arg(long)]
    trace: bool,

    /// The device that the program will choose, for the record [default: the first GPU, else the first device]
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
    gate: GateArgs,

    #[command(flatten)]
    look: LookArgs,
}

fn copies(text: &str) -> Result<List, String> {
    parse::numbers(text, |count| (1..=MAX_PROCESSES).contains(&(count as usize))).ok_or_else(|| {
        format!("expected counts from 1 to {MAX_PROCESSES}; for example 4, 1,2,8 or 1..8:x2")
    })
}

pub fn main(args: Args) -> Result<Exit> {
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
    let plan = args.plan(&scenario, &targets)?;
    let mut info = runner::describe(plan, &[scenario], targets, survey.loader);
    // Those who read the command line tell our flags from the program's by the dashes.
    let own_words = info.command.len() - args.command.len();
    if info.command[own_words - 1] != "--" {
        info.command.insert(own_words, "--".into());
    }
    let presenter = Presenter { output: args.output, junit: &args.junit, look: args.look.look() };
    presenter.start(info, args.out.as_deref())
}

impl Args {
    fn plan(&self, scenario: &Scenario, targets: &[Target]) -> Result<Plan> {
        let on = |target: &Target, perturb| Config {
            perturb,
            target: target.label.clone(),
            scenario: scenario.name.clone(),
            ..Config::default()
        };
        let mut thread_counts = Vec::from_iter(self.copies.0.iter().map(|&count| count as u32));
        thread_counts.sort_unstable();
        thread_counts.dedup();
        let group = |&perturb| SeriesGroup {
            series: targets.iter().map(|target| on(target, perturb)).collect(),
            thread_counts: thread_counts.clone(),
        };
        let Self { timeout, build_timeout, trace, .. } = *self;
        let plan = Plan {
            purpose: Purpose::Watch,
            groups: BTreeSet::from_iter(&self.perturb).into_iter().map(group).collect(),
            rounds: self.repeat,
            after_failure: self.after_failure.choice(),
            settings: Settings { timeout, build_timeout, trace, ..Settings::default() },
            judging: self.gate.judging(),
            ..Plan::default()
        };
        if plan.trials() > MAX_TRIALS {
            bail!(BadInput(format!("that is more than {MAX_TRIALS} trials; lower --repeat")));
        }
        if plan.judging.gate && targets.len() < 2 {
            bail!(BadInput(
                "--fail-on-regression needs two drivers; name each with --driver".into()
            ));
        }
        Ok(plan)
    }
}

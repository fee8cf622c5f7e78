//! The flags that `run`, `check` and `tune` share, and the plan that they give.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Exit;
use super::axes::AxisArgs;
use super::console::{self, OutputArgs};
use super::devices::DriverArgs;
use super::execute::Presenter;
use super::idle::{self, Given};
use super::job;
use super::junit::JunitArgs;
use super::look::LookArgs;
use super::settings::SettingArgs;
use crate::journal::Folder;
use crate::model::limits::MAX_TRIALS;
use crate::model::{Axis, BadInput, Plan, Purpose, Run, RunInfo, SeriesGroup, Survey, Target};
use crate::plan::{self, Axes, Choice, Job};
use crate::{report, runner};

const GATE_OF_JOB: &str = "give it to `clstress compare RUN`, which compares a job's targets";

#[derive(clap::Args)]
pub struct SweepArgs {
    #[command(flatten)]
    pub given: Given,

    #[command(flatten)]
    pub axes: AxisArgs,

    /// An index from `clstress devices`, gpu, cpu, all, or part of a name [default: the first GPU, else the first device]
    #[arg(long, value_delimiter = ',')]
    device: Vec<String>,

    #[command(flatten)]
    drivers: DriverArgs,

    #[command(flatten)]
    settings: SettingArgs,

    #[command(flatten)]
    output: OutputArgs,

    /// The run folder, new or empty [default: a new one under results/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Print the plan and run nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    look: LookArgs,
}

impl SweepArgs {
    /// Everything that can be wrong with the flags comes out here, before any trial runs.
    pub fn prepare(&self, purpose: Purpose) -> Result<RunInfo> {
        self.prepare_axes(&self.axes.axes()?, purpose)
    }

    pub fn prepare_axes(&self, axes: &Axes, purpose: Purpose) -> Result<RunInfo> {
        // With a stand-in, so that bad axes are named even on a machine with no device.
        axes.groups(&[Target::default()])?;
        let (survey, targets) = self.targets()?;
        let plan = self.plan(purpose, axes.groups(&targets)?)?;
        let info = runner::describe(plan, &axes.scenarios, targets, survey.loader);
        self.warn(&info, &axes.numbers(Axis::Mem));
        Ok(info)
    }

    /// The same for the job in this file, once `edit` has had it.
    pub fn prepare_job(
        &self,
        path: &Path,
        edit: impl FnOnce(&mut Job) -> Result<()>,
    ) -> Result<RunInfo> {
        if let Some(key) = job::keys().find(|&key| key != "device" && self.given.has(key)) {
            bail!(BadInput(format!("with --job, --{key} is a key in the table of each group")));
        }
        let refused = [
            ("cycles", "its groups share one window"),
            ("replay", "a group runs a scenario or a file"),
            ("interval", "a job saves no intervals"),
            ("fail-on-regression", GATE_OF_JOB),
            ("threshold", GATE_OF_JOB),
        ];
        if let Some((flag, why)) = refused.iter().find(|(flag, _)| self.given.has(flag)) {
            bail!(BadInput(format!("--job takes no --{flag}: {why}")));
        }
        let mut job = job::load(path)?;
        self.axes.set.apply(&mut Vec::from_iter(job.groups.iter_mut().map(|it| &mut it.axes)))?;
        edit(&mut job)?;
        let (survey, usual) = self.targets()?;
        let (targets, mixes) = (job.plan(&usual, &survey.targets))
            .map_err(|why| BadInput(format!("{}: {why}", path.display())))?;
        crate::supervisor::ensure_distinct_drivers(&targets)?;
        let mut plan = self.plan(Purpose::Sweep, mixes)?;
        plan.settings.interval = None;
        let info = runner::describe(plan, &job.scenarios(&targets), targets, survey.loader);
        let sizes = job.groups.iter().filter(|group| group.given.contains(&Axis::Mem));
        self.warn(&info, &Vec::from_iter(sizes.flat_map(|group| group.axes.numbers(Axis::Mem))));
        Ok(RunInfo { job: Some(job.file), ..info })
    }

    /// What is installed, and what of it `--device` chooses.
    fn targets(&self) -> Result<(Survey, Vec<Target>)> {
        self.out.as_deref().map(Folder::ensure_free).transpose()?;
        let survey = self.drivers.survey(self.settings.timeout)?;
        let choices: Vec<_> = self.device.iter().map(|text| Choice::new(text)).collect();
        let targets = plan::choose(&survey.targets, &choices, !self.drivers.drivers.is_empty())?;
        crate::supervisor::ensure_distinct_drivers(&targets)?;
        Ok((survey, targets))
    }

    fn plan(&self, purpose: Purpose, groups: Vec<SeriesGroup>) -> Result<Plan> {
        let plan = Plan {
            purpose,
            groups,
            rounds: self.settings.repeat,
            after_failure: self.settings.after_failure(),
            settings: self.settings.settings(),
            ..Plan::default()
        };
        if plan.trials() > MAX_TRIALS {
            bail!(BadInput(format!("that is more than {MAX_TRIALS} trials; lower --repeat")));
        }
        Ok(plan)
    }

    /// `sizes` are those that were asked for.
    fn warn(&self, info: &RunInfo, sizes: &[u64]) {
        let mut warnings = self.given.idle_in(info);
        warnings.extend(idle::raised_interval(self.settings.interval, info));
        warnings.extend(idle::rounded_size(sizes, info));
        warnings.iter().for_each(|warning| console::warn(warning));
    }

    pub fn start(&self, info: RunInfo, junit: &JunitArgs) -> Result<Exit> {
        let presenter = Presenter { output: self.output, junit, look: self.look.look() };
        if !self.dry_run {
            return presenter.start(info, self.out.as_deref());
        }
        let planned = &Run { info, ..Run::default() };
        presenter.introduce(planned)?;
        self.output.print(|| &planned.info, || report::plan(&planned.info))?;
        Ok(Exit::Success)
    }
}

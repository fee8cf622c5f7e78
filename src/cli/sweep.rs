//! What `run`, `check`, `tune` and `resume` have in common: start a planned run, and end it with its report.

use std::path::{Path, PathBuf};
use std::slice;

use anyhow::{Result, bail};

use super::Exit;
use super::axes::AxisArgs;
use super::console::{self, OutputArgs};
use super::devices::DriverArgs;
use super::idle::{self, Given};
use super::job;
use super::look::LookArgs;
use super::settings::SettingArgs;
use crate::analysis::Side;
use crate::compare::RunReport;
use crate::files::Dir;
use crate::model::limits::MAX_TRIALS;
use crate::model::units::count;
use crate::model::{Axis, BadInput, Plan, Purpose, Run, RunInfo, SeriesGroup, Survey, Target};
use crate::plan::{self, Axes, Choice, Job, Sweep, TimeLeft};
use crate::record::Folder;
use crate::report::{self, Look};
use crate::runner::{self, Ending, Options};
use crate::tune;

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
            ("interval", "a job saves no intervals"),
            ("fail-on-regression", "a job's targets get no verdict"),
            ("threshold", "a job's targets get no verdict"),
        ];
        if let Some((flag, why)) = refused.iter().find(|(flag, _)| self.given.has(flag)) {
            bail!(BadInput(format!("--job takes no --{flag}: {why}")));
        }
        let mut job = job::load(path)?;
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

    /// Runs the plan. `then` gets the finished run, and may add to the exit status.
    pub fn start(&self, info: RunInfo, then: impl FnOnce(&Run) -> Result<Exit>) -> Result<Exit> {
        let look = &self.look.look();
        let planned = Run { info: info.clone(), ..Run::default() };
        look.check(slice::from_ref(&planned))?;
        self.output.note(&report::introduction(&info));
        self.output.note(&outlook(&planned));
        if self.dry_run {
            self.output.print(|| &info, || report::plan(&info))?;
            return Ok(Exit::Success);
        }
        let dir = self.out.clone().unwrap_or_else(|| ["results", &info.run_id].iter().collect());
        let mut folder = runner::create(&dir, info)?;
        self.output.note(&format!("saving to {}", dir.display()));
        let exit = complete(&mut folder, false, self.output, look);
        Ok(exit.min(or_trouble(then(folder.run()))))
    }
}

/// "128 trials, which should take about 9m".
pub fn outlook(run: &Run) -> String {
    if let Some(tuning) = tune::plan_of(&run.info.plan) {
        return tune::outlook(tuning);
    }
    let noun = if run.trials.is_empty() { "trial" } else { "more trial" };
    let trials = count(plan::missing_trials(run), noun);
    match TimeLeft::new(run).estimate() {
        Some(wait) => format!("{trials}, which should take about {}", plan::roughly(wait)),
        None => trials,
    }
}

pub fn how_to_resume(run: &Path) -> String {
    format!("`clstress resume {}` goes on", report::quote(&run.to_string_lossy()))
}

/// Runs what is left of the folder's plan, and reports even on a run that could not be finished.
pub fn complete(folder: &mut Folder, retry_lost: bool, output: OutputArgs, look: &Look) -> Exit {
    let (plan, options) = (&folder.run().info.plan.clone(), &Options { quiet: output.quiet });
    let ending = match tune::plan_of(plan) {
        Some(tuning) => tune::complete(folder, tuning, options),
        None => runner::drive(folder, &mut Sweep::new(plan, retry_lost), options),
    };
    let tuned = tune::Report::open(folder.run(), folder.path());
    let presented = present(folder.run(), tuned.as_ref(), Some(folder.dir()), output, look);
    let resume = how_to_resume(folder.path());
    let exit = match ending {
        Ok(Ending::Complete) => Exit::Success,
        Ok(Ending::Interrupted) => {
            console::note(&format!("interrupted; {resume}"));
            Exit::Interrupted
        }
        Err(error) => {
            console::error(&format!("{error:#}\nThe finished trials are saved, and {resume}."));
            Exit::Trouble
        }
    };
    exit.min(presented).min(Exit::of(folder.run()))
}

/// Prints the results, and writes the files that derive from the whole run into `dir`.
pub fn present(
    run: &Run,
    tuned: Option<&tune::Report>,
    dir: Option<&Dir>,
    output: OutputArgs,
    look: &Look,
) -> Exit {
    let sides = look.sides(slice::from_ref(run));
    let results = RunReport::new(run, &sides);
    let printed = match tuned {
        Some(tuned) => output.print(|| tuned.json(), || tuned.summary()),
        None => output.print(|| results.json(), || results.summary()),
    };
    let written = output.write(dir, |dir| write(&results, tuned, &sides, dir, look));
    let verdict = match tuned {
        Some(tuned) if !tuned.recommends() => Exit::Inconclusive,
        _ => Exit::of_gate(results.gate()),
    };
    verdict.despite([printed, written])
}

/// The files that derive from the whole run, with the answer of a search.
pub fn write(
    results: &RunReport,
    tuned: Option<&tune::Report>,
    sides: &[Side],
    dir: &Dir,
    look: &Look,
) -> Result<()> {
    let Some(tuned) = tuned else { return results.write(dir, look) };
    tuned.write(dir)?;
    results.write_tuned(dir, look, tuned.section(), tuned.charts(sides))
}

/// Reports an error without letting it hide a failure that the run has found.
pub fn or_trouble(result: Result<Exit>) -> Exit {
    result.unwrap_or_else(|error| Exit::Success.despite([Err(error)]))
}

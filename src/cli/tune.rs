//! `clstress tune`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

use super::junit::JunitArgs;
use super::sweep::SweepArgs;
use super::{Exit, parse};
use crate::model::{Axis, BadInput, Knob, Purpose, RunInfo, Tuning};
use crate::plan::Job;

#[derive(clap::Args)]
#[command(mut_arg("threads", |flag| flag.default_value("1..16:x2")))]
#[command(mut_arg("depth", |flag| flag.default_value("0,1..8:x2")))]
#[command(mut_arg("context", |flag| flag.default_value("shared,private,process")))]
#[command(mut_arg("order", |flag| flag.default_value("in-order,out-of-order")))]
#[command(mut_arg("host-memory", |flag| flag.default_value("pageable,pinned")))]
#[command(mut_arg("wait", |flag| flag.default_value("event,blocking,finish")))]
#[command(mut_arg("mem", |flag| flag.hide_default_value(true).help("The size per thread to tune for: 20MiB")))]
#[command(mut_arg("duration", |flag| flag.default_value("500ms")))]
#[command(mut_arg("repeat", |flag| flag.hide(true)))]
#[command(mut_arg("keep_going", |flag| flag.hide(true)))]
pub struct Args {
    /// Tune the groups of this job instead of one size. A key with one value stays fixed
    #[arg(long, value_name = "FILE")]
    job: Option<PathBuf>,

    /// The most time that the trials may take
    #[arg(long, value_name = "TIME", default_value = "3m", value_parser = parse::duration)]
    budget: Duration,

    /// Recommend only a setting whose p99 latency is within this. In a job, it applies to the groups that have a rate
    #[arg(long, value_name = "TIME", value_parser = parse::latency)]
    max_p99: Option<Duration>,

    #[command(flatten)]
    sweep: SweepArgs,
}

pub fn main(args: &Args) -> Result<Exit> {
    if let Some(flag) = ["repeat", "keep-going"].iter().find(|flag| args.sweep.given.has(flag)) {
        bail!(BadInput(format!(
            "tune takes no --{flag}: it picks its own trials, within --budget"
        )));
    }
    let (mut info, knobs) = match &args.job {
        Some(path) => args.of_job(path)?,
        None => args.of_size()?,
    };
    // A job's plan also has each paced group alone.
    let plan = &mut info.plan;
    let width = plan.groups.last().map(|last| last.series[0].groups.len());
    plan.groups.retain(|group| Some(group.series[0].groups.len()) == width);
    let ([only], [series]) = (&plan.groups[..], &plan.groups[0].series[..]) else {
        bail!(BadInput("tune takes one device, scenario, size, matrix and rate at a time".into()));
    };
    if knobs.is_empty() {
        bail!(BadInput("every axis is fixed, so there is nothing to tune; give one a list".into()));
    }
    let defaults = series.with_threads(only.thread_counts[0]);
    let Args { budget, max_p99, .. } = *args;
    plan.purpose = Purpose::Tune(Box::new(Tuning { defaults, knobs, budget, max_p99 }));
    plan.rounds = 0;
    args.sweep.start(info, &JunitArgs::default())
}

impl Args {
    fn of_size(&self) -> Result<(RunInfo, Vec<Knob>)> {
        let mut axes = self.sweep.axes.axes()?;
        if !self.sweep.given.has("mem") && axes.scenarios.iter().any(|one| one.has(Axis::Mem)) {
            let ways = "a size, such as --mem 20MiB, or a --job";
            bail!(BadInput(format!("the best setting depends on the work, so give {ways}")));
        }
        let knobs = axes.take_knobs(None)?;
        Ok((self.sweep.prepare_axes(&axes, Purpose::Sweep)?, knobs))
    }

    /// What a group does not name is searched over this command's defaults.
    fn of_job(&self, path: &Path) -> Result<(RunInfo, Vec<Knob>)> {
        let usual = self.sweep.axes.built_in().values;
        let mut knobs = Vec::new();
        let info = self.sweep.prepare_job(path, |job: &mut Job| {
            for (index, group) in job.groups.iter_mut().enumerate() {
                // A rate sets how much a group does, which leaves only how it does it.
                let of_any = [Axis::Context, Axis::HostMemory, Axis::Wait];
                let unpaced = [Axis::Threads, Axis::Depth, Axis::Queue, Axis::Order];
                let unpaced = if group.rates.is_empty() { &unpaced[..] } else { &[] };
                for axis in of_any.iter().chain(unpaced).filter(|axis| !group.given.contains(axis))
                {
                    group.axes.values.insert(*axis, usual[axis].clone());
                }
                knobs.extend(group.axes.take_knobs(Some(index))?);
            }
            Ok(())
        })?;
        Ok((info, knobs))
    }
}

//! `clstress check`: a sweep over every scenario, with short windows.

use anyhow::Result;

use super::Exit;
use super::bisect::BisectArgs;
use super::expect::ExpectArgs;
use super::junit::JunitArgs;
use super::sweep::SweepArgs;
use crate::model::Purpose;
use crate::supervisor::HAS_SHIM;
use crate::{plan, scenarios};

const PERTURB_HELP: &str = "Poison freed heap memory, delay threads at the driver's locks, or both \
                            [default: heap, and then all in one or a few more trials of each series]";

#[derive(clap::Args)]
#[command(mut_arg("scenario", |flag| flag.default_value("all")))]
#[command(mut_arg("threads", |flag| flag.default_value("1,2,4,16")))]
#[command(mut_arg("mem", |flag| flag.default_value("16KiB")))]
#[command(mut_arg("duration", |flag| flag.default_value("400ms")))]
// Only a slow cycle, such as a build, runs so few times in a window.
#[command(mut_arg("min_cycles", |flag| flag.default_value("2")))]
#[command(mut_arg("perturb", |flag| flag.default_value(if HAS_SHIM { "heap" } else { "off" })))]
#[command(mut_arg("perturb", |flag| flag.hide_default_value(true).help(PERTURB_HELP)))]
pub struct Args {
    #[command(flatten)]
    sweep: SweepArgs,

    #[command(flatten)]
    expect: ExpectArgs,

    #[command(flatten)]
    junit: JunitArgs,

    #[command(flatten)]
    pub bisect: BisectArgs,
}

pub fn main(args: Args) -> Result<Exit> {
    let mut info = args.sweep.prepare(Purpose::Check)?;
    if HAS_SHIM && !args.sweep.given.has("perturb") {
        let mut plan = info.plan.clone();
        plan::add_delayed_trials(&mut plan, |config| {
            scenarios::of_run(&info, &config.scenario).is_ok_and(|it| it.acts_together())
        });
        info.plan = plan;
    }
    args.expect.add_to(&mut info)?;
    args.sweep.start(info, &args.junit)
}

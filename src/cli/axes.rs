//! The flags that span a sweep.

use std::path::PathBuf;

use clap::builder::ArgPredicate;

use super::axis_flags::AxisFlags;
use super::file_axes::SetArgs;
use super::{replay, scenario};
use crate::model::BadInput;
use crate::plan::Axes;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Axes (a value or a comma list; the sweep is their product)")]
pub struct AxisArgs {
    #[command(flatten)]
    declared: AxisFlags,

    /// The workload, from `clstress scenario list`: NAME for all its variants, NAME:VARIANT, or all
    #[arg(long, value_delimiter = ',', default_value = "cycle", value_parser = scenario_name)]
    #[arg(default_value_if("scenario_file", ArgPredicate::IsPresent, None))]
    #[arg(default_value_if("replay", ArgPredicate::IsPresent, None))]
    scenario: Vec<String>,

    /// A workload of your own, instead of the default --scenario. Repeatable
    #[arg(long, value_name = "FILE")]
    scenario_file: Vec<PathBuf>,

    /// The calls that `clstress record` kept in this run, instead of the default --scenario. --threads counts copies
    #[arg(long, value_name = "RUN")]
    replay: Option<PathBuf>,

    #[command(flatten)]
    pub set: SetArgs,
}

fn scenario_name(text: &str) -> Result<String, String> {
    scenario::named(text).map(|_| text.into())
}

impl AxisArgs {
    /// The built-in axes, without any scenario.
    pub fn built_in(&self) -> Axes {
        Axes { scenarios: Vec::new(), values: self.declared.0.clone() }
    }

    pub fn axes(&self) -> Result<Axes, BadInput> {
        let mut axes = self.built_in();
        for built_in in self.scenario.iter().flat_map(|name| scenario::named(name)).flatten() {
            axes.add_scenario(built_in);
        }
        for path in &self.scenario_file {
            let new = scenario::load(path)?;
            if axes.scenarios.iter().any(|known| known.name == new.name && known.info != new.info) {
                return Err(BadInput(format!(
                    "two files would both be {}; rename {}",
                    new.name,
                    path.display()
                )));
            }
            axes.add_scenario(&new);
        }
        if let Some(run) = &self.replay {
            axes.add_scenario(&replay::load(run)?);
        }
        self.set.apply(&mut [&mut axes])?;
        Ok(axes)
    }
}

//! The flags that span a sweep.

use super::axis_flags::AxisFlags;
use crate::plan::Axes;
use crate::scenarios::{self, Scenario};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Axes (a value or a comma list; the sweep is their product)")]
pub struct AxisArgs {
    #[command(flatten)]
    declared: AxisFlags,

    /// The pattern of calls, listed below: NAME for all its variants, NAME:VARIANT, or all
    #[arg(long, value_delimiter = ',', default_value = "cycle", value_parser = scenario_name)]
    scenario: Vec<String>,
}

fn family(scenario: &Scenario) -> &'static str {
    scenario.name.split(':').next().unwrap_or_default()
}

fn named(name: &str) -> impl Iterator<Item = &'static Scenario> {
    scenarios::all()
        .filter(move |scenario| [scenario.name, family(scenario), "all"].contains(&name))
}

fn scenario_name(text: &str) -> Result<String, String> {
    let name = text.trim().to_lowercase();
    if named(&name).next().is_some() {
        return Ok(name);
    }
    let mut known: Vec<_> =
        named(name.split(':').next().unwrap_or_default()).map(|s| s.name).collect();
    if known.is_empty() {
        known = scenarios::all().map(family).collect();
        known.dedup();
    }
    Err(format!("expected one of {}", known.join(", ")))
}

pub fn scenario_help() -> String {
    let width = scenarios::all().map(|scenario| scenario.name.len()).max().unwrap_or_default();
    let lines = scenarios::all()
        .map(|scenario| format!("\n  {:width$}  {}", scenario.name, scenario.about));
    format!("Scenarios, and what every thread does:{}", lines.collect::<String>())
}

impl AxisArgs {
    pub fn axes(&self) -> Axes {
        Axes {
            scenarios: self.scenario.iter().flat_map(|name| named(name)).collect(),
            values: self.declared.0.clone(),
        }
    }
}

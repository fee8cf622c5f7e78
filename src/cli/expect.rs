//! `clstress expect`, and the flag that reads what it prints.

use std::path::PathBuf;

use anyhow::Result;

use super::{Exit, console};
use crate::model::RunInfo;
use crate::scenarios;
use crate::triage::expect;

#[derive(clap::Args)]
pub struct Args {
    /// Run folders or results.csv files. Several runs catch more of the races
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
}

pub fn main(args: &Args) -> Result<Exit> {
    let runs = super::inputs::with_failures(&args.runs)?;
    console::print(&expect::text(&expect::known_failures(&runs)))?;
    Ok(Exit::Success)
}

#[derive(clap::Args)]
pub struct ExpectArgs {
    /// Known failures, from `clstress expect`: only a new one fails the command
    #[arg(long, value_name = "FILE", help_heading = "Trials")]
    expect: Option<PathBuf>,
}

impl ExpectArgs {
    /// Puts the file's entries into the plan, where `resume` and `report` find them.
    pub fn add_to(&self, info: &mut RunInfo) -> Result<()> {
        let Some(path) = &self.expect else { return Ok(()) };
        let mut names: Vec<&str> =
            scenarios::all().map(|scenario| scenario.name.as_str()).collect();
        names.extend(info.scenarios.keys().map(String::as_str));
        let entries = expect::read(path, &names)?;
        for label in info.targets.iter().map(|target| &target.label) {
            if !entries.is_empty() && !entries.iter().any(|entry| entry.names_target(label)) {
                console::warn(&format!("{} has no entry for the target {label}", path.display()));
            }
        }
        info.plan.known_failures = Some(entries);
        Ok(())
    }
}

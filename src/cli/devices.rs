//! `clstress devices`, and finding the devices for any other command.

use std::time::Duration;

use anyhow::{Result, bail};

use super::variables::VariableArgs;
use super::{Exit, console, parse};
use crate::model::{BadInput, Driver, Survey};
use crate::report;
use crate::supervisor;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    drivers: DriverArgs,

    /// Give up on a driver that does not answer for this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse::duration)]
    timeout: Duration,

    /// Print the list as one JSON value
    #[arg(long)]
    json: bool,
}

#[derive(Clone, clap::Args)]
pub struct DriverArgs {
    /// Use this driver alone, under this label: an .icd file, a folder of them or a library. Repeatable
    #[arg(long = "driver", value_name = "LABEL=ICD", value_parser = driver)]
    pub drivers: Vec<Driver>,

    #[command(flatten)]
    variables: VariableArgs,
}

fn driver(text: &str) -> Result<Driver, String> {
    let example = "for example --driver pocl=/etc/OpenCL/vendors/pocl.icd";
    let parts =
        text.split_once('=').filter(|(label, icd)| !label.trim().is_empty() && !icd.is_empty());
    let (label, icd) = parts.ok_or_else(|| format!("expected LABEL=ICD; {example}"))?;
    let icd = supervisor::resolve_icd(icd).map_err(|cause| format!("{cause}; {example}"))?;
    Ok(Driver { label: label.trim().into(), icd })
}

impl DriverArgs {
    /// Warns of drivers that cannot be listed. It is an error if no device is left.
    pub fn survey(&self, timeout: Duration) -> Result<Survey> {
        for (index, Driver { label, .. }) in self.drivers.iter().enumerate() {
            if self.drivers[..index].iter().any(|earlier| earlier.label == *label) {
                bail!(BadInput(format!("two drivers have the label {label}; give each its own")));
            }
        }
        self.variables.apply();
        supervisor::catch_interrupts()?;
        let survey = supervisor::survey(&self.drivers, timeout)?;
        for problem in &survey.problems {
            console::note(&format!("warning: {problem}"));
        }
        let has_device =
            |driver: &&Driver| survey.targets.iter().any(|t| t.isolated.as_ref() == Some(driver));
        let idle = self.drivers.iter().find(|driver| !has_device(driver));
        if survey.targets.is_empty() || idle.is_some() {
            bail!(report::no_device(&survey, idle, &supervisor::environment()));
        }
        if !self.drivers.is_empty() && !supervisor::can_hide_drivers(timeout)? {
            bail!(BadInput(
                "this libOpenCL ignores --driver: it lists its devices whichever driver is named\n\
                 Put a loader such as ocl-icd first in LD_LIBRARY_PATH, or use --device instead."
                    .into()
            ));
        }
        Ok(survey)
    }
}

pub fn main(args: &Args) -> Result<Exit> {
    let survey = args.drivers.survey(args.timeout)?;
    if args.json {
        console::print_json(&survey)?;
    } else {
        let usual = crate::plan::choose(&survey.targets, &[], !args.drivers.drivers.is_empty())?;
        console::print(&report::devices(&survey, &usual))?;
    }
    Ok(Exit::Success)
}

//! `--set`, and what the command line checks of a scenario file's own axes.

use crate::model::{Axis, BadInput, FileAxis, Value};
use crate::plan::Axes;
use crate::report::text::some_of;
use crate::scenarios::Scenario;
use crate::{compare, report};

#[derive(Clone, Default, clap::Args)]
pub struct SetArgs {
    /// Other values for an axis that a scenario file declares: batch=1,8 or batch=1..64:x2. May be repeated
    #[arg(long, value_name = "NAME=LIST", value_parser = assignment)]
    set: Vec<(FileAxis, Vec<u64>)>,
}

fn assignment(text: &str) -> Result<(FileAxis, Vec<u64>), String> {
    let example = |cause: &str| format!("{cause}; for example batch=1,8 or batch=1..64:x2");
    let (name, list) = text.split_once('=').ok_or_else(|| example("expected NAME=LIST"))?;
    let axis = name.trim().trim_start_matches('$').parse()?;
    Ok((axis, FileAxis::values(list).map_err(|cause| example(&cause))?))
}

impl SetArgs {
    /// Gives each of `all` the values, and then has the lint check every combination.
    pub fn apply(&self, all: &mut [&mut Axes]) -> Result<(), BadInput> {
        let scenarios = all.iter().flat_map(|axes| &axes.scenarios);
        let declared = Vec::from_iter(scenarios.flat_map(|it| it.info.axes.iter().copied()));
        for (place, (axis, numbers)) in self.set.iter().enumerate() {
            if self.set[..place].iter().any(|(earlier, _)| earlier == axis) {
                return Err(BadInput(format!("--set {axis} is given twice; give it one list")));
            } else if !declared.contains(axis) {
                let way_out = match some_of(declared.iter().map(FileAxis::to_string), 8, ", ") {
                    none if none.is_empty() => {
                        format!("a scenario file needs `axis {axis} = LIST`")
                    }
                    names => format!("the axes are {names}"),
                };
                return Err(BadInput(format!(
                    "--set {axis}: no scenario has that axis; {way_out}"
                )));
            }
            let values = Vec::from_iter(numbers.iter().map(|&number| Some(Value::Number(number))));
            for axes in all.iter_mut() {
                axes.values.insert(Axis::File(*axis), values.clone());
            }
        }
        all.iter().try_for_each(|axes| axes.lint())
    }
}

/// An axis gets a column of its name.
pub fn check_columns(scenario: &Scenario) -> Result<(), String> {
    let mut samples = report::sample_rows();
    samples.extend(compare::sample_rows());
    let is_taken = |axis: &&FileAxis| samples.iter().any(|row| row.has(axis.name()));
    match scenario.info.axes.iter().find(is_taken) {
        Some(axis) => {
            Err(format!("the axis {axis} has the name of a column in the results; rename it"))
        }
        None => Ok(()),
    }
}

//! `tune`: a search for the best settings, its answer, and what it writes.

mod answer;
mod chart;
mod json;
mod kind;
mod measurements;
mod report;
mod search;
mod space;
#[cfg(test)]
mod tests;

use anyhow::Result;

pub use kind::Tune;

use crate::journal::Folder;
use crate::model::units::duration_flag;
use crate::model::{Knob, Plan, Purpose, Tuning};
use crate::runner::{Ending, FolderExecutor, Options, Runner, Stop};
pub use report::Report;
use space::Space;

/// `None` for the plan of another command.
pub fn plan_of(plan: &Plan) -> Option<&Tuning> {
    if let Purpose::Tune(tuning) = &plan.purpose { Some(tuning) } else { None }
}

/// "searching --depth 0,1,2 --wait event,finish, for 3m at most".
pub fn outlook(tuning: &Tuning) -> String {
    let knob = |(index, knob): (usize, &Knob)| {
        let values: Vec<_> = knob.values.iter().map(ToString::to_string).collect();
        Space(tuning).with_value(index, values.join(",")).replace(" = ", " ")
    };
    let knobs: Vec<_> = tuning.knobs.iter().enumerate().map(knob).collect();
    format!("searching {}, for {} at most", knobs.join(" "), duration_flag(tuning.budget))
}

/// Searches, unless the folder's tuning has ended, and saves the answer.
pub fn complete(folder: &mut Folder, tuning: &Tuning, options: &Options) -> Result<Ending> {
    let has_ended = Report::open(folder.run(), folder.path()).is_some_and(|it| !it.is_unfinished());
    let (plan, recorded) = (folder.run().info.plan.clone(), folder.run().trials.clone());
    let mut executor = FolderExecutor::new(folder, options)?;
    if has_ended {
        return Ok(Ending::Complete);
    }
    let found = search::search(tuning, &plan, Runner::new(recorded, Some(&mut executor)));
    drop(executor);
    match found {
        Ok(answer) => Report::new(folder.run(), tuning, Some(answer)).write(folder.dir())?,
        Err(Stop::AfterFailure) => {}
        Err(Stop::Unfinished) => return Ok(Ending::Interrupted),
        Err(Stop::Error(error)) => return Err(error),
    }
    Ok(Ending::Complete)
}

//! Trials that are not recorded, for a search that runs thousands of them, several at once.

use std::time::SystemTime;

use anyhow::{Result, bail};

use super::leaks::{Caches, LeakRerun};
use super::other_drivers::OtherDrivers;
use crate::journal::Folder;
use crate::model::{Assignment, Config, Outcome, Status, Target, Ticket, Trial};
use crate::plan;
use crate::scenarios::{Processes, Scenario};
use crate::supervisor::{self, Observed, run_trial};

/// The target without other drivers, where the loader allows it, so that none shares the blame.
pub fn alone(assignment: &Assignment) -> Result<Target> {
    OtherDrivers::default().alone(assignment)
}

/// Runs one trial, unless the target cannot.
pub fn attempt(scenario: &Scenario, assignment: &Assignment) -> Result<Observed> {
    let processes = Processes::of(scenario, assignment);
    let refusal = |all: Processes| plan::refusal_of(&all, supervisor::free_memory_bytes());
    if let Some(reason) = processes.map_or_else(Some, refusal) {
        return Ok(Observed::of(Outcome::new(Status::Skipped, reason)));
    }
    without_survivor(run_trial(scenario, assignment.clone(), &mut |_| Ok(()))?)
}

/// The same, and growth is followed until it is known whether it is a leak.
pub fn attempt_for_leaks(scenario: &Scenario, assignment: &Assignment) -> Result<Observed> {
    let first = attempt(scenario, assignment)?;
    let (other_drivers, on_tick) = (&mut OtherDrivers::default(), &mut |_| Ok(()));
    without_survivor(
        LeakRerun { scenario, assignment, other_drivers, on_tick }
            .settle(first, &mut Caches::default())?,
    )
}

fn without_survivor(observed: Observed) -> Result<Observed> {
    match observed.survivor {
        Some(id) => bail!("{}", super::executor::stuck(id)),
        None => Ok(observed),
    }
}

/// Records an attempt that has ended as a trial of the run.
pub fn record(folder: &mut Folder, config: Config, outcome: Outcome) -> Result<()> {
    let started = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let ticket = Ticket { id: folder.next_id(), round: 1, started, config, ..Ticket::default() };
    folder.end(Trial { ticket, outcome, measures: None, wall_s: 0.0 })
}

//! Trials that are not recorded, for a search that runs thousands of them, several at once.

use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};

use super::leaks::{Caches, LeakRerun};
use super::other_drivers::OtherDrivers;
use crate::journal::Folder;
use crate::model::limits::MAX_BATCH;
use crate::model::units::MIB;
use crate::model::{
    Assignment, Config, DeviceKind, Library, Measures, Outcome, Passed, Status, Target, Ticket,
    Trial,
};
use crate::plan;
use crate::scenarios::{Processes, Scenario};
use crate::supervisor::{self, ForkServer, Observed};

/// A worker never frees the host memory of a scenario file, since a late callback may use it.
const BATCH_HOST_BYTES: u64 = 256 * MIB;
/// So that a batch fits the board.
const BATCH_TEXT_BYTES: usize = 1 << 20;

/// The target without other drivers, where the loader allows it, so that none shares the blame.
pub fn alone(assignment: &Assignment) -> Result<Target> {
    OtherDrivers::default().alone(assignment)
}

/// For workers with this assignment's driver and perturbation. `library` is that driver's.
///
/// A GPU's driver is not forked, since it may open its device as it is loaded. Nor is a sanitizer's runtime.
pub fn fork_server(assignment: &Assignment, library: &Library) -> Option<ForkServer> {
    let Target { device, sanitizer, .. } = &assignment.target;
    let is_safe = device.kind == DeviceKind::Cpu && sanitizer.is_none();
    is_safe.then(|| ForkServer::start(assignment, &library.path)).flatten()
}

/// The error is why the target cannot run it.
fn admit<'a>(
    scenario: &'a Scenario,
    assignment: &Assignment,
    free_bytes: Option<u64>,
) -> Result<Processes<'a>, String> {
    let processes = Processes::of(scenario, assignment)?;
    plan::refusal_of(&processes, free_bytes).map_or(Ok(processes), Err)
}

fn skipped(reason: String) -> Observed {
    Observed::of(Outcome::new(Status::Skipped, reason))
}

/// Runs one trial, unless the target cannot.
pub fn attempt(
    scenario: &Scenario,
    assignment: &Assignment,
    server: Option<&ForkServer>,
) -> Result<Observed> {
    match admit(scenario, assignment, supervisor::free_memory_bytes()) {
        Ok(processes) => without_survivor(supervisor::run_attempt(&processes, server)?),
        Err(reason) => Ok(skipped(reason)),
    }
}

/// Runs trials of scenario files in one worker, until one does not pass, `limit` is over or the
/// worker is full. Gives what became of each up to there; only the last can have failed. The
/// window of each other one is all its time in the worker.
pub fn batch(
    trials: &[(Scenario, Assignment)],
    limit: Duration,
    server: Option<&ForkServer>,
) -> Result<Vec<Observed>> {
    let free_bytes = supervisor::free_memory_bytes();
    let room = free_bytes.map_or(BATCH_HOST_BYTES, |free| BATCH_HOST_BYTES.min(free / 16));
    let (mut admitted, mut refusals, mut host_bytes, mut text_bytes) =
        (Vec::new(), Vec::new(), 0, 0);
    for (scenario, assignment) in trials.iter().take(MAX_BATCH) {
        let admission = admit(scenario, assignment, free_bytes);
        refusals.push(admission.as_ref().err().cloned());
        if let Ok(processes) = admission {
            host_bytes += processes.footprint(None).host;
            text_bytes += assignment.file.as_ref().map_or(0, |file| file.text.len());
            admitted.push(processes);
        }
        if host_bytes > room || text_bytes > BATCH_TEXT_BYTES {
            break;
        }
    }
    let mut ran = Vec::new();
    if let Some((first, later)) = admitted.split_first() {
        let mut last = without_survivor(supervisor::run_batch(first, later, limit, server)?)?;
        ran.extend(last.passed.drain(..).map(|Passed { took, thread_cycles, readings }| {
            Observed {
                measures: Some(Measures {
                    thread_cycles,
                    window_s: Some(took.as_secs_f64()),
                    ..Measures::default()
                }),
                readings,
                ..Observed::of(Outcome::new(Status::Pass, ""))
            }
        }));
        ran.push(last);
    }
    let (mut ran, is_all_refused) = (ran.into_iter().peekable(), admitted.is_empty());
    let observed = refusals.into_iter().map_while(|refusal| match refusal {
        Some(reason) if is_all_refused || ran.peek().is_some() => Some(skipped(reason)),
        _ => ran.next(),
    });
    Ok(observed.collect())
}

/// Like [`attempt`], and growth is followed until it is known whether it is a leak.
pub fn attempt_for_leaks(scenario: &Scenario, assignment: &Assignment) -> Result<Observed> {
    let first = attempt(scenario, assignment, None)?;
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

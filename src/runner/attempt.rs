//! Runs a trial, and runs it again for longer if its worker kept growing.

use std::time::Duration;

use anyhow::Result;

use crate::analysis::leak::{self, Growth, Resource};
use crate::model::{Assignment, Interval, Phase, Settings, Status};
use crate::scenarios::{Counts, Scenario};
use crate::supervisor::{self, Observed, run_trial};

const RERUN_FACTOR: f64 = 4.0;
/// Heaps and caches take about this long to settle.
const SHORTEST_RERUN_S: f64 = 3.0;
/// A window of this length is its own long run.
const LONG_WINDOW_S: f64 = 60.0;

pub fn attempt(
    scenario: &Scenario,
    assignment: Assignment,
    pulse: &mut dyn FnMut(Option<Interval>) -> Result<()>,
) -> Result<Observed> {
    let mut first = run_trial(scenario, assignment.clone(), pulse)?;
    let suspects = leak::growth(&first.samples, first.kept_bytes);
    let window_s = first.measures.as_ref().and_then(|measures| measures.window_s);
    let (Status::Pass, Some(window_s), Some(suspect)) =
        (first.outcome.status, window_s, suspects.first())
    else {
        return Ok(first);
    };
    if scenario.counts != Counts::Everything {
        first.outcome.notes.push(format!("{suspect}, which is no leak in this scenario"));
        return Ok(first);
    }
    let factor = RERUN_FACTOR.max(SHORTEST_RERUN_S / window_s);
    let confirmed = if window_s >= LONG_WINDOW_S {
        suspects.clone()
    } else if !suspects.iter().any(|growth| growth.would_outgrow_pools(factor)) {
        first.outcome.notes.push(format!("{suspect}, too little to tell from a pool that fills"));
        return Ok(first);
    } else if let Some(factor) = affordable(factor, &suspects) {
        let settings = Settings {
            duration: Duration::from_secs_f64(window_s * factor),
            cycles: assignment.settings.cycles.map(|cycles| (cycles as f64 * factor) as u64),
            interval: None,
            ..assignment.settings
        };
        let mut rerun = run_trial(scenario, Assignment { settings, ..assignment }, pulse)?;
        if rerun.outcome.status != Status::Pass {
            rerun.outcome.notes.push(format!("this was a longer rerun, after {suspect}"));
            return Ok(rerun);
        }
        leak::growth(&rerun.samples, rerun.kept_bytes)
    } else {
        first.outcome.notes.push(format!("{suspect}; a longer rerun would not fit in memory"));
        return Ok(first);
    };
    match confirmed.iter().find(|growth| growth.is_conclusive()) {
        Some(leak) => {
            first.outcome.status = Status::Leak;
            first.outcome.reason = leak.to_string();
            first.outcome.phase = Some(Phase::Measure);
        }
        None => {
            first.outcome.notes.push(format!("{suspect}, but a longer run did not confirm a leak"))
        }
    }
    Ok(first)
}

/// Lowers `factor` until the rerun would leak half of the free memory at most.
fn affordable(factor: f64, suspects: &[Growth]) -> Option<f64> {
    let memory = suspects.iter().find(|growth| growth.resource == Resource::Memory);
    let Some((growth, free)) = memory.zip(supervisor::free_memory_bytes()) else {
        return Some(factor);
    };
    // A growth is measured over half of a window.
    Some(factor.min(free as f64 / 2.0 / (2.0 * growth.amount as f64)))
        .filter(|&factor| factor >= 2.0)
}

//! Runs a trial and, if its worker kept growing, settles in a rerun whether that is a leak.

use std::time::Duration;

use anyhow::Result;

use crate::analysis::leak::{
    self, Growth, LONG_WINDOW, LONGEST_PERIOD, PERIODS, Resource, SHORTEST_PERIOD,
};
use crate::model::units::GIB;
use crate::model::{Assignment, Device, LeakWatch, Phase, Settings, Status};
use crate::scenarios::{Counts, Scenario};
use crate::supervisor::{self, Observed, OnTick, run_trial};

pub fn run_and_settle_growth(
    scenario: &Scenario,
    assignment: Assignment,
    on_tick: OnTick,
) -> Result<Observed> {
    let first = run_trial(scenario, assignment.clone(), on_tick)?;
    let suspects = leak::suspects(&first.samples, &first.readings);
    let window_s = first.measures.as_ref().and_then(|measures| measures.window_s);
    let (Status::Pass, Some(window), Some(suspect)) =
        (first.outcome.status, window_s.map(Duration::from_secs_f64), suspects.first())
    else {
        return Ok(first);
    };
    if scenario.counts != Counts::Everything {
        return Ok(noting(first, format!("{suspect}, which is no leak in this scenario")));
    }
    if window >= LONG_WINDOW
        && let Some(leak) = suspects.iter().find(|growth| growth.is_conclusive())
    {
        return Ok(leaking(first, leak));
    }
    // A suspect grew over half a window. The rerun is for one that two periods would make plain.
    let factor = 4.0 * SHORTEST_PERIOD.div_duration_f64(window).max(1.0);
    let Some(suspect) = suspects.iter().find(|growth| growth.would_outgrow_pools(factor)) else {
        return Ok(noting(first, format!("{suspect}, too little to tell from a pool that fills")));
    };
    let shares = PERIODS as u64 * u64::from(assignment.config.threads);
    let most_cycles = affordable_cycles(&suspects, &assignment.target.device) / shares;
    if most_cycles == 0 {
        return Ok(noting(first, format!("{suspect}; a longer rerun would not fit the machine")));
    }
    let settings = Settings {
        duration: window.clamp(SHORTEST_PERIOD, LONGEST_PERIOD),
        cycles: None,
        interval: None,
        ..assignment.settings
    };
    let leak_watch = Some(LeakWatch { most_cycles });
    let rerun = run_trial(scenario, Assignment { settings, leak_watch, ..assignment }, on_tick)?;
    if rerun.outcome.status != Status::Pass {
        return Ok(noting(rerun, format!("this was a longer rerun, after {suspect}")));
    }
    Ok(match rerun.readings.get(1..).and_then(leak::leak) {
        Some(leak) => leaking(first, &leak),
        None => noting(first, format!("{suspect}, but a longer run did not confirm a leak")),
    })
}

fn noting(mut observed: Observed, note: String) -> Observed {
    observed.outcome.notes.push(note);
    observed
}

fn leaking(mut observed: Observed, leak: &Growth) -> Observed {
    observed.outcome.status = Status::Leak;
    observed.outcome.reason = leak.to_string();
    observed.outcome.phase = Some(Phase::Measure);
    observed
}

/// How many cycles a rerun may make and stay well clear of what the machine has.
fn affordable_cycles(suspects: &[Growth], device: &Device) -> u64 {
    let cycles = |growth: &Growth| {
        let room = match growth.resource {
            Resource::Threads => 2048,
            Resource::Handles => supervisor::open_files_limit().unwrap_or(u64::MAX) / 2,
            Resource::DeviceMemory => device.memory_bytes / 4,
            Resource::MappedMemory | Resource::Memory => {
                supervisor::free_memory_bytes().map_or(GIB, |free| free / 2)
            }
            // Half of what Linux allows by default.
            Resource::Mappings => 32_768,
        };
        (room as f64 / growth.per_cycle()) as u64
    };
    suspects.iter().map(cycles).min().unwrap_or(u64::MAX)
}

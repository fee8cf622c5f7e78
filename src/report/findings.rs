//! A run's outcome in sentences.

use std::collections::BTreeMap;

use super::document::{Finding, Tone, at_most};
use super::names::{Names, join, scoped};
use super::rerun::environment;
use super::text::percent;
use super::{overview, rerun_command};
use crate::analysis::{FirstFailure, Side, passing_measures};
use crate::model::units::count;
use crate::model::{Basis, DEFAULT_SCENARIO, Sharing, Status, Trial, Verify};

/// "28 trials: 26 pass, 1 crash, 1 skipped."
pub fn tally(sides: &[Side]) -> Finding {
    let mut counts: BTreeMap<Status, u64> = BTreeMap::new();
    for trial in sides.iter().flat_map(Side::trials) {
        *counts.entry(trial.outcome.status).or_default() += 1;
    }
    let trials = count(counts.values().sum(), "trial");
    let each = join(counts.iter().map(|(status, count)| format!("{count} {status}")));
    let any = |wanted: fn(Status) -> bool| counts.keys().any(|&status| wanted(status));
    if counts.is_empty() {
        Finding::new(Tone::Caution, "No trial has run.")
    } else if any(Status::is_failure) {
        Finding::new(Tone::Bad, format!("{trials}: {each}."))
    } else if any(Status::is_evidence) {
        Finding::new(Tone::Good, format!("{trials}: {each}. None failed."))
    } else {
        Finding::new(Tone::Caution, format!("{trials}: {each}. Nothing was measured."))
    }
}

/// The first failure of each series.
pub fn failures(sides: &[Side], names: &Names) -> Vec<Finding> {
    let all = sides.iter().flat_map(|side| {
        let failures = side.series.iter().filter_map(|series| series.first_failure());
        failures.map(move |first| {
            let series = names.besides_size(&first.trial.ticket.config);
            failure(side, &first, &join([names.side(side), &series]))
        })
    });
    at_most(24, all, "failing series; see first-failure.csv")
}

pub fn failure(side: &Side, first: &FirstFailure, scope: &str) -> Finding {
    let Trial { ticket, outcome, .. } = first.trial;
    let (config, info) = (&ticket.config, &side.run.info);
    let mut text = format!("first failure: {}, {}", config.load(), outcome.summary());
    text += &match first.last_passing_threads {
        Some(1) => "; 1 passes".to_string(),
        Some(threads) => format!("; {threads} pass"),
        None if config.threads > 1 => "; no lower count was tested".to_string(),
        // In other scenarios one stress thread may start more.
        None if config.scenario != DEFAULT_SCENARIO => String::new(),
        None => "; it fails with one thread: not a concurrency fault".to_string(),
    };
    let scenario = info.scenarios.get(&config.scenario);
    let details = [
        match outcome.status {
            Status::Exhausted => {
                Some("The driver refused cleanly: this is a limit, not a bug.".to_string())
            }
            _ => scenario.map(|scenario| scenario.meaning.clone()),
        },
        scenario
            .filter(|scenario| scenario.basis == Basis::Robustness)
            .map(|_| "Applications rely on this; the specification does not promise it.".into()),
        Some(join([
            match first.attempts {
                1 => String::new(),
                attempts => format!("failed {} of {attempts} times", first.failed),
            },
            format!("trial {}", ticket.id),
            outcome.phase.map(|phase| format!("phase {phase}")).unwrap_or_default(),
            match outcome.calls_in_flight_text() {
                calls if calls.is_empty() => calls,
                calls => format!("calls in flight: {calls}"),
            },
        ])),
        outcome.last_message.as_ref().map(|message| format!("the driver printed: {message}")),
        // The command may pick another device without it.
        (!info.environment.is_empty()).then(|| format!("environment: {}", environment(info))),
    ];
    Finding {
        tone: overview::tone(outcome.status),
        text: scoped(scope, &text),
        details: details.into_iter().flatten().collect(),
        // A results.csv does not hold the command or the device's index.
        command: (!info.command.is_empty()).then(|| rerun_command(info, config)),
    }
}

/// What did not run, and what to keep in mind about the rest.
pub fn remarks(sides: &[Side], names: &Names) -> Vec<Finding> {
    let reasons = |status: Status| {
        move |trial: &Trial| {
            let outcome = &trial.outcome;
            Vec::from_iter((outcome.status == status).then(|| outcome.reason.clone()))
        }
    };
    let aborted = "aborted, not the driver's fault";
    let interrupted = "interrupted, and `clstress resume` reruns it";
    let mut remarks = grouped(sides, names, Tone::Caution, aborted, reasons(Status::Aborted));
    remarks.extend(grouped(sides, names, Tone::Caution, interrupted, reasons(Status::Interrupted)));
    remarks.extend(grouped(sides, names, Tone::Neutral, "skipped", reasons(Status::Skipped)));
    remarks.extend(grouped(sides, names, Tone::Neutral, "note", |t| t.outcome.notes.clone()));
    let about_speed = sides.iter().any(|side| overview::is_about_speed(side.run));
    remarks.extend(disturbance(sides).filter(|_| about_speed));
    if sides.iter().any(|side| side.run.info.plan.settings.verify == Verify::Off) {
        remarks.push(Finding::new(Tone::Caution, "Results were not checked (--verify off)."));
    }
    remarks
}

/// One finding for all texts that differ only in their figures.
fn grouped(
    sides: &[Side],
    names: &Names,
    tone: Tone,
    kind: &str,
    texts: impl Fn(&Trial) -> Vec<String>,
) -> Vec<Finding> {
    let mut groups: BTreeMap<String, (String, u64, Vec<String>)> = BTreeMap::new();
    for side in sides {
        for trial in side.trials() {
            for text in texts(trial) {
                let wording = text.replace(|c: char| c.is_ascii_digit() || c == '.', "");
                let (_, trials, places) = groups.entry(wording).or_insert((text, 0, Vec::new()));
                let place = join([names.side(side), &names.config(&trial.ticket.config)]);
                *trials += 1;
                if places.last() != Some(&place) {
                    places.push(place);
                }
            }
        }
    }
    let findings = groups.into_values().map(|(text, trials, places)| {
        let text = if text.is_empty() { text } else { format!(": {text}") };
        let finding = Finding::new(tone, format!("{kind} ({}){text}", count(trials, "trial")));
        let others = match places.len() as u64 - 1 {
            0 => String::new(),
            more => format!("; likewise at {}", count(more, "more config")),
        };
        Finding { details: vec![format!("at {}{others}", places[0])], ..finding }
    });
    at_most(8, findings, "of the kind; see results.csv")
}

fn disturbance(sides: &[Side]) -> Option<Finding> {
    let passing = sides.iter().flat_map(Side::trials).filter_map(passing_measures);
    let disturbed: Vec<_> = passing.filter(|measures| measures.disturbed).collect();
    let worst = disturbed.iter().filter_map(|m| m.outside_cpu_share).max_by(f64::total_cmp);
    let load = worst.map(|share| format!(", which took up to {} of the CPU", percent(share)));
    let text = format!(
        "* {} disturbed by a pause or by other programs{}. Trust those speeds less.",
        count(disturbed.len() as u64, "trial"),
        load.unwrap_or_default()
    );
    (!disturbed.is_empty()).then(|| Finding::new(Tone::Caution, text))
}

pub const SHARED_QUEUE: &str = "On a shared queue, a wait includes other threads' work.";

/// Goes wherever latencies are shown.
pub fn shared_queue(sides: &[Side]) -> Option<Finding> {
    let mut timed = sides.iter().flat_map(Side::points).filter(|p| p.passing().next().is_some());
    timed
        .any(|point| point.config.queue == Some(Sharing::Shared) && point.threads() > 1)
        .then(|| Finding::new(Tone::Neutral, SHARED_QUEUE))
}

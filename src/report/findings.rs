//! A run's outcome in sentences.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::document::{Finding, Tone, at_most};
use super::names::{Names, join, scoped};
use super::rerun::{environment, short_command};
use super::text::{percent, shorten};
use super::{application, overview, rerun_command};
use crate::analysis::leak::tells_of_growth;
use crate::analysis::{FirstFailure, Series, Side, passing_measures};
use crate::model::units::count;
use crate::model::{
    Basis, Blame, Config, DEFAULT_SCENARIO, Outcome, Run, Sharing, Status, Ticket, Trial, Verify,
};
use crate::plan;

/// How much of a build log a finding shows.
const LOG_LINES: usize = 6;
/// The advice for a leak in a scenario that has none of its own.
const ANY_LEAK: &str = "A process that repeats this pattern keeps growing; reuse whatever each \
                        cycle creates, or restart the process now and then.";

/// "28 trials: 26 pass, 1 crash, 1 skipped."
pub fn tally(sides: &[Side]) -> Finding {
    let mut counts: BTreeMap<Status, u64> = BTreeMap::new();
    for trial in sides.iter().flat_map(Side::trials) {
        *counts.entry(trial.outcome.status).or_default() += 1;
    }
    let trials = count(counts.values().sum(), "trial");
    let each = join(counts.iter().map(|(status, count)| format!("{count} {status}")));
    let any = |wanted: fn(Status) -> bool| counts.keys().any(|&status| wanted(status));
    let unfinished = sides.first().and_then(|side| unfinished(side.run));
    let tally = if counts.is_empty() {
        Finding::new(Tone::Caution, "No trial has run.")
    } else if any(Status::is_failure) {
        Finding::new(Tone::Bad, format!("{trials}: {each}."))
    } else if !any(Status::is_evidence) {
        Finding::new(Tone::Caution, format!("{trials}: {each}. Nothing was measured."))
    } else if unfinished.is_some() {
        Finding::new(Tone::Caution, format!("{trials}: {each}."))
    } else {
        Finding::new(Tone::Good, format!("{trials}: {each}. None failed."))
    };
    match unfinished {
        Some(unfinished) => Finding { text: format!("{} {unfinished}", tally.text), ..tally },
        None => tally,
    }
}

/// What the run lacks, if it has not come to its end.
pub fn unfinished(run: &Run) -> Option<String> {
    let missing = plan::missing_trials(run);
    (missing > 0)
        .then(|| format!("The run is unfinished, with {} missing.", count(missing, "trial")))
}

/// The first failure of each series, and its worst if that is another: up to `rows` of them, the
/// new and the most severe first. Of those alike, the first has the details.
pub fn failures(sides: &[Side], names: &Names, rows: usize) -> Vec<Finding> {
    /// The details of one failure take about as much room as this many rows.
    const ROWS_OF_DETAILS: usize = 4;
    let mut all = Vec::new();
    for side in sides {
        for series in &side.series {
            let mut found = Vec::from_iter(series.first_failure());
            found.extend(series.worst_failure(|_| true).filter(|worst| !found.contains(worst)));
            all.extend(found.into_iter().map(|first| (side, first)));
        }
    }
    let is_known = |side: &Side, trial: &Trial| side.run.info.plan.known_as(trial).is_some();
    all.sort_by_key(|(side, FirstFailure { trial, .. })| {
        (is_known(side, trial), Reverse(trial.outcome.status.severity()))
    });
    let (mut logs, mut told) = (ShownLogs::default(), HashSet::new());
    let findings = all.iter().map(|(side, first)| {
        let Trial { ticket: Ticket { id, config, .. }, outcome, .. } = first.trial;
        let scope = join([names.side(side), &names.besides_size(config)]);
        let mut whole = failure(side, first, &scope, &mut logs);
        whole.command = whole.command.map(|_| short_command(&side.run.info, config));
        if is_known(side, first.trial) {
            whole.tone = Tone::Caution;
            whole.text += " (a known failure)";
        }
        let kind = (side.position, &config.scenario, config.threads, outcome.summary());
        let said = (&outcome.last_message, &outcome.build_log);
        let has_room = told.len() < rows.div_ceil(ROWS_OF_DETAILS);
        match has_room && told.insert((kind, said, first.failed, first.attempts)) {
            true => whole,
            false => Finding::new(whole.tone, format!("{} (trial {id})", whole.text)),
        }
    });
    at_most(rows.min(24), findings, "first-failure.csv")
}

/// The build logs that one list of findings has shown, so that it shows each once.
#[derive(Default)]
pub struct ShownLogs(HashSet<String>);

pub fn failure(side: &Side, first: &FirstFailure, scope: &str, logs: &mut ShownLogs) -> Finding {
    let Trial { ticket, outcome, .. } = first.trial;
    let (config, info) = (&ticket.config, &side.run.info);
    let mut details = meaning(side.run, first.trial, logs);
    details.push(join([
        match first.attempts {
            1 => String::new(),
            attempts => format!("failed {} of {attempts} times", first.failed),
        },
        format!("trial {}", ticket.id),
        outcome.blame().map(|blame| format!("blame {blame}")).unwrap_or_default(),
        outcome.phase.map(|phase| format!("phase {phase}")).unwrap_or_default(),
        match outcome.calls_in_flight_text() {
            calls if calls.is_empty() => calls,
            calls => format!("calls in flight: {calls}"),
        },
    ]));
    details.extend(application::failure_details(outcome));
    let printer = if config.is_application() { "program" } else { "driver" };
    details
        .extend(outcome.last_message.iter().map(|line| format!("the {printer} printed: {line}")));
    // The command may pick another device without it.
    if !info.environment.is_empty() {
        details.push(format!("environment: {}", environment(info)));
    }
    Finding {
        tone: overview::tone(outcome.status),
        text: scoped(scope, &headline(side, first)),
        details,
        // A results.csv does not hold the command or the device's index.
        command: (!info.command.is_empty()).then(|| rerun_command(info, config)),
    }
}

/// "first failure: 2 threads x 16 KiB, crash (SIGSEGV) in clFinish; it passes with 1 thread".
fn headline(side: &Side, failure: &FirstFailure) -> String {
    let config = &failure.trial.ticket.config;
    let what = format!("{}, {}", config.load(), failure.trial.outcome.summary());
    if !config.groups.is_empty() {
        return format!("failure: {what}");
    }
    let threads = |threads: u32| config.count_of(threads);
    let first = side.series_of(config).and_then(Series::first_failure).map(|first| first.trial);
    if let Some(first) = first.filter(|first| first.ticket.config.threads < config.threads) {
        let (status, from) = (first.outcome.status, threads(first.ticket.config.threads));
        return format!("further failure: {what}; the first is {status} at {from}");
    }
    let below = match failure.last_passing_threads {
        Some(passing) => format!("; it passes with {}", threads(passing)),
        None if config.threads > 1 => "; no lower count was tested".to_string(),
        // In other scenarios one stress thread may start more.
        None if config.scenario != DEFAULT_SCENARIO => String::new(),
        None => "; it fails with one thread: not a concurrency fault".to_string(),
    };
    format!("first failure: {what}{below}")
}

/// Whether the failure is one of those that its scenario's basis and meaning speak of.
pub fn is_about_scenario(outcome: &Outcome) -> bool {
    outcome.blame() == Some(Blame::Driver) && outcome.build_log.is_none()
}

/// How the same work fared on the run's other targets, which is all that a run can add to a
/// failure of unknown blame.
fn on_other_targets(run: &Run, failed: &Config) -> String {
    let (work, mut worst) = (failed.work(), BTreeMap::<&str, Status>::new());
    for Trial { ticket, outcome, .. } in &run.trials {
        let Config { target, .. } = &ticket.config;
        if *target != failed.target && outcome.status.is_evidence() && ticket.config.work() == work
        {
            let known = worst.entry(target).or_insert(outcome.status);
            *known = std::cmp::max_by_key(*known, outcome.status, |status| status.severity());
        }
    }
    if worst.is_empty() {
        return "No other target ran this config; `clstress diagnose` tries the machine's others."
            .into();
    }
    let result = |(target, status): (&str, Status)| match status {
        Status::Pass => format!("passes on {target}"),
        _ => format!("also fails on {target} ({status})"),
    };
    format!("It {}.", join(worst.into_iter().map(result)))
}

/// What a failure means for an application, as far as its blame allows.
fn meaning(run: &Run, trial: &Trial, logs: &mut ShownLogs) -> Vec<String> {
    let Trial { ticket, outcome, .. } = trial;
    let Some(evidence) = outcome.evidence() else { return Vec::new() };
    match evidence.blame() {
        Blame::Driver => {}
        Blame::Application | Blame::System => return vec![evidence.to_string()],
        Blame::Unknown => return vec![evidence.to_string(), on_other_targets(run, &ticket.config)],
    }
    if let Some(log) = &outcome.build_log {
        let failed = "The driver's compiler failed on a valid program.";
        let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        return if lines.is_empty() {
            vec![format!("{failed} It left no log.")]
        } else if logs.0.insert(log.clone()) {
            let shown =
                lines.iter().take(LOG_LINES).map(|line| format!("| {}", shorten(line, 200)));
            let heading = format!("{failed} From its log, logs/trial-{}.log:", ticket.id);
            [heading].into_iter().chain(shown).collect()
        } else {
            vec![format!("{failed} Its log is the same as above.")]
        };
    }
    let Some(scenario) = run.info.scenarios.get(&ticket.config.scenario) else { return Vec::new() };
    let advice = match outcome.status {
        Status::Leak => scenario.leak_meaning.as_deref().unwrap_or(ANY_LEAK),
        _ => &scenario.meaning,
    };
    let mut lines = vec![advice.to_string()];
    if scenario.basis.of(outcome) == Basis::Robustness {
        lines.push("Applications rely on this; the specification does not promise it.".into());
    }
    lines
}

/// What did not run, and what to keep in mind about the rest.
pub fn remarks(sides: &[Side], names: &Names) -> Vec<Finding> {
    let reasons = |status: Status| {
        move |trial: &Trial| {
            let outcome = &trial.outcome;
            Vec::from_iter((outcome.status == status).then(|| outcome.reason.clone()))
        }
    };
    let aborted = |(blame, kind)| {
        let of_blame = |trial: &Trial| match trial.outcome.blame() == Some(blame) {
            true => reasons(Status::Aborted)(trial),
            false => Vec::new(),
        };
        grouped(sides, names, Tone::Caution, kind, of_blame)
    };
    let kinds = [
        (Blame::Application, "aborted because of your kernel"),
        (Blame::System, "aborted, not the driver's fault"),
        (Blame::Unknown, "aborted"),
    ];
    let interrupted = "interrupted, and `clstress resume` reruns it";
    let mut remarks = Vec::from_iter(kinds.into_iter().flat_map(aborted));
    remarks.extend(grouped(sides, names, Tone::Caution, interrupted, reasons(Status::Interrupted)));
    remarks.extend(grouped(sides, names, Tone::Neutral, "skipped", reasons(Status::Skipped)));
    remarks.extend(grouped(sides, names, Tone::Neutral, "note", |trial| notes(trial, true)));
    if sides.iter().any(|side| overview::is_about_speed(side.run)) {
        remarks.extend(disturbance(sides));
    }
    if sides.iter().any(|side| side.run.info.plan.settings.verify == Verify::Off) {
        remarks.push(Finding::new(Tone::Caution, "Results were not checked (--verify off)."));
    }
    remarks.sort_by_key(|remark| remark.tone != Tone::Caution);
    remarks
}

/// The notes that need no action, which only the files show.
pub fn minor_notes(sides: &[Side], names: &Names) -> Vec<Finding> {
    grouped(sides, names, Tone::Neutral, "note", |trial| notes(trial, false))
}

/// Growth in a trial that passed was looked into, and proved no leak.
fn notes(Trial { outcome, .. }: &Trial, need_action: bool) -> Vec<String> {
    let is_minor = |note: &str| outcome.status == Status::Pass && tells_of_growth(note);
    outcome.notes.iter().filter(|note| is_minor(note) != need_action).cloned().collect()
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
    at_most(8, findings, "results.csv")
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
    let waits = |config: &Config| config.queue == Some(Sharing::Shared) && config.threads > 1;
    timed
        .any(|point| point.config.and_groups().any(waits))
        .then(|| Finding::new(Tone::Neutral, SHARED_QUEUE))
}

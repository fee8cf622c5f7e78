//! What a run says of a watched application: its time in each function, and its threads at a failure.

use std::collections::BTreeMap;

use anyhow::Result;

use super::columns::{Row, write_csv};
use super::document::{Block, Cell, Finding, Section, Table, Tone};
use super::names::{Names, scoped};
use super::tables::{blank_trial, identity};
use super::text::{latency, number, percent};
use crate::analysis::{Point, Side};
use crate::files::Dir;
use crate::model::units::count;
use crate::model::{
    CYCLE_STAGE, Cause, FunctionUsage, Outcome, Run, RunInfo, ThreadCalls, Trial, Usage,
};

const CALLS: &str = "calls.csv";
/// How many threads, and how many further mistakes, a finding shows.
const SHOWN: usize = 6;
/// How many of each thread's last calls it shows.
const SHOWN_CALLS: usize = 4;

fn usage(trial: &Trial) -> Option<&Usage> {
    trial.measures.as_ref()?.usage.as_ref()
}

fn call_row(info: &RunInfo, trial: &Trial, usage: &Usage, function: &FunctionUsage) -> Row {
    let config = &trial.ticket.config;
    identity(info, trial.ticket.id)
        .with("round", trial.ticket.round)
        .with("target", &*config.target)
        .with("scenario", &*config.scenario)
        .with("copies", config.threads)
        .word("status", Some(trial.outcome.status))
        .with("function", &*function.function)
        .with("calls", function.calls)
        .with("errors", function.errors)
        .with("total_us", function.total_us)
        .with("mean_us", function.total_us / function.calls.max(1) as f64)
        .with("max_us", function.max_us)
        .with("most_threads_inside", usage.most_threads_inside)
        .with("mean_threads_inside", usage.mean_threads_inside)
}

/// A row for each function that each trial called.
pub fn call_rows(run: &Run) -> impl Iterator<Item = Row> {
    let used = run.trials.iter().filter_map(|trial| Some((trial, usage(trial)?)));
    used.flat_map(|(trial, usage)| {
        usage.functions.iter().map(|function| call_row(&run.info, trial, usage, function))
    })
}

pub fn write_calls(dir: &Dir, run: &Run) -> Result<()> {
    let sample = call_row(&run.info, &blank_trial(), &Usage::default(), &FunctionUsage::default());
    write_csv(dir, CALLS, sample, call_rows(run))
}

/// Each side's functions over all its trials, up to `limit` of them. Empty without an application.
pub fn calls(sides: &[Side], names: &Names, limit: usize) -> Section {
    let header = ["target", "function", "calls", "errors", "time", "share", "mean", "longest"];
    let (mut rows, mut sentences, mut left_out) = (Vec::new(), Vec::new(), 0);
    for side in sides {
        let functions = totals(side);
        let all_us: f64 = functions.iter().map(|function| function.total_us).sum();
        left_out += functions.len().saturating_sub(limit);
        rows.extend(functions.iter().take(limit).map(|function| {
            let whole = |n: u64| Cell::measure(Some(n as f64), |_| n.to_string());
            vec![
                Cell::text(names.side(side)),
                Cell::text(&function.function),
                whole(function.calls),
                if function.errors > 0 { whole(function.errors) } else { Cell::default() },
                Cell::measure(Some(function.total_us), latency),
                Cell::measure(Some(function.total_us / all_us), percent),
                Cell::measure(Some(function.total_us / function.calls as f64), latency),
                Cell::measure(Some(function.max_us), latency),
            ]
        }));
        sentences.extend(threads_inside(side).map(|text| scoped(names.side(side), &text)));
    }
    if !sentences.is_empty() {
        sentences.push("A cycle is one run of one copy. The program's output is in logs/.".into());
    }
    let mut table = Table::new(&header, rows, usize::MAX);
    table.note = (left_out > 0).then(|| format!("({left_out} more rows are in {CALLS})"));
    let sentences = sentences.into_iter().map(|text| Finding::new(Tone::Neutral, text).into());
    let table = (!table.rows.is_empty()).then(|| Block::from(table));
    Section::new("Time in OpenCL", table.into_iter().chain(sentences))
}

/// The most time first.
fn totals(side: &Side) -> Vec<FunctionUsage> {
    let mut totals = BTreeMap::<&str, FunctionUsage>::new();
    for function in side.trials().filter_map(usage).flat_map(|usage| &usage.functions) {
        totals.entry(&function.function).or_default().add(function);
    }
    FunctionUsage::by_time(totals.into_values())
}

fn threads_inside(side: &Side) -> Option<String> {
    let all = Vec::from_iter(side.trials().filter_map(usage));
    let most = all.iter().map(|usage| usage.most_threads_inside).max()?;
    let mean = all.iter().map(|usage| usage.mean_threads_inside).sum::<f64>() / all.len() as f64;
    Some(format!(
        "A copy had up to {} inside OpenCL at once, and {} on average.",
        count(most.into(), "thread"),
        number(mean)
    ))
}

/// How long a run takes alone, and what more copies gain.
pub fn speeds(sides: &[Side], names: &Names) -> Vec<Finding> {
    let of_side = |side: &Side| {
        let mut passed = side.series.first()?.speeds();
        let (fewest, slowest) = passed.next()?;
        let time =
            |point: &Point| point.stage_median(CYCLE_STAGE, |it| Some(it.mean_us)).map(latency);
        let mut text = format!("With {}, a run takes {}.", fewest.config.load(), time(fewest)?);
        if let Some((most, speed)) = passed.last() {
            text += &format!(
                " With {} it takes {}, for {} times the throughput.",
                most.config.load(),
                time(most)?,
                number(speed / slowest)
            );
        }
        Some(Finding::new(Tone::Neutral, scoped(names.side(side), &text)))
    };
    sides.iter().filter_map(of_side).collect()
}

/// The lines below a failure: its further mistakes, and what each thread was doing.
pub fn failure_details(outcome: &Outcome) -> Vec<String> {
    let Some(failure) = &outcome.application else { return Vec::new() };
    let mistakes = outcome.faults.iter().filter(|fault| fault.cause == Some(Cause::BrokenRule));
    let further = mistakes.filter(|fault| !outcome.reason.contains(&fault.message));
    let mut lines = Vec::from_iter(further.take(SHOWN).map(|it| format!("also: {}", it.message)));
    let has_copies = failure.threads.iter().any(|thread| thread.copy > 0);
    lines.extend(failure.threads.iter().take(SHOWN).map(|thread| match has_copies {
        true => format!("copy {}, {}", thread.copy, thread_line(thread)),
        false => thread_line(thread),
    }));
    let more = failure.threads.len().saturating_sub(SHOWN) as u64;
    lines.extend((more > 0).then(|| format!("{} in trials.jsonl", count(more, "more thread"))));
    lines
}

/// "thread 812: in clFinish, after clSetKernelArg x3, clEnqueueNDRangeKernel".
fn thread_line(ThreadCalls { thread_id, call_in_flight, last_calls, .. }: &ThreadCalls) -> String {
    let latest = &last_calls[last_calls.len().saturating_sub(SHOWN_CALLS)..];
    let stretches = latest.chunk_by(|a, b| a == b).map(|same| match same.len() {
        1 => same[0].clone(),
        times => format!("{} x{times}", same[0]),
    });
    let after = match Vec::from_iter(stretches).join(", ") {
        calls if calls.is_empty() => calls,
        calls => format!(", after {calls}"),
    };
    format!("thread {thread_id}: in {}{after}", call_in_flight.as_deref().unwrap_or("no call"))
}

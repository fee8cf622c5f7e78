//! The CSV files that sum trials up: `first-failure.csv` and `summary.csv`.

use anyhow::Result;

use super::columns::{Row, write_csv};
use super::rerun_command;
use super::tables::{blank_trial, identity};
use crate::analysis::{FirstFailure, Point, Series, Side};
use crate::files::Dir;
use crate::model::{CYCLE_STAGE, Measures, RunInfo};

pub fn write(dir: &Dir, info: &RunInfo, sides: &[Side]) -> Result<()> {
    let [failure, summary] = sample_rows(info);
    write_csv(dir, "first-failure.csv", failure, failure_rows(info, sides))?;
    write_csv(dir, "summary.csv", summary, summary_rows(info, sides))
}

/// One of each file, for their columns.
pub(super) fn sample_rows(info: &RunInfo) -> [Row; 2] {
    let trial = &blank_trial();
    let failure = FirstFailure { trial, last_passing_threads: None, failed: 0, attempts: 0 };
    let point = Point { config: &trial.ticket.config, trials: vec![trial] };
    [failure_row(info, &failure), summary_row(info, &point)]
}

pub fn failure_rows<'a>(info: &'a RunInfo, sides: &'a [Side]) -> impl Iterator<Item = Row> + 'a {
    let failures = sides.iter().flat_map(|side| &side.series).filter_map(Series::first_failure);
    failures.map(|failure| failure_row(info, &failure))
}

pub fn summary_rows<'a>(info: &'a RunInfo, sides: &'a [Side]) -> impl Iterator<Item = Row> + 'a {
    sides.iter().flat_map(|side| side.points()).map(|point| summary_row(info, point))
}

fn failure_row(info: &RunInfo, failure: &FirstFailure) -> Row {
    let (ticket, outcome) = (&failure.trial.ticket, &failure.trial.outcome);
    identity(info, ticket.id)
        .with("target", &*ticket.config.target)
        .config(&ticket.config)
        .with("footprint_bytes", ticket.footprint_bytes)
        .word("status", Some(outcome.status))
        .with("last_passing_threads", failure.last_passing_threads)
        .with("failed", failure.failed)
        .with("attempts", failure.attempts)
        .with("reason", &*outcome.reason)
        .with("rerun", rerun_command(info, &ticket.config))
}

fn summary_row(info: &RunInfo, point: &Point) -> Row {
    let interval = point.cycles_per_s_interval();
    identity(info, point.telling().ticket.id)
        .with("target", &*point.config.target)
        .config(point.config)
        .word("status", Some(point.status()))
        .with("attempts", point.attempts())
        .with("failed", point.failed())
        .with("disturbed", point.disturbed())
        .with("cycles_per_s", point.cycles_per_s())
        .with("cycles_per_s_low", interval.map(|(low, _)| low))
        .with("cycles_per_s_high", interval.map(|(_, high)| high))
        .with("gb_per_s", point.median(Measures::gb_per_s))
        .with("p50_us", point.p50_us())
        .with("p90_us", point.stage_median(CYCLE_STAGE, |stage| stage.p90_us))
        .with("p99_us", point.p99_us())
        .with("p999_us", point.stage_median(CYCLE_STAGE, |stage| stage.p999_us))
        .with("verify_share", point.median(|measures| measures.verify_share))
        .with("cpu_s_per_cycle", point.median(|measures| measures.cpu_s_per_cycle))
        .with("items_per_s", point.median(Measures::items_per_s))
}

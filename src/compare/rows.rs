//! `comparison.csv`, `comparison-series.csv` and `unmatched.csv`.

use anyhow::Result;

use super::comparison::{Comparison, ConfigPair};
use super::ratio::{Measure, Pairing, Ratio, Ratios, Verdict};
use crate::analysis::{Point, Side, sides};
use crate::files::Dir;
use crate::model::{CYCLE_STAGE, Config, Run, Target};
use crate::report::columns::{Row, write_csv};
use crate::report::names::Names;
use crate::report::tables::blank_trial;

pub const CONFIGS: &str = "comparison.csv";

pub fn write(dir: &Dir, comparison: &Comparison, names: &Names) -> Result<()> {
    let [of_configs, of_series, of_unmatched] =
        samples().map(|row| row.measured_group(&Config::default(), names));
    write_csv(dir, CONFIGS, of_configs, configs(comparison, names))?;
    write_csv(dir, "comparison-series.csv", of_series, series(comparison, names))?;
    write_csv(dir, "unmatched.csv", of_unmatched, unmatched(comparison, names))
}

/// A row of each file, for its columns.
pub fn samples() -> [Row; 3] {
    let mut run = Run { trials: vec![blank_trial()], ..Run::default() };
    run.info.targets.push(Target::default());
    let side = &sides(std::slice::from_ref(&run))[0];
    let point = &side.series[0].points[0];
    let pair = ConfigPair::new((point, point), Ratios::default());
    [
        config_row(side, side, Pairing::Separate, &pair),
        series_row(side, side, point.config, CYCLE_STAGE, Ratios::default()),
        unmatched_row(side, side, point),
    ]
}

pub fn configs<'a>(comparison: &'a Comparison, names: &'a Names) -> impl Iterator<Item = Row> + 'a {
    comparison.candidates.iter().flat_map(move |candidate| {
        let (reference, side) = (comparison.reference, candidate.side);
        candidate.configs().map(move |pair| {
            config_row(reference, side, candidate.pairing, pair)
                .measured_group(pair.candidate.config, names)
        })
    })
}

pub fn series<'a>(comparison: &'a Comparison, names: &'a Names) -> impl Iterator<Item = Row> + 'a {
    comparison.candidates.iter().flat_map(move |candidate| {
        candidate.series.iter().flat_map(move |pair| {
            let stages =
                pair.stages.iter().map(|stage| (stage.name, Ratios::of_throughput(stage.ratio)));
            [(CYCLE_STAGE, pair.ratios)].into_iter().chain(stages).map(move |(stage, ratios)| {
                series_row(comparison.reference, candidate.side, &pair.candidate.key, stage, ratios)
                    .measured_group(&pair.candidate.key, names)
            })
        })
    })
}

/// Each config without a match, with the side that has it and the side that lacks it.
pub fn lone_points<'a>(
    comparison: &'a Comparison<'a>,
) -> impl Iterator<Item = (&'a Side<'a>, &'a Side<'a>, &'a Point<'a>)> {
    comparison.candidates.iter().flat_map(|candidate| {
        let (reference, side) = (comparison.reference, candidate.side);
        let ours = candidate.only_in_reference.iter().map(move |&point| (reference, side, point));
        ours.chain(candidate.only_in_candidate.iter().map(move |&point| (side, reference, point)))
    })
}

pub fn unmatched<'a>(
    comparison: &'a Comparison<'a>,
    names: &'a Names,
) -> impl Iterator<Item = Row> + 'a {
    lone_points(comparison).map(|(side, other, point)| {
        unmatched_row(side, other, point).measured_group(point.config, names)
    })
}

fn subject(side: &Side, point: Option<&Point>) -> Row {
    let row = Row::default().with("run_id", &*side.run.info.run_id);
    match point {
        Some(point) => row.with("trial_id", point.telling().ticket.id),
        None => row,
    }
    .with("target", &*side.label)
}

/// A ratio and the two ends of its interval, under these names.
pub fn with_ratio(row: Row, [value, low, high]: [&'static str; 3], ratio: Option<Ratio>) -> Row {
    let interval = ratio.and_then(|ratio| ratio.interval);
    row.with(value, ratio.map(|ratio| ratio.value()))
        .with(low, interval.map(|(low, _)| low))
        .with(high, interval.map(|(_, high)| high))
}

pub const RATIO: [&str; 3] = ["ratio", "ratio_low", "ratio_high"];

fn with_throughput(row: Row, ratios: Ratios, verdict: Verdict) -> Row {
    let ratio = ratios.get(Measure::Throughput);
    with_ratio(row, RATIO, ratio)
        .word("verdict", Some(verdict))
        .with("rounds", ratio.map(|ratio| ratio.estimate.count))
}

fn with_latencies(row: Row, ratios: Ratios) -> Row {
    let (p50, p99) = (ratios.get(Measure::P50), ratios.get(Measure::P99));
    let row = with_ratio(row, ["p50_ratio", "p50_ratio_low", "p50_ratio_high"], p50)
        .word("p50_verdict", p50.map(|ratio| ratio.verdict));
    with_ratio(row, ["p99_ratio", "p99_ratio_low", "p99_ratio_high"], p99)
        .word("p99_verdict", p99.map(|ratio| ratio.verdict))
}

fn config_row(reference: &Side, side: &Side, pairing: Pairing, pair: &ConfigPair) -> Row {
    let row = subject(side, Some(pair.candidate)).config(pair.candidate.config);
    let row = with_throughput(row, pair.ratios, pair.verdict(Measure::Throughput))
        .with("paired", pairing == Pairing::ByRound)
        .with("disturbed", pair.reference.disturbed() + pair.candidate.disturbed())
        .word("status", Some(pair.candidate.status()))
        .with("cycles_per_s", pair.candidate.cycles_per_s())
        .with("reference", &*reference.label)
        .with("reference_run_id", &*reference.run.info.run_id)
        .word("reference_kernel", pair.reference.config.kernel)
        .word("reference_status", Some(pair.reference.status()))
        .with("reference_cycles_per_s", pair.reference.cycles_per_s());
    with_latencies(row, pair.ratios)
        .with("failed", pair.candidate.failed())
        .with("attempts", pair.candidate.attempts())
        .with("reference_failed", pair.reference.failed())
        .with("reference_attempts", pair.reference.attempts())
        .with("aborted", pair.aborted())
        .with("collapsed", pair.collapsed)
}

fn series_row(reference: &Side, side: &Side, key: &Config, stage: &str, ratios: Ratios) -> Row {
    let verdict = ratios.get(Measure::Throughput).map_or(Verdict::Inconclusive, |r| r.verdict);
    let row =
        with_throughput(subject(side, None).config(key).with("stage", stage), ratios, verdict);
    with_latencies(row.with("reference", &*reference.label), ratios)
}

fn unmatched_row(side: &Side, other: &Side, point: &Point) -> Row {
    subject(side, Some(point))
        .config(point.config)
        .word("status", Some(point.status()))
        .with("missing_from", &*other.label)
}

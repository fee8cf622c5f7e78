//! Charts of a long trial over time.

use std::collections::BTreeMap;

use super::axis::Axis;
use super::figure::{Figure, Key};
use super::gallery::Figures;
use super::palette::{self, MAX_LINES};
use super::xy::{Dot, Line, Xy, heights};
use crate::analysis::Side;
use crate::model::{Interval, Trial, units};
use crate::report::names::{Names, join};

/// Longer trials have their intervals merged.
const MAX_DOTS: usize = 400;

type Soak<'a> = (&'a Side<'a>, &'a Trial, Vec<&'a Interval>);

pub fn soak_figures(sides: &[Side], names: &Names) -> Figures {
    let mut by_trial: BTreeMap<u32, Vec<&Interval>> = BTreeMap::new();
    for interval in sides.iter().take(1).flat_map(|side| &side.run.intervals) {
        by_trial.entry(interval.trial_id).or_default().push(interval);
    }
    let trials = sides.iter().flat_map(|side| side.trials().map(move |trial| (side, trial)));
    let soaks: Vec<Soak> = trials
        .filter_map(|(side, trial)| Some((side, trial, by_trial.remove(&trial.ticket.id)?)))
        .collect();
    let mut figures = Figures::default();
    let mut add = |kind: &str, title: &str, value: Value, axis: fn(&[Line]) -> Axis| {
        let charts = soaks.chunks(MAX_LINES);
        figures.add(charts.filter_map(|soaks| figure(kind, title, soaks, value, axis, names)));
    };
    add("soak-throughput", "Throughput over time", throughput, |lines| {
        Axis::fitting("cycles per second", heights(lines))
    });
    add("soak-p99", "p99 latency over time", worst_p99, |lines| Axis::latency(heights(lines)));
    add("soak-memory", "Process memory over time", most_memory, |l| {
        Axis::linear("MiB", heights(l))
    });
    figures
}

type Value = fn(&[&Interval]) -> Option<f64>;

fn throughput(intervals: &[&Interval]) -> Option<f64> {
    let cycles: u64 = intervals.iter().map(|interval| interval.cycles).sum();
    Some(cycles as f64 / intervals.iter().map(|interval| interval.length_s).sum::<f64>())
}

fn worst_p99(intervals: &[&Interval]) -> Option<f64> {
    intervals.iter().filter_map(|interval| interval.p99_us).reduce(f64::max)
}

fn most_memory(intervals: &[&Interval]) -> Option<f64> {
    let bytes = intervals.iter().filter_map(|interval| interval.memory_bytes).max()?;
    Some(bytes as f64 / units::MIB as f64)
}

fn end_s(intervals: &[&Interval]) -> f64 {
    intervals.last().map_or(0.0, |last| last.start_s + last.length_s)
}

fn figure(
    kind: &str,
    title: &str,
    soaks: &[Soak],
    value: Value,
    axis: fn(&[Line]) -> Axis,
    names: &Names,
) -> Option<Figure> {
    let longest = soaks.iter().map(|(.., intervals)| end_s(intervals)).reduce(f64::max)?;
    let (unit, seconds) = match longest {
        ..300.0 => ("seconds", 1.0),
        ..18_000.0 => ("minutes", 60.0),
        _ => ("hours", 3600.0),
    };
    let (mut lines, mut legend) = (Vec::new(), Vec::new());
    for (index, (side, trial, intervals)) in soaks.iter().enumerate() {
        let merged = intervals.chunks(intervals.len().div_ceil(MAX_DOTS));
        let dots = merged.map(|some| Dot::new(end_s(some) / seconds, value(some))).collect();
        let status = trial.outcome.status;
        let failures = Vec::from_iter(status.is_failure().then(|| end_s(intervals) / seconds));
        let style = match names.side(side) {
            "" => palette::series(index),
            _ => palette::Style { shape: index, ..palette::series(side.position) },
        };
        lines.push(Line { style, dots, failures, ..Line::default() });
        let name = join([names.side(side), &names.config(&trial.ticket.config)]);
        legend.push((Key::Line(style), format!("{name} (trial {}, {status})", trial.ticket.id)));
    }
    let y = Some(axis(&lines)).filter(|axis| !axis.ticks.is_empty())?;
    let x = Axis::linear(&format!("{unit} since the window opened"), [longest / seconds]);
    let figure = Figure::new(kind, title, "", Xy::of_lines(x, y, lines));
    Some(Figure { legend, ..figure.about(names.common(), soaks.iter().map(|soak| soak.0)) })
}

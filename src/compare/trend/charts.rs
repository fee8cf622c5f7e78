//! Speeds against time: every track at a glance, each step, and each series.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::levels::Reading;
use super::steps::{SeriesTrend, Speed, Step, Trend};
use super::track::{Track, time};
use crate::analysis::{Point, Side, date_and_time};
use crate::compare::ratio::{Measure, Ratio};
use crate::compare::wording::{heading, label, times};
use crate::report::chart::axis::Axis;
use crate::report::chart::figure::{Figure, Key};
use crate::report::chart::gallery::Figures;
use crate::report::chart::grid::{Grid, GridRow, Tile};
use crate::report::chart::palette::{self, MAX_LINES};
use crate::report::chart::ratios;
use crate::report::chart::rows::pages;
use crate::report::chart::xy::{Dot, Line, Stroke, Xy, heights};
use crate::report::names::{Names, join};
use crate::report::text::grouped;

const DAY: f64 = 86_400.0;

/// The one that carries the summary comes first.
pub fn figures(trend: &Trend, names: &Names) -> Figures {
    let mut figures = Figures::of(overview(trend, names));
    let mut stepped: Vec<_> = trend.series.iter().filter_map(largest_step).collect();
    stepped.sort_by(|a, b| b.1.size().total_cmp(&a.1.size()));
    // Each track's largest comes before any track's second.
    let mut seen: BTreeMap<usize, usize> = BTreeMap::new();
    let mut nth = |series: &SeriesTrend| {
        let count = seen.entry(series.track.newest().position).or_default();
        *count += 1;
        *count
    };
    let mut stepped: Vec<_> = stepped.into_iter().map(|found| (nth(found.0), found)).collect();
    stepped.sort_by_key(|&(nth, _)| nth);
    let leading = stepped.iter().filter(|&&(nth, _)| nth == 1).count().min(4);
    let steps = stepped.iter().filter_map(|&(_, (series, step))| of_step(series, step, names));
    figures.extend(Figures::of(steps).folded_after(leading));
    let statuses = trend.by_track().flat_map(|all| statuses(all, names));
    figures.extend(Figures::of(statuses).folded_after(2));
    figures.extend(Figures::of(by_series(trend, names)).folded_after(0));
    figures
}

fn largest_step<'t, 'a>(of: &'t SeriesTrend<'a>) -> Option<(&'t SeriesTrend<'a>, &'t Step<'a>)> {
    let timed = of.steps.iter().filter(|step| step.ratio().is_some());
    Some((of, timed.max_by(|a, b| a.size().total_cmp(&b.size()))?))
}

fn seconds(side: &Side) -> f64 {
    time(side).duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

/// Ticks at the first run of each day, or at each run if all are within two days.
fn time_axis(times: impl IntoIterator<Item = f64>) -> Axis {
    let mut times: Vec<f64> = times.into_iter().collect();
    times.sort_by(f64::total_cmp);
    let (first, last) = (times.first().map_or(0.0, |&t| t), times.last().map_or(0.0, |&t| t));
    let words = |at: f64| date_and_time(SystemTime::UNIX_EPOCH + Duration::from_secs_f64(at));
    let word = |at: f64| match (last - first) / DAY {
        ..2.0 => words(at).1,
        ..330.0 => words(at).0[5..].to_string(),
        _ => words(at).0[..7].to_string(),
    };
    let mut ticks: Vec<(f64, String)> = times.iter().map(|&at| (at, word(at))).collect();
    ticks.dedup_by(|a, b| a.1 == b.1);
    let label = format!("start of the run (UTC), from {}", words(first).0);
    let margin = ((last - first) * 0.04).max(1.0);
    Axis { label, logarithmic: false, min: first - margin, max: last + margin, ticks }
}

fn line(track: Track, values: impl IntoIterator<Item = (usize, f64)>, failed: Vec<usize>) -> Line {
    let at = |run: usize| seconds(&track.runs[run]);
    Line {
        style: palette::series(track.newest().position),
        stroke: Stroke::Solid,
        dots: values.into_iter().map(|(run, value)| Dot::new(at(run), Some(value))).collect(),
        failures: failed.into_iter().map(at).collect(),
    }
}

fn plot(lines: Vec<Line>, y: Axis) -> Xy {
    let times = |line: &Line| {
        line.dots.iter().map(|dot| dot.x).chain(line.failures.iter().copied()).collect::<Vec<_>>()
    };
    Xy::of_lines(time_axis(lines.iter().flat_map(times)), y, lines)
}

/// With the outliers, in the order of time.
fn readings(speed: &Speed) -> Vec<Reading> {
    let mut all = [&speed.levels.readings[..], &speed.levels.outliers[..]].concat();
    all.sort_by_key(|reading| reading.run);
    all
}

fn failed_runs(series: &SeriesTrend) -> Vec<usize> {
    let failed = series.appearances.iter().filter(|(_, series)| series.first_failure().is_some());
    failed.map(|&(run, _)| run).collect()
}

/// A line for each track: the mean of its series, each over its own first level.
fn overview(trend: &Trend, names: &Names) -> Option<Figure> {
    let crowded = trend.tracks.len() > 4;
    let (mut lines, mut legend, mut quiet) = (Vec::new(), Vec::new(), 0);
    for all in trend.by_track() {
        let mut logs: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
        for speed in all.iter().filter_map(|series| series.speeds.first()) {
            let usual = speed.levels.mean(&speed.levels.stretches[0]);
            for Reading { run, log, .. } in readings(speed) {
                logs.entry(run).or_default().push(log - usual);
            }
        }
        let mean = |logs: Vec<f64>| (logs.iter().sum::<f64>() / logs.len() as f64).exp();
        let values = logs.into_iter().map(|(run, logs)| (run, mean(logs)));
        let mut failed: Vec<usize> = all.iter().flat_map(failed_runs).collect();
        failed.sort_unstable();
        failed.dedup();
        let line = line(all[0].track, values, failed);
        let stepped = all.iter().any(|series| !series.steps.is_empty());
        if crowded && !stepped {
            lines.insert(0, Line { stroke: Stroke::Faint, failures: Vec::new(), ..line });
            quiet += 1;
        } else {
            legend.push((Key::Line(line.style), label(all[0].track.newest())));
            lines.push(line);
        }
    }
    lines.iter().find(|line| line.dots.len() > 1)?;
    if quiet > 0 {
        legend.push((Key::Faint, format!("no step ({quiet} of {})", trend.tracks.len())));
    }
    let y = ratios::axis(heights(&lines));
    let plot = Xy { rule: Some(1.0), ..plot(lines, y) };
    let figure = Figure::new("trend", "Speed over time, each against its own start", "", plot);
    Some(
        figure
            .about(names.common(), trend.tracks.iter().map(Track::newest))
            .with_legend(legend)
            .with_notes(["Means over all configs. The drivers are those of the newest runs."]),
    )
}

/// A speed as people know it: cycles per second, or microseconds.
fn value(measure: Measure, log: f64) -> f64 {
    if measure == Measure::Throughput { log.exp() } else { (-log).exp() }
}

fn speed_line(series: &SeriesTrend, speed: &Speed) -> Line {
    let values = readings(speed).into_iter().map(|one| (one.run, value(speed.measure, one.log)));
    line(series.track, values, failed_runs(series))
}

fn speed_plot(measure: Measure, lines: Vec<Line>) -> Xy {
    let y = match measure {
        Measure::Throughput => Axis::fitting("cycles per second", heights(&lines)),
        _ => Axis::latency(heights(&lines)),
    };
    plot(lines, y)
}

const MEANS: &str = "Geometric means over thread counts.";

fn of_step(series: &SeriesTrend, step: &Step, names: &Names) -> Option<Figure> {
    let took_it = |it: &&Speed| it.config == step.config && Some(it.measure) == step.measure();
    let speed = series.speeds.iter().chain(&series.tails).find(took_it)?;
    let (track, levels) = (series.track, &speed.levels);
    let mut lines = vec![speed_line(series, speed)];
    lines.extend(levels.stretches.iter().map(|stretch| {
        let height = value(speed.measure, levels.mean(stretch));
        let ends = [stretch.start, stretch.end - 1].map(|end| (levels.readings[end].run, height));
        Line { stroke: Stroke::Guide, ..line(track, ends, Vec::new()) }
    }));
    let mark = |(run, ratio, _): (usize, Ratio, _)| {
        (seconds(&track.runs[run]), format!("{}: {}", track.when(run), times(ratio.value())))
    };
    let plot = Xy { marks: levels.steps().map(mark).collect(), ..speed_plot(speed.measure, lines) };
    let scope = join([label(track.newest()), names.varied(step.config)]);
    let changes = series.changes(step).join("; ");
    let changed = format!("Changed on {}: {changes}.", track.when(step.run));
    let figure =
        Figure::new("step", &format!("{} over time", heading(speed.measure)), &scope, plot)
            .about(names.common(), [&track.runs[step.run]])
            .with_legend([(Key::Line(palette::series(track.newest().position)), "each run")])
            .with_legend([(Key::Guide, "level between steps")])
            .with_notes((!changes.is_empty()).then_some(changed))
            .with_notes((step.config.threads == 0).then_some(MEANS));
    Some(figure)
}

/// The tracks side by side, in a chart for each series that is still run.
fn by_series(trend: &Trend, names: &Names) -> Vec<Figure> {
    let current = trend.series.iter().filter(|series| series.is_current());
    let timed = current.filter_map(|series| Some((series, series.speeds.first()?)));
    let named =
        timed.filter(|(_, speed)| speed.levels.readings.len() > 1).map(|(series, speed)| {
            (join([heading(speed.measure), names.varied(speed.config)]), (series, speed))
        });
    let chart = |some: &[(&SeriesTrend, &Speed)]| {
        let (_, speed) = some[0];
        let lines: Vec<Line> = some.iter().map(|(of, speed)| speed_line(of, speed)).collect();
        let newest = || some.iter().map(|(series, _)| series.track.newest());
        let key = |side: &Side| (Key::Line(palette::series(side.position)), label(side));
        let title = format!("{} over time", heading(speed.measure));
        Figure::new(
            "history",
            &title,
            &names.varied(speed.config),
            speed_plot(speed.measure, lines),
        )
        .about(names.common(), newest())
        .with_legend(newest().map(key))
        .with_notes((speed.config.threads == 0).then_some(MEANS))
    };
    grouped(named).iter().flat_map(|(_, all)| all.chunks(MAX_LINES)).map(chart).collect()
}

/// The series of one track that failed in its latest runs, with the worst status of each run.
fn statuses(all: &[SeriesTrend], names: &Names) -> Vec<Figure> {
    const MAX_RUNS: usize = 30;
    let track = all[0].track;
    let runs = track.runs.len().saturating_sub(MAX_RUNS)..track.runs.len();
    let row = |series: &SeriesTrend| {
        let tile = |run| {
            let (_, series) = series.appearances.iter().rfind(|&&(at, _)| at == run)?;
            let statuses = series.points.iter().map(Point::status);
            statuses.max_by_key(|status| status.severity()).map(Tile::of_status)
        };
        let name = names.series(&series.appearances[0].1.key);
        GridRow { name, tiles: runs.clone().map(tile).collect() }
    };
    let failed = |series: &&SeriesTrend| failed_runs(series).iter().any(|run| runs.contains(run));
    let rows: Vec<GridRow> = all.iter().filter(failed).map(row).collect();
    let chart = |groups| {
        let columns = Axis::places("run", runs.clone().map(|run| track.when(run)));
        let grid = Grid { columns, groups };
        let (legend, gaps) = (grid.legend(), grid.gaps_note());
        Figure::new("failures", "Failures over time", &label(track.newest()), grid)
            .about(names.common(), [track.newest()])
            .with_legend(legend)
            .with_notes(gaps)
    };
    pages(vec![(String::new(), rows)]).into_iter().map(chart).collect()
}

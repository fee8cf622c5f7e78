//! Charts of one target: its statuses, and where each series' time goes.

use std::collections::BTreeSet;

use super::axis::Axis;
use super::figure::{Figure, Key};
use super::grid::Grid;
use super::overlay::{caveats, latency_axis, shared_queue_note};
use super::palette::{self, Colour};
use super::xy::{Dot, Line, Xy};
use super::{Figures, soak};
use crate::analysis::{Point, Series, Side};
use crate::model::units::{self, count};
use crate::model::{CYCLE_STAGE, Config, PROFILE_PARTS, Status, percentile_us};
use crate::report::names::{Names, join};
use crate::report::text::trim_zeros;

type Subject<'a> = (&'a Side<'a>, &'a Series<'a>);

pub fn detail_figures(sides: &[Side], names: &Names) -> Figures {
    const MAP_ROWS: usize = 20;
    let each = sides.iter().flat_map(|side| side.series.iter().map(move |series| (side, series)));
    let timed: Vec<Subject> = each.filter(|(_, series)| series.peak().is_some()).collect();
    let mut figures = soak::figures(sides, names);
    figures.add(&timed, |&subject| percentiles(subject, names));
    figures.add(&timed, |&subject| stages(subject, names));
    let profiled = timed.iter().filter(|(side, _)| side.run.info.plan.settings.profile);
    let steps = profiled.flat_map(|&of| of.1.steps().into_iter().map(move |step| (of, step)));
    figures.add(steps, |(subject, step)| profile(subject, step, names));
    let mut rows: Vec<Subject> = sides
        .iter()
        .flat_map(|side| side.series.iter().map(move |series| (side, series)))
        .collect();
    // Sizes that share the other axes stand together, so that a limit shows as a staircase.
    rows.sort_by_cached_key(|(side, series)| {
        (side.position, Config { mem_bytes: None, ..series.key.clone() })
    });
    let mut maps: Vec<&[Subject]> = rows.chunks(MAP_ROWS).collect();
    maps.sort_by_key(|rows| rows.iter().all(|(_, series)| series.first_failure().is_none()));
    figures.add(maps, |rows| Some(status_map(rows, names)));
    figures
}

fn figure(kind: &str, title: &str, (side, series): Subject, plot: Xy, names: &Names) -> Figure {
    let mut figure = Figure::new(kind, title, &names.full(side, &series.key), plot);
    figure.notes = caveats([(side, series)].into_iter());
    figure.notes.extend(shared_queue_note([series].into_iter()));
    figure.about(names.common(), [side])
}

fn percentiles(subject: Subject, names: &Names) -> Option<Figure> {
    const MAX_LINES: usize = 7;
    let passed: Vec<&Point> = subject.1.speeds().map(|(point, _)| point).collect();
    let last = passed.len() - 1;
    let picks: BTreeSet<usize> = (0..MAX_LINES).map(|nth| nth * last / (MAX_LINES - 1)).collect();
    let curves = picks.into_iter().filter_map(|pick| Some((passed[pick], curve(passed[pick])?)));
    let (mut lines, mut legend) = (Vec::new(), Vec::new());
    for (index, (point, dots)) in curves.enumerate() {
        lines.push(Line { index, dots, ..Line::default() });
        legend.push((Key::Series(index), count(point.threads().into(), "thread")));
    }
    let reach = lines.iter().flat_map(|line| &line.dots).map(|dot| dot.x).reduce(f64::max)?;
    let mut x = Axis::log("percentile", [2.0, reach]);
    let between = [5.0, 20.0, 50.0].into_iter().filter(|_| reach <= 100.0);
    let mut ticks: Vec<f64> = [2.0, 1e1, 1e2, 1e3, 1e4, 1e5].into_iter().chain(between).collect();
    ticks.retain(|&one_in| one_in <= reach);
    ticks.sort_by(f64::total_cmp);
    let percent = |one_in: f64| trim_zeros(format!("{:.3}", 100.0 - 100.0 / one_in)) + "%";
    x.ticks = ticks.into_iter().map(|one_in| (one_in, percent(one_in))).collect();
    let plot = Xy::of_lines(x, latency_axis("time per cycle", &lines), lines);
    Some(Figure { legend, ..figure("percentiles", "Latency by percentile", subject, plot, names) })
}

/// The latency that one cycle in `x` exceeds, over all rounds, as far as there are samples.
fn curve(point: &Point) -> Option<Vec<Dot>> {
    let rounds = point.passing().filter_map(|m| m.stage(CYCLE_STAGE)?.histogram.unpack());
    let pooled = rounds.reduce(|sum, round| sum + round)?;
    let one_in =
        (0..5).flat_map(|decade| [2.0, 3.0, 5.0, 10.0].map(|step| step * 10f64.powi(decade)));
    let dots = one_in.map(|x| Dot::new(x, percentile_us(&pooled, 1.0 - 1.0 / x)));
    Some(dots.filter(|dot| dot.y.is_some()).collect::<Vec<_>>()).filter(|dots| !dots.is_empty())
}

/// The unit in which times up to `longest_us` read well, and its length in microseconds.
pub fn time_unit(longest_us: f64) -> (&'static str, f64) {
    match longest_us {
        ..2e3 => ("microseconds", 1.0),
        ..2e6 => ("milliseconds", 1e3),
        _ => ("seconds", 1e6),
    }
}

/// The mean time of each of `stages`, if the config passed and has any of them.
pub fn mean_times(point: &Point, stages: &[impl AsRef<str>]) -> Option<Vec<f64>> {
    let mean = |stage: &str| point.stage_median(stage, |stage| Some(stage.mean_us));
    let means: Vec<_> = stages.iter().map(|stage| mean(stage.as_ref())).collect();
    let known = point.status() == Status::Pass && means.iter().any(Option::is_some);
    known.then(|| means.into_iter().map(Option::unwrap_or_default).collect())
}

pub fn stack_legend(parts: impl IntoIterator<Item = impl ToString>) -> Vec<(Key, String)> {
    let key = |index| Key::Fill(palette::series(index), "");
    parts.into_iter().enumerate().map(|(index, part)| (key(index), part.to_string())).collect()
}

fn stacked(series: &Series, stages: &[impl AsRef<str>]) -> Option<Xy> {
    let times: Vec<_> = series.points.iter().map(|point| mean_times(point, stages)).collect();
    let longest = times.iter().flatten().map(|parts| parts.iter().sum()).reduce(f64::max)?;
    let (unit, us) = time_unit(longest);
    let column = |parts: Option<Vec<f64>>| -> Vec<(f64, Colour)> {
        let parts = parts.into_iter().flatten().enumerate();
        parts.map(|(index, time)| (time / us, palette::series(index))).collect()
    };
    let failed = series.points.iter().enumerate().filter(|(_, p)| p.status().is_failure());
    let failures = failed.map(|(place, _)| place as f64).collect();
    Some(Xy {
        x: Axis::places("threads", series.points.iter().map(|point| point.threads().to_string())),
        y: Axis::linear(&format!("mean time, {unit}"), [longest / us]),
        lines: vec![Line { index: palette::FAILURE_INDEX, failures, ..Line::default() }],
        columns: times.into_iter().map(column).collect(),
        rule: None,
    })
}

fn stages(subject: Subject, names: &Names) -> Option<Figure> {
    let steps = subject.1.steps();
    let figure = figure("stages", "Time per stage", subject, stacked(subject.1, &steps)?, names);
    Some(Figure { legend: stack_legend(steps), ..figure })
}

fn profile(subject: Subject, step: &str, names: &Names) -> Option<Figure> {
    let plot = stacked(subject.1, &PROFILE_PARTS.map(|part| format!("{step}/{part}")))?;
    let (kind, title) = (format!("profile {step}"), format!("Where the {step} stage waits"));
    let mut figure = figure(&kind, &title, subject, plot, names);
    let reading = "If enqueue grows, threads wait on a driver lock or for a CPU; \
                   if queued or submitted grows, on the device.";
    figure.notes.push(reading.to_string());
    Some(Figure { legend: stack_legend(PROFILE_PARTS), ..figure })
}

fn status_map(rows: &[Subject], names: &Names) -> Figure {
    let counts: BTreeSet<u32> =
        rows.iter().flat_map(|(_, series)| &series.points).map(Point::threads).collect();
    let row = |&(side, series): &Subject| {
        let rest = names.full(side, &Config { mem_bytes: None, ..series.key.clone() });
        let name = join([rest, series.key.mem_bytes.map(units::bytes).unwrap_or_default()]);
        (name, counts.iter().map(|&threads| series.at(threads).map(Point::status)).collect())
    };
    let columns = Axis::places("threads", counts.iter().map(u32::to_string));
    let grid = Grid { columns, rows: rows.iter().map(row).collect() };
    let legend = grid.legend();
    let gaps = grid.rows.iter().any(|(_, cells)| cells.contains(&None));
    let mut figure = Figure::new("status", "Status by threads and memory per thread", "", grid);
    figure.notes.extend(gaps.then(|| "An empty place was not tried.".to_string()));
    Figure { legend, ..figure.about(names.common(), rows.iter().map(|&(side, _)| side)) }
}

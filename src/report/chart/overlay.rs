//! Charts that lay several series or targets over each other.

use std::collections::{BTreeMap, BTreeSet};

use super::Figures;
use super::axis::Axis;
use super::figure::{Figure, Key};
use super::palette::{self, SERIES};
use super::xy::{Dot, Line, Stroke, Xy, heights};
use crate::analysis::{Point, Series, Side, passing_measures};
use crate::model::{Config, Matmul, Sharing, Status, Trial, units};
use crate::report::findings::SHARED_QUEUE;
use crate::report::names::{Names, join};
use crate::report::text::{latency, trim_zeros};

/// The series that share a chart.
pub struct Panel<'a> {
    /// What they have in common and other panels do not.
    pub scope: String,
    /// Each with its name in the legend.
    pub members: Vec<(&'a Side<'a>, &'a Series<'a>, String)>,
}

/// With several targets, a panel has one series of each. With one, it has all series of one size.
pub fn panels<'a>(sides: &'a [Side<'a>], names: &Names) -> Vec<Panel<'a>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for side in sides {
        for series in side.series.iter().filter(|s| s.points.iter().any(|p| p.attempts() > 0)) {
            let Config { scenario, mem_bytes, .. } = &series.key;
            let size =
                Config { scenario: scenario.clone(), mem_bytes: *mem_bytes, ..Config::default() };
            let (scope, name) = match sides.len() {
                1 => (names.series(&size), names.within_size(&series.key)),
                _ => (names.series(&series.key), side.label.clone()),
            };
            let name = if name.is_empty() { side.label.clone() } else { name };
            groups.entry((size, scope)).or_default().push((side, series, name));
        }
    }
    let split = |((_, scope), members): (&(Config, String), &Vec<_>)| -> Vec<Panel> {
        let panel = |members: &[_]| Panel { scope: scope.clone(), members: members.to_vec() };
        members.chunks(SERIES.len()).map(panel).collect()
    };
    groups.iter().flat_map(split).collect()
}

impl<'a> Panel<'a> {
    pub fn series(&self) -> impl Iterator<Item = &'a Series<'a>> + '_ {
        self.members.iter().map(|&(_, series, _)| series)
    }

    pub fn sides(&self) -> impl Iterator<Item = &'a Side<'a>> + '_ {
        self.members.iter().map(|&(side, ..)| side)
    }

    pub fn threads(&self) -> Axis {
        Axis::threads(self.series().flat_map(|series| &series.points).map(Point::threads))
    }

    /// Each member's place in the palette.
    fn indices(&self) -> Vec<usize> {
        palette::indices(self.sides().map(|side| side.position).collect())
    }

    fn lines(&self, stroke: Stroke, dot: impl Fn(&Point) -> Dot) -> Vec<Line> {
        let line = |(index, series): (usize, &Series)| {
            let failed = series.points.iter().filter(|point| point.status().is_failure());
            let gap_or_dot = |point: &Point| match point.status() {
                Status::Pass => dot(point),
                _ => Dot::new(point.threads(), None),
            };
            let failures = failed.filter(|_| stroke == Stroke::Solid).map(|p| p.threads().into());
            let dots = series.points.iter().map(gap_or_dot).collect();
            Line { index, stroke, dots, failures: failures.collect() }
        };
        self.indices().into_iter().zip(self.series()).map(line).collect()
    }

    fn figure(&self, kind: &str, title: &str, plot: Xy, names: &Names) -> Figure {
        let entry = |(index, (_, series, name)): (usize, &(_, &Series, String))| {
            let failure = series.first_failure().map(|first| {
                format!(
                    " ({} at {})",
                    first.trial.outcome.status, first.trial.ticket.config.threads
                )
            });
            (Key::Series(index), format!("{name}{}", failure.unwrap_or_default()))
        };
        let legend = self.indices().into_iter().zip(&self.members).map(entry).collect();
        let figure = Figure::new(kind, title, &self.scope, plot);
        Figure { legend, notes: self.caveats(), ..figure.about(names.common(), self.sides()) }
    }

    pub fn caveats(&self) -> Vec<String> {
        caveats(self.members.iter().map(|&(side, series, _)| (side, series)))
    }
}

/// What a reader who sees only the chart must know about its speeds.
pub fn caveats<'a>(shown: impl Iterator<Item = (&'a Side<'a>, &'a Series<'a>)>) -> Vec<String> {
    let (mut passed, mut disturbed, mut seen) = (0, 0, BTreeSet::new());
    let mut kernels: BTreeMap<Matmul, BTreeSet<&str>> = BTreeMap::new();
    for (side, series) in shown.filter(|(side, series)| seen.insert((side.position, &series.key))) {
        passed += series.points.iter().flat_map(Point::passing).count();
        disturbed += series.points.iter().map(Point::disturbed).sum::<usize>();
        if let Some(kernel) = series.key.kernel {
            kernels.entry(kernel).or_default().insert(&side.label);
        }
    }
    let users: BTreeSet<_> = kernels.values().collect();
    let each = kernels.iter().map(|(kernel, sides)| format!("{kernel} on {}", join(sides)));
    let kernels = format!("Different kernels: {}.", each.collect::<Vec<_>>().join("; "));
    let load = format!("Other programs or a pause disturbed {disturbed} of {passed} trials.");
    (users.len() > 1)
        .then_some(kernels)
        .into_iter()
        .chain((disturbed > 0).then_some(load))
        .collect()
}

pub fn shared_queue_note<'a>(mut series: impl Iterator<Item = &'a Series<'a>>) -> Option<String> {
    series.any(|series| series.key.queue == Some(Sharing::Shared)).then(|| SHARED_QUEUE.to_string())
}

pub fn latency_axis(label: &str, lines: &[Line]) -> Axis {
    Axis::log(&format!("{label}, log scale"), heights(lines)).worded(|us| {
        let text = latency(us);
        let (number, unit) = text.split_once(' ').unwrap_or_default();
        format!("{} {unit}", trim_zeros(number.to_string()))
    })
}

pub fn overlay_figures(sides: &[Side], names: &Names) -> Figures {
    let panels = panels(sides, names);
    let mut figures = Figures::default();
    figures.add(&panels, |panel| throughput(panel, names));
    // Two lines each for many targets would be a thicket.
    let (crowded, roomy): (Vec<_>, Vec<_>) = panels.iter().partition(|p| p.members.len() > 4);
    figures.add(roomy, |panel| latencies(panel, names));
    figures.add(&crowded, |panel| percentile(panel, "p50", |point| point.p50_us(), names));
    figures.add(&crowded, |panel| percentile(panel, "p99", |point| point.p99_us(), names));
    figures.add([sides], |sides| trial_order(sides, names));
    figures
}

fn throughput(panel: &Panel, names: &Names) -> Option<Figure> {
    let lines = panel.lines(Stroke::Solid, |point| Dot {
        interval: point.cycles_per_s_interval(),
        ..Dot::new(point.threads(), point.cycles_per_s())
    });
    let heights = heights(&lines);
    if heights.is_empty() && lines.iter().all(|line| line.failures.is_empty()) {
        return None;
    }
    let banded = lines.iter().flat_map(|line| &line.dots).any(|dot| dot.interval.is_some());
    let plot = Xy::of_lines(panel.threads(), Axis::fitting("cycles per second", heights), lines);
    let mut figure = panel.figure("throughput", "Throughput", plot, names);
    figure.notes.extend(banded.then(|| "Medians over rounds, with 95% intervals.".to_string()));
    Some(figure)
}

fn latencies(panel: &Panel, names: &Names) -> Option<Figure> {
    let mut lines = panel.lines(Stroke::Solid, |point| Dot::new(point.threads(), point.p50_us()));
    let tails = panel.lines(Stroke::Dashed, |point| Dot::new(point.threads(), point.p99_us()));
    let (medians, known_tails) = (heights(&lines).len(), heights(&tails).len());
    lines.extend(tails);
    let plot = Xy::of_lines(panel.threads(), latency_axis("time per cycle", &lines), lines);
    let mut figure = panel.figure("latency", "Latency", plot, names);
    figure.legend.extend([(Key::Solid, "p50".to_string()), (Key::Dashed, "p99".to_string())]);
    let sparse = "p99 is left out where a trial had fewer than 100 cycles.";
    figure.notes.extend((known_tails < medians).then(|| sparse.to_string()));
    figure.notes.extend(shared_queue_note(panel.series()));
    (medians > 0).then_some(figure)
}

fn percentile(
    panel: &Panel,
    name: &str,
    value: fn(&Point) -> Option<f64>,
    names: &Names,
) -> Option<Figure> {
    let lines = panel.lines(Stroke::Solid, |point| Dot::new(point.threads(), value(point)));
    heights(&lines).first()?;
    let plot = Xy::of_lines(panel.threads(), latency_axis("time per cycle", &lines), lines);
    let (kind, title) = (format!("latency {name}"), format!("{name} latency"));
    let mut figure = panel.figure(&kind, &title, plot, names);
    figure.notes.extend(shared_queue_note(panel.series()));
    Some(figure)
}

/// Shows drift and disturbance, which medians hide.
fn trial_order(sides: &[Side], names: &Names) -> Option<Figure> {
    const MAX_DOTS: usize = 400;
    let sides = &sides[..sides.len().min(SERIES.len())];
    let one_config = sides.iter().all(|side| side.points().count() <= 1);
    let dots = |point: &Point| -> Vec<Dot> {
        let unit = if one_config { Some(1.0) } else { point.cycles_per_s() };
        let speed = |trial: &Trial| Some(passing_measures(trial)?.cycles_per_s()? / unit?);
        point.trials.iter().map(|trial| Dot::new(trial.ticket.id, speed(trial))).collect()
    };
    let line = |(index, side): (usize, &Side)| {
        let repeated = side.points().filter(|point| point.passing().count() > 1);
        let mut dots: Vec<Dot> = repeated.flat_map(dots).collect();
        dots.sort_by(|a, b| a.x.total_cmp(&b.x));
        let dots = dots.iter().copied().step_by(dots.len() / MAX_DOTS + 1).collect();
        Line { index, stroke: Stroke::None, dots, failures: Vec::new() }
    };
    let lines: Vec<Line> = sides.iter().enumerate().map(line).collect();
    let last = lines.iter().flat_map(|line| &line.dots).map(|dot| dot.x).reduce(f64::max)?;
    let mut x = Axis::linear("trial", [last]);
    x.ticks.retain(|(trial, _)| trial.fract() == 0.0);
    let y = match one_config {
        true => Axis::fitting("cycles per second", heights(&lines)),
        false => {
            let around_one = heights(&lines).into_iter().chain([0.8, 1.25]);
            Axis::log("throughput over its config's median", around_one)
        }
    };
    let plot = Xy { rule: (!one_config).then_some(1.0), ..Xy::of_lines(x, y, lines) };
    let threads = sides[0].points().next().filter(|_| one_config);
    let threads = threads.map(|point| units::count(point.threads().into(), "thread"));
    let figure = Figure::new("trial-order", "Throughput in trial order", "", plot);
    let legend = sides.iter().enumerate().map(|(i, side)| (Key::Series(i), side.label.clone()));
    let config = join([threads.unwrap_or_default(), names.common()]);
    Some(Figure { legend: legend.collect(), ..figure.about(config, sides) })
}

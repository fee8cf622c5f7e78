//! What medians hide: the spread of latencies, and drift from trial to trial.

use std::collections::BTreeSet;

use super::axis::Axis;
use super::figure::{Figure, Key};
use super::gallery::Figures;
use super::palette::{self, MAX_LINES, Style};
use super::panel::{Shown, caveats, shared_queue_note};
use super::stages::timed_series;
use super::xy::{Dot, Line, Stroke, Xy, heights};
use crate::analysis::{Point, Side, passing_measures};
use crate::model::{CYCLE_STAGE, Trial, percentile_us};
use crate::report::names::{Names, join};
use crate::report::text::trim_zeros;

pub fn detail_figures(sides: &[Side], names: &Names) -> Figures {
    let (swept, lone): (Vec<_>, Vec<_>) =
        timed_series(sides).into_iter().partition(|(_, series)| series.points.len() > 1);
    let mut figures = Figures::of(swept.into_iter().filter_map(|(side, series)| {
        const MAX_COUNTS: usize = 7;
        let passed: Vec<&Point> = series.speeds().map(|(point, _)| point).collect();
        let picks = (0..MAX_COUNTS).map(|nth| nth * (passed.len() - 1) / (MAX_COUNTS - 1));
        let picks: BTreeSet<usize> = picks.collect();
        let lines = picks.iter().enumerate().map(|(nth, &pick)| {
            let name = names.threads(passed[pick].config);
            ((side, passed[pick]), palette::step(nth, picks.len()), name)
        });
        percentiles(&names.full(side, &series.key), lines, names)
    }));
    figures.add(lone.chunks(MAX_LINES).filter_map(|some| {
        let lines = some.iter().enumerate().map(|(nth, &(side, series))| {
            let point = &series.points[0];
            let (name, style) = match names.side(side) {
                "" if some.len() > 1 => (names.varied(point.config), palette::series(nth)),
                _ => {
                    let style =
                        Style { shape: nth / sides.len(), ..palette::series(side.position) };
                    (join([&side.label, &names.varied(point.config)]), style)
                }
            };
            ((side, point), style, name)
        });
        percentiles("", lines, names)
    }));
    figures.add(sides.chunks(MAX_LINES).filter_map(|sides| trial_order(sides, names)));
    figures.folded_after(0)
}

fn percentiles<'a>(
    scope: &str,
    members: impl Iterator<Item = (Shown<'a>, Style, String)>,
    names: &Names,
) -> Option<Figure> {
    let (mut lines, mut legend, mut shown) = (Vec::new(), Vec::new(), Vec::new());
    for ((side, point), style, name) in members {
        let Some(dots) = curve(point) else { continue };
        lines.push(Line { style, dots, ..Line::default() });
        legend.push((Key::Line(style), name));
        shown.push((side, point));
    }
    let reach = lines.iter().flat_map(|line| &line.dots).map(|dot| dot.x).reduce(f64::max)?;
    // Too few cycles for a p90 make no curve.
    (reach >= 10.0).then_some(())?;
    let mut x = Axis::log("percentile", [2.0, reach]);
    let between = if reach <= 100.0 { vec![5.0, 20.0, 50.0] } else { Vec::new() };
    let mut ticks: Vec<f64> = [2.0, 1e1, 1e2, 1e3, 1e4, 1e5].into_iter().chain(between).collect();
    ticks.retain(|&one_in| one_in <= reach);
    ticks.sort_by(f64::total_cmp);
    let percent = |one_in: f64| trim_zeros(format!("{:.3}", 100.0 - 100.0 / one_in)) + "%";
    x.ticks = ticks.into_iter().map(|one_in| (one_in, percent(one_in))).collect();
    let plot = Xy::of_lines(x, Axis::latency(heights(&lines)), lines);
    let figure = Figure::new("percentiles", "Latency by percentile", scope, plot)
        .about(names.common(), shown.iter().map(|&(side, _)| side))
        .with_legend(legend)
        .with_notes(caveats(shown.iter().copied()))
        .with_notes(shared_queue_note(shown));
    Some(figure)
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

fn trial_order(sides: &[Side], names: &Names) -> Option<Figure> {
    const MAX_DOTS: usize = 400;
    let one_config = sides.iter().all(|side| side.points().count() <= 1);
    let dots = |point: &Point| -> Vec<Dot> {
        let unit = if one_config { Some(1.0) } else { point.cycles_per_s() };
        let speed = |trial: &Trial| Some(passing_measures(trial)?.cycles_per_s()? / unit?);
        point.trials.iter().map(|trial| Dot::new(trial.ticket.id, speed(trial))).collect()
    };
    let line = |side: &Side| {
        let repeated = side.points().filter(|point| point.passing().count() > 1);
        let mut dots: Vec<Dot> = repeated.flat_map(dots).collect();
        dots.sort_by(|a, b| a.x.total_cmp(&b.x));
        let dots = dots.iter().copied().step_by(dots.len() / MAX_DOTS + 1).collect();
        Line { style: palette::series(side.position), stroke: Stroke::None, dots, failures: vec![] }
    };
    let lines: Vec<Line> = sides.iter().map(line).collect();
    let last = lines.iter().flat_map(|line| &line.dots).map(|dot| dot.x).reduce(f64::max)?;
    let mut x = Axis::linear("trial", [last]);
    x.ticks.retain(|(trial, _)| trial.fract() == 0.0);
    let y = match one_config {
        true => Axis::fitting("cycles per second", heights(&lines)),
        false => {
            Axis::log("speed / its config's median", heights(&lines).into_iter().chain([0.8, 1.25]))
        }
    };
    let plot = Xy { rule: (!one_config).then_some(1.0), ..Xy::of_lines(x, y, lines) };
    let key = |side: &Side| (Key::Line(palette::series(side.position)), side.label.clone());
    let figure = Figure::new("trial-order", "Throughput in trial order", "", plot);
    Some(figure.about(names.common(), sides).with_legend(sides.iter().map(key)))
}

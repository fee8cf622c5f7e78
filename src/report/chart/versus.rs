//! Charts of a comparison: ratios, stage times and first failures, target by target.

use super::Figures;
use super::axis::Axis;
use super::detail::{mean_times, stack_legend, time_unit};
use super::figure::{Figure, Key};
use super::overlay::{Panel, caveats, panels, shared_queue_note};
use super::palette::{self, SERIES};
use super::rows::{Row, Rows};
use super::xy::{Dot, Line, Xy, heights};
use crate::analysis::{
    Candidate, Comparison, ConfigPair, Pairing, Point, SeriesPair, Side, Verdict,
};
use crate::model::Status;
use crate::model::units::count;
use crate::report::names::{Names, join};
use crate::report::text::{latency, percent, times};

/// More configs than this are drawn as lines against threads.
const MAX_ROWS: usize = 24;

pub fn comparison_figures(sides: &[Side], comparison: &Comparison, names: &Names) -> Figures {
    let mut figures = Figures::default();
    let candidates = comparison.candidates.iter().filter(|candidate| candidate.obstacle.is_none());
    let pairs = candidates.flat_map(|of| of.series.iter().map(move |pair| (of, pair)));
    let pairs: Vec<Pair> = pairs.filter(|(_, pair)| !pair.configs.is_empty()).collect();
    match pairs.iter().map(|(_, pair)| pair.configs.len()).sum() {
        0 => {}
        1..=MAX_ROWS => figures.add([&pairs], |pairs| Some(ratio_rows(pairs, comparison, names))),
        _ => figures.add(pairs.chunks(SERIES.len()), |pairs| ratio_lines(pairs, comparison, names)),
    }
    let panels = panels(sides, names);
    figures.add(&panels, |panel| first_failures(panel, names));
    figures.add(&panels, |panel| stage_times(panel, names));
    figures
}

type Pair<'a> = (&'a Candidate<'a>, &'a SeriesPair<'a>);

fn ratio_figure(figure: Figure, pairs: &[Pair], comparison: &Comparison, names: &Names) -> Figure {
    let sides = [comparison.reference].into_iter().chain(pairs.iter().map(|(of, _)| of.side));
    let mut figure = figure.about(names.common(), sides);
    figure.notes = caveats(pairs.iter().flat_map(|(of, pair)| {
        [(comparison.reference, pair.reference), (of.side, pair.candidate)]
    }));
    let ratios = pairs.iter().flat_map(|(_, pair)| &pair.configs).filter_map(|config| config.ratio);
    let rounds = ratios.map(|ratio| ratio.estimate.count).max().unwrap_or(0);
    let separate = pairs.iter().any(|(of, _)| of.pairing == Pairing::Separate);
    let how = if separate { "rounds in separate runs" } else { "interleaved rounds" };
    figure.notes.push(match rounds {
        ..2 => "One round gives no intervals: any difference may be noise.".to_string(),
        _ => format!("{rounds} {how}; the intervals hold together with 95% confidence."),
    });
    figure
}

fn ratio_title(pairs: &[Pair], comparison: &Comparison) -> String {
    let reference = &comparison.reference.label;
    match comparison.candidates.len() {
        1 => format!("Throughput of {} against {reference}", pairs[0].0.side.label),
        _ => format!("Throughput against {reference}"),
    }
}

fn dot(config: &ConfigPair) -> Dot {
    let ratio = config.ratio.filter(|_| config.candidate.status() == Status::Pass);
    let interval = ratio.and_then(|ratio| ratio.interval);
    Dot { interval, ..Dot::new(config.candidate.threads(), ratio.map(|ratio| ratio.value())) }
}

fn ratio_axis(lines: &[Line], comparison: &Comparison) -> Axis {
    let floor = 1.0 - comparison.judging.threshold;
    let label = "throughput ratio, log scale; above 1 is faster";
    Axis::log(label, heights(lines).into_iter().chain([floor, 1.0 / floor]))
}

fn ratio_rows(pairs: &[Pair], comparison: &Comparison, names: &Names) -> Figure {
    let (mut rows, mut dots) = (Vec::new(), Vec::new());
    for of in &comparison.candidates {
        let label = if comparison.candidates.len() > 1 { &of.side.label } else { "" };
        for config in of.configs().filter(|_| of.obstacle.is_none()) {
            let dot = dot(config);
            let figures = match config.ratio.filter(|_| dot.y.is_some()) {
                Some(ratio) => times(&ratio),
                None => {
                    format!("{} against {}", config.candidate.status(), config.reference.status())
                }
            };
            rows.push(Row {
                name: join([label, &names.config(config.candidate.config)]),
                dot: dot.y.map(|ratio| (ratio, of.side.position)),
                interval: dot.interval,
                remark: format!("{figures}: {}", config.verdict),
                ..Row::default()
            });
            dots.push(dot);
        }
    }
    let axis = ratio_axis(&[Line { dots, ..Line::default() }], comparison);
    let floor = 1.0 - comparison.judging.threshold;
    let plot = Rows { axis, rows, rule: Some((1.0, (floor, 1.0 / floor))) };
    let mut figure = Figure::new("ratio", &ratio_title(pairs, comparison), "", plot);
    let same = format!("within {}: counts as the same", percent(comparison.judging.threshold));
    figure.legend =
        vec![(Key::Solid, "ratio and interval".into()), (Key::Fill(palette::SHADE, ""), same)];
    ratio_figure(figure, pairs, comparison, names)
}

fn ratio_lines(pairs: &[Pair], comparison: &Comparison, names: &Names) -> Option<Figure> {
    let (mut lines, mut legend) = (Vec::new(), Vec::new());
    let indices = palette::indices(pairs.iter().map(|(of, _)| of.side.position).collect());
    for (index, (of, pair)) in indices.into_iter().zip(pairs) {
        let broke = pair.configs.iter().filter(|config| config.verdict == Verdict::Broke);
        let failures = broke.map(|config| config.candidate.threads().into()).collect();
        let dots = pair.configs.iter().map(dot).collect();
        lines.push(Line { index, dots, failures, ..Line::default() });
        legend.push((Key::Series(index), names.full(of.side, &pair.candidate.key)));
    }
    heights(&lines).first()?;
    let x = Axis::threads(lines.iter().flat_map(|line| &line.dots).map(|dot| dot.x as u32));
    let plot = Xy { rule: Some(1.0), ..Xy::of_lines(x, ratio_axis(&lines, comparison), lines) };
    let figure = Figure::new("ratio", &ratio_title(pairs, comparison), "", plot);
    Some(ratio_figure(Figure { legend, ..figure }, pairs, comparison, names))
}

fn first_failures(panel: &Panel, names: &Names) -> Option<Figure> {
    panel.series().find_map(|series| series.first_failure())?;
    let (passing, _) = palette::status(Status::Pass);
    let rows = panel.members.iter().map(|(_, series, name)| {
        let first = series.first_failure();
        let highest = series.points.iter().rfind(|point| point.status() == Status::Pass);
        let passes = first.as_ref().map_or(highest.map(Point::threads), |f| f.last_passing_threads);
        let failure =
            first.map(|first| (first.trial.ticket.config.threads, first.trial.outcome.status));
        Row {
            name: name.clone(),
            bars: Vec::from_iter(passes.map(|threads| (0.0, threads.into(), passing))),
            failure: failure.map(|(threads, _)| threads.into()),
            remark: match failure {
                Some((threads, status)) => {
                    format!("{status} at {}", count(threads.into(), "thread"))
                }
                None => format!("no failure up to {}", passes.unwrap_or(0)),
            },
            ..Row::default()
        }
    });
    let plot = Rows { axis: panel.threads(), rows: rows.collect(), rule: None };
    let mut figure = Figure::new("first-failure", "First failure", &panel.scope, plot);
    figure.legend =
        vec![(Key::Fill(passing, ""), "pass".into()), (Key::Failure, "first failure".into())];
    Some(figure.about(names.common(), panel.sides()))
}

/// At the highest thread count that the most targets passed.
fn stage_times(panel: &Panel, names: &Names) -> Option<Figure> {
    let steps = panel.series().map(|series| series.steps()).max_by_key(Vec::len)?;
    let times_at = |threads: u32| -> Vec<Option<Vec<f64>>> {
        panel.series().map(|series| mean_times(series.at(threads)?, &steps)).collect()
    };
    let counts =
        panel.series().flat_map(|series| series.speeds()).map(|(point, _)| point.threads());
    let threads =
        counts.max_by_key(|&threads| (times_at(threads).iter().flatten().count(), threads))?;
    let times = times_at(threads);
    let totals = || times.iter().flatten().map(|parts| parts.iter().sum());
    let longest = totals().reduce(f64::max)?;
    // On one scale, the stages of a far quicker target would be too thin to see.
    let as_shares = totals().any(|total| total < longest / 20.0);
    let (unit, us) = time_unit(longest);
    let rows = panel.members.iter().zip(&times).map(|((_, series, name), parts)| {
        let mut total = 0.0;
        let us = if as_shares { parts.iter().flatten().sum::<f64>() / 100.0 } else { us };
        let bars = parts.iter().flatten().enumerate().map(|(index, time)| {
            total += time;
            ((total - time) / us, total / us, palette::series(index))
        });
        let bars = bars.collect();
        let remark = match (parts, series.at(threads).map(Point::status)) {
            (Some(_), _) => latency(total),
            (None, Some(Status::Pass)) => "no stage times".to_string(),
            (None, status) => status.map_or("not run".to_string(), |status| status.to_string()),
        };
        Row { name: name.clone(), bars, remark, ..Row::default() }
    });
    let axis = match as_shares {
        true => Axis::linear("percent of the target's own mean time, given at the right", [100.0]),
        false => Axis::linear(&format!("mean time, {unit}"), [longest / us]),
    };
    let plot = Rows { axis, rows: rows.collect(), rule: None };
    let title = format!("Time per stage at {}", count(threads.into(), "thread"));
    let mut figure = Figure::new("target-stages", &title, &panel.scope, plot);
    figure.notes = panel.caveats();
    figure.notes.extend(shared_queue_note(panel.series()));
    Some(Figure { legend: stack_legend(steps), ..figure.about(names.common(), panel.sides()) })
}

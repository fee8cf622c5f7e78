//! Where a cycle's time goes.

use std::collections::BTreeSet;

use super::axis::Axis;
use super::bars::time_unit;
use super::figure::{Figure, Key};
use super::gallery::Figures;
use super::palette::{self, Colour};
use super::panel::{Along, Panel, Shown, caveats, panels, row_name, shared_queue_note};
use super::rows::{MAX_ROWS, Row, Rows, pages};
use super::xy::{Line, Xy};
use crate::analysis::{Point, Series, Side};
use crate::model::units::count;
use crate::model::{PROFILE_PARTS, Status};
use crate::report::names::Names;
use crate::report::text::{Group, grouped, latency};

/// The mean time of each of `stages`, if the config passed and has any of them.
fn mean_times(point: &Point, stages: &[impl AsRef<str>]) -> Option<Vec<f64>> {
    let mean = |stage: &str| point.stage_median(stage, |stage| Some(stage.mean_us));
    let means: Vec<_> = stages.iter().map(|stage| mean(stage.as_ref())).collect();
    let known = point.status() == Status::Pass && means.iter().any(Option::is_some);
    known.then(|| means.into_iter().map(Option::unwrap_or_default).collect())
}

fn finish(figure: Figure, parts: &[&str], shown: &[Shown], names: &Names) -> Figure {
    let key = |index| Key::Fill(palette::step(index, parts.len()).colour, "");
    figure
        .about(names.common(), shown.iter().map(|&(side, _)| side))
        .with_legend(parts.iter().enumerate().map(|(index, part)| (key(index), part)))
        .with_notes(caveats(shown.iter().copied()))
        .with_notes(shared_queue_note(shown.iter().copied()))
}

/// Each side's first series, then each side's second: if charts are left out, no target is.
pub fn timed_series<'a>(sides: &'a [Side<'a>]) -> Vec<(&'a Side<'a>, &'a Series<'a>)> {
    let timed = |side: &'a Side<'a>| {
        let timed = side.series.iter().filter(|series| series.peak().is_some());
        timed.map(move |series| (side, series)).enumerate()
    };
    let mut all: Vec<_> = sides.iter().flat_map(timed).collect();
    all.sort_by_key(|&(nth, _)| nth);
    all.into_iter().map(|(_, subject)| subject).collect()
}

/// A run's stages: against threads for each series, or else a row for each config.
pub fn stage_figures(sides: &[Side], names: &Names) -> Figures {
    let timed = timed_series(sides);
    let profiled = timed.iter().filter(|(side, _)| side.run.info.plan.settings.profile);
    let steps = profiled.flat_map(|&of| of.1.steps().into_iter().map(move |step| (of, step)));
    let mut figures =
        Figures::of(steps.filter_map(|((side, series), step)| profile(side, series, step, names)));
    let mut stages = Figures::of(timed.iter().filter_map(|&(side, series)| {
        let steps = series.steps();
        (series.points.len() > 1 && steps.len() > 1).then_some(())?;
        let scope = names.full(side, &series.key);
        let figure = Figure::new("stages", "Time per stage", &scope, columns(series, &steps)?);
        Some(finish(figure, &steps, &shown(side, series), names))
    }));
    if sides.len() == 1 {
        stages.add(lone_configs(sides, "stages", names));
    }
    figures.extend(stages.folded_after(0));
    figures
}

/// Stages target by target. Those of a fleet are left to `comparison-series.csv`.
pub fn target_stage_figures(sides: &[Side], names: &Names) -> Figures {
    if sides.len() > MAX_ROWS {
        return Figures::default();
    }
    let panels = panels(sides, Along::Threads, names);
    let at_one_count = panels.iter().filter(|panel| panel.has_lines());
    let mut figures = Figures::of(at_one_count.filter_map(|panel| at_most_threads(panel, names)));
    figures.add(lone_configs(sides, "target-stages", names));
    figures.folded_after(0)
}

fn shown<'a>(side: &'a Side<'a>, series: &'a Series<'a>) -> Vec<Shown<'a>> {
    series.points.iter().map(|point| (side, point)).collect()
}

fn columns(series: &Series, stages: &[impl AsRef<str>]) -> Option<Xy> {
    let times: Vec<_> = series.points.iter().map(|point| mean_times(point, stages)).collect();
    let longest = times.iter().flatten().map(|parts| parts.iter().sum()).reduce(f64::max)?;
    let (unit, us) = time_unit(longest);
    let column = |parts: Option<Vec<f64>>| -> Vec<(f64, Colour)> {
        let parts = parts.into_iter().flatten().enumerate();
        parts.map(|(index, time)| (time / us, palette::step(index, stages.len()).colour)).collect()
    };
    let failed = series.points.iter().enumerate().filter(|(_, p)| p.status().is_failure());
    let failures = failed.map(|(place, _)| place as f64).collect();
    let x = Axis::places("threads", series.points.iter().map(|point| point.threads().to_string()));
    let y = Axis::linear(&format!("mean time, {unit}"), [longest / us]);
    let plot = Xy::of_lines(x, y, vec![Line { failures, ..Line::default() }]);
    Some(Xy { columns: times.into_iter().map(column).collect(), ..plot })
}

fn profile(side: &Side, series: &Series, step: &str, names: &Names) -> Option<Figure> {
    let plot = columns(series, &PROFILE_PARTS.map(|part| format!("{step}/{part}")))?;
    let (kind, title) = (format!("profile {step}"), format!("Where the {step} stage waits"));
    let figure = Figure::new(&kind, &title, &names.full(side, &series.key), plot);
    let reading = "If enqueue grows, threads wait on a driver lock or for a CPU; \
                   if queued or submitted grows, on the device.";
    Some(finish(figure, &PROFILE_PARTS, &shown(side, series), names).with_notes([reading]))
}

/// The series that ran at one thread count. Each scenario has stages of its own, and so a chart.
fn lone_configs(sides: &[Side], kind: &str, names: &Names) -> Vec<Figure> {
    let lone = sides.iter().flat_map(|side| {
        side.series.iter().filter(|s| s.points.len() == 1).map(move |s| (side, &s.points[0]))
    });
    let scenarios = grouped(lone.map(|shown| (shown.1.config.scenario.clone(), shown)));
    let several = scenarios.len() > 1;
    let charts = scenarios.into_iter().flat_map(|(scenario, shown)| {
        let groups = grouped(shown.into_iter().map(|one| (row_name(one, names).0, one)));
        let scope = if several { scenario } else { String::new() };
        pages(groups).into_iter().map(move |page| (scope.clone(), page))
    });
    let name = |shown: Shown| row_name(shown, names).1;
    charts
        .filter_map(|(scope, page)| rows((kind, "Time per stage", &scope), &page, name, names))
        .collect()
}

/// At the highest thread count that the most targets passed.
fn at_most_threads(panel: &Panel, names: &Names) -> Option<Figure> {
    let passed = || panel.shown().filter(|(_, point)| point.status() == Status::Pass);
    let counts = passed().map(|(_, point)| point.threads());
    let targets = |threads| passed().filter(|(_, point)| point.threads() == threads).count();
    let counts: BTreeSet<u32> = counts.collect();
    let threads = counts.into_iter().max_by_key(|&threads| (targets(threads), threads))?;
    let shown = panel.shown().filter(|(_, point)| point.threads() == threads).collect();
    let title = format!("Time per stage at {}", count(threads.into(), "thread"));
    let name = |(side, _): Shown| side.label.clone();
    rows(("target-stages", &title, &panel.scope), &[(String::new(), shown)], name, names)
}

fn rows(
    (kind, title, scope): (&str, &str, &str),
    page: &[Group<Shown>],
    name: impl Fn(Shown) -> String,
    names: &Names,
) -> Option<Figure> {
    let shown: Vec<Shown> = page.iter().flat_map(|(_, rows)| rows).copied().collect();
    let steps =
        shown.iter().filter_map(|(side, point)| Some(side.series_of(point.config)?.steps()));
    let steps = steps.max_by_key(Vec::len).filter(|steps| steps.len() > 1)?;
    let totals = || shown.iter().filter_map(|(_, p)| Some(mean_times(p, &steps)?.iter().sum()));
    let longest = totals().reduce(f64::max)?;
    // On one scale, the stages of a far quicker config would be too thin to see.
    let as_shares = totals().any(|total| total < longest / 20.0);
    let (unit, us) = time_unit(longest);
    let row = |&(side, point): &Shown| {
        let name = name((side, point));
        let Some(parts) = mean_times(point, &steps) else {
            let status = point.status();
            let remark =
                if status == Status::Pass { "not known".into() } else { status.to_string() };
            return Row { name, remark, ..Row::default() };
        };
        let whole: f64 = parts.iter().sum();
        let (us, mut end) = (if as_shares { whole / 100.0 } else { us }, 0.0);
        let bars = parts.iter().enumerate().map(|(index, time)| {
            end += time;
            ((end - time) / us, end / us, palette::step(index, steps.len()).colour)
        });
        Row { name, bars: bars.collect(), remark: latency(whole), ..Row::default() }
    };
    let groups = page.iter().map(|(heading, all)| (heading.clone(), all.iter().map(row).collect()));
    let axis = match as_shares {
        true => Axis::linear("percent of the mean time (shown at the right)", [100.0]),
        false => Axis::linear(&format!("mean time, {unit}"), [longest / us]),
    };
    let figure = Figure::new(kind, title, scope, Rows::new(axis, groups.collect()));
    Some(finish(figure, &steps, &shown, names))
}

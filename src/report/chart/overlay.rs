//! Throughput, speed-up and latency against what was varied, with a line for each target or mode.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;

use super::axis::Axis;
use super::bars;
use super::figure::{Figure, Key};
use super::gallery::Figures;
use super::palette::Style;
use super::panel::{
    Along, INTERVALS, Member, Panel, Rate, Shown, caveats, panels, shared_queue_note,
};
use super::xy::{Dot, Line, Stroke, Xy, heights};
use crate::analysis::{Gain, Point, Scaling, Side, Speeds};
use crate::model::Status;
use crate::model::units::count;
use crate::report::names::{Names, join};
use crate::report::text::some_of;

/// The intervals of more lines than this only hide each other.
const MAX_BANDS: usize = 4;

/// Throughput comes first, unless the runs fixed it with `--rate`. The rest are details.
pub fn speed_figures<'a>(sides: &'a [Side<'a>], names: &Names) -> Figures {
    let legible = |panel: Panel<'a>| match sides.len() {
        1 => panel.in_parts(),
        _ => vec![panel.with_a_crowd()],
    };
    let lined = |along| {
        let all = panels(sides, along, names).into_iter().flat_map(legible);
        Vec::from_iter(all.filter(Panel::has_lines))
    };
    let along = Along::of(sides);
    let (main, by_threads) = (lined(along), lined(Along::Threads));
    let file_axes = BTreeSet::from_iter(names.file_axes());
    let by_file_axes = Vec::from_iter(file_axes.into_iter().map(|axis| lined(Along::File(axis))));
    let on_a_line: BTreeSet<*const Point> = main
        .iter()
        .chain(&by_threads)
        .chain(by_file_axes.iter().flatten())
        .flat_map(Panel::shown)
        .map(|(_, p)| ptr::from_ref(p))
        .collect();
    let all = sides.iter().flat_map(|side| side.points().map(move |point| (side, point)));
    let lone: Vec<Shown> =
        all.filter(|(_, p)| p.attempts() > 0 && !on_a_line.contains(&ptr::from_ref(p))).collect();

    let speeds = &Vec::from_iter(sides.iter().map(Speeds::of));
    let lines = main.iter().filter_map(|panel| throughput(panel, names, speeds));
    let mut first = Figures::of(lines.chain(bars::throughput(&lone, names)));
    let mut second = latency_figures(&main, names);
    if lone.len() > 1 {
        second.add(bars::latencies(&lone, names));
    }
    let at_rate = sides.iter().any(|side| side.run.info.plan.settings.rate.is_some());
    if at_rate && (lone.len() > 1 || !main.is_empty()) {
        (first, second) = (second, first);
    }
    let mut rest = Figures::default();
    if !at_rate {
        rest.add(by_threads.iter().filter_map(|panel| speed_up(panel, names)));
    }
    if along == Along::Size {
        rest.add(by_threads.iter().filter_map(|panel| throughput(panel, names, speeds)));
        rest.extend(latency_figures(&by_threads, names));
    }
    first = first.folded_after(4);
    for panels in &by_file_axes {
        let figures = panels.iter().filter_map(|panel| throughput(panel, names, speeds));
        first.extend(Figures::of(figures).folded_after(2));
    }
    first.extend(second.folded_after(if sides.len() > 1 { 0 } else { 2 }));
    first.extend(rest.folded_after(if sides.len() > 1 { 0 } else { 2 }));
    first
}

fn latency_figures(panels: &[Panel], names: &Names) -> Figures {
    // Two lines each for many targets would be a thicket.
    let (crowded, roomy): (Vec<_>, Vec<_>) = panels.iter().partition(|p| p.members.len() > 4);
    let mut figures = Figures::of(roomy.iter().filter_map(|panel| latencies(panel, names)));
    figures.add(crowded.iter().filter_map(|panel| percentile(panel, "p50", |p| p.p50_us(), names)));
    figures.add(crowded.iter().filter_map(|panel| percentile(panel, "p99", |p| p.p99_us(), names)));
    figures
}

fn lines(panel: &Panel, stroke: Stroke, dot: impl Fn(&Member, &Point) -> Dot) -> Vec<Line> {
    let line = |member: &Member| {
        let gap_or_dot = |point: &&Point| match point.status() {
            Status::Pass => dot(member, point),
            _ => Dot::new(panel.x(point), None),
        };
        let dots = member.points.iter().map(gap_or_dot).collect();
        let stroke = if member.faint { Stroke::Faint } else { stroke };
        let marked = |point: &&&Point| stroke == Stroke::Solid && point.status().is_failure();
        let failures = member.points.iter().filter(marked).map(|point| panel.x(point)).collect();
        Line { style: member.style, stroke, dots, failures }
    };
    panel.members.iter().map(line).collect()
}

fn figure(panel: &Panel, kind: &str, title: &str, plot: Xy, names: &Names) -> Figure {
    let entry = |member: &Member| {
        let failure = member.first_failure().map(|point| {
            format!(" ({} at {})", point.status(), panel.along.word(panel.x(point) as u64))
        });
        (Key::Line(member.style), format!("{}{}", member.name, failure.unwrap_or_default()))
    };
    let (crowd, named): (Vec<_>, Vec<_>) = panel.members.iter().partition(|member| member.faint);
    let others = match crowd.iter().filter_map(|member| member.first_failure()).count() {
        0 => format!("{} others", crowd.len()),
        failing => format!("{} others, {failing} failing", crowd.len()),
    };
    let figure = Figure::new(kind, title, &panel.scope, plot);
    Figure { title: join([&figure.title, &panel.part]), ..figure }
        .about(names.common(), panel.sides())
        .with_legend(named.into_iter().map(entry))
        .with_legend((!crowd.is_empty()).then_some((Key::Faint, others)))
        .with_notes(caveats(panel.shown()))
}

/// Where the lines stop rising, and where they begin to fall.
fn scaling_marks(panel: &Panel, speeds: &[Speeds]) -> Vec<(f64, String)> {
    /// More would hide the lines.
    const MAX_MARKS: usize = 4;
    let named = Vec::from_iter(panel.members.iter().filter(|member| !member.faint));
    let (mut ends, mut losses) = (BTreeMap::new(), BTreeMap::new());
    for member in named.iter().filter(|_| panel.along == Along::Threads) {
        let scaling = || {
            let speeds = speeds.iter().find(|it| ptr::eq(it.side, member.side))?;
            speeds.scaling(speeds.side.series_of(member.points.first()?.config)?)
        };
        let Some(scaling) = scaling().filter(Scaling::ends) else { continue };
        let note = |at: &mut BTreeMap<u32, Vec<String>>, threads: u32| {
            at.entry(threads).or_default().push(member.name.clone());
        };
        if scaling.gain != Gain::Unknown {
            note(&mut ends, scaling.enough.threads());
        }
        if let Some(loss) = scaling.loss {
            note(&mut losses, loss.from_threads);
        }
    }
    let marks = |what: &'static str, at: BTreeMap<u32, Vec<String>>| {
        let all = named.len();
        at.into_iter().map(move |(threads, lines)| match lines.len() == all {
            true => (threads.into(), format!("{what} at {threads}")),
            false => (threads.into(), format!("{what} at {threads}: {}", some_of(lines, 1, ""))),
        })
    };
    marks("scaling ends", ends).chain(marks("loss begins", losses)).take(MAX_MARKS).collect()
}

fn throughput(panel: &Panel, names: &Names, speeds: &[Speeds]) -> Option<Figure> {
    let rate = match panel.along {
        Along::Threads | Along::File(_) => Rate::of_work(panel.shown()),
        Along::Size => Rate::across_sizes(panel.shown()),
    };
    let lines = lines(panel, Stroke::Solid, |_, point| Dot {
        interval: if panel.members.len() > MAX_BANDS { None } else { rate.interval(point) },
        ..Dot::new(panel.x(point), rate.of(point))
    });
    let heights = heights(&lines);
    heights.first()?;
    let banded = lines.iter().flat_map(|line| &line.dots).any(|dot| dot.interval.is_some());
    let plot = Xy {
        marks: scaling_marks(panel, speeds),
        ..Xy::of_lines(panel.axis(), Axis::fitting(rate.label(), heights), lines)
    };
    let by =
        if let Along::File(axis) = panel.along { format!(" by {axis}") } else { String::new() };
    Some(
        figure(panel, &format!("throughput{by}"), &format!("Throughput{by}"), plot, names)
            .with_notes(rate.note())
            .with_notes(banded.then_some(INTERVALS)),
    )
}

/// Each line over its own throughput at the fewest threads.
fn speed_up(panel: &Panel, names: &Names) -> Option<Figure> {
    let base = panel.shown().map(|(_, point)| point.threads()).min()?;
    let mut lines = lines(panel, Stroke::Solid, |member, point| {
        let first = member.points.iter().find(|point| point.threads() == base);
        let gain = || Some(point.cycles_per_s()? / Rate::Cycles.of(first?)?);
        Dot::new(point.threads(), gain())
    });
    lines.iter().find(|line| line.dots.iter().filter_map(|dot| dot.y).count() > 1)?;
    let x = panel.axis();
    let gains = heights(&lines);
    let last = panel.shown().map(|(_, point)| point.threads()).max()?;
    // The ideal line leaves the chart rather than flatten what was measured.
    let top =
        (gains.iter().copied().fold(1.0, f64::max) * 2.0).min(f64::from(last) / f64::from(base));
    let label = format!("speed-up over {}", panel.shown().next()?.1.config.count_of(base));
    let y = match x.logarithmic {
        true => Axis::log(&label, gains.into_iter().chain([top])),
        false => Axis::linear(&label, gains.into_iter().chain([top])),
    };
    let dots = [1.0, top].map(|gain| Dot::new(gain * f64::from(base), Some(gain))).into();
    lines.insert(0, Line { stroke: Stroke::Guide, dots, ..Line::default() });
    let cpus = |side: &Side| side.run.info.machine.cpus as u64;
    let counts: BTreeSet<u64> = panel.sides().map(cpus).filter(|&cpus| cpus > 0).collect();
    let word = |number: u64| {
        let owners = panel.members.iter().filter(|member| cpus(member.side) == number);
        let owners = some_of(owners.map(|m| m.name.clone()), 3, ", ");
        if counts.len() > 1 {
            format!("{} ({owners})", count(number, "CPU"))
        } else {
            count(number, "CPU")
        }
    };
    let (inside, beyond): (Vec<u64>, Vec<u64>) =
        counts.iter().partition(|&&cpus| (x.min..=x.max).contains(&(cpus as f64)));
    let marks = inside.into_iter().map(|cpus| (cpus as f64, word(cpus))).collect();
    let beyond = join(beyond.into_iter().map(word));
    let plot = Xy {
        marks,
        ..Xy::of_lines(x, y.worded(|gain| format!("{}x", (gain * 1e3).round() / 1e3)), lines)
    };
    let figure = figure(panel, "speed-up", "Speed-up", plot, names);
    let note = (!beyond.is_empty()).then(|| format!("Beyond the chart: {beyond}."));
    Some(figure.with_legend([(Key::Guide, "ideal")]).with_notes(note))
}

fn latencies(panel: &Panel, names: &Names) -> Option<Figure> {
    let mut both = lines(panel, Stroke::Solid, |_, point| Dot::new(panel.x(point), point.p50_us()));
    let tails = lines(panel, Stroke::Dashed, |_, point| Dot::new(panel.x(point), point.p99_us()));
    let (medians, known_tails) = (heights(&both).len(), heights(&tails).len());
    both.extend(tails);
    let plot = Xy::of_lines(panel.axis(), Axis::latency(heights(&both)), both);
    let sparse = "p99 is left out where a trial had fewer than 100 cycles.";
    let figure = figure(panel, "latency", "Latency", plot, names)
        .with_legend([(Key::Line(Style::default()), "p50")])
        .with_legend((known_tails > 0).then_some((Key::Dashed, "p99")))
        .with_notes((known_tails < medians).then_some(sparse))
        .with_notes(shared_queue_note(panel.shown()));
    (medians > 0).then_some(figure)
}

fn percentile(
    panel: &Panel,
    name: &str,
    value: fn(&Point) -> Option<f64>,
    names: &Names,
) -> Option<Figure> {
    let lines = lines(panel, Stroke::Solid, |_, point| Dot::new(panel.x(point), value(point)));
    heights(&lines).first()?;
    let plot = Xy::of_lines(panel.axis(), Axis::latency(heights(&lines)), lines);
    let (kind, title) = (format!("latency {name}"), format!("{name} latency"));
    Some(figure(panel, &kind, &title, plot, names).with_notes(shared_queue_note(panel.shown())))
}

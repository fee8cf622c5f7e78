//! Bars, for configs that differ in a choice and not in a number.

use super::axis::Axis;
use super::figure::Figure;
use super::palette;
use super::panel::{INTERVALS, Rate, Shown, caveats, row_name, shared_queue_note};
use super::rows::{Row, Rows, pages};
use crate::analysis::Point;
use crate::model::Status;
use crate::report::names::Names;
use crate::report::text::{Group, grouped, latency, number};

/// The configs of each chart, the fastest of a group first.
fn ranked<'a>(shown: &[Shown<'a>], names: &Names) -> Vec<Vec<Group<Shown<'a>>>> {
    let mut groups = grouped(shown.iter().map(|&one| (row_name(one, names).0, one)));
    let speed = |(_, point): &Shown| Rate::Cycles.of(point).unwrap_or(0.0);
    groups.iter_mut().for_each(|(_, rows)| rows.sort_by(|a, b| speed(b).total_cmp(&speed(a))));
    pages(groups)
}

/// A bar of `value` for each config that passed, and the status of the others.
fn rows(
    page: &[Group<Shown>],
    names: &Names,
    value: impl Fn(&Point) -> Option<f64>,
    finish: impl Fn(&Point, f64, Row) -> Row,
) -> Vec<Group<Row>> {
    let row = |&(side, point): &Shown| {
        let row = Row { name: row_name((side, point), names).1, ..Row::default() };
        match (point.status(), value(point)) {
            (Status::Pass, Some(value)) => {
                let bars = vec![(0.0, value, palette::series(side.position).colour)];
                finish(point, value, Row { bars, ..row })
            }
            (status, _) => Row { remark: status.to_string(), ..row },
        }
    };
    page.iter().map(|(heading, all)| (heading.clone(), all.iter().map(row).collect())).collect()
}

fn members<'a>(page: &[Group<Shown<'a>>]) -> Vec<Shown<'a>> {
    page.iter().flat_map(|(_, rows)| rows).copied().collect()
}

fn figure(kind: &str, title: &str, plot: Rows, shown: &[Shown], names: &Names) -> Figure {
    Figure::new(kind, title, "", plot)
        .about(names.common(), shown.iter().map(|&(side, _)| side))
        .with_notes(caveats(shown.iter().copied()))
}

pub fn throughput(shown: &[Shown], names: &Names) -> Vec<Figure> {
    let rate = Rate::Cycles;
    let chart = |page: &Vec<Group<Shown>>| {
        let shown = members(page);
        let groups = rows(
            page,
            names,
            |point| rate.of(point),
            |point, value, row| Row {
                interval: rate.interval(point),
                remark: number(value),
                ..row
            },
        );
        let reach = |(_, point): &Shown| {
            let speed = rate.of(point)?;
            Some(rate.interval(point).map_or(speed, |(_, high)| high.min(speed * 1.5)))
        };
        let axis = Axis::linear(rate.label(), [shown.iter().filter_map(reach).reduce(f64::max)?]);
        let repeated = shown.iter().any(|(_, point)| rate.interval(point).is_some());
        let figure = figure("throughput", "Throughput", Rows::new(axis, groups), &shown, names);
        Some(figure.with_notes(repeated.then_some(INTERVALS)))
    };
    ranked(shown, names).iter().filter_map(chart).collect()
}

/// The unit in which times up to `longest_us` read well, and its length in microseconds.
pub fn time_unit(longest_us: f64) -> (&'static str, f64) {
    match longest_us {
        ..2e3 => ("microseconds", 1.0),
        ..2e6 => ("milliseconds", 1e3),
        _ => ("seconds", 1e6),
    }
}

pub fn latencies(shown: &[Shown], names: &Names) -> Vec<Figure> {
    let chart = |page: &Vec<Group<Shown>>| {
        let shown = members(page);
        let passed = shown.iter().filter(|(_, point)| point.status() == Status::Pass);
        let reach = passed.filter_map(|(_, point)| point.p99_us().or(point.p50_us()));
        let longest = reach.reduce(f64::max)?;
        let (unit, us) = time_unit(longest);
        let groups = rows(
            page,
            names,
            |point| Some(point.p50_us()? / us),
            |point, p50, mut row| {
                row.remark = latency(p50 * us);
                if let Some(p99) = point.p99_us() {
                    let pale = palette::blend(&[row.bars[0].2, palette::WHITE], 0.65);
                    row.bars.push((p50, p99 / us, pale));
                    row.remark += &format!(", {}", latency(p99));
                }
                row
            },
        );
        let axis = Axis::linear(&format!("{unit} per cycle"), [longest / us]);
        let has_tails = shown.iter().any(|(_, point)| point.p99_us().is_some());
        let title = if has_tails { "Latency: p50 (dark) and p99 (pale)" } else { "Latency: p50" };
        let figure = figure("latency", title, Rows::new(axis, groups), &shown, names);
        Some(figure.with_notes(shared_queue_note(shown)))
    };
    ranked(shown, names).iter().filter_map(chart).collect()
}

//! The table of a run's configs.

use std::collections::BTreeSet;

use super::document::{Cell, Table, Tone};
use super::names::{Names, counted};
use super::text::{latency, number};
use crate::analysis::{Point, Series, Side, common_speed};
use crate::model::{Measures, Run, Status};

const HEADER: [&str; 10] = [
    "target",
    "series",
    "threads",
    "status",
    "cycles/s",
    "95% interval",
    "items/s",
    "GB/s",
    "p50",
    "p99",
];

/// The most thread counts that fit across the terminal.
const COUNTS_ACROSS: usize = 7;

pub fn is_about_speed(run: &Run) -> bool {
    run.info.plan.purpose.measures_speed()
}

pub fn tone(status: Status) -> Tone {
    match status {
        Status::Pass => Tone::Good,
        Status::Skipped => Tone::Neutral,
        Status::Exhausted | Status::Interrupted | Status::Aborted => Tone::Caution,
        _ => Tone::Bad,
    }
}

/// Every config, in up to `limit` rows.
pub fn full(sides: &[Side], names: &Names, limit: usize) -> Table {
    let rows = sides.iter().flat_map(|side| side.points().map(|point| row(side, point, names)));
    let counted = counted(sides.iter().flat_map(Side::points).map(|point| point.config));
    Table::new(&HEADER.map(|name| if name == "threads" { counted } else { name }), rows, limit)
}

/// A row for each series and a column for some thread counts. `None` where the table of every
/// config fits `limit` rows, or would be no longer.
pub fn by_series(sides: &[Side], names: &Names, limit: usize) -> Option<Table> {
    let points = || sides.iter().flat_map(Side::points);
    let counts = landmarks(points().map(Point::threads).collect());
    if points().count() <= limit || counts.len() < 2 {
        return None;
    }
    let is_paced = sides[0].run.info.plan.settings.rate.is_some();
    let (unit, speed) = common_speed(points());
    let cell = |point: Option<&Point>| match point {
        None => Cell::default(),
        Some(point) if point.status() != Status::Pass => Cell::text(point.status()),
        Some(point) if is_paced => Cell::measure(point.p50_us(), latency),
        Some(point) => Cell::measure(point.median(speed), number),
    };
    let row = |side: &Side, series: &Series| {
        let name = names.full(side, &series.key);
        let name = Cell::text(if name.is_empty() { &side.label } else { &name });
        [name].into_iter().chain(counts.iter().map(|&count| cell(series.at(count)))).collect()
    };
    let rows = sides.iter().flat_map(|side| side.series.iter().map(|series| row(side, series)));
    let counted = counted(points().map(|point| point.config));
    let corner = format!("{}, by {counted}", if is_paced { "p50" } else { unit });
    let counts_text = Vec::from_iter(counts.iter().map(u32::to_string));
    let header = [&*corner].into_iter().chain(counts_text.iter().map(String::as_str));
    Some(Table::new(&Vec::from_iter(header), rows, limit))
}

/// The first count, the last, and those between that are nearest to an even spread of their logarithms.
fn landmarks(counts: BTreeSet<u32>) -> BTreeSet<u32> {
    if counts.len() <= COUNTS_ACROSS {
        return counts;
    }
    let log = |count: &u32| f64::from(*count).ln();
    let [low, high] = [counts.first(), counts.last()].map(|end| end.map_or(0.0, log));
    let nearest = |step: usize| {
        let wanted = low + (high - low) * step as f64 / (COUNTS_ACROSS - 1) as f64;
        let distance = |count: &u32| (log(count) - wanted).abs();
        counts.iter().copied().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    };
    (0..COUNTS_ACROSS).filter_map(nearest).collect()
}

/// "crash 2/5", or with `marks_disturbed` perhaps "pass*".
pub fn status(point: &Point, marks_disturbed: bool) -> Cell {
    let status = match (point.status(), point.failed(), point.attempts()) {
        (status, failed @ 1.., attempts @ 2..) => format!("{status} {failed}/{attempts}"),
        (status, ..) if point.disturbed() > 0 && marks_disturbed => format!("{status}*"),
        (status, ..) => status.to_string(),
    };
    Cell::text(status).toned(tone(point.status()))
}

fn row(side: &Side, point: &Point, names: &Names) -> Vec<Cell> {
    vec![
        Cell::text(names.side(side)),
        Cell::text(names.series(point.config)),
        Cell::count(point.threads()),
        status(point, is_about_speed(side.run)),
        Cell::measure(point.cycles_per_s(), number),
        Cell::interval(point.cycles_per_s_interval(), number),
        Cell::measure(point.median(Measures::items_per_s), number),
        Cell::measure(point.median(Measures::gb_per_s), number),
        Cell::measure(point.p50_us(), latency),
        Cell::measure(point.p99_us(), latency),
    ]
}

//! The table of a run's configs.

use super::document::{Cell, PAGE_ROWS, Table, Tone};
use super::names::Names;
use super::text::{latency, number};
use crate::analysis::{Point, Series, Side};
use crate::model::{Measures, Run, Status};

const HEADER: [&str; 9] =
    ["target", "series", "threads", "status", "cycles/s", "95% interval", "GB/s", "p50", "p99"];

/// A longer series is thinned in the terminal.
const SHORT_SERIES: usize = 10;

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

/// Every config.
pub fn full(sides: &[Side], names: &Names) -> Table {
    let rows = sides.iter().flat_map(|side| side.points().map(|point| row(side, point, names)));
    Table::new(&HEADER, rows, PAGE_ROWS)
}

/// The configs that show each series' shape.
pub fn compact(sides: &[Side], names: &Names) -> Table {
    let rows = sides.iter().flat_map(|side| {
        side.series.iter().flat_map(landmarks).map(|point| row(side, point, names))
    });
    let mut table = Table::new(&HEADER, rows, 64);
    let configs: usize = sides.iter().map(|side| side.points().count()).sum();
    table.note = (table.rows.len() < configs)
        .then(|| format!("({} of {configs} configs; summary.csv has all)", table.rows.len()));
    table
}

fn landmarks<'s, 'a>(series: &'s Series<'a>) -> impl Iterator<Item = &'s Point<'a>> {
    let failure = series.first_failure();
    let marks = [
        series.points.first().map(Point::threads),
        series.points.last().map(Point::threads),
        series.peak().map(|(point, _)| point.threads()),
        failure.as_ref().map(|failure| failure.trial.ticket.config.threads),
        failure.and_then(|failure| failure.last_passing_threads),
    ];
    series.points.iter().filter(move |point| {
        series.points.len() <= SHORT_SERIES
            || point.threads().is_power_of_two()
            || marks.contains(&Some(point.threads()))
    })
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
        Cell::measure(point.median(Measures::gb_per_s), number),
        Cell::measure(point.p50_us(), latency),
        Cell::measure(point.p99_us(), latency),
    ]
}

//! A comparison's tables, for reading.

use super::{rows, tone};
use crate::analysis::{Comparison, Point, Ratio, Verdict};
use crate::model::Status;
use crate::report::document::{Cell, Table};
use crate::report::names::Names;
use crate::report::text::{factor, number};

fn ratio_cells(ratio: Option<Ratio>, verdict: Verdict, mark: &str) -> [Cell; 3] {
    [
        Cell::measure(ratio.map(|ratio| ratio.value()), factor),
        Cell::interval(ratio.and_then(|ratio| ratio.interval), factor),
        Cell::text(format!("{verdict}{mark}")).toned(tone(verdict)),
    ]
}

fn speed_or_status(point: &Point) -> Cell {
    match (point.status(), point.cycles_per_s()) {
        (Status::Pass, speed @ Some(_)) => Cell::measure(speed, number),
        (status, _) => Cell::text(status),
    }
}

pub fn configs(comparison: &Comparison, names: &Names, limit: usize) -> Table {
    let rows = comparison.candidates.iter().flat_map(|candidate| {
        candidate.configs().map(|pair| {
            let disturbed = pair.is_disturbed();
            let mut row = vec![
                Cell::text(&candidate.side.label),
                Cell::text(names.series(pair.candidate.config)),
                Cell::count(pair.candidate.threads()),
                speed_or_status(pair.candidate),
                speed_or_status(pair.reference),
            ];
            row.extend(ratio_cells(pair.ratio, pair.verdict, if disturbed { "*" } else { "" }));
            row
        })
    });
    let header =
        ["target", "series", "threads", "cycles/s", "reference", "ratio", "interval", "verdict"];
    Table::new(&header, rows, limit)
}

pub fn series(comparison: &Comparison, names: &Names) -> Table {
    let rows = comparison.candidates.iter().flat_map(|candidate| {
        candidate.series.iter().flat_map(|pair| {
            let stages = pair.stages.iter().map(|stage| (stage.name, stage.ratio));
            let whole = pair.ratio.map(|ratio| ("throughput", ratio));
            whole.into_iter().chain(stages).map(|(speed, ratio)| {
                let series = names.series(&pair.candidate.key);
                let mut row = [&candidate.side.label, &series, speed].map(Cell::text).to_vec();
                row.extend(ratio_cells(Some(ratio), ratio.verdict, ""));
                row
            })
        })
    });
    Table::new(&["target", "series", "speed of", "ratio", "interval", "verdict"], rows, 2000)
}

pub fn unmatched(comparison: &Comparison, names: &Names) -> Table {
    let rows = rows::lone_points(comparison).map(|(side, other, point)| {
        let (config, status) = (names.config(point.config), point.status().to_string());
        [&config, &side.label, &status, &other.label].map(Cell::text).to_vec()
    });
    Table::new(&["config", "only on", "status", "missing from"], rows, 500)
}

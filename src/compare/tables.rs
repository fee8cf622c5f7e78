//! A comparison's tables, for reading.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::answer::is_clearly_ahead;
use super::comparison::{Candidate, Comparison};
use super::ratio::{Measure, Ratios, Verdict};
use super::rows;
use super::wording::{cell, heading, interval_cell, label, tone};
use crate::analysis::{Point, Series};
use crate::model::Status;
use crate::model::units::count;
use crate::report::document::{Cell, Table};
use crate::report::names::{Names, counted, join};
use crate::report::text::{number, shorten};

/// A table of `leading` columns, then the main measure with its interval, then the others.
fn of_ratios(
    comparison: &Comparison,
    leading: &[&str],
    others: &[Measure],
    rows: impl IntoIterator<Item = (Vec<Cell>, Ratios)>,
    limit: usize,
) -> Table {
    let main = comparison.measure;
    let others: Vec<Measure> = others.iter().copied().filter(|&other| other != main).collect();
    let mut header = vec![main.to_string(), "95% interval".to_string()];
    header.extend(others.iter().map(Measure::to_string));
    let header: Vec<&str> = leading.iter().copied().chain(header.iter().map(|h| &**h)).collect();
    let rows = rows.into_iter().map(|(mut row, ratios)| {
        row.extend([cell(ratios.get(main)), interval_cell(ratios.get(main))]);
        row.extend(others.iter().map(|&other| cell(ratios.get(other))));
        row
    });
    Table::new(&header, rows, limit)
}

/// The names of a job's groups are long, and its speed already is a throughput or a p50.
fn brief_measures(comparison: &Comparison) -> &'static [Measure] {
    if comparison.measure == Measure::Speed { &[Measure::P99] } else { &Measure::PLAIN }
}

/// The tables of the first screen, with up to `limit` rows each.
pub fn brief(comparison: &Comparison, names: &Names, limit: usize) -> Vec<Table> {
    let mut tables = match &comparison.candidates[..] {
        [only] => vec![of_one(comparison, only, names, limit)],
        _ => vec![ranking(comparison, limit), by_series(comparison, names, limit)],
    };
    tables.retain(|table| table.rows.iter().flatten().any(|cell| cell.value.is_some()));
    tables
}

/// "48 configs: 17 slower, 31 inconclusive."
pub fn tally(comparison: &Comparison) -> Option<String> {
    let mut counts: BTreeMap<Verdict, u64> = BTreeMap::new();
    for (_, config) in comparison.configs() {
        *counts.entry(config.verdict(comparison.measure)).or_default() += 1;
    }
    let all = count(counts.values().sum(), "verdict");
    let each = join(counts.iter().map(|(verdict, count)| format!("{count} {verdict}")));
    (!counts.is_empty()).then(|| format!("{all} on single configs: {each}."))
}

/// A row for each config, or for each series if those are too many. The largest differences stay.
fn of_one(comparison: &Comparison, of: &Candidate, names: &Names, limit: usize) -> Table {
    let configs = of.series.iter().flat_map(|series| series.timed());
    let mut rows: Vec<_> = configs.map(|c| (names.varied(c.candidate.config), c.ratios)).collect();
    if rows.len() > limit.min(8) && of.series.len() > 1 {
        rows = of.series.iter().map(|s| (names.series(&s.candidate.key), s.ratios)).collect();
    }
    rows.retain(|(_, ratios)| ratios.iter().count() > 0);
    if rows.len() > limit {
        let weight = |ratios: &Ratios| {
            ratios.get(comparison.measure).map(|r| (r.differs(), r.estimate.log.abs().to_bits()))
        };
        rows.sort_by_key(|(_, ratios)| Reverse(weight(ratios)));
    }
    let rows = rows.into_iter().map(|(name, ratios)| (vec![Cell::text(name)], ratios));
    of_ratios(comparison, &["config"], brief_measures(comparison), rows, limit)
}

/// The fastest and the slowest, if not all fit.
fn ranking(comparison: &Comparison, limit: usize) -> Table {
    let mut ranking = comparison.ranking();
    let left_out = ranking.len().saturating_sub(limit);
    if left_out > 0 {
        ranking.drain(limit / 2..limit / 2 + left_out);
    }
    let rows = ranking.into_iter().map(|(side, ratios)| {
        let name =
            if ratios.is_some() { label(side) } else { format!("{} (reference)", label(side)) };
        (vec![Cell::text(name)], ratios.unwrap_or_default())
    });
    let note = format!("{left_out} more lie between the fastest and the slowest.");
    Table {
        note: (left_out > 0).then_some(note),
        ..of_ratios(comparison, &["target"], brief_measures(comparison), rows, limit)
    }
}

/// A column for each candidate, and the side that is ahead in each series.
fn by_series(comparison: &Comparison, names: &Names, limit: usize) -> Table {
    const MAX_COLUMNS: usize = 4;
    let Comparison { reference, candidates, measure, .. } = comparison;
    if candidates.len() > MAX_COLUMNS || reference.series.len() < 2 {
        return Table::default();
    }
    let row = |series: &Series| {
        let ratio = |of: &Candidate| {
            of.series.iter().find(|pair| pair.reference.key == series.key)?.ratios.get(*measure)
        };
        let mut ranked: Vec<_> =
            candidates.iter().filter_map(|of| Some((of.side, Some(ratio(of)?)))).collect();
        ranked.first()?;
        ranked.push((reference, None));
        ranked.sort_by(|a, b| {
            let [a, b] = [a, b].map(|(_, ratio)| ratio.map_or(1.0, |ratio| ratio.value()));
            b.total_cmp(&a)
        });
        let clear = ranked[1..].iter().all(|other| is_clearly_ahead(ranked[0].1, other.1));
        let ahead = format!("{}{}", shorten(&label(ranked[0].0), 20), if clear { "" } else { "?" });
        let mut row = vec![Cell::text(names.series(&series.key))];
        row.extend(candidates.iter().map(|of| cell(ratio(of))));
        row.push(Cell::text(ahead));
        Some(row)
    };
    let mut header = vec![heading(*measure).to_lowercase()];
    header.extend(candidates.iter().map(|of| shorten(&label(of.side), 20)));
    let header: Vec<&str> = header.iter().map(String::as_str).chain(["ahead"]).collect();
    Table::new(&header, reference.series.iter().filter_map(row), limit)
}

fn speed_or_status(point: &Point) -> Cell {
    match (point.status(), point.cycles_per_s()) {
        (Status::Pass, speed @ Some(_)) => Cell::measure(speed, number),
        (status, _) if point.failed() > 0 => {
            Cell::text(format!("{status} {}/{}", point.failed(), point.attempts()))
        }
        (status, _) => Cell::text(status),
    }
}

pub fn configs(comparison: &Comparison, names: &Names, limit: usize) -> Table {
    let rows = comparison.configs().map(|(of, pair)| {
        let (verdict, mark) =
            (pair.verdict(comparison.measure), if pair.is_disturbed() { "*" } else { "" });
        let row = vec![
            Cell::text(&of.side.label),
            Cell::text(names.series(pair.candidate.config)),
            Cell::count(pair.candidate.threads()),
            speed_or_status(pair.candidate),
            speed_or_status(pair.reference),
            Cell::text(format!("{verdict}{mark}")).toned(tone(verdict)),
        ];
        (row, pair.ratios)
    });
    let counted = counted(comparison.configs().map(|(_, pair)| pair.candidate.config));
    let leading = ["target", "series", counted, "cycles/s", "reference", "verdict"];
    let table = of_ratios(comparison, &leading, &Measure::PLAIN, rows, limit);
    let disturbed = comparison.configs().any(|(_, pair)| pair.is_disturbed());
    let mark = disturbed.then(|| "* Other programs or a pause disturbed a trial.".to_string());
    Table { note: table.note.clone().or(mark), ..table }
}

pub fn series(comparison: &Comparison, names: &Names, limit: usize) -> Table {
    let rows = comparison.series().flat_map(|(of, pair)| {
        let of_stage =
            |ratio| Ratios(Measure::ALL.map(|m| (m == comparison.measure).then_some(ratio)));
        let stages = pair.stages.iter().map(move |stage| (stage.name, of_stage(stage.ratio)));
        let all = [("whole cycle", pair.ratios)].into_iter().chain(stages);
        all.filter(|(_, ratios)| ratios.iter().count() > 0).map(|(stage, ratios)| {
            let series = names.series(&pair.candidate.key);
            ([&of.side.label, &series, stage].map(Cell::text).to_vec(), ratios)
        })
    });
    let mut table =
        of_ratios(comparison, &["target", "series", "stage"], &Measure::PLAIN, rows, limit);
    let note = "A stage is compared by its mean time.";
    table.note.get_or_insert(note.to_string());
    table
}

pub fn unmatched(comparison: &Comparison, names: &Names, limit: usize) -> Table {
    let rows = rows::lone_points(comparison).map(|(side, other, point)| {
        let (config, status) = (names.config(point.config), point.status().to_string());
        [&config, &side.label, &status, &other.label].map(Cell::text).to_vec()
    });
    Table::new(&["config", "only on", "status", "missing from"], rows, limit)
}

//! The charts of ratios: the targets ranked, and each config or series against the reference's.

use super::comparison::{Candidate, Comparison};
use super::ratio::{Measure, Pairing, Ratio, Verdict};
use super::wording::{SPEED_OF_GROUPS, heading, judged, label};
use crate::analysis::Side;
use crate::model::units::count;
use crate::report::chart::axis::Axis;
use crate::report::chart::figure::Figure;
use crate::report::chart::gallery::Figures;
use crate::report::chart::palette;
use crate::report::chart::panel::caveats;
use crate::report::chart::ratios;
use crate::report::chart::rows::{Row, Rows, pages};
use crate::report::names::Names;
use crate::report::text::{Group, grouped};

/// With more ratios than this, a row stands for a whole series.
const MAX_CONFIG_ROWS: usize = 16;

/// The one that carries the summary comes first.
pub fn figures(comparison: &Comparison, names: &Names) -> Figures {
    let mut ratios = Figures::of(ratios(comparison, names));
    if comparison.candidates.len() == 1 {
        return ratios.folded_after(2);
    }
    let mut ranking = Figures::of(ranking(comparison, names));
    if comparison.candidates.len() > 4 {
        ranking.extend(ratios.folded_after(0));
        return ranking;
    }
    ratios = ratios.folded_after(1);
    ratios.extend(ranking);
    ratios
}

fn ratio_row(name: String, side: &Side, ratio: Ratio) -> Row {
    Row {
        name,
        dot: Some((ratio.value(), palette::series(side.position))),
        in_doubt: ratio.verdict == Verdict::Inconclusive,
        interval: ratio.interval,
        remark: judged(&ratio),
        ..Row::default()
    }
}

type Owned<'a> = (&'a Side<'a>, Row);

fn ratios(comparison: &Comparison, names: &Names) -> Vec<Figure> {
    let measure = comparison.measure;
    let one = comparison.candidates.len() == 1;
    let by_config =
        comparison.configs().count() <= MAX_CONFIG_ROWS || one && comparison.series().count() == 1;
    let mut rows: Vec<(String, Owned)> = Vec::new();
    for (of, series) in comparison.series() {
        let key = &series.candidate.key;
        if !by_config {
            let (heading, name) = match (one, names.series(key)) {
                (true, series) => (String::new(), series),
                (false, series) => (series, of.side.label.clone()),
            };
            let broke = series.configs.iter().any(|c| c.by_failures == Some(Verdict::Broke));
            let mut row = match series.ratios.get(measure) {
                Some(ratio) => ratio_row(name, of.side, ratio),
                None => Row { name, remark: "no speed".into(), in_doubt: true, ..Row::default() },
            };
            if broke {
                row.remark =
                    if row.dot.is_some() { row.remark + ", broke" } else { "broke".into() };
            }
            rows.push((heading, (of.side, row)));
            continue;
        }
        for config in &series.configs {
            let (heading, name) = match (one, names.threads(config.candidate.config)) {
                (true, threads) if !threads.is_empty() => (names.series(key), threads),
                (true, _) if !names.series(key).is_empty() => (String::new(), names.series(key)),
                _ => (names.varied(config.candidate.config), of.side.label.clone()),
            };
            let row = match (config.by_failures, config.ratios.get(measure)) {
                (None, Some(ratio)) => ratio_row(name, of.side, ratio),
                (Some(Verdict::Broke), _) => Row {
                    name,
                    remark: format!("broke: {}", config.candidate.status()),
                    ..Row::default()
                },
                (Some(Verdict::Fixed), _) => Row { name, remark: "fixed".into(), ..Row::default() },
                _ => Row { name, remark: "no speed".into(), in_doubt: true, ..Row::default() },
            };
            rows.push((heading, (of.side, row)));
        }
    }
    let against = format!("against {}", label(comparison.reference));
    let title = match &comparison.candidates[..] {
        [only] => format!("{} of {} {against}", heading(measure), label(only.side)),
        _ => format!("{} {against}", heading(measure)),
    };
    let chart = |page: Vec<Group<Owned>>| {
        let plain = |(heading, rows): &Group<Owned>| {
            (heading.clone(), rows.iter().map(|(_, row)| row.clone()).collect())
        };
        let groups = page.iter().map(plain).collect();
        let figure = ratios::figure("ratio", &title, groups, comparison.judging.threshold)?;
        let sides = page.iter().flat_map(|(_, rows)| rows).map(|(side, _)| *side);
        let what = if by_config || names.has_groups() { "" } else { "Means over thread counts. " };
        Some(finish(figure, what, sides.collect(), comparison, names))
    };
    pages(grouped(rows)).into_iter().filter_map(chart).collect()
}

fn ranking(comparison: &Comparison, names: &Names) -> Vec<Figure> {
    let measure = comparison.measure;
    let ranked = comparison.ranking();
    if ranked.len() < 2 {
        return Vec::new();
    }
    let mut rows: Vec<Owned> = Vec::new();
    let mut longest = 1.0_f64;
    for &(side, ratios) in &ranked {
        let (name, colour) = (side.label.clone(), palette::series(side.position).colour);
        let (value, row) = match ratios.and_then(|ratios| ratios.get(measure)) {
            Some(ratio) => (ratio.value(), Row { dot: None, ..ratio_row(name, side, ratio) }),
            None => (1.0, Row { name, remark: "reference".into(), ..Row::default() }),
        };
        longest = longest.max(row.interval.map_or(value, |(_, high)| high.min(value * 2.0)));
        rows.push((side, Row { bars: vec![(0.0, value, colour)], ..row }));
    }
    let untimed = comparison.candidates.iter().filter(|of| of.ratios.get(measure).is_none());
    rows.extend(untimed.map(|of| {
        (of.side, Row { name: of.side.label.clone(), remark: "no speed".into(), ..Row::default() })
    }));
    // A speed says nothing of the configs that failed.
    for (side, row) in &mut rows {
        if side.points().any(|point| point.status().is_failure()) {
            row.remark += ", has failures";
        }
    }
    let chart = |mut page: Vec<Group<Owned>>| {
        let (sides, rows): (Vec<_>, Vec<_>) = page.remove(0).1.into_iter().unzip();
        let axis =
            Axis::linear(&format!("speed, where {} is 1", label(comparison.reference)), [longest]);
        let plot = Rows { rule: Some(1.0), ..Rows::new(axis, vec![(String::new(), rows)]) };
        let figure =
            Figure::new("ranking", &format!("{} over all configs", heading(measure)), "", plot);
        finish(figure, "A ? may be noise. ", sides, comparison, names)
    };
    pages(vec![(String::new(), rows)]).into_iter().map(chart).collect()
}

fn finish<'a>(
    figure: Figure,
    what: &str,
    sides: Vec<&'a Side<'a>>,
    comparison: &'a Comparison<'a>,
    names: &Names,
) -> Figure {
    let is_shown = |of: &&Candidate| sides.iter().any(|side| side.position == of.side.position);
    let shown: Vec<&Candidate> = comparison.candidates.iter().filter(is_shown).collect();
    let ratios = shown.iter().flat_map(|of| of.ratios.iter());
    let rounds = ratios.map(|ratio| ratio.estimate.count as u64).max().unwrap_or(0);
    let evidence = match (rounds, shown.iter().any(|of| of.pairing == Pairing::Separate)) {
        (..2, _) => "One round gives no intervals.".to_string(),
        (_, true) => format!("95% intervals, from {} in separate runs.", count(rounds, "round")),
        (_, false) => format!("95% intervals, from {}.", count(rounds, "interleaved round")),
    };
    let points = shown.iter().flat_map(|of| {
        of.configs().flat_map(|c| [(comparison.reference, c.reference), (of.side, c.candidate)])
    });
    figure
        .about(names.common(), [comparison.reference].into_iter().chain(sides.iter().copied()))
        .with_notes([format!("{what}{evidence}")])
        .with_notes((comparison.measure == Measure::Speed).then_some(SPEED_OF_GROUPS))
        .with_notes(caveats(points))
}

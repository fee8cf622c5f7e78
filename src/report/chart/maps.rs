//! Charts of where configs pass and fail: statuses, throughput by threads and size, first failures.

use std::collections::BTreeSet;

use super::axis::Axis;
use super::figure::{Figure, Key};
use super::gallery::Figures;
use super::grid::{Grid, GridRow, Tile};
use super::palette;
use super::panel::{Along, Panel, Rate, caveats, panels};
use super::rows::{Row, Rows, pages};
use crate::analysis::{Point, Series, Side};
use crate::model::units;
use crate::model::{Config, Status};
use crate::report::names::{Names, counted, join};
use crate::report::text::{Group, grouped, number, shorten, some_of};

type Subject<'a> = (&'a Side<'a>, &'a Series<'a>);

/// Sizes that share the other axes stand together, so that a limit shows as a staircase.
fn by_mode<'a>(sides: &'a [Side<'a>], names: &Names) -> Vec<Vec<Group<(String, Subject<'a>)>>> {
    let all = sides.iter().flat_map(|side| side.series.iter().map(move |series| (side, series)));
    let sized = Along::Size.most(sides) > 1;
    let place = |(side, series): Subject<'a>| {
        let label = if sides.len() > 1 { &side.label } else { "" };
        let mode = names.besides_size(&series.key);
        let (heading, name) = match series.key.mem_bytes {
            Some(bytes) if sized => (join([label, &mode]), units::bytes(bytes)),
            _ if mode.is_empty() => (String::new(), side.label.clone()),
            _ => (label.to_string(), mode),
        };
        (heading, (name, (side, series)))
    };
    pages(grouped(all.map(place)))
}

fn subjects<'a>(page: &[Group<(String, Subject<'a>)>]) -> Vec<Subject<'a>> {
    page.iter().flat_map(|(_, rows)| rows).map(|&(_, subject)| subject).collect()
}

fn grid(page: &[Group<(String, Subject)>], tile: impl Fn(&Point) -> Tile) -> Grid {
    let points = subjects(page).into_iter().flat_map(|(_, series)| &series.points);
    let points = Vec::from_iter(points);
    let counts: BTreeSet<u32> = points.iter().map(|point| point.threads()).collect();
    let counted = counted(points.iter().map(|point| point.config));
    let row = |(name, (_, series)): &(String, Subject)| GridRow {
        name: name.clone(),
        tiles: counts.iter().map(|&threads| series.at(threads).map(&tile)).collect(),
    };
    let groups =
        page.iter().map(|(heading, rows)| (heading.clone(), rows.iter().map(row).collect()));
    let columns = Axis::places(counted, counts.iter().map(u32::to_string));
    Grid { columns, groups: groups.collect() }
}

/// A detail, unless something failed.
pub fn status_figures(sides: &[Side], names: &Names) -> Figures {
    let mut pages = by_mode(sides, names);
    let fails = |page: &[Group<(String, Subject)>]| {
        subjects(page).iter().any(|(_, series)| series.first_failure().is_some())
    };
    pages.sort_by_key(|page| !fails(page));
    // Pages on which nothing fails say nothing, but scripts expect one chart.
    let kept = pages.iter().filter(|page| fails(page)).count().max(1).min(pages.len());
    let unshown = match pages.split_off(kept).iter().map(|page| subjects(page).len()).sum() {
        0_usize => None,
        more => Some(format!("Not shown: {more} more series, in which nothing failed.")),
    };
    let figures = pages.iter().map(|page| {
        let grid = grid(page, |point| Tile::of_status(point.status()));
        let (legend, gaps) = (grid.legend(), grid.gaps_note());
        let is_cut_short = |(_, series): &Subject| {
            let mut later = series.points.iter().skip_while(|point| !point.status().is_failure());
            later.any(|point| point.status() == Status::Skipped)
        };
        let skips = subjects(page).iter().any(is_cut_short);
        let points = subjects(page).into_iter().flat_map(|(_, series)| &series.points);
        let failed = points.filter(|point| point.status().is_failure());
        let causes = grouped(failed.map(|it| (shorten(&it.telling().outcome.summary(), 70), ())));
        let causes = some_of(causes.into_iter().map(|(cause, _)| cause), 3, "; ");
        Figure::new("status", "Status of each config", "", grid)
            .about(names.common(), subjects(page).into_iter().map(|(side, _)| side))
            .with_legend(legend)
            .with_notes(fails(page).then(|| format!("Failures: {causes}.")))
            .with_notes(skips.then_some("After a failure, higher thread counts are skipped."))
            .with_notes(gaps)
            .with_notes(&unshown)
    });
    Figures::of(figures).folded_after(usize::from(pages.first().is_some_and(|page| fails(page))))
}

/// A chart for each target, all on one scale of colours.
pub fn heat_figures(sides: &[Side], names: &Names) -> Figures {
    let shown = || sides.iter().flat_map(|side| side.points().map(move |point| (side, point)));
    let rate = Rate::across_sizes(shown());
    let speeds = shown().filter_map(|(_, point)| rate.of(point)).filter(|&speed| speed > 0.0);
    let range = speeds.map(|speed| (speed, speed)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    // Two sizes of several targets are read better from their lines.
    let sizes = if sides.len() > 1 { 3 } else { 2 };
    let varied = Along::Threads.most(sides) > 1 && Along::Size.most(sides) >= sizes;
    let (Some((low, high)), true) = (range, varied) else { return Figures::default() };
    // Speeds that are all alike must not look far apart.
    let low = low.min(high / 2.0);
    let tile = |point: &Point| match rate.of(point) {
        Some(speed) => {
            let fill = palette::heat((speed / low).ln() / (high / low).ln());
            Tile { fill, texts: vec![number(speed)], status: None }
        }
        None => Tile::of_status(point.status()),
    };
    let scale = [0.0, 1.0 / 3.0, 2.0 / 3.0, 1.0]
        .map(|share| (Key::Fill(palette::heat(share), ""), number(low * (high / low).powf(share))));
    let charts = sides.iter().flat_map(|side| {
        by_mode(std::slice::from_ref(side), names).into_iter().map(move |page| (side, page))
    });
    let figures = charts.map(|(side, page)| {
        let grid = grid(&page, tile);
        let (statuses, gaps) = (grid.legend(), grid.gaps_note());
        let title = format!("{} by threads and memory per thread", rate.label());
        Figure::new("heat-map", &title, names.side(side), grid)
            .about(names.common(), [side])
            .with_legend(scale.clone())
            .with_legend(statuses)
            .with_notes(rate.note())
            .with_notes(gaps)
            .with_notes(caveats(side.points().map(|point| (side, point))))
    });
    Figures::of(figures).folded_after(4)
}

/// How far each target passes.
pub fn first_failure_figures(sides: &[Side], names: &Names) -> Figures {
    let panels = panels(sides, Along::Threads, names).into_iter().flat_map(Panel::in_parts);
    Figures::of(panels.filter_map(|panel| first_failures(&panel, names))).folded_after(0)
}

fn first_failures(panel: &Panel, names: &Names) -> Option<Figure> {
    let any = |wanted: fn(Status) -> bool| panel.shown().any(|(_, point)| wanted(point.status()));
    if !panel.has_lines() || !any(Status::is_failure) || !any(|status| status == Status::Pass) {
        return None;
    }
    let threads = |config: &Config| config.count_of(config.threads);
    let rows = panel.members.iter().map(|member| {
        let failed = member.first_failure();
        let below = member.points.iter().take_while(|point| !point.status().is_failure());
        let passed = below.filter(|point| point.status() == Status::Pass).last();
        Row {
            name: member.name.clone(),
            bars: Vec::from_iter(passed.map(|point| (0.0, panel.x(point), member.style.colour))),
            failure: failed.map(|point| panel.x(point)),
            remark: failed.map_or("no failure".to_string(), |point| {
                format!("{} at {}", point.status(), threads(point.config))
            }),
            ..Row::default()
        }
    });
    let plot = Rows::new(panel.axis(), vec![(String::new(), rows.collect())]);
    let figure = Figure::new("first-failure", "How far each target passes", &panel.scope, plot);
    Some(figure.about(names.common(), panel.sides()).with_legend([(Key::Failure, "first failure")]))
}

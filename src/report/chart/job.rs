//! A job's charts: for each group, its latency and its throughput in each mix.

use super::axis::Axis;
use super::bars::time_unit;
use super::canvas::{Area, Canvas};
use super::figure::{Figure, Plot};
use super::font::LABEL;
use super::gallery::Figures;
use super::palette::{self, Style};
use super::panel::caveats;
use super::rows::{Row, Rows, pages};
use crate::analysis::{GroupPoint, Side};
use crate::model::{Measures, Status};
use crate::report::names::{Names, join};
use crate::report::text::{Group, grouped, latency, number};

/// One chart's worth of one group.
struct Chart<'a> {
    name: &'a str,
    style: Style,
    /// By the groups that it is beside.
    page: &'a [Group<GroupPoint<'a>>],
    names: &'a Names,
}

/// What a group is about comes first: a paced one's latency, and another's throughput.
pub fn job_figures(points: &[GroupPoint], sides: &[Side], names: &Names) -> Figures {
    let (mut main, mut rest) = (Vec::new(), Vec::new());
    let groups = grouped(points.iter().map(|&point| (point.group().name.clone(), point)));
    for (index, (name, own)) in groups.iter().enumerate() {
        let is_paced = own[0].group().rate.is_some();
        for page in &pages(grouped(own.iter().map(|&point| (heading(point), point)))) {
            let chart = Chart { name, style: palette::series(index), page, names };
            let about = |figure: Figure| {
                figure.about(names.common_to_group(name), sides).with_notes(chart.notes(sides))
            };
            let [latency, throughput] =
                [chart.latency(), chart.throughput()].map(|it| it.map(about));
            let (first, second) =
                if is_paced { (latency, throughput) } else { (throughput, latency) };
            main.extend(first);
            rest.extend(second);
        }
    }
    let mut figures = Figures::of(main);
    figures.add(rest);
    figures
}

/// "beside batch". Empty for a group that is alone.
fn heading(point: GroupPoint) -> String {
    match Vec::from_iter(point.others().map(|other| other.name.as_str())) {
        others if others.is_empty() => String::new(),
        others => format!("beside {}", others.join(" and ")),
    }
}

/// What varies in the mix. Where that is so of several groups, it says of which.
fn row_name(point: GroupPoint, names: &Names) -> String {
    let groups = point.mix.config.groups.iter();
    let varying = Vec::from_iter(groups.filter(|group| !names.group(group).is_empty()));
    let varied = match varying[..] {
        [only] => names.group(only),
        _ => join(varying.iter().map(|group| names.titled_group(group))),
    };
    join([if point.others().next().is_none() { "alone" } else { "" }, &varied])
}

/// Rows in a chart that is wide enough for their names.
struct Roomy(Rows);

impl Plot for Roomy {
    fn draw(&self, canvas: &mut Canvas, area: Area) {
        self.0.draw(canvas, area);
    }

    fn best_height(&self) -> f64 {
        self.0.best_height()
    }

    fn best_width(&self) -> u32 {
        let names = self.0.groups.iter().flat_map(|(_, rows)| rows).map(|row| &row.name);
        // A name gets less than half of what the remarks leave.
        ((LABEL.widest(names) * 2.0) as u32 + 200).clamp(self.0.best_width(), 1200)
    }
}

impl Chart<'_> {
    fn passed(&self) -> impl Iterator<Item = GroupPoint<'_>> {
        let all = self.page.iter().flat_map(|(_, points)| points).copied();
        all.filter(|point| point.mix.status() == Status::Pass)
    }

    /// Whose settings the rows name, what the other groups do, and how far to trust the figures.
    fn notes(&self, sides: &[Side]) -> Vec<String> {
        let points = || self.page.iter().flat_map(|(_, points)| points);
        let groups = points().flat_map(|point| &point.mix.config.groups);
        let groups = grouped(groups.map(|group| (group.name.clone(), self.names.group(group))));
        let varying = Vec::from_iter(groups.iter().filter(|(_, varied)| !varied[0].is_empty()));
        let mut notes = match varying[..] {
            [(only, _)] if groups.len() > 1 => vec![format!("The rows are settings of {only}.")],
            _ => Vec::new(),
        };
        let others = groups.iter().map(|(name, _)| name).filter(|&name| name != self.name);
        notes.extend(others.map(|name| format!("{name}: {}.", self.names.common_to_group(name))));
        let side = |point: &GroupPoint| {
            sides.iter().find(|side| side.target.label == point.mix.config.target)
        };
        notes.extend(caveats(points().filter_map(|point| Some((side(point)?, point.mix)))));
        notes
    }

    /// A mix that failed, or that `fill` has nothing for, shows its status.
    fn rows(&self, axis: Axis, fill: impl Fn(GroupPoint) -> Option<Row>) -> Roomy {
        let row = |&point: &GroupPoint| {
            let status = point.mix.status();
            let filled = if status == Status::Pass { fill(point) } else { None };
            let name = row_name(point, self.names);
            Row { name, ..filled.unwrap_or(Row { remark: status.to_string(), ..Row::default() }) }
        };
        let group = |(heading, points): &Group<GroupPoint>| {
            (heading.clone(), points.iter().map(row).collect())
        };
        Roomy(Rows::new(axis, self.page.iter().map(group).collect()))
    }

    fn latency(&self) -> Option<Figure> {
        let all = self.passed().flat_map(|point| [point.p50_us(), point.p99_us()]).flatten();
        let all: Vec<f64> = all.collect();
        let (unit, us) = time_unit(all.iter().copied().reduce(f64::max)?);
        let axis =
            Axis::fitting(&format!("{unit} per cycle"), all.iter().map(|at| at / us).collect());
        let plot = self.rows(axis, |point| {
            let (p50, p99) = (point.p50_us()?, point.p99_us());
            Some(Row {
                dot: Some((p50 / us, self.style)),
                interval: p99.map(|p99| (p50 / us, p99 / us)),
                remark: join([Some(p50), p99].into_iter().flatten().map(latency)),
                ..Row::default()
            })
        });
        let is_behind = self.passed().any(|point| point.shortfall().is_some());
        let has_tails = self.passed().any(|point| point.p99_us().is_some());
        let notes = [
            Some(if has_tails {
                "The marker is p50, and its line ends at p99."
            } else {
                "The marker is p50."
            }),
            is_behind
                .then_some("Where it fell behind its rate, its latency grows with the window."),
        ];
        let figure = Figure::new("group-latency", "Latency of one group", self.name, plot);
        Some(figure.with_notes(notes.into_iter().flatten()))
    }

    fn throughput(&self) -> Option<Figure> {
        let speed = |point: GroupPoint| point.median(Measures::cycles_per_s);
        let axis =
            Axis::linear("cycles per second", [self.passed().filter_map(speed).reduce(f64::max)?]);
        let plot = self.rows(axis, |point| {
            let speed = speed(point)?;
            let bars = vec![(0.0, speed, self.style.colour)];
            Some(Row { bars, remark: number(speed), ..Row::default() })
        });
        Some(Figure::new("group-throughput", "Throughput of one group", self.name, plot))
    }
}

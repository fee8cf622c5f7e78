//! Named rows of bars or intervals along one axis.

use super::axis::Axis;
use super::canvas::{Align, Area, Axes, Canvas};
use super::figure::Plot;
use super::font::{Font, HEADING, LABEL};
use super::palette::{Colour, INK, SHADE, Style, WHITE};
use crate::report::text::Group;

/// More rows than this are parted among several charts.
pub const MAX_ROWS: usize = 28;

/// The groups of each chart. A group is cut only if it is too long for a chart of its own.
pub fn pages<T: Clone>(groups: Vec<Group<T>>) -> Vec<Vec<Group<T>>> {
    let mut pages: Vec<Vec<Group<T>>> = Vec::new();
    for (heading, rows) in &groups {
        for rows in rows.chunks(MAX_ROWS) {
            let group = (heading.clone(), rows.to_vec());
            match pages.last_mut() {
                Some(page) if lines(page) + rows.len() <= MAX_ROWS => page.push(group),
                _ => pages.push(vec![group]),
            }
        }
    }
    pages
}

fn lines<T>(groups: &[Group<T>]) -> usize {
    groups.iter().map(|(heading, rows)| rows.len() + usize::from(!heading.is_empty())).sum()
}

/// Roomy for a few rows, and still legible for many. It includes the axis below them.
pub fn height_of<T>(groups: &[Group<T>]) -> f64 {
    let lines = lines(groups) as f64;
    Axes::HEIGHT + (lines * 44.0).min(lines * 22.0 + 70.0)
}

/// Where the rows of a plot lie.
pub struct Layout<'a, T> {
    pub axes: Axes,
    /// The distance between rows.
    pub pitch: f64,
    /// Each with its distance from the top of the chart.
    pub rows: Vec<(f64, &'a T)>,
    headings: Vec<(f64, &'a str)>,
}

impl<'a, T> Layout<'a, T> {
    pub fn new(area: Area, x: &Axis, groups: &'a [Group<T>], name: fn(&T) -> &String) -> Self {
        let count = lines(groups).max(1);
        let pitch = (area.height() - Axes::HEIGHT).max(10.0) / count as f64;
        let font = Font { size: LABEL.size.min(pitch * 0.8), ..LABEL };
        let room = area.width() * 0.45;
        let names = groups.iter().flat_map(|(_, rows)| rows).map(name);
        let font = names.fold(font, |least, name| Font {
            size: least.size.min(font.shrunk_to(name, room).size),
            ..least
        });
        let mut places = (0..count).rev().map(|place| place as f64);
        let (mut headings, mut rows) = (Vec::new(), Vec::new());
        for (heading, members) in groups {
            if !heading.is_empty() {
                headings.extend(places.next().map(|place| (place, heading.as_str())));
            }
            rows.extend(members.iter().zip(&mut places).map(|(row, place)| (place, row)));
        }
        let mut y = Axis::places("", vec![String::new(); count]);
        y.ticks =
            rows.iter().rev().map(|&(at, row)| (at, font.fit(name(row), room + 2.0))).collect();
        let axes = Axes::new(area, x, &y, font, (true, false));
        rows.iter_mut().for_each(|(place, _)| *place = axes.y(*place));
        headings.iter_mut().for_each(|(place, _)| *place = axes.y(*place));
        Self { axes, pitch, rows, headings }
    }

    /// Comes last, so that no line runs through a heading.
    pub fn draw_headings(&self, canvas: &mut Canvas) {
        let outer = self.axes.outer;
        let font = Font { size: self.axes.y_font.size, ..HEADING };
        for &(y, heading) in &self.headings {
            let heading = font.fit(heading, f64::from(canvas.size.0) - 2.0 * outer.left);
            let (half, right) = (self.pitch / 2.0, outer.right + 2.0);
            canvas.fill(Area { top: y - half - 1.0, right, bottom: y + half, ..outer }, WHITE);
            canvas.text(&heading, (outer.left, y + 1.0), Align::Left, font);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub name: String,
    /// Each from, to and colour.
    pub bars: Vec<(f64, f64, Colour)>,
    pub dot: Option<(f64, Style)>,
    /// The dot is hollow and the remark pale.
    pub in_doubt: bool,
    pub interval: Option<(f64, f64)>,
    pub failure: Option<f64>,
    /// The row's figures in words, to its right.
    pub remark: String,
}

pub struct Rows {
    pub axis: Axis,
    pub groups: Vec<Group<Row>>,
    /// A value to judge the rows by.
    pub rule: Option<f64>,
    /// The range around it that counts as the same.
    pub band: Option<(f64, f64)>,
}

impl Rows {
    pub fn new(axis: Axis, groups: Vec<Group<Row>>) -> Self {
        Self { axis, groups, rule: None, band: None }
    }
}

impl Plot for Rows {
    fn best_height(&self) -> f64 {
        height_of(&self.groups)
    }

    fn draw(&self, canvas: &mut Canvas, mut area: Area) {
        let remarks = self.groups.iter().flat_map(|(_, rows)| rows).map(|row| &row.remark);
        let room = LABEL.widest(remarks).min(area.width() * 0.3);
        area.right -= room + 10.0;
        let layout = Layout::new(area, &self.axis, &self.groups, |row| &row.name);
        let (axes, half) = (&layout.axes, (layout.pitch * 0.36).min(18.0));
        if let Some((low, high)) = self.band {
            canvas.fill(Area { left: axes.x(low), right: axes.x(high), ..axes.inner }, SHADE);
        }
        canvas.axes(axes);
        self.rule.iter().for_each(|&value| canvas.line(axes.upright(value), INK, 1.0));
        for &(y, row) in &layout.rows {
            let colour = if row.in_doubt { super::palette::MUTED } else { INK };
            let font = Font { size: LABEL.size.min(layout.pitch * 0.8), colour, ..LABEL };
            let font = font.shrunk_to(&row.remark, room);
            let remark = font.fit(&row.remark, room + 4.0);
            canvas.text(&remark, (area.right + 10.0, y), Align::Left, font);
            draw_row(canvas, axes, row, (y, half));
        }
        layout.draw_headings(canvas);
    }
}

fn draw_row(canvas: &mut Canvas, axes: &Axes, row: &Row, (y, half): (f64, f64)) {
    for &(from, to, colour) in &row.bars {
        let bar = Area { left: axes.x(from), top: y - half, right: axes.x(to), bottom: y + half };
        canvas.fill(bar, colour);
    }
    if let Some((low, high)) = row.interval {
        let colour = row.dot.map_or(INK, |(_, style)| style.colour);
        canvas.line([(axes.x(low), y), (axes.x(high), y)], colour, 1.5);
        // An end without a cap lies beyond the chart.
        for end in [low, high].into_iter().filter(|end| (axes.x.min..=axes.x.max).contains(end)) {
            canvas.line([(axes.x(end), y - 4.0), (axes.x(end), y + 4.0)], colour, 1.5);
        }
    }
    if let Some((value, style)) = row.dot {
        let mark = if row.in_doubt { Canvas::hollow_marker } else { Canvas::marker };
        mark(canvas, (axes.x(value), y), style, half.min(5.5));
    }
    row.failure.iter().for_each(|&value| canvas.cross((axes.x(value), y), INK));
}

//! Lines and stacked columns on two axes.

use super::axis::Axis;
use super::canvas::{Align, Area, Axes, Canvas, Spot};
use super::figure::Plot;
use super::font::{Font, SMALL, TICK};
use super::palette::{Colour, GREY, INK, Style};
use crate::report::text::number;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dot {
    pub x: f64,
    /// `None` leaves a gap in the line.
    pub y: Option<f64>,
    pub interval: Option<(f64, f64)>,
}

impl Dot {
    pub fn new(x: impl Into<f64>, y: Option<f64>) -> Self {
        Self { x: x.into(), y: y.filter(|y| y.is_finite()), interval: None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stroke {
    #[default]
    Solid,
    Dashed,
    /// Without markers.
    Bare,
    /// Markers alone.
    None,
    /// Grey dashes, for what was not measured.
    Guide,
    /// Thin and grey, for the background of other lines.
    Faint,
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    pub style: Style,
    pub stroke: Stroke,
    pub dots: Vec<Dot>,
    /// Marked above the plot, since a failure has no height.
    pub failures: Vec<f64>,
}

/// Every height that the axis must hold. A very wide interval is cut off instead.
pub fn heights(lines: &[Line]) -> Vec<f64> {
    let each = |dot: &Dot| {
        let (y, (low, high)) = (dot.y?, dot.interval.or(dot.y.zip(dot.y))?);
        Some([low.max(y / 1.5), high.min(y * 1.5)])
    };
    lines.iter().flat_map(|line| &line.dots).filter_map(each).flatten().collect()
}

pub struct Xy {
    pub x: Axis,
    pub y: Axis,
    pub lines: Vec<Line>,
    /// The parts of the column at each of [`Axis::places`], from the bottom up.
    pub columns: Vec<Vec<(f64, Colour)>>,
    /// A level to judge the lines by.
    pub rule: Option<f64>,
    /// Places on the x axis, each with what is there.
    pub marks: Vec<(f64, String)>,
}

const LANE: f64 = 12.0;
/// Each mark has its text in a row above the plot, where it hides no line.
const MARK_ROW: f64 = 15.0;

/// More dots than this on a line are too close for a marker each.
const CROWD: usize = 20;

impl Plot for Xy {
    fn draw(&self, canvas: &mut Canvas, mut area: Area) {
        let failing: Vec<&Line> = self.lines.iter().filter(|l| !l.failures.is_empty()).collect();
        let lane = LANE.min(area.height() / 5.0 / failing.len() as f64);
        let lanes_top = area.top + 2.0;
        let marks_top = lanes_top + lane * failing.len() as f64 + 6.0;
        area.top = marks_top + MARK_ROW * self.marks.len() as f64;
        let axes = &Axes::new(area, &self.x, &self.y, TICK, (false, true));
        canvas.axes(axes);
        if let Some(level) = self.rule {
            let y = axes.y(level);
            canvas.line([(axes.inner.left, y), (axes.inner.right, y)], INK, 1.0);
        }
        self.draw_columns(canvas, axes);
        self.lines.iter().for_each(|line| self.draw_intervals(canvas, axes, line));
        self.lines.iter().for_each(|line| draw_line(canvas, axes, line));
        self.draw_marks(canvas, axes);
        for (row, line) in failing.iter().enumerate() {
            let (y, colour) = (lanes_top + lane * (row as f64 + 0.5), line.style.colour);
            canvas.dashes(axes.upright(line.failures[0]), colour, 1.0);
            line.failures.iter().for_each(|&x| canvas.cross((axes.x(x), y), colour));
        }
        if !failing.is_empty() {
            let at = (axes.inner.left - 8.0, lanes_top.midpoint(marks_top) - 4.0);
            canvas.text("failed", at, Align::Right, SMALL);
        }
    }
}

impl Xy {
    pub fn of_lines(x: Axis, y: Axis, lines: Vec<Line>) -> Self {
        Self { x, y, lines, columns: Vec::new(), rule: None, marks: Vec::new() }
    }

    fn draw_marks(&self, canvas: &mut Canvas, axes: &Axes) {
        let font = Font { colour: INK, ..TICK };
        // The leftmost is on top, so that no later mark's line crosses its text.
        let mut marks = Vec::from_iter(&self.marks);
        marks.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (row, (x, text)) in marks.into_iter().enumerate() {
            let (x, y) = (axes.x(*x), axes.inner.top - MARK_ROW * (row as f64 + 0.5));
            canvas.dashes([(x, axes.inner.bottom), (x, y - 5.0)], INK, 1.0);
            let (left, right) = (x - axes.inner.left - 6.0, axes.inner.right - x - 6.0);
            match font.width(text) <= right || right > left {
                true => canvas.text(&font.fit(text, right), (x + 6.0, y), Align::Left, font),
                false => canvas.text(&font.fit(text, left), (x - 6.0, y), Align::Right, font),
            }
        }
    }

    fn draw_columns(&self, canvas: &mut Canvas, axes: &Axes) {
        let half = (axes.inner.width() / self.columns.len() as f64 * 0.38).min(40.0);
        for (place, parts) in self.columns.iter().enumerate() {
            let (x, mut level) = (axes.x(place as f64), 0.0);
            for &(height, colour) in parts {
                let (bottom, top) = (axes.y(level), axes.y(level + height));
                canvas.fill(Area { left: x - half, top, right: x + half, bottom }, colour);
                level += height;
            }
            if !parts.is_empty() && half >= 15.0 {
                canvas.text(&number(level), (x, axes.y(level) - 9.0), Align::Centre, SMALL);
            }
        }
    }

    /// As a band, or as a whisker for a lone dot.
    fn draw_intervals(&self, canvas: &mut Canvas, axes: &Axes, line: &Line) {
        let ends = |dot: &Dot| {
            let (low, high) = dot.y.and(dot.interval)?;
            Some((axes.spot(dot.x, low), axes.spot(dot.x, high)))
        };
        let ends: Vec<_> = line.dots.iter().map(ends).collect();
        let colour = line.style.colour;
        for stretch in ends.split(Option::is_none) {
            let (lower, upper): (Vec<_>, Vec<_>) = stretch.iter().flatten().copied().unzip();
            if lower.len() < 2 {
                lower.into_iter().zip(upper).for_each(|(a, b)| canvas.line([a, b], colour, 1.0));
            } else {
                let outline = lower.into_iter().chain(upper.into_iter().rev()).collect();
                canvas.polygon(outline, colour, if self.lines.len() > 2 { 0.1 } else { 0.17 });
            }
        }
    }
}

fn draw_line(canvas: &mut Canvas, axes: &Axes, line: &Line) {
    let spots: Vec<_> = line.dots.iter().map(|dot| Some(axes.spot(dot.x, dot.y?))).collect();
    let (crowded, colour) = (spots.len() > CROWD, line.style.colour);
    for stretch in spots.split(Option::is_none) {
        let path: Vec<Spot> = stretch.iter().flatten().copied().collect();
        match line.stroke {
            Stroke::Solid | Stroke::Bare => canvas.line(&path[..], colour, 2.5),
            Stroke::Dashed => canvas.dashes(&path[..], colour, 1.5),
            Stroke::Guide => canvas.dashes(&path[..], GREY, 1.5),
            Stroke::Faint => canvas.line(&path[..], GREY, 1.0),
            Stroke::None => {}
        }
        let mark = match line.stroke {
            Stroke::Bare | Stroke::Guide | Stroke::Faint => continue,
            Stroke::Dashed => Canvas::hollow_marker,
            Stroke::Solid | Stroke::None => Canvas::marker,
        };
        let every = if crowded && line.stroke != Stroke::None { spots.len() / 8 } else { 1 };
        for &spot in path.iter().step_by(every) {
            mark(canvas, spot, line.style, if crowded { 3.0 } else { 4.5 });
        }
    }
}

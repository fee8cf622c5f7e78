//! Lines and stacked columns on two axes.

use super::axis::Axis;
use super::canvas::{Align, Area, Canvas, LABEL, SMALL, Spot, TICK};
use super::figure::Plot;
use super::palette::{self, Colour, GRID, INK};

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
    /// Markers alone.
    None,
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    /// Picks the colour and the marker.
    pub index: usize,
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
}

const LANE: f64 = 11.0;

/// More dots than this on a line are too close for a marker each.
const CROWD: usize = 20;

impl Plot for Xy {
    fn draw(&self, canvas: &mut Canvas, mut area: Area) {
        let failing: Vec<&Line> = self.lines.iter().filter(|l| !l.failures.is_empty()).collect();
        let lane = LANE.min(area.height() / 5.0 / failing.len() as f64);
        let lanes_top = area.top + 2.0;
        area.top = lanes_top + lane * failing.len() as f64 + 6.0;
        area.bottom = (area.bottom - Axis::HEIGHT).max(area.top + 10.0);
        let room = area.height() + Axis::HEIGHT / 2.0;
        let font = LABEL.shrunk_to(&self.y.label, room);
        let middle = (area.left + 6.0, (area.top + area.bottom) / 2.0);
        canvas.upright(&font.fit(&self.y.label, room), middle, font);
        area.left += TICK.widest(self.y.ticks.iter().map(|(_, text)| text)).max(20.0) + 30.0;

        self.draw_grid(canvas, area);
        self.x.draw_below(canvas, area);
        self.draw_columns(canvas, area);
        self.lines.iter().for_each(|line| self.draw_intervals(canvas, area, line));
        self.lines.iter().for_each(|line| self.draw_line(canvas, area, line));
        for (row, line) in failing.iter().enumerate() {
            let (y, colour) = (lanes_top + lane * (row as f64 + 0.5), palette::series(line.index));
            for (nth, &x) in line.failures.iter().enumerate() {
                let x = self.x.place(x, (area.left, area.right));
                if nth == 0 {
                    canvas.dashes(&[(x, area.top), (x, area.bottom)], colour, 1.0);
                }
                canvas.cross((x, y), colour);
            }
        }
        if !failing.is_empty() {
            let at = (area.left - 8.0, (lanes_top + area.top) / 2.0 - 2.0);
            canvas.text("failed", at, Align::Right, SMALL);
        }
        if self.y.ticks.is_empty() {
            let centre = ((area.left + area.right) / 2.0, (area.top + area.bottom) / 2.0);
            canvas.text(
                "No trial passed, so there is no speed to show.",
                centre,
                Align::Centre,
                TICK,
            );
        }
    }
}

impl Xy {
    pub fn of_lines(x: Axis, y: Axis, lines: Vec<Line>) -> Self {
        Self { x, y, lines, columns: Vec::new(), rule: None }
    }

    fn spot(&self, area: Area, x: f64, y: f64) -> Spot {
        (self.x.place(x, (area.left, area.right)), self.y.place(y, (area.bottom, area.top)))
    }

    fn draw_grid(&self, canvas: &mut Canvas, area: Area) {
        let mut free_below = f64::MAX;
        for (value, text) in &self.y.ticks {
            let y = self.y.place(*value, (area.bottom, area.top));
            if y < free_below {
                canvas.line([(area.left, y), (area.right, y)], GRID, 1.0);
                canvas.text(text, (area.left - 8.0, y), Align::Right, TICK);
                free_below = y - 15.0;
            }
        }
        if let Some(level) = self.rule {
            let y = self.y.place(level, (area.bottom, area.top));
            canvas.line([(area.left, y), (area.right, y)], INK, 1.0);
        }
    }

    fn draw_columns(&self, canvas: &mut Canvas, area: Area) {
        let half = (area.width() / (self.columns.len() as f64 + 0.2) * 0.38).min(40.0);
        for (place, parts) in self.columns.iter().enumerate() {
            let mut level = 0.0;
            for &(height, colour) in parts {
                let (x, bottom) = self.spot(area, place as f64, level);
                level += height;
                let (_, top) = self.spot(area, place as f64, level);
                canvas.fill(Area { left: x - half, top, right: x + half, bottom }, colour);
            }
            let total = crate::report::text::number(level);
            if !parts.is_empty() && half >= 14.0 {
                let (x, y) = self.spot(area, place as f64, level);
                canvas.text(&total, (x, y - 8.0), Align::Centre, SMALL);
            }
        }
    }

    /// As a band, or as whiskers where bands would run into each other.
    fn draw_intervals(&self, canvas: &mut Canvas, area: Area, line: &Line) {
        let whiskers = self.lines.len() > 4 && line.dots.len() <= CROWD;
        let ends = |dot: &Dot| {
            let (low, high) = dot.y.and(dot.interval)?;
            Some((self.spot(area, dot.x, low), self.spot(area, dot.x, high)))
        };
        let ends: Vec<_> = line.dots.iter().map(ends).collect();
        let colour = palette::series(line.index);
        for stretch in ends.split(Option::is_none) {
            let (lower, upper): (Vec<_>, Vec<_>) = stretch.iter().flatten().copied().unzip();
            if whiskers || lower.len() < 2 {
                lower
                    .into_iter()
                    .zip(upper)
                    .for_each(|ends| canvas.line(<[_; 2]>::from(ends), colour, 1.0));
            } else {
                let outline = lower.into_iter().chain(upper.into_iter().rev()).collect();
                canvas.polygon(outline, colour, if self.lines.len() > 4 { 0.1 } else { 0.17 });
            }
        }
    }

    fn draw_line(&self, canvas: &mut Canvas, area: Area, line: &Line) {
        let colour = palette::series(line.index);
        let spots: Vec<_> = line.dots.iter().map(|d| Some(self.spot(area, d.x, d.y?))).collect();
        let crowded = spots.len() > CROWD;
        for stretch in spots.split(Option::is_none) {
            let path: Vec<Spot> = stretch.iter().flatten().copied().collect();
            let joined = path.len() > 1 && line.stroke != Stroke::None;
            match line.stroke {
                Stroke::Solid if joined => canvas.line(&path[..], colour, 2.0),
                Stroke::Dashed => canvas.dashes(&path, colour, 1.5),
                _ => {}
            }
            let every = if crowded && joined { spots.len() / 8 } else { 1 };
            let hollow = line.stroke == Stroke::Dashed;
            let mark = if hollow { Canvas::hollow_marker } else { Canvas::marker };
            for &spot in path.iter().step_by(every) {
                mark(canvas, spot, line.index, if crowded { 3.0 } else { 4.0 }, colour);
            }
        }
    }
}

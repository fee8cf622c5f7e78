//! A picture as a list of shapes, in pixels from the top left.

use std::f64::consts::TAU;

use super::paint::text_width;
use super::palette::{Colour, INK, MUTED, WHITE};
use crate::report::text::{plain, shorten};

pub type Spot = (f64, f64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Area {
    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Align {
    Left,
    Centre,
    Right,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Font {
    pub size: f64,
    pub bold: bool,
    pub colour: Colour,
}

pub const TITLE: Font = Font { size: 17.0, bold: true, colour: INK };
pub const LABEL: Font = Font { size: 12.0, bold: false, colour: INK };
pub const TICK: Font = Font { size: 12.0, bold: false, colour: MUTED };
pub const SMALL: Font = Font { size: 10.5, bold: false, colour: MUTED };

impl Font {
    pub fn width(self, text: &str) -> f64 {
        text_width(text, self)
    }

    /// `text`, shortened to `width` pixels.
    pub fn fit(self, text: &str, width: f64) -> String {
        let text = shorten(plain(text).trim(), 400);
        let mut limit = text.chars().count();
        loop {
            let short = shorten(&text, limit);
            let excess = self.width(&short) / width.max(1.0);
            if excess <= 1.0 || limit <= 1 {
                return short;
            }
            limit = ((limit as f64 / excess) as usize).clamp(1, limit - 1);
        }
    }

    /// `text` in at most `limit` lines of `width` pixels, parted at spaces.
    pub fn wrap(self, text: &str, width: f64, limit: usize) -> Vec<String> {
        let text = shorten(text, 400);
        let (mut lines, mut rest) = (Vec::new(), text.trim());
        while lines.len() + 1 < limit && self.width(rest) > width {
            let spaces = rest.match_indices(' ').map(|(index, _)| index);
            let fitting = spaces.take_while(|&end| self.width(&rest[..end]) <= width);
            let Some(end) = fitting.last() else { break };
            lines.push(rest[..end].to_string());
            rest = rest[end..].trim();
        }
        lines.extend((!rest.is_empty()).then(|| self.fit(rest, width)));
        lines
    }

    /// Up to a quarter smaller, where that makes `text` fit in `width` pixels.
    pub fn shrunk_to(self, text: &str, width: f64) -> Self {
        let size = self.size * (width / self.width(&shorten(text, 400))).clamp(0.75, 1.0);
        Self { size, ..self }
    }

    /// The width of the widest of `texts`.
    pub fn widest<'a>(self, texts: impl IntoIterator<Item = &'a String>) -> f64 {
        texts.into_iter().map(|text| self.width(&shorten(text, 400))).fold(0.0, f64::max)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Line {
        path: Vec<Spot>,
        colour: Colour,
        width: f64,
    },
    Polygon {
        corners: Vec<Spot>,
        colour: Colour,
        opacity: f64,
    },
    Box {
        area: Area,
        colour: Colour,
    },
    /// `at` is halfway up the text.
    Text {
        text: String,
        at: Spot,
        align: Align,
        font: Font,
    },
    /// Text that reads from the bottom up, centred on `at`.
    Upright {
        text: String,
        at: Spot,
        font: Font,
    },
}

pub struct Canvas {
    pub size: (u32, u32),
    pub shapes: Vec<Shape>,
}

impl Canvas {
    pub fn line(&mut self, path: impl Into<Vec<Spot>>, colour: Colour, width: f64) {
        self.shapes.push(Shape::Line { path: path.into(), colour, width });
    }

    pub fn dashes(&mut self, path: &[Spot], colour: Colour, width: f64) {
        const PERIOD: f64 = 9.0;
        const DASH: f64 = 5.5;
        let mut phase = 0.0;
        for pair in path.windows(2) {
            let ((x, y), (dx, dy)) = (pair[0], (pair[1].0 - pair[0].0, pair[1].1 - pair[0].1));
            let length = dx.hypot(dy);
            let along = |distance: f64| (x + dx * distance / length, y + dy * distance / length);
            let starts = (0..).map(|dash| f64::from(dash) * PERIOD - phase);
            for start in starts.take_while(|&start| start < length) {
                let (from, to) = (start.max(0.0), (start + DASH).min(length));
                if from < to {
                    self.line([along(from), along(to)], colour, width);
                }
            }
            phase = (phase + length) % PERIOD;
        }
    }

    pub fn fill(&mut self, area: Area, colour: Colour) {
        self.shapes.push(Shape::Box { area, colour });
    }

    pub fn polygon(&mut self, corners: Vec<Spot>, colour: Colour, opacity: f64) {
        self.shapes.push(Shape::Polygon { corners, colour, opacity });
    }

    pub fn text(&mut self, text: &str, at: Spot, align: Align, font: Font) {
        if !text.is_empty() {
            self.shapes.push(Shape::Text { text: plain(text), at, align, font });
        }
    }

    pub fn upright(&mut self, text: &str, at: Spot, font: Font) {
        self.shapes.push(Shape::Upright { text: plain(text), at, font });
    }

    /// A circle, square, triangle or diamond, by the index of the series.
    pub fn marker(&mut self, (x, y): Spot, index: usize, radius: f64, colour: Colour) {
        let (sides, turn, grow) =
            [(12, 0.0, 1.0), (4, 0.125, 1.25), (3, 0.75, 1.4), (4, 0.0, 1.3)][index % 4];
        let corner = |corner: u32| {
            let (sin, cos) = (TAU * (turn + f64::from(corner) / f64::from(sides))).sin_cos();
            (x + cos * radius * grow, y + sin * radius * grow)
        };
        self.polygon((0..sides).map(corner).collect(), colour, 1.0);
    }

    pub fn hollow_marker(&mut self, at: Spot, index: usize, radius: f64, colour: Colour) {
        self.marker(at, index, radius, colour);
        self.marker(at, index, radius - 1.5, WHITE);
    }

    /// The mark of a failure.
    pub fn cross(&mut self, (x, y): Spot, colour: Colour) {
        const ARM: f64 = 4.0;
        self.line([(x - ARM, y - ARM), (x + ARM, y + ARM)], colour, 2.0);
        self.line([(x - ARM, y + ARM), (x + ARM, y - ARM)], colour, 2.0);
    }
}

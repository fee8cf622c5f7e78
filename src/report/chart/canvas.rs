//! A picture as a list of shapes, in pixels from the top left.

use std::f64::consts::TAU;

use super::axis::Axis;
use super::font::{Font, LABEL, TICK};
use super::palette::{Colour, Style, WHITE};
use crate::report::text::plain;

pub type Spot = (f64, f64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Area {
    pub fn around((x, y): Spot, half_width: f64, half_height: f64) -> Self {
        let (left, right) = (x - half_width, x + half_width);
        Self { left, top: y - half_height, right, bottom: y + half_height }
    }

    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }

    pub fn centre(&self) -> Spot {
        (self.left.midpoint(self.right), self.top.midpoint(self.bottom))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Align {
    Left,
    Centre,
    Right,
}

/// Two axes around the area in which data is drawn.
#[derive(Clone, Debug, PartialEq)]
pub struct Axes {
    /// With the ticks and labels.
    pub outer: Area,
    pub inner: Area,
    pub x: Axis,
    pub y: Axis,
    pub y_font: Font,
    /// Whether the ticks of x, and those of y, have lines across the area.
    pub grid: (bool, bool),
}

impl Axes {
    /// What the x axis takes below the data.
    pub const HEIGHT: f64 = 46.0;

    pub fn new(outer: Area, x: &Axis, y: &Axis, y_font: Font, grid: (bool, bool)) -> Self {
        let y_label = if y.label.is_empty() { 0.0 } else { 24.0 };
        let y_ticks = y_font.widest(y.ticks.iter().map(|(_, text)| text));
        let overhang = x.ticks.last().map_or(0.0, |(value, text)| {
            TICK.width(text) / 2.0 - x.place(*value, (outer.width() / 2.0, 0.0)) - 8.0
        });
        let outer = Area { right: outer.right - overhang.max(0.0), ..outer };
        let left = (outer.left + y_label + y_ticks + 10.0).min(outer.right - 10.0);
        let inner =
            Area { left, bottom: (outer.bottom - Self::HEIGHT).max(outer.top + 10.0), ..outer };
        let outer = Area { bottom: inner.bottom + Self::HEIGHT, ..outer };
        let mut x = x.thinned(inner.width(), |text| TICK.width(text) + 10.0);
        x.label = LABEL.fit(&x.label, inner.width() + 2.0 * (inner.left - outer.left).min(16.0));
        let mut y = y.thinned(inner.height(), |_| y_font.size);
        y.label = LABEL.fit(&y.label, inner.height() + Self::HEIGHT);
        Self { outer, inner, x, y, y_font, grid }
    }

    pub fn x(&self, value: f64) -> f64 {
        self.x.place(value, (self.inner.left, self.inner.right))
    }

    pub fn y(&self, value: f64) -> f64 {
        self.y.place(value, (self.inner.bottom, self.inner.top))
    }

    pub fn spot(&self, x: f64, y: f64) -> Spot {
        (self.x(x), self.y(y))
    }

    /// A line from the top of the area to its bottom.
    pub fn upright(&self, x: f64) -> [Spot; 2] {
        [(self.x(x), self.inner.top), (self.x(x), self.inner.bottom)]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Axes(Box<Axes>),
    Line {
        path: Vec<Spot>,
        colour: Colour,
        width: f64,
        dashed: bool,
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
    /// The mark of a failure.
    Cross {
        at: Spot,
        colour: Colour,
    },
    /// `at` is halfway up the text.
    Text {
        text: String,
        at: Spot,
        align: Align,
        font: Font,
    },
}

pub struct Canvas {
    pub size: (u32, u32),
    pub shapes: Vec<Shape>,
}

impl Canvas {
    pub fn axes(&mut self, axes: &Axes) {
        self.shapes.push(Shape::Axes(Box::new(axes.clone())));
    }

    pub fn line(&mut self, path: impl Into<Vec<Spot>>, colour: Colour, width: f64) {
        self.shapes.push(Shape::Line { path: path.into(), colour, width, dashed: false });
    }

    pub fn dashes(&mut self, path: impl Into<Vec<Spot>>, colour: Colour, width: f64) {
        self.shapes.push(Shape::Line { path: path.into(), colour, width, dashed: true });
    }

    pub fn fill(&mut self, area: Area, colour: Colour) {
        self.shapes.push(Shape::Box { area, colour });
    }

    pub fn polygon(&mut self, corners: Vec<Spot>, colour: Colour, opacity: f64) {
        self.shapes.push(Shape::Polygon { corners, colour, opacity });
    }

    pub fn cross(&mut self, at: Spot, colour: Colour) {
        self.shapes.push(Shape::Cross { at, colour });
    }

    pub fn text(&mut self, text: &str, at: Spot, align: Align, font: Font) {
        if !text.is_empty() {
            self.shapes.push(Shape::Text { text: plain(text), at, align, font });
        }
    }

    /// A box with the first of `texts` that fits in it.
    pub fn tile(&mut self, area: Area, colour: Colour, texts: &[impl AsRef<str>]) {
        self.fill(area, colour);
        let size = TICK.size.min(area.height() * 0.85);
        let font = Font { size, bold: false, colour: super::palette::lettering(colour) };
        let room = area.width() - 2.0;
        let mut shrunk = texts.iter().map(|t| (t.as_ref(), font.shrunk_to(t.as_ref(), room)));
        if let Some((text, font)) = shrunk.find(|(text, font)| font.width(text) <= room + 1.0) {
            self.text(text, area.centre(), Align::Centre, font);
        }
    }

    /// A circle, square, triangle or diamond.
    pub fn marker(&mut self, (x, y): Spot, style: Style, radius: f64) {
        let (sides, turn, grow) =
            [(16, 0.0, 1.0), (4, 0.125, 1.25), (3, 0.75, 1.4), (4, 0.0, 1.3)][style.shape % 4];
        let corner = |corner: u32| {
            let (sin, cos) = (TAU * (turn + f64::from(corner) / f64::from(sides))).sin_cos();
            (x + cos * radius * grow, y + sin * radius * grow)
        };
        self.polygon((0..sides).map(corner).collect(), style.colour, 1.0);
    }

    pub fn hollow_marker(&mut self, at: Spot, style: Style, radius: f64) {
        self.marker(at, style, radius);
        self.marker(at, Style { colour: WHITE, ..style }, radius - 1.7);
    }
}

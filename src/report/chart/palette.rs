//! Okabe and Ito's colours, then some of Paul Tol's, which stay apart under colour blindness.
//! Shapes and letters repeat what they say, for print in grey.

pub use plotters::style::RGBColor as Colour;

use crate::model::Status;

pub const INK: Colour = Colour(27, 31, 36);
pub const MUTED: Colour = Colour(78, 86, 96);
pub const GRID: Colour = Colour(226, 229, 233);
pub const SHADE: Colour = Colour(238, 240, 243);
pub const WHITE: Colour = Colour(255, 255, 255);
pub const BLUE: Colour = Colour(0, 114, 178);
pub const ORANGE: Colour = Colour(230, 159, 0);
pub const PINK: Colour = Colour(204, 121, 167);
pub const RED: Colour = Colour(213, 94, 0);
pub const GREY: Colour = Colour(150, 156, 164);

const SERIES: [Colour; 12] = [
    BLUE,
    ORANGE,
    Colour(0, 158, 115),
    PINK,
    Colour(86, 180, 233),
    RED,
    Colour(51, 34, 136),
    Colour(153, 153, 51),
    Colour(136, 34, 85),
    Colour(17, 119, 51),
    Colour(140, 100, 50),
    Colour(170, 68, 153),
];

/// As many as one chart can tell apart.
pub const MAX_LINES: usize = SERIES.len();

/// How a line and its markers look.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Style {
    pub colour: Colour,
    pub shape: usize,
}

impl Style {
    pub const fn plain(colour: Colour) -> Self {
        Self { colour, shape: 0 }
    }
}

impl Default for Style {
    fn default() -> Self {
        Self::plain(INK)
    }
}

/// A target's style comes from its position alone, so that it is the same in every chart.
pub fn series(index: usize) -> Style {
    Style { colour: SERIES[index % MAX_LINES], shape: index + index / MAX_LINES }
}

/// For what has an order, such as stages or thread counts: dark to light, and no target's colour.
pub fn step(index: usize, count: usize) -> Style {
    let stops = [Colour(44, 52, 74), Colour(112, 138, 160), Colour(208, 188, 146)];
    Style { colour: blend(&stops, index as f64 / (count.max(2) - 1) as f64), shape: index }
}

/// Light at 0 and dark at 1.
pub fn heat(share: f64) -> Colour {
    blend(&[Colour(240, 247, 232), Colour(123, 196, 196), Colour(12, 64, 129)], share)
}

/// The colour at `share`, from 0 to 1, of the way along `stops`.
pub fn blend(stops: &[Colour], share: f64) -> Colour {
    let place = share.clamp(0.0, 1.0) * (stops.len() - 1) as f64;
    let index = (place as usize).min(stops.len() - 2);
    let (from, to, part) = (stops[index], stops[index + 1], place - index as f64);
    let mix = |a: u8, b: u8| (f64::from(a) * (1.0 - part) + f64::from(b) * part).round() as u8;
    Colour(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
}

/// A cell's fill, and the letter on it.
pub fn status(status: Status) -> (Colour, &'static str) {
    match status {
        Status::Pass => (Colour(160, 208, 238), ""),
        Status::Error => (RED, "E"),
        Status::Exhausted => (ORANGE, "X"),
        Status::Wrong => (RED, "W"),
        Status::Crash => (RED, "C"),
        Status::Hang => (RED, "H"),
        Status::Sanitizer => (RED, "S"),
        Status::Leak => (PINK, "L"),
        Status::Lost => (INK, "!"),
        Status::Skipped => (GRID, "-"),
        Status::Interrupted => (GREY, "I"),
        Status::Aborted => (GREY, "A"),
    }
}

/// A colour for text on `fill`.
pub fn lettering(Colour(red, green, blue): Colour) -> Colour {
    let brightness = 0.299 * f64::from(red) + 0.587 * f64::from(green) + 0.114 * f64::from(blue);
    if brightness < 135.0 { WHITE } else { INK }
}

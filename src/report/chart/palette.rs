//! Okabe and Ito's colours, which stay apart under colour blindness. Shapes and letters repeat
//! what they say, for print in grey.

use std::collections::BTreeSet;

pub use plotters::style::RGBColor as Colour;

use crate::model::Status;

pub const INK: Colour = Colour(27, 31, 36);
pub const MUTED: Colour = Colour(88, 96, 106);
pub const GRID: Colour = Colour(226, 229, 233);
pub const SHADE: Colour = Colour(238, 240, 243);
pub const WHITE: Colour = Colour(255, 255, 255);
pub const BLUE: Colour = Colour(0, 114, 178);
pub const ORANGE: Colour = Colour(230, 159, 0);
pub const GREEN: Colour = Colour(0, 158, 115);
pub const PINK: Colour = Colour(204, 121, 167);
pub const SKY: Colour = Colour(86, 180, 233);
pub const RED: Colour = Colour(213, 94, 0);
pub const GREY: Colour = Colour(150, 156, 164);

/// As many as one chart can tell apart.
pub const SERIES: [Colour; 8] = [BLUE, ORANGE, GREEN, PINK, SKY, RED, INK, GREY];

pub fn series(index: usize) -> Colour {
    SERIES[index % SERIES.len()]
}

/// Each side keeps its own colour from chart to chart, unless two lines would then look alike.
pub fn indices(sides: Vec<usize>) -> Vec<usize> {
    let colours: BTreeSet<usize> = sides.iter().map(|side| side % SERIES.len()).collect();
    if colours.len() == sides.len() { sides } else { (0..sides.len()).collect() }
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
        Status::Leak => (PINK, "L"),
        Status::Lost => (INK, "!"),
        Status::Skipped => (GRID, "-"),
        Status::Interrupted => (GREY, "I"),
        Status::Aborted => (GREY, "A"),
    }
}

/// A colour for text on `fill`.
pub fn lettering(fill: Colour) -> Colour {
    if [RED, INK, BLUE].contains(&fill) { WHITE } else { INK }
}

/// The series whose colour marks failures in a chart where colours mean stages.
pub const FAILURE_INDEX: usize = 6;

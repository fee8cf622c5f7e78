//! Charts. A builder turns trials into a [`Figure`], which is laid out once on a canvas; plotters
//! draws the axes and paints the canvas as SVG and as PNG.
//!
//! Imports run one way: the builders, `gallery`, the plots, `figure` and `paint`, `canvas`, `axis`,
//! `font`, `palette`.

// From the picture's parts to the files.
pub mod axis;
mod canvas;
pub mod figure;
mod font;
pub mod gallery;
pub mod grid;
mod paint;
pub mod palette;
pub mod ratios;
pub mod rows;
pub mod xy;

// The builders.
mod bars;
mod card;
mod detail;
mod job;
mod maps;
mod overlay;
pub mod panel;
mod soak;
mod stages;

pub use card::card_figures;
pub use detail::detail_figures;
pub use job::job_figures;
pub use maps::first_failure_figures;
pub use soak::soak_figures;
pub use stages::{stage_figures, target_stage_figures};

use super::names::Names;
use crate::analysis::Side;

/// The speeds and statuses of a sweep, against what was varied.
pub fn sweep_figures(sides: &[Side], names: &Names) -> gallery::Figures {
    let mut figures = overlay::speed_figures(sides, names);
    figures.extend(maps::heat_figures(sides, names));
    figures.extend(maps::status_figures(sides, names));
    figures
}

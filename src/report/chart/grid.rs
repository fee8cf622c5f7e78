//! A table of coloured cells.

use std::collections::BTreeSet;

use super::axis::Axis;
use super::canvas::{Area, Canvas};
use super::figure::{Key, Plot};
use super::palette::{self, Colour};
use super::rows::{Layout, height_of};
use crate::model::Status;
use crate::report::text::Group;

#[derive(Clone, Debug)]
pub struct Tile {
    pub fill: Colour,
    /// The first that fits is shown.
    pub texts: Vec<String>,
    pub status: Option<Status>,
}

impl Tile {
    pub fn of_status(status: Status) -> Self {
        let (fill, letter) = palette::status(status);
        Self { fill, texts: vec![status.to_string(), letter.to_string()], status: Some(status) }
    }
}

#[derive(Clone, Debug)]
pub struct GridRow {
    pub name: String,
    /// A config that was not in the run has none.
    pub tiles: Vec<Option<Tile>>,
}

pub struct Grid {
    /// Made by [`Axis::places`].
    pub columns: Axis,
    pub groups: Vec<Group<GridRow>>,
}

impl Grid {
    fn tiles(&self) -> impl Iterator<Item = &Option<Tile>> {
        self.groups.iter().flat_map(|(_, rows)| rows).flat_map(|row| &row.tiles)
    }

    /// The statuses that the tiles show.
    pub fn legend(&self) -> Vec<(Key, String)> {
        let statuses: BTreeSet<Status> = self.tiles().flatten().filter_map(|t| t.status).collect();
        let key = |status: Status| {
            let (colour, letter) = palette::status(status);
            (Key::Fill(colour, letter), status.to_string())
        };
        statuses.into_iter().map(key).collect()
    }

    pub fn gaps_note(&self) -> Option<&'static str> {
        self.tiles().any(Option::is_none).then_some("An empty cell was not run.")
    }
}

impl Plot for Grid {
    fn best_height(&self) -> f64 {
        height_of(&self.groups)
    }

    fn draw(&self, canvas: &mut Canvas, area: Area) {
        let mut layout = Layout::new(area, &self.columns, &self.groups, |row| &row.name);
        layout.axes.grid = (false, false);
        let axes = &layout.axes;
        canvas.axes(axes);
        let half = |whole: f64| whole / 2.0 - (whole / 12.0).min(1.2);
        let (half_width, half_height) =
            (half(2.0 * (axes.x(0.5) - axes.x(0.0))), half(layout.pitch));
        for &(y, row) in &layout.rows {
            for (column, tile) in row.tiles.iter().enumerate() {
                let Some(Tile { fill, texts, .. }) = tile else { continue };
                let area = Area::around((axes.x(column as f64), y), half_width, half_height);
                canvas.tile(area, *fill, texts);
            }
        }
        layout.draw_headings(canvas);
    }
}

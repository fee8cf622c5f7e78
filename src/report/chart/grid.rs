//! A map of statuses.

use std::collections::BTreeSet;

use super::axis::Axis;
use super::canvas::{Align, Area, Canvas, Font};
use super::figure::{Key, Plot};
use super::palette::{self, Colour};
use super::rows::{height_of_rows, space_rows};
use crate::model::Status;

pub struct Grid {
    /// Made by [`Axis::places`].
    pub columns: Axis,
    /// Each row's name and cells. A config that was not in the run has none.
    pub rows: Vec<(String, Vec<Option<Status>>)>,
}

impl Grid {
    pub fn legend(&self) -> Vec<(Key, String)> {
        let cells = self.rows.iter().flat_map(|(_, cells)| cells).flatten();
        let key = |status: &Status| {
            let (colour, letter) = palette::status(*status);
            (Key::Fill(colour, letter), status.to_string())
        };
        cells.collect::<BTreeSet<_>>().into_iter().map(key).collect()
    }
}

impl Plot for Grid {
    fn best_height(&self) -> Option<f64> {
        Some(height_of_rows(self.rows.len()))
    }

    fn draw(&self, canvas: &mut Canvas, mut area: Area) {
        let (pitch, font) = space_rows(&mut area, self.rows.len());
        let names = font.widest(self.rows.iter().map(|(name, _)| name)).min(area.width() * 0.36);
        area.left += names + 6.0;
        self.columns.draw_below(canvas, area);
        let x = |place: f64| self.columns.place(place, (area.left, area.right));
        let half_width = (x(0.45) - x(0.0)).min(45.0);
        let half_height = (pitch / 2.0 - 1.5).clamp(0.5, 35.0);
        for (row, (name, cells)) in self.rows.iter().enumerate() {
            let y = area.top + pitch * (row as f64 + 0.5);
            canvas.text(&font.fit(name, names), (area.left - 6.0, y), Align::Right, font);
            for (column, status) in cells.iter().enumerate() {
                let Some((colour, letter)) = status.map(palette::status) else { continue };
                let (left, right) = (x(column as f64) - half_width, x(column as f64) + half_width);
                let cell = Area { left, top: y - half_height, right, bottom: y + half_height };
                lettered_box(canvas, cell, colour, letter);
            }
        }
    }
}

pub fn lettered_box(canvas: &mut Canvas, area: Area, colour: Colour, letter: &str) {
    canvas.fill(area, colour);
    let size = (area.width().min(area.height()) * 0.8).min(14.0);
    if size >= 6.0 {
        let centre = ((area.left + area.right) / 2.0, (area.top + area.bottom) / 2.0);
        let font = Font { size, bold: true, colour: palette::lettering(colour) };
        canvas.text(letter, centre, Align::Centre, font);
    }
}

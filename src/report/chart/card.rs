//! The health card as a picture.

use super::canvas::{Align, Area, Canvas};
use super::figure::{DEFAULT_SIZE, Figure, Plot};
use super::font::{Font, LABEL, TICK};
use super::gallery::Figures;
use super::palette::{self, Colour, SHADE};
use crate::analysis::Health;
use crate::report::card::{BASES, Card, CardRow, NOT_RUN, verdict};

/// More targets than this would leave a cell no room for its words.
const MAX_COLUMNS: usize = 4;
const PITCH: f64 = 22.0;

struct Cells {
    targets: Vec<String>,
    rows: Vec<Row>,
}

struct Row {
    scenario: String,
    basis: String,
    cells: Vec<(Colour, String)>,
}

pub fn card_figures(card: &Card) -> Figures {
    let cell = |health: &Option<Health>| match health {
        Some(health) => (palette::status(health.status()).0, verdict(health)),
        None => (SHADE, NOT_RUN.to_string()),
    };
    let figures = card.sides.chunks(MAX_COLUMNS).enumerate().filter_map(|(chunk, sides)| {
        let row = |row: &CardRow| Row {
            scenario: row.scenario.to_string(),
            basis: row.basis_word(),
            cells: row.cells[chunk * MAX_COLUMNS..][..sides.len()].iter().map(cell).collect(),
        };
        let targets = sides.iter().map(|side| side.label.clone()).collect();
        let plot = Cells { targets, rows: card.rows.iter().map(row).collect() };
        let reading =
            "Each failure shows its lowest thread count, and how many of the attempts failed.";
        let figure = Figure::new("health", "Health card", "", plot).about(reading.into(), sides);
        (!card.rows.is_empty()).then(|| figure.with_notes([BASES]))
    });
    Figures::of(figures)
}

impl Plot for Cells {
    fn best_height(&self) -> f64 {
        PITCH * (self.rows.len() + 1) as f64
    }

    fn best_width(&self) -> u32 {
        DEFAULT_SIZE.0.max(400 + 200 * self.targets.len() as u32)
    }

    fn draw(&self, canvas: &mut Canvas, area: Area) {
        let pitch = area.height().max(10.0) / (self.rows.len() + 1) as f64;
        let font = Font { size: LABEL.size.min(pitch * 0.75).min(area.width() / 44.0), ..LABEL };
        let names = font.widest(self.rows.iter().map(|row| &row.scenario));
        let names = names.min(area.width() * 0.35).max(font.size * 5.0);
        let basis_left = area.left + names + 14.0;
        let left = basis_left + font.width("robustness") + 14.0;
        let width = (area.right - left) / self.targets.len() as f64;
        let centre = |column: usize| left + width * (column as f64 + 0.5);
        let level = |row: usize| area.top + pitch * (row as f64 + 0.5);

        let bold = Font { bold: true, ..font };
        canvas.text("scenario", (area.left, level(0)), Align::Left, bold);
        canvas.text("basis", (basis_left, level(0)), Align::Left, bold);
        for (column, target) in self.targets.iter().enumerate() {
            let at = (centre(column), level(0));
            canvas.text(&bold.fit(target, width - 6.0), at, Align::Centre, bold);
        }
        for (index, row) in self.rows.iter().enumerate() {
            let (y, half) = (level(index + 1), pitch / 2.0 - 1.0);
            canvas.text(&font.fit(&row.scenario, names), (area.left, y), Align::Left, font);
            canvas.text(&row.basis, (basis_left, y), Align::Left, Font { size: font.size, ..TICK });
            for (column, (colour, text)) in row.cells.iter().enumerate() {
                let cell = Area::around((centre(column), y), width / 2.0 - 1.5, half);
                // Rather the status and the count alone than both halves cut.
                let start = |end: &str| text.split(end).next().unwrap_or_default();
                canvas.tile(cell, *colour, &[text, start(" thread"), start(" at")]);
            }
        }
    }
}

//! Named rows of bars or intervals along one axis.

use super::axis::Axis;
use super::canvas::{Align, Area, Canvas, Font, LABEL, Spot};
use super::figure::Plot;
use super::palette::{self, Colour, GRID, INK};

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub name: String,
    /// Each from, to and colour.
    pub bars: Vec<(f64, f64, Colour)>,
    /// A value, and the index of its series.
    pub dot: Option<(f64, usize)>,
    pub interval: Option<(f64, f64)>,
    pub failure: Option<f64>,
    /// The row's figures in words, to its right.
    pub remark: String,
}

/// Roomy for a few rows, and still legible for many. It includes the axis below them.
pub fn height_of_rows(rows: usize) -> f64 {
    let rows = rows as f64;
    Axis::HEIGHT + (rows * 48.0).min(rows * 27.0 + 60.0)
}

/// Takes the axis' room off `area`. Gives the distance between rows, and a font that fits it.
pub fn space_rows(area: &mut Area, rows: usize) -> (f64, Font) {
    area.bottom = (area.bottom - Axis::HEIGHT).max(area.top + 10.0);
    let pitch = area.height() / rows as f64;
    (pitch, Font { size: LABEL.size.min(pitch * 0.9), ..LABEL })
}

pub struct Rows {
    pub axis: Axis,
    pub rows: Vec<Row>,
    /// A value to judge the rows by, and the range around it that counts as the same.
    pub rule: Option<(f64, (f64, f64))>,
}

impl Plot for Rows {
    fn best_height(&self) -> Option<f64> {
        Some(height_of_rows(self.rows.len()))
    }

    fn draw(&self, canvas: &mut Canvas, mut area: Area) {
        let (pitch, font) = space_rows(&mut area, self.rows.len());
        // Where the sides are narrow, a text takes two lines if the rows leave room.
        let limit = if pitch >= 2.2 * font.size { 2 } else { 1 };
        let names = font.widest(self.rows.iter().map(|row| &row.name)).min(area.width() * 0.3);
        let remarks = font.widest(self.rows.iter().map(|row| &row.remark)).min(area.width() * 0.33);
        let beside = |canvas: &mut Canvas, text: &str, width: f64, (x, y): Spot, align: Align| {
            let font = font.shrunk_to(text, if limit > 1 { width * 1.6 } else { width });
            let lines = font.wrap(text, width + 2.0, limit);
            for (nth, line) in lines.iter().enumerate() {
                let down = (nth as f64 - (lines.len() - 1) as f64 / 2.0) * font.size * 1.1;
                canvas.text(line, (x, y + down), align, font);
            }
        };
        area.left += names + 12.0;
        area.right -= remarks + 12.0;
        let x = |value: f64| self.axis.place(value, (area.left, area.right));
        let upright = |value: f64| [(x(value), area.top), (x(value), area.bottom)];

        if let Some((_, (low, high))) = self.rule {
            canvas.fill(Area { left: x(low), right: x(high), ..area }, palette::SHADE);
        }
        self.axis.ticks.iter().for_each(|(value, _)| canvas.line(upright(*value), GRID, 1.0));
        self.rule.iter().for_each(|&(value, _)| canvas.line(upright(value), INK, 1.0));
        self.axis.draw_below(canvas, area);
        for (index, row) in self.rows.iter().enumerate() {
            let (y, half) = (area.top + pitch * (index as f64 + 0.5), (pitch * 0.34).min(22.0));
            beside(canvas, &row.name, names, (area.left - 12.0, y), Align::Right);
            beside(canvas, &row.remark, remarks, (area.right + 12.0, y), Align::Left);
            for &(from, to, colour) in &row.bars {
                let bar = Area { left: x(from), top: y - half, right: x(to), bottom: y + half };
                canvas.fill(bar, colour);
            }
            if let Some((value, series)) = row.dot {
                let colour = palette::series(series);
                row.interval
                    .iter()
                    .for_each(|&(a, b)| canvas.line([(x(a), y), (x(b), y)], colour, 2.0));
                canvas.marker((x(value), y), series, half.min(4.5), colour);
            }
            row.failure.iter().for_each(|&value| canvas.cross((x(value), y), INK));
        }
    }
}

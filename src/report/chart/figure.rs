//! What every chart has around its plot: title, config, legend, notes, device and driver.

use super::canvas::{Align, Area, Canvas, Spot};
use super::font::{Font, HEADING, LABEL, SMALL, TITLE};
use super::palette::{Colour, GREY, INK, Style};
use crate::analysis::Side;
use crate::report::names::join;
use crate::report::{Look, machine};

const MARGIN: f64 = 14.0;
pub const DEFAULT_SIZE: (u32, u32) = (640, 460);
const PLOT_HEIGHT: f64 = 300.0;

/// The part of a chart between its legend and its footer.
pub trait Plot: Send + Sync {
    fn draw(&self, canvas: &mut Canvas, area: Area);

    fn best_height(&self) -> f64 {
        PLOT_HEIGHT
    }

    fn best_width(&self) -> u32 {
        DEFAULT_SIZE.0
    }
}

/// The sample beside a name in the legend.
#[derive(Clone, Copy, Debug)]
pub enum Key {
    Line(Style),
    Dashed,
    Guide,
    Faint,
    Marker,
    HollowMarker,
    Failure,
    /// A box with a letter.
    Fill(Colour, &'static str),
}

pub struct Figure {
    pub kind: String,
    /// Tells the figure from others of its kind. The two make the file's name.
    pub scope: String,
    pub title: String,
    /// The config, as far as the whole chart shares it.
    pub subtitle: String,
    pub legend: Vec<(Key, String)>,
    pub notes: Vec<String>,
    /// Each device and driver, with the targets that it stands for.
    pub devices: Vec<String>,
    pub plot: Box<dyn Plot>,
}

impl Figure {
    pub fn new(kind: &str, title: &str, scope: &str, plot: impl Plot + 'static) -> Self {
        Self {
            kind: kind.to_string(),
            scope: scope.to_string(),
            title: if scope.is_empty() { title.to_string() } else { format!("{title}: {scope}") },
            subtitle: String::new(),
            legend: Vec::new(),
            notes: Vec::new(),
            devices: Vec::new(),
            plot: Box::new(plot),
        }
    }

    pub fn about<'a>(self, config: String, sides: impl IntoIterator<Item = &'a Side<'a>>) -> Self {
        Self { subtitle: config, devices: machine::devices(sides), ..self }
    }

    pub fn with_legend(mut self, keys: impl IntoIterator<Item = (Key, impl ToString)>) -> Self {
        self.legend.extend(keys.into_iter().map(|(key, name)| (key, name.to_string())));
        self
    }

    pub fn with_notes(mut self, notes: impl IntoIterator<Item = impl ToString>) -> Self {
        self.notes.extend(notes.into_iter().map(|note| note.to_string()));
        self
    }

    pub fn description(&self) -> String {
        join([&self.title, &self.subtitle])
    }

    /// Unless the user chose a size, the chart is as large as its plot needs.
    pub fn lay_out(&self, look: &Look) -> Canvas {
        let size = look.size.unwrap_or_else(|| {
            // So high that nothing in the frame is squeezed.
            const TALL: u32 = 2000;
            let width = self.plot.best_width();
            let frame = f64::from(TALL) - self.frame(look, (width, TALL)).1.height();
            (width, (frame + self.plot.best_height()) as u32)
        });
        let (mut canvas, area) = self.frame(look, size);
        self.plot.draw(&mut canvas, area);
        canvas
    }

    /// Everything but the plot, and the room that is left for it.
    fn frame(&self, look: &Look, size: (u32, u32)) -> (Canvas, Area) {
        let mut canvas = Canvas { size, shapes: Vec::new() };
        let (width, height) = (f64::from(size.0), f64::from(size.1));
        let mut area =
            Area { left: MARGIN, top: 10.0, right: width - MARGIN, bottom: height - 8.0 };
        look.title.iter().for_each(|title| heading(&mut canvas, &mut area, title, TITLE));
        let font = if look.title.is_some() { HEADING } else { TITLE };
        heading(&mut canvas, &mut area, &self.title, font);
        heading(&mut canvas, &mut area, &self.subtitle, SMALL);
        self.draw_legend(&mut canvas, &mut area);
        // In a chosen size that is too low for everything, the plot comes first.
        let most = area.height() * if look.size.is_some() { 0.33 } else { 1.0 };
        self.draw_footer(&mut canvas, &mut area, most);
        (canvas, area)
    }

    fn draw_legend(&self, canvas: &mut Canvas, area: &mut Area) {
        const KEY: f64 = 28.0;
        const ROW: f64 = 21.0;
        let room =
            if self.legend.len() > 6 { area.width() / 2.0 - 14.0 } else { area.width() } - KEY;
        let font = Font { size: 14.0, ..LABEL };
        let mut x = area.left;
        area.top += 4.0;
        for (key, name) in &self.legend {
            let name = font.fit(name, room);
            let width = KEY + font.width(&name);
            if x + width > area.right {
                (x, area.top) = (area.left, area.top + ROW);
            }
            let y = area.top + ROW / 2.0;
            key.draw(canvas, (x + 11.0, y));
            canvas.text(&name, (x + KEY, y), Align::Left, font);
            x += width + 14.0;
        }
        area.top += if self.legend.is_empty() { 4.0 } else { ROW + 6.0 };
    }

    fn draw_footer(&self, canvas: &mut Canvas, area: &mut Area, max_height: f64) {
        const ROW: f64 = 15.5;
        let notes = self.notes.iter().chain(&self.devices);
        let lines: Vec<String> = notes.flat_map(|note| SMALL.wrap(note, area.width(), 2)).collect();
        let pitch = ROW.min(max_height / lines.len() as f64).max(1.0);
        let font = Font { size: SMALL.size * pitch / ROW, ..SMALL };
        area.bottom -= pitch * lines.len() as f64;
        for (row, line) in lines.iter().enumerate() {
            let at = (area.left, area.bottom + pitch * (row as f64 + 0.5));
            canvas.text(line, at, Align::Left, font);
        }
        area.bottom -= 8.0;
    }
}

fn heading(canvas: &mut Canvas, area: &mut Area, text: &str, font: Font) {
    let height = font.size * 1.35;
    for line in font.wrap(text, area.width(), 2) {
        canvas.text(&line, (area.left, area.top + height / 2.0), Align::Left, font);
        area.top += height;
    }
}

impl Key {
    fn draw(self, canvas: &mut Canvas, (x, y): Spot) {
        let (stroke, ink) = ([(x - 11.0, y), (x + 11.0, y)], Style::default());
        match self {
            Self::Line(style) => {
                canvas.line(stroke, style.colour, 2.5);
                canvas.marker((x, y), style, 4.5);
            }
            Self::Dashed => {
                canvas.dashes(stroke, INK, 1.5);
                canvas.hollow_marker((x, y), ink, 4.5);
            }
            Self::Guide => canvas.dashes(stroke, GREY, 1.5),
            Self::Faint => canvas.line(stroke, GREY, 1.5),
            Self::Marker => canvas.marker((x + 5.0, y), ink, 5.0),
            Self::HollowMarker => canvas.hollow_marker((x + 5.0, y), ink, 5.0),
            Self::Failure => canvas.cross((x + 5.0, y), INK),
            Self::Fill(colour, letter) => {
                canvas.tile(Area::around((x + 3.0, y), 9.0, 8.0), colour, &[letter]);
            }
        }
    }
}

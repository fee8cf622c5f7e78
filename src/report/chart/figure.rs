//! What every chart has around its plot: title, config, legend, notes, device and driver.

use super::canvas::{Align, Area, Canvas, Font, LABEL, SMALL, Spot, TICK, TITLE};
use super::palette::{self, Colour, INK};
use crate::analysis::Side;
use crate::report::names::join;
use crate::report::{Look, machine};

const MARGIN: f64 = 16.0;
pub const DEFAULT_SIZE: (u32, u32) = (900, 540);
pub const NARROW_SIZE: (u32, u32) = (480, 420);
const MIN_PLOT_HEIGHT: f64 = 330.0;

/// The part of a chart between its legend and its footer.
pub trait Plot: Send + Sync {
    fn draw(&self, canvas: &mut Canvas, area: Area);

    /// For a plot of rows, the height that suits their number.
    fn best_height(&self) -> Option<f64> {
        None
    }
}

/// The sample beside a name in the legend.
#[derive(Clone, Copy, Debug)]
pub enum Key {
    /// The line and marker of the series with this index.
    Series(usize),
    Solid,
    Dashed,
    Failure,
    /// A box with a letter.
    Fill(Colour, &'static str),
}

pub struct Figure {
    /// Becomes the file name.
    pub name: String,
    pub title: String,
    /// The config, as far as the whole chart shares it.
    pub subtitle: String,
    pub legend: Vec<(Key, String)>,
    pub notes: Vec<String>,
    /// Each target with its device and driver.
    pub devices: Vec<String>,
    pub plot: Box<dyn Plot>,
}

impl Figure {
    /// `scope` tells the figure from others of its `kind`.
    pub fn new(kind: &str, title: &str, scope: &str, plot: impl Plot + 'static) -> Self {
        Self {
            name: format!("{kind} {scope}"),
            title: if scope.is_empty() { title.to_string() } else { format!("{title}: {scope}") },
            subtitle: String::new(),
            legend: Vec::new(),
            notes: Vec::new(),
            devices: Vec::new(),
            plot: Box::new(plot),
        }
    }

    pub fn about<'a>(
        mut self,
        config: String,
        sides: impl IntoIterator<Item = &'a Side<'a>>,
    ) -> Self {
        self.subtitle = config;
        for side in sides {
            let device = machine::device(side);
            if !self.devices.contains(&device) {
                self.devices.push(device);
            }
        }
        self
    }

    pub fn description(&self) -> String {
        join([&self.title, &self.subtitle])
    }

    /// Unless the user chose a size, the chart is as wide as `usual` and as high as it needs.
    pub fn lay_out(&self, look: &Look, usual: (u32, u32)) -> Canvas {
        let size = look.size.unwrap_or_else(|| {
            // So high that nothing in the frame is squeezed.
            const TALL: u32 = 2000;
            let frame = f64::from(TALL) - self.frame(look, (usual.0, TALL)).1.height();
            let room = f64::from(usual.1) - frame;
            let best = self.plot.best_height().unwrap_or(room.max(MIN_PLOT_HEIGHT));
            (usual.0, (frame + best) as u32)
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
            Area { left: MARGIN, top: 12.0, right: width - MARGIN, bottom: height - 8.0 };
        let (title, subtitle) = match &look.title {
            Some(title) => (title, self.description()),
            None => (&self.title, self.subtitle.clone()),
        };
        heading(&mut canvas, &mut area, title, TITLE);
        heading(&mut canvas, &mut area, &subtitle, TICK);
        self.draw_legend(&mut canvas, &mut area);
        // In a chosen size that is too low for everything, the plot comes first.
        let most = area.height() * if look.size.is_some() { 0.33 } else { 1.0 };
        self.draw_footer(&mut canvas, &mut area, most);
        (canvas, area)
    }

    fn draw_legend(&self, canvas: &mut Canvas, area: &mut Area) {
        const KEY: f64 = 28.0;
        const ROW: f64 = 18.0;
        let room =
            if self.legend.len() > 4 { area.width() / 2.0 - 16.0 } else { area.width() } - KEY;
        let mut x = area.left;
        area.top += 4.0;
        for (key, name) in &self.legend {
            let name = LABEL.fit(name, room);
            let width = KEY + LABEL.width(&name);
            if x + width > area.right {
                (x, area.top) = (area.left, area.top + ROW);
            }
            let y = area.top + ROW / 2.0;
            key.draw(canvas, (x + 11.0, y));
            canvas.text(&name, (x + KEY, y), Align::Left, LABEL);
            x += width + 16.0;
        }
        area.top += if self.legend.is_empty() { 4.0 } else { ROW + 6.0 };
    }

    fn draw_footer(&self, canvas: &mut Canvas, area: &mut Area, max_height: f64) {
        const ROW: f64 = 14.0;
        let devices = &self.devices[..self.devices.len().min(10)];
        let each = if devices.len() > 4 { 1 } else { 2 };
        let notes = self.notes.iter().flat_map(|note| SMALL.wrap(note, area.width(), 2));
        let devices = devices.iter().flat_map(|device| SMALL.wrap(device, area.width(), each));
        let lines: Vec<String> = notes.chain(devices).collect();
        let pitch = ROW.min(max_height / lines.len() as f64).max(1.0);
        let font = Font { size: SMALL.size * pitch / ROW, ..SMALL };
        area.bottom -= pitch * lines.len() as f64;
        for (row, line) in lines.iter().enumerate() {
            let at = (area.left, area.bottom + pitch * (row as f64 + 0.5));
            canvas.text(line, at, Align::Left, font);
        }
        area.bottom -= 6.0;
    }
}

fn heading(canvas: &mut Canvas, area: &mut Area, text: &str, font: Font) {
    let height = font.size * 1.45;
    for line in font.wrap(text, area.width(), 2) {
        canvas.text(&line, (area.left, area.top + height / 2.0), Align::Left, font);
        area.top += height;
    }
}

impl Key {
    fn draw(self, canvas: &mut Canvas, (x, y): Spot) {
        let stroke = [(x - 11.0, y), (x + 11.0, y)];
        match self {
            Self::Series(index) => {
                canvas.line(stroke, palette::series(index), 2.0);
                canvas.marker((x, y), index, 4.0, palette::series(index));
            }
            Self::Solid => {
                canvas.line(stroke, INK, 2.0);
                canvas.marker((x, y), 0, 4.0, INK);
            }
            Self::Dashed => {
                canvas.dashes(&stroke, INK, 1.5);
                canvas.hollow_marker((x, y), 0, 4.0, INK);
            }
            Self::Failure => canvas.cross((x + 4.0, y), INK),
            Self::Fill(colour, letter) => {
                let area = Area { left: x - 5.0, top: y - 7.0, right: x + 11.0, bottom: y + 7.0 };
                super::grid::lettered_box(canvas, area, colour, letter);
            }
        }
    }
}

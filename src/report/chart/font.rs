//! The charts' text, and how to make it fit.

use std::sync::Once;

use plotters::style::{FontDesc, FontStyle};

use super::palette::{Colour, INK, MUTED};
use crate::report::text::{plain, shorten};

/// plotters takes whole coordinates, so both formats are painted on a finer grid.
pub const SCALE: u32 = 2;

const FAMILY: &str = "DejaVu Sans, Verdana, Arial, sans-serif";

/// How a backend treats text and thick lines.
pub struct Quirks {
    /// The size to ask for, per pixel of font size.
    size_per_em: f64,
    /// How far the baseline is below a top anchor, in font sizes.
    pub baseline: f64,
    /// How far text that is anchored at its middle comes out too high, in font sizes.
    pub lift: f64,
    /// The bitmap's joints shoot spikes at sharp corners.
    pub joins_lines: bool,
}

pub const SVG: Quirks = Quirks { size_per_em: 1.24, baseline: 0.76, lift: 0.08, joins_lines: true };
pub const BITMAP: Quirks =
    Quirks { size_per_em: 1.164, baseline: 0.582, lift: 0.24, joins_lines: false };

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Font {
    pub size: f64,
    pub bold: bool,
    pub colour: Colour,
}

// Large for the chart's width, so that it can be read at half a page's.
pub const TITLE: Font = Font { size: 19.0, bold: true, colour: INK };
pub const HEADING: Font = Font { size: 15.0, bold: true, colour: INK };
pub const LABEL: Font = Font { size: 15.0, bold: false, colour: INK };
pub const TICK: Font = Font { size: 14.5, bold: false, colour: MUTED };
pub const SMALL: Font = Font { size: 12.0, bold: false, colour: MUTED };

impl Font {
    pub fn for_backend(self, quirks: &Quirks) -> FontDesc<'static> {
        static REGISTER: Once = Once::new();
        REGISTER.call_once(|| {
            let (regular, bold) = (dejavu::sans::regular(), dejavu::sans::bold());
            for (style, bytes) in [(FontStyle::Normal, regular), (FontStyle::Bold, bold)] {
                assert!(plotters::style::register_font(FAMILY, style, bytes).is_ok());
            }
        });
        let style = if self.bold { FontStyle::Bold } else { FontStyle::Normal };
        FontDesc::new(FAMILY.into(), self.size * quirks.size_per_em * f64::from(SCALE), style)
    }

    pub fn width(self, text: &str) -> f64 {
        let (width, _) = self.for_backend(&BITMAP).box_size(text).unwrap_or_default();
        f64::from(width) / f64::from(SCALE)
    }

    /// `text`, shortened to `width` pixels.
    pub fn fit(self, text: &str, width: f64) -> String {
        let text = shorten(plain(text).trim(), 400);
        let mut limit = text.chars().count();
        loop {
            let short = shorten(&text, limit);
            let excess = self.width(&short) / width.max(1.0);
            if excess <= 1.0 || limit <= 1 {
                return short;
            }
            limit = ((limit as f64 / excess) as usize).clamp(1, limit - 1);
        }
    }

    /// `text` in at most `limit` lines of `width` pixels, parted at spaces.
    pub fn wrap(self, text: &str, width: f64, limit: usize) -> Vec<String> {
        let text = shorten(text, 400);
        let (mut lines, mut rest) = (Vec::new(), text.trim());
        while lines.len() + 1 < limit && self.width(rest) > width {
            let spaces = rest.match_indices(' ').map(|(index, _)| index);
            let fitting = spaces.take_while(|&end| self.width(&rest[..end]) <= width);
            let Some(end) = fitting.last() else { break };
            lines.push(rest[..end].to_string());
            rest = rest[end..].trim();
        }
        lines.extend((!rest.is_empty()).then(|| self.fit(rest, width)));
        lines
    }

    /// Up to a quarter smaller, where that makes `text` fit in `width` pixels.
    pub fn shrunk_to(self, text: &str, width: f64) -> Self {
        let size = self.size * (width / self.width(&shorten(text, 400))).clamp(0.75, 1.0);
        Self { size, ..self }
    }

    /// The width of the widest of `texts`.
    pub fn widest<'a>(self, texts: impl IntoIterator<Item = &'a String>) -> f64 {
        texts.into_iter().map(|text| self.width(&shorten(text, 400))).fold(0.0, f64::max)
    }
}

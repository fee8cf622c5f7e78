//! Paints a canvas with plotters.

use std::fs;
use std::path::Path;
use std::sync::Once;

use anyhow::{Context, Result, anyhow};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::canvas::{Align, Canvas, Font, Shape, Spot};

/// plotters takes whole coordinates, so both formats are painted on a finer grid.
const SCALE: u32 = 2;

const FAMILY: &str = "DejaVu Sans, Verdana, Arial, sans-serif";

/// How a backend treats text and thick lines.
struct Quirks {
    /// The size to ask for, per pixel of font size.
    size_per_em: f64,
    /// How far the baseline is below a top anchor, in font sizes.
    baseline: f64,
    /// The bitmap's joints shoot spikes at sharp corners.
    joins_lines: bool,
}

const SVG: Quirks = Quirks { size_per_em: 1.24, baseline: 0.76, joins_lines: true };
const BITMAP: Quirks = Quirks { size_per_em: 1.164, baseline: 0.582, joins_lines: false };

fn font_desc(font: Font, quirks: &Quirks) -> FontDesc<'static> {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        let (regular, bold) = (dejavu::sans::regular(), dejavu::sans::bold());
        for (style, bytes) in [(FontStyle::Normal, regular), (FontStyle::Bold, bold)] {
            assert!(plotters::style::register_font(FAMILY, style, bytes).is_ok());
        }
    });
    let style = if font.bold { FontStyle::Bold } else { FontStyle::Normal };
    FontDesc::new(FAMILY.into(), font.size * quirks.size_per_em * f64::from(SCALE), style)
}

pub fn text_width(text: &str, font: Font) -> f64 {
    let (width, _) = font_desc(font, &BITMAP).box_size(text).unwrap_or_default();
    f64::from(width) / f64::from(SCALE)
}

pub fn bitmap_bytes((width, height): (u32, u32)) -> usize {
    (width * height * SCALE * SCALE * 3) as usize
}

pub fn svg(canvas: &Canvas) -> Result<String> {
    let (width, height) = canvas.size;
    let mut svg = String::new();
    let backend = SVGBackend::with_string(&mut svg, (width * SCALE, height * SCALE));
    paint(canvas, backend.into_drawing_area(), &SVG)?;
    let size = |scale| format!(r#"width="{}" height="{}""#, width * scale, height * scale);
    Ok(svg.replacen(&size(SCALE), &format!(r#"{} stroke-linejoin="round""#, size(1)), 1))
}

pub fn png(canvas: &Canvas, path: &Path) -> Result<()> {
    let (width, height) = canvas.size;
    // plotters picks the format by the extension.
    let draft = path.with_extension("tmp.png");
    let backend = BitMapBackend::new(&draft, (width * SCALE, height * SCALE));
    paint(canvas, backend.into_drawing_area(), &BITMAP)
        .and_then(|()| Ok(fs::rename(&draft, path)?))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn paint<B: DrawingBackend>(
    canvas: &Canvas,
    area: DrawingArea<B, Shift>,
    quirks: &Quirks,
) -> Result<()> {
    let scale = |length: f64| (length * f64::from(SCALE)).round() as i32;
    let spot = |&(x, y): &Spot| (scale(x), scale(y));
    let spots = |spots: &[Spot]| spots.iter().map(spot).collect::<Vec<_>>();
    let draw = |shape: &Shape| match shape {
        Shape::Line { path, colour, width } => {
            let style = colour.stroke_width(scale(*width) as u32);
            let mut pieces = path.windows(if quirks.joins_lines { path.len().max(2) } else { 2 });
            pieces.try_for_each(|piece| area.draw(&PathElement::new(spots(piece), style)))
        }
        Shape::Polygon { corners, colour, opacity } => {
            area.draw(&Polygon::new(spots(corners), colour.mix(*opacity)))
        }
        Shape::Box { area: at, colour } => {
            let corners = [spot(&(at.left, at.top)), spot(&(at.right, at.bottom))];
            area.draw(&Rectangle::new(corners, colour.filled()))
        }
        Shape::Text { text, at: (x, y), align, font } => {
            let across = match align {
                Align::Left => HPos::Left,
                Align::Centre => HPos::Center,
                Align::Right => HPos::Right,
            };
            let style =
                font_desc(*font, quirks).color(&font.colour).pos(Pos::new(across, VPos::Top));
            area.draw_text(text, &style, spot(&(*x, y + (0.35 - quirks.baseline) * font.size)))
        }
        Shape::Upright { text, at: (x, y), font } => {
            let turned = font_desc(*font, quirks).transform(FontTransform::Rotate270);
            let style = turned.color(&font.colour).pos(Pos::new(HPos::Center, VPos::Top));
            area.draw_text(text, &style, spot(&(x + (0.35 - quirks.baseline) * font.size, *y)))
        }
    };
    area.fill(&WHITE)
        .and_then(|()| canvas.shapes.iter().try_for_each(draw))
        .and_then(|()| area.present())
        .map_err(|error| anyhow!("{error}"))
}

//! Paints a canvas with plotters.

use std::path::Path;

use anyhow::{Result, anyhow};
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::canvas::{Align, Axes, Canvas, Shape, Spot};
use super::font::{BITMAP, Font, LABEL, Quirks, SCALE, SVG, TICK};
use super::palette::GRID;

type Painted<B> = Result<(), DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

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

/// plotters picks the format by the extension.
pub fn png(canvas: &Canvas, path: &Path) -> Result<()> {
    let (width, height) = canvas.size;
    let backend = BitMapBackend::new(path, (width * SCALE, height * SCALE));
    paint(canvas, backend.into_drawing_area(), &BITMAP)
}

fn scale(length: f64) -> i32 {
    (length * f64::from(SCALE)).round() as i32
}

fn spot(&(x, y): &Spot) -> (i32, i32) {
    (scale(x), scale(y))
}

fn text_style(font: Font, quirks: &Quirks) -> TextStyle<'static> {
    font.for_backend(quirks).color(&font.colour)
}

fn paint<B: DrawingBackend>(
    canvas: &Canvas,
    area: DrawingArea<B, Shift>,
    quirks: &Quirks,
) -> Result<()> {
    area.fill(&WHITE)
        .and_then(|()| canvas.shapes.iter().try_for_each(|each| shape(each, &area, quirks)))
        .and_then(|()| area.present())
        .map_err(|error| anyhow!("{error}"))
}

fn shape<B: DrawingBackend>(
    shape: &Shape,
    area: &DrawingArea<B, Shift>,
    quirks: &Quirks,
) -> Painted<B> {
    let spots = |spots: &[Spot]| spots.iter().map(spot).collect::<Vec<_>>();
    match shape {
        Shape::Axes(both) => axes(both, area, quirks),
        Shape::Line { path, colour, width, dashed } => {
            let style = colour.stroke_width(scale(*width) as u32);
            let mut pieces = path.windows(if quirks.joins_lines { path.len().max(2) } else { 2 });
            pieces.try_for_each(|piece| match dashed {
                true => area.draw(&DashedPathElement::new(spots(piece), 12, 8, style)),
                false => area.draw(&PathElement::new(spots(piece), style)),
            })
        }
        Shape::Polygon { corners, colour, opacity } => {
            area.draw(&Polygon::new(spots(corners), colour.mix(*opacity)))
        }
        Shape::Box { area: at, colour } => {
            let corners = [spot(&(at.left, at.top)), spot(&(at.right, at.bottom))];
            area.draw(&Rectangle::new(corners, colour.filled()))
        }
        Shape::Cross { at, colour } => {
            area.draw(&Cross::new(spot(at), scale(4.5), colour.stroke_width(5)))
        }
        Shape::Text { text, at: (x, y), align, font } => {
            let across = match align {
                Align::Left => HPos::Left,
                Align::Centre => HPos::Center,
                Align::Right => HPos::Right,
            };
            let style = text_style(*font, quirks).pos(Pos::new(across, VPos::Top));
            area.draw_text(text, &style, spot(&(*x, y + (0.35 - quirks.baseline) * font.size)))
        }
    }
}

fn axes<B: DrawingBackend>(
    Axes { outer, inner, x, y, y_font, grid }: &Axes,
    area: &DrawingArea<B, Shift>,
    quirks: &Quirks,
) -> Painted<B> {
    let corner = spot(&(outer.left, outer.top));
    let area = area.clone().shrink(corner, spot(&(outer.width(), outer.height())));
    let mut chart = ChartBuilder::on(&area)
        .x_label_area_size(scale(outer.bottom - inner.bottom))
        .y_label_area_size(scale(inner.left - outer.left))
        .build_cartesian_2d(x.clone(), y.clone())?;
    let mut mesh = chart.configure_mesh();
    if !grid.0 {
        mesh.disable_x_mesh();
    }
    if !grid.1 {
        mesh.disable_y_mesh();
    }
    mesh.bold_line_style(GRID.stroke_width(SCALE))
        .axis_style(TICK.colour.stroke_width(SCALE))
        .set_all_tick_mark_size(scale(4.0))
        .x_label_style(text_style(TICK, quirks))
        .y_label_style(text_style(*y_font, quirks))
        .y_label_offset(scale(quirks.lift * y_font.size))
        .axis_desc_style(text_style(LABEL, quirks))
        .x_desc(&x.label)
        .y_desc(&y.label)
        .draw()
}

//! Ranges and ticks that hold for any data: none, one value, or values far apart.

use std::collections::BTreeSet;

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

use super::canvas::{Align, Area, Canvas, LABEL, TICK};
use crate::report::text;

#[derive(Clone, Debug)]
pub struct Axis {
    /// With the unit.
    pub label: String,
    logarithmic: bool,
    min: f64,
    max: f64,
    pub ticks: Vec<(f64, String)>,
}

/// "0.5", "20,000".
fn tick(value: f64) -> (f64, String) {
    (value, text::trim_zeros(text::number(value)))
}

fn bounds(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let usable = values.into_iter().filter(|value| value.is_finite() && *value > 0.0);
    usable.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

impl Axis {
    /// From zero to a little above the largest value.
    pub fn linear(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let top = bounds(values).map(|(_, high)| high * 1.08);
        let ticks = top.iter().flat_map(|&top| RangedCoordf64::from(0.0..top).key_points(9_usize));
        let (ticks, max) = (ticks.map(tick).collect(), top.unwrap_or(1.0));
        Self { label: label.to_string(), logarithmic: false, min: 0.0, max, ticks }
    }

    pub fn log(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let Some((low, high)) = bounds(values) else { return Self::linear(label, []) };
        let margin = (high / low).powf(0.06).max(1.06);
        let (min, max) = (low / margin, high * margin);
        let steps: &[f64] = match max / min {
            ..8.0 => &[1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 7.0],
            ..2000.0 => &[1.0, 2.0, 5.0],
            _ => &[1.0],
        };
        let decades = min.log10().floor() as i32..=max.log10().ceil() as i32;
        let round =
            decades.flat_map(|decade| steps.iter().map(move |step| step * 10f64.powi(decade)));
        let ticks = match max / min {
            ..3.0 => RangedCoordf64::from(min..max).key_points(8_usize),
            _ => round.filter(|value| (min..=max).contains(value)).collect(),
        };
        let ticks = ticks.into_iter().map(tick).collect();
        Self { label: label.to_string(), logarithmic: true, min, max, ticks }
    }

    /// Linear, unless that would flatten the smaller values.
    pub fn fitting(label: &str, values: Vec<f64>) -> Self {
        match bounds(values.iter().copied()) {
            Some((low, high)) if high / low > 30.0 => {
                Self::log(&format!("{label}, log scale"), values)
            }
            _ => Self::linear(label, values),
        }
    }

    /// Logarithmic when the counts thin out as they grow.
    pub fn threads(counts: impl IntoIterator<Item = u32>) -> Self {
        let counts: BTreeSet<u32> = counts.into_iter().collect();
        let values = || counts.iter().map(|&count| f64::from(count));
        let (low, high) = bounds(values()).unwrap_or((1.0, 1.0));
        let lower_half = values().filter(|&count| count < (low + high) / 2.0).count();
        let mut axis = Self::log("threads", values());
        if high / low < 4.0 || lower_half * 5 < counts.len() * 3 {
            let margin = ((high - low) * 0.04).max(0.5);
            axis = Self { logarithmic: false, min: low - margin, max: high + margin, ..axis };
        }
        let round = |count: &f64| match axis.logarithmic {
            true => (*count as u32).is_power_of_two(),
            false => count % (((high - low) / 8.0) as u32).next_power_of_two() as f64 == 0.0,
        };
        let shown = values().filter(|count| counts.len() <= 16 || *count == low || round(count));
        axis.ticks = shown.map(tick).collect();
        axis
    }

    /// One place for each name, at 0, 1, 2 and so on.
    pub fn places(label: &str, names: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<_> = (0..).map(f64::from).zip(names).collect();
        let max = ticks.len() as f64 - 0.4;
        Self { label: label.to_string(), logarithmic: false, min: -0.6, max, ticks }
    }

    pub fn worded(mut self, word: impl Fn(f64) -> String) -> Self {
        self.ticks.iter_mut().for_each(|(value, text)| *text = word(*value));
        self
    }

    /// The pixel of `value` between the axis' two ends. A value beyond an end stays at it.
    pub fn place(&self, value: f64, (start, end): (f64, f64)) -> f64 {
        let scale = |value: f64| if self.logarithmic { value.ln() } else { value };
        let value = value.max(self.min).min(self.max);
        start
            + (end - start) * (scale(value) - scale(self.min)) / (scale(self.max) - scale(self.min))
    }

    /// The height that [`Self::draw_below`] takes.
    pub const HEIGHT: f64 = 40.0;

    /// Writes the label, and the ticks that have room, under `area`.
    pub fn draw_below(&self, canvas: &mut Canvas, area: Area) {
        let mut free_from = f64::MIN;
        for (value, text) in &self.ticks {
            let (x, half) = (self.place(*value, (area.left, area.right)), TICK.width(text) / 2.0);
            if x - half >= free_from && x + half < f64::from(canvas.size.0) {
                canvas.line([(x, area.bottom), (x, area.bottom + 4.0)], TICK.colour, 1.0);
                canvas.text(text, (x, area.bottom + 14.0), Align::Centre, TICK);
                free_from = x + half + 8.0;
            }
        }
        canvas.line([(area.left, area.bottom), (area.right, area.bottom)], TICK.colour, 1.0);
        let width = f64::from(canvas.size.0);
        let label = LABEL.fit(&self.label, width - 32.0);
        let half = LABEL.width(&label) / 2.0;
        let centre = ((area.left + area.right) / 2.0).min(width - half - 8.0).max(half + 8.0);
        canvas.text(&label, (centre, area.bottom + 32.0), Align::Centre, LABEL);
    }
}

//! Ranges and ticks that hold for any data: none, one value, or values far apart. plotters
//! draws them; its own logarithmic range hangs on some data, and leaves a narrow one without labels.

use std::collections::BTreeSet;
use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use crate::model::units;
use crate::report::text;

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// With the unit.
    pub label: String,
    pub logarithmic: bool,
    pub min: f64,
    pub max: f64,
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
        let ticks = top.iter().flat_map(|&top| RangedCoordf64::from(0.0..top).key_points(7_usize));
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
            ..3.0 => RangedCoordf64::from(min..max).key_points(7_usize),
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
    pub fn counts(label: &str, counts: impl IntoIterator<Item = u32>) -> Self {
        let counts: BTreeSet<u32> = counts.into_iter().collect();
        let values = || counts.iter().map(|&count| f64::from(count));
        if counts.contains(&0) {
            return Self::linear(label, values());
        }
        let (low, high) = bounds(values()).unwrap_or((1.0, 1.0));
        let lower_half = values().filter(|&count| count < (low + high) / 2.0).count();
        let mut axis = Self::log(label, values());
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

    pub fn sizes(bytes: impl IntoIterator<Item = u64>) -> Self {
        let sizes: BTreeSet<u64> = bytes.into_iter().collect();
        let ticks = sizes.iter().map(|&bytes| (bytes as f64, units::bytes(bytes))).collect();
        Self { ticks, ..Self::log("memory per thread, log scale", sizes.iter().map(|&b| b as f64)) }
    }

    /// One place for each name, at 0, 1, 2 and so on.
    pub fn places(label: &str, names: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<_> = (0..).map(f64::from).zip(names).collect();
        let max = ticks.len().max(1) as f64 - 0.5;
        Self { label: label.to_string(), logarithmic: false, min: -0.5, max, ticks }
    }

    pub fn latency(values: impl IntoIterator<Item = f64>) -> Self {
        Self::log("time per cycle, log scale", values).worded(|us| {
            let (value, unit) = text::in_time_unit(us);
            format!("{} {unit}", tick(value).1)
        })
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

    /// With only the ticks that have room along `length` pixels, where each takes `room`.
    pub fn thinned(&self, length: f64, room: impl Fn(&str) -> f64) -> Self {
        // The steps go through 1, by which the others on an axis of ratios are read.
        let one = self.ticks.iter().position(|&(value, _)| self.logarithmic && value == 1.0);
        let kept = |step| self.ticks.iter().skip(one.unwrap_or(0) % step).step_by(step);
        let apart = |&step: &usize| {
            kept(step).zip(kept(step).skip(1)).all(|((a, first), (b, second))| {
                let distance = self.place(*b, (0.0, length)) - self.place(*a, (0.0, length));
                distance.abs() >= (room(first) + room(second)) / 2.0
            })
        };
        // Even steps read best, but ticks that crowd in one place must not empty the whole axis.
        let step = (1..=3).find(apart).unwrap_or(1);
        let mut free_from = f64::MIN;
        let has_room = |(value, text): &&(f64, String)| {
            let (at, half) = (self.place(*value, (0.0, length)), room(text) / 2.0);
            let fits = at - half >= free_from;
            if fits {
                free_from = at + half;
            }
            fits
        };
        let ticks = kept(step).filter(has_room).cloned().collect();
        Self { ticks, ..self.clone() }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        self.place(*value, (start.into(), end.into())).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            return Vec::new();
        }
        self.ticks.iter().map(|&(value, _)| value).collect()
    }

    fn range(&self) -> Range<f64> {
        self.min..self.max
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(at, _)| at == value);
        tick.map(|(_, words)| text::plain(words)).unwrap_or_default()
    }
}

//! Whether other programs took much more of the CPU during one measurement than during another.

use super::Point;

/// Other programs that take more of the CPU than this disturb a trial.
pub const DISTURBING_SHARE: f64 = 0.1;

/// Other programs' share of the CPU in two measurements, where that differs enough to move a speed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoadChange {
    pub before: f64,
    pub after: f64,
}

impl LoadChange {
    /// `None` if the shares are alike, or if either is unknown.
    pub fn between(before: Option<f64>, after: Option<f64>) -> Option<Self> {
        let (before, after) = before.zip(after)?;
        ((after - before).abs() > DISTURBING_SHARE).then_some(Self { before, after })
    }

    /// Of the mean shares over these pairs of configs.
    pub fn over<'a>(
        pairs: impl IntoIterator<Item = (&'a Point<'a>, &'a Point<'a>)>,
    ) -> Option<Self> {
        let known = pairs.into_iter().filter_map(|(a, b)| a.outside_load().zip(b.outside_load()));
        let (before, after): (Vec<f64>, Vec<f64>) = known.unzip();
        Self::between(super::stats::mean(before), super::stats::mean(after))
    }

    pub fn fell(self) -> bool {
        self.after < self.before
    }
}

//! The speeds of one side's configs, and whether two of them differ by more than noise.

use super::stats::{self, ALPHA, Estimate, Variance};
use super::{LoadChange, Point, Series, Side};
use crate::model::{CYCLE_STAGE, DEFAULT_THRESHOLD, Measures, Status};

/// A variance with fewer degrees of freedom borrows from the other series.
const ENOUGH_FREEDOM: f64 = 8.0;
/// The standard deviation of a trial's speed where the run does not show it.
const ASSUMED_NOISE: f64 = 0.08;
const ASSUMED_NOISE_IF_DISTURBED: f64 = 0.2;
/// Speed drifts during a run, so no config's standard error is below this.
const LEAST_ERROR: f64 = 0.02;

pub struct Speeds<'a> {
    pub side: &'a Side<'a>,
    /// The variance of one trial, over all series.
    pooled: Option<Variance>,
}

/// The speed of a config that never failed.
#[derive(Clone, Copy, Debug)]
pub struct Level<'a> {
    pub point: &'a Point<'a>,
    /// See [`Measures::work_per_s`]. At a fixed rate, it is the inverse of the p50 latency.
    pub speed: f64,
    /// Of the speed's logarithm.
    error: Variance,
}

/// One speed over another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    pub ratio: f64,
    /// The largest factor that noise and other programs could explain.
    pub noise: f64,
}

impl Change {
    /// Beyond the noise, and large enough to matter.
    pub fn is_clear(self) -> bool {
        self.ratio.max(1.0 / self.ratio) > self.noise.max(1.0 / (1.0 - DEFAULT_THRESHOLD))
    }

    pub fn is_gain(self) -> bool {
        self.ratio > 1.0 && self.is_clear()
    }

    pub fn is_loss(self) -> bool {
        self.ratio < 1.0 && self.is_clear()
    }
}

impl Level<'_> {
    pub fn threads(&self) -> u32 {
        self.point.threads()
    }
}

impl<'a> Speeds<'a> {
    pub fn of(side: &'a Side<'a>) -> Self {
        let alone = Self { side, pooled: None };
        Self { pooled: pooled(side.series.iter().filter_map(|it| alone.scatter(it))), ..alone }
    }

    /// Throughput is then the user's choice, and latency is the result.
    pub fn is_paced(&self) -> bool {
        self.side.run.info.plan.settings.rate.is_some()
    }

    fn speed(&self, measures: &Measures) -> Option<f64> {
        let speed = match self.is_paced() {
            true => 1.0 / measures.stage(CYCLE_STAGE)?.p50_us?,
            false => measures.work_per_s()?,
        };
        speed.is_normal().then_some(speed)
    }

    fn medians(&self, series: &'a Series<'a>) -> Vec<(&'a Point<'a>, f64)> {
        let passed = series.points.iter().filter(|point| point.status() == Status::Pass);
        passed.filter_map(|point| Some((point, point.median(|it| self.speed(it))?))).collect()
    }

    /// By ascending thread count.
    pub fn levels(&self, series: &'a Series<'a>) -> Vec<Level<'a>> {
        let scatter = self.noise(series);
        let level = |(point, speed): (&'a Point<'a>, f64)| {
            let rounds = point.passing().count() as f64;
            // A median of three or more is less exact than their mean.
            let mut error = scatter.times(if rounds > 2.0 { 1.4 } else { 1.0 } / rounds);
            // A window counts whole cycles.
            let cycles = point.median(|it| Some(it.cycles() as f64)).unwrap_or(1.0).max(1.0);
            error.value = error.value.max(LEAST_ERROR.max(0.5 / cycles).powi(2));
            Level { point, speed, error }
        };
        self.medians(series).into_iter().map(level).collect()
    }

    /// `to` over `from`, where `to` was picked among `choices`. The side's series share the chance
    /// of a false claim.
    pub fn change(&self, from: &Level, to: &Level, choices: usize) -> Change {
        let Variance { value, freedom } = from.error.plus(to.error);
        let claims = (choices.max(1) * self.side.series.len()) as f64;
        let by_chance = (stats::t_quantile(freedom, ALPHA / 2.0 / claims) * value.sqrt()).exp();
        let ratio = to.speed / from.speed;
        let left_to_us = |share: f64| (1.0 - share).max(0.05);
        let by_load = LoadChange::between(from.point.outside_load(), to.point.outside_load())
            .filter(|load| load.fell() == (ratio > 1.0))
            .map_or(1.0, |load| left_to_us(load.after) / left_to_us(load.before));
        Change { ratio, noise: by_chance * by_load.max(1.0 / by_load) }
    }

    /// The variance of one trial of the series.
    fn noise(&self, series: &'a Series<'a>) -> Variance {
        let own = self.scatter(series);
        if let Some(own) = own.filter(|own| own.freedom >= ENOUGH_FREEDOM) {
            return own;
        }
        let is_disturbed = series.points.iter().any(|point| point.disturbed() > 0);
        let assumed = if is_disturbed { ASSUMED_NOISE_IF_DISTURBED } else { ASSUMED_NOISE };
        let assumed = Variance { value: assumed.powi(2), freedom: ENOUGH_FREEDOM };
        let lent = match self.pooled {
            Some(pooled) if pooled.freedom >= ENOUGH_FREEDOM => pooled,
            few => pooled(few.into_iter().chain([assumed])).unwrap_or(assumed),
        };
        Variance { value: lent.value.max(own.map_or(0.0, |own| own.value)), ..lent }
    }

    /// As its rounds show it, or else its neighbouring thread counts.
    fn scatter(&self, series: &'a Series<'a>) -> Option<Variance> {
        let over_rounds = |point: &Point| {
            Estimate::of(point.logs_by_round(|it| self.speed(it)).into_values())?.scatter()
        };
        pooled(series.points.iter().filter_map(over_rounds))
            .or_else(|| roughness(&self.medians(series)))
    }
}

fn pooled(variances: impl Iterator<Item = Variance>) -> Option<Variance> {
    let (squares, freedom) = variances.fold((0.0, 0.0), |(squares, freedom), one| {
        (squares + one.value * one.freedom, freedom + one.freedom)
    });
    (freedom > 0.0).then(|| Variance { value: squares / freedom, freedom })
}

/// The variance that explains how far each speed lies from the line between its two neighbours.
/// The median of those distances ignores the few bends of the true curve.
fn roughness(speeds: &[(&Point, f64)]) -> Option<Variance> {
    /// The standard deviation of a normal value over its median absolute deviation.
    const NORMAL_SCALE: f64 = 1.4826;
    /// With fewer, the bends are most of the distances.
    const LEAST_DISTANCES: usize = 3;
    let distance = |three: &[(&Point, f64)]| {
        let [(x0, y0), (x1, y1), (x2, y2)] =
            [0, 1, 2].map(|at| (f64::from(three[at].0.threads()).ln(), three[at].1.ln()));
        let (left, right) = ((x2 - x1) / (x2 - x0), (x1 - x0) / (x2 - x0));
        (y1 - left * y0 - right * y2).abs() / (1.0 + left * left + right * right).sqrt()
    };
    let distances = speeds.windows(3).map(distance);
    let count = distances.len();
    let typical = stats::median(distances).filter(|_| count >= LEAST_DISTANCES)?;
    Some(Variance { value: (NORMAL_SCALE * typical).powi(2), freedom: count as f64 / 4.0 })
}

//! How a series behaves as threads are added, and what its trials show of the cause.

use super::{Change, Level, Point, Series, Speeds};
use crate::model::{DEFAULT_THRESHOLD, DeviceKind, Measures};

/// A gain that is not clear counts as none if it is below this, and noise could hide little more:
/// less than `LITTLE_NOISE`, or a gain that is small beside the ideal.
const SMALL_GAIN: f64 = 1.25;
const LITTLE_NOISE: f64 = 1.6;
/// Neighbouring counts rise and fall together, so a peak is picked among no more than this.
const MOST_CHOICES: usize = 4;
/// The CPUs are full from this share on.
const FULL: f64 = 0.85;

#[derive(Clone, Debug)]
pub struct Scaling<'a> {
    pub series: &'a Series<'a>,
    pub first: Level<'a>,
    pub peak: Level<'a>,
    pub last: Level<'a>,
    pub gain: Gain,
    /// Where the scaling ends: the fewest threads that are as fast as the peak.
    pub enough: Level<'a>,
    pub loss: Option<Loss>,
}

/// Of the peak over the lowest thread count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gain {
    Clear,
    Nothing,
    /// Noise could hide one, or explain it.
    Unknown,
}

/// Of the highest thread count against the peak, or against the lowest count without a clear gain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Loss {
    /// From 0 to 1.
    pub share: f64,
    /// From this count on, every speed is lower by enough to matter.
    pub from_threads: u32,
}

/// The CPU time of a driver that waits by spinning grows with the threads, while the speed does not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spinning {
    pub threads: u32,
    pub busy_cpus: f64,
    /// The CPU time of a cycle, over that at the lowest count.
    pub cost: f64,
}

/// A thread that got under a tenth of its share.
#[derive(Clone, Debug, PartialEq)]
pub struct Starvation {
    pub threads: u32,
    pub fewest_cycles: u64,
    pub most_cycles: u64,
}

impl<'a> Speeds<'a> {
    /// `None` with fewer than two speeds, or at a fixed rate.
    pub fn scaling(&self, series: &'a Series<'a>) -> Option<Scaling<'a>> {
        let levels = self.levels(series);
        let (&first, &last) = levels.first().zip(levels.last())?;
        if levels.len() < 2 || self.is_paced() {
            return None;
        }
        let smooth = smoothed(&levels);
        let peak = *smooth.iter().max_by(|a, b| a.speed.total_cmp(&b.speed))?;
        let choices = MOST_CHOICES.min(levels.len() - 1);
        let rise = self.change(&first, &peak, choices);
        // A pause can slow one trial by any factor, and a gain far above the ideal betrays that.
        let ideal = f64::from(peak.threads()) / f64::from(first.threads());
        let most_ideal = f64::from(last.threads()) / f64::from(first.threads());
        let was_stalled = first.point.disturbed() * 2 > first.point.passing().count()
            && rise.ratio > LITTLE_NOISE * ideal;
        let (gain, top, choices) = match rise {
            _ if was_stalled => (Gain::Unknown, first, 1),
            _ if rise.is_gain() => (Gain::Clear, peak, choices),
            Change { ratio: ..SMALL_GAIN, noise: ..LITTLE_NOISE } => (Gain::Nothing, first, 1),
            Change { ratio: ..SMALL_GAIN, noise } if rise.ratio * noise < most_ideal.sqrt() => {
                (Gain::Nothing, first, 1)
            }
            _ => (Gain::Unknown, first, 1),
        };
        // Half the noise: a count counts as slower than the peak only if it probably is.
        let as_fast = top.speed * (1.0 - DEFAULT_THRESHOLD).min(1.0 / rise.noise.sqrt());
        let enough = *levels.get(smooth.iter().position(|level| level.speed >= as_fast)?)?;
        // Where counts are close together, one low speed at the end may be a stall.
        let ending = if radius(&levels) > 0 { &smooth[smooth.len() - 2..] } else { &[last] };
        let loses = ending.iter().all(|level| self.change(&top, level, choices).is_loss());
        let is_low = |level: &&Level| level.speed < top.speed * (1.0 - DEFAULT_THRESHOLD);
        let low = smooth.iter().rev().take_while(is_low).count();
        let loss = levels
            .get(levels.len() - low)
            .filter(|_| loses)
            .map(|from| Loss { share: 1.0 - last.speed / top.speed, from_threads: from.threads() });
        Some(Scaling { series, first, peak, last, gain, enough, loss })
    }

    /// The lowest count from which the worker and other programs leave no CPU idle.
    pub fn full_cpus(&self, scaling: &Scaling) -> Option<u32> {
        let cpus = self.side.run.info.machine.cpus as f64;
        let is_full = |point: &Point| {
            let checking = point.median(|it| it.verify_share).unwrap_or(0.0);
            let ours = busy_cpus(point)? + checking * f64::from(point.threads()).min(cpus);
            Some(cpus > 0.0 && ours / cpus + point.outside_load().unwrap_or(0.0) >= FULL)
        };
        let known =
            scaling.series.speeds().filter_map(|(it, _)| Some((it.threads(), is_full(it)?)));
        let known = Vec::from_iter(known);
        let from = known.iter().position(|&(_, is_full)| is_full)?;
        let full = known[from..].iter().filter(|(_, is_full)| *is_full).count();
        (full * 2 > known.len() - from).then_some(known[from].0)
    }

    /// On a CPU device, spinning cannot be told from work.
    pub fn spinning(&self, scaling: &Scaling) -> Option<Spinning> {
        /// The least growth, of both the busy CPUs and the CPU time of a cycle.
        const GROWTH: f64 = 2.0;
        let (first, last) = (scaling.first.point, scaling.last.point);
        let per_cycle = |point: &Point| point.median(|it| it.cpu_s_per_cycle);
        let (busy, cost) = (busy_cpus(last)?, per_cycle(last)? / per_cycle(first)?);
        let spins = cost >= GROWTH && busy >= GROWTH * busy_cpus(first)?.max(1.0);
        (spins && self.side.target.device.kind != DeviceKind::Cpu).then_some(Spinning {
            threads: last.threads(),
            busy_cpus: busy,
            cost,
        })
    }
}

impl Scaling<'_> {
    /// Whether some of the threads that ran add nothing, as far as the trials tell.
    pub fn ends(&self) -> bool {
        let gains_no_more = self.enough.threads() < self.last.threads();
        self.loss.is_some() || gains_no_more && self.gain != Gain::Unknown
    }
}

/// Without checking.
fn busy_cpus(point: &Point) -> Option<f64> {
    point.median(|measures| Some(measures.cpu_s_per_cycle? * measures.cycles_per_s()?))
}

/// How many neighbours on each side steady a speed.
fn radius(levels: &[Level]) -> usize {
    (levels.len() / 12).min(2)
}

/// For each level, the median one among it and its neighbours. Of many, the highest is mostly luck.
fn smoothed<'a>(levels: &[Level<'a>]) -> Vec<Level<'a>> {
    let median_around = |at: usize| {
        let radius = radius(levels).min(at).min(levels.len() - 1 - at);
        let mut near = levels[at - radius..=at + radius].to_vec();
        near.sort_by(|a, b| a.speed.total_cmp(&b.speed));
        near[radius]
    };
    (0..levels.len()).map(median_around).collect()
}

impl Series<'_> {
    /// The lowest count at which most rounds starved a thread.
    pub fn starvation(&self) -> Option<Starvation> {
        self.points.iter().find_map(|point| {
            let mut starved: Vec<_> = point.passing().filter_map(|m| starved(point, m)).collect();
            (starved.len() * 2 > point.passing().count()).then(|| starved.swap_remove(0))
        })
    }

    /// The largest part of the threads' time that checking took, and at how many threads.
    pub fn most_checking(&self) -> Option<(u32, f64)> {
        let share = |point: &Point| Some((point.threads(), point.median(|m| m.verify_share)?));
        self.points.iter().filter_map(share).max_by(|a, b| a.1.total_cmp(&b.1))
    }
}

fn starved(point: &Point, measures: &Measures) -> Option<Starvation> {
    /// With fewer cycles each, a short window explains an idle thread.
    const MIN_SHARE: u64 = 20;
    let counts = &measures.thread_cycles;
    let share = measures.cycles().checked_div(counts.len() as u64)?;
    let (&fewest_cycles, &most_cycles) = (counts.iter().min()?, counts.iter().max()?);
    let found = Starvation { threads: point.threads(), fewest_cycles, most_cycles };
    // Other programs starve threads too.
    (!measures.disturbed && share >= MIN_SHARE && fewest_cycles < share / 10).then_some(found)
}

//! The ratio of two sets of trials, and the verdict on it.

use std::collections::BTreeMap;

use super::matching::PointMatch;
use super::statistics::{self, MAX_PRIOR_FREEDOM, MIN_DRIFT};
use crate::analysis::stats::{Estimate, Variance};
use crate::analysis::{Point, Side};
use crate::model::{CYCLE_STAGE, Config, Measures, RunInfo, words};

words!(Verdict { Faster, Slower, Same, Inconclusive, Broke, Fixed });

words!(Measure {
    Throughput,
    P50,
    P99,
    /// For a job with paced and free-running groups: each group's own main measure.
    Speed,
});

impl Measure {
    pub const ALL: [Self; 4] = [Self::Throughput, Self::P50, Self::P99, Self::Speed];
    /// Those that mean the same for every config.
    pub const PLAIN: [Self; 3] = [Self::Throughput, Self::P50, Self::P99];

    /// At a fixed rate, throughput is the user's choice, and latency is the result.
    pub fn main_of(info: &RunInfo, config: &Config) -> Self {
        Self::at_rate(config.group_rate().or(info.plan.settings.rate))
    }

    fn at_rate(rate: Option<f64>) -> Self {
        if rate.is_some() { Self::P50 } else { Self::Throughput }
    }

    /// The one that ranks a side against others.
    pub fn main_of_side(side: &Side) -> Self {
        let mut each = side.series.iter().map(|series| Self::main_of(&side.run.info, &series.key));
        let first = each.next().unwrap_or(Self::at_rate(side.run.info.plan.settings.rate));
        if each.all(|other| other == first) { first } else { Self::Speed }
    }

    /// More is faster, for a latency too.
    pub fn speed(self, config: &Config, measures: &Measures) -> Option<f64> {
        match self {
            Self::Throughput => measures.cycles_per_s(),
            Self::P50 => Some(1.0 / measures.stage(CYCLE_STAGE)?.p50_us?),
            Self::P99 => Some(1.0 / measures.stage(CYCLE_STAGE)?.p99_us?),
            Self::Speed => Self::at_rate(config.group_rate()).speed(config, measures),
        }
    }

    /// A percentile is only as exact as its histogram's bucket.
    fn resolution(self) -> f64 {
        if self == Self::Throughput { 0.0 } else { 0.005 }
    }
}

/// Whether trials of the same round ran next to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    ByRound,
    Separate,
}

/// A speed over the reference's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    pub estimate: Estimate,
    pub interval: Option<(f64, f64)>,
    pub verdict: Verdict,
}

impl Ratio {
    pub fn unjudged(estimate: Estimate) -> Self {
        Self { estimate, interval: None, verdict: Verdict::Inconclusive }
    }

    /// Every verdict, and the gate, is read from the interval that this sets.
    pub fn judge(&mut self, level: f64, threshold: f64) {
        self.interval = self.estimate.interval(level);
        let floor = 1.0 - threshold;
        self.verdict = match self.interval {
            Some((low, high)) if low > floor && high < 1.0 / floor => Verdict::Same,
            Some((low, _)) if low > 1.0 => Verdict::Faster,
            Some((_, high)) if high < 1.0 => Verdict::Slower,
            _ => Verdict::Inconclusive,
        };
    }

    pub fn value(&self) -> f64 {
        self.estimate.value()
    }

    pub fn differs(&self) -> bool {
        matches!(self.verdict, Verdict::Faster | Verdict::Slower)
    }
}

/// Judges ratios so that any false claim among them has the chance `alpha`. Returns the level
/// of their intervals.
pub fn judge_together(family: Vec<&mut Ratio>, alpha: f64, threshold: f64) -> f64 {
    let p_values = family.iter().filter_map(|ratio| ratio.estimate.p_value()).collect();
    let level = statistics::holm_level(p_values, alpha);
    family.into_iter().for_each(|ratio| ratio.judge(level, threshold));
    level
}

/// A ratio for each [`Measure`] that both sides have.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ratios(pub [Option<Ratio>; 4]);

impl Ratios {
    pub fn of_throughput(ratio: Ratio) -> Self {
        Self([Some(ratio), None, None, None])
    }

    pub fn get(&self, measure: Measure) -> Option<Ratio> {
        self.0[measure as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = Ratio> + use<> {
        self.0.into_iter().flatten()
    }
}

type Speed<'a> = Box<dyn Fn(&Config, &Measures) -> Option<f64> + 'a>;

/// Estimates one speed's ratios between two sides, with what all their configs tell of the noise.
pub struct Estimator<'a> {
    pairing: Pairing,
    speed: Speed<'a>,
    resolution: f64,
    /// What single configs lend, and what the means over a series do.
    of_configs: Priors,
    of_means: Priors,
}

/// One for each estimate of [`Estimator::measured`].
type Priors = [Option<Variance>; 2];

impl<'a> Estimator<'a> {
    pub fn of_measure(
        configs: &[PointMatch],
        pairing: Pairing,
        measure: Measure,
        rate: Option<f64>,
    ) -> Self {
        // Saved runs may hold a throughput above their rate, which no driver earned.
        let speed = move |config: &Config, measures: &Measures| {
            let most = config.group_rate().or(rate).filter(|_| measure == Measure::Throughput);
            Some(measure.speed(config, measures)?.min(most.unwrap_or(f64::INFINITY)))
        };
        Self::new(configs, pairing, Box::new(speed), measure.resolution())
    }

    pub fn of_stage(configs: &[PointMatch], pairing: Pairing, stage: &'a str) -> Self {
        Self::new(configs, pairing, Box::new(move |_, m| Some(1.0 / m.stage(stage)?.mean_us)), 0.0)
    }

    fn new(configs: &[PointMatch], pairing: Pairing, speed: Speed<'a>, resolution: f64) -> Self {
        /// Fewer series say too little about each other.
        const ENOUGH_SERIES: usize = 4;
        let mut new =
            Self { pairing, speed, resolution, of_configs: [None; 2], of_means: [None; 2] };
        // A job's groups do different work, so one's noise says nothing of another's.
        if configs.iter().any(|(point, _)| point.config.measured_group().is_some()) {
            return new;
        }
        new.of_configs = new.priors(configs.chunks(1));
        let series = configs.chunk_by(|a, b| a.0.config.series() == b.0.config.series());
        let series: Vec<_> = series.filter(|configs| configs.len() > 1).collect();
        new.of_means =
            if series.len() < ENOUGH_SERIES { new.of_configs } else { new.priors(series) };
        new
    }

    fn priors<'p>(&self, peers: impl IntoIterator<Item = &'p [PointMatch<'p>]>) -> Priors {
        let each: Vec<_> = peers.into_iter().filter_map(|peer| self.measured(peer)).collect();
        [0, 1].map(|index| {
            let scatters = each.iter().filter_map(|estimates| estimates.get(index)?.scatter());
            prior(scatters.collect(), self.pairing)
        })
    }

    /// The ratio, second over first, as a geometric mean over `configs`.
    pub fn ratio(&self, configs: &[PointMatch]) -> Option<Ratio> {
        let is_mean = configs.len() > 1;
        let priors = if is_mean { self.of_means } else { self.of_configs };
        let measured = self.measured(configs)?.into_iter().zip(priors);
        let mut each = measured.map(|(own, prior)| self.moderated(own, prior, is_mean));
        let (first, second) = (each.next()?, each.next());
        Some(Ratio::unjudged(second.map_or(first, |second| over_separate(second, first))))
    }

    /// The ratio in paired rounds, or else each side's speed. Each round gives one value, however
    /// many configs it has: they drift together.
    fn measured(&self, configs: &[PointMatch]) -> Option<Vec<Estimate>> {
        let logs_of = |point: &Point| point.logs_by_round(|m| (self.speed)(point.config, m));
        let both = |(a, b): &PointMatch| (logs_of(a), logs_of(b));
        let mut logs: Vec<_> = configs.iter().map(both).collect();
        // A count that bisection tried once must not cut every other config down to one round.
        let most = logs.iter().map(|(a, b)| a.len().min(b.len())).max().filter(|&most| most > 0)?;
        logs.retain(|(a, b)| a.len().min(b.len()) * 2 > most);
        let first = mean_by_round(logs.iter().map(|(a, _)| a))?;
        let second = mean_by_round(logs.iter().map(|(_, b)| b))?;
        let estimates = match self.pairing {
            Pairing::ByRound => {
                vec![Estimate::of(second.iter().filter_map(|(at, b)| Some(b - first.get(at)?)))?]
            }
            Pairing::Separate => {
                vec![Estimate::of(first.into_values())?, Estimate::of(second.into_values())?]
            }
        };
        // A window counts whole cycles, so it cannot resolve much less than one of them.
        let points = configs.iter().flat_map(|&(a, b)| [a, b]);
        let cycles = points.filter_map(|point| point.median(|m| Some(m.cycles() as f64)));
        let floor = self.resolution.max(0.5 / cycles.fold(f64::INFINITY, f64::min).max(1.0));
        Some(estimates.into_iter().map(|estimate| estimate.no_surer_than(floor)).collect())
    }

    fn moderated(&self, estimate: Estimate, prior: Option<Variance>, is_mean: bool) -> Estimate {
        /// A mean over configs is steadier than they are, so it borrows only up to this.
        const ENOUGH_FREEDOM: f64 = 8.0;
        let (Some(own), Some(mut prior)) = (estimate.scatter(), prior) else { return estimate };
        if is_mean {
            prior.freedom = prior.freedom.min((ENOUGH_FREEDOM - own.freedom).max(0.0));
        }
        let mut scatter = statistics::moderated(own, prior);
        if self.pairing == Pairing::ByRound {
            scatter.value = scatter.value.max(own.value);
        }
        Estimate { error: Some(scatter.times(1.0 / estimate.count as f64)), ..estimate }
    }
}

/// A noisy config that borrows from quiet ones gets false verdicts. Between separate runs the
/// allowance for drift covers that. Within a run nothing does, so there the prior is at least the
/// plain mean, weighs less, and never makes a config steadier than it was measured.
fn prior(scatters: Vec<Variance>, pairing: Pairing) -> Option<Variance> {
    let count = scatters.len() as f64;
    let each = scatters.iter().map(|scatter| scatter.freedom).sum::<f64>() / count;
    let of_others = (each * (count - 1.0)).min(MAX_PRIOR_FREEDOM);
    // Two rounds say too little about how unequal the configs are.
    if pairing == Pairing::Separate && each >= 2.0 {
        return statistics::prior(&scatters, of_others);
    }
    let prior = statistics::prior(&scatters, (of_others / 2.0).min(each * each))?;
    let mean = scatters.iter().map(|scatter| scatter.value).sum::<f64>() / count;
    Some(Variance { value: prior.value.max(mean), ..prior })
}

/// Speed drifts between runs, and more rounds do not average that out, so each whole run is taken
/// to be as uncertain as one of its trials.
fn over_separate(candidate: Estimate, reference: Estimate) -> Estimate {
    let drifting = |run: Estimate| Estimate {
        error: run.error.map(|error| error.times(1.0 + run.count as f64)),
        ..run
    };
    let ratio = drifting(candidate).over(drifting(reference));
    Estimate { error: ratio.error.map(with_least_drift), ..ratio }
}

/// The error of a ratio between separate runs, however steady they looked.
pub fn with_least_drift(error: Variance) -> Variance {
    error.plus(Variance { value: MIN_DRIFT.powi(2), freedom: MAX_PRIOR_FREEDOM })
}

/// The mean over configs, for each round that all of them have.
fn mean_by_round<'a>(
    configs: impl ExactSizeIterator<Item = &'a BTreeMap<u32, f64>> + Clone,
) -> Option<BTreeMap<u32, f64>> {
    let mean = |&round: &u32| {
        let sum: Option<f64> = configs.clone().map(|logs| logs.get(&round)).sum();
        Some((round, sum? / configs.len() as f64))
    };
    Some(configs.clone().next()?.keys().filter_map(mean).collect())
}

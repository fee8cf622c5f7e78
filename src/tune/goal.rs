//! What makes one setting better than another.

use crate::analysis::passing_measures;
pub use crate::analysis::stats::mean;
use crate::model::{CYCLE_STAGE, Measures, Trial, Tuning};

/// Below the logarithm of any speed or latency.
const OUT_OF_BOUND: f64 = -1000.0;

/// What one passing trial says, in logarithms.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// More is better.
    pub merit: f64,
    /// The worst p99 among those that a bound applies to, in microseconds.
    pub p99: f64,
}

#[derive(Clone, Copy)]
pub struct Goal {
    max_p99_us: Option<f64>,
    /// The run has a `--rate`.
    paced: bool,
}

/// With too few cycles for a p99, the slowest stands in.
pub fn p99_us(measures: &Measures) -> Option<f64> {
    measures.stage(CYCLE_STAGE).map(|cycle| cycle.p99_us.unwrap_or(cycle.max_us))
}

/// Each of a job's groups, or else the trial as a whole.
pub fn parts(measures: &Measures) -> &[Measures] {
    if measures.groups.is_empty() { std::slice::from_ref(measures) } else { &measures.groups }
}

impl Goal {
    pub fn new(tuning: &Tuning, paced: bool) -> Self {
        Self { max_p99_us: tuning.max_p99.map(|bound| bound.as_secs_f64() * 1e6), paced }
    }

    /// Work that runs freely should be fast, and paced work prompt. A bound is on the paced work, if
    /// there is any, which need then be no better than that.
    pub fn sample(self, trial: &Trial) -> Option<Sample> {
        let groups = &trial.ticket.config.groups;
        let (mut free, mut paced) = (Vec::new(), Vec::new());
        for (index, part) in parts(passing_measures(trial)?).iter().enumerate() {
            let is_paced = groups.get(index).map_or(self.paced, |group| group.rate.is_some());
            let logs = (part.cycles_per_s()?.ln(), p99_us(part)?.ln());
            if is_paced { paced.push(logs) } else { free.push(logs) }
        }
        let promptness_counts = self.max_p99_us.is_none() || free.is_empty();
        let prompt = if promptness_counts { &paced[..] } else { &[] };
        let merit =
            mean(free.iter().map(|(speed, _)| *speed).chain(prompt.iter().map(|(_, p99)| -p99)))?;
        let bounded = if paced.is_empty() { &free } else { &paced };
        let p99 = bounded.iter().map(|(_, p99)| *p99).reduce(f64::max)?;
        (merit.is_finite() && p99.is_finite()).then_some(Sample { merit, p99 })
    }

    pub fn is_within_bound(self, samples: &[Sample]) -> bool {
        let p99 = mean(samples.iter().map(|sample| sample.p99));
        self.max_p99_us.is_none_or(|bound| p99.is_some_and(|p99| p99 <= bound.ln()))
    }

    /// A logarithm that orders settings. Those beyond the bound come last, the nearest first.
    pub fn score(self, samples: &[Sample]) -> Option<f64> {
        match self.is_within_bound(samples) {
            true => mean(samples.iter().map(|sample| sample.merit)),
            false => mean(samples.iter().map(|sample| OUT_OF_BOUND - sample.p99)),
        }
    }
}

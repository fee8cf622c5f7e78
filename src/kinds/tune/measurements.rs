//! The trials of each setting, and what makes one setting better than another.

use std::collections::BTreeMap;

use super::space::{Setting, Space};
use crate::analysis::stats::mean;
use crate::analysis::{TrialGroup, groups_of, passing_measures};
use crate::model::{AfterFailure, CYCLE_STAGE, Measures, Plan, Status, Trial, Tuning};

/// Below the logarithm of any speed or latency.
const OUT_OF_BOUND: f64 = -1000.0;

/// What one passing trial measured, in logarithms.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// More is better.
    pub objective: f64,
    /// The worst p99 among those that a bound applies to, in microseconds.
    pub p99: f64,
}

/// With too few cycles for a p99, this is the maximum.
pub fn p99_us(measures: &Measures) -> Option<f64> {
    measures.stage(CYCLE_STAGE).map(|cycle| cycle.p99_us.unwrap_or(cycle.max_us))
}

/// Whether no trial may run after this one.
pub fn ends_search(plan: &Plan, trial: &Trial) -> bool {
    let status = trial.outcome.status;
    status == Status::Lost || plan.after_failure == AfterFailure::StopRun && status.is_failure()
}

pub struct Measurements<'a> {
    pub space: Space<'a>,
    pub plan: &'a Plan,
    pub by_setting: BTreeMap<Setting, Vec<Trial>>,
    pub spent_s: f64,
}

impl<'a> Measurements<'a> {
    pub fn new(tuning: &'a Tuning, plan: &'a Plan) -> Self {
        Self { space: Space(tuning), plan, by_setting: BTreeMap::new(), spent_s: 0.0 }
    }

    pub fn add(&mut self, setting: Setting, trial: Trial) {
        self.spent_s += trial.wall_s;
        self.by_setting.entry(setting).or_default().push(trial);
    }

    pub fn trials(&self, setting: &Setting) -> &[Trial] {
        self.by_setting.get(setting).map_or(&[], Vec::as_slice)
    }

    pub fn all_trials(&self) -> impl Iterator<Item = &Trial> {
        self.by_setting.values().flatten()
    }

    /// Work without a rate is judged by its speed, and work with one by its p99. A bound applies to
    /// the paced work, if there is any, which then need only keep it.
    fn sample(&self, trial: &Trial) -> Option<Sample> {
        passing_measures(trial)?;
        let has_rate = self.plan.settings.rate.is_some();
        let (mut free, mut paced) = (Vec::new(), Vec::new());
        for TrialGroup { group, measures, .. } in groups_of(trial) {
            let (speed, p99) = (measures?.work_per_s()?.ln(), p99_us(measures?)?.ln());
            match group.map_or(has_rate, |group| group.rate.is_some()) {
                true => paced.push(Sample { objective: -p99, p99 }),
                false => free.push(Sample { objective: speed, p99 }),
            }
        }
        let latency_counts = self.space.0.max_p99.is_none() || free.is_empty();
        let scored = free.iter().chain(paced.iter().filter(|_| latency_counts));
        let objective = mean(scored.map(|part| part.objective))?;
        let bounded = if paced.is_empty() { &free } else { &paced };
        let p99 = bounded.iter().map(|part| part.p99).reduce(f64::max)?;
        (objective.is_finite() && p99.is_finite()).then_some(Sample { objective, p99 })
    }

    pub fn samples<'t>(&self, trials: impl IntoIterator<Item = &'t Trial>) -> Vec<Sample> {
        trials.into_iter().filter_map(|trial| self.sample(trial)).collect()
    }

    /// One trial that failed or gave no measures is enough, however many pass.
    pub fn is_ruled_out(&self, setting: &Setting) -> bool {
        self.trials(setting).iter().any(|trial| self.sample(trial).is_none())
    }

    pub fn is_within_bound<'t>(&self, trials: impl IntoIterator<Item = &'t Trial>) -> bool {
        let Some(bound) = self.space.0.max_p99 else { return true };
        let p99 = mean(self.samples(trials).iter().map(|sample| sample.p99));
        p99.is_some_and(|p99| p99 <= (bound.as_secs_f64() * 1e6).ln())
    }

    /// A logarithm that orders settings. Those beyond the bound come last, the nearest first. It is
    /// minus infinity for a setting that is ruled out or untried.
    pub fn score(&self, setting: &Setting) -> f64 {
        let samples = self.samples(self.trials(setting));
        let score = match self.is_within_bound(self.trials(setting)) {
            true => mean(samples.iter().map(|sample| sample.objective)),
            false => mean(samples.iter().map(|sample| OUT_OF_BOUND - sample.p99)),
        };
        score.filter(|_| !self.is_ruled_out(setting)).unwrap_or(f64::NEG_INFINITY)
    }

    /// All settings that are not ruled out, the best first.
    pub fn ranking(&self) -> Vec<Setting> {
        let scored = self.by_setting.keys().map(|setting| (self.score(setting), setting));
        let mut scored: Vec<_> = scored.filter(|(score, _)| score.is_finite()).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().map(|(_, setting)| setting.clone()).collect()
    }

    /// Whether another trial would end within this share of the budget.
    pub fn affords(&self, setting: &Setting, share: f64) -> bool {
        let own = mean(self.trials(setting).iter().map(|trial| trial.wall_s));
        let usual = || mean(self.all_trials().map(|trial| trial.wall_s));
        self.spent_s + own.or_else(usual).unwrap_or(0.0)
            <= share * self.space.0.budget.as_secs_f64()
    }
}

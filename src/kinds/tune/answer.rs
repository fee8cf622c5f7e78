//! What a search decided, and the statistics of its fresh rounds. The trials that chose the winner
//! overrate it, so no speed or ratio comes from those.

use std::collections::BTreeSet;

use super::measurements::Measurements;
use super::space::Setting;
use crate::analysis::stats::{ALPHA, Estimate, Variance, mean};
use crate::model::{DEFAULT_THRESHOLD, Trial};

/// Equal counts of cycles do not mean that there is no noise.
const LEAST_NOISE: f64 = 0.005;

/// It holds no name, and so fits an anonymous copy of its run too.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// The budget left no time for a setting that the search would have tried.
    pub is_cut_short: bool,
    /// `None` if no setting passed.
    pub confirmed: Option<Confirmed>,
    /// `None` also if the winner misses the bound.
    pub recommended: Option<Setting>,
}

/// The winner, and the settings that it is compared with in fresh rounds.
#[derive(Clone, Debug, PartialEq)]
pub struct Confirmed {
    pub winner: Setting,
    pub simplest: Setting,
    /// For each knob, the winner with another value. `None` where there is none to try.
    pub contrasts: Vec<Option<Setting>>,
    pub fresh_trial_ids: BTreeSet<u32>,
}

/// What a change from the winner does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Matters,
    BreaksBound,
    DoesNotMatter,
    Unclear,
    /// It failed, or could not run.
    RuledOut,
}

/// Of the objective in some trials.
struct Spread {
    mean: f64,
    sum_of_squares: f64,
    count: usize,
}

impl Spread {
    fn of<'t>(
        measured: &Measurements,
        trials: impl IntoIterator<Item = &'t Trial>,
    ) -> Option<Self> {
        let samples = measured.samples(trials);
        let mean = mean(samples.iter().map(|sample| sample.objective))?;
        let sum_of_squares = samples.iter().map(|sample| (sample.objective - mean).powi(2)).sum();
        Some(Self { mean, sum_of_squares, count: samples.len() })
    }

    fn freedom(&self) -> f64 {
        self.count as f64 - 1.0
    }
}

impl Confirmed {
    pub fn fresh_trials<'m>(
        &self,
        measured: &'m Measurements,
        setting: &Setting,
    ) -> Vec<&'m Trial> {
        let is_fresh = |trial: &&Trial| self.fresh_trial_ids.contains(&trial.ticket.id);
        measured.trials(setting).iter().filter(is_fresh).collect()
    }

    /// It never failed, and its fresh trials keep the bound.
    pub fn is_usable(&self, measured: &Measurements, setting: &Setting) -> bool {
        !measured.is_ruled_out(setting)
            && measured.is_within_bound(self.fresh_trials(measured, setting))
    }

    /// How much better `setting` is than `other`. Each is taken to be as noisy as all settings
    /// together, or as it is itself if that is more. The search's repeats count towards that noise:
    /// two fresh rounds alone say so little of it that even a threefold gap would be unclear.
    pub fn ratio(
        &self,
        measured: &Measurements,
        setting: &Setting,
        other: &Setting,
    ) -> Option<Estimate> {
        let all =
            Vec::from_iter(measured.by_setting.values().filter_map(|it| Spread::of(measured, it)));
        let freedom: f64 = all.iter().map(Spread::freedom).sum();
        let squares: f64 = all.iter().map(|spread| spread.sum_of_squares).sum();
        let pooled = (squares / freedom).max(LEAST_NOISE.powi(2));
        let variance_of_mean = |own: &Spread| {
            pooled.max(own.sum_of_squares / own.freedom().max(1.0)) / own.count as f64
        };
        let fresh = |setting| Spread::of(measured, self.fresh_trials(measured, setting));
        let (a, b) = (fresh(setting)?, fresh(other)?);
        let value = variance_of_mean(&a) + variance_of_mean(&b);
        let error = (freedom > 0.0).then_some(Variance { value, freedom });
        Some(Estimate { log: a.mean - b.mean, count: a.count.min(b.count), error })
    }

    /// A difference is claimed at a level that allows for every knob and for a test after each round.
    pub fn effect(&self, measured: &Measurements, other: &Setting) -> Effect {
        if measured.is_ruled_out(other) {
            return Effect::RuledOut;
        }
        let Some(ratio) = self.ratio(measured, other, &self.winner) else { return Effect::Unclear };
        if !self.is_usable(measured, other) && self.is_usable(measured, &self.winner) {
            return Effect::BreaksBound;
        }
        let margin = -(1.0 - DEFAULT_THRESHOLD).ln();
        let strict = ALPHA / (2 * self.contrasts.len() + 2) as f64;
        let is_close = |(low, high): (f64, f64)| low.ln() > -margin && high.ln() < margin;
        if ratio.log.abs() >= margin && ratio.p_value().is_some_and(|p| p < strict) {
            Effect::Matters
        } else if ratio.interval(2.0 * ALPHA).is_some_and(is_close) {
            Effect::DoesNotMatter
        } else {
            Effect::Unclear
        }
    }

    /// Each knob that has a contrast, with that setting and its effect.
    pub fn effects(&self, measured: &Measurements) -> Vec<(usize, &Setting, Effect)> {
        let contrasts = self.contrasts.iter().enumerate();
        let contrasts = contrasts.filter_map(|(knob, other)| Some((knob, other.as_ref()?)));
        contrasts.map(|(knob, other)| (knob, other, self.effect(measured, other))).collect()
    }

    /// How much better `other` is than the winner, or 1 if that is not known.
    pub fn over_winner(&self, measured: &Measurements, other: &Setting) -> f64 {
        self.ratio(measured, other, &self.winner).map_or(1.0, |ratio| ratio.value())
    }

    pub fn effects_worst_first(&self, measured: &Measurements) -> Vec<(usize, &Setting, Effect)> {
        let mut all = self.effects(measured);
        all.sort_by(|a, b| {
            self.over_winner(measured, a.1).total_cmp(&self.over_winner(measured, b.1))
        });
        all
    }

    /// The winner, unless the defaults do as well. `None` if it misses the bound.
    pub fn recommend(&self, measured: &Measurements) -> Option<Setting> {
        let defaults = measured.space.defaults();
        let is_worth_it = |gain: Estimate| {
            let is_sure = gain.log > 0.05 && gain.p_value().is_some_and(|p| p < 0.01);
            is_sure || gain.value() >= 1.0 / (1.0 - DEFAULT_THRESHOLD)
        };
        let gains = self.ratio(measured, &self.winner, &defaults).is_some_and(is_worth_it);
        let preferred =
            if gains { [self.winner.clone(), defaults] } else { [defaults, self.winner.clone()] };
        preferred.into_iter().find(|setting| self.is_usable(measured, setting))
    }
}

//! The trials that a search has asked for, answered from the record for as far as that goes.

use std::collections::BTreeMap;

use super::goal::{Goal, Sample, mean};
use super::space::{Setting, Space};
use crate::model::{Config, Status, Trial};

/// Why a search cannot go on.
#[derive(Debug, PartialEq)]
pub enum Halt {
    /// The record lacks this trial.
    Wants { setting: Setting, round: u32 },
    /// A failure forbids further trials.
    Stopped,
}

pub type Step<T = ()> = Result<T, Halt>;

pub struct Ledger<'a> {
    pub space: Space<'a>,
    pub goal: Goal,
    pub fail_fast: bool,
    pub record: &'a BTreeMap<Config, Vec<Trial>>,
    pub taken: BTreeMap<Setting, Vec<&'a Trial>>,
    pub spent_s: f64,
    /// The budget left no time for a setting that the climb would have tried.
    pub is_cut_short: bool,
}

impl<'a> Ledger<'a> {
    pub fn trials(&self, setting: &Setting) -> &[&'a Trial] {
        self.taken.get(setting).map_or(&[], Vec::as_slice)
    }

    /// Takes one more trial, unless the setting is ruled out.
    pub fn run(&mut self, setting: &Setting) -> Step<Option<&'a Trial>> {
        if self.is_ruled_out(setting) {
            return Ok(None);
        }
        let (config, done) = (self.space.config(setting), self.trials(setting).len());
        let Some(trial) = self.record.get(&config).and_then(|trials| trials.get(done)) else {
            return Err(Halt::Wants { setting: setting.clone(), round: done as u32 + 1 });
        };
        self.taken.entry(setting.clone()).or_default().push(trial);
        self.spent_s += trial.wall_s;
        let status = trial.outcome.status;
        if status == Status::Lost || self.fail_fast && status.is_failure() {
            return Err(Halt::Stopped);
        }
        Ok(Some(trial))
    }

    /// One trial that failed or gave no measures is enough, however many pass.
    pub fn is_ruled_out(&self, setting: &Setting) -> bool {
        self.trials(setting).iter().any(|trial| self.goal.sample(trial).is_none())
    }

    pub fn samples(&self, trials: &[&Trial]) -> Vec<Sample> {
        trials.iter().filter_map(|trial| self.goal.sample(trial)).collect()
    }

    /// Minus infinity for a setting that is ruled out or untried.
    pub fn score(&self, setting: &Setting) -> f64 {
        let score = self.goal.score(&self.samples(self.trials(setting)));
        if self.is_ruled_out(setting) {
            f64::NEG_INFINITY
        } else {
            score.unwrap_or(f64::NEG_INFINITY)
        }
    }

    /// All that are not ruled out, the best first.
    pub fn ranking(&self) -> Vec<Setting> {
        let scored = self.taken.keys().map(|setting| (self.score(setting), setting));
        let mut scored: Vec<_> = scored.filter(|(score, _)| score.is_finite()).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().map(|(_, setting)| setting.clone()).collect()
    }

    /// Whether another trial would end within this share of the budget.
    pub fn affords(&self, setting: &Setting, share: f64) -> bool {
        let own = mean(self.trials(setting).iter().map(|trial| trial.wall_s));
        let usual = || mean(self.taken.values().flatten().map(|trial| trial.wall_s));
        self.spent_s + own.or_else(usual).unwrap_or(0.0)
            <= share * self.space.0.budget.as_secs_f64()
    }
}

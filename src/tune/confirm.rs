//! Fresh rounds of the winner and what it is set against. The trials that chose it flatter it, so
//! every speed and ratio comes from these.

use std::collections::BTreeMap;

use super::goal::mean;
use super::ledger::{Ledger, Step};
use super::search::Search;
use super::space::Setting;
use crate::analysis::stats::{ALPHA, Estimate, Variance};
use crate::model::{DEFAULT_THRESHOLD, Trial};

/// The fewest that show any noise. The winner and the defaults get them whatever the budget.
const LEAST_ROUNDS: usize = 2;
/// What the settings to choose from get, if the budget allows.
const USUAL_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 12;
/// Equal counts of cycles are not certainty.
const LEAST_NOISE: f64 = 0.005;
/// A winner that fails or misses the bound gives way to the next: this often, or while there is time.
const MOST_WINNERS: usize = 4;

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

pub struct Confirmed<'a> {
    pub winner: Setting,
    pub simplest: Setting,
    /// For each knob, the winner with another value. `None` where there is none to try.
    pub contrasts: Vec<Option<Setting>>,
    pub fresh: BTreeMap<Setting, Vec<&'a Trial>>,
}

/// The mean merit of some trials, the squares around it, and their count.
fn spread(ledger: &Ledger, trials: &[&Trial]) -> Option<(f64, f64, usize)> {
    let samples = ledger.samples(trials);
    let centre = mean(samples.iter().map(|sample| sample.merit))?;
    let squares = samples.iter().map(|sample| (sample.merit - centre).powi(2)).sum();
    Some((centre, squares, samples.len()))
}

/// `None` if no setting passes.
pub fn confirm<'a>(search: &mut Search<'a>) -> Step<Option<Confirmed<'a>>> {
    let mut last: Option<Confirmed> = None;
    let mut dethroned = Vec::new();
    loop {
        let (ledger, defaults) = (&search.ledger, search.ledger.space.defaults());
        let mut heirs = ledger.ranking();
        if dethroned.len() >= MOST_WINNERS {
            heirs.retain(|heir| *heir == defaults || ledger.affords(heir, 1.0));
        }
        let Some(winner) = heirs.into_iter().find(|next| !dethroned.contains(next)) else { break };
        let seemed_within = search
            .ledger
            .goal
            .is_within_bound(&search.ledger.samples(search.ledger.trials(&winner)));
        if !seemed_within && last.is_some() {
            break;
        }
        let mut confirmed = Confirmed {
            simplest: search.simplify(&winner)?,
            contrasts: (0..winner.0.len()).map(|knob| search.contrast(&winner, knob)).collect(),
            winner: winner.clone(),
            fresh: BTreeMap::new(),
        };
        confirmed.run_rounds(&mut search.ledger)?;
        if confirmed.is_usable(&search.ledger, &winner) {
            return Ok(Some(confirmed));
        }
        dethroned.push(winner);
        last = [Some(confirmed), last]
            .into_iter()
            .flatten()
            .find(|one| !search.ledger.is_ruled_out(&one.winner));
    }
    Ok(last)
}

impl<'a> Confirmed<'a> {
    pub fn trials(&self, setting: &Setting) -> &[&'a Trial] {
        self.fresh.get(setting).map_or(&[], Vec::as_slice)
    }

    /// It never failed, and its fresh trials keep the bound.
    pub fn is_usable(&self, ledger: &Ledger, setting: &Setting) -> bool {
        !ledger.is_ruled_out(setting)
            && ledger.goal.is_within_bound(&ledger.samples(self.trials(setting)))
    }

    fn run_rounds(&mut self, ledger: &mut Ledger<'a>) -> Step {
        let defaults = ledger.space.defaults();
        for round in 0..MOST_ROUNDS {
            let is_open = |other: &&Setting| {
                round < LEAST_ROUNDS || self.effect(ledger, other) == Effect::Unclear
            };
            let choices = [&defaults, &self.simplest].into_iter();
            let choices = choices
                .filter(|other| round < USUAL_ROUNDS || **other != self.winner && is_open(other));
            let mut turns = vec![self.winner.clone()];
            for other in choices.chain(self.contrasts.iter().flatten().filter(is_open)) {
                if !turns.contains(other) {
                    turns.push(other.clone());
                }
            }
            let is_over = turns.len() == 1 && round >= USUAL_ROUNDS;
            if is_over || round >= LEAST_ROUNDS && !self.is_usable(ledger, &self.winner) {
                break;
            }
            // No setting keeps the same neighbour or the same place in the round.
            if round % 2 == 1 {
                turns[1..].reverse();
            }
            let is_owed = |setting: &Setting| {
                round < LEAST_ROUNDS && [&self.winner, &defaults].contains(&setting)
            };
            // What is owed goes first, so that the rest cannot push it beyond the budget.
            turns.sort_by_key(|setting| !is_owed(setting));
            for setting in turns {
                if (is_owed(&setting) || ledger.affords(&setting, 1.0))
                    && let Some(trial) = ledger.run(&setting)?
                {
                    self.fresh.entry(setting).or_default().push(trial);
                }
                if ledger.is_ruled_out(&self.winner) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// How much better `setting` is than `other`. Each is taken to be as noisy as all settings
    /// together, or as it is itself if that is more. The search's repeats count towards that noise:
    /// two fresh rounds alone say so little of it that even a threefold gap would be unclear.
    pub fn ratio(&self, ledger: &Ledger, setting: &Setting, other: &Setting) -> Option<Estimate> {
        let all = ledger.taken.values().filter_map(|trials| spread(ledger, trials));
        let (squares, freedom) = all.fold((0.0, 0.0), |(sum, freedom), (_, squares, count)| {
            (sum + squares, freedom + count as f64 - 1.0)
        });
        let pooled = (squares / freedom).max(LEAST_NOISE.powi(2));
        let variance = |squares: f64, count: usize| {
            pooled.max(squares / (count as f64 - 1.0).max(1.0)) / count as f64
        };
        let ((a, a_squares, a_count), (b, b_squares, b_count)) =
            spread(ledger, self.trials(setting)).zip(spread(ledger, self.trials(other)))?;
        let value = variance(a_squares, a_count) + variance(b_squares, b_count);
        let error = (freedom > 0.0).then_some(Variance { value, freedom });
        Some(Estimate { log: a - b, count: a_count.min(b_count), error })
    }

    /// A difference is claimed at a level that allows for every knob and for a look after each round.
    pub fn effect(&self, ledger: &Ledger, other: &Setting) -> Effect {
        if ledger.is_ruled_out(other) {
            return Effect::RuledOut;
        }
        let Some(ratio) = self.ratio(ledger, other, &self.winner) else { return Effect::Unclear };
        if !self.is_usable(ledger, other) && self.is_usable(ledger, &self.winner) {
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

    /// The winner, unless the defaults do as well. `None` if it misses the bound.
    pub fn recommended(&self, ledger: &Ledger) -> Option<Setting> {
        let defaults = ledger.space.defaults();
        let is_worth_it = |gain: Estimate| {
            let is_sure = gain.log > 0.05 && gain.p_value().is_some_and(|p| p < 0.01);
            is_sure || gain.value() >= 1.0 / (1.0 - DEFAULT_THRESHOLD)
        };
        let gains = self.ratio(ledger, &self.winner, &defaults).is_some_and(is_worth_it);
        let preferred =
            if gains { [self.winner.clone(), defaults] } else { [defaults, self.winner.clone()] };
        preferred.into_iter().find(|setting| self.is_usable(ledger, setting))
    }
}

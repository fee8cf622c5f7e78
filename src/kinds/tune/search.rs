//! Finds the best setting: a climb along one knob at a time, a race among the leaders, and fresh
//! rounds that confirm the winner.

use std::collections::BTreeSet;

use super::answer::{Answer, Confirmed, Effect};
use super::measurements::{Measurements, ends_search};
use super::space::Setting;
use crate::model::{Plan, Tuning, Value};
use crate::plan::Order;
use crate::runner::{Outlook, Runner, Stop};

// The share of the budget at which each part ends. The rest is for confirming.
const CLIMB_UNTIL: f64 = 0.5;
const RACE_UNTIL: f64 = 0.6;
const SIMPLIFY_UNTIL: f64 = 0.66;

// Differences of scores, which are about shares of the speed.
/// Less is not worth a change.
const LEAST_GAIN: f64 = 0.03;
/// One trial is enough to show more than this.
const CLEAR_GAIN: f64 = 0.2;
/// What a simpler setting may lose.
const TOLERATED_LOSS: f64 = 0.05;

const MOST_PASSES: usize = 4;
/// A count goes no further once this many steps in a row have gained nothing.
const PATIENCE: usize = 2;
const RACERS: usize = 4;
const RACE_ROUNDS: usize = 4;

/// The fewest fresh rounds that show any noise. The winner and the defaults get them whatever the budget.
const LEAST_ROUNDS: usize = 2;
/// What the settings to choose from get, if the budget allows.
const USUAL_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 12;
/// A winner that fails or misses the bound is replaced by the next: this often, or while there is time.
const MOST_WINNERS: usize = 4;

/// About how many trials a search takes for each knob, for the progress bar.
const USUAL_TRIALS_PER_KNOB: usize = 12;

pub fn search(tuning: &Tuning, plan: &Plan, runner: Runner) -> Result<Answer, Stop> {
    let mut search = Search {
        runner,
        measured: Measurements::new(tuning, plan),
        worst_first: vec![Vec::new(); tuning.knobs.len()],
        is_cut_short: false,
        activity: "trying",
    };
    search.climb()?;
    search.race()?;
    search.activity = "confirming";
    let confirmed = search.confirm()?;
    let recommended = confirmed.as_ref().and_then(|it| it.recommend(&search.measured));
    Ok(Answer { is_cut_short: search.is_cut_short, confirmed, recommended })
}

struct Search<'a, 'r> {
    runner: Runner<'r>,
    measured: Measurements<'a>,
    /// For each knob, the indexes of the values that passed in its last scan, the worst first.
    worst_first: Vec<Vec<usize>>,
    is_cut_short: bool,
    activity: &'static str,
}

impl Search<'_, '_> {
    /// Takes one more trial of the setting, and gives its id.
    fn run(&mut self, setting: &Setting) -> Result<u32, Stop> {
        let space = self.measured.space;
        let activity = Some(format!("{} {}", self.activity, space.describe(setting)));
        let outlook = Outlook { activity, remaining: self.remaining_trials() };
        let trial = self
            .runner
            .run(Order { config: space.config(setting), ..Order::default() }, outlook)?;
        if ends_search(self.measured.plan, &trial) {
            return Err(Stop::AfterFailure);
        }
        let id = trial.ticket.id;
        self.measured.add(setting.clone(), trial);
        Ok(id)
    }

    fn remaining_trials(&self) -> usize {
        let Measurements { space, spent_s, .. } = self.measured;
        let done = self.measured.all_trials().count();
        let usual =
            (USUAL_TRIALS_PER_KNOB * space.knobs().len()).saturating_sub(done).max(done / 10);
        let affordable = (space.0.budget.as_secs_f64() / spent_s - 1.0) * done as f64;
        if spent_s > 0.0 { usual.min(affordable as usize) } else { usual }
    }

    /// Brings the setting to `trials` trials. False if the budget does not allow that.
    fn measure(&mut self, setting: &Setting, trials: usize, until: f64) -> Result<bool, Stop> {
        while self.measured.trials(setting).len() < trials && !self.measured.is_ruled_out(setting) {
            if !self.measured.affords(setting, until) {
                return Ok(false);
            }
            self.run(setting)?;
        }
        Ok(true)
    }

    /// Sets each knob to its best value, until a whole pass changes nothing.
    fn climb(&mut self) -> Result<(), Stop> {
        let mut best = self.measured.space.defaults();
        self.run(&best)?;
        for _ in 0..MOST_PASSES {
            let before = best.clone();
            for knob in 0..before.0.len() {
                let mut tried = self.scan(&best, knob)?;
                tried.sort_by(|a, b| self.measured.score(a).total_cmp(&self.measured.score(b)));
                if tried.len() > 1 {
                    self.worst_first[knob] = tried.iter().map(|setting| setting.0[knob]).collect();
                }
                if let Some(candidate) = tried.pop()
                    && self.beats(&candidate, &best)?
                {
                    best = candidate;
                }
            }
            if best == before {
                break;
            }
        }
        Ok(())
    }

    /// Tries the values of one knob, and gives the settings that passed.
    fn scan(&mut self, from: &Setting, knob: usize) -> Result<Vec<Setting>, Stop> {
        let space = self.measured.space;
        let (values, here) = (&space.knobs()[knob].values, from.0[knob]);
        let is_count = matches!(values[0], Value::Number(_));
        let base = space.base_for_scan(from, knob);
        let mut tried = vec![from.clone()];
        for indexes in [Vec::from_iter(here + 1..values.len()), (0..here).rev().collect()] {
            let (mut best, mut steps_without_gain) = (self.measured.score(from), 0);
            for setting in indexes.into_iter().filter_map(|index| space.with(&base, knob, index)) {
                if tried.contains(&setting) {
                    continue;
                }
                if !self.measure(&setting, 1, CLIMB_UNTIL)? {
                    self.is_cut_short = true;
                    continue;
                }
                match self.measured.score(&setting) {
                    score if score > best + LEAST_GAIN => (best, steps_without_gain) = (score, 0),
                    _ => steps_without_gain += 1,
                }
                tried.push(setting);
                if is_count && steps_without_gain == PATIENCE {
                    break;
                }
            }
        }
        tried.retain(|setting| !self.measured.is_ruled_out(setting));
        Ok(tried)
    }

    /// A narrow lead must hold after a second trial of each.
    fn beats(&mut self, candidate: &Setting, best: &Setting) -> Result<bool, Stop> {
        let lead = |measured: &Measurements| measured.score(candidate) - measured.score(best);
        if (LEAST_GAIN..CLEAR_GAIN).contains(&lead(&self.measured)) {
            self.measure(best, 2, CLIMB_UNTIL)?;
            self.measure(candidate, 2, CLIMB_UNTIL)?;
        }
        Ok(lead(&self.measured) >= LEAST_GAIN)
    }

    /// Interleaves the leaders. Each round drops those that are further behind than noise explains.
    fn race(&mut self) -> Result<(), Stop> {
        for round in 1..RACE_ROUNDS {
            let mut racers = self.measured.ranking();
            let Some(top) = racers.first().map(|leader| self.measured.score(leader)) else { break };
            racers.retain(|racer| self.measured.score(racer) > top - CLEAR_GAIN / round as f64);
            racers.truncate(RACERS);
            if racers.len() == 1 {
                break;
            }
            for racer in &racers {
                self.measure(racer, round + 1, RACE_UNTIL)?;
            }
        }
        Ok(())
    }

    /// Gives the best setting that holds up in fresh rounds, or else the last that at least passed.
    fn confirm(&mut self) -> Result<Option<Confirmed>, Stop> {
        let defaults = self.measured.space.defaults();
        let (mut fallback, mut rejected) = (None::<Confirmed>, Vec::new());
        loop {
            let measured = &self.measured;
            let is_eligible = |next: &Setting| {
                !rejected.contains(next)
                    && (rejected.len() < MOST_WINNERS
                        || *next == defaults
                        || measured.affords(next, 1.0))
            };
            let Some(winner) = measured.ranking().into_iter().find(is_eligible) else { break };
            if fallback.is_some() && !measured.is_within_bound(measured.trials(&winner)) {
                break;
            }
            let mut confirmed = Confirmed {
                simplest: self.simplify(&winner)?,
                contrasts: (0..winner.0.len()).map(|knob| self.contrast(&winner, knob)).collect(),
                winner: winner.clone(),
                fresh_trial_ids: BTreeSet::new(),
            };
            self.run_fresh_rounds(&mut confirmed)?;
            if confirmed.is_usable(&self.measured, &winner) {
                return Ok(Some(confirmed));
            }
            rejected.push(winner);
            let passed = |one: &Confirmed| !self.measured.is_ruled_out(&one.winner);
            fallback = Some(confirmed).filter(passed).or(fallback.filter(passed));
        }
        Ok(fallback)
    }

    /// The simplest setting that seems as good as `winner`.
    fn simplify(&mut self, winner: &Setting) -> Result<Setting, Stop> {
        let enough = self.measured.score(winner) - TOLERATED_LOSS;
        let simplest = |measured: &Measurements| {
            let good = measured.ranking().into_iter().filter(|it| measured.score(it) >= enough);
            good.min_by_key(Setting::complexity).unwrap_or_else(|| winner.clone())
        };
        for knob in (0..winner.0.len()).rev() {
            if let Some(simpler) = self.measured.space.with(&simplest(&self.measured), knob, 0) {
                self.measure(&simpler, 1, SIMPLIFY_UNTIL)?;
            }
        }
        Ok(simplest(&self.measured))
    }

    /// The winner with `knob` at the value that seemed worst: if that is as good, so are the others.
    fn contrast(&self, winner: &Setting, knob: usize) -> Option<Setting> {
        let (space, tried) = (self.measured.space, &self.worst_first[knob]);
        // The scan of a count may have stopped short of its default, which is then the contrast.
        let default = (!tried.contains(&0)).then_some(0);
        let indexes = default.into_iter().chain(tried.iter().copied());
        let indexes = indexes.chain(0..space.knobs()[knob].values.len());
        let mut others = indexes.filter_map(|index| space.with(winner, knob, index));
        others.find(|other| other != winner && !self.measured.is_ruled_out(other))
    }

    /// Interleaves the winner with each setting whose effect is still unclear.
    fn run_fresh_rounds(&mut self, confirmed: &mut Confirmed) -> Result<(), Stop> {
        let (winner, defaults) = (&confirmed.winner.clone(), &self.measured.space.defaults());
        for round in 0..MOST_ROUNDS {
            let is_unclear = |other: &&Setting| {
                round < LEAST_ROUNDS || confirmed.effect(&self.measured, other) == Effect::Unclear
            };
            let choices = [defaults, &confirmed.simplest].into_iter();
            let choices = choices.filter(|other| round < USUAL_ROUNDS || is_unclear(other));
            let mut settings = vec![winner.clone()];
            for other in choices.chain(confirmed.contrasts.iter().flatten().filter(is_unclear)) {
                if !settings.contains(other) {
                    settings.push(other.clone());
                }
            }
            let is_over = settings.len() == 1 && round >= USUAL_ROUNDS;
            if is_over || round >= LEAST_ROUNDS && !confirmed.is_usable(&self.measured, winner) {
                break;
            }
            // No setting keeps the same neighbour or the same place in the round.
            if round % 2 == 1 {
                settings[1..].reverse();
            }
            let is_required =
                |setting: &Setting| round < LEAST_ROUNDS && [winner, defaults].contains(&setting);
            // These go first, so that the rest cannot push them beyond the budget.
            settings.sort_by_key(|setting| !is_required(setting));
            for setting in &settings {
                let has_time = is_required(setting) || self.measured.affords(setting, 1.0);
                if has_time && !self.measured.is_ruled_out(setting) {
                    confirmed.fresh_trial_ids.insert(self.run(setting)?);
                }
                if self.measured.is_ruled_out(winner) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

//! Finds the best setting: one knob at a time, then a race among the leaders.
//!
//! It runs from its start for every trial, and halts at the first that the record lacks. So it
//! depends on nothing but the record, and resumes exactly.

use super::ledger::{Ledger, Step};
use super::space::Setting;
use crate::model::Value;

// The share of the budget at which each part ends. The rest is for confirming.
const CLIMB_UNTIL: f64 = 0.5;
const RACE_UNTIL: f64 = 0.6;
const SIMPLIFY_UNTIL: f64 = 0.66;

// Differences of scores, which are about shares of the speed.
/// Less is not worth a change.
const GAIN: f64 = 0.03;
/// One trial is enough to show more than this.
const CLEAR: f64 = 0.2;
/// What a simpler setting may lose.
const AS_GOOD: f64 = 0.05;

const MOST_PASSES: usize = 4;
/// A count goes no further once this many steps in a row have gained nothing.
const PATIENCE: usize = 2;
const RACERS: usize = 4;
const RACE_ROUNDS: usize = 4;

pub struct Search<'a> {
    pub ledger: Ledger<'a>,
    /// For each knob, the places that passed when it was last turned, the worst first.
    pub worst_first: Vec<Vec<usize>>,
}

impl<'a> Search<'a> {
    pub fn new(ledger: Ledger<'a>) -> Self {
        Self { worst_first: vec![Vec::new(); ledger.space.knobs().len()], ledger }
    }

    /// Turns each knob to its best value, until a whole pass changes nothing.
    pub fn climb(&mut self) -> Step {
        let mut best = self.ledger.space.defaults();
        self.ledger.run(&best)?;
        for _ in 0..MOST_PASSES {
            let before = best.clone();
            for knob in 0..before.0.len() {
                let mut tried = self.turn(&best, knob)?;
                tried.sort_by(|a, b| self.ledger.score(a).total_cmp(&self.ledger.score(b)));
                if tried.len() > 1 {
                    self.worst_first[knob] = tried.iter().map(|setting| setting.0[knob]).collect();
                }
                if let Some(challenger) = tried.pop()
                    && self.beats(&challenger, &best)?
                {
                    best = challenger;
                }
            }
            if best == before {
                break;
            }
        }
        Ok(())
    }

    /// Tries the values of one knob, and gives the settings that passed.
    fn turn(&mut self, from: &Setting, knob: usize) -> Step<Vec<Setting>> {
        let space = self.ledger.space;
        let (values, here) = (&space.knobs()[knob].values, from.0[knob]);
        let is_count = matches!(values[0], Value::Number(_));
        let base = space.where_it_tells(from, knob);
        let mut tried = vec![from.clone()];
        for places in [Vec::from_iter(here + 1..values.len()), (0..here).rev().collect()] {
            let (mut best, mut vain) = (self.ledger.score(from), 0);
            for setting in places.into_iter().filter_map(|place| space.with(&base, knob, place)) {
                if tried.contains(&setting) {
                    continue;
                }
                if !self.measure(&setting, 1, CLIMB_UNTIL)? {
                    self.ledger.is_cut_short = true;
                    continue;
                }
                let score = self.ledger.score(&setting);
                (best, vain) = if score > best + GAIN { (score, 0) } else { (best, vain + 1) };
                tried.push(setting);
                if is_count && vain == PATIENCE {
                    break;
                }
            }
        }
        tried.retain(|setting| !self.ledger.is_ruled_out(setting));
        Ok(tried)
    }

    /// Brings the setting to `trials` trials. False if the budget does not allow that.
    fn measure(&mut self, setting: &Setting, trials: usize, until: f64) -> Step<bool> {
        while self.ledger.trials(setting).len() < trials && !self.ledger.is_ruled_out(setting) {
            if !self.ledger.affords(setting, until) {
                return Ok(false);
            }
            self.ledger.run(setting)?;
        }
        Ok(true)
    }

    /// A narrow lead must survive a second trial of each.
    fn beats(&mut self, challenger: &Setting, holder: &Setting) -> Step<bool> {
        let lead = |ledger: &Ledger| ledger.score(challenger) - ledger.score(holder);
        if (GAIN..CLEAR).contains(&lead(&self.ledger)) {
            self.measure(holder, 2, CLIMB_UNTIL)?;
            self.measure(challenger, 2, CLIMB_UNTIL)?;
        }
        Ok(lead(&self.ledger) >= GAIN)
    }

    /// The leaders take turns, and each round drops those that are further behind than noise explains.
    pub fn race(&mut self) -> Step {
        for round in 1..RACE_ROUNDS {
            let mut racers = self.ledger.ranking();
            let Some(top) = racers.first().map(|leader| self.ledger.score(leader)) else { break };
            racers.retain(|racer| self.ledger.score(racer) > top - CLEAR / round as f64);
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

    /// The simplest setting that seems as good as `winner`.
    pub fn simplify(&mut self, winner: &Setting) -> Step<Setting> {
        let enough = self.ledger.score(winner) - AS_GOOD;
        let simplest = |ledger: &Ledger| {
            let good = ledger.ranking().into_iter().filter(|other| ledger.score(other) >= enough);
            good.min_by_key(Setting::complexity).unwrap_or_else(|| winner.clone())
        };
        for knob in (0..winner.0.len()).rev() {
            if let Some(simpler) = self.ledger.space.with(&simplest(&self.ledger), knob, 0) {
                self.measure(&simpler, 1, SIMPLIFY_UNTIL)?;
            }
        }
        Ok(simplest(&self.ledger))
    }

    /// The winner with `knob` at the value that seemed worst: if that is as good, so are the others.
    pub fn contrast(&self, winner: &Setting, knob: usize) -> Option<Setting> {
        let space = self.ledger.space;
        let tried = &self.worst_first[knob];
        // A count may have stopped short of its default, and what it gains there must not go unsaid.
        let default = (!tried.contains(&0)).then_some(0);
        let places = default.into_iter().chain(tried.iter().copied());
        let places = places.chain(0..space.knobs()[knob].values.len());
        let mut others = places.filter_map(|place| space.with(winner, knob, place));
        others.find(|other| other != winner && !self.ledger.is_ruled_out(other))
    }
}

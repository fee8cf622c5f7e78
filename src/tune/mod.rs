//! `tune`: a search for the best settings that asks the runner for trials, and what it writes.

mod confirm;
mod goal;
mod ledger;
mod report;
mod search;
mod space;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use crate::model::units::duration_flag;
use crate::model::{AfterFailure, Config, Knob, Plan, Purpose, Run, Status, Trial, Tuning};
use crate::plan::{Order, Planner};
use confirm::{Confirmed, confirm};
use goal::Goal;
use ledger::{Halt, Ledger, Step};
pub use report::Report;
use search::Search;
use space::Space;

/// About how many trials a search takes for each knob, for the progress bar.
const USUAL_TRIALS_PER_KNOB: usize = 12;

pub struct Tuner {
    tuning: Tuning,
    goal: Goal,
    fail_fast: bool,
    record: BTreeMap<Config, Vec<Trial>>,
    activity: String,
}

/// How far the record takes the search.
struct Replay<'a> {
    ledger: Ledger<'a>,
    activity: &'static str,
    end: Step<Option<Confirmed<'a>>>,
}

impl Tuner {
    /// `None` for the plan of another command.
    pub fn new(plan: &Plan) -> Option<Self> {
        let Purpose::Tune(tuning) = &plan.purpose else { return None };
        Some(Self {
            tuning: (**tuning).clone(),
            goal: Goal::new(tuning, plan.settings.rate.is_some()),
            fail_fast: plan.after_failure == AfterFailure::StopRun,
            record: BTreeMap::new(),
            activity: String::new(),
        })
    }

    /// One that has seen the run's trials.
    pub fn of_run(run: &Run) -> Option<Self> {
        let mut tuner = Self::new(&run.info.plan)?;
        let finished =
            run.trials.iter().filter(|trial| trial.outcome.status != Status::Interrupted);
        finished.for_each(|trial| tuner.observe(trial));
        Some(tuner)
    }

    /// "searching --depth 0,1,2 --wait event,finish, for 3m at most".
    pub fn outlook(&self) -> String {
        let knob = |(index, knob): (usize, &Knob)| {
            let values: Vec<_> = knob.values.iter().map(ToString::to_string).collect();
            format!("{} {}", Space(&self.tuning).name(index), values.join(","))
        };
        let knobs: Vec<_> = self.tuning.knobs.iter().enumerate().map(knob).collect();
        format!("searching {}, for {} at most", knobs.join(" "), duration_flag(self.tuning.budget))
    }

    fn replay(&self) -> Replay<'_> {
        let mut search = Search::new(Ledger {
            space: Space(&self.tuning),
            goal: self.goal,
            fail_fast: self.fail_fast,
            record: &self.record,
            taken: BTreeMap::new(),
            spent_s: 0.0,
            is_cut_short: false,
        });
        let mut activity = "trying";
        let end = search.climb().and_then(|()| search.race()).and_then(|()| {
            activity = "confirming";
            confirm(&mut search)
        });
        Replay { ledger: search.ledger, activity, end }
    }
}

impl Planner for Tuner {
    fn next(&mut self) -> Option<Order> {
        let Replay { activity, end: Err(Halt::Wants { setting, round }), .. } = self.replay()
        else {
            return None;
        };
        let space = Space(&self.tuning);
        self.activity = format!("{activity} {}", space.describe(&setting));
        Some(Order { round, config: space.config(&setting), ..Order::default() })
    }

    fn observe(&mut self, trial: &Trial) {
        self.record.entry(trial.ticket.config.clone()).or_default().push(trial.clone());
    }

    fn remaining(&self) -> usize {
        let trials = || self.record.values().flatten();
        let (done, spent_s) = (trials().count(), trials().map(|trial| trial.wall_s).sum::<f64>());
        let usual =
            (USUAL_TRIALS_PER_KNOB * self.tuning.knobs.len()).saturating_sub(done).max(done / 10);
        let affordable = (self.tuning.budget.as_secs_f64() / spent_s - 1.0) * done as f64;
        if spent_s > 0.0 { usual.min(affordable as usize) } else { usual }
    }

    fn activity(&self) -> Option<String> {
        Some(self.activity.clone())
    }
}

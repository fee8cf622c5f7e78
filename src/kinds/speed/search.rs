//! Rounds of the controls, until the verdict is settled or the budget is spent.

use super::controls;
use crate::analysis::limit::{Control, Verdict};
use crate::analysis::passing_measures;
use crate::model::{RunInfo, SpeedSubject, Status, Trial};
use crate::plan::Order;
use crate::runner::{Outlook, Runner, Stop};

/// After these, a control that is of no use is not repeated.
const FULL_ROUNDS: usize = 2;
const FEWEST_ROUNDS: usize = 3;
const MOST_ROUNDS: usize = 20;

pub struct Search<'a> {
    pub info: &'a RunInfo,
    pub subject: &'a SpeedSubject,
    pub budget_s: f64,
}

impl Search<'_> {
    pub fn run(
        &self,
        mut orders: Vec<(Control, Order)>,
        mut runner: Runner,
    ) -> Result<Verdict, Stop> {
        let Self { info, subject, budget_s } = *self;
        let mut trials: Vec<Trial> = Vec::new();
        'rounds: for round in 1..=MOST_ROUNDS {
            let later = orders.len() * FEWEST_ROUNDS.saturating_sub(round);
            let mut left_out = Vec::new();
            for (place, (control, order)) in orders.iter().enumerate() {
                let spent_s: f64 = trials.iter().map(|trial| trial.wall_s).sum();
                let is_recorded = runner.remembers(order);
                if spent_s >= budget_s && !is_recorded {
                    break 'rounds;
                }
                let activity = Some(controls::name(subject, *control))
                    .filter(|_| *control > Control::Unchanged);
                let outlook = Outlook { activity, remaining: orders.len() - place + later };
                let trial = runner.run(order.clone(), outlook)?;
                let (status, has_passed) =
                    (trial.outcome.status, passing_measures(&trial).is_some());
                trials.push(trial);
                // Without these two no gain is known, and what froze the machine may do so again.
                let is_reference = [Control::ONE_THREAD, Control::Unchanged].contains(control);
                if is_reference && !has_passed || status == Status::Lost {
                    break 'rounds;
                }
                left_out.extend((!has_passed).then_some(*control));
            }
            let measured = controls::measured(info, subject, &trials);
            if round >= FEWEST_ROUNDS && measured.is_settled() {
                break;
            }
            orders.retain(|(control, _)| {
                !left_out.contains(control)
                    && (round < FULL_ROUNDS || measured.is_worth_repeating(*control))
            });
            // A drift then favours no control.
            orders.reverse();
        }
        trials.extend(runner.take_unused());
        Ok(controls::measured(info, subject, &trials).verdict())
    }
}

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

/// No gain is known without the two references, and what froze the machine may do so again.
pub fn ends_search(control: Control, trial: &Trial) -> bool {
    let is_reference = [Control::ONE_THREAD, Control::Unchanged].contains(&control);
    is_reference && passing_measures(trial).is_none() || trial.outcome.status == Status::Lost
}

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
                    .filter(|_| *control > Control::Unchanged || order.config.is_job());
                let outlook = Outlook { activity, remaining: orders.len() - place + later };
                let trial = runner.run(order.clone(), outlook)?;
                let is_last = ends_search(*control, &trial);
                left_out.extend(passing_measures(&trial).is_none().then_some(*control));
                trials.push(trial);
                if is_last {
                    break 'rounds;
                }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::limit::Limit;
    use crate::model::made_up::{Noise, config};
    use crate::model::{Config, Contexts, DEFAULT_SCENARIO, HostMemory, Run};
    use crate::runner::MadeUp;

    /// An H100 at 20 MiB, where a trial takes a second longer than its window, or three.
    fn h100(noise: &mut Noise, run: &mut Run, order: Order) {
        let Config { threads, context, host_memory, .. } = order.config;
        let (speed, wall_s) = match (threads, context, host_memory) {
            (_, _, Some(HostMemory::Pinned)) => (1339.0, 1.4),
            (_, Some(Contexts::Private), _) => (565.0, 3.4),
            (_, Some(Contexts::Process), _) => (601.0, 3.4),
            (1, ..) => (190.0, 1.4),
            _ => (179.0, 1.4),
        };
        run.passed(order.config, order.round, speed * (0.04 * noise.normal()).exp());
        let trial = run.trials.last_mut().unwrap();
        (trial.ticket.unchecked, trial.wall_s) = (order.unchecked, wall_s);
    }

    /// It is interrupted once the run has `limit` trials.
    fn search(run: &mut Run, limit: usize, driver: impl FnMut(&mut Run, Order)) -> Option<Verdict> {
        let (info, recorded) = (&run.info.clone(), run.trials.clone());
        let subject = &SpeedSubject { config: config("gpu", 8), group: None };
        let scenario = crate::scenarios::find(DEFAULT_SCENARIO).unwrap();
        let executor = &mut MadeUp { run, driver, limit };
        let runner = Runner::new(recorded, Some(executor));
        Search { info, subject, budget_s: 51.0 }
            .run(controls::orders(info, subject, scenario), runner)
            .ok()
    }

    #[test]
    fn an_interrupted_search_goes_on_and_ends_within_its_budget() {
        for seed in 0..20 {
            let (run, noise) = (&mut Run::made_up("run"), &mut Noise(seed));
            assert_eq!(search(run, 13, |run, order| h100(noise, run, order)), None);
            let verdict = search(run, 100, |run, order| h100(noise, run, order)).unwrap();
            assert_eq!(verdict.limit, Limit::Context);
            assert_eq!(verdict.cures, [Control::Pinned, Control::ContextEach]);
            assert!(run.trials.iter().map(|trial| trial.wall_s).sum::<f64>() < 55.0);
        }
    }

    #[test]
    fn nothing_runs_after_a_trial_that_froze_the_machine() {
        let run = &mut Run::made_up("run");
        let driver = |run: &mut Run, order: Order| match order.config.context {
            Some(Contexts::Private) => _ = run.ended(order.config, 1, Status::Lost),
            _ => h100(&mut Noise(1), run, order),
        };
        for _ in 0..2 {
            assert_eq!(search(run, 100, driver).unwrap().limit, Limit::Unknown);
            assert_eq!(run.trials.last().unwrap().outcome.status, Status::Lost);
        }
    }
}

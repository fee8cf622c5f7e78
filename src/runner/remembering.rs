//! The runner that a search calls. It hands back a recorded trial before it runs a new one, so a
//! search resumes by starting again.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;

use crate::model::{Config, Edits, ScenarioFile, Status, Ticket, Trial};
use crate::plan::Order;

/// Why a search cannot go on.
#[derive(Debug)]
pub enum Stop {
    /// The user interrupted it, or it needs a new trial and the runner has no executor.
    Unfinished,
    /// A trial failed in a way that forbids further ones.
    AfterFailure,
    Error(anyhow::Error),
}

/// What the progress bar shows during a trial.
#[derive(Clone, Debug, Default)]
pub struct Outlook {
    /// What the trial is for, if its config does not say.
    pub activity: Option<String>,
    /// About how many trials are still to come.
    pub remaining: usize,
}

/// Runs new trials.
pub trait Executor {
    /// `None` if the user interrupted it.
    fn execute(&mut self, order: Order, outlook: Outlook) -> Result<Option<Trial>>;
}

/// Trials are repeats of each other if they agree in all of this.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    config: Config,
    cycles: Option<u64>,
    unchecked: bool,
    file: Option<ScenarioFile>,
    edits: Option<Edits>,
}

impl Key {
    fn of(order: &Order) -> Self {
        let Order { config, cycles, unchecked, file, edits, .. } = order.clone();
        Self { config, cycles, unchecked, file, edits }
    }
}

#[derive(Default)]
struct Repeats {
    handed_back: u32,
    /// Recorded, and not yet asked for. The oldest is first.
    unused: VecDeque<Trial>,
}

pub struct Runner<'a> {
    repeats: BTreeMap<Key, Repeats>,
    executor: Option<&'a mut dyn Executor>,
}

impl<'a> Runner<'a> {
    /// Without an executor it has only the `recorded` trials to give.
    pub fn new(recorded: Vec<Trial>, executor: Option<&'a mut dyn Executor>) -> Self {
        let mut repeats: BTreeMap<Key, Repeats> = BTreeMap::new();
        for trial in recorded.into_iter().filter(|it| it.outcome.status != Status::Interrupted) {
            let Ticket { config, cycles, unchecked, file, edits, .. } = trial.ticket.clone();
            let key = Key { config, cycles, unchecked, file, edits };
            repeats.entry(key).or_default().unused.push_back(trial);
        }
        Self { repeats, executor }
    }

    /// Whether [`Self::run`] would give a recorded trial.
    pub fn remembers(&self, order: &Order) -> bool {
        self.repeats.get(&Key::of(order)).is_some_and(|repeats| !repeats.unused.is_empty())
    }

    /// Gives all recorded trials that have not been asked for, the oldest first.
    pub fn take_unused(&mut self) -> Vec<Trial> {
        let mut trials = Vec::new();
        for repeats in self.repeats.values_mut() {
            repeats.handed_back += repeats.unused.len() as u32;
            trials.extend(repeats.unused.drain(..));
        }
        trials.sort_by_key(|trial| trial.ticket.id);
        trials
    }

    /// Gives one more trial of the order, and sets its round. No trial is given twice.
    pub fn run(&mut self, order: Order, outlook: Outlook) -> Result<Trial, Stop> {
        let repeats = self.repeats.entry(Key::of(&order)).or_default();
        let round = repeats.handed_back + 1;
        let trial = match (repeats.unused.pop_front(), &mut self.executor) {
            (Some(recorded), _) => Some(recorded),
            (None, Some(executor)) => {
                executor.execute(Order { round, ..order }, outlook).map_err(Stop::Error)?
            }
            (None, None) => None,
        };
        trial.inspect(|_| repeats.handed_back = round).ok_or(Stop::Unfinished)
    }
}

/// An executor for unit tests. Its driver adds a made-up trial to the run for each order.
#[cfg(test)]
pub struct MadeUp<'a, Driver> {
    pub run: &'a mut crate::model::Run,
    pub driver: Driver,
    /// It is interrupted once the run has this many trials.
    pub limit: usize,
}

#[cfg(test)]
impl<Driver: FnMut(&mut crate::model::Run, Order)> Executor for MadeUp<'_, Driver> {
    fn execute(&mut self, order: Order, _: Outlook) -> Result<Option<Trial>> {
        if self.run.trials.len() >= self.limit {
            return Ok(None);
        }
        (self.driver)(self.run, order);
        Ok(self.run.trials.last().cloned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Run;
    use crate::model::made_up::config;

    #[test]
    fn recorded_trials_come_back_once_each_and_in_any_order_before_new_ones_run() {
        let mut run = Run::made_up("r");
        run.ended(config("a", 1), 1, Status::Pass);
        run.ended(config("a", 2), 1, Status::Crash);
        run.ended(config("a", 1), 1, Status::Pass).ticket.cycles = Some(5);
        run.ended(config("a", 2), 2, Status::Interrupted);
        let recorded = run.trials.clone();
        let ask = |runner: &mut Runner, threads, cycles| {
            let order = Order { config: config("a", threads), cycles, ..Order::default() };
            match runner.run(order, Outlook::default()) {
                Ok(Trial { ticket, .. }) => Some((ticket.id, ticket.round)),
                Err(Stop::Unfinished) => None,
                Err(stop) => panic!("{stop:?}"),
            }
        };

        let reading = &mut Runner::new(recorded.clone(), None);
        assert_eq!([ask(reading, 1, None), ask(reading, 1, None)], [Some((1, 1)), None]);

        let driver = |run: &mut Run, order: Order| {
            run.ended(order.config, order.round, Status::Pass);
        };
        let mut executor = MadeUp { run: &mut run, driver, limit: 6 };
        let runner = &mut Runner::new(recorded, Some(&mut executor));
        let asked = [(2, None), (1, Some(5)), (2, None), (1, None), (1, None), (1, None)];
        let given = asked.map(|(threads, cycles)| ask(runner, threads, cycles));
        assert_eq!(
            given,
            [Some((2, 1)), Some((3, 1)), Some((5, 2)), Some((1, 1)), Some((6, 2)), None]
        );
    }
}

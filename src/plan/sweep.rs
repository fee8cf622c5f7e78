//! The order of a sweep's trials: round by round, up each series, then into the gap below a failure.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::{Order, Planner};
use crate::model::units::count;
use crate::model::{AfterFailure, Config, Plan, Purpose, SeriesGroup, Status, Trial};

/// How many more times a check tries a first failure, to tell a rare one from a sure one.
const CONFIRMATIONS: u32 = 4;

/// The latest status at each thread count of one series in one round.
type Statuses = BTreeMap<u32, Status>;

pub struct Sweep {
    plan: Plan,
    /// The plan's groups, in stretches whose trials take turns.
    stretches: Vec<Range<usize>>,
    retry_lost: bool,
    seen: HashMap<(u32, Config), Statuses>,
    /// The round and thread count at which a series took the machine down.
    lost: BTreeMap<Config, (u32, u32)>,
    failed: bool,
    /// All trials before this place are done.
    round: u32,
    stretch: usize,
    slot: usize,
    passed_slots: usize,
}

impl Sweep {
    pub fn new(plan: &Plan, retry_lost: bool) -> Self {
        let (seen, lost) = Default::default();
        Self {
            plan: plan.clone(),
            stretches: stretches(plan),
            retry_lost,
            seen,
            lost,
            failed: false,
            round: 1,
            stretch: 0,
            slot: 0,
            passed_slots: 0,
        }
    }

    fn statuses(&self, round: u32, series: &Config) -> &Statuses {
        static NONE: Statuses = Statuses::new();
        self.seen.get(&(round, series.clone())).unwrap_or(&NONE)
    }

    fn first_failure(&self, series: &Config) -> Option<(u32, Status)> {
        let mut statuses = self.statuses(self.round, series).iter();
        statuses
            .find(|(_, status)| status.is_failure())
            .map(|(&threads, &status)| (threads, status))
    }

    /// The series and thread count at the current slot. Modes take turns in shuffled order, and
    /// within each the targets.
    fn planned<'a>(&self, groups: &'a [SeriesGroup]) -> Option<(&'a Config, u32)> {
        let width: usize = groups.iter().map(|group| group.series.len()).sum();
        let (step, turn) = (self.slot.checked_div(width)?, self.slot % width);
        let threads = *groups[0].thread_counts.get(step)?;
        let place = u64::from(self.round) << 40 | (self.stretch as u64) << 20 | step as u64;
        let seed = self.plan.settings.seed.rotate_left(52) ^ place;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut modes: Vec<Vec<&Config>> =
            groups.iter().map(|group| group.series.iter().collect()).collect();
        modes.iter_mut().for_each(|targets| targets.shuffle(&mut random));
        modes.shuffle(&mut random);
        Some((modes.concat()[turn], threads))
    }

    fn skip_reason(&self, series: &Config, threads: u32) -> Option<String> {
        let at = |threads: u32| count(threads.into(), "thread");
        if let Some(&(_, lost)) = self.lost.get(series).filter(|(_, lost)| threads >= *lost) {
            return Some(format!("the machine went down at {}", at(lost)));
        }
        let (failed, _) = self.first_failure(series)?;
        (self.plan.after_failure == AfterFailure::SkipSeries)
            .then(|| format!("the series failed at {}; --keep-going runs the rest", at(failed)))
    }

    /// The next trial that narrows or confirms the series' first failure.
    fn follow_up(&self, series: &Config) -> Option<Order> {
        // Searching around a count that froze the machine would freeze it again.
        let (failing, status) =
            self.first_failure(series).filter(|_| !self.lost.contains_key(series))?;
        let below = self.statuses(self.round, series).range(..failing).next_back();
        if let Some((&passing, Status::Pass)) = below
            && failing - passing > 1
        {
            return Some(order(self.round, series, passing.midpoint(failing)));
        }
        let quick = !matches!(status, Status::Hang | Status::Leak);
        let confirms =
            self.plan.purpose == Purpose::Check && self.round == self.plan.rounds && quick;
        let mut extra_rounds = (self.round + 1..=self.round + CONFIRMATIONS).filter(|_| confirms);
        let round = extra_rounds.find(|&round| self.statuses(round, series).is_empty())?;
        Some(order(round, series, failing))
    }
}

/// The modes of one scenario and size take turns, where rounds will give a verdict on them.
fn stretches(plan: &Plan) -> Vec<Range<usize>> {
    fn work(group: &SeriesGroup) -> impl PartialEq {
        let first = group.series.first();
        (first.map(|series| (&series.scenario, series.mem_bytes)), &group.thread_counts)
    }
    let compared = plan.purpose == Purpose::Sweep && plan.rounds > 1;
    let mut end = 0;
    let place = |groups: &[SeriesGroup]| {
        end += groups.len();
        end - groups.len()..end
    };
    plan.groups.chunk_by(|a, b| compared && work(a) == work(b)).map(place).collect()
}

fn order(round: u32, series: &Config, threads: u32) -> Order {
    Order { round, config: series.with_threads(threads), ..Order::default() }
}

impl Planner for Sweep {
    fn next(&mut self) -> Option<Order> {
        if let Some((series, &(round, threads))) =
            self.lost.first_key_value().filter(|_| self.retry_lost)
        {
            return Some(order(round, series, threads));
        }
        if self.failed && self.plan.after_failure == AfterFailure::StopRun {
            return None;
        }
        while self.round <= self.plan.rounds {
            let Some(stretch) = self.stretches.get(self.stretch) else {
                (self.round, self.stretch) = (self.round + 1, 0);
                continue;
            };
            let groups = &self.plan.groups[stretch.clone()];
            if let Some((series, threads)) = self.planned(groups) {
                if !self.statuses(self.round, series).contains_key(&threads) {
                    let skip = self.skip_reason(series, threads);
                    return Some(Order { skip, ..order(self.round, series, threads) });
                }
                self.slot += 1;
                self.passed_slots += 1;
            } else if let Some(order) = groups
                .iter()
                .flat_map(|group| &group.series)
                .find_map(|series| self.follow_up(series))
            {
                return Some(order);
            } else {
                (self.stretch, self.slot) = (self.stretch + 1, 0);
            }
        }
        None
    }

    fn observe(&mut self, Trial { ticket, outcome, .. }: &Trial) {
        let (series, place) = (ticket.config.series(), (ticket.round, ticket.config.threads));
        if outcome.status == Status::Lost {
            self.lost.insert(series.clone(), place);
        } else if self.lost.get(&series) == Some(&place) {
            self.lost.remove(&series);
        }
        self.failed |= outcome.status.is_failure();
        self.seen.entry((ticket.round, series)).or_default().insert(place.1, outcome.status);
    }

    fn remaining(&self) -> usize {
        self.plan.trials().saturating_sub(self.passed_slots).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Sharing, Ticket};

    fn plan(targets: &[&str], thread_counts: &[u32], rounds: u32) -> Plan {
        let series =
            targets.iter().map(|&t| Config { target: t.into(), ..Config::default() }).collect();
        let groups = vec![SeriesGroup { series, thread_counts: thread_counts.to_vec() }];
        Plan { groups, rounds, ..Plan::default() }
    }

    /// Goes on from `trials` against a made-up driver, until there are `limit` of them.
    fn run(
        mut sweep: Sweep,
        mut trials: Vec<Trial>,
        limit: usize,
        driver: impl Fn(u32) -> Status,
    ) -> Vec<Trial> {
        trials.iter().for_each(|trial| sweep.observe(trial));
        while let Some(Order { round, config, skip, .. }) =
            sweep.next().filter(|_| trials.len() < limit)
        {
            let status = if skip.is_some() { Status::Skipped } else { driver(config.threads) };
            let ticket = Ticket { round, config, ..Ticket::default() };
            sweep.observe(trials.push_mut(Trial::unmeasured(ticket, status, "")));
        }
        trials
    }

    fn counts_run(plan: &Plan, from: u32, status: Status) -> Vec<u32> {
        let driver = |threads| if threads >= from { status } else { Status::Pass };
        let trials = run(Sweep::new(plan, false), Vec::new(), 999, driver);
        let ran = trials.iter().filter(|trial| trial.outcome.status != Status::Skipped);
        ran.map(|trial| trial.ticket.config.threads).collect()
    }

    #[test]
    fn a_gap_is_bisected_and_the_rest_skipped() {
        let mut plan = plan(&["a"], &[8, 16, 32, 64], 1);
        assert_eq!(counts_run(&plan, 28, Status::Crash), [8, 16, 32, 24, 28, 26, 27]);
        assert_eq!(counts_run(&plan, 1, Status::Crash), [8], "no gap lies below the first count");
        plan.after_failure = AfterFailure::KeepGoing;
        assert_eq!(counts_run(&plan, 32, Status::Hang), [8, 16, 32, 64, 24, 28, 30, 31]);
        plan.after_failure = AfterFailure::StopRun;
        assert_eq!(counts_run(&plan, 28, Status::Crash), [8, 16, 32]);
    }

    #[test]
    fn a_check_confirms_a_failure_unless_that_is_slow() {
        let plan = Plan { purpose: Purpose::Check, ..plan(&["a"], &[1, 2, 4], 1) };
        assert_eq!(counts_run(&plan, 2, Status::Crash), [1, 2, 2, 2, 2, 2]);
        assert_eq!(counts_run(&plan, 2, Status::Hang), [1, 2]);
    }

    #[test]
    fn what_froze_the_machine_runs_again_only_when_asked() {
        let plan = Plan { after_failure: AfterFailure::KeepGoing, ..plan(&["a"], &[1, 8, 16], 2) };
        assert_eq!(counts_run(&plan, 8, Status::Lost), [1, 8, 1]);
        let frozen = run(Sweep::new(&plan, false), Vec::new(), 2, |n| {
            if n == 8 { Status::Lost } else { Status::Pass }
        });
        let retried = run(Sweep::new(&plan, true), frozen, 99, |_| Status::Pass);
        let counts: Vec<_> = retried.iter().map(|trial| trial.ticket.config.threads).collect();
        assert_eq!(counts, [1, 8, 8, 16, 1, 8, 16]);
    }

    #[test]
    fn targets_run_next_to_each_other_in_shuffled_order() {
        let trials =
            run(Sweep::new(&plan(&["a", "b"], &[1, 2], 50), false), Vec::new(), 999, |_| {
                Status::Pass
            });
        let pairs: Vec<_> =
            trials.chunks(2).map(|p| (&p[0].ticket.config, &p[1].ticket.config)).collect();
        assert!(pairs.iter().all(|(x, y)| x.threads == y.threads && x.target != y.target));
        assert!((30..=70).contains(&pairs.iter().filter(|(first, _)| first.target == "a").count()));
    }

    #[test]
    fn modes_take_turns_too() {
        let mut plan = plan(&["a", "b"], &[1, 2], 50);
        plan.groups.push(plan.groups[0].clone());
        for (group, queue) in plan.groups.iter_mut().zip([Sharing::Private, Sharing::Shared]) {
            group.series.iter_mut().for_each(|series| series.queue = Some(queue));
        }
        let trials = run(Sweep::new(&plan, false), Vec::new(), 999, |_| Status::Pass);
        let configs: Vec<_> = trials.iter().map(|trial| &trial.ticket.config).collect();
        assert_eq!(configs.len(), 400);
        assert!(configs.chunks(2).all(|c| c[0].queue == c[1].queue && c[0].target != c[1].target));
        assert!(
            configs.chunks(4).all(|c| c[0].threads == c[3].threads && c[0].queue != c[3].queue)
        );
        let private_first = configs.chunks(4).filter(|c| c[0].queue == Some(Sharing::Private));
        assert!((30..=70).contains(&private_first.count()));
    }

    proptest::proptest! {
        #![proptest_config(crate::model::made_up::seeded())]

        #[test]
        fn a_resumed_sweep_is_the_same_sweep(stop in 0..60usize, from in 1..70u32) {
            let plan = plan(&["a", "b"], &[1, 2, 4, 8, 16, 32, 64], 2);
            let driver = |threads| if threads >= from { Status::Crash } else { Status::Pass };
            let go = |trials, limit| run(Sweep::new(&plan, false), trials, limit, driver);
            assert_eq!(go(go(Vec::new(), stop), 999), go(Vec::new(), 999));
        }
    }
}

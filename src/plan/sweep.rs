//! The order of a sweep's trials: round by round, up each series, then into the gap below a failure.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::Order;
use crate::model::units::count;
use crate::model::{
    AfterFailure, Config, Perturb, Plan, Purpose, Run, SeriesGroup, Status, Ticket, Trial,
};

/// How many more times a check tries a first failure, to tell a rare one from a sure one.
const CONFIRMATIONS: u32 = 4;
/// Enough that another thread is ready whenever one sleeps.
const DELAYED_THREADS: u32 = 4;

/// The latest status at each thread count of one series in one round.
type Statuses = BTreeMap<u32, Seen>;

#[derive(Clone, Copy)]
struct Seen {
    status: Status,
    /// A failure that `--expect` does not list.
    is_new: bool,
}

impl Seen {
    /// A known leak or limit harms no later trial, and must not hide what more threads find.
    fn stops_series(self) -> bool {
        self.is_new || !matches!(self.status, Status::Leak | Status::Exhausted)
    }
}

pub struct Sweep {
    plan: Plan,
    /// The plan's groups, in stretches whose trials take turns.
    stretches: Vec<Range<usize>>,
    retry_lost: bool,
    seen: HashMap<(u32, Config), Statuses>,
    /// The round and thread count at which a series took the machine down.
    lost: BTreeMap<Config, (u32, u32)>,
    has_new_failure: bool,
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
            has_new_failure: false,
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

    /// The lowest failure in this round among those that `count`.
    fn first_failure(&self, series: &Config, count: fn(Seen) -> bool) -> Option<(u32, Status)> {
        let mut statuses = self.statuses(self.round, series).iter();
        let (&threads, seen) =
            statuses.find(|(_, seen)| seen.status.is_failure() && count(**seen))?;
        Some((threads, seen.status))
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
        if let Some(entry) = self.plan.barring(series) {
            let note = entry.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
            return Some(format!("the known failures say not to run it{note}"));
        }
        let (failed, _) = self.first_failure(series, Seen::stops_series)?;
        (self.plan.after_failure != AfterFailure::KeepGoing)
            .then(|| format!("the series failed at {}; --keep-going runs the rest", at(failed)))
    }

    /// A check's delays are for what has not failed without them.
    fn is_needless(&self, series: &Config) -> bool {
        let undelayed = || series.with_perturb(Perturb::Heap);
        self.plan.purpose == Purpose::Check
            && series.perturb == Perturb::All
            && self.first_failure(&undelayed(), Seen::stops_series).is_some()
    }

    /// The next trial that narrows or confirms the series' first new failure.
    fn follow_up(&self, series: &Config) -> Option<Order> {
        // Searching around a count that froze the machine would freeze it again.
        if self.lost.contains_key(series) {
            return None;
        }
        let (failing, status) = self.first_failure(series, |seen| seen.is_new)?;
        // Each step would cost a whole timeout, and a check is to be short.
        if self.plan.purpose == Purpose::Check && status == Status::Hang {
            return None;
        }
        let below = self.statuses(self.round, series).range(..failing).next_back();
        if let Some((&passing, Seen { status: Status::Pass, .. })) = below
            && failing - passing > 1
        {
            return Some(order(self.round, series, passing.midpoint(failing)));
        }
        let quick = !matches!(status, Status::Hang | Status::Leak);
        let confirms =
            self.plan.purpose.confirms_failures() && self.round == self.plan.rounds && quick;
        if !confirms {
            return None;
        }
        let mut extra_rounds = self.round + 1..=self.round + CONFIRMATIONS;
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
    let compared = plan.purpose.measures_speed() && plan.rounds > 1;
    let mut end = 0;
    let place = |groups: &[SeriesGroup]| {
        end += groups.len();
        end - groups.len()..end
    };
    plan.groups.chunk_by(|a, b| compared && work(a) == work(b)).map(place).collect()
}

/// Follows each group with one more trial of each of its series, with delays at the driver's locks.
/// One that aims at a narrow race gets a trial at every count, since one core rarely shows it without.
pub fn add_delayed_trials(plan: &mut Plan, aims_at_race: impl Fn(&Config) -> bool) {
    let with_delayed = |group: SeriesGroup| {
        let counts = &group.thread_counts;
        let usual = counts.iter().find(|&&count| count >= DELAYED_THREADS).or(counts.last());
        let is_racy = group.series.iter().any(&aims_at_race);
        let is_wanted = |count: &&u32| Some(*count) == usual || is_racy && **count > 1;
        let thread_counts = counts.iter().filter(is_wanted).copied().collect();
        let series = group.series.iter().map(|series| series.with_perturb(Perturb::All)).collect();
        [group, SeriesGroup { series, thread_counts }]
    };
    plan.groups = std::mem::take(&mut plan.groups).into_iter().flat_map(with_delayed).collect();
}

/// How many trials `resume` would add at least. None, for a run that came to its end.
pub fn missing_trials(run: &Run) -> u64 {
    let mut sweep = Sweep::new(&run.info.plan, false);
    let finished = run.trials.iter().filter(|trial| trial.outcome.status != Status::Interrupted);
    finished.for_each(|trial| sweep.observe(trial));
    let mut missing = 0;
    while let Some(Order { round, config, .. }) = sweep.next_order() {
        // The outcome that leads to no further trial.
        let ticket = Ticket { round, config, ..Ticket::default() };
        sweep.observe(&Trial::unmeasured(ticket, Status::Skipped, ""));
        missing += 1;
    }
    missing
}

fn order(round: u32, series: &Config, threads: u32) -> Order {
    Order { round, config: series.with_threads(threads), ..Order::default() }
}

/// It resumes by observing the recorded trials again, so it must decide by nothing else.
impl Sweep {
    /// `None` when the work is done.
    pub fn next_order(&mut self) -> Option<Order> {
        if self.retry_lost
            && let Some((series, &(round, threads))) = self.lost.first_key_value()
        {
            return Some(order(round, series, threads));
        }
        if self.has_new_failure && self.plan.after_failure == AfterFailure::StopRun {
            return None;
        }
        while self.round <= self.plan.rounds {
            let Some(stretch) = self.stretches.get(self.stretch) else {
                (self.round, self.stretch) = (self.round + 1, 0);
                continue;
            };
            let groups = &self.plan.groups[stretch.clone()];
            if let Some((series, threads)) = self.planned(groups) {
                if !self.statuses(self.round, series).contains_key(&threads)
                    && !self.is_needless(series)
                {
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

    /// Never gets an interrupted trial.
    pub fn observe(&mut self, trial: &Trial) {
        let Trial { ticket, outcome, .. } = trial;
        let (series, place) = (ticket.config.series(), (ticket.round, ticket.config.threads));
        if outcome.status == Status::Lost {
            self.lost.insert(series.clone(), place);
        } else if self.lost.get(&series) == Some(&place) {
            self.lost.remove(&series);
        }
        let seen = Seen { status: outcome.status, is_new: self.plan.is_new_failure(trial) };
        self.has_new_failure |= seen.is_new;
        self.seen.entry((ticket.round, series)).or_default().insert(place.1, seen);
    }

    /// About how many trials are still to come.
    pub fn remaining(&self) -> usize {
        self.plan.trials().saturating_sub(self.passed_slots).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{FailureKind, KnownFailure, Sharing};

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
            sweep.next_order().filter(|_| trials.len() < limit)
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
        let plan = Plan { purpose: crate::model::Purpose::Check, ..plan(&["a"], &[1, 2, 4], 1) };
        assert_eq!(counts_run(&plan, 2, Status::Crash), [1, 2, 2, 2, 2, 2]);
        assert_eq!(counts_run(&plan, 2, Status::Hang), [1, 2]);
    }

    #[test]
    fn a_check_bisects_the_gap_below_any_failure_but_a_hang() {
        let plan = Plan { purpose: Purpose::Check, ..plan(&["a"], &[4, 16], 1) };
        assert_eq!(counts_run(&plan, 7, Status::Leak), [4, 16, 10, 7, 5, 6]);
        assert_eq!(counts_run(&plan, 7, Status::Hang), [4, 16]);
    }

    #[test]
    fn a_check_adds_delays_to_a_series_only_if_it_has_not_failed() {
        let mut plan = Plan { purpose: Purpose::Check, ..plan(&["a"], &[1, 4, 16], 1) };
        plan.groups[0].series[0].perturb = Perturb::Heap;
        let mut racy = plan.clone();
        add_delayed_trials(&mut racy, |_| true);
        assert_eq!(counts_run(&racy, 99, Status::Hang), [1, 4, 16, 4, 16]);
        add_delayed_trials(&mut plan, |_| false);
        assert_eq!(counts_run(&plan, 99, Status::Hang), [1, 4, 16, 4]);
        assert_eq!(counts_run(&plan, 1, Status::Hang), [1]);
    }

    #[test]
    fn a_known_failure_is_not_looked_into_and_a_known_leak_hides_nothing() {
        let counts = |kind, may_run, after_failure, statuses: [Status; 2]| {
            let entry = KnownFailure { run: may_run, ..KnownFailure::new("", kind) };
            let (purpose, known_failures) = (crate::model::Purpose::Check, Some(vec![entry]));
            let plan = plan(&["a"], &[1, 4, 16, 64], 1);
            let plan = Plan { purpose, after_failure, known_failures, ..plan };
            let driver = |threads| statuses[usize::from(threads >= 16)];
            let mut trials = run(Sweep::new(&plan, false), Vec::new(), 99, driver);
            trials.retain(|trial| trial.outcome.status != Status::Skipped);
            trials.iter().map(|trial| trial.ticket.config.threads).collect::<Vec<_>>()
        };
        let (race, leak) = (FailureKind::Race, FailureKind::Leak);
        for after in [AfterFailure::SkipSeries, AfterFailure::StopRun] {
            assert_eq!(counts(race, true, after, [Status::Pass, Status::Crash]), [1, 4, 16]);
            assert_eq!(counts(leak, true, after, [Status::Leak, Status::Hang]), [1, 4, 16]);
            assert_eq!(counts(race, false, after, [Status::Pass; 2]), [0; 0]);
        }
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
    fn a_run_lacks_what_its_plan_and_its_failures_call_for() {
        let missing = |plan: &Plan, stop| {
            let driver = |threads| if threads >= 4 { Status::Crash } else { Status::Pass };
            let mut stopped = Run::made_up("r");
            stopped.info.plan = plan.clone();
            stopped.trials = run(Sweep::new(plan, false), Vec::new(), stop, driver);
            missing_trials(&stopped)
        };
        let mut plan = plan(&["a"], &[1, 2, 4, 8], 1);
        // The fifth is the one at 3 threads.
        assert_eq!([0, 2, 3, 4, 5].map(|stop| missing(&plan, stop)), [4, 2, 2, 1, 0]);
        plan.after_failure = AfterFailure::StopRun;
        assert_eq!(missing(&plan, 3), 0);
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

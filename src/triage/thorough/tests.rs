//! The thorough triage against made-up drivers.

use proptest::prelude::*;

use super::*;
use crate::analysis::rate::Rate;
use crate::model::made_up::{self, Noise};
use crate::model::units::{KIB, MIB};
use crate::model::{Config, JobGroup, Legality, Matmul, Measures, Outcome, Run, Status, Ticket};
use crate::plan::Order;
use crate::runner::MadeUp;
use crate::triage::Groups;
use crate::triage::diagnosis::{Diagnosis, Effect, Tested, smallest_failure};
use crate::triage::follows::{Follows, SMALLEST_BYTES};
use crate::triage::history::{Load, Probe};
use crate::triage::reduce::made_up::{Letters, crash_in, letters};

const LONGEST_TRIAL_S: f64 = 30.0;
const AMPLE_S: f64 = 1e6;

fn config(threads: u32, bytes: u64) -> Config {
    Config { mem_bytes: Some(bytes), ..made_up::config("suspect", threads) }
}

fn scope(budget_s: f64) -> Scope {
    let other_targets = vec!["other".to_string()];
    Scope {
        budget_s,
        threaded: true,
        lockable: true,
        loops: true,
        other_targets,
        ..Scope::default()
    }
}

fn total(config: &Config) -> u64 {
    Load::of(config).total_bytes().unwrap()
}

fn crashes_if(condition: bool) -> Status {
    if condition { Status::Crash } else { Status::Pass }
}

fn failure(config: &Config, status: Status) -> Trial {
    Run::made_up("run").ended(config.clone(), 1, status).clone()
}

/// Goes on from the `recorded` trials, and is interrupted once there are `limit`. Gives them all.
fn resume(
    failure: &Trial,
    scope: &Scope,
    recorded: Vec<Trial>,
    limit: usize,
    mut driver: impl FnMut(&Order) -> Outcome,
) -> (Searched, Vec<Trial>) {
    let mut run = Run { trials: recorded.clone(), ..Run::made_up("diagnosis") };
    let driver = |run: &mut Run, order: Order| {
        assert!(run.trials.len() < 20_000, "the search does not end");
        let outcome = driver(&order);
        let Order { round, config, cycles, with_stacks, file, .. } = order;
        let trial = run.ended(config, round, outcome.status);
        trial.ticket = Ticket { cycles, with_stacks, file, ..trial.ticket.clone() };
        trial.wall_s = match outcome.status {
            Status::Hang => LONGEST_TRIAL_S,
            Status::Skipped => 0.0,
            _ => 1.0,
        };
        trial.outcome = outcome;
        trial.measures = Some(Measures { thread_cycles: vec![40], ..Measures::default() });
    };
    let executor = &mut MadeUp { run: &mut run, driver, limit };
    let searched = triage(failure, scope, Runner::new(recorded, Some(executor)));
    (searched, run.trials)
}

/// Runs the search of a crash to its end, and also gives its trials.
fn drive(
    original: &Config,
    scope: Scope,
    mut driver: impl FnMut(&Order) -> Status,
) -> (Searched, Vec<Trial>) {
    let driver = |order: &Order| Outcome::new(driver(order), "");
    resume(&failure(original, Status::Crash), &scope, Vec::new(), usize::MAX, driver)
}

fn diagnosed(original: Config, fails: impl Fn(&Config) -> bool) -> Searched {
    assert!(fails(&original));
    let (search, _) = drive(&original, scope(AMPLE_S), |order| {
        crashes_if(order.config.target == "suspect" && fails(&order.config))
    });
    assert_eq!(search.end, SearchEnd::Complete);
    search
}

#[test]
fn the_least_failing_depth_is_found_and_reproduced() {
    for (original, least) in [(16, 5), (8, 1), (4, 0), (3, 3)] {
        let fails = |config: &Config| config.threads >= 2 && config.depth >= least;
        let search = diagnosed(Config { depth: original, ..config(4, MIB) }, fails);
        let diagnosis = Diagnosis::of(&search.history);
        let subject = diagnosis.subject().config();
        assert_eq!((subject.threads, subject.depth), (2, least));
        let passing = diagnosis.passing_depth.as_ref().map(|tested| tested.config().depth);
        assert_eq!(passing, least.checked_sub(1));
    }
}

/// A driver with no logic to it: every config has a failure rate of its own, and some cannot run.
fn erratic(seed: u64, trend: f64) -> impl FnMut(&Order) -> Status {
    use std::hash::{DefaultHasher, Hash, Hasher};
    let mut luck = Noise(seed);
    move |order| {
        let mut hasher = DefaultHasher::new();
        (seed, &order.config, order.cycles).hash(&mut hasher);
        let mut nature = Noise(hasher.finish());
        let rising = (f64::from(order.config.threads - 1) / 8.0).min(1.0);
        let chance = trend * rising + (1.0 - trend) * (nature.uniform() * 2.0 - 0.7);
        let rare = [Status::Hang, Status::Exhausted, Status::Wrong, Status::Aborted];
        match (nature.uniform(), luck.uniform()) {
            (..0.04, _) => Status::Skipped,
            (_, draw) if draw >= chance => Status::Pass,
            _ => *rare.get((luck.uniform() * 20.0) as usize).unwrap_or(&Status::Crash),
        }
    }
}

/// Counts again, from the bare trials, what the diagnosis says about one probe.
fn recount(trials: &[Trial], tested: &Tested) -> Rate {
    let Probe { config, cycles, .. } = &tested.probe;
    let own = trials.iter().filter(|t| t.ticket.config == *config && t.ticket.cycles == *cycles);
    let count =
        |wanted: fn(Status) -> bool| own.clone().filter(|t| wanted(t.outcome.status)).count();
    let passed = count(|status| status == Status::Pass) as u32;
    assert_eq!(tested.rate.attempts - tested.rate.failed - tested.rate.other, passed);
    assert_eq!(tested.rate.failed, count(|status| status == Status::Crash) as u32);
    tested.rate
}

fn assert_claims_hold(trials: &[Trial], original: &Config, diagnosis: &Diagnosis) {
    let rate = |tested| recount(trials, tested);
    assert_eq!(diagnosis.smallest.is_some(), rate(&diagnosis.original).fails());
    let same_but_load = |trial: &&Trial| {
        let Config { threads, mem_bytes, .. } = *original;
        Config { threads, mem_bytes, ..trial.ticket.config.clone() } == *original
            && trial.ticket.cycles.is_none()
    };
    let is_fault = |t: &&Trial| t.outcome.status == Status::Crash;
    let faults = trials.iter().filter(same_but_load).filter(is_fault);
    let faults: Vec<Load> = faults.map(|trial| Load::of(&trial.ticket.config)).collect();
    let Some(smallest) = &diagnosis.smallest else {
        return assert_eq!((diagnosis.follows, diagnosis.controls.len()), (Follows::Unknown, 0));
    };
    let least = Load::of(smallest.config());
    assert!(rate(smallest).fails() && least.within(Load::of(original)));
    assert!(faults.iter().all(|&fault| fault == least || !fault.within(least)));
    assert!(diagnosis.fewest_cycles.iter().all(|tested| rate(tested).fails()));
    assert!(diagnosis.nearest_passing.iter().all(|tested| rate(tested).always_passes()));
    for control in &diagnosis.controls {
        let base = diagnosis.control_base.as_ref().unwrap();
        assert_eq!(Load::of(control.tested.config()), Load::of(base.config()));
        let (own, unchanged) = (rate(&control.tested), rate(base));
        if control.effect == Effect::Avoids {
            assert!(own.always_passes() && own.attempts >= 2 && unchanged.fails());
            assert!((1.0 - unchanged.share()).powi(own.attempts as i32) < 0.05);
        }
    }
    let passes = trials.iter().filter(same_but_load).filter(|t| t.outcome.status == Status::Pass);
    let mut passes = passes.map(|trial| Load::of(&trial.ticket.config));
    match diagnosis.follows {
        Follows::Threads => assert!(passes.any(|p| faults.iter().all(|f| p.threads < f.threads))),
        Follows::Mem => assert!(passes.any(|p| faults.iter().all(|f| p.mem_bytes < f.mem_bytes))),
        Follows::TotalMemory => {
            assert!(faults.iter().all(|fault| fault.total_bytes() >= diagnosis.total_bytes));
            assert!(faults.iter().any(|fault| fault.threads != least.threads));
        }
        Follows::Always => assert!(least.within(Load::of(&config(1, SMALLEST_BYTES)))),
        Follows::Unknown => {}
    }
}

fn sizes() -> impl Strategy<Value = u64> {
    prop::sample::select(vec![16 * KIB, 64 * KIB, MIB, 5 * MIB, 20 * MIB])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..made_up::seeded() })]

    #[test]
    fn any_driver_is_left_within_budget_and_with_only_true_claims(
        seed: u64, trend in 0.0..=1.0, threads in 1..40u32, bytes in sizes(), budget_s in 0.0..500.0,
    ) {
        let original = config(threads, bytes);
        let (search, trials) = drive(&original, scope(budget_s), erratic(seed, trend));
        let before_last: f64 = trials.iter().rev().skip(1).map(|trial| trial.wall_s).sum();
        assert!(before_last <= budget_s && search.history.spent_s() <= budget_s + LONGEST_TRIAL_S);
        assert_claims_hold(&trials, &original, &Diagnosis::of(&search.history));
    }

    #[test]
    fn a_resumed_search_goes_the_same_way(seed: u64, trend in 0.0..=1.0, cut in 0.0..1.0) {
        let (_, trials) = drive(&config(12, MIB), scope(150.0), erratic(seed, trend));
        let (done, rest) = trials.split_at((trials.len() as f64 * cut) as usize);
        let interrupted = Trial { outcome: Outcome::new(Status::Interrupted, ""), ..rest[0].clone() };
        let (recorded, mut next) = ([done, &[interrupted]].concat(), None);
        let failure = &failure(&config(12, MIB), Status::Crash);
        resume(failure, &scope(150.0), recorded, done.len() + 2, |order| {
            next = Some(order.clone());
            rest[0].outcome.clone()
        });
        let Ticket { round, config, cycles, with_stacks, .. } = rest[0].ticket.clone();
        assert_eq!(next, Some(Order { round, config, cycles, with_stacks, ..Order::default() }));
    }

    #[test]
    fn a_thread_limit_is_found_exactly(limit in 2..40u32, above in 0..30u32, bytes in sizes()) {
        let search = diagnosed(config(limit + above, bytes), |c| c.threads >= limit && !c.global_lock);
        let diagnosis = Diagnosis::of(&search.history);
        assert_eq!(diagnosis.follows, Follows::Threads);
        assert_eq!(diagnosis.subject().config(), &config(limit, SMALLEST_BYTES));
        assert_eq!(diagnosis.nearest_passing[0].config().threads, limit - 1);
        let workarounds: Vec<_> = diagnosis.workarounds().map(|w| w.tested.config()).collect();
        assert!(matches!(workarounds[..], [other, lock] if other.target == "other" && lock.global_lock));
    }

    #[test]
    fn a_size_limit_is_found_within_an_eighth(limit in 17 * KIB..20 * MIB, threads in 1..40u32) {
        let search = diagnosed(config(threads, 20 * MIB), |c| c.mem_bytes >= Some(limit));
        let diagnosis = Diagnosis::of(&search.history);
        let smallest = diagnosis.subject().config();
        assert_eq!((diagnosis.follows, smallest.threads), (Follows::Mem, 1));
        assert!(total(smallest) <= limit + limit / 8 + 2 * KIB);
    }

    #[test]
    fn a_total_is_found_from_one_size(threads in 1..40u32, bytes in sizes(), part in 0.3..1.0) {
        let limit = ((u64::from(threads) * bytes) as f64 * part) as u64 + 1;
        prop_assume!(limit > SMALLEST_BYTES);
        let search = diagnosed(config(threads, bytes), |config| total(config) >= limit);
        let diagnosis = Diagnosis::of(&search.history);
        assert_eq!(diagnosis.follows, Follows::TotalMemory);
        assert!((limit..=limit + limit / 7).contains(&diagnosis.total_bytes.unwrap()));
    }

    #[test]
    fn what_froze_the_machine_is_never_ordered(seed: u64, threads in 1..20u32, bytes in sizes()) {
        let lost = config(threads, bytes);
        let scope = Scope { lost: vec![lost.clone()], ..scope(200.0) };
        for trial in drive(&config(8, MIB), scope, erratic(seed, 0.5)).1 {
            let Config { target, threads, mem_bytes, .. } = trial.ticket.config;
            assert!(target != lost.target || threads < lost.threads || mem_bytes < lost.mem_bytes);
        }
    }
}

#[test]
fn the_founding_report_follows_total_memory() {
    let search = diagnosed(config(8, 20 * MIB), |config| {
        let charged = total(config) + u64::from(config.threads) * 256 * KIB;
        charged > 142 * MIB && config.kernel != Some(Matmul::None)
    });
    let diagnosis = Diagnosis::of(&search.history);
    assert_eq!((diagnosis.follows, diagnosis.total_bytes), (Follows::TotalMemory, Some(140 * MIB)));
    let onsets: Vec<String> = diagnosis.onsets.iter().map(|(at, _)| at.config().load()).collect();
    let expected = ["1 thread x 144", "8 threads x 18", "14 threads x 10", "28 threads x 5"];
    assert_eq!(onsets, expected.map(|load| format!("{load} MiB")));
}

#[test]
fn no_load_or_two_conditions_are_not_called_a_limit() {
    let follows = |fails: fn(&Config) -> bool| {
        Diagnosis::of(&diagnosed(config(8, 20 * MIB), fails).history).follows
    };
    assert_eq!(follows(|_| true), Follows::Always);
    assert_eq!(follows(|c| c.threads >= 4 && c.mem_bytes >= Some(MIB)), Follows::Unknown);
}

#[test]
fn luck_is_seldom_taken_for_a_workaround() {
    let fooled = (0..200).filter(|&seed| {
        let mut luck = Noise(seed);
        let (search, _) = drive(&config(4, SMALLEST_BYTES), scope(1000.0), |order| {
            crashes_if(order.config.threads > 1 && luck.uniform() < 0.3)
        });
        let diagnosis = Diagnosis::of(&search.history);
        assert_eq!(diagnosis.subject().config().threads, 2);
        diagnosis.workarounds().count() > 0
    });
    // Nine controls, each left with one chance in a thousand, make about two of these searches.
    let fooled = fooled.count();
    assert!(fooled <= 5, "{fooled}");
}

#[test]
fn a_failure_that_never_returns_gets_every_attempt() {
    let (search, _) = drive(&config(8, MIB), scope(AMPLE_S), |_| Status::Pass);
    let diagnosis = Diagnosis::of(&search.history);
    assert_eq!(diagnosis.original.rate, Rate { failed: 0, attempts: 200, other: 0 });
    assert!(diagnosis.smallest.is_none());
}

#[test]
fn cycles_shrink_and_another_fault_is_kept_apart() {
    let (search, _) = drive(&config(8, MIB), scope(AMPLE_S), |order| match order.config.threads {
        _ if order.cycles.is_some_and(|cycles| cycles < 10) => Status::Pass,
        1 => Status::Pass,
        2..6 => Status::Wrong,
        _ => Status::Crash,
    });
    let diagnosis = Diagnosis::of(&search.history);
    assert_eq!(diagnosis.subject().probe, Probe { cycles: Some(16), ..config(6, 16 * KIB).into() });
    let statuses =
        |groups: &[Vec<&Trial>]| Vec::from_iter(groups.iter().map(|group| group[0].outcome.status));
    assert_eq!(statuses(&diagnosis.subject().failures), [Status::Crash]);
    assert_eq!(statuses(&diagnosis.other_faults), [Status::Wrong]);
    assert!(diagnosis.nearest_passing.iter().all(|tested| tested.config().threads == 1));
}

#[test]
fn a_race_that_first_tripped_its_rarer_assertion_counts_its_usual_one_too() {
    let asserted = |what| Outcome {
        last_message: Some(format!("Assertion `{what}' failed")),
        ..crash_in("clFinish")
    };
    let original = Trial { outcome: asserted("end"), ..failure(&config(4, MIB), Status::Crash) };
    let (search, trials) = resume(&original, &scope(AMPLE_S), Vec::new(), usize::MAX, |order| {
        match order.config.threads {
            _ if order.config.target != "suspect" => Outcome::new(Status::Pass, ""),
            1 => asserted("another"),
            _ => asserted("begin"),
        }
    });
    let diagnosis = Diagnosis::of(&search.history);
    assert!(diagnosis.original.rate.always_fails() && trials.len() < 200, "{}", trials.len());
    assert_eq!(diagnosis.subject().config().threads, 2);
    assert_eq!(diagnosis.other_faults.len(), 1);
}

#[test]
fn the_worst_failure_is_the_one_to_diagnose() {
    let mut run = Run::made_up("run");
    for (threads, status) in [
        (1, Status::Exhausted),
        (2, Status::Leak),
        (8, Status::Crash),
        (4, Status::Crash),
        (3, Status::Lost),
    ] {
        run.ended(config(threads, MIB), 1, status);
    }
    run.ended(config(1, MIB), 1, Status::Crash).outcome.legality = Legality::RefusedByLint;
    assert_eq!(smallest_failure(&run.trials).unwrap().ticket.config.threads, 4);
}

#[test]
fn a_slow_hang_still_gets_its_controls_and_more_budget_goes_on() {
    let hangs = |order: &Order| match order.config.threads >= 4 && !order.config.global_lock {
        true => Outcome::new(Status::Hang, ""),
        false => Outcome::new(Status::Pass, ""),
    };
    let failure = &failure(&config(16, MIB), Status::Hang);
    let (search, trials) = resume(failure, &scope(270.0), Vec::new(), usize::MAX, hangs);
    assert_eq!(search.end, SearchEnd::OutOfBudget);
    let diagnosis = Diagnosis::of(&search.history);
    assert!(diagnosis.controls.iter().any(|control| control.tested.config().global_lock));

    let (longer, all) = resume(failure, &scope(AMPLE_S), trials, usize::MAX, hangs);
    assert_eq!(Diagnosis::of(&longer.history).subject().config(), &config(4, 16 * KIB));
    assert_eq!(longer.history.all_trials().count(), all.len());

    // A smaller budget runs nothing, and still reports all that is known.
    let (shorter, same) = resume(failure, &scope(1.0), all.clone(), usize::MAX, hangs);
    assert_eq!(
        (shorter.end, shorter.history.all_trials().count()),
        (SearchEnd::Complete, all.len())
    );
    assert_eq!(same, all);
}

#[test]
fn a_freeze_during_the_search_stops_it_unless_the_user_insists() {
    let trials = |retry_lost| {
        let scope = Scope { retry_lost, ..scope(50.0) };
        let (search, trials) = drive(&config(8, MIB), scope, |_| Status::Lost);
        (trials.len(), search.end)
    };
    assert_eq!(trials(false), (1, SearchEnd::Frozen));
    assert!(trials(true).0 > 1);
}

#[test]
fn minimising_keeps_to_one_signature_and_the_example_has_its_stacks() {
    let original = failure(&config(1, SMALLEST_BYTES), Status::Crash);
    let original = Trial { outcome: crash_in("clFinish"), ..original };
    let scope = Scope { reducible: Some(Box::new(Letters("abcd"))), ..scope(AMPLE_S) };
    let (search, _) = resume(&original, &scope, Vec::new(), usize::MAX, |order| {
        let text = order.file.as_ref().map_or("abcd", |file| &file.text);
        let stacks = order.with_stacks.then(|| format!("the stacks of {text}"));
        match text {
            _ if text.contains('a') && text.contains('c') => {
                Outcome { stacks, ..crash_in("clFinish") }
            }
            _ if text.contains('d') => Outcome { stacks, ..crash_in("clFlush") },
            _ => Outcome::new(Status::Pass, ""),
        }
    });
    let diagnosis = Diagnosis::of(&search.history);
    assert_eq!(letters(&diagnosis.subject().probe), "ac");
    assert_eq!(diagnosis.symptoms(), [diagnosis.example]);
    assert_eq!(diagnosis.example.outcome.stacks.as_deref(), Some("the stacks of ac"));
}

#[test]
fn a_job_keeps_only_the_groups_that_it_needs() {
    let group = |name: &str| JobGroup { name: name.into(), config: config(4, MIB), rate: None };
    let job = Config::of_job("job:app", ["a", "b", "c"].map(group).into());
    let needs = |needed: &[&str]| {
        let scope = Scope {
            reducible: Some(Box::new(Groups)),
            loops: false,
            lockable: false,
            ..scope(AMPLE_S)
        };
        let (search, _) = drive(&job, scope, |Order { config, .. }| {
            let runs = |name: &&str| config.groups.iter().any(|group| group.name == *name);
            crashes_if(config.threads >= 2 && needed.iter().all(runs))
        });
        let diagnosis = Diagnosis::of(&search.history);
        let least = diagnosis.subject().config();
        assert!(least.groups.iter().map(|group| &group.name).eq(needed));
        (diagnosis.needs_several_groups(), least.threads)
    };
    assert_eq!(needs(&["a", "c"]), (Some(true), 8));
    assert_eq!(needs(&["b"]), (Some(false), 2));
}

#[test]
fn a_probe_that_cannot_be_minimised_still_gets_its_controls() {
    let whole = Config { target: "suspect".into(), threads: 1, ..Config::default() };
    let scope = Scope { threaded: false, lockable: false, loops: false, ..scope(AMPLE_S) };
    let (search, _) = drive(&whole, scope, |order| crashes_if(order.config.target == "suspect"));
    let diagnosis = Diagnosis::of(&search.history);
    assert_eq!((search.end, diagnosis.subject().config()), (SearchEnd::Complete, &whole));
    assert!(diagnosis.workarounds().map(|it| &it.tested.config().target).eq(["other"]));
}

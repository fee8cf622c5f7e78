//! The search against simulated drivers.

use std::time::Duration;

use serde_json::Value as Json;

use super::*;
use crate::model::made_up::{self, Noise};
use crate::model::{
    Axis, CYCLE_STAGE, Config, Contexts, HostMemory, Run, StageLatency, Status, Value, Values, Wait,
};
use crate::plan::Order;
use crate::runner::MadeUp;

/// The standard deviation of a trial's speed.
const NOISE: f64 = 0.05;

/// 1,200 configs, as the command's defaults give.
fn tuning(budget_s: u64) -> Tuning {
    let defaults = made_up::config("gpu", 1);
    let knob = |axis: Axis| {
        let mut values: Vec<_> = match axis.declaration().values {
            Values::Words(words) => words.iter().copied().map(Value::Word).collect(),
            Values::Threads => [1, 2, 4, 8, 16].map(Value::Number).into(),
            _ => [0, 1, 2, 4, 8].map(Value::Number).into(),
        };
        values.sort_by_key(|&value| Some(value) != defaults.get(axis));
        Knob { group: None, axis, values }
    };
    let axes = [
        Axis::HostMemory,
        Axis::Depth,
        Axis::Threads,
        Axis::Context,
        Axis::Queue,
        Axis::Order,
        Axis::Wait,
    ];
    Tuning {
        knobs: axes.map(knob).into(),
        defaults,
        budget: Duration::from_secs(budget_s),
        max_p99: None,
    }
}

fn begun(tuning: Tuning) -> Run {
    let mut run = Run::made_up("tune");
    run.info.plan.purpose = Purpose::Tune(Box::new(tuning));
    run
}

/// Searches with trials of 1 s, until there are `limit`, and gives `tune.json`.
/// `driver` gets a config and its round, and gives its
/// speed or its failure. A cycle's latency is the time for all that are in flight.
fn go_on(
    run: &mut Run,
    limit: usize,
    seed: u64,
    driver: impl Fn(&Config, u32) -> Result<f64, Status>,
) -> Json {
    let made_up = |run: &mut Run, Order { config, round, .. }| {
        assert!(config.is_possible());
        let mut noise = Noise(seed << 32 | run.trials.len() as u64);
        match driver(&config, round) {
            Ok(speed) => {
                let speed = speed * (NOISE * noise.normal()).exp();
                let p99_us = Some(f64::from(config.threads * config.depth.max(1)) * 1e6 / speed);
                let cycle =
                    StageLatency { name: CYCLE_STAGE.into(), p99_us, ..StageLatency::default() };
                run.passed(config, round, speed).stages = vec![cycle];
            }
            Err(status) => drop(run.ended(config, round, status)),
        }
        run.trials.last_mut().unwrap().wall_s = 1.0;
    };
    let (plan, recorded) = (run.info.plan.clone(), run.trials.clone());
    let (tuning, mut executor) = (plan_of(&plan).unwrap(), MadeUp { run, driver: made_up, limit });
    let answer = search::search(tuning, &plan, Runner::new(recorded, Some(&mut executor)));
    Report::new(run, tuning, answer.ok()).json()
}

fn tuned(tuning: Tuning, seed: u64, driver: impl Fn(&Config, u32) -> Result<f64, Status>) -> Json {
    let found = go_on(&mut begun(tuning), 1000, seed, driver);
    assert_eq!(found["complete"], true, "the search does not end");
    found
}

/// The report of the run, in a folder that holds `saved` as its `tune.json`.
fn opened(run: &Run, saved: &Json) -> Json {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join(json::NAME), saved.to_string()).unwrap();
    Report::open(run, dir.path()).unwrap().json()
}

fn recommended(found: &Json) -> Config {
    serde_json::from_value(found["recommended"]["config"].clone()).unwrap()
}

fn says(found: &Json, text: &str) -> bool {
    found["sentences"].to_string().contains(text)
}

/// Pinned memory triples its speed, depth pays up to 4, and threads only with a context each.
fn speed(config: &Config) -> f64 {
    let pinned = if config.host_memory == Some(HostMemory::Pinned) { 3.0 } else { 1.0 };
    let apart = config.context != Some(Contexts::Shared);
    let threads = if apart { f64::from(config.threads.min(4)) } else { 1.0 };
    1000.0 * pinned * threads * (1.0 + f64::from(config.depth.min(4)) / 4.0)
}
const BEST: f64 = 24_000.0;

#[test]
fn where_nothing_matters_it_says_so() {
    for budget_s in [50, 180] {
        let flat = |seed| tuned(tuning(budget_s), seed, |_, _| Ok(1000.0));
        let said = (0..20)
            .filter(|&seed| flat(seed)["sentences"][0].as_str().unwrap().starts_with("Nothing"))
            .count();
        assert!(said >= 19, "{said} of 20 in {budget_s} s");
    }
}

#[test]
fn it_says_when_the_budget_cut_it_short() {
    let is_short = |budget_s| {
        says(&tuned(tuning(budget_s), 1, |config, _| Ok(speed(config))), "ran out of time")
    };
    assert!(is_short(1) && is_short(20) && !is_short(180));
    let hurried = tuned(tuning(10), 1, |config, _| Ok(speed(config)));
    assert!(says(&hurried, "Not judged within --budget: "), "{hurried:#}");
}

#[test]
fn fifty_trials_find_the_best_and_an_interval_that_holds_its_gain() {
    let mut covered = 0;
    for seed in 0..20 {
        let found = tuned(tuning(50), seed, |config, _| Ok(speed(config)));
        assert_eq!(speed(&recommended(&found)), BEST, "{found:#}");
        assert!(found["spent_s"].as_f64() <= Some(50.0));
        let end = |end: usize| found["gain"]["interval"][end].as_f64().unwrap();
        covered += usize::from((end(0)..end(1)).contains(&24.0));
    }
    assert!(covered >= 17, "{covered}");
}

#[test]
fn it_tells_what_matters_from_what_does_not_and_finds_the_simplest() {
    let found = tuned(tuning(180), 1, |config, _| Ok(speed(config)));
    let effects = found["choices"]
        .as_array()
        .unwrap()
        .iter()
        .map(|choice| choice["effect"].as_str().unwrap());
    let (matters, does_not) = ("matters", "does_not_matter");
    // A shared queue brings a shared context with it.
    assert_eq!(
        effects.collect::<Vec<_>>(),
        [matters, matters, matters, matters, matters, does_not, does_not]
    );
    assert_eq!(found["simplest"]["config"]["wait"], "event");
    assert_eq!(found["simplest"]["config"]["order"], "in-order");
    insta::assert_snapshot!(
        found["sentences"]
            .as_array()
            .unwrap()
            .iter()
            .map(|line| line.as_str().unwrap())
            .collect::<Vec<_>>()
            .join("\n")
    );
}

#[test]
fn a_large_gap_is_told_even_when_few_fresh_rounds_fit() {
    let told = |seed: &u64| {
        says(&tuned(tuning(27), *seed, |config, _| Ok(speed(config))), "--host-memory pageable is ")
    };
    let told = (0..20).filter(told).count();
    assert!(told >= 19, "{told} of 20");
}

#[test]
fn a_count_is_set_against_its_default_however_far_it_climbed() {
    let speed = |config: &Config| 1000.0 * f64::from(1 + config.depth);
    for seed in 0..5 {
        let found = tuned(tuning(180), seed, |config, _| Ok(speed(config)));
        assert!(says(&found, "What matters: --depth 0 is "), "{found:#}");
    }
}

#[test]
fn a_setting_that_failed_even_once_is_never_recommended() {
    for failing_round in 1..=5 {
        let found = tuned(tuning(400), 1, |config, round| match config.wait {
            Some(Wait::Finish) if round == failing_round => Err(Status::Wrong),
            Some(Wait::Finish) => Ok(2.0 * speed(config)),
            _ => Ok(speed(config)),
        });
        let failed = found["failed"].as_array().unwrap();
        assert!(!failed.is_empty() && says(&found, "Avoid "));
        assert!(failed.iter().all(|failed| failed["config"] != found["recommended"]["config"]));
        assert!(speed(&recommended(&found)) >= BEST / 2.0, "{found:#}");
    }
    let hopeless = tuned(tuning(180), 1, |_, _| Err(Status::Crash));
    assert!(hopeless["recommended"].is_null() && says(&hopeless, "No setting passed"));
}

#[test]
fn a_bound_on_p99_is_kept_or_said_to_be_out_of_reach() {
    let bounded = |us| {
        let tuning = Tuning { max_p99: Some(Duration::from_micros(us)), ..tuning(180) };
        tuned(tuning, 1, |config, _| Ok(speed(config)))
    };
    // Depth 1 takes 267 us, and depth 2 takes 444.
    let found = bounded(380);
    assert_eq!(speed(&recommended(&found)), 15_000.0, "{found:#}");
    let found = bounded(10);
    assert!(found["recommended"].is_null() && says(&found, "No setting kept p99 within 10us"));
}

#[test]
fn nothing_runs_after_the_machine_went_down() {
    let mut run = begun(tuning(180));
    go_on(
        &mut run,
        1000,
        1,
        |config, _| if config.depth == 2 { Err(Status::Lost) } else { Ok(speed(config)) },
    );
    assert_eq!(
        run.trials.iter().position(|trial| trial.outcome.status == Status::Lost),
        Some(run.trials.len() - 1)
    );
}

#[test]
fn a_saved_answer_opens_though_no_search_would_ask_for_its_trials() {
    let drivers: [fn(&Config, u32) -> _; 2] =
        [|config, _| Ok(speed(config)), |_, _| Err(Status::Crash)];
    for (driver, max_p99) in [(0, None), (0, Some(Duration::from_micros(10))), (1, None)] {
        let mut run = begun(Tuning { max_p99, ..tuning(20) });
        let saved = go_on(&mut run, 1000, 1, drivers[driver]);
        assert_eq!(opened(&run, &saved), saved);
        assert_eq!(opened(&run, &Json::Null), saved, "a missing answer is rebuilt");

        // With this budget the search takes other trials, as one of a later version might.
        run.info.plan.purpose = Purpose::Tune(Box::new(Tuning { max_p99, ..tuning(180) }));
        assert_eq!(opened(&run, &Json::Null)["complete"], false);
        let found = opened(&run, &saved);
        for key in ["complete", "cut_short", "recommended", "winner", "gain", "simplest", "choices"]
        {
            assert_eq!(found[key], saved[key], "{key}");
        }

        run.trials.pop();
        assert_eq!(opened(&run, &saved)["complete"], false, "it is the answer of other trials");
    }
}

#[test]
fn a_copy_under_other_names_keeps_the_answer() {
    let mut run = begun(tuning(50));
    let saved = go_on(&mut run, 1000, 1, |config, _| Ok(speed(config)));
    let mut copy = run.clone();
    copy.trials.iter_mut().for_each(|trial| trial.ticket.config.target = "target-1".into());
    let dir = tempfile::tempdir().unwrap();
    let found = Report::open(&run, dir.path()).unwrap().of_copy(&copy).unwrap().json();
    assert_eq!((&found["sentences"], &found["gain"]), (&saved["sentences"], &saved["gain"]));
}

#[test]
fn a_search_resumed_from_its_plan_is_the_same_search() {
    let driver = |config: &Config, _| Ok(speed(config));
    let mut whole = begun(tuning(80));
    go_on(&mut whole, 1000, 1, driver);
    for stop in [1, 17, whole.trials.len() - 3] {
        let mut run = begun(tuning(80));
        assert_eq!(go_on(&mut run, stop, 1, driver)["complete"], false);
        run.info = serde_json::from_str(&serde_json::to_string(&run.info).unwrap()).unwrap();
        go_on(&mut run, 1000, 1, driver);
        assert_eq!(run.trials, whole.trials);
    }
}

#[test]
fn it_says_when_other_programs_took_the_cpu() {
    let mut run = begun(tuning(50));
    let saved = go_on(&mut run, 1000, 1, |config, _| Ok(speed(config)));
    let found = |run: &Run| opened(run, &saved);
    assert!(!says(&found(&run), "Other programs"));
    for measures in run.trials.iter_mut().flat_map(|trial| &mut trial.measures) {
        (measures.outside_cpu_share, measures.disturbed) = (Some(0.7), true);
    }
    assert!(says(&found(&run), "Other programs took 70% of the CPU in "), "{:#}", found(&run));
    assert_eq!(found(&run)["outside_cpu_share"], 0.7);
}

#[test]
fn a_released_tuning_resumes_without_repeating_a_trial() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1-tuning-unfinished");
    let mut run = crate::journal::read(fixture.as_ref()).unwrap();
    assert!(Report::open(&run, fixture.as_ref()).unwrap().is_unfinished());
    run.trials.retain(|trial| trial.outcome.status == Status::Pass);
    let found = go_on(&mut run, 1000, 1, |config, _| Ok(speed(config)));
    let repeats = run.trials.iter().map(|trial| (&trial.ticket.config, trial.ticket.round));
    assert_eq!(std::collections::BTreeSet::from_iter(repeats).len(), run.trials.len());
    assert!(found["complete"] == true && run.trials.len() > 4);
}

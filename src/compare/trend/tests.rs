use super::steps::Trend;
use super::*;
use crate::compare::GateResult;
use crate::files::Dir;
use crate::model::made_up::{Noise, config};
use crate::model::{Judging, Run, Status};
use crate::report::Look;

/// A run for each host and night at 1, 2 and 4 threads. `speed` gets the host, the night and the
/// threads, and gives a factor or else a failure. Each run and each trial has 4% of noise.
fn lab(
    seed: u64,
    (hosts, nights): (u32, u32),
    speed: impl Fn(u32, u32, u32) -> Result<f64, Status>,
) -> Vec<Run> {
    let mut noise = Noise(seed);
    let mut run = |(night, host): (u32, u32)| {
        let mut run = Run::made_up(&format!("{host}-{night}"));
        run.info.started = format!("2026-03-{night:02}T02:00:00Z");
        run.info.machine.host = format!("node{host}");
        let tonight = 0.04 * noise.normal();
        for threads in [1, 2, 4] {
            let usual = f64::from(100 * host * threads) * (tonight + 0.04 * noise.normal()).exp();
            match speed(host, night, threads) {
                Ok(factor) => drop(run.passed(config("pocl", threads), 1, usual * factor)),
                Err(status) => drop(run.ended(config("pocl", threads), 1, status)),
            }
        }
        run
    };
    (1..=nights)
        .rev()
        .flat_map(|night| (1..=hosts).map(move |host| (night, host)))
        .map(&mut run)
        .collect()
}

/// "7-9 slower at 0": the run, the verdict and the threads of each step.
fn steps(runs: &[Run]) -> Vec<String> {
    let sides = in_order(runs, &Look::default()).unwrap();
    let trend = Trend::of(&sides, Judging::default());
    let steps = trend.steps().map(|(series, step)| {
        let id = &series.track.runs[step.run].run.info.run_id;
        format!("{id} {} at {}", step.verdict(), step.config.threads)
    });
    steps.collect()
}

fn gate(runs: &[Run]) -> GateResult {
    let sides = in_order(runs, &Look::default()).unwrap();
    TrendReport::new(&sides, Judging { gate: true, ..Judging::default() }).gate().unwrap()
}

fn losing(lost: bool) -> Result<f64, Status> {
    Ok(if lost { 0.6 } else { 1.0 })
}

#[test]
fn a_lab_names_the_host_and_the_night_and_nothing_else() {
    for seed in 0..100 {
        let dropped = lab(seed, (10, 14), |host, night, _| losing(host == 7 && night >= 9));
        assert_eq!(steps(&dropped), ["7-9 slower at 0"], "seed {seed}");
        assert_eq!(steps(&lab(seed, (10, 14), |_, _, _| Ok(1.0))), [""; 0], "seed {seed}");
    }
}

#[test]
fn a_dip_has_two_steps_and_one_bad_night_has_none() {
    let dip = lab(1, (2, 28), |host, night, _| losing(host == 1 && (12..15).contains(&night)));
    assert_eq!(steps(&dip), ["1-12 slower at 0", "1-15 faster at 0"]);
    assert_eq!(steps(&lab(1, (2, 28), |_, night, _| losing(night == 12))), [""; 0]);
}

#[test]
fn a_loss_at_one_thread_count_is_named_there() {
    let runs = lab(1, (1, 14), |_, night, threads| losing(night >= 9 && threads == 4));
    assert_eq!(steps(&runs), ["1-9 slower at 4"]);
}

#[test]
fn other_settings_are_another_history() {
    let mut runs = lab(1, (1, 14), |_, night, _| losing(night >= 9));
    runs[..6].iter_mut().for_each(|run| run.info.workload_version = 2);
    assert_eq!(steps(&runs), [""; 0]);
}

#[test]
fn failures_are_steps_unless_they_come_and_go() {
    let with = |nights: &str| {
        let status = |night: u32, threads| match (nights.as_bytes()[night as usize - 1], threads) {
            (b'C', 4) => Err(Status::Crash),
            (b'X', 4) | (b'x', 2..) => Err(Status::Exhausted),
            _ => Ok(1.0),
        };
        let runs = lab(1, (1, nights.len() as u32), |_, night, threads| status(night, threads));
        (steps(&runs).join(", "), gate(&runs))
    };
    assert_eq!(with("....CC"), ("1-5 broke at 4".into(), GateResult::Failed));
    assert_eq!(with("..CCC..."), ("1-3 broke at 4, 1-6 fixed at 4".into(), GateResult::Passed));
    assert_eq!(with("C..C...C"), (String::new(), GateResult::Passed));
    assert_eq!(with("XXXXC").0, "1-5 broke at 4");
    assert_eq!(with("XXXXx").0, "1-5 broke at 2");
}

#[test]
fn the_gate_fails_until_a_loss_is_undone_or_outlasts_what_came_before() {
    let losing_on = |nights: std::ops::Range<u32>| {
        gate(&lab(1, (3, 14), |host, night, _| losing(host == 2 && nights.contains(&night))))
    };
    assert_eq!([14..15, 9..15].map(losing_on), [GateResult::Failed; 2]);
    assert_eq!([0..0, 9..12, 5..15].map(losing_on), [GateResult::Passed; 3]);
    assert_eq!(gate(&lab(1, (3, 2), |_, _, _| Ok(1.0))), GateResult::Inconclusive);
    for status in [Status::Aborted, Status::Interrupted] {
        let cut_short =
            |_, night, threads| if (night, threads) == (14, 4) { Err(status) } else { Ok(1.0) };
        assert_eq!(gate(&lab(1, (3, 14), cut_short)), GateResult::Inconclusive);
    }
}

#[test]
fn runs_without_a_speed_get_a_chart_of_their_failures() {
    let runs = lab(1, (1, 5), |_, _, _| Err(Status::Hang));
    let (dir, look) = (tempfile::tempdir().unwrap(), Look::default());
    let sides = in_order(&runs, &look).unwrap();
    TrendReport::new(&sides, Judging::default())
        .write(&Dir::open(dir.path()).unwrap(), &look)
        .unwrap();
    let has = |name: &str| dir.path().join("charts").join(name).exists();
    assert!(has("failures-pocl.svg") && !has("trend.svg"));
}

#[test]
fn a_p99_that_stays_worse_is_a_step_of_its_own() {
    // The p99 has 15% of noise, and one in ten a stall that triples it.
    let lab = |seed, tail: &dyn Fn(u32) -> f64, speed: &dyn Fn(u32) -> f64| {
        let mut noise = Noise(seed);
        let mut run = |night: u32| {
            let mut run = Run::made_up(&format!("1-{night}"));
            run.info.started = format!("2026-03-{night:02}T02:00:00Z");
            run.info.machine.host = "node1".into();
            for threads in [1, 2, 4] {
                let us = 100.0 / speed(night) * (0.04 * noise.normal()).exp();
                let stall = if noise.uniform() < 0.1 { 3.0 } else { 1.0 };
                let p99 = 5.0 * us * tail(night) * stall * (0.15 * noise.normal()).exp();
                run.staged(config("pocl", threads), 1, [us; 3]).stages[3].p99_us = Some(p99);
            }
            run
        };
        Vec::from_iter((1..=14).map(&mut run))
    };
    let from_9 = |factor| move |night| if night >= 9 { factor } else { 1.0 };
    let worse = lab(1, &from_9(10.0), &|_| 1.0);
    assert_eq!((steps(&worse), gate(&worse)), (vec!["1-9 slower at 0".into()], GateResult::Failed));
    let sides = in_order(&worse, &Look::default()).unwrap();
    assert_eq!(TrendReport::new(&sides, Judging::default()).json()["changes"][0]["measure"], "p99");
    assert_eq!(steps(&lab(1, &|_| 1.0, &from_9(0.1))), ["1-9 slower at 0"]);
    assert_eq!(steps(&lab(1, &|night| if night == 14 { 10.0 } else { 1.0 }, &|_| 1.0)), [""; 0]);
    let false_alarms = (0..100).filter(|&seed| !steps(&lab(seed, &|_| 1.0, &|_| 1.0)).is_empty());
    let false_alarms = false_alarms.count();
    assert!(false_alarms <= 5, "{false_alarms}");
}

#[test]
fn a_step_that_came_with_a_change_in_outside_load_is_inconclusive() {
    // A letter for each night: `s` is slow, `L` is slow with 70% of the CPU taken, `B` only busy.
    let with = |nights: &str| {
        let letter = |night: usize| nights.as_bytes()[night - 1];
        let is_slow = |night: u32| b"sL".contains(&letter(night as usize));
        let mut runs = lab(1, (1, nights.len() as u32), |_, night, _| losing(is_slow(night)));
        for (run, night) in runs.iter_mut().rev().zip(1..) {
            let share = if letter(night).is_ascii_uppercase() { 0.7 } else { 0.02 };
            let measures = run.trials.iter_mut().flat_map(|trial| &mut trial.measures);
            measures.for_each(|measures| measures.outside_cpu_share = Some(share));
        }
        runs
    };
    let judged = |nights| (steps(&with(nights)).join(", "), gate(&with(nights)));
    let inconclusive = ("1-9 inconclusive at 0".to_string(), GateResult::Inconclusive);
    assert_eq!(["........L", "........LLL"].map(judged), [inconclusive.clone(), inconclusive]);
    for nights in ["........sss", "BBBBBBBBLLL", "........LLs", "........ssL"] {
        assert_eq!(judged(nights), ("1-9 slower at 0".into(), GateResult::Failed), "{nights}");
    }
    assert_eq!(judged("........LLL...").1, GateResult::Passed);

    let runs = with("........L");
    let sides = in_order(&runs, &Look::default()).unwrap();
    let report = TrendReport::new(&sides, Judging { gate: true, ..Judging::default() });
    let text = report.summary().replace("\n  ", " ");
    assert!(text.contains("took 70% of the CPU, against 2% before"), "{text}");
    assert_eq!(
        report.json()["changes"][0]["changed"],
        "other programs' share of the CPU: 2% -> 70%"
    );
}

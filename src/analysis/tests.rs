use super::*;
use crate::model::made_up::{Noise, config};
use crate::model::{Run, Status};

#[test]
fn the_first_failure_is_the_lowest_whatever_the_order() {
    let mut run = Run::made_up("r");
    for threads in [16, 32, 24, 28, 26, 27] {
        run.ended(config("a", threads), 1, if threads < 28 { Status::Pass } else { Status::Crash });
    }
    run.ended(config("a", 28), 2, Status::Pass);
    run.ended(config("a", 28), 3, Status::Aborted);
    run.ended(config("a", 8), 2, Status::Aborted);
    let trial = &run.trials[3];
    let expected = FirstFailure { trial, last_passing_threads: Some(27), failed: 1, attempts: 2 };
    let found: Vec<_> = series(&run.trials).iter().filter_map(Series::first_failure).collect();
    assert_eq!(found, [expected]);
}

/// The gain, where the scaling ends, and the loss.
fn scaling(speeds: impl IntoIterator<Item = (u32, u32, f64)>) -> (Gain, u32, Option<Loss>) {
    let mut runs = [Run::made_up("r")];
    for (round, threads, speed) in speeds {
        runs[0].passed(config("a", threads), round, speed);
    }
    let side = &sides(&runs)[0];
    let Scaling { gain, enough, loss, .. } = Speeds::of(side).scaling(&side.series[0]).unwrap();
    (gain, enough.threads(), loss)
}

#[test]
fn scaling_names_its_end_and_the_loss() {
    let speeds = [(1, 40.0), (2, 95.0), (4, 100.0), (8, 97.0), (16, 70.0), (32, 50.0), (64, 25.0)];
    let loss = Loss { share: 0.75, from_threads: 16 };
    let found = scaling(speeds.map(|(threads, speed)| (1, threads, speed)));
    assert_eq!(found, (Gain::Clear, 2, Some(loss)));
}

#[test]
fn one_stall_among_many_counts_is_neither_a_peak_nor_a_loss() {
    let speed = |threads| match threads {
        20 => 200.0,
        64 => 30.0,
        _ => 100.0,
    };
    assert_eq!(scaling((1..=64).map(|it| (1, it, speed(it)))), (Gain::Nothing, 1, None));
}

#[test]
fn noise_is_seldom_a_gain_or_a_loss_and_a_doubling_is_found() {
    const RUNS: usize = 100;
    let mut noise = Noise(3);
    let doubling = Vec::from_iter((0..7).map(|power| 1 << power));
    for (counts, rounds, deviation) in [
        (Vec::from_iter(1..=64), 1, 0.03),
        (Vec::from_iter(1..=64), 1, 0.25),
        (doubling.clone(), 1, 0.08),
        (doubling, 3, 0.2),
        (vec![1, 8], 1, 0.08),
        (vec![1, 8], 5, 0.15),
    ] {
        let mut claims = |gain: f64| {
            let mut is_claimed = |_: &usize| {
                let trials =
                    (1..=rounds).flat_map(|round| counts.iter().map(move |&it| (round, it)));
                let (found, _, loss) = scaling(trials.map(|(round, threads)| {
                    let speed = if threads > 1 { 100.0 * gain } else { 100.0 };
                    (round, threads, speed * (deviation * noise.normal()).exp())
                }));
                found == Gain::Clear || loss.is_some()
            };
            (0..RUNS).filter(&mut is_claimed).count()
        };
        let (false_claims, found) = (claims(1.0), claims(2.0));
        let case = format!("{} counts, {rounds} rounds, {deviation}", counts.len());
        assert!(false_claims <= RUNS / 12, "{false_claims} false claims with {case}");
        assert!(deviation > 0.2 || found >= RUNS * 8 / 10, "{found} found with {case}");
    }
}

#[test]
fn a_starved_thread_is_found() {
    let mut run = Run::made_up("r");
    run.passed(config("a", 32), 1, 30.0);
    run.passed(config("a", 64), 1, 20.0).thread_cycles[..2].copy_from_slice(&[3, 1997]);
    let starved = Starvation { threads: 64, fewest_cycles: 3, most_cycles: 1997 };
    assert_eq!(series(&run.trials)[0].starvation(), Some(starved));
}

#[test]
fn a_shared_label_gains_what_differs() {
    let labels = |change: fn(&mut Run)| {
        let mut runs = [Run::made_up("r"), Run::made_up("r")];
        for run in &mut runs {
            run.passed(config("pocl", 1), 1, 1.0);
            (run.info.started, run.info.machine.host) = ("2026-03-01T02:00:00Z".into(), "a".into());
        }
        change(&mut runs[1]);
        sides(&runs).into_iter().map(|side| side.label).collect::<Vec<_>>().join(" | ")
    };
    assert_eq!(labels(|run| run.info.machine.host = "b".into()), "pocl@a | pocl@b");
    let upgraded = labels(|run| run.info.targets[0].device.driver_version = "7.1".into());
    assert_eq!(upgraded, "pocl 1.0 | pocl 7.1");
    let replaced = labels(|run| run.info.targets[0].device.name = "H200".into());
    assert_eq!(replaced, "pocl Device | pocl H200");
    let next_day = labels(|run| run.info.started = "2026-03-02T01:00:00Z".into());
    assert_eq!(next_day, "pocl 2026-03-01 | pocl 2026-03-02");
    let later = labels(|run| run.info.started = "2026-03-01T09:30:00Z".into());
    assert_eq!(later, "pocl 02:00 | pocl 09:30");
    assert_eq!(labels(|_| {}), "pocl | pocl copy");
}

#[test]
fn a_start_is_read_in_any_zone_or_else_from_the_id() {
    let start = |id: &str, started: &str| {
        let mut run = Run::made_up(id);
        run.info.started = started.into();
        start_time(&run).map(date_and_time)
    };
    let expected = Some(("2026-03-01".to_string(), "02:00".to_string()));
    for text in ["2026-03-01 02:00:00", "2026-03-01T07:30:00+05:30", "2026-02-28T21:00:00-0500"] {
        assert_eq!(start("r", text), expected, "{text}");
    }
    assert_eq!(start("20260301-020000-abc", "1/3/26 2:00"), expected);
    assert_eq!(start("r", "1/3/26 2:00"), None);
}

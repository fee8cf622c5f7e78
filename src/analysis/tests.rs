use super::*;
use crate::model::made_up::config;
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

#[test]
fn scaling_names_the_knee_the_collapse_and_a_starved_thread() {
    let mut run = Run::made_up("r");
    for (threads, speed) in [(1, 40.0), (2, 95.0), (4, 100.0), (8, 45.0), (16, 70.0), (32, 30.0)] {
        run.passed(config("a", threads), 1, speed);
    }
    run.passed(config("a", 64), 1, 20.0).thread_cycles[..2].copy_from_slice(&[3, 1997]);
    let series = &series(&run.trials)[0];
    let Scaling { peak_threads, enough_threads, collapse, .. } = series.scaling().unwrap();
    assert_eq!((peak_threads, enough_threads, collapse), (4, 2, Some((32, 0.2))));
    let starved = Starvation { threads: 64, fewest_cycles: 3, most_cycles: 1997 };
    assert_eq!(series.starvation(), Some(starved));
}

#[test]
fn one_low_point_is_no_collapse() {
    let mut run = Run::made_up("r");
    for (threads, speed) in [(1, 90.0), (2, 100.0), (4, 30.0)] {
        run.passed(config("a", threads), 1, speed);
    }
    assert_eq!(series(&run.trials)[0].scaling().unwrap().collapse, None);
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

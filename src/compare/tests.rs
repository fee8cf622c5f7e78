use super::ratio::{Measure, Verdict};
use super::*;
use crate::analysis::sides;
use crate::files::Dir;
use crate::model::made_up::config;
use crate::model::*;

fn judged(runs: &[Run]) -> (GateResult, Vec<Verdict>) {
    let sides = sides(runs);
    let comparison = compare(&sides, Judging { gate: true, ..Judging::default() }).unwrap();
    let verdicts = comparison.configs().map(|(_, pair)| pair.verdict(comparison.measure));
    (comparison.gate().unwrap(), verdicts.collect())
}

fn summary(runs: &[Run]) -> String {
    let sides = sides(runs);
    ComparisonReport::new(&sides, compare(&sides, Judging::default()).unwrap()).summary()
}

/// Targets `a` and `b` at one thread, equally fast beyond doubt.
fn equals() -> Run {
    let mut run = Run::made_up("r");
    for round in 1..=5 {
        run.passed(config("a", 1), round, 100.0);
        run.passed(config("b", 1), round, 100.0 + f64::from(round) / 10.0);
    }
    run
}

#[test]
fn the_gate_never_passes_for_lack_of_evidence() {
    use Status::*;
    for (a, b, gate, verdict) in [
        (Some(Pass), Some(Crash), GateResult::Failed, Some(Verdict::Broke)),
        (Some(Exhausted), Some(Wrong), GateResult::Failed, Some(Verdict::Broke)),
        (Some(Hang), Some(Pass), GateResult::Passed, Some(Verdict::Fixed)),
        (Some(Crash), Some(Crash), GateResult::Passed, Some(Verdict::Same)),
        (Some(Skipped), Some(Skipped), GateResult::Passed, Some(Verdict::Inconclusive)),
        (Some(Pass), Some(Skipped), GateResult::Inconclusive, Some(Verdict::Inconclusive)),
        (Some(Pass), Some(Aborted), GateResult::Inconclusive, Some(Verdict::Inconclusive)),
        (Some(Interrupted), Some(Pass), GateResult::Inconclusive, Some(Verdict::Inconclusive)),
        (Some(Pass), None, GateResult::Inconclusive, None),
        (None, Some(Crash), GateResult::Inconclusive, None),
    ] {
        let mut run = equals();
        for (target, status) in [("a", a), ("b", b)] {
            status.map(|status| run.ended(config(target, 2), 1, status));
        }
        let verdicts = [Verdict::Same].into_iter().chain(verdict).collect();
        assert_eq!(judged(&[run]), (gate, verdicts), "{a:?} to {b:?}");
    }
    let mut one_round = equals();
    one_round.trials.truncate(2);
    assert_eq!(judged(&[one_round]), (GateResult::Inconclusive, vec![Verdict::Inconclusive]));
}

#[test]
fn other_work_gets_no_speed_verdict() {
    let run = |speed: f64| {
        let mut run = Run::made_up("r");
        (1..=5).for_each(|round| _ = run.passed(config("a", 1), round, speed));
        run
    };
    assert_eq!(judged(&[run(100.0), run(50.0)]), (GateResult::Failed, vec![Verdict::Slower]));
    assert_eq!(judged(&[run(100.0), run(100.0)]), (GateResult::Passed, vec![Verdict::Same]));
    let mut released = run(50.0);
    released.info.scenarios.insert(DEFAULT_SCENARIO.into(), ScenarioInfo::default());
    assert_eq!(judged(&[run(100.0), released]).1, [Verdict::Slower]);
    let changes: [fn(&mut Run); 5] = [
        |run| {
            let revised = ScenarioInfo { revision: "2".into(), ..ScenarioInfo::default() };
            run.info.scenarios.insert(DEFAULT_SCENARIO.into(), revised);
        },
        |run| run.info.workload_version += 1,
        |run| run.info.plan.settings.verify = Verify::Off,
        |run| run.info.plan.settings.profile = true,
        |run| run.info.plan.settings.rate = Some(50.0),
    ];
    for change in changes {
        let mut runs = [run(100.0), run(50.0)];
        change(&mut runs[1]);
        assert_eq!(judged(&runs), (GateResult::Inconclusive, vec![Verdict::Inconclusive]));
    }
}

#[test]
fn kernels_may_differ_only_where_there_is_no_choice() {
    use Matmul::*;
    let matched = |ours: &[Matmul], theirs: &[Matmul]| {
        let mut run = Run::made_up("r");
        for (target, kernels) in [("a", ours), ("b", theirs)] {
            for &kernel in kernels {
                run.passed(Config { kernel: Some(kernel), ..config(target, 1) }, 1, 100.0);
            }
        }
        judged(&[run]).1.len()
    };
    assert_eq!(matched(&[Rows], &[Tile]), 1);
    assert_eq!(matched(&[Rows], &[None]), 0);
    assert_eq!(matched(&[Rows, Naive], &[Tile]), 0);
    assert_eq!(matched(&[Rows, Tile], &[Tile, Naive]), 1);
}

/// Twenty rounds at 1 and 2 threads, of which `fails` picks those that crash.
fn flaky(fails: impl Fn(&str, u32, u32) -> bool) -> (GateResult, Vec<Verdict>) {
    let mut run = Run::made_up("r");
    for (round, threads) in (1..=20).flat_map(|round| [(round, 1), (round, 2)]) {
        for target in ["a", "b"] {
            match fails(target, threads, round) {
                true => drop(run.ended(config(target, threads), round, Status::Crash)),
                false => drop(run.passed(config(target, threads), round, 100.0)),
            }
        }
    }
    judged(&[run])
}

#[test]
fn a_failure_is_judged_by_how_often_it_comes() {
    use Verdict::*;
    let always_now = flaky(|target, threads, round| threads == 2 && (target == "b" || round == 1));
    assert_eq!(always_now, (GateResult::Failed, vec![Same, Broke]));
    let by_luck = flaky(|target, threads, round| round < 3 && (target == "a") == (threads == 1));
    assert_eq!(by_luck, (GateResult::Inconclusive, vec![Inconclusive; 2]));
    let rare = flaky(|target, threads, round| (target, threads, round) == ("a", 2, 1));
    assert_eq!(rare.1, [Same, Inconclusive], "1 in 20 may just not have come");
}

#[test]
fn a_race_on_both_sides_excuses_no_sure_failure_of_one_thread() {
    let with = |statuses: &[Status]| {
        let mut run = Run::made_up("r");
        run.passed(config("a", 1), 1, 100.0);
        run.ended(config("a", 8), 1, Status::Crash);
        for (round, &status) in (1..).zip(statuses) {
            run.ended(config("b", 1), round, status);
        }
        judged(&[run]).1[0]
    };
    assert_eq!([with(&[Status::Wrong]), with(&[Status::Crash; 3])], [Verdict::Broke; 2]);
    assert_eq!(with(&[Status::Crash, Status::Pass]), Verdict::Inconclusive);
}

#[test]
fn what_a_trimmed_mean_hides_keeps_the_gate_from_passing() {
    let with = |change: fn(&mut Trial)| {
        let mut run = Run::made_up("r");
        for round in 1..=20 {
            run.passed(config("a", 1), round, 100.0);
            run.passed(config("b", 1), round, 100.0);
        }
        run.trials.iter_mut().skip(1).step_by(14).for_each(change);
        let runs = [run];
        (judged(&runs).0, summary(&runs))
    };
    assert_eq!(with(|_| {}).0, GateResult::Passed);
    let (gate, text) = with(|trial| trial.measures.as_mut().unwrap().window_s = Some(100.0));
    assert!(gate == GateResult::Inconclusive && text.contains("speed in 3 rounds"), "{text}");
    let (gate, text) = with(|trial| trial.outcome.status = Status::Aborted);
    assert!(gate == GateResult::Inconclusive && text.contains("3 aborted trials"), "{text}");
}

#[test]
fn at_a_fixed_rate_latency_is_the_result() {
    let mut run = Run::made_up("r");
    run.info.plan.settings.rate = Some(100.0);
    for round in 1..=5 {
        for (target, us) in [("a", 100.0), ("b", 1300.0)] {
            run.staged(config(target, 1), round, [us; 3]).window_s = Some(10.0);
        }
    }
    let runs = [run];
    assert_eq!(judged(&runs), (GateResult::Failed, vec![Verdict::Slower]));
    assert!(summary(&runs).starts_with("p50 latency at a fixed rate: b is 13x slower than a"));
}

#[test]
fn many_targets_with_long_names_fit_one_screen() {
    let run = |host: u32| {
        let mut run = Run::made_up(&format!("r{host}"));
        run.info.machine.host = format!("{}-{host}", "a-long-host-name".repeat(5));
        for (round, mib) in (1..=3).flat_map(|round| (1..=20).map(move |mib| (round, mib))) {
            let config = Config { mem_bytes: Some(mib * units::MIB), ..config("pocl", 1) };
            match mib > 20 - u64::from(host % 7) {
                true => drop(run.ended(config, round, Status::Crash)),
                false => drop(run.passed(config, round, f64::from(host * 50 + round))),
            }
        }
        run.info.targets[0].device.name = format!("{} {host}", "Long Device ".repeat(20));
        run
    };
    for hosts in [2, 4, 30] {
        let text = summary(&Vec::from_iter((1..=hosts).map(run)));
        let widest = text.lines().map(|line| line.chars().count()).max();
        assert!(text.lines().count() <= 38 && widest <= Some(100), "{text}");
    }
}

#[test]
fn a_fleet_shares_one_chart_that_names_its_stragglers() {
    let run = |host: u32| {
        let mut run = Run::made_up(&format!("r{host}"));
        run.info.machine.host = format!("n{host:02}");
        let speed = if host == 17 { 50.0 } else { f64::from(100 + host) };
        (1..=2).for_each(|threads| _ = run.passed(config("gpu", threads), 1, speed));
        run
    };
    let (runs, dir) = (Vec::from_iter((1..=30).map(run)), tempfile::tempdir().unwrap());
    let sides = sides(&runs);
    let report = ComparisonReport::new(&sides, compare(&sides, Judging::default()).unwrap());
    report.write(&Dir::open(dir.path()).unwrap(), &Default::default()).unwrap();
    let chart = std::fs::read_to_string(dir.path().join("charts/throughput.svg")).unwrap();
    assert!(["gpu@n17", "gpu@n30", "26 others"].iter().all(|text| chart.contains(text)), "{chart}");
}

#[test]
fn a_lead_over_the_reference_is_named_and_one_fault_is_told_once() {
    let (mut run, dir) = (Run::made_up("r"), tempfile::tempdir().unwrap());
    for (round, mib) in (1..=5).flat_map(|round| (1..=3).map(move |mib| (round, mib))) {
        let at = |target, n| Config { mem_bytes: Some(mib * units::MIB), ..config(target, n) };
        for (target, speed) in [("a", 100.0), ("b", 301.0), ("c", 300.0)] {
            run.passed(at(target, 1), round, speed + f64::from(round));
        }
        run.passed(at("a", 2), round, 100.0);
        run.ended(at("c", 2), round, Status::Crash);
    }
    let runs = [run];
    let text = summary(&runs).replace("\n  ", " ");
    assert!(
        text.starts_with("b is 3.0x faster than a overall, but not clearly ahead of c."),
        "{text}"
    );
    assert!(text.matches("c broke").count() == 1 && text.contains("in 2 more series"), "{text}");
    let sides = sides(&runs);
    let report = ComparisonReport::new(&sides, compare(&sides, Judging::default()).unwrap());
    report.write(&Dir::open(dir.path()).unwrap(), &Default::default()).unwrap();
    let chart = std::fs::read_to_string(dir.path().join("charts/ranking.svg")).unwrap();
    assert_eq!(chart.matches("has failures").count(), 1);
}

/// Five rounds at this speed, while other programs take this share of the CPU.
fn beside_load(target: &str, speed: f64, outside_share: f64) -> Run {
    let mut run = Run::made_up(target);
    for round in 1..=5 {
        run.passed(config(target, 1), round, speed).outside_cpu_share = Some(outside_share);
    }
    run
}

#[test]
fn a_change_in_outside_load_neither_fails_the_gate_nor_passes_it() {
    let runs =
        |before, speed, after| [beside_load("a", 100.0, before), beside_load("b", speed, after)];
    let gate = |before, speed, after| judged(&runs(before, speed, after)).0;
    assert_eq!([gate(0.02, 30.0, 0.7), gate(0.7, 100.0, 0.02)], [GateResult::Inconclusive; 2]);
    assert_eq!([gate(0.02, 30.0, 0.05), gate(0.7, 30.0, 0.65)], [GateResult::Failed; 2]);
    assert_eq!(gate(0.02, 100.0, 0.7), GateResult::Passed);
    let text = summary(&runs(0.02, 30.0, 0.7)).replace("\n  ", " ");
    assert!(text.contains("up to 70% of the CPU for b, against 2% for a"), "{text}");

    // In one run, a slow driver leaves more of the CPU to the same other programs.
    let mut interleaved = Run::made_up("r");
    for round in 1..=5 {
        interleaved.passed(config("a", 1), round, 100.0).outside_cpu_share = Some(0.3);
        interleaved.passed(config("b", 1), round, 30.0).outside_cpu_share = Some(0.6);
    }
    assert_eq!(judged(&[interleaved]).0, GateResult::Failed);
}

#[test]
fn a_saved_throughput_above_the_rate_is_no_lead() {
    let runs = [("a", 2.94), ("b", 2.0)].map(|(target, speed)| {
        let mut run = Run::made_up(target);
        run.info.plan.settings.rate = Some(2.0);
        for round in 1..=5 {
            run.staged(config(target, 1), round, [100.0; 3]).window_s = Some(1000.0 / speed);
        }
        run
    });
    let sides = sides(&runs);
    let ratios = compare(&sides, Judging::default()).unwrap().candidates[0].ratios;
    assert_eq!(ratios.get(Measure::Throughput).unwrap().value(), 1.0);
}

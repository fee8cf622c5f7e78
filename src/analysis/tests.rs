use super::*;
use crate::model::made_up::{Noise, config};
use crate::model::{Config, Judging, Matmul, Run, Status, Verify};

/// A shared machine: speed wanders, each trial has its own noise, and one in twelve is halved.
struct Drifting {
    noise: Noise,
    level: f64,
}

impl Drifting {
    fn speed(&mut self) -> f64 {
        self.level = 0.97 * self.level + 0.035 * self.noise.normal();
        let stall = if self.noise.uniform() < 1.0 / 12.0 { 0.5 } else { 1.0 };
        1000.0 * stall * (self.level + 0.06 * self.noise.normal()).exp()
    }

    /// Each round runs each count once on each target, in shuffled order.
    fn run(&mut self, targets: &[(&str, f64)], rounds: u32, counts: u32) -> Run {
        let (mut run, mut order) = (Run::made_up("r"), targets.to_vec());
        for round in 1..=rounds {
            for threads in 1..=counts {
                for &(target, factor) in &order {
                    run.passed(config(target, threads), round, self.speed() * factor);
                }
                if self.noise.uniform() < 0.5 {
                    order.reverse();
                }
            }
        }
        run
    }
}

fn judged(runs: &[Run]) -> (Gate, Vec<Verdict>) {
    let sides = sides(runs);
    let comparison = compare(&sides, Judging { gate: true, ..Judging::default() }).unwrap();
    (
        comparison.gate().unwrap(),
        comparison.candidates[0].configs().map(|pair| pair.verdict).collect(),
    )
}

/// The outcomes of 400 comparisons.
fn simulate(runs: impl Fn(&mut Drifting) -> Vec<Run>) -> Vec<(Gate, Vec<Verdict>)> {
    (0..400).map(|seed| judged(&runs(&mut Drifting { noise: Noise(seed), level: 0.0 }))).collect()
}

fn gates(outcomes: &[(Gate, Vec<Verdict>)], gate: Gate) -> usize {
    outcomes.iter().filter(|outcome| outcome.0 == gate).count()
}

fn alarms(outcomes: &[(Gate, Vec<Verdict>)]) -> usize {
    let differs = |verdict: &Verdict| matches!(verdict, Verdict::Faster | Verdict::Slower);
    outcomes.iter().filter(|(_, verdicts)| verdicts.iter().any(differs)).count()
}

#[test]
fn under_drift_the_gate_passes_equals_and_fails_a_slowdown() {
    let with = |factor| simulate(|machine| vec![machine.run(&[("a", 1.0), ("b", factor)], 20, 1)]);
    let equal = with(1.0);
    assert!(gates(&equal, Gate::Failed) <= 8, "{}", gates(&equal, Gate::Failed));
    assert!(gates(&equal, Gate::Passed) >= 280, "{}", gates(&equal, Gate::Passed));
    assert!(gates(&with(0.8), Gate::Failed) >= 380);
    assert!(gates(&with(0.9), Gate::Passed) <= 28);
}

#[test]
fn many_configs_raise_no_more_false_alarms_than_one() {
    for rounds in [2, 5, 10] {
        let outcomes = simulate(|machine| vec![machine.run(&[("a", 1.0), ("b", 1.0)], rounds, 14)]);
        assert!(alarms(&outcomes) <= 28, "{rounds} rounds: {}", alarms(&outcomes));
    }
}

#[test]
fn drift_between_separate_runs_is_not_a_difference() {
    for rounds in [5, 20] {
        let outcomes =
            simulate(|machine| ["a", "b"].map(|t| machine.run(&[(t, 1.0)], rounds, 1)).into());
        assert!(alarms(&outcomes) <= 20, "{rounds} rounds: {}", alarms(&outcomes));
    }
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
        (Some(Pass), Some(Crash), Gate::Failed, Some(Verdict::Broke)),
        (Some(Hang), Some(Pass), Gate::Passed, Some(Verdict::Fixed)),
        (Some(Crash), Some(Crash), Gate::Passed, Some(Verdict::Same)),
        (Some(Skipped), Some(Skipped), Gate::Passed, Some(Verdict::Inconclusive)),
        (Some(Pass), Some(Skipped), Gate::Inconclusive, Some(Verdict::Inconclusive)),
        (Some(Pass), Some(Aborted), Gate::Inconclusive, Some(Verdict::Inconclusive)),
        (Some(Interrupted), Some(Pass), Gate::Inconclusive, Some(Verdict::Inconclusive)),
        (Some(Pass), None, Gate::Inconclusive, None),
        (None, Some(Crash), Gate::Inconclusive, None),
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
    assert_eq!(judged(&[one_round]), (Gate::Inconclusive, vec![Verdict::Inconclusive]));
}

#[test]
fn other_work_gets_no_speed_verdict() {
    let run = |speed: f64| {
        let mut run = Run::made_up("r");
        (1..=5).for_each(|round| _ = run.passed(config("a", 1), round, speed));
        run
    };
    assert_eq!(judged(&[run(100.0), run(50.0)]), (Gate::Failed, vec![Verdict::Slower]));
    assert_eq!(judged(&[run(100.0), run(100.0)]), (Gate::Passed, vec![Verdict::Same]));
    let changes: [fn(&mut Run); 4] = [
        |run| run.info.workload_version += 1,
        |run| run.info.plan.settings.verify = Verify::Off,
        |run| run.info.plan.settings.profile = true,
        |run| run.info.plan.settings.rate = Some(50.0),
    ];
    for change in changes {
        let mut runs = [run(100.0), run(50.0)];
        change(&mut runs[1]);
        assert_eq!(judged(&runs), (Gate::Inconclusive, vec![Verdict::Inconclusive]));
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

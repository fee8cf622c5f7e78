//! Runs of a job, compared and followed group by group.

use super::ratio::Verdict;
use super::trend::{self, TrendReport};
use super::*;
use crate::analysis::{by_group, sides};
use crate::model::made_up::{Noise, config};
use crate::model::*;
use crate::report::Look;

const GATE: Judging = Judging { threshold: DEFAULT_THRESHOLD, gate: true };

/// `ui` keeps its rate whatever its latency, and `batch` runs freely. Each varies by `noise`.
fn job(day: u64, target: &str, ui_us: f64, batch_per_s: f64, noise: [f64; 2]) -> Run {
    let group = |name: &str, threads, rate: Option<f64>| JobGroup {
        name: name.into(),
        config: config(target, threads),
        rate: rate.map(Rate::from),
    };
    let mix = Config::of_job("job:app", vec![group("ui", 1, Some(50.0)), group("batch", 4, None)]);
    let (mut run, mut random) = (Run::made_up(&format!("r{day}")), Noise(day));
    (run.info.started, run.info.machine.host) = (format!("2026-03-{day:02}T02:00:00Z"), "h".into());
    for round in 1..=8 {
        let [ui, batch] = noise.map(|noise| (noise * random.normal()).exp());
        let mut parts = Run::default();
        let mut ui = parts.staged(config(target, 1), round, [ui_us * ui / 3.0; 3]).clone();
        ui.window_s = Some(ui.cycles() as f64 / 50.0);
        let batch = parts.passed(config(target, 4), round, batch_per_s * batch).clone();
        run.passed(mix.clone(), round, 1.0).groups = vec![ui, batch];
    }
    by_group(run)
}

fn steady(day: u64, target: &str, ui_us: f64, batch_per_s: f64) -> Run {
    job(day, target, ui_us, batch_per_s, [0.005; 2])
}

/// The gate, and the verdicts on `ui` and `batch`.
fn judged(runs: &[Run]) -> (GateResult, Vec<Verdict>) {
    let sides = sides(runs);
    let comparison = compare(&sides, GATE).unwrap();
    let mut pairs = Vec::from_iter(comparison.configs().map(|(_, pair)| pair));
    pairs.sort_by_key(|pair| pair.candidate.threads());
    (comparison.gate().unwrap(), pairs.iter().map(|it| it.verdict(comparison.measure)).collect())
}

#[test]
fn a_paced_group_is_judged_by_its_latency_and_another_by_its_throughput() {
    use Verdict::*;
    for (ui_us, batch_per_s, gate, verdicts) in [
        (300.0, 100.0, GateResult::Passed, [Same, Same]),
        (600.0, 100.0, GateResult::Failed, [Slower, Same]),
        (300.0, 50.0, GateResult::Failed, [Same, Slower]),
        // A gain in one group does not pay for a loss in the other.
        (600.0, 400.0, GateResult::Failed, [Slower, Faster]),
    ] {
        let runs = [steady(1, "old", 300.0, 100.0), steady(2, "new", ui_us, batch_per_s)];
        assert_eq!(judged(&runs), (gate, verdicts.to_vec()), "{ui_us} {batch_per_s}");
    }
}

#[test]
fn a_steady_group_does_not_make_a_noisy_ones_noise_a_regression() {
    for day in 1..=14 {
        let runs = [day, day + 14].map(|day| job(day, "a", 300.0, 100.0, [0.0, 0.4]));
        assert_ne!(judged(&runs).0, GateResult::Failed, "day {day}");
    }
}

#[test]
fn a_trend_names_the_group_that_slowed() {
    let ui_us = |day| if day > 6 { 900.0 } else { 300.0 };
    let runs = Vec::from_iter((1..=9).map(|day| steady(day, "a", ui_us(day), 100.0)));
    let sides = trend::in_order(&runs, &Look::default()).unwrap();
    let report = TrendReport::new(&sides, GATE);
    assert_eq!(report.gate(), Some(GateResult::Failed));
    let json = report.json();
    let [step] = &json["changes"].as_array().unwrap()[..] else { panic!("{json}") };
    let cells = ["group", "beside", "measure", "run_id"].map(|key| step[key].as_str().unwrap());
    assert_eq!(cells, ["ui", "batch", "p50", "r7"]);
}

//! How often verdicts are right, on made-up machines. `--nocapture` shows the counts.

use super::{GateResult, compare};
use crate::analysis::sides;
use crate::model::made_up::{Noise, config};
use crate::model::{CYCLE_STAGE, Config, Judging, Run, StageLatency};

const COMPARISONS: usize = 400;

/// A shared machine: speed wanders, each trial has its own noise, and one in twelve is halved.
struct Machine {
    noise: Noise,
    level: f64,
    /// Of a trial, by config. A target's is this times the target's own.
    scatter: Vec<f64>,
}

/// A label, a speed and a factor on the noise.
type Target = (&'static str, f64, f64);

impl Machine {
    /// With several configs, the noisiest has about ten times the noise of the quietest.
    fn new(seed: usize, configs: usize) -> Self {
        let mut noise = Noise(seed as u64);
        let mut scatter = || if configs == 1 { 0.06 } else { 0.06 * (0.7 * noise.normal()).exp() };
        let scatter = (0..configs).map(|_| scatter()).collect();
        Self { level: 0.14 * noise.normal(), noise, scatter }
    }

    /// Each round runs each config once on each target, in shuffled order. Four make a series.
    fn run(&mut self, targets: &[Target], rounds: u32) -> Run {
        let (mut run, mut order) = (Run::made_up("r"), targets.to_vec());
        for round in 1..=rounds {
            for (place, scatter) in (0..).zip(self.scatter.clone()) {
                for &(target, factor, noisier) in &order {
                    let speed = self.speed(scatter * noisier) * factor;
                    let mut time =
                        |scatter: f64| (scatter * self.noise.normal()).exp() * 1e6 / speed;
                    let (p50_us, p99_us) = (Some(time(0.02)), Some(3.0 * time(0.2)));
                    let name = CYCLE_STAGE.into();
                    let stage = StageLatency { name, p50_us, p99_us, ..StageLatency::default() };
                    let mem_bytes = Some(1024 << (place / 4));
                    let config = Config { mem_bytes, ..config(target, place % 4 + 1) };
                    run.passed(config, round, speed).stages = vec![stage];
                }
                if self.noise.uniform() < 0.5 {
                    order.reverse();
                }
            }
        }
        run
    }

    fn speed(&mut self, scatter: f64) -> f64 {
        self.level = 0.97 * self.level + 0.035 * self.noise.normal();
        let stall = if self.noise.uniform() < 1.0 / 12.0 { 0.5 } else { 1.0 };
        1000.0 * stall * (self.level + scatter * self.noise.normal()).exp()
    }
}

#[derive(Debug, Default)]
struct Counts {
    passed: usize,
    failed: usize,
    /// Comparisons that call anything faster or slower: a config or a mean, by any measure.
    claims: usize,
}

fn simulate(name: &str, configs: usize, runs: impl Fn(&mut Machine) -> Vec<Run>) -> Counts {
    let mut found = Counts::default();
    for seed in 0..COMPARISONS {
        let runs = runs(&mut Machine::new(seed, configs));
        let sides = sides(&runs);
        let comparison = compare(&sides, Judging { gate: true, ..Judging::default() }).unwrap();
        let means = comparison.candidates.iter().map(|candidate| candidate.ratios);
        let means = means.chain(comparison.series().map(|(_, series)| series.ratios));
        let all = comparison.configs().map(|(_, config)| config.ratios).chain(means);
        found.claims += usize::from(all.flat_map(|each| each.iter()).any(|ratio| ratio.differs()));
        found.passed += usize::from(comparison.gate() == Some(GateResult::Passed));
        found.failed += usize::from(comparison.gate() == Some(GateResult::Failed));
    }
    println!("{name}, {configs} configs: {found:?} of {COMPARISONS}");
    found
}

#[test]
fn under_drift_the_gate_passes_equals_and_fails_a_slowdown() {
    let with = |factor| {
        let targets = [("a", 1.0, 1.0), ("b", factor, 1.0)];
        simulate(&format!("speed {factor}"), 1, |machine| vec![machine.run(&targets, 20)])
    };
    let equal = with(1.0);
    assert!(equal.failed <= 8 && equal.passed >= 260, "{equal:?}");
    assert!(with(0.8).failed >= 380);
    assert!(with(0.9).passed <= 20);
}

const EQUALS: [Target; 2] = [("a", 1.0, 1.0), ("b", 1.0, 2.0)];

/// Rounds and configs.
const SHAPES: [(u32, usize); 7] = [(2, 16), (3, 1), (3, 4), (3, 16), (5, 16), (10, 4), (20, 1)];

#[track_caller]
fn assert_few_claims(name: &str, runs: fn(&mut Machine, u32) -> Vec<Run>) {
    let claims = SHAPES.map(|(rounds, configs)| {
        simulate(&format!("{name}, {rounds} rounds"), configs, |machine| runs(machine, rounds))
            .claims
    });
    assert!(claims.iter().all(|claims| claims * 20 <= COMPARISONS), "{claims:?}");
}

#[test]
fn equals_in_one_run_seldom_get_a_false_claim() {
    assert_few_claims("one run", |machine, rounds| vec![machine.run(&EQUALS, rounds)]);
}

#[test]
fn drift_between_separate_runs_is_not_a_difference() {
    assert_few_claims("separate", |machine, rounds| {
        EQUALS.map(|target| machine.run(&[target], rounds)).into()
    });
}

//! How long the rest of a plan will take.
//!
//! A trial is more than its window. Each thread is set up, warmed up and released, and the window
//! stays open for `--min-cycles`, so a trial of 64 threads can take ten times as long as one of 1.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use crate::analysis::{passing_measures, stats};
use crate::model::{Config, DeviceKind, Run, RunInfo, Settings, Status, Trial};

// These stand in until a trial has run. They are rounded from runs on four drivers.
/// Starting a worker, loading the driver and building the kernel.
const START_S: f64 = 0.3;
/// Allocating, filling and releasing a thread's memory.
const SETUP_S_PER_BYTE: f64 = 2e-9;
/// A cycle's transfers and checking.
const CYCLE_S_PER_BYTE: f64 = 0.4e-9;
/// Its kernel on one core of a CPU, for each column of the matrix.
const KERNEL_S_PER_BYTE: f64 = 0.006e-9;

/// The part of a cycle by which the last ones under way lengthen a window.
const TAIL_CYCLES: f64 = 0.7;
/// Between closer thread counts, noise outweighs what a thread adds.
const LEAST_SPAN: u32 = 4;

pub struct TimeLeft {
    settings: Settings,
    rounds: u32,
    /// For each planned config, how many rounds have it still to run.
    pending: HashMap<Config, BTreeMap<u32, u32>>,
    costs: HashMap<Config, Cost>,
}

/// What is known about the trials of series that do the same work.
struct Cost {
    /// Guesses: the time of a cycle at full throughput, and what a thread adds besides cycles.
    cycle_s: f64,
    thread_s: f64,
    /// The latest pass at each thread count.
    seen: BTreeMap<u32, Timed>,
}

#[derive(Clone, Copy)]
struct Timed {
    /// One over the throughput.
    cycle_s: f64,
    outside_window_s: f64,
}

/// How the threads share a queue or wait changes little beside what a size or a kernel does.
fn work(config: &Config) -> Config {
    Config { threads: 0, queue: None, wait: None, ..config.clone() }
}

impl TimeLeft {
    pub fn new(Run { info, trials, .. }: &Run) -> Self {
        let plan = &info.plan;
        let (settings, (pending, costs)) = (plan.settings.clone(), Default::default());
        let mut left = Self { settings, rounds: plan.rounds, pending, costs };
        for group in &plan.groups {
            for series in group.series.iter().filter(|series| plan.barring(series).is_none()) {
                let counts = group.thread_counts.iter().map(|&threads| (threads, plan.rounds));
                left.pending.insert(series.clone(), counts.collect());
                left.costs.insert(work(series), Cost::guess(info, series));
            }
        }
        trials.iter().for_each(|trial| left.observe(trial));
        left
    }

    pub fn observe(&mut self, trial: &Trial) {
        let config = &trial.ticket.config;
        let counts = self.pending.get_mut(&config.series());
        if let Some(rounds) = counts.and_then(|counts| counts.get_mut(&config.threads))
            && trial.outcome.status != Status::Interrupted
        {
            *rounds = self.rounds.saturating_sub(trial.ticket.round).min(*rounds);
        }
        if let Some(cost) = self.costs.get_mut(&work(config))
            && let Some(measures) = passing_measures(trial)
            && let Some(window_s) = measures.window_s
        {
            let cycle_s = window_s / measures.cycles().max(1) as f64;
            let outside_window_s = (trial.wall_s - window_s).max(0.0);
            cost.seen.insert(config.threads, Timed { cycle_s, outside_window_s });
        }
    }

    /// `None` if no planned trial is left: a search may still add some.
    pub fn estimate(&self) -> Option<Duration> {
        let (mut seconds, start_s) = (0.0, self.start_s());
        for (series, counts) in &self.pending {
            let cost = &self.costs[&work(series)];
            let thread_s = cost.thread_s();
            for (&threads, &rounds) in counts {
                let trial_s = cost.trial_s(threads, start_s, thread_s, &self.settings);
                seconds += f64::from(rounds) * trial_s;
            }
        }
        (seconds > 0.0).then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    }

    /// What a trial of a series that has not yet run takes to start, going by the other series.
    fn start_s(&self) -> f64 {
        let least = |cost: &Cost| {
            let starts = cost.seen.values().map(|timed| timed.outside_window_s);
            starts.min_by(f64::total_cmp)
        };
        stats::median(self.costs.values().filter_map(least)).unwrap_or(START_S)
    }
}

impl Cost {
    fn guess(info: &RunInfo, config: &Config) -> Self {
        // A job takes about as long as its largest group.
        let config = config.and_groups().max_by_key(|config| config.mem_bytes).unwrap_or(config);
        let bytes = config.mem_bytes.unwrap_or(0) as f64;
        let on_cpu = info.target(&config.target).is_some_and(|t| t.device.kind == DeviceKind::Cpu);
        let columns = if on_cpu { config.matrix.unwrap_or(0) } else { 0 };
        let kernel_s = KERNEL_S_PER_BYTE * f64::from(columns) / info.machine.cpus.max(1) as f64;
        Self {
            cycle_s: bytes * (CYCLE_S_PER_BYTE + kernel_s),
            thread_s: bytes * SETUP_S_PER_BYTE,
            seen: BTreeMap::new(),
        }
    }

    /// What one more thread adds outside the window. The guess has one vote among the trials.
    fn thread_s(&self) -> f64 {
        let Some((&most, last)) = self.seen.last_key_value() else {
            return self.thread_s + self.cycle_s;
        };
        // The first may have built the kernel, which later ones find in the driver's cache.
        let distant = self.seen.range(..=most.saturating_sub(LEAST_SPAN)).skip(1);
        let slopes = distant.map(|(&threads, timed)| {
            (last.outside_window_s - timed.outside_window_s) / f64::from(most - threads)
        });
        let guess = self.thread_s + last.cycle_s;
        stats::median(slopes.chain([guess])).unwrap_or(guess).max(0.0)
    }

    fn trial_s(&self, threads: u32, start_s: f64, thread_s: f64, settings: &Settings) -> f64 {
        let nearest = self.seen.range(..=threads).next_back().or(self.seen.first_key_value());
        let guess = Timed { cycle_s: self.cycle_s, outside_window_s: start_s };
        let (&from, timed) = nearest.unwrap_or((&0, &guess));
        let added_s = thread_s * (f64::from(threads) - f64::from(from));
        let paced_s = settings.rate.map_or(0.0, f64::recip);
        let all_once_s = timed.cycle_s.max(paced_s) * f64::from(threads);
        let window_s = match settings.cycles {
            Some(cycles) => cycles as f64 * all_once_s,
            None => {
                let least_s = settings.min_cycles as f64 * all_once_s;
                least_s.max(settings.duration.as_secs_f64()) + TAIL_CYCLES * all_once_s
            }
        };
        (timed.outside_window_s + added_s).max(0.0) + window_s
    }
}

/// "40s", "2m 30s", "14m", "3h 20m": no finer than an estimate deserves.
pub fn roughly(time: Duration) -> String {
    let step = match time.as_secs() {
        ..30 => 1,
        30..300 => 10,
        300..3600 => 60,
        3600..86_400 => 600,
        _ => 3600,
    };
    let steps = (time.as_secs_f64() / step as f64).round().max(1.0) as u64;
    humantime::format_duration(Duration::from_secs(steps.saturating_mul(step))).to_string()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::model::made_up::{Noise, config};
    use crate::model::units::MIB;
    use crate::model::{SeriesGroup, Sharing};

    /// Threads, cycles, window and wall time of `--mem 20MiB` on PoCL 3.1 and 2 cores. The first
    /// trial built the kernel.
    const RECORDED: [[f64; 4]; 9] = [
        [1.0, 33.0, 1.0, 3.314],
        [2.0, 57.0, 1.015, 1.673],
        [3.0, 66.0, 1.019, 1.635],
        [4.0, 61.0, 1.032, 1.809],
        [8.0, 65.0, 1.079, 2.036],
        [16.0, 73.0, 1.196, 2.481],
        [32.0, 127.0, 1.908, 4.853],
        [48.0, 191.0, 2.793, 6.753],
        [64.0, 255.0, 3.691, 8.749],
    ];

    /// `--threads 1..64 --mem 20MiB`, interpolated from those, with noise of 5%.
    fn first_command() -> Run {
        let (mut run, mut noise) = (Run::made_up("r"), Noise(1));
        for queue in [Sharing::Private, Sharing::Shared] {
            let series = Config { mem_bytes: Some(20 * MIB), queue: Some(queue), ..config("a", 0) };
            for threads in 1..=64 {
                let at = f64::from(threads);
                let [low, high] = RECORDED.array_windows().find(|[_, high]| high[0] >= at).unwrap();
                let share = (at - low[0]) / (high[0] - low[0]);
                let [cycles, window_s, wall_s] =
                    [1, 2, 3].map(|i| low[i] + share * (high[i] - low[i]));
                let measures = run.passed(series.with_threads(threads), 1, 1.0);
                (measures.thread_cycles, measures.window_s) = (vec![cycles as u64], Some(window_s));
                run.trials.last_mut().unwrap().wall_s = wall_s * (1.0 + 0.05 * noise.normal());
            }
            let thread_counts = (1..=64).collect();
            run.info.plan.groups.push(SeriesGroup { series: vec![series], thread_counts });
        }
        (run.info.plan.rounds, run.info.machine.cpus) = (1, 2);
        run.info.targets[0].device.kind = DeviceKind::Cpu;
        run
    }

    /// The estimate over the truth, before each trial.
    fn ratios(run: &Run) -> Vec<f64> {
        let mut left = TimeLeft::new(&Run { trials: Vec::new(), ..run.clone() });
        let mut ratios = Vec::new();
        for (index, trial) in run.trials.iter().enumerate() {
            let truth: f64 = run.trials[index..].iter().map(|trial| trial.wall_s).sum();
            ratios.extend(left.estimate().map(|estimate| estimate.as_secs_f64() / truth));
            left.observe(trial);
        }
        assert_eq!(left.estimate(), None);
        ratios
    }

    #[track_caller]
    fn assert_close(ratios: &[f64]) {
        assert!(ratios.iter().all(|ratio| (1.0 / 1.5..1.5).contains(ratio)), "{ratios:.2?}");
    }

    #[test]
    fn trials_that_grow_with_their_threads_are_foreseen() {
        let ratios = ratios(&first_command());
        assert_close(&ratios[..1]);
        assert_close(&ratios[2..]);
    }

    #[test]
    fn a_slow_start_is_expected_of_the_scenarios_still_to_come() {
        let mut run = Run::made_up("r");
        for scenario in 1..=10 {
            let series =
                Config { scenario: scenario.to_string(), mem_bytes: None, ..config("a", 0) };
            for threads in [1, 2] {
                run.passed(series.with_threads(threads), 1, 1.0).window_s = Some(1.0);
                run.trials.last_mut().unwrap().wall_s = 4.0;
            }
            run.info
                .plan
                .groups
                .push(SeriesGroup { series: vec![series], thread_counts: vec![1, 2] });
        }
        run.info.plan.rounds = 1;
        assert_close(&ratios(&run)[1..]);
    }

    /// `CLSTRESS_TIMED_RUN=DIR` adds a finished run of your own, and `--nocapture` shows the ratios.
    #[test]
    fn four_real_runs_are_foreseen_after_a_few_trials() {
        let reference =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1-four-drivers");
        let dirs = ["intel", "nvidia", "pocl", "rusticl"].map(|driver| reference.join(driver));
        for dir in dirs.into_iter().chain(std::env::var_os("CLSTRESS_TIMED_RUN").map(Into::into)) {
            let ratios = ratios(&crate::journal::read(&dir).unwrap());
            println!("{}: estimate over truth before each trial: {ratios:.2?}", dir.display());
            assert_close(&ratios[3..]);
        }
    }

    #[test]
    fn a_wait_is_rounded() {
        let waits = [0, 12, 128, 535, 12_000].map(|seconds| roughly(Duration::from_secs(seconds)));
        assert_eq!(waits, ["1s", "12s", "2m 10s", "9m", "3h 20m"]);
    }
}

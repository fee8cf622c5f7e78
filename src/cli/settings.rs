//! The flags that say how each trial is made, and what follows a failure.

use std::time::Duration;

use clap::value_parser;

use super::parse::{self, word};
use crate::model::limits::{MAX_CYCLES, MAX_TRIALS};
use crate::model::{AfterFailure, SHORTEST_INTERVAL, Settings, Verify};

/// From this length on a window is a soak, and is saved in intervals.
const SOAK: Duration = Duration::from_secs(10);
const INTERVALS_PER_SOAK: u32 = 360;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Trials")]
pub struct SettingArgs {
    /// How long each trial is measured
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse::duration)]
    duration: Duration,

    /// Measure for longer, until the threads average this many cycles
    #[arg(long, value_name = "N", default_value = "3", value_parser = value_parser!(u64).range(1..=MAX_CYCLES))]
    min_cycles: u64,

    /// Run exactly N cycles per thread, however long they take
    #[arg(long, value_name = "N", conflicts_with_all = ["duration", "min_cycles"])]
    #[arg(value_parser = value_parser!(u64).range(1..=MAX_CYCLES))]
    cycles: Option<u64>,

    /// Run every configuration this many times, in shuffled order. A comparison needs 5 or more
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u32).range(1..=MAX_TRIALS as i64))]
    pub repeat: u32,

    /// Report a hang when no call returns on any thread for this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse::duration)]
    pub timeout: Duration,

    /// The timeout for program builds and first launches
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = parse::duration)]
    build_timeout: Duration,

    #[command(flatten)]
    after_failure: AfterFailureArgs,

    /// Run configs that exceed the device's memory or free host memory, instead of skipping them
    #[arg(long)]
    overcommit: bool,

    /// The seed for the input data and the order of the trials
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,

    /// Check every byte of every result, or none
    #[arg(long, default_value = "full", value_parser = word::<Verify>())]
    verify: Verify,

    /// Split each stage into the enqueue call, queued, submitted, running and wake-up
    #[arg(long)]
    profile: bool,

    /// Start N cycles a second over all threads, and count latency from each intended start
    #[arg(long, value_name = "N", value_parser = parse::rate)]
    rate: Option<f64>,

    /// Keep each thread's latest calls in traces/, for Perfetto
    #[arg(long)]
    trace: bool,

    /// Save throughput, p99 and memory this often [default: 1s or more, if --duration is 10s or more]
    #[arg(long, value_name = "TIME", value_parser = parse::duration)]
    pub interval: Option<Duration>,
}

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Trials")]
pub struct AfterFailureArgs {
    /// After a failure, still run the higher thread counts
    #[arg(long)]
    keep_going: bool,

    /// Stop the run at the first failure
    #[arg(long, conflicts_with = "keep_going")]
    fail_fast: bool,
}

impl AfterFailureArgs {
    pub fn choice(self) -> AfterFailure {
        match (self.keep_going, self.fail_fast) {
            (true, _) => AfterFailure::KeepGoing,
            (_, true) => AfterFailure::StopRun,
            _ => AfterFailure::SkipSeries,
        }
    }
}

impl SettingArgs {
    pub fn settings(&self) -> Settings {
        let usual_interval =
            Duration::from_secs((self.duration / INTERVALS_PER_SOAK).as_secs().max(1));
        let asked_interval = self.interval.map(|interval| interval.max(SHORTEST_INTERVAL));
        Settings {
            duration: self.duration,
            min_cycles: self.min_cycles,
            cycles: self.cycles,
            timeout: self.timeout,
            build_timeout: self.build_timeout,
            overcommit: self.overcommit,
            seed: self.seed,
            verify: self.verify,
            profile: self.profile,
            trace: self.trace,
            rate: self.rate,
            interval: asked_interval.or((self.duration >= SOAK).then_some(usual_interval)),
            sample_threads: false,
            recording_bytes: None,
        }
    }

    pub fn after_failure(&self) -> AfterFailure {
        self.after_failure.choice()
    }
}

//! Progress on stderr: a bar on a terminal, a line for each trial anywhere else.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::model::units::count;
use crate::model::{Config, DEFAULT_SCENARIO, Interval, Run, Status, Trial};
use crate::plan::{Order, Planner};
use crate::report::plain;

/// Few enough that drawing takes nothing from the driver.
const DRAWS_PER_SECOND: u8 = 4;

pub struct Progress {
    bar: ProgressBar,
    quiet: bool,
    names_targets: bool,
    done: u64,
    remaining: u64,
    /// A running mean of the latest trials' times.
    pace_s: f64,
    began: Instant,
    current: String,
    stuck_threads: u32,
}

impl Progress {
    pub fn new(run: &Run, quiet: bool) -> Self {
        let target = match !quiet && std::io::stderr().is_terminal() {
            true => ProgressDrawTarget::stderr_with_hz(DRAWS_PER_SECOND),
            false => ProgressDrawTarget::hidden(),
        };
        let style = ProgressStyle::with_template("{bar:20} {pos}/{len}, {prefix} left: {wide_msg}");
        let settings = &run.info.plan.settings;
        Self {
            bar: ProgressBar::with_draw_target(None, target)
                .with_style(style.expect("it is valid")),
            quiet,
            names_targets: run.info.targets.len() > 1,
            done: run.trials.len() as u64,
            remaining: 0,
            pace_s: settings.duration.as_secs_f64(),
            began: Instant::now(),
            current: String::new(),
            stuck_threads: 0,
        }
    }

    pub fn begin(&mut self, order: &Order, planner: &dyn Planner) {
        let activity =
            planner.activity().map(|activity| format!("{activity}: ")).unwrap_or_default();
        self.current = plain(&format!("{activity}{}", self.name(&order.config)));
        self.remaining = planner.remaining().max(1) as u64;
        self.began = Instant::now();
        self.stuck_threads = 0;
        self.bar.set_length(self.done + self.remaining);
        self.bar.set_position(self.done);
        self.bar.set_message(self.current.clone());
        self.tick();
    }

    pub fn tick(&self) {
        let spent_s = self.began.elapsed().as_secs_f64().min(self.pace_s);
        let left_s = (self.pace_s * self.remaining as f64 - spent_s).ceil() as u64;
        let rounded_s = if left_s > 600 { left_s.next_multiple_of(60) } else { left_s };
        self.bar.set_prefix(humantime::format_duration(Duration::from_secs(rounded_s)).to_string());
    }

    pub fn interval(&mut self, interval: &Interval) {
        if interval.stuck_threads
            > std::mem::replace(&mut self.stuck_threads, interval.stuck_threads)
        {
            self.say(&format!(
                "{}: {} stuck",
                self.current,
                count(interval.stuck_threads.into(), "thread")
            ));
        }
    }

    pub fn end(&mut self, trial: &Trial) {
        let status = trial.outcome.status;
        let total = self.done + self.remaining;
        self.done += 1;
        if status == Status::Pass {
            self.pace_s += (trial.wall_s - self.pace_s) / self.done.min(8) as f64;
        }
        if status.is_failure() || self.bar.is_hidden() && status != Status::Skipped {
            let summary = plain(&trial.outcome.summary());
            self.say(&format!("[{}/{total}] {}: {summary}", self.done, self.current));
        }
    }

    fn say(&self, line: &str) {
        if !self.quiet {
            // A closed stderr must not end the run.
            self.bar.suspend(|| drop(writeln!(std::io::stderr(), "{line}")));
        }
    }

    fn name(&self, config: &Config) -> String {
        let parts = [
            self.names_targets.then(|| config.target.clone()),
            (config.scenario != DEFAULT_SCENARIO).then(|| config.scenario.clone()),
            Some(config.load()),
            config.queue.map(|queue| format!("{queue} queue")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

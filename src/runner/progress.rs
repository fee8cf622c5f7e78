//! Progress on stderr: a bar on a terminal, a line for each trial anywhere else.

use std::time::{Duration, Instant};

use super::Outlook;
use super::status_line::StatusLine;
use crate::model::units::count;
use crate::model::{Config, DEFAULT_SCENARIO, Interval, Run, Status, Trial};
use crate::plan::{Order, TimeLeft, roughly};
use crate::report::names::{Names, join};
use crate::report::plain;

/// An estimate goes through the whole plan, so trials that are quicker than this share one.
const ESTIMATE_EVERY: Duration = Duration::from_secs(1);
/// Without a bar, the time left is said after this many trials, and then this often.
const TRIALS_TO_SETTLE: u64 = 3;
const SAY_EVERY: Duration = Duration::from_secs(60);

pub struct Progress {
    line: StatusLine,
    names_targets: bool,
    /// Of the plan's series.
    names: Names,
    done: u64,
    remaining: u64,
    time_left: TimeLeft,
    /// A running mean of the latest trials' times, for those that no plan lists.
    pace_s: f64,
    /// The latest estimate, and when it was made.
    estimate: Option<(Duration, Instant)>,
    said_at: Option<Instant>,
    current: String,
    stuck_threads: u32,
}

impl Progress {
    pub fn new(run: &Run, quiet: bool) -> Self {
        let settings = &run.info.plan.settings;
        Self {
            line: StatusLine::new("{bar:20} {pos}/{len}, {prefix} left: {wide_msg}", quiet),
            names_targets: run.info.targets.len() > 1,
            names: Names::among(run.info.plan.groups.iter().flat_map(|group| &group.series)),
            done: run.trials.len() as u64,
            remaining: 0,
            pace_s: settings.duration.as_secs_f64(),
            time_left: TimeLeft::new(run),
            estimate: None,
            said_at: None,
            current: String::new(),
            stuck_threads: 0,
        }
    }

    pub fn begin(&mut self, order: &Order, outlook: Outlook) {
        let activity = outlook.activity.map(|activity| format!("{activity}: "));
        let current = format!("{}{}", activity.unwrap_or_default(), self.name(&order.config));
        self.current = plain(current.trim_end_matches(": "));
        self.remaining = outlook.remaining.max(1) as u64;
        if self.estimate.is_none_or(|(_, made)| made.elapsed() >= ESTIMATE_EVERY) {
            self.estimate_afresh();
        }
        self.stuck_threads = 0;
        self.line.bar.set_length(self.done + self.remaining);
        self.line.bar.set_position(self.done);
        self.line.bar.set_message(self.current.clone());
        self.tick();
    }

    fn estimate_afresh(&mut self) {
        let planned = self.time_left.estimate();
        let paced = Duration::from_secs_f64(self.pace_s * self.remaining as f64);
        self.estimate = Some((planned.unwrap_or(paced), Instant::now()));
        if let Some(left) = planned.filter(|&left| left >= SAY_EVERY)
            && self.line.bar.is_hidden()
            && self.done >= TRIALS_TO_SETTLE
            && self.said_at.is_none_or(|said| said.elapsed() >= SAY_EVERY)
        {
            self.said_at = Some(Instant::now());
            self.line.say(&format!("about {} left", roughly(left)));
        }
    }

    pub fn tick(&self) {
        let Some((left, made)) = self.estimate else { return };
        // A trial that overruns takes nothing off the others.
        let spent = made.elapsed().min(left.div_f64(self.remaining as f64));
        self.line.bar.set_prefix(roughly(left.saturating_sub(spent)));
    }

    pub fn interval(&mut self, interval: &Interval) {
        if interval.stuck_threads
            > std::mem::replace(&mut self.stuck_threads, interval.stuck_threads)
        {
            self.line.say(&format!(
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
        self.time_left.observe(trial);
        if status == Status::Pass {
            self.pace_s += (trial.wall_s - self.pace_s) / self.done.min(8) as f64;
        }
        if status.is_failure() || self.line.bar.is_hidden() && status != Status::Skipped {
            let summary = trial.outcome.summary();
            self.line.say(&format!("[{}/{total}] {}: {summary}", self.done, self.current));
        }
    }

    fn name(&self, config: &Config) -> String {
        if config.is_job() {
            return self.names.series(config);
        }
        let parts = [
            self.names_targets.then(|| config.target.clone()),
            (config.scenario != DEFAULT_SCENARIO).then(|| config.scenario.clone()),
            Some(config.load()),
            config.queue.map(|queue| format!("{queue} queue")),
            Some(self.names.within_size(&Config { queue: None, kernel: None, ..config.clone() })),
        ];
        join(parts.into_iter().flatten())
    }
}

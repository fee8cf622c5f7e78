//! Settles, in a rerun, whether a worker that kept growing has a leak.

use std::time::Duration;

use anyhow::Result;

use super::other_drivers::OtherDrivers;
use crate::analysis::leak::{
    self, Growth, LONG_WINDOW, LONGEST_PERIOD, PERIODS, Resource, SHORTEST_PERIOD, SLOWDOWN,
};
use crate::model::units::GIB;
use crate::model::{
    Assignment, Config, Device, LeakWatch, Measures, Perturb, Phase, Settings, Status,
};
use crate::scenarios::{Counts, Scenario};
use crate::supervisor::{self, Observed, OnTick, run_trial};

/// Growth that a rerun has seen to stop, each with the config of the trial that showed it.
#[derive(Default)]
pub struct Caches(Vec<(Config, Growth)>);

impl Caches {
    /// The config of this series that filled a cache which leaves too little of `growth` for a
    /// rerun `factor` times as long to prove.
    fn explaining(&self, config: &Config, growth: &Growth, factor: f64) -> Option<&Config> {
        let series = |config: &Config| config.series().with_perturb(Perturb::Off);
        let explains = |(earlier, cache): &&(Config, Growth)| {
            (series(earlier), cache.resource) == (series(config), growth.resource)
                && !growth.without(cache).would_outgrow_pools(factor)
        };
        self.0.iter().find(explains).map(|(earlier, _)| earlier)
    }
}

pub struct LeakRerun<'a> {
    pub scenario: &'a Scenario,
    pub assignment: &'a Assignment,
    pub other_drivers: &'a mut OtherDrivers,
    pub on_tick: OnTick<'a>,
}

impl LeakRerun<'_> {
    /// What the trial that gave `first` comes to.
    pub fn settle(self, first: Observed, caches: &mut Caches) -> Result<Observed> {
        let window_s = first.measures.as_ref().and_then(|measures| measures.window_s);
        match (first.outcome.status, window_s) {
            _ if self.assignment.target.sanitizer.is_some() => Ok(first),
            (Status::Pass, Some(seconds)) => {
                self.after_pass(first, Duration::from_secs_f64(seconds), caches)
            }
            _ if first.reached_limit => self.after_limit(first),
            _ => Ok(first),
        }
    }

    fn after_pass(
        self,
        first: Observed,
        window: Duration,
        caches: &mut Caches,
    ) -> Result<Observed> {
        let suspects = leak::suspects(&first.samples, &first.readings);
        let Some(suspect) = suspects.first() else { return Ok(first) };
        if self.scenario.counts != Counts::Everything {
            return Ok(first.noting(format!("{suspect}, which is no leak in this scenario")));
        }
        if window >= LONG_WINDOW
            && self.assignment.config.perturbation() == Perturb::Off
            && !leak::had_backlog(&first.samples, &first.readings)
            && let Some(leak) = suspects.iter().find(|growth| growth.is_conclusive())
        {
            return Ok(leaking(first, leak));
        }
        // A suspect grew over half a window. The rerun is for one that half its periods would prove.
        let factor = PERIODS as f64 * SHORTEST_PERIOD.div_duration_f64(window).max(1.0);
        let mut provable = suspects.iter().filter(|growth| growth.would_outgrow_pools(factor));
        let Some(first_provable) = provable.clone().next() else {
            return Ok(first.noting(format!(
                "{suspect}, which is little enough to be a memory pool of the driver's"
            )));
        };
        let config = &self.assignment.config;
        let cache = |growth| caches.explaining(config, growth, factor);
        let Some(suspect) = provable.find(|growth| cache(growth).is_none()) else {
            let load = cache(first_provable).map(Config::load).unwrap_or_default();
            let note = format!("{first_provable}, as a cache did with {load} until it was full");
            return Ok(first.noting(note));
        };
        let cycles = affordable_cycles(&suspects, &self.assignment.target.device);
        let Some(rerun) = self.run(&first, window, cycles)? else {
            return Ok(first.noting(format!("{suspect}; a longer rerun would not fit the machine")));
        };
        Ok(match (rerun.outcome.status, leak_in(&rerun)) {
            (Status::Pass, Some(leak)) => leaking(first, &leak),
            (Status::Pass, None) => {
                let stopped = suspects.iter().filter(|growth| growth.has_stopped(&rerun.readings));
                caches.0.extend(stopped.map(|growth| (config.clone(), *growth)));
                first.noting(format!("{suspect}, but a longer run did not confirm a leak"))
            }
            _ if rerun.reached_limit => {
                first.noting(format!("{suspect}; in a longer rerun {}", rerun.outcome.reason))
            }
            _ => rerun.noting(format!("this was a longer rerun, after {suspect}")),
        })
    }

    /// A leak reaches any limit in the end, and is not excused by it.
    fn after_limit(self, first: Observed) -> Result<Observed> {
        if self.scenario.counts != Counts::Everything || first.outcome.phase != Some(Phase::Measure)
        {
            return Ok(first);
        }
        let cycles = first.measures.as_ref().map_or(0, Measures::cycles);
        let window = self.assignment.settings.duration;
        let Some(rerun) = self.run(&first, window, cycles / 2)? else { return Ok(first) };
        let first = Observed { survivor: rerun.survivor, ..first };
        let Some(leak) = leak_in(&rerun) else { return Ok(first) };
        let note = format!("it grew until {}", first.outcome.reason);
        Ok(leaking(first, &leak).noting(note))
    }

    /// `None` if `cycles` in all are too few to give each thread one in each period.
    fn run(self, first: &Observed, window: Duration, cycles: u64) -> Result<Option<Observed>> {
        let planned = self.assignment.clone();
        let most_cycles = cycles / PERIODS as u64 / u64::from(planned.config.threads);
        if most_cycles == 0 {
            return Ok(None);
        }
        let duration = window.clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        let assignment = Assignment {
            // Poison makes memory resident, and delays let a backlog grow.
            config: planned.config.with_perturb(Perturb::Off),
            target: self.other_drivers.alone(self.assignment)?,
            settings: Settings { duration, cycles: None, interval: None, ..planned.settings },
            leak_watch: Some(LeakWatch { most_cycles }),
            ..planned
        };
        let rerun = run_trial(self.scenario, assignment.clone(), self.on_tick)?;
        let had_backlog = |it: &Observed| leak::had_backlog(&it.samples, &rerun.readings);
        if leak_in(&rerun).is_none() || !(had_backlog(first) || had_backlog(&rerun)) {
            return Ok(Some(rerun));
        }
        // A leak goes with the cycles at any pace, and a backlog does not.
        let (duration, periods) = (duration * SLOWDOWN, rerun.readings.len() - 1);
        let cycles = rerun.measures.as_ref().map_or(0, Measures::cycles) / periods as u64;
        let rate = Some(cycles.max(1) as f64 / duration.as_secs_f64());
        let settings = Settings { duration, rate, ..assignment.settings };
        run_trial(self.scenario, Assignment { settings, ..assignment }, self.on_tick).map(Some)
    }
}

fn leak_in(rerun: &Observed) -> Option<Growth> {
    leak::leak(rerun.readings.get(1..)?)
}

fn leaking(mut observed: Observed, leak: &Growth) -> Observed {
    observed.outcome.status = Status::Leak;
    observed.outcome.reason = leak.to_string();
    observed.outcome.phase = Some(Phase::Measure);
    observed
}

/// How many cycles a rerun may make and stay well clear of what the machine has.
fn affordable_cycles(suspects: &[Growth], device: &Device) -> u64 {
    let limits = supervisor::host_limits(&[]);
    let half = |limit: Option<u64>| limit.unwrap_or(u64::MAX) / 2;
    let cycles = |growth: &Growth| {
        let room = match growth.resource {
            Resource::Threads => {
                half(limits.cgroup_tasks).min(half(limits.ulimit.processes)).min(2048)
            }
            Resource::Handles => half(limits.ulimit.open_files),
            Resource::DeviceMemory => device.memory_bytes / 4,
            Resource::MappedMemory | Resource::Memory => {
                let free = supervisor::free_memory_bytes().map_or(GIB, |free| free / 2);
                free.min(half(limits.ulimit.address_bytes))
            }
            // Half of what Linux allows by default.
            Resource::Mappings => 32_768,
        };
        (room as f64 / growth.per_cycle()) as u64
    };
    suspects.iter().map(cycles).min().unwrap_or(u64::MAX)
}

//! A trial as its groups of threads, and what each group of a job measured in each mix.

use std::collections::HashMap;

use super::{Point, Side};
use crate::model::{CYCLE_STAGE, Config, JobGroup, Measures, Run, StageLatency, Ticket, Trial};

/// A paced group has fallen behind when it makes less than this part of its rate.
const KEEPING_UP: f64 = 0.9;

/// One group's part in a trial. A plain trial is a job of one group.
#[derive(Clone, Copy)]
pub struct TrialGroup<'a> {
    /// `None` in a plain trial.
    pub group: Option<&'a JobGroup>,
    pub config: &'a Config,
    pub measures: Option<&'a Measures>,
}

pub fn groups_of(trial: &Trial) -> Vec<TrialGroup<'_>> {
    let (config, whole) = (&trial.ticket.config, trial.measures.as_ref());
    if config.groups.is_empty() {
        return vec![TrialGroup { group: None, config, measures: whole }];
    }
    let groups = config.groups.iter().enumerate();
    Vec::from_iter(groups.map(|(index, group)| TrialGroup {
        group: Some(group),
        config: &group.config,
        measures: whole.and_then(|whole| whole.groups.get(index)),
    }))
}

impl TrialGroup<'_> {
    /// The group's own config and measures, with the outcome of the whole trial.
    pub fn as_trial(self, whole: &Trial) -> Trial {
        let config = self.config.clone();
        Trial {
            ticket: Ticket { config, footprint_bytes: None, ..whole.ticket.clone() },
            outcome: whole.outcome.clone(),
            measures: self.measures.cloned(),
            wall_s: whole.wall_s,
        }
    }
}

/// The run with a trial for each group of each trial, so that groups are compared as configs are.
pub fn by_group(mut run: Run) -> Run {
    if run.trials.iter().all(|trial| trial.ticket.config.groups.is_empty()) {
        return run;
    }
    let split = |whole: &Trial| {
        Vec::from_iter(groups_of(whole).into_iter().map(|part| {
            let mut trial = part.as_trial(whole);
            if let Some(group) = part.group {
                trial.ticket.config = whole.ticket.config.measuring(group);
            }
            trial
        }))
    };
    run.trials = run.trials.iter().flat_map(split).collect();
    // A device that only a later group names has no trials of its own.
    run.info.targets.retain(|it| run.trials.iter().any(|t| t.ticket.config.target == it.label));
    run
}

/// All trials of one group in one mix.
#[derive(Clone, Copy)]
pub struct GroupPoint<'a> {
    pub mix: &'a Point<'a>,
    /// Among the mix's groups.
    index: usize,
}

/// Every group of every mix, in the order of the plan.
pub fn group_points<'a>(sides: &'a [Side<'a>]) -> Vec<GroupPoint<'a>> {
    let mut mixes: Vec<_> = sides.iter().flat_map(Side::points).collect();
    let planned = sides.iter().take(1).flat_map(|side| &side.run.info.plan.groups);
    let places: HashMap<_, _> = planned.flat_map(|group| &group.series).zip(0..).collect();
    mixes.sort_by_cached_key(|mix| places.get(&mix.config.series()).copied());
    let of =
        |mix: &'a Point| (0..mix.config.groups.len()).map(move |index| GroupPoint { mix, index });
    mixes.into_iter().flat_map(of).collect()
}

impl<'a> GroupPoint<'a> {
    pub fn group(self) -> &'a JobGroup {
        &self.mix.config.groups[self.index]
    }

    pub fn others(self) -> impl Iterator<Item = &'a JobGroup> {
        self.mix.config.groups.iter().filter(move |other| other.name != self.group().name)
    }

    /// Over the passing rounds.
    pub fn median(self, measure: impl Fn(&Measures) -> Option<f64>) -> Option<f64> {
        self.mix.median(|whole| measure(whole.groups.get(self.index)?))
    }

    pub fn work_unit(self) -> Option<&'static str> {
        Some(self.mix.passing().next()?.groups.get(self.index)?.work_unit())
    }

    /// Of a whole cycle.
    pub fn latency_us(self, which: fn(&StageLatency) -> Option<f64>) -> Option<f64> {
        self.median(|measures| which(measures.stage(CYCLE_STAGE)?))
    }

    pub fn p50_us(self) -> Option<f64> {
        self.latency_us(|stage| stage.p50_us)
    }

    pub fn p99_us(self) -> Option<f64> {
        self.latency_us(|stage| stage.p99_us)
    }

    /// The cycles a second that a paced group made and that it should have, if it fell behind.
    pub fn shortfall(self) -> Option<(f64, f64)> {
        let rate = f64::from(self.group().rate?);
        // Each thread's last cycle may be missing from a short window.
        let threads = f64::from(self.group().config.threads);
        let at_best = self.median(|own| Some((own.cycles() as f64 + threads) / own.window_s?))?;
        self.median(Measures::cycles_per_s).filter(|_| at_best < KEEPING_UP * rate).zip(Some(rate))
    }

    /// The same group with no other, for one that has others.
    pub fn alone(self, all: &[Self]) -> Option<Self> {
        self.others().next()?;
        all.iter().copied().find(|one| one.others().next().is_none() && one.group() == self.group())
    }
}

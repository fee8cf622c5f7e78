//! A side: one target of one run, the thing that a comparison sets beside another.

use std::collections::{HashMap, HashSet};

use super::{Point, Series, series};
use crate::model::{Config, Run, Target, Trial};

#[derive(Clone, Debug)]
pub struct Side<'a> {
    /// Unique among the sides.
    pub label: String,
    /// Among the sides, from 0.
    pub position: usize,
    pub run: &'a Run,
    pub target: &'a Target,
    pub series: Vec<Series<'a>>,
}

impl<'a> Side<'a> {
    pub fn points(&self) -> impl Iterator<Item = &Point<'a>> {
        self.series.iter().flat_map(|series| &series.points)
    }

    pub fn trials(&self) -> impl Iterator<Item = &'a Trial> + '_ {
        self.points().flat_map(|point| point.trials.iter().copied())
    }

    /// The series that `config` belongs to.
    pub fn series_of(&self, config: &Config) -> Option<&Series<'a>> {
        let key = config.series();
        Some(&self.series[self.series.binary_search_by(|series| series.key.cmp(&key)).ok()?])
    }

    /// Whether the point may come from the search for its series' first failure.
    pub fn bisected(&self, point: &Point) -> bool {
        self.series_of(point.config).is_some_and(|series| series.first_failure().is_some())
    }

    /// Whether their trials took turns in one run.
    pub fn interleaved_with(&self, other: &Self) -> bool {
        std::ptr::eq(self.run, other.run)
    }
}

/// The targets of `runs`, in order. A label that several share gains the host, or else a number.
pub fn sides(runs: &[Run]) -> Vec<Side<'_>> {
    let mut sides = Vec::new();
    for run in runs {
        for target in &run.info.targets {
            let trials = run.trials.iter().filter(|t| t.ticket.config.target == target.label);
            let (label, position) = (target.label.clone(), sides.len());
            sides.push(Side { label, position, run, target, series: series(trials) });
        }
    }
    let mut hosts: HashMap<&str, HashSet<&str>> = HashMap::new();
    for Side { run, target, .. } in &sides {
        hosts.entry(&target.label).or_default().insert(&run.info.machine.host);
    }
    let mut taken = HashSet::new();
    for side in &mut sides {
        if hosts[side.label.as_str()].len() > 1 {
            side.label = format!("{}@{}", side.label, side.run.info.machine.host);
        }
        let (stem, mut number) = (side.label.clone(), 1);
        while !taken.insert(side.label.clone()) {
            number += 1;
            side.label = format!("{stem}#{number}");
        }
    }
    sides
}

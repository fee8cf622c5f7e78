//! The ways in which one side did the same work, and what each choice among them is worth.

use std::collections::BTreeMap;

use super::{Change, Level, Series, Side, Speeds, stats};
use crate::model::{Axis, Config, Value};

/// The built-in axes that change how a cycle's work is done, and not what it is.
const MODES: [Axis; 8] = [
    Axis::HostMemory,
    Axis::Context,
    Axis::Queue,
    Axis::Depth,
    Axis::Order,
    Axis::Wait,
    Axis::Transfer,
    Axis::Kernel,
];

/// The series that do the same work, each in another mode.
pub struct Modes<'a> {
    /// The config without its modes.
    pub work: Config,
    /// Never empty. The first is the baseline, which has the most default values.
    pub series: Vec<&'a Series<'a>>,
}

/// The baseline with another value on one axis.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub axis: Axis,
    pub baseline: Value,
    pub value: Value,
    /// Over the baseline, as a geometric mean over the thread counts.
    pub change: Change,
    /// The lowest and the highest of those.
    pub threads: (u32, u32),
}

impl<'a> Side<'a> {
    pub fn modes(&'a self) -> Vec<Modes<'a>> {
        let mut by_work: BTreeMap<Config, Vec<&Series>> = BTreeMap::new();
        for series in self.series.iter().filter(|series| series.speeds().next().is_some()) {
            let mut work = series.key.work();
            // Without a kernel, the work is another.
            for axis in MODES.into_iter().filter(|&axis| axis != Axis::Kernel) {
                work.set(axis, None);
            }
            work.file_axes.clear();
            by_work.entry(work).or_default().push(series);
        }
        let modes = |(work, mut series): (Config, Vec<&'a Series<'a>>)| {
            series.sort_by_cached_key(|series| unusual_values(&series.key));
            Modes { work, series }
        };
        by_work.into_iter().map(modes).collect()
    }
}

fn unusual_values(config: &Config) -> usize {
    let is_unusual = |&axis: &Axis| {
        let usual = axis.declaration().default.and_then(|list| list.split(',').next());
        config.get(axis).zip(usual).is_some_and(|(value, usual)| value.to_string() != usual)
    };
    MODES.iter().copied().filter(is_unusual).count()
}

impl<'a> Speeds<'a> {
    /// For each axis that varies, the value that gains most, or else the one that loses most.
    /// The largest difference comes first.
    pub fn choices(&self, modes: &Modes<'a>) -> Vec<Choice> {
        let baseline = modes.series[0];
        let levels = self.levels(baseline);
        let size = |choice: &Choice| choice.change.ratio.ln().abs();
        let on_axis = |axis: Axis| {
            let others = Vec::from_iter(modes.series[1..].iter().filter(|other| {
                let mut key = other.key.clone();
                key.set(axis, baseline.key.get(axis));
                key == baseline.key
            }));
            let choice = |other: &&&'a Series<'a>| {
                let (change, threads) = self.over(&levels, &self.levels(other), others.len())?;
                let (baseline, value) = baseline.key.get(axis).zip(other.key.get(axis))?;
                Some(Choice { axis, baseline, value, change, threads })
            };
            let rank = |choice: &Choice| (choice.change.is_gain(), choice.change.is_clear());
            let all = others.iter().filter_map(choice);
            all.max_by(|a, b| rank(a).cmp(&rank(b)).then(size(a).total_cmp(&size(b))))
        };
        let mut choices = Vec::from_iter(baseline.key.own_axes().chain(MODES).filter_map(on_axis));
        choices.sort_by(|a, b| size(b).total_cmp(&size(a)));
        choices
    }

    /// The counts of a series run together and drift together, so their mean is no surer than one.
    fn over(&self, from: &[Level], to: &[Level], choices: usize) -> Option<(Change, (u32, u32))> {
        let at_same_count = |level: &Level| {
            let other = to.binary_search_by_key(&level.threads(), Level::threads).ok()?;
            Some((level.threads(), self.change(level, &to[other], choices)))
        };
        let mut changes = Vec::from_iter(from.iter().filter_map(at_same_count));
        // One thread shares nothing, so several modes are the same there.
        if changes.len() > 1 {
            changes.retain(|&(threads, _)| threads > 1);
        }
        let mean = |of: fn(&Change) -> f64| {
            stats::mean(changes.iter().map(|(_, change)| of(change).ln())).map(f64::exp)
        };
        let change = Change { ratio: mean(|it| it.ratio)?, noise: mean(|it| it.noise)? };
        Some((change, (changes.first()?.0, changes.last()?.0)))
    }
}

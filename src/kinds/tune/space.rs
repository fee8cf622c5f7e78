//! The settings that can be tried, and the steps between them.

use std::fmt::Display;

use crate::model::{Axis, Config, Knob, Tuning, Value};

/// The threads, or the depth, at which a knob is tried that has no effect with one.
const SEVERAL: u64 = 4;

/// The index of each knob's value. All zeros are the defaults.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting(pub Vec<usize>);

impl Setting {
    /// Less is simpler: fewer changes from the defaults, then smaller ones.
    pub fn complexity(&self) -> (usize, usize) {
        (self.0.iter().filter(|&&index| index > 0).count(), self.0.iter().sum())
    }
}

/// The config of the knob's group in a job, or else the whole.
fn config_with<'c>(knob: &Knob, whole: &'c Config) -> &'c Config {
    knob.group.and_then(|group| whole.groups.get(group)).map_or(whole, |group| &group.config)
}

#[derive(Clone, Copy)]
pub struct Space<'a>(pub &'a Tuning);

impl<'a> Space<'a> {
    pub fn knobs(self) -> &'a [Knob] {
        &self.0.knobs
    }

    pub fn defaults(self) -> Setting {
        Setting(vec![0; self.knobs().len()])
    }

    pub fn config(self, setting: &Setting) -> Config {
        let mut config = self.0.defaults.clone();
        for (knob, &index) in self.knobs().iter().zip(&setting.0) {
            let group = knob.group.and_then(|group| config.groups.get_mut(group));
            let value = Some(knob.values[index]);
            match group {
                Some(group) => group.config.set(knob.axis, value),
                None => config.set(knob.axis, value),
            }
        }
        if config.is_job() { Config::of_job(&config.scenario, config.groups) } else { config }
    }

    /// The inverse of [`Self::config`]. `None` if a value is not among its knob's.
    pub fn setting_of(self, config: &Config) -> Option<Setting> {
        let index = |knob: &Knob| {
            let value = config_with(knob, config).get(knob.axis)?;
            knob.values.iter().position(|&other| other == value)
        };
        self.knobs().iter().map(index).collect::<Option<_>>().map(Setting)
    }

    /// The config that `knob` is an axis of.
    fn owner(self, setting: &Setting, knob: usize) -> Config {
        config_with(&self.knobs()[knob], &self.config(setting)).clone()
    }

    /// The knob for `axis` in the same group as `knob`.
    fn sibling(self, knob: usize, axis: Axis) -> Option<usize> {
        let group = self.knobs()[knob].group;
        self.knobs().iter().position(|other| (other.group, other.axis) == (group, axis))
    }

    /// A lone thread shares nothing. In a job it still has the other groups to share with.
    pub fn has_no_effect(self, setting: &Setting, knob: usize) -> bool {
        let Knob { group, axis, .. } = self.knobs()[knob];
        matches!(axis, Axis::Queue | Axis::Context)
            && group.is_none()
            && self.config(setting).threads == 1
    }

    /// Changes one knob, and the queue or context with it if it must. `None` where that is fixed.
    pub fn with(self, setting: &Setting, knob: usize, index: usize) -> Option<Setting> {
        let mut changed = setting.clone();
        changed.0[knob] = index;
        if !self.owner(&changed, knob).is_possible() {
            let is_queue = self.knobs()[knob].axis == Axis::Queue;
            changed.0[self.sibling(knob, if is_queue { Axis::Context } else { Axis::Queue })?] = 0;
        }
        if !self.owner(&changed, knob).is_possible() {
            return None;
        }
        for knob in 0..changed.0.len() {
            if self.has_no_effect(&changed, knob) {
                changed.0[knob] = 0;
            }
        }
        Some(changed)
    }

    /// The setting in which to try `knob`'s values. A context for each thread can only help with
    /// several threads, and an out-of-order queue with several cycles in flight.
    pub fn base_for_scan(self, setting: &Setting, knob: usize) -> Setting {
        let partner = match self.knobs()[knob].axis {
            Axis::Context if self.has_no_effect(setting, knob) => Axis::Threads,
            Axis::Order if self.owner(setting, knob).depth <= 1 => Axis::Depth,
            _ => return setting.clone(),
        };
        let raised = self.sibling(knob, partner).and_then(|partner| {
            let values = &self.knobs()[partner].values;
            let enough = |value: &Value| matches!(value, Value::Number(SEVERAL..));
            self.with(setting, partner, values.iter().position(enough).unwrap_or(values.len() - 1))
        });
        raised.unwrap_or_else(|| setting.clone())
    }

    /// "--depth", or "batch.depth" in a job.
    pub fn name(self, knob: usize) -> String {
        let Knob { group, axis, .. } = self.knobs()[knob];
        match group.and_then(|group| self.0.defaults.groups.get(group)) {
            Some(group) => format!("{}.{}", group.name, axis.flag()),
            None if matches!(axis, Axis::File(_)) => format!("--set {}", axis.flag()),
            None => format!("--{}", axis.flag()),
        }
    }

    /// The knob with a value or a list: "--depth 4", "--set batch=4", or "batch.depth = 4" in a job.
    pub fn with_value(self, knob: usize, value: impl Display) -> String {
        let equals = match self.knobs()[knob].axis {
            _ if self.0.defaults.is_job() => " = ",
            Axis::File(_) => "=",
            _ => " ",
        };
        format!("{}{equals}{value}", self.name(knob))
    }

    /// The name as `tune.json` has it, without a flag's dashes.
    pub fn key(self, knob: usize) -> String {
        self.name(knob).trim_start_matches("--set ").trim_start_matches("--").into()
    }

    /// The name of each of a job's groups, or else one `None`.
    pub fn group_names(self) -> Vec<Option<&'a str>> {
        match &self.0.defaults.groups[..] {
            [] => vec![None],
            groups => groups.iter().map(|group| Some(&*group.name)).collect(),
        }
    }

    /// What it changes, or "the defaults".
    pub fn describe(self, setting: &Setting) -> String {
        let changes = self.changes(&self.defaults(), setting);
        if changes.is_empty() { "the defaults".into() } else { changes }
    }

    /// "--depth 4 --order out-of-order", or "batch.depth = 4, ui.context = private" in a job.
    pub fn changes(self, from: &Setting, to: &Setting) -> String {
        let comma = if self.0.defaults.is_job() { ", " } else { " " };
        let mut changed: Vec<_> =
            (0..to.0.len()).filter(|&knob| from.0[knob] != to.0[knob]).collect();
        changed.sort_by_key(|&knob| {
            let Knob { group, axis, .. } = self.knobs()[knob];
            (group, Axis::in_reading_order().take_while(|&other| other != axis).count())
        });
        let text = |knob: usize| self.with_value(knob, self.knobs()[knob].values[to.0[knob]]);
        changed.into_iter().map(text).collect::<Vec<_>>().join(comma)
    }
}

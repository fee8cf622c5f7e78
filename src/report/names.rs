//! Short names for configs: only the axes on which they differ.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::text::shorten;
use crate::analysis::Side;
use crate::model::{Axis, Config, FileAxis, JobGroup, Value, units};

/// The scenario's phrase comes first, in place of the threads'.
const AXES: usize = Axis::ALL.len();

fn phrases(config: &Config) -> impl Iterator<Item = Option<String>> {
    let labels = Axis::of_series().map(|axis| config.get(axis).map(|value| axis.label(value)));
    [Some(config.scenario.clone())].into_iter().chain(labels)
}

fn file_label(axis: FileAxis, value: u32) -> String {
    Axis::File(axis).label(Value::Number(value.into()))
}

/// Each axis with its place among the phrases.
fn places() -> impl Iterator<Item = (usize, Axis)> {
    (1..).zip(Axis::of_series())
}

/// What the counts along a series are: "threads" or "copies".
pub fn counted<'a>(configs: impl IntoIterator<Item = &'a Config>) -> &'static str {
    if configs.into_iter().any(Config::is_application) { "copies" } else { "threads" }
}

/// "a, b", leaving out empty parts.
pub fn join<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> String {
    let parts: Vec<T> = parts.into_iter().filter(|part| !part.as_ref().is_empty()).collect();
    parts.iter().map(T::as_ref).collect::<Vec<_>>().join(", ")
}

#[derive(Clone, Debug, Default)]
pub struct Names {
    varies: [bool; AXES],
    first: [Option<String>; AXES],
    /// The values of each file axis.
    file_axes: BTreeMap<FileAxis, BTreeSet<u32>>,
    several_sides: bool,
    /// The thread count, if all configs have the same.
    only_threads: Option<String>,
    /// Of a job's groups, by name.
    groups: HashMap<String, GroupNames>,
    /// The configs are whole mixes, whose groups name their own targets.
    has_mixes: bool,
}

/// What varies in one group of a job.
#[derive(Clone, Debug, Default)]
struct GroupNames {
    axes: Names,
    /// Each of [`group_phrases`] that was seen.
    others: [HashSet<String>; 3],
}

/// What a group has besides the axes of a series.
fn group_phrases(JobGroup { config, rate, .. }: &JobGroup) -> [String; 3] {
    [
        if config.target.is_empty() { String::new() } else { format!("on {}", config.target) },
        units::count(config.threads.into(), "thread"),
        rate.map(|rate| format!("{} cycles/s", f64::from(rate))).unwrap_or_default(),
    ]
}

impl Names {
    pub fn among<'a>(configs: impl IntoIterator<Item = &'a Config>) -> Self {
        let mut names = Self::default();
        configs.into_iter().for_each(|config| names.add(config));
        names
    }

    fn add(&mut self, config: &Config) {
        for (axis, phrase) in phrases(config).enumerate() {
            let Some(phrase) = phrase else { continue };
            self.varies[axis] |= *self.first[axis].get_or_insert(phrase.clone()) != phrase;
        }
        for (&axis, &value) in &config.file_axes {
            self.file_axes.entry(axis).or_default().insert(value);
        }
        self.has_mixes |= config.is_job();
        for group in &config.groups {
            let names = self.groups.entry(group.name.clone()).or_default();
            names.axes.add(&group.config);
            for (seen, phrase) in names.others.iter_mut().zip(group_phrases(group)) {
                seen.insert(phrase);
            }
        }
    }

    /// "4 threads, shared context": what tells this config of a job's group from its others.
    pub fn group(&self, group: &JobGroup) -> String {
        let Some(GroupNames { axes, others }) = self.groups.get(&group.name) else {
            return String::new();
        };
        let own = others.iter().zip(group_phrases(group)).filter(|(seen, _)| seen.len() > 1);
        join(own.map(|(_, phrase)| phrase).chain([axes.series(&group.config)]))
    }

    /// What all configs of a job's group share.
    pub fn common_to_group(&self, name: &str) -> String {
        let Some(GroupNames { axes, others }) = self.groups.get(name) else { return String::new() };
        let [target, threads, rate] =
            others.each_ref().map(|seen| if seen.len() == 1 { join(seen) } else { String::new() });
        join([threads, rate, axes.common(), target])
    }

    /// "batch (4 threads)", or "batch" if it does not vary.
    pub fn titled_group(&self, group: &JobGroup) -> String {
        match self.group(group) {
            varied if varied.is_empty() => group.name.clone(),
            varied => format!("{} ({varied})", group.name),
        }
    }

    /// "ui + batch (4 threads)", or "ui alone".
    fn mix(&self, groups: &[JobGroup]) -> String {
        let all = Vec::from_iter(groups.iter().map(|group| self.titled_group(group))).join(" + ");
        if groups.len() == 1 && self.groups.len() > 1 { format!("{all} alone") } else { all }
    }

    pub fn has_groups(&self) -> bool {
        !self.groups.is_empty()
    }

    /// "batch (4 threads) + allocator": what ran beside the config's measured group.
    pub fn beside(&self, config: &Config) -> String {
        let others = config.measured_group().into_iter().flat_map(|(_, others)| others);
        Vec::from_iter(others.map(|group| self.titled_group(group))).join(" + ")
    }

    /// An axis on which the sides differ only from each other, as `--kernel auto` makes them,
    /// is neither named nor called common.
    pub fn of(sides: &[Side]) -> Self {
        fn keys<'a>(side: &'a Side) -> impl Iterator<Item = &'a Config> {
            side.series.iter().map(|series| &series.key)
        }
        let mut names = Self::among(sides.iter().flat_map(keys));
        let within = |side: &Side| {
            let mut names = Self::among(keys(side));
            // `auto` also picks by size, and then the kernel tells no two series apart.
            for (place, axis) in places().filter(|(_, axis)| !axis.declaration().auto.is_empty()) {
                let mut seen = HashSet::new();
                names.varies[place] &= !keys(side).cloned().all(|mut key| {
                    key.set(axis, None);
                    seen.insert(key)
                });
            }
            names
        };
        let each: Vec<Self> = sides.iter().map(within).collect();
        for (axis, _) in places().filter(|&(_, axis)| axis != Axis::Mem) {
            if names.varies[axis] && !each.iter().any(|side| side.varies[axis]) {
                (names.varies[axis], names.first[axis]) = (false, None);
            }
        }
        let counts: HashSet<String> =
            sides.iter().flat_map(Side::points).map(|p| p.config.count_of(p.threads())).collect();
        let only_threads = if counts.len() == 1 { counts.into_iter().next() } else { None };
        Self { several_sides: sides.len() > 1, only_threads, ..names }
    }

    /// "20 MiB, shared queue". Empty when nothing varies.
    pub fn series(&self, config: &Config) -> String {
        if let Some((group, [_, ..])) = config.measured_group() {
            return format!("{} beside {}", self.titled_group(group), self.beside(config));
        } else if !config.groups.is_empty() {
            return self.mix(&config.groups);
        }
        let phrases = phrases(config).zip(self.varies);
        let built_in = phrases.filter_map(|(phrase, varies)| if varies { phrase } else { None });
        let varies = |axis: &FileAxis| self.file_axes.get(axis).is_some_and(|all| all.len() > 1);
        let own = config.file_axes.iter().filter(|(axis, _)| varies(axis));
        join(built_in.chain(own.map(|(&axis, &value)| file_label(axis, value))))
    }

    /// Those of any config, or of any group of one.
    pub fn file_axes(&self) -> impl Iterator<Item = FileAxis> {
        let of_groups = self.groups.values().flat_map(|group| group.axes.file_axes.keys());
        self.file_axes.keys().chain(of_groups).copied()
    }

    /// The series' name, for a sentence that gives the size itself.
    pub fn besides_size(&self, config: &Config) -> String {
        self.series(&Config { mem_bytes: None, ..config.clone() })
    }

    /// "shared queue": what tells apart the series of one scenario and size.
    pub fn within_size(&self, config: &Config) -> String {
        self.series(&Config { scenario: String::new(), mem_bytes: None, ..config.clone() })
    }

    /// "20 MiB": the name of [`Modes::work`](crate::analysis::Modes::work).
    pub fn work(&self, work: &Config) -> String {
        let mut names = Self { varies: self.varies, ..Self::default() };
        for (place, axis) in places() {
            names.varies[place] &= axis.implied().is_none();
        }
        names.series(work)
    }

    /// The side's label, when there is more than one.
    pub fn side<'a>(&self, side: &'a Side) -> &'a str {
        if self.several_sides && !self.has_mixes { &side.label } else { "" }
    }

    /// "pocl, 20 MiB, shared queue".
    pub fn full(&self, side: &Side, config: &Config) -> String {
        join([self.side(side), &self.series(config)])
    }

    /// "8 threads x 20 MiB, shared queue".
    pub fn config(&self, config: &Config) -> String {
        if !config.groups.is_empty() {
            return self.series(config);
        }
        join([config.load(), self.besides_size(config)])
    }

    /// "8 threads". Empty for a whole series, and when all configs have the same.
    pub fn threads(&self, config: &Config) -> String {
        match (&self.only_threads, config.threads) {
            (None, threads @ 1..) if config.measured_group().is_none() => config.count_of(threads),
            _ => String::new(),
        }
    }

    /// "20 MiB, 8 threads": only what tells the config from the others.
    pub fn varied(&self, config: &Config) -> String {
        join([self.series(config), self.threads(config)])
    }

    /// What all the configs share, without the values that go without saying.
    pub fn common(&self) -> String {
        let implied: Vec<_> = phrases(&Config::default()).flatten().collect();
        let phrases = self.first.iter().zip(self.varies);
        let shared = phrases.filter(|(_, varies)| !varies).filter_map(|(phrase, _)| phrase.clone());
        let own = self.file_axes.iter().filter(|(_, values)| values.len() == 1);
        let own = own.filter_map(|(&axis, values)| Some(file_label(axis, *values.first()?)));
        let shared = shared.filter(|phrase| !implied.contains(phrase)).chain(own);
        join(shared.chain(self.only_threads.clone()))
    }
}

/// "[scope] sentence", or the sentence alone.
pub fn scoped(scope: &str, sentence: &str) -> String {
    /// A longer scope would bury its sentence.
    const LONGEST: usize = 140;
    match shorten(scope, LONGEST) {
        none if none.is_empty() => sentence.to_string(),
        scope => format!("[{scope}] {sentence}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::sides;
    use crate::model::made_up::config;
    use crate::model::{Matmul, Run, units};

    #[test]
    fn the_kernel_is_named_only_where_it_tells_series_apart() {
        let name_with_second_at = |mib| {
            let mut run = Run::made_up("run");
            let second = Config {
                kernel: Some(Matmul::Block),
                mem_bytes: Some(mib * units::MIB),
                ..config("gpu", 1)
            };
            run.passed(config("gpu", 1), 1, 1.0);
            run.passed(second.clone(), 1, 1.0);
            Names::of(&sides(&[run])).series(&second)
        };
        assert_eq!(name_with_second_at(20), "20 MiB");
        assert_eq!(name_with_second_at(5), "kernel block");
    }
}

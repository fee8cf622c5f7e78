//! What was varied, and so which configs share a chart and what its x axis is.

use std::collections::{BTreeMap, BTreeSet};

use super::axis::Axis;
use super::palette::{self, MAX_LINES, Style};
use crate::analysis::stats::median;
use crate::analysis::{Point, Side, passing_measures};
use crate::model::units::{self, count};
use crate::model::{Config, FileAxis, Matmul, Measures, Sharing, Status, Work};
use crate::report::findings::SHARED_QUEUE;
use crate::report::names::{Names, counted, join};
use crate::report::text::some_of;

/// A config's trials, with the side that ran them.
pub type Shown<'a> = (&'a Side<'a>, &'a Point<'a>);

/// A numeric axis of the sweep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Along {
    Threads,
    Size,
    File(FileAxis),
}

impl Along {
    /// Sizes if there are more of them than thread counts, or nothing else.
    pub fn of(sides: &[Side]) -> Self {
        let (threads, sizes) = (Self::Threads.most(sides), Self::Size.most(sides));
        if sizes > threads && (sizes > 2 || threads == 1) { Self::Size } else { Self::Threads }
    }

    /// The most values that any side has on this axis.
    pub fn most(self, sides: &[Side]) -> usize {
        let values = |side: &Side| {
            side.points()
                .filter_map(|point| self.value(point.config))
                .collect::<BTreeSet<_>>()
                .len()
        };
        sides.iter().map(values).max().unwrap_or(0)
    }

    pub fn value(self, config: &Config) -> Option<u64> {
        match self {
            Self::Threads => Some(config.threads.into()),
            Self::Size => config.mem_bytes,
            Self::File(axis) => config.file_axes.get(&axis).map(|&value| value.into()),
        }
    }

    pub fn word(self, value: u64) -> String {
        match self {
            Self::Threads | Self::File(_) => value.to_string(),
            Self::Size => units::bytes(value),
        }
    }

    /// What tells a config from others at the same place on this axis.
    pub fn rest(self, config: &Config, names: &Names) -> String {
        match self {
            Self::Threads => names.series(config),
            Self::Size => join([names.threads(config), names.besides_size(config)]),
            Self::File(axis) => {
                let mut rest = config.clone();
                rest.file_axes.remove(&axis);
                join([names.threads(config), names.series(&rest)])
            }
        }
    }
}

/// The configs of one line.
#[derive(Clone)]
pub struct Member<'a> {
    pub side: &'a Side<'a>,
    /// In the legend.
    pub name: String,
    pub style: Style,
    /// It is one of a crowd, without a name or a colour.
    pub faint: bool,
    /// By ascending place on the axis.
    pub points: Vec<&'a Point<'a>>,
}

impl<'a> Member<'a> {
    pub fn first_failure(&self) -> Option<&'a Point<'a>> {
        self.points.iter().copied().find(|point| point.status().is_failure())
    }
}

/// The lines that share a chart.
pub struct Panel<'a> {
    pub along: Along,
    /// What they have in common and other panels do not.
    pub scope: String,
    pub members: Vec<Member<'a>>,
    /// Says so if the lines are only some of those that belong together.
    pub part: String,
}

/// With several targets, a panel has one line of each. With one, it has a line for each mode.
pub fn panels<'a>(sides: &'a [Side<'a>], along: Along, names: &Names) -> Vec<Panel<'a>> {
    let mut groups: BTreeMap<_, Vec<Member>> = BTreeMap::new();
    for side in sides {
        for point in side.points().filter(|point| along.value(point.config).is_some()) {
            let Config { scenario, mem_bytes, threads, .. } = point.config.clone();
            let work = match along {
                Along::Threads | Along::File(_) => {
                    Config { scenario, mem_bytes, ..Config::default() }
                }
                Along::Size => Config { scenario, threads, ..Config::default() },
            };
            let (scope, name) = match sides.len() {
                1 if matches!(along, Along::File(_)) => {
                    let mode =
                        Config { scenario: String::new(), mem_bytes: None, ..point.config.clone() };
                    (names.work(&work), along.rest(&mode, names))
                }
                1 => (along.rest(&work, names), names.within_size(point.config)),
                _ => (along.rest(point.config, names), side.label.clone()),
            };
            let name = if name.is_empty() { side.label.clone() } else { name };
            let members = groups.entry((work, scope)).or_default();
            match members.iter_mut().rfind(|member| member.name == name) {
                Some(member) => member.points.push(point),
                None => {
                    let index = if sides.len() > 1 { side.position } else { members.len() };
                    let style = palette::series(index);
                    members.push(Member { side, name, style, faint: false, points: vec![point] });
                }
            }
        }
    }
    let mut panels = Vec::new();
    for ((_, scope), mut members) in groups {
        members.retain(|member| member.points.iter().any(|point| point.attempts() > 0));
        for member in &mut members {
            member.points.sort_by_key(|point| along.value(point.config));
        }
        panels.push(Panel { along, scope, members, part: String::new() });
    }
    panels
}

impl<'a> Panel<'a> {
    /// Panels of no more lines than can be told apart.
    pub fn in_parts(self) -> Vec<Self> {
        let part = |some: &[Member<'a>]| {
            let part = match self.members.len() > MAX_LINES {
                true => format!("{} to {}", some[0].name, some[some.len() - 1].name),
                false => String::new(),
            };
            Self { along: self.along, scope: self.scope.clone(), members: some.to_vec(), part }
        };
        self.members.chunks(MAX_LINES).map(part).collect()
    }

    /// Of too many targets, only the first, the fastest, the slowest and some that fail stand out.
    pub fn with_a_crowd(mut self) -> Self {
        const EACH: usize = 2;
        if self.members.len() <= MAX_LINES {
            return self;
        }
        let all = || self.members.iter().enumerate();
        let speed =
            |member: &Member| median(member.points.iter().filter_map(|p| Rate::Cycles.of(p)));
        let mut timed: Vec<_> =
            all().filter_map(|(at, member)| Some((at, speed(member)?))).collect();
        timed.sort_by(|a, b| a.1.total_cmp(&b.1));
        let ends = timed.iter().take(EACH).chain(timed.iter().rev().take(EACH)).map(|&(at, _)| at);
        let failing =
            all().filter(|(_, member)| member.first_failure().is_some()).map(|(at, _)| at);
        let named: BTreeSet<usize> = ends.chain(failing.take(2 * EACH)).chain([0]).collect();
        for (at, member) in self.members.iter_mut().enumerate() {
            member.faint = !named.contains(&at);
        }
        // The crowd is drawn first, and so behind.
        self.members.sort_by_key(|member| !member.faint);
        self
    }

    pub fn shown(&self) -> impl Iterator<Item = Shown<'a>> + Clone + '_ {
        self.members.iter().flat_map(|member| member.points.iter().map(|&p| (member.side, p)))
    }

    pub fn sides(&self) -> impl Iterator<Item = &'a Side<'a>> + '_ {
        self.members.iter().map(|member| member.side)
    }

    pub fn x(&self, point: &Point) -> f64 {
        self.along.value(point.config).unwrap_or_default() as f64
    }

    /// Whether its lines would be more than a dot each.
    pub fn has_lines(&self) -> bool {
        self.members.iter().any(|member| member.points.len() > 1)
    }

    pub fn axis(&self) -> Axis {
        let configs = self.shown().map(|(_, point)| point.config);
        match self.along {
            Along::Threads => {
                Axis::counts(counted(configs.clone()), configs.map(|config| config.threads))
            }
            Along::Size => Axis::sizes(configs.filter_map(|config| config.mem_bytes)),
            Along::File(axis) => {
                Axis::counts(axis.name(), configs.filter_map(|it| it.file_axes.get(&axis).copied()))
            }
        }
    }
}

/// The unit of a throughput.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rate {
    Cycles,
    Bytes,
    Items,
}

impl Rate {
    /// What the configs' work is counted in, if they agree.
    pub fn of_work<'a>(shown: impl IntoIterator<Item = Shown<'a>>) -> Self {
        let works = shown.into_iter().filter_map(|(_, point)| point.passing().next());
        let mut rates = works.map(|measures| match measures.work_per_cycle {
            None => Self::Cycles,
            Some(Work::Bytes(_)) => Self::Bytes,
            Some(Work::Items(_)) => Self::Items,
        });
        rates.next().filter(|&first| rates.all(|rate| rate == first)).unwrap_or(Self::Cycles)
    }

    /// Cycles of different sizes are not alike, so GB/s, if every speed has it.
    pub fn across_sizes<'a>(shown: impl IntoIterator<Item = Shown<'a>>) -> Self {
        let mut timed = shown.into_iter().filter(|(_, point)| Self::Cycles.of(point).is_some());
        if timed.all(|(_, point)| Self::Bytes.of(point).is_some()) {
            Self::Bytes
        } else {
            Self::Cycles
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Cycles => "cycles per second",
            Self::Bytes => "GB/s",
            Self::Items => "items per second",
        }
    }

    pub fn note(self) -> Option<&'static str> {
        matches!(self, Self::Bytes).then_some("GB/s counts the bytes written and the bytes read.")
    }

    /// `None` unless the config passed.
    pub fn of(self, point: &Point) -> Option<f64> {
        if point.status() != Status::Pass {
            return None;
        }
        point.median(match self {
            Self::Cycles => Measures::cycles_per_s,
            Self::Bytes => Measures::gb_per_s,
            Self::Items => Measures::items_per_s,
        })
    }

    pub fn interval(self, point: &Point) -> Option<(f64, f64)> {
        let (low, high) = point.cycles_per_s_interval()?;
        let unit = self.of(point)? / point.cycles_per_s()?;
        Some((low * unit, high * unit))
    }
}

pub const INTERVALS: &str = "Medians over rounds, with 95% intervals.";

/// What a reader who sees only the chart must know about its speeds.
pub fn caveats<'a>(shown: impl IntoIterator<Item = Shown<'a>>) -> Vec<String> {
    // Whether each passing trial was disturbed. A job's groups share theirs.
    let mut passed = BTreeMap::new();
    let mut kernels: BTreeMap<Matmul, BTreeSet<&str>> = BTreeMap::new();
    for (side, point) in shown {
        for trial in &point.trials {
            let key = (side.position, trial.ticket.id);
            passed.extend(passing_measures(trial).map(|measures| (key, measures.disturbed)));
        }
        if let Some(kernel) = point.config.kernel {
            kernels.entry(kernel).or_default().insert(&side.label);
        }
    }
    let disturbed = passed.values().filter(|&&disturbed| disturbed).count();
    let mut caveats = Vec::new();
    if kernels.values().collect::<BTreeSet<_>>().len() > 1 {
        let each = kernels.iter().map(|(kernel, sides)| {
            format!("{kernel} on {}", some_of(sides.iter().map(|side| side.to_string()), 3, ", "))
        });
        caveats.push(format!("Different kernels: {}.", each.collect::<Vec<_>>().join("; ")));
    }
    if disturbed > 0 {
        let trials = count(passed.len() as u64, "trial");
        caveats.push(format!("Other programs or a pause disturbed {disturbed} of {trials}."));
    }
    caveats
}

pub fn shared_queue_note<'a>(shown: impl IntoIterator<Item = Shown<'a>>) -> Option<&'static str> {
    let waits = |point: &Point| point.config.queue == Some(Sharing::Shared) && point.threads() > 1;
    shown.into_iter().any(|(_, point)| waits(point)).then_some(SHARED_QUEUE)
}

/// The heading and the name of a config's row, in a chart with a row for each.
pub fn row_name((side, point): Shown, names: &Names) -> (String, String) {
    match (names.side(side), names.varied(point.config)) {
        ("", varied) if !varied.is_empty() => (String::new(), varied),
        (_, varied) => (varied, side.label.clone()),
    }
}

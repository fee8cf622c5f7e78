//! A side: one target of one run, the thing that a comparison sets beside another.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime};

use super::{Point, Series, series};
use crate::model::{Config, Run, Target, Trial};

#[derive(Clone, Debug)]
pub struct Side<'a> {
    /// Unique among the sides.
    pub label: String,
    /// `pocl@host` or `pocl#2`, which `--label` accepts too.
    pub numbered_label: String,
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

/// When the run began. A spreadsheet respells `started`, but leaves the time in the run's id.
pub fn start_time(run: &Run) -> Option<SystemTime> {
    let from_id = || {
        let part = |range| run.info.run_id.get(range);
        let date = [part(0..4)?, part(4..6)?, part(6..8)?].join("-");
        let time = [part(9..11)?, part(11..13)?, part(13..15)?].join(":");
        humantime::parse_rfc3339_weak(&format!("{date} {time}")).ok()
    };
    parse_time(run.info.started.trim()).or_else(from_id)
}

/// RFC 3339. humantime reads only UTC, so an offset is taken off here.
fn parse_time(text: &str) -> Option<SystemTime> {
    let Some(sign) = text.rfind(['+', '-']).filter(|&at| at >= "2026-03-01T02:00:00".len()) else {
        return humantime::parse_rfc3339_weak(text).ok();
    };
    let local = humantime::parse_rfc3339_weak(text[..sign].trim_end()).ok()?;
    let digits = text[sign + 1..].replace(':', "");
    let (hours, minutes) = digits.split_at_checked(2)?;
    let offset = Duration::from_mins(
        u64::from(hours.parse::<u8>().ok()?) * 60 + u64::from(minutes.parse::<u8>().ok()?),
    );
    let utc = if text[sign..].starts_with('+') { local - offset } else { local + offset };
    (utc >= SystemTime::UNIX_EPOCH).then_some(utc)
}

/// "2026-03-01" and "02:00", in UTC.
pub fn date_and_time(time: SystemTime) -> (String, String) {
    let text = humantime::format_rfc3339_seconds(time).to_string();
    (text[..10].to_string(), text[11..16].to_string())
}

/// What may tell apart two sides with one label, the most telling first.
const SUFFIXES: [fn(&Side) -> String; 6] = [
    host_suffix,
    |side| format!(" {}", side.target.device.driver_version),
    |side| format!(" {}", side.target.device.name),
    |side| format!(" {}", start_time(side.run).map(date_and_time).unwrap_or_default().0),
    |side| format!(" {}", start_time(side.run).map(date_and_time).unwrap_or_default().1),
    |side| format!(" run {}", side.run.info.run_id.rsplit('-').next().unwrap_or_default()),
];

fn host_suffix(side: &Side) -> String {
    format!("@{}", side.run.info.machine.host)
}

/// The targets of `runs`, in order. A label that several share gains what differs between them.
pub fn sides(runs: &[Run]) -> Vec<Side<'_>> {
    let mut sides = Vec::new();
    for run in runs {
        for target in &run.info.targets {
            let trials = run.trials.iter().filter(|t| t.ticket.config.target == target.label);
            let (label, position, series) = (target.label.clone(), sides.len(), series(trials));
            sides.push(Side {
                label,
                numbered_label: String::new(),
                position,
                run,
                target,
                series,
            });
        }
    }
    let numbered = unique(told_apart(&sides, &[host_suffix]), |number| format!("#{number}"));
    let labels = unique(told_apart(&sides, &SUFFIXES), |number| match number {
        2 => " copy".to_string(),
        _ => format!(" copy {}", number - 1),
    });
    for (side, labels) in sides.iter_mut().zip(labels.into_iter().zip(numbered)) {
        (side.label, side.numbered_label) = labels;
    }
    sides
}

fn told_apart(sides: &[Side], suffixes: &[fn(&Side) -> String]) -> Vec<String> {
    let mut labels: Vec<String> = sides.iter().map(|side| side.target.label.clone()).collect();
    for suffix in suffixes {
        let mut values: HashMap<String, HashSet<String>> = HashMap::new();
        for (label, side) in labels.iter().zip(sides) {
            values.entry(label.clone()).or_default().insert(suffix(side));
        }
        for (label, side) in labels.iter_mut().zip(sides) {
            if values[label].len() > 1 {
                *label += suffix(side).trim_end();
            }
        }
    }
    labels
}

/// The second of equal labels gets `suffix(2)`, and so on.
fn unique(mut labels: Vec<String>, suffix: fn(usize) -> String) -> Vec<String> {
    let (mut taken, mut numbers) = (HashSet::new(), HashMap::new());
    for label in &mut labels {
        let stem = label.clone();
        while !taken.insert(label.clone()) {
            let number = numbers.entry(stem.clone()).or_insert(1);
            *number += 1;
            *label = format!("{stem}{}", suffix(*number));
        }
    }
    labels
}

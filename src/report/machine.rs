//! Where each target ran, and what differs between them.

use std::collections::{BTreeMap, BTreeSet};

use super::document::{Cell, Section, Table};
use super::rerun::{assignments, quote};
use super::text::{grouped, some_of};
use crate::analysis::Side;
use crate::model::{RunInfo, Sanitizer, units};

/// More sides than this get a row each instead of a column.
const MAX_COLUMNS: usize = 4;

/// Empty where a value is not known, as in a `results.csv`.
type Fact = (&'static str, fn(&Side) -> String);

fn known(value: u64, word: fn(u64) -> String) -> String {
    if value == 0 { String::new() } else { word(value) }
}

const DRIVER: Fact = ("driver", |side| side.target.device.driver_version.clone());
const BUILD: Fact = ("driver build", |side| side.target.platform.build().unwrap_or_default());
const ENVIRONMENT: Fact = ("environment", |side| assignments(&side.run.info.workers_environment()));

const SETTING: [Fact; 20] = [
    ("device", |side| side.target.device.name.clone()),
    ("device id", |side| side.target.device.id.clone().unwrap_or_default()),
    ("platform", |side| side.target.platform.name.clone()),
    ("platform version", |side| side.target.platform.version.clone()),
    DRIVER,
    BUILD,
    ("sanitizer", |side| side.target.sanitizer.map_or("", Sanitizer::name).into()),
    ("compute units", |side| known(side.target.device.compute_units.into(), |n| n.to_string())),
    ("device memory", |side| known(side.target.device.memory_bytes, units::bytes)),
    ("host", |side| side.run.info.machine.host.clone()),
    ("system", |side| side.run.info.machine.os.clone()),
    ("system kernel", |side| side.run.info.machine.kernel.clone()),
    ("CPU", |side| side.run.info.machine.cpu.clone()),
    ("CPUs", |side| known(side.run.info.machine.cpus as u64, |cpus| cpus.to_string())),
    ("host memory", |side| known(side.run.info.machine.memory_bytes, units::bytes)),
    ("loader", |side| side.run.info.loader.clone().unwrap_or_default().path),
    ENVIRONMENT,
    ("window", |side| match side.run.info.plan.settings.cycles {
        _ if side.run.info.command.is_empty() => String::new(),
        Some(cycles) => units::count(cycles, "cycle"),
        None => units::duration_flag(side.run.info.plan.settings.duration),
    }),
    ("clstress", |side| side.run.info.clstress_version.clone()),
    ("workload version", |side| side.run.info.workload_version.to_string()),
];

const ORIGIN: [Fact; 3] = [
    ("run", |side| side.run.info.run_id.clone()),
    ("started", |side| side.run.info.started.clone()),
    ("command", |side| {
        side.run.info.command.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
    }),
];

fn values(sides: &[Side], (_, value): &Fact) -> usize {
    sides.iter().map(value).filter(|value| !value.is_empty()).collect::<BTreeSet<_>>().len()
}

/// "label: device (platform, driver)" for each device, with the labels of all sides that have it.
pub fn devices<'a>(sides: impl IntoIterator<Item = &'a Side<'a>>) -> Vec<String> {
    const SHOWN: usize = 6;
    let mut seen = BTreeSet::new();
    let sides = sides.into_iter().filter(|side| seen.insert(&side.label));
    let groups = grouped(sides.map(|side| (side.target.description(), side.label.clone())));
    let more = (groups.len() > SHOWN).then(|| format!("... and {} more", groups.len() - SHOWN));
    let line = |(device, labels)| format!("{}: {device}", some_of(labels, 3, ", "));
    groups.into_iter().take(SHOWN).map(line).chain(more).collect()
}

/// "driver: 3.1 -> 7.1", for all that is known to differ between two runs of one target.
pub fn changes(before: &Side, after: &Side) -> Vec<String> {
    let facts = SETTING.iter().filter(|(name, _)| *name != ENVIRONMENT.0);
    let facts = facts.map(|(name, value)| (*name, value(before), value(after)));
    let mut facts: Vec<_> = facts.filter(|(_, a, b)| !a.is_empty() && !b.is_empty()).collect();
    let (then, now) = (&before.run.info, &after.run.info);
    let variables = [then, now].map(RunInfo::workers_environment);
    // A results.csv has neither the command nor the variables.
    if !then.command.is_empty() && !now.command.is_empty() {
        for name in variables.iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
            let [a, b] = variables.each_ref().map(|all| all.get(name).cloned());
            facts.push((name, a.unwrap_or("unset".into()), b.unwrap_or("unset".into())));
        }
    }
    let changed = facts.into_iter().filter(|(_, a, b)| a != b);
    changed.map(|(name, a, b)| format!("{name}: {a} -> {b}")).collect()
}

pub fn known_facts<'a>(side: &'a Side) -> impl Iterator<Item = (&'static str, String)> + 'a {
    let facts = SETTING.into_iter().chain(ORIGIN).map(|(name, value)| (name, value(side)));
    facts.filter(|(_, value)| !value.is_empty())
}

/// What differs between the sides, then what they share.
pub fn sections(sides: &[Side]) -> [Section; 2] {
    let known = SETTING.iter().chain(&ORIGIN).filter(|fact| values(sides, fact) > 0);
    // A value that is unknown on one side may not be the same there.
    let is_shared = |(_, value): &&Fact| sides.iter().all(|side| value(side) == value(&sides[0]));
    let (shared, varying): (Vec<&Fact>, Vec<&Fact>) = known.partition(is_shared);
    let rows =
        shared.iter().map(|(name, value)| vec![Cell::text(name), Cell::text(value(&sides[0]))]);
    [
        Section::new("What differs", [table(sides, varying)]).folded(),
        Section::new("Machine", [Table::new(&["property", "value"], rows, usize::MAX)]).folded(),
    ]
}

/// The few differences that may explain a ratio.
pub fn differences(sides: &[Side]) -> Table {
    // The build matters where one version has two.
    let build_is_news = values(sides, &BUILD) > values(sides, &DRIVER);
    let differs = |fact: &&Fact| values(sides, fact) > 1 && (fact.0 != BUILD.0 || build_is_news);
    table(sides, SETTING.iter().filter(differs).collect())
}

fn table(sides: &[Side], facts: Vec<&Fact>) -> Table {
    let row = |name: &str, values: Vec<String>| {
        [name.to_string()].into_iter().chain(values).map(Cell::text).collect::<Vec<_>>()
    };
    let mut header = vec!["target"];
    let rows: Vec<_> = if sides.len() <= MAX_COLUMNS || facts.is_empty() {
        header.extend(sides.iter().map(|side| side.label.as_str()));
        facts.iter().map(|(name, value)| row(name, sides.iter().map(value).collect())).collect()
    } else {
        header.extend(facts.iter().map(|(name, _)| name));
        let values = |side| facts.iter().map(|(_, value)| value(side)).collect();
        sides.iter().map(|side| row(&side.label, values(side))).collect()
    };
    Table::new(&header, rows, 128)
}

//! Where each target ran, and what differs between them.

use std::collections::BTreeSet;

use super::document::{Cell, Table};
use super::rerun::{environment, quote};
use crate::analysis::Side;
use crate::model::units;

/// More sides than this get a row each instead of a column.
const MAX_COLUMNS: usize = 4;

/// Empty where a value is not known, as in a `results.csv`.
type Fact = (&'static str, fn(&Side) -> String);

fn known(value: u64, word: fn(u64) -> String) -> String {
    if value == 0 { String::new() } else { word(value) }
}

const SETTING: [Fact; 19] = [
    ("device", |side| side.target.device.name.clone()),
    ("device id", |side| side.target.device.id.clone().unwrap_or_default()),
    ("platform", |side| side.target.platform.name.clone()),
    ("platform version", |side| side.target.platform.version.clone()),
    ("driver", |side| side.target.device.driver_version.clone()),
    ("driver build", |side| side.target.platform.build().unwrap_or_default()),
    ("compute units", |side| known(side.target.device.compute_units.into(), |n| n.to_string())),
    ("device memory", |side| known(side.target.device.memory_bytes, units::bytes)),
    ("host", |side| side.run.info.machine.host.clone()),
    ("system", |side| side.run.info.machine.os.clone()),
    ("system kernel", |side| side.run.info.machine.kernel.clone()),
    ("CPU", |side| side.run.info.machine.cpu.clone()),
    ("CPUs", |side| known(side.run.info.machine.cpus as u64, |cpus| cpus.to_string())),
    ("host memory", |side| known(side.run.info.machine.memory_bytes, units::bytes)),
    ("loader", |side| side.run.info.loader.clone().unwrap_or_default().path),
    ("environment", |side| environment(&side.run.info)),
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

/// "label: device (platform, driver)".
pub fn device(side: &Side) -> String {
    format!("{}: {}", side.label, side.target.description())
}

/// A line for each of the first few sides.
pub fn devices(sides: &[Side]) -> Vec<String> {
    const SHOWN: usize = 8;
    let more = (sides.len() > SHOWN).then(|| format!("... and {} more", sides.len() - SHOWN));
    sides.iter().take(SHOWN).map(device).chain(more).collect()
}

pub fn known_facts<'a>(side: &'a Side) -> impl Iterator<Item = (&'static str, String)> + 'a {
    let facts = SETTING.into_iter().chain(ORIGIN).map(|(name, value)| (name, value(side)));
    facts.filter(|(_, value)| !value.is_empty())
}

pub fn facts(sides: &[Side]) -> Table {
    table(sides, SETTING.iter().chain(&ORIGIN).filter(|fact| values(sides, fact) > 0).collect())
}

pub fn differences(sides: &[Side]) -> Table {
    table(sides, SETTING.iter().filter(|fact| values(sides, fact) > 1).collect())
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

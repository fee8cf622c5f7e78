//! The patterns of API calls: the files in `scenarios/`, and the few that are written in Rust because
//! their point is speed or lies outside the API. They never print or write.

mod build;
mod coexist;
mod cold_start;
mod cycle;
mod gl_sharing;
mod interpreter;
mod native;
mod parts;
mod processes;
mod reload;
mod replay;
mod scenario;
mod workload;

use std::sync::LazyLock;

pub use crate::model::{Axis, Counts};
use crate::model::{BadInput, JOB_PREFIX, RunInfo, ScenarioFile};
pub use cycle::fit_size;
use native::{Native, footprint_per_thread};
pub use processes::{Processes, Share};
pub use scenario::Scenario;
pub use workload::{Shape, StressThread, Workload};

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));
const BEFORE_FILES: &[&[Native]] = &[cycle::VARIANTS, cold_start::VARIANTS, build::VARIANTS];
const AFTER_FILES: &[&[Native]] = &[gl_sharing::VARIANTS, reload::VARIANTS, coexist::VARIANTS];

/// A file is compiled only once it is asked for, since each worker needs just one.
type BuiltIn = (&'static str, LazyLock<Scenario, Box<dyn FnOnce() -> Scenario + Send>>);

static BUILT_IN: LazyLock<Vec<BuiltIn>> = LazyLock::new(|| {
    let natives = |lists: &'static [&[Native]]| {
        let entry = |native: &'static Native| -> BuiltIn {
            (native.name, LazyLock::new(Box::new(move || Scenario::native(native))))
        };
        lists.iter().copied().flatten().map(entry)
    };
    let files = FILES.iter().map(|&(name, text)| -> BuiltIn {
        (name, LazyLock::new(Box::new(move || of_built_in_file(name, text))))
    });
    natives(BEFORE_FILES).chain(files).chain(natives(AFTER_FILES)).collect()
});

fn of_built_in_file(name: &str, text: &str) -> Scenario {
    let file = ScenarioFile { text: text.into(), ..ScenarioFile::default() };
    let mut scenario =
        Scenario::of_file(name, file).unwrap_or_else(|problem| panic!("{name}: {problem}"));
    // A run names it, and needs no copy.
    scenario.info.file = None;
    scenario
}

/// The built-in ones, in the order in which they are listed and checked.
pub fn all() -> impl Iterator<Item = &'static Scenario> {
    BUILT_IN.iter().map(|(_, scenario)| &**scenario)
}

/// Looks up a built-in `scenario` or `scenario:variant`.
pub fn find(name: &str) -> Option<&'static Scenario> {
    BUILT_IN.iter().find(|(own, _)| *own == name).map(|(_, scenario)| &**scenario)
}

/// What runs under `name`: the file if there is one, and else what is built in.
pub fn resolve(name: &str, file: Option<&ScenarioFile>) -> Result<Scenario, BadInput> {
    match file {
        Some(file) => Ok(Scenario::of_file_or_illegal(name, file)),
        None => find(name).cloned().ok_or_else(|| {
            BadInput(format!("this clstress has no scenario {name}; upgrade clstress"))
        }),
    }
}

pub fn of_run(info: &RunInfo, name: &str) -> Result<Scenario, BadInput> {
    if name.starts_with(JOB_PREFIX) {
        let members = info.scenarios.keys().filter(|name| !name.starts_with(JOB_PREFIX));
        let members = members.map(|name| of_run(info, name)).collect::<Result<_, _>>()?;
        return Ok(Scenario::of_job(name, members, &info.targets));
    }
    if let Some(application) = info.scenarios.get(name).and_then(|it| it.application.clone()) {
        return Ok(Scenario::of_application(name, application));
    }
    if let Some(replay) = info.scenarios.get(name).and_then(|it| it.replay.clone()) {
        return Ok(Scenario::of_replay(name, replay));
    }
    resolve(name, info.scenarios.get(name).and_then(|scenario| scenario.file.as_ref()))
}

/// Well-mixed bits that depend on nothing but the arguments, so that data can be made twice.
pub fn noise(seed: u64, index: usize) -> u32 {
    let mixed = (index as u32).wrapping_add(seed as u32).wrapping_mul(0x9e37_79b1);
    let mixed = (mixed ^ (mixed >> 15) ^ (seed >> 32) as u32).wrapping_mul(0x85eb_ca6b);
    mixed ^ (mixed >> 13)
}

#[cfg(test)]
mod tests {
    /// The integration tests take their list of variants from that table too.
    #[test]
    fn the_manual_has_a_row_for_every_variant() {
        let rows = include_str!("../../docs/scenarios.md")
            .lines()
            .map(|line| line.split('|').map(str::trim).collect());
        let rows: Vec<Vec<_>> =
            rows.filter(|row: &Vec<_>| row.len() == 6 && row[1].starts_with('`')).collect();
        assert_eq!(rows.len(), super::all().count());
        for (scenario, row) in super::all().zip(rows) {
            assert_eq!(row[1].trim_matches('`'), scenario.name);
            assert_eq!(row[3], scenario.info.basis.to_string());
            let (mut listed, mut stages) = (
                Vec::from_iter(row[4].split(", ")),
                Vec::from_iter(scenario.stages.iter().map(String::as_str)),
            );
            listed.sort_unstable();
            stages.sort_unstable();
            assert_eq!(listed, stages);
        }
    }
}

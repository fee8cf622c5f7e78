//! `exploration.json`: all that an exploration has done and found. Its size is bounded.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::coverage::Calls;
use super::fault::Fault;
use crate::files::{self, Dir};
use crate::model::{BadInput, Feature, Features, Outcome, ScenarioFile, Status};
use crate::record::{Folder, migrate};

const NAME: &str = "exploration.json";
const MOST_APART: usize = 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    /// Of the machine when this was written, so that a freeze is known afterwards.
    pub boot_id: Option<String>,
    /// One for each of the run's targets.
    pub searches: Vec<Search>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    pub spent_s: f64,
    /// The number of the next program.
    pub next: u64,
    /// Earlier ones that were cut short.
    pub again: Vec<u64>,
    /// Those that ran to a result, and those that were passed over for a known fault.
    pub programs: u64,
    pub avoided: u64,
    /// Those that said nothing about the driver, and why the last did not.
    pub idle: u64,
    pub idle_reason: String,
    /// Of shrinking and confirming too.
    pub calls: Calls,
    /// How many programs had each.
    pub features: BTreeMap<Feature, u64>,
    /// The workers' time that growth took.
    pub growth_s: f64,
    /// The most bytes for each call that have turned out to fill a cache.
    pub harmless_growth: f64,
    pub faults: Vec<Fault>,
    /// The first few, and every one that was lost.
    pub apart: Vec<Apart>,
    pub more_apart: u64,
    pub end: Option<End>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum End {
    Budget,
    Programs,
    /// Every program that is left would meet a known fault, or cannot run.
    NothingLeft,
    /// A GPU gave an error, or a worker on it was lost.
    Device,
}

impl End {
    pub fn is_final(self) -> bool {
        self != Self::Device
    }
}

/// A failure that is not known to be a fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Apart {
    pub program: u64,
    pub threads: u32,
    pub features: Features,
    pub outcome: Outcome,
    pub why: String,
}

impl Search {
    /// Gives whether there is room for it.
    pub fn set_apart(&mut self, apart: Apart) -> bool {
        let has_room = self.apart.len() < MOST_APART || apart.outcome.status == Status::Lost;
        self.more_apart += u64::from(!has_room);
        self.apart.extend(has_room.then_some(apart));
        has_room
    }

    pub fn all_calls(&self) -> u64 {
        self.calls.values().sum()
    }
}

impl Ledger {
    pub fn read(folder: &Folder) -> Result<Self> {
        let (path, targets) = (folder.path().join(NAME), folder.run().info.targets.len());
        let refusal = |why: String| BadInput(format!("{}: {why}", path.display()));
        let mut ledger: Self = match files::read(folder.path(), NAME) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Self { boot_id: None, searches: vec![Search::default(); targets] }
            }
            bytes => serde_json::from_slice(&bytes.map_err(|error| refusal(error.to_string()))?)
                .map_err(|error| refusal(format!("it is damaged: {error}")))?,
        };
        anyhow::ensure!(ledger.searches.len() == targets, refusal("it is another run's".into()));
        for fault in ledger.searches.iter_mut().flat_map(|search| &mut search.faults) {
            let file = ScenarioFile { text: fault.text.clone(), ..ScenarioFile::default() };
            migrate::outcome(&mut fault.outcome, [&file]);
        }
        Ok(ledger)
    }

    pub fn save(&self, dir: &Dir) -> Result<()> {
        dir.write_record(NAME, serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn is_finished(&self) -> bool {
        let is_done = |search: &Search| {
            search.end.is_some_and(End::is_final)
                && search.faults.iter().all(|it| it.checks.is_some())
        };
        self.searches.iter().all(is_done)
    }
}

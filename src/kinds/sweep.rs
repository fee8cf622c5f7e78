//! A sweep: every config of the plan, in rounds. A job's configs are its mixes.

use anyhow::Result;
use serde_json::Value;

use super::{Exit, Kind, Results, Saved};
use crate::compare::RunReport;
use crate::files::Dir;
use crate::model::Run;
use crate::model::units::count;
use crate::plan;
use crate::report::{self, Look};

pub struct Sweep;

impl Kind for Sweep {
    fn results<'a>(&self, saved: Saved<'a>) -> Result<Box<dyn Results + 'a>> {
        Ok(Box::new(TrialResults {
            run: saved.run,
            report: RunReport::new(saved.run, saved.sides).saved_at(saved.path),
        }))
    }
}

/// Those of a run whose trials are its answer.
pub struct TrialResults<'a> {
    pub run: &'a Run,
    pub report: RunReport<'a>,
}

impl Results for TrialResults<'_> {
    fn summary(&self) -> String {
        self.report.summary()
    }

    fn json(&self) -> Value {
        self.report.json()
    }

    fn junit(&self) -> String {
        report::junit::of_trials(self.run)
    }

    fn write(&self, dir: &Dir, look: &Look) -> Result<()> {
        self.report.write(dir, look)
    }

    fn unfinished(&self) -> Option<String> {
        let missing = plan::missing_trials(self.run);
        (missing > 0).then(|| format!("unfinished, with {} missing", count(missing, "trial")))
    }

    fn exit(&self) -> Exit {
        Exit::of(self.run).min(Exit::of_gate(self.report.gate()))
    }
}

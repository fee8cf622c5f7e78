//! The end of a run: its own report, with the comparison of its targets.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::GateResult;
use crate::analysis::{Comparison, Side};
use crate::model::Run;
use crate::report::{self, Compared, Look};

pub struct RunReport<'a> {
    run: &'a Run,
    sides: &'a [Side<'a>],
    comparison: Option<Comparison<'a>>,
}

impl<'a> RunReport<'a> {
    pub fn new(run: &'a Run, sides: &'a [Side<'a>]) -> Self {
        Self { run, sides, comparison: report::comparison(run, sides) }
    }

    pub fn summary(&self) -> String {
        report::summary(self.run)
    }

    pub fn json(&self) -> Value {
        let mut value = report::json(self.run, self.sides);
        if let Some(comparison) = &self.comparison {
            value["comparison"] = Compared { sides: self.sides, comparison }.json();
        }
        value
    }

    /// Writes every file that derives from the whole run.
    pub fn write(&self, dir: &Path, look: &Look) -> Result<()> {
        report::write_all(dir, self.run, look)
    }

    pub fn gate(&self) -> Option<GateResult> {
        self.comparison.as_ref()?.gate()
    }
}

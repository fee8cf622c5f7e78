//! A check: a short sweep over every scenario, which ends with a health card.

use anyhow::Result;

use super::sweep::TrialResults;
use super::{Kind, Results, Saved};
use crate::compare::RunReport;

pub struct Check;

impl Kind for Check {
    fn results<'a>(&self, Saved { run, sides, .. }: Saved<'a>) -> Result<Box<dyn Results + 'a>> {
        Ok(Box::new(TrialResults { run, report: RunReport::with_card(run, sides) }))
    }
}

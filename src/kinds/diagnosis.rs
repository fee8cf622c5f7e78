//! A diagnosis: the trials of a search, in a folder within the run that it explains.
//!
//! It goes on only with that run at hand, so `resume` passes it to `diagnose`. By itself it is
//! reported as its trials.

use anyhow::Result;

use super::sweep::Sweep;
use super::{Kind, Results, Saved};

pub struct Diagnosis;

impl Kind for Diagnosis {
    fn results<'a>(&self, saved: Saved<'a>) -> Result<Box<dyn Results + 'a>> {
        Sweep.results(saved)
    }
}

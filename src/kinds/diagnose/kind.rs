//! A diagnosis: the trials of a search, in a folder within the run that it explains.
//!
//! It goes on only with that run at hand, so `resume` passes it to `diagnose`. By itself it is
//! reported as its trials.

use anyhow::Result;

use crate::kinds::sweep::Sweep;
use crate::kinds::{Kind, Results, Saved};

pub struct Diagnose;

impl Kind for Diagnose {
    fn results<'a>(&self, saved: Saved<'a>) -> Result<Box<dyn Results + 'a>> {
        Sweep.results(saved)
    }
}

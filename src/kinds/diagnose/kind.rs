//! A diagnosis: the trials of a search, in a folder within the run that it explains.
//!
//! By itself it is reported as its trials.

use anyhow::Result;

use crate::kinds::sweep::Sweep;
use crate::kinds::{Explain, Explanation, Kind, Results, Saved, Wanted};

pub struct Diagnose {
    pub trial: u32,
}

impl Kind for Diagnose {
    fn explained_trial(&self) -> Option<u32> {
        Some(self.trial)
    }

    fn resume_in_parent(&self, request: &Explain) -> Option<Result<Explanation>> {
        Some(super::diagnose(request, Wanted::default(), None))
    }

    fn results<'a>(&self, saved: Saved<'a>) -> Result<Box<dyn Results + 'a>> {
        Sweep.results(saved)
    }
}

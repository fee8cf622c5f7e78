//! A watch: a sweep whose trials run copies of the user's application.

use anyhow::Result;

use super::sweep::Sweep;
use super::{Kind, Results, Saved};
use crate::model::units::count;
use crate::model::{Run, RunInfo};
use crate::{plan, report};

pub struct Watch;

impl Kind for Watch {
    /// Nothing tells how long the program will take.
    fn introduction(&self, run: &Run) -> String {
        let noun = if run.trials.is_empty() { "trial" } else { "more trial" };
        let trials = count(plan::missing_trials(run), noun);
        format!("{}\n{trials}", report::introduction(&run.info).trim_end())
    }

    fn warnings(&self, info: &RunInfo) -> Vec<String> {
        Vec::from_iter(info.plan.settings.recording_bytes.map(|_| report::replay::PRIVATE.into()))
    }

    fn results<'a>(&self, saved: Saved<'a>) -> Result<Box<dyn Results + 'a>> {
        Sweep.results(saved)
    }
}

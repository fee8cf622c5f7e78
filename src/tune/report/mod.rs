//! What a search found: the parts that its sentences, its chart and `tune.json` share.

mod chart;
mod json;
mod sentences;

use anyhow::Result;

use super::confirm::{Confirmed, Effect};
use super::goal::{mean, parts};
use super::ledger::{Halt, Ledger};
use super::space::Setting;
use super::{Replay, Tuner};
use crate::analysis::passing_measures;
use crate::files::Dir;
use crate::model::{Measures, RunInfo, Trial};
use crate::report::document::Section;
use crate::report::{rerun_command, terminal};

const JSON: &str = "tune.json";

pub struct Report<'a> {
    info: &'a RunInfo,
    ledger: Ledger<'a>,
    halt: Option<Halt>,
    confirmed: Option<Confirmed<'a>>,
}

/// The geometric mean of one of a group's measures.
fn typical(trials: &[&Trial], group: usize, measure: fn(&Measures) -> Option<f64>) -> Option<f64> {
    let log = |trial: &&Trial| Some(measure(parts(passing_measures(trial)?).get(group)?)?.ln());
    mean(trials.iter().filter_map(log)).map(f64::exp)
}

impl<'a> Report<'a> {
    pub fn new(tuner: &'a Tuner, info: &'a RunInfo) -> Self {
        let Replay { ledger, end, .. } = tuner.replay();
        let (confirmed, halt) = end.map_or_else(|halt| (None, Some(halt)), |found| (found, None));
        Self { info, ledger, halt, confirmed }
    }

    pub fn recommends(&self) -> bool {
        self.recommended().is_some()
    }

    pub fn write(&self, dir: &Dir) -> Result<()> {
        dir.write(JSON, format!("{:#}\n", self.json()))
    }

    pub fn summary(&self) -> String {
        terminal::render(&[self.section()])
    }

    pub fn section(&self) -> Section {
        Section::new("What to use", self.findings())
    }

    fn recommended(&self) -> Option<Setting> {
        self.confirmed.as_ref()?.recommended(&self.ledger)
    }

    fn name(&self, setting: &Setting) -> String {
        self.ledger.space.describe(setting)
    }

    /// `None` for a job, whose file must change.
    fn command(&self, setting: &Setting) -> Option<String> {
        let config = self.ledger.space.config(setting);
        (!config.is_job()).then(|| rerun_command(self.info, &config))
    }

    /// The name of each of a job's groups, or else one `None`.
    fn groups(&self) -> Vec<Option<&str>> {
        let groups = &self.ledger.space.0.defaults.groups;
        if groups.is_empty() {
            vec![None]
        } else {
            groups.iter().map(|group| Some(&*group.name)).collect()
        }
    }

    /// The first failure of each setting that had one.
    fn failures(&self) -> impl Iterator<Item = (&Setting, &'a Trial)> {
        self.ledger.taken.iter().filter_map(|(setting, trials)| {
            Some((setting, *trials.iter().find(|trial| trial.outcome.status.is_failure())?))
        })
    }

    /// Each knob that has another value to try, with that setting and what it does.
    fn effects<'c>(
        &self,
        confirmed: &'c Confirmed,
    ) -> impl Iterator<Item = (usize, &'c Setting, Effect)> {
        let contrasts = confirmed.contrasts.iter().enumerate();
        contrasts.filter_map(|(knob, other)| {
            Some((knob, other.as_ref()?, confirmed.effect(&self.ledger, other.as_ref()?)))
        })
    }

    /// How much better `other` is than the winner, or 1 if that is not known.
    fn ratio(&self, confirmed: &Confirmed, other: &Setting) -> f64 {
        confirmed.ratio(&self.ledger, other, &confirmed.winner).map_or(1.0, |ratio| ratio.value())
    }

    fn effects_worst_first<'c>(&self, confirmed: &'c Confirmed) -> Vec<(&'c Setting, Effect)> {
        let mut all =
            Vec::from_iter(self.effects(confirmed).map(|(_, other, effect)| (other, effect)));
        all.sort_by(|a, b| self.ratio(confirmed, a.0).total_cmp(&self.ratio(confirmed, b.0)));
        all
    }
}

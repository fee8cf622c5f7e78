//! A tuning: a search for the best settings, which ends with its answer.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::compare::RunReport;
use crate::files::Dir;
use crate::journal::Folder;
use crate::kinds::tune;
use crate::kinds::{Exit, Kind, Results, Saved};
use crate::model::{Run, Tuning};
use crate::report::{self, Look};
use crate::runner::{Ending, Options};

pub struct Tune(pub Box<Tuning>);

impl Kind for Tune {
    fn introduction(&self, run: &Run) -> String {
        format!("{}\n{}", report::introduction(&run.info).trim_end(), tune::outlook(&self.0))
    }

    fn complete(&self, folder: &mut Folder, _: bool, options: &Options) -> Result<Ending> {
        tune::complete(folder, &self.0, options)
    }

    fn results<'a>(&self, saved: Saved<'a>) -> Result<Box<dyn Results + 'a>> {
        let answer = tune::Report::open(saved.original, saved.path);
        let answer = answer.and_then(|it| it.of_copy(saved.run)).context("this is no tuning")?;
        Ok(Box::new(TuneResults { saved, answer }))
    }
}

struct TuneResults<'a> {
    saved: Saved<'a>,
    answer: tune::Report<'a>,
}

impl Results for TuneResults<'_> {
    fn summary(&self) -> String {
        self.answer.summary()
    }

    fn json(&self) -> Value {
        self.answer.json()
    }

    fn junit(&self) -> String {
        report::junit::of_trials(self.saved.run)
    }

    fn write(&self, dir: &Dir, look: &Look) -> Result<()> {
        let Self { saved: Saved { run, sides, .. }, answer } = self;
        answer.write(dir)?;
        RunReport::new(run, sides).write_tuned(dir, look, answer.section(), answer.charts(sides))
    }

    fn unfinished(&self) -> Option<String> {
        self.answer.is_unfinished().then(|| "unfinished".into())
    }

    fn exit(&self) -> Exit {
        let verdict = if self.answer.recommends() { Exit::Success } else { Exit::Inconclusive };
        verdict.min(Exit::of(self.saved.run))
    }
}

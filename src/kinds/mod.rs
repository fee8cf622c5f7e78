//! The kinds of run. A command learns all that differs between them through [`Kind`].

mod check;
pub mod diagnose;
mod exit;
pub mod explore;
mod inner_run;
pub mod speed;
mod subject;
mod sweep;
pub mod tune;
mod watch;

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

pub use exit::Exit;
pub use subject::{Subject, Wanted};

use crate::analysis::Side;
use crate::files::Dir;
use crate::journal::Folder;
use crate::model::units::count;
use crate::model::{Purpose, Run, RunInfo, Status};
use crate::plan::{self, TimeLeft};
use crate::report::{self, Look, Tables};
use crate::runner::{self, Ending, Options};

pub fn of(info: &RunInfo) -> Box<dyn Kind> {
    match &info.plan.purpose {
        Purpose::Sweep => Box::new(sweep::Sweep),
        Purpose::Check => Box::new(check::Check),
        Purpose::Watch => Box::new(watch::Watch),
        Purpose::Tune(tuning) => Box::new(tune::Tune(tuning.clone())),
        Purpose::Diagnosis { trial } => Box::new(diagnose::Diagnose { trial: *trial }),
        Purpose::Speed(subject) => Box::new(speed::Speed(subject.clone())),
        Purpose::Exploration(plan) => Box::new(explore::Explore(plan.clone())),
    }
}

/// How a run goes on, and what it comes to. The defaults suit a run whose plan lists its trials.
pub trait Kind {
    /// What is still to run, said before it does.
    fn introduction(&self, run: &Run) -> String {
        let noun = if run.trials.is_empty() { "trial" } else { "more trial" };
        let trials = count(plan::missing_trials(run), noun);
        let wait = TimeLeft::new(run).estimate().map(plan::roughly);
        let wait = wait.map(|wait| format!(", which should take about {wait}")).unwrap_or_default();
        format!("{}\n{trials}{wait}", report::introduction(&run.info).trim_end())
    }

    /// Said before it runs, even with `--quiet`.
    fn warnings(&self, _info: &RunInfo) -> Vec<String> {
        Vec::new()
    }

    /// Whether `--retry-lost` has anything to run.
    fn has_lost_trials(&self, run: &Run) -> bool {
        run.trials.iter().any(|trial| trial.outcome.status == Status::Lost)
    }

    /// Runs and records what is left.
    fn complete(&self, folder: &mut Folder, retry_lost: bool, options: &Options) -> Result<Ending> {
        let plan = &folder.run().info.plan.clone();
        runner::drive(folder, plan::Sweep::new(plan, retry_lost), options)
    }

    /// Writes afresh the tables that grow while it runs.
    fn write_tables(&self, run: &Run, dir: &Dir) -> Result<()> {
        Tables { dir, run }.write()
    }

    /// Why `compare` and `trend` leave it out, if they do.
    fn why_incomparable(&self) -> Option<&'static str> {
        None
    }

    /// The failure that `diagnose` takes from it.
    fn subject(&self, folder: &Folder, wanted: Wanted) -> Result<Subject> {
        Ok(Subject::of_trial(folder.run(), wanted)?)
    }

    /// The trial that it explains, of the run in the parent folder.
    fn explained_trial(&self) -> Option<u32> {
        None
    }

    /// `resume` for a run that explains the one in its parent folder, and needs that one at hand.
    fn resume_in_parent(&self, _request: &Explain) -> Option<Result<Explanation>> {
        None
    }

    fn results<'a>(&self, saved: Saved<'a>) -> Result<Box<dyn Results + 'a>>;
}

/// What every search that explains a run is given.
pub struct Explain<'a> {
    /// The run, or the folder inside it of a search that has begun.
    pub dir: &'a Path,
    pub retry_lost: bool,
    pub options: Options,
    /// Shows a line of progress.
    pub note: &'a dyn Fn(&str),
}

/// What such a search prints, and its exit status.
pub struct Explanation {
    pub summary: String,
    pub json: Value,
    pub exit: Exit,
}

/// A run as far as it has come, or an anonymous copy of one.
#[derive(Clone, Copy)]
pub struct Saved<'a> {
    pub run: &'a Run,
    pub sides: &'a [Side<'a>],
    /// `run` itself, unless that is a copy.
    pub original: &'a Run,
    /// The original's folder.
    pub path: &'a Path,
}

/// What a run prints and writes, and its exit status.
pub trait Results {
    fn summary(&self) -> String;

    fn json(&self) -> Value;

    fn junit(&self) -> String;

    /// The page, and the other files that derive from the whole run.
    fn write(&self, dir: &Dir, look: &Look) -> Result<()>;

    /// "unfinished, with 3 trials missing", if `resume` has more to do.
    fn unfinished(&self) -> Option<String>;

    /// Whether or not it is finished.
    fn exit(&self) -> Exit;
}

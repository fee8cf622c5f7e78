//! An exploration: generated programs, of which the run keeps the faults and not the trials.

use anyhow::Result;
use serde_json::Value;

use crate::files::Dir;
use crate::journal::Folder;
use crate::kinds::explore::{self, Report, State};
use crate::kinds::{Exit, Kind, Results, Saved, Subject, Wanted};
use crate::model::{DeviceKind, Exploration, Run, RunInfo, Target};
use crate::report::{self, Look};
use crate::runner::{Ending, Options};
use crate::supervisor;

pub struct Explore(pub Exploration);

impl Kind for Explore {
    fn introduction(&self, run: &Run) -> String {
        let line = |target: &Target| {
            format!("device {}: {}", target.label, report::plain(&target.description()))
        };
        Vec::from_iter(run.info.targets.iter().map(line)).join("\n")
    }

    fn warnings(&self, info: &RunInfo) -> Vec<String> {
        let gpus = info.targets.iter().filter(|target| target.device.kind == DeviceKind::Gpu);
        let warning = |Target { label, .. }: &Target| {
            format!(
                "{label} is a GPU. Generated programs can reset it, end other programs' work on it, \
                 or freeze the machine: do not explore one that others use, and save your work"
            )
        };
        gpus.map(warning).collect()
    }

    fn has_lost_trials(&self, run: &Run) -> bool {
        State::read(run).is_ok_and(|state| state.has_lost_programs())
    }

    fn complete(&self, folder: &mut Folder, retry_lost: bool, options: &Options) -> Result<Ending> {
        explore::explore(folder, &self.0, retry_lost, options.quiet)?;
        let state = State::read(folder.run())?;
        let has_ended = state.is_finished() || state.is_stopped_by_device();
        Ok(if supervisor::is_interrupted() && !has_ended {
            Ending::Interrupted
        } else {
            Ending::Complete
        })
    }

    /// It has no table of trials.
    fn write_tables(&self, _: &Run, _: &Dir) -> Result<()> {
        Ok(())
    }

    fn why_incomparable(&self) -> Option<&'static str> {
        Some("does not read an exploration; its faults.csv has the results")
    }

    fn subject(&self, folder: &Folder, wanted: Wanted) -> Result<Subject> {
        super::saved::subject(folder, wanted)
    }

    fn results<'a>(&self, saved: Saved<'a>) -> Result<Box<dyn Results + 'a>> {
        Ok(Box::new(ExploreResults { saved, state: State::read(saved.run)? }))
    }
}

struct ExploreResults<'a> {
    saved: Saved<'a>,
    state: State,
}

impl ExploreResults<'_> {
    fn report(&self) -> Report<'_> {
        Report { run: self.saved.run, state: &self.state }
    }
}

impl Results for ExploreResults<'_> {
    fn summary(&self) -> String {
        self.report().summary()
    }

    fn json(&self) -> Value {
        self.report().json()
    }

    fn junit(&self) -> String {
        self.report().junit(self.saved.sides)
    }

    fn write(&self, dir: &Dir, look: &Look) -> Result<()> {
        self.report().write(self.saved.sides, dir, look)
    }

    fn unfinished(&self) -> Option<String> {
        (!self.state.is_finished()).then(|| "unfinished".into())
    }

    fn exit(&self) -> Exit {
        if self.report().has_new_fault() {
            Exit::Failure
        } else if self.state.is_stopped_by_device() {
            Exit::Inconclusive
        } else if self.state.searches.iter().any(|search| search.programs == 0) {
            Exit::Trouble
        } else {
            Exit::Success
        }
    }
}

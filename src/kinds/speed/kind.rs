//! How a diagnosis of speed goes on, and what it prints and writes.

use anyhow::Result;
use serde_json::Value;

use super::answer::Answer;
use super::search::Search;
use super::state::State;
use super::{controls, json};
use crate::analysis::Side;
use crate::analysis::limit::Limit;
use crate::files::Dir;
use crate::journal::Folder;
use crate::kinds::{Exit, Kind, Results, Saved};
use crate::model::units::duration_flag;
use crate::model::{Run, SpeedSubject, Status};
use crate::report::document::Section;
use crate::report::{self, Look, machine, page, terminal};
use crate::runner::{Ending, FolderExecutor, Options, Runner, Stop, repro};
use crate::{scenarios, supervisor};

/// The rest of the budget is for running `repro.c`.
const SEARCH_SHARE: f64 = 0.85;

pub struct Speed(pub Box<SpeedSubject>);

impl Speed {
    fn search(&self, folder: &mut Folder, retry_lost: bool, options: &Options) -> Result<Ending> {
        let (info, subject) = (&folder.run().info.clone(), &*self.0);
        let state = State::with_budget(State::of(folder.run()).budget);
        let scenario = scenarios::of_run(info, &subject.varied().scenario)?;
        let mut recorded = folder.run().trials.clone();
        recorded.retain(|trial| !retry_lost || trial.outcome.status != Status::Lost);
        let search = Search { info, subject, budget_s: state.budget.as_secs_f64() * SEARCH_SHARE };
        let mut executor = FolderExecutor::new(folder, options)?;
        let runner = Runner::new(recorded, Some(&mut executor));
        let found = search.run(controls::orders(info, subject, &scenario), runner);
        drop(executor);
        match found {
            Ok(verdict) => folder.save_checkpoint(&State { verdict: Some(verdict), ..state })?,
            Err(Stop::Unfinished | Stop::AfterFailure) => return Ok(Ending::Interrupted),
            Err(Stop::Error(error)) => return Err(error),
        }
        Ok(Ending::Complete)
    }
}

impl Kind for Speed {
    fn introduction(&self, run: &Run) -> String {
        let answer = Answer::of(run, &self.0);
        let budget = duration_flag(answer.state.budget);
        format!("examining {}, within about {budget}", answer.workload())
    }

    fn complete(&self, folder: &mut Folder, retry_lost: bool, options: &Options) -> Result<Ending> {
        let retries = retry_lost && self.has_lost_trials(folder.run());
        if (State::of(folder.run()).verdict.is_none() || retries)
            && self.search(folder, retry_lost, options)? == Ending::Interrupted
        {
            return Ok(Ending::Interrupted);
        }
        let state = State::of(folder.run());
        let may_freeze = repro::froze(folder, "".as_ref()) || self.has_lost_trials(folder.run());
        if state.repro.is_some() || may_freeze && !retry_lost {
            return Ok(Ending::Complete);
        }
        let journal = folder.journal()?;
        let repro = Answer::of(folder.run(), &self.0).run_program(folder.dir(), &journal);
        if supervisor::is_interrupted() {
            return Ok(Ending::Interrupted);
        }
        folder.save_checkpoint(&State { repro, ..state })?;
        Ok(Ending::Complete)
    }

    fn why_incomparable(&self) -> Option<&'static str> {
        Some("does not read a diagnosis of speed; its speed.json has the results")
    }

    fn results<'a>(&self, saved: Saved<'a>) -> Result<Box<dyn Results + 'a>> {
        let Saved { run, sides, path, .. } = saved;
        Ok(Box::new(SpeedResults { answer: Answer::of(run, &self.0), sides, path }))
    }
}

struct SpeedResults<'a> {
    answer: Answer<'a>,
    sides: &'a [Side<'a>],
    path: &'a std::path::Path,
}

impl Results for SpeedResults<'_> {
    fn summary(&self) -> String {
        let answer = &self.answer;
        terminal::one_screen(|_| {
            vec![
                Section::new("Limit", answer.findings()),
                Section::new("Controls", [answer.controls_table()]),
                Section::new("Threads", [answer.threads_table()]),
                Section::new("Files", answer.vendor_files(self.path)),
            ]
        })
    }

    fn json(&self) -> Value {
        self.answer.json()
    }

    fn junit(&self) -> String {
        report::junit::of_trials(self.answer.run)
    }

    fn write(&self, dir: &Dir, look: &Look) -> Result<()> {
        let Self { answer, sides, .. } = self;
        dir.write(json::NAME, serde_json::to_string_pretty(&answer.json())? + "\n")?;
        answer.write_for_vendor(dir)?;
        let pictures = answer.charts(sides).save(dir, look)?;
        let mut sections = vec![Section::new("Limit", answer.findings())];
        sections[0].blocks.extend(pictures.first);
        sections.push(Section::new("Where the threads are", [answer.threads_table()]));
        sections.extend(pictures.sections);
        sections.push(Section::new("Controls", [answer.controls_table()]));
        sections.push(Section::new("For the vendor", answer.vendor_files("".as_ref())));
        sections.extend(machine::sections(sides));
        let title = look.title.as_deref().unwrap_or("clstress diagnose --speed");
        page::write(dir, title, &machine::devices(*sides), &sections)
    }

    fn unfinished(&self) -> Option<String> {
        self.answer.state.verdict.is_none().then(|| "unfinished".into())
    }

    fn exit(&self) -> Exit {
        let is_known = self.answer.limit() != Limit::Unknown;
        Exit::of(self.answer.run).min(if is_known { Exit::Success } else { Exit::Inconclusive })
    }
}

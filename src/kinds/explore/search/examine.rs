//! One suspect, from its first failure to a fault or an unconfirmed failure.

use std::time::Duration;

use anyhow::Result;

use super::earlier::History;
use super::suspects::Suspect;
use super::worker::{Worker, test_program_of};
use super::{Fuzzer, NO_TIME, Shared};
use crate::kinds::explore::fault::{self, Fault};
use crate::kinds::explore::report::FaultFiles;
use crate::kinds::explore::state::Unconfirmed;
use crate::kinds::explore::tidy;
use crate::model::Feature;
use crate::runner::attempts;
use crate::triage::quick::Confirmed;
use crate::triage::{Operations, Probe, Scope, Step, Stopped, Triage};

/// A program with more operations says too little to be told from other faults: one that no step
/// makes smaller, and one with steps left to try.
const MOST_OPERATIONS: usize = 16;
const MOST_UNFINISHED: usize = 8;

/// The program is tidied before it is confirmed, so that the failure's message has the new names.
fn conclude(triage: &mut Triage<Worker>) -> Result<Confirmed, Stopped> {
    let most = if triage.shrink()? { MOST_OPERATIONS } else { MOST_UNFINISHED };
    let minimised = triage.history.minimised();
    let program = test_program_of(&minimised)?.program;
    if program.operations().len() > most {
        return Err(Stopped::Unconfirmed("it could not be shrunk in time"));
    }
    let tidy = program.with(&tidy::renamed(&program.statements));
    let file = tidy.map_err(|problem| anyhow::anyhow!("{problem}"))?.file;
    triage.confirm_afresh(&Probe { file: Some(file), ..minimised })
}

enum Ending {
    Fault(Box<Fault>),
    Unconfirmed(Box<Unconfirmed>),
    /// Another triage is to take its place.
    Suspect(Box<Suspect>),
}

impl Fuzzer<'_> {
    pub(super) fn examine(&self, suspect: Suspect) -> Result<(), Stopped> {
        let (number, leaks) = (suspect.number, suspect.is_leak());
        let (ending, spent) = self.triage(suspect);
        let mut shared = self.shared();
        shared.suspects.end(number, !leaks && matches!(ending, Ok(Ending::Unconfirmed(_))));
        if leaks {
            shared.search().growth_s += spent.as_secs_f64();
        }
        // `resume` runs a suspect again.
        if let Err(stopped @ (Stopped::Interrupted | Stopped::Error(_))) = ending {
            return Err(stopped);
        }
        shared.search().suspects.remove(&number);
        match ending {
            Ok(Ending::Fault(fault)) => self.add(&mut shared, *fault)?,
            // Growth that is no leak is no failure.
            Ok(Ending::Unconfirmed(it)) if !leaks => self.add_unconfirmed(&mut shared, *it)?,
            Ok(Ending::Suspect(other)) => self.add_suspect(&mut shared, *other),
            _ => {}
        }
        let Shared { suspects, state, target, .. } = &mut *shared;
        let search = &mut state.searches[*target];
        for explained in suspects.take_waiting(|it| Self::is_explained(search, it)) {
            search.suspects.remove(&explained.number);
        }
        Ok(())
    }

    /// Also gives the time that it had.
    fn triage(&self, suspect: Suspect) -> (Result<Ending, Stopped>, Duration) {
        let earlier = suspect.earlier.clone();
        let starts_threads = suspect.features.contains(&Feature::ShortLivedThreads);
        let (worker, first) = Worker::new(self, suspect);
        let (program, setting) = (worker.best.program.clone(), self.runner.setting(&worker.best));
        let scope = &Scope {
            // The worker says when time is up.
            budget_s: f64::INFINITY,
            starts_threads,
            reducible: Some(Box::new(Operations { program, setting })),
            ..Scope::default()
        };
        let mut triage = Triage::quick(first, scope, worker);
        let found = conclude(&mut triage);
        let (best, mut worker) = (triage.history.minimised(), triage.prober);
        (self.ending(&mut worker, found, &best, &earlier), worker.spent())
    }

    fn ending(
        &self,
        worker: &mut Worker,
        found: Result<Confirmed, Stopped>,
        best: &Probe,
        earlier: &[u64],
    ) -> Result<Ending, Stopped> {
        let (best, number) = (&test_program_of(best)?, worker.number);
        let why = match found {
            Ok(confirmed) => {
                let output = worker.attempts.output(&confirmed.example);
                let window = worker.timing.window(Step::Confirm, worker.is_leak());
                let fault = Fault::new(best, confirmed, output, window, number, self.spent_s());
                return Ok(Ending::Fault(
                    Fault { backtrace: worker.backtrace.clone(), ..fault }.into(),
                ));
            }
            Err(Stopped::OutOfTime) => NO_TIME,
            Err(Stopped::Unconfirmed(why)) if worker.has_failed_alone || earlier.is_empty() => why,
            Err(Stopped::Unconfirmed(_)) => {
                match self.examine_batch(worker, &[earlier, &[number]].concat())? {
                    History::Culprit(suspect) => return Ok(Ending::Suspect(suspect)),
                    History::Needed(failure) => return Ok(Ending::Unconfirmed(failure)),
                    History::Unrelated => {
                        "it did not fail again, and an earlier program in its process may be the cause"
                    }
                }
            }
            Err(stopped) => return Err(stopped),
        };
        let failure = Unconfirmed::new(number, best, worker.outcome.clone(), why);
        Ok(Ending::Unconfirmed(failure.keeping(&worker.output, &worker.backtrace).into()))
    }

    pub(super) fn add_unconfirmed(&self, shared: &mut Shared, failure: Unconfirmed) -> Result<()> {
        shared.search().add_unconfirmed(failure);
        self.save(shared)?;
        shared.state.write_unconfirmed(shared.folder.dir())
    }

    fn add(&self, shared: &mut Shared, fault: Fault) -> Result<()> {
        let (label, sentence) = (&self.runner.target.label, fault.sentence());
        attempts::record(shared.folder, fault.config(label), fault.outcome.clone())?;
        if fault::merge(&mut shared.search().faults, fault) {
            self.request
                .progress
                .say(&format!("fault {}: {sentence}", shared.search().faults.len()));
        }
        self.save(shared)?;
        FaultFiles::write_all(self.request.info, shared.folder.dir(), shared.state)
    }
}

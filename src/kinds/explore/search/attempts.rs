//! The processes of a search: each is in the journal while it runs, and its calls are counted.

use std::time::Duration;

use super::{Fuzzer, batch};
use crate::kinds::explore::generator::TestProgram;
use crate::kinds::explore::program_runner::{Attempt, AttemptOptions, Length, Patience};
use crate::kinds::explore::state::{End, ProgramId, Unconfirmed};
use crate::model::{DeviceKind, Status};
use crate::triage::Stopped;

impl Fuzzer<'_> {
    pub(super) fn is_gpu(&self) -> bool {
        self.runner.target.device.kind == DeviceKind::Gpu
    }

    /// Each program then has a process of its own, so that an error or a freeze names one.
    pub(super) fn stops_at_first_error(&self) -> bool {
        self.is_gpu() && !self.request.plan.keep_going
    }

    fn name(&self, number: u64) -> String {
        ProgramId { target: self.request.target, number }.name()
    }

    /// Runs the program with this number, or a smaller form of it, in a fresh process.
    pub(super) fn attempt(
        &self,
        number: u64,
        test: &TestProgram,
        mut options: AttemptOptions,
    ) -> Result<Attempt, Stopped> {
        // A worker that is killed in a short silence could be what upsets the device.
        if self.stops_at_first_error() && options.patience == Patience::Short {
            options.patience = Patience::Timeout;
        }
        self.start(number, test)?;
        let attempt = self.runner.run(test, options)?;
        let outcome = &attempt.observed.outcome;
        let upsets_device = matches!(
            outcome.status,
            Status::Error | Status::Exhausted | Status::Crash | Status::Hang
        );
        let must_stop = upsets_device && self.stops_at_first_error();
        if must_stop {
            let mut shared = self.shared();
            shared.search().end = Some(End::Device);
            let why = "nothing more is run on a GPU without --keep-going";
            self.add_unconfirmed(
                &mut shared,
                Unconfirmed::new(number, test, outcome.clone(), why),
            )?;
        }
        self.end([number], std::slice::from_ref(&attempt))?;
        if must_stop { Err(Stopped::Unsafe) } else { Ok(attempt) }
    }

    /// Runs generated programs in one process. Gives an attempt for each that it reached.
    pub(super) fn run_batch(
        &self,
        programs: &[(u64, TestProgram)],
        limit: Duration,
    ) -> Result<Vec<Attempt>, Stopped> {
        self.journal.start_batch(
            programs.iter().map(|(number, test)| {
                (self.name(*number), test.threads, test.program.file.clone())
            }),
        )?;
        let with_length =
            |(number, test): &(u64, TestProgram)| (test.clone(), batch::length(*number, test));
        let attempts =
            self.runner.run_batch(&Vec::from_iter(programs.iter().map(with_length)), limit)?;
        self.end(programs.iter().map(|(number, _)| *number), &attempts)?;
        Ok(attempts)
    }

    /// The same for smaller forms of `test`, which stands for them in the journal.
    pub(super) fn run_candidates(
        &self,
        number: u64,
        test: &TestProgram,
        candidates: &[(TestProgram, Length)],
    ) -> Result<Vec<Attempt>, Stopped> {
        self.start(number, test)?;
        let attempts = self.runner.run_batch(candidates, self.batch_limit())?;
        self.end([number], &attempts)?;
        Ok(attempts)
    }

    fn start(&self, number: u64, test: &TestProgram) -> anyhow::Result<()> {
        self.journal.start_attempt(
            &self.name(number),
            test.threads,
            Some(test.program.file.clone()),
        )
    }

    fn end(
        &self,
        numbers: impl IntoIterator<Item = u64>,
        attempts: &[Attempt],
    ) -> Result<(), Stopped> {
        numbers.into_iter().try_for_each(|number| self.journal.end_attempt(&self.name(number)))?;
        let mut shared = self.shared();
        for (call, times) in attempts.iter().flat_map(|attempt| &attempt.calls) {
            *shared.search().calls.entry(call.clone()).or_default() += times;
        }
        match attempts.iter().any(|it| it.observed.outcome.status == Status::Interrupted) {
            true => Err(Stopped::Interrupted),
            false => Ok(()),
        }
    }
}

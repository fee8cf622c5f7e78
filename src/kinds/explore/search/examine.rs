//! One program, from its first run to a fault or an unconfirmed failure.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::timing::Timing;
use super::{Fuzzer, Shared};
use crate::kinds::explore::fault::{self, Fault, essential_features};
use crate::kinds::explore::generator::TestProgram;
use crate::kinds::explore::program_runner::{Attempt, AttemptOptions, Attempts, Patience};
use crate::kinds::explore::report::FaultFiles;
use crate::kinds::explore::state::{End, ProgramId, Unconfirmed};
use crate::kinds::explore::tidy;
use crate::model::{DeviceKind, Feature, Outcome, Status, Trial};
use crate::runner::attempts;
use crate::supervisor::Observed;
use crate::triage::quick::Confirmed;
use crate::triage::{Operations, Probe, Prober, Request, Scope, Step, Stopped, Triage};

/// A failure that gets no smaller for this long is shrunk no further.
const LONGEST_STALL: Duration = Duration::from_secs(30);
/// A failure that is being shrunk when the budget ends gets this much more.
const GRACE_S: f64 = 5.0;
/// Proving a leak takes this long or longer, and may take this share of the workers' time.
const LEAK_S: f64 = 20.0;
const GROWTH_SHARE: f64 = 0.2;
/// Growth must be this many times what was harmless, or every leak would shrink to that cache.
const BEYOND_HARMLESS: f64 = 3.0;
/// A program with more operations says too little to be told from other faults: one that no step
/// makes smaller, and one with steps left to try.
const MOST_OPERATIONS: usize = 16;
const MOST_UNFINISHED: usize = 8;

fn test_program_of(probe: &Probe) -> Result<TestProgram> {
    TestProgram::of(probe.file.clone().unwrap_or_default().text, probe.config.threads)
}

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

impl Fuzzer<'_> {
    /// Long enough to be worth a process. Now and then longer, for rare races and slow growth.
    fn window(&self, number: u64, test: &TestProgram) -> Duration {
        let usual =
            self.runner.start_up.clamp(Duration::from_millis(30), Duration::from_millis(100));
        usual * if test.threads > 1 { 2 } else { 1 } * if number % 8 == 7 { 4 } else { 1 }
    }

    pub(super) fn examine(&self, id: ProgramId, test: TestProgram) -> Result<(), Stopped> {
        let window = self.window(id.number, &test);
        let mut worker = Worker {
            fuzzer: self,
            id,
            outcome: Outcome::new(Status::Pass, ""),
            attempts: Attempts::default(),
            timing: Timing::new(window),
            growth: 0.0,
            deadline: Instant::now() + LONGEST_STALL,
        };
        let first = worker.attempt(&test, AttemptOptions::new(window, Patience::Short));
        if !self.count(&test, first.as_ref().ok().map(|first| &first.outcome)) {
            return first.map(drop);
        }
        let began = Instant::now();
        let first = worker.attempts.add(&self.runner.probe(&test), false, first?);
        worker.outcome = first.outcome.clone();
        let leaks = first.outcome.status == Status::Leak;
        let setting = self.runner.setting(&test);
        let scope = &Scope {
            // The worker says when time is up.
            budget_s: f64::INFINITY,
            starts_threads: test.features().contains(&Feature::ShortLivedThreads),
            reducible: Some(Box::new(Operations { program: test.program, setting })),
            ..Scope::default()
        };
        let mut triage = Triage::quick(first, scope, worker);
        let found = conclude(&mut triage);
        let (best, worker) = (test_program_of(&triage.history.minimised())?, triage.prober);
        let mut shared = self.shared();
        if leaks {
            shared.search().growth_s += began.elapsed().as_secs_f64();
            shared.is_proving_leak = false;
        }
        match found {
            Ok(confirmed) => {
                let output = worker.attempts.output(&confirmed.example);
                let window = worker.timing.window(Step::Confirm, leaks);
                let fault = Fault::new(&best, confirmed, output, window, id.number, self.spent_s());
                Ok(self.add(&mut shared, fault)?)
            }
            // Growth that is no leak is no failure.
            Err(Stopped::Unconfirmed(why)) if !leaks => {
                Ok(self.add_unconfirmed(&mut shared, id, &best, worker.outcome, why)?)
            }
            Err(stopped) => Err(stopped),
        }
    }

    /// Counts a program's first run. Gives whether to triage it.
    fn count(&self, test: &TestProgram, outcome: Option<&Outcome>) -> bool {
        let (mut shared, features) = (self.shared(), test.features());
        shared.running -= 1;
        let (Some(outcome), search) = (outcome, shared.search()) else { return false };
        // No allocation is promised to succeed.
        if !outcome.status.is_evidence() || outcome.status == Status::Exhausted {
            (search.inconclusive, search.inconclusive_reason) =
                (search.inconclusive + 1, outcome.summary());
            return false;
        }
        search.programs += 1;
        features.iter().for_each(|&feature| *search.features.entry(feature).or_default() += 1);
        if outcome.status != Status::Leak {
            return outcome.status.is_broken_promise();
        }
        let share_s = GROWTH_SHARE * self.spent_s() * f64::from(self.request.plan.workers);
        let has_time =
            search.growth_s + LEAK_S / 2.0 < share_s && self.left().as_secs_f64() > 2.0 * LEAK_S;
        let follows =
            has_time && !shared.is_proving_leak && !shared.would_repeat_fault(&features, true);
        shared.is_proving_leak |= follows;
        follows
    }

    fn add_unconfirmed(
        &self,
        shared: &mut Shared,
        id: ProgramId,
        test: &TestProgram,
        outcome: Outcome,
        why: &str,
    ) -> Result<()> {
        shared.search().add_unconfirmed(Unconfirmed::new(id.number, test, outcome, why));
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

/// One worker's work on one program.
struct Worker<'a, 'b> {
    fuzzer: &'a Fuzzer<'b>,
    id: ProgramId,
    /// Of its first run.
    outcome: Outcome,
    attempts: Attempts,
    timing: Timing,
    /// Of the latest attempt that grew.
    growth: f64,
    deadline: Instant,
}

impl Worker<'_, '_> {
    fn attempt(
        &mut self,
        test: &TestProgram,
        mut options: AttemptOptions,
    ) -> Result<Observed, Stopped> {
        let Self { fuzzer, id, .. } = *self;
        let is_gpu = fuzzer.runner.target.device.kind == DeviceKind::Gpu;
        let stops_at_first_error = is_gpu && !fuzzer.request.plan.keep_going;
        // A worker that is killed in a short silence could be what upsets the device.
        if stops_at_first_error && options.patience == Patience::Short {
            options.patience = Patience::Timeout;
        }
        fuzzer.journal.start_attempt(&id.name(), test.threads, Some(test.program.file.clone()))?;
        let Attempt { mut observed, calls, growth } = fuzzer.runner.run(test, options)?;
        let mut shared = fuzzer.shared();
        for (call, times) in calls {
            *shared.search().calls.entry(call).or_default() += times;
        }
        let harmless = &mut shared.search().harmless_growth;
        match growth {
            Some(growth) if growth > BEYOND_HARMLESS * *harmless => self.growth = growth,
            Some(_) => observed.outcome = Outcome::new(Status::Pass, ""),
            None if options.patience == Patience::LeakProof
                && observed.outcome.status == Status::Pass =>
            {
                *harmless = harmless.max(self.growth);
            }
            None => {}
        }
        match observed.outcome.status {
            Status::Interrupted => Err(Stopped::Interrupted),
            Status::Error | Status::Exhausted | Status::Crash | Status::Hang
                if stops_at_first_error =>
            {
                shared.search().end = Some(End::Device);
                let why = "nothing more is run on a GPU without --keep-going";
                fuzzer.add_unconfirmed(&mut shared, id, test, observed.outcome, why)?;
                Err(Stopped::Unsafe)
            }
            _ => Ok(observed),
        }
    }

    fn has_time_to_minimise(&self) -> bool {
        Instant::now() < self.deadline
            && self.fuzzer.spent_s() < self.fuzzer.budget.as_secs_f64() + GRACE_S
    }
}

impl Prober for Worker<'_, '_> {
    fn run(&mut self, request: Request) -> Result<Vec<Trial>, Stopped> {
        if request.step == Step::Workload && !self.has_time_to_minimise() {
            return Err(Stopped::OutOfTime);
        } else if self.fuzzer.must_stop(&mut self.fuzzer.shared()) {
            return Err(Stopped::Interrupted);
        }
        let observed =
            self.attempt(&test_program_of(request.probe)?, self.timing.options(request))?;
        let trial = self.attempts.add(request.probe, false, observed);
        self.timing.learn(request, &trial)?;
        Ok(vec![trial])
    }

    fn minimised(&mut self, probe: &Probe) -> Result<(), Stopped> {
        let best = &test_program_of(probe)?;
        self.deadline = Instant::now() + LONGEST_STALL;
        let mut shared = self.fuzzer.shared();
        let (needs, leaks) = (essential_features(best), self.outcome.status == Status::Leak);
        if shared.would_repeat_fault(&best.features(), leaks)
            || shared
                .search()
                .faults
                .iter_mut()
                .any(|known| known.add_if_variant(&needs, &self.outcome))
        {
            return Err(Stopped::Duplicate);
        }
        if !leaks {
            shared.under_triage.insert(self.id.number, needs);
        }
        Ok(())
    }
}

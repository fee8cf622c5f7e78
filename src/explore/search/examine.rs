//! One program, from its first run to a fault or an unconfirmed failure.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Fuzzer, Shared};
use crate::explore::bench::{Attempt, Manner, Rigour};
use crate::explore::fault::{self, Fault, telling};
use crate::explore::generator::Case;
use crate::explore::investigate::{Halt, Investigation, Lab};
use crate::explore::report::FaultFiles;
use crate::explore::state::{End, ProgramId, Unconfirmed};
use crate::language::Setting;
use crate::model::{DeviceKind, Outcome, Status};
use crate::runner::attempts;

/// A failure that gets no smaller for this long is shrunk no further.
const PATIENCE: Duration = Duration::from_secs(30);
/// A failure that is being shrunk when the budget ends gets this much more.
const GRACE_S: f64 = 5.0;
/// Proving a leak takes this long or longer, and may take this share of the workers' time.
const LEAK_S: f64 = 20.0;
const GROWTH_SHARE: f64 = 0.2;
/// Growth must be this many times what was harmless, or every leak would shrink to that cache.
const BEYOND_HARMLESS: f64 = 3.0;

impl Fuzzer<'_> {
    /// Long enough to be worth a process. Now and then longer, for rare races and slow growth.
    fn window(&self, number: u64, case: &Case) -> Duration {
        let usual =
            self.bench.start_up.clamp(Duration::from_millis(30), Duration::from_millis(100));
        usual * if case.threads > 1 { 2 } else { 1 } * if number % 8 == 7 { 4 } else { 1 }
    }

    pub(super) fn examine(&self, id: ProgramId, case: Case) -> Result<(), Halt> {
        let window = self.window(id.number, &case);
        let mut lab = Worker {
            fuzzer: self,
            id,
            status: Status::Pass,
            growth: 0.0,
            deadline: Instant::now() + PATIENCE,
        };
        let first = lab.attempt(&case, Manner { window, rigour: Rigour::Quick });
        if !self.count(&case, first.as_ref().ok().map(|first| &first.outcome)) {
            return first.map(drop);
        }
        let (first, began) = (first?, Instant::now());
        lab.status = first.outcome.status;
        let leaks = lab.status == Status::Leak;
        let mut investigation = Investigation::new(&mut lab, case, &first, window);
        let found = investigation.conclude();
        let best = investigation.best;
        let mut shared = self.shared();
        if leaks {
            shared.search().growth_s += began.elapsed().as_secs_f64();
            shared.is_proving_leak = false;
        }
        match found {
            Ok(fault) => Ok(self.add(
                &mut shared,
                Fault { program: id.number, found_s: self.spent_s(), ..fault },
            )?),
            // Growth that is no leak is no failure.
            Err(Halt::Apart(why)) if !leaks => {
                Ok(self.add_unconfirmed(&mut shared, id, &best, first.outcome, why)?)
            }
            Err(halt) => Err(halt),
        }
    }

    /// Counts a program's first run. Gives whether to triage it.
    fn count(&self, case: &Case, outcome: Option<&Outcome>) -> bool {
        let (mut shared, features) = (self.shared(), case.features());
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
        let follows = has_time && !shared.is_proving_leak && !shared.meets_known(&features, true);
        shared.is_proving_leak |= follows;
        follows
    }

    fn add_unconfirmed(
        &self,
        shared: &mut Shared,
        id: ProgramId,
        case: &Case,
        outcome: Outcome,
        why: &str,
    ) -> Result<()> {
        shared.search().add_unconfirmed(Unconfirmed::new(id.number, case, outcome, why));
        self.save(shared)?;
        shared.state.write_unconfirmed(shared.folder.dir())
    }

    fn add(&self, shared: &mut Shared, fault: Fault) -> Result<()> {
        let (label, sentence) = (&self.bench.target.label, fault.sentence());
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
    status: Status,
    /// Of the latest attempt that grew.
    growth: f64,
    deadline: Instant,
}

impl Worker<'_, '_> {
    fn attempt(&mut self, case: &Case, mut manner: Manner) -> Result<Attempt, Halt> {
        let Self { fuzzer, id, .. } = *self;
        let is_gpu = fuzzer.bench.target.device.kind == DeviceKind::Gpu;
        let is_wary = is_gpu && !fuzzer.request.plan.keep_going;
        // A worker that is killed in a short silence could be what upsets the device.
        if is_wary && manner.rigour == Rigour::Quick {
            manner.rigour = Rigour::Patient;
        }
        fuzzer.journal.start_attempt(&id.name(), case.threads, Some(case.program.file.clone()))?;
        let mut attempt = fuzzer.bench.run(case, manner)?;
        let mut shared = fuzzer.shared();
        for (call, times) in std::mem::take(&mut attempt.calls) {
            *shared.search().calls.entry(call).or_default() += times;
        }
        let harmless = &mut shared.search().harmless_growth;
        match attempt.growth {
            Some(growth) if growth > BEYOND_HARMLESS * *harmless => self.growth = growth,
            Some(_) => attempt.outcome = Outcome::new(Status::Pass, ""),
            None if manner.rigour == Rigour::Leaks && attempt.outcome.status == Status::Pass => {
                *harmless = harmless.max(self.growth);
            }
            None => {}
        }
        match attempt.outcome.status {
            Status::Interrupted => Err(Halt::Interrupted),
            Status::Error | Status::Exhausted | Status::Crash | Status::Hang if is_wary => {
                shared.search().end = Some(End::Device);
                let why = "nothing more is run on a GPU without --keep-going";
                fuzzer.add_unconfirmed(&mut shared, id, case, attempt.outcome, why)?;
                Err(Halt::Device)
            }
            _ => Ok(attempt),
        }
    }
}

impl Lab for Worker<'_, '_> {
    fn run(&mut self, case: &Case, manner: Manner) -> Result<Attempt, Halt> {
        if self.fuzzer.must_stop(&mut self.fuzzer.shared()) {
            return Err(Halt::Interrupted);
        }
        self.attempt(case, manner)
    }

    fn setting(&self, case: &Case) -> Setting {
        self.fuzzer.bench.setting(case)
    }

    fn shrunk(&mut self, best: &Case) -> Result<(), Halt> {
        self.deadline = Instant::now() + PATIENCE;
        let mut shared = self.fuzzer.shared();
        let (needs, leaks) = (telling(best), self.status == Status::Leak);
        if shared.meets_known(&best.features(), leaks)
            || shared.search().faults.iter_mut().any(|known| known.absorbs(&needs, self.status))
        {
            return Err(Halt::Known);
        }
        if !leaks {
            shared.suspects.insert(self.id.number, needs);
        }
        Ok(())
    }

    fn has_time_to_shrink(&self) -> bool {
        Instant::now() < self.deadline
            && self.fuzzer.spent_s() < self.fuzzer.budget.as_secs_f64() + GRACE_S
    }
}

//! One program, from its first run to a fault or to a place apart.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Books, Lanes};
use crate::explore::bench::{Attempt, Manner, Rigour};
use crate::explore::fault::{self, Fault, telling};
use crate::explore::folder::{self, Key};
use crate::explore::generator::Case;
use crate::explore::investigate::{Halt, Investigation, Lab};
use crate::explore::ledger::{Apart, End};
use crate::explore::report::FaultFiles;
use crate::language::Setting;
use crate::model::{DeviceKind, Outcome, Status};
use crate::runner::attempts;

/// A failure that gets no smaller for this long has had its turn.
const PATIENCE: Duration = Duration::from_secs(30);
/// A failure that is being shrunk when the budget ends gets this much more.
const GRACE_S: f64 = 5.0;
/// Proving a leak takes this long or longer, and may take this share of the lanes' time.
const LEAK_S: f64 = 20.0;
const GROWTH_SHARE: f64 = 0.2;
/// Growth must be this many times what was harmless, or every leak would shrink to that cache.
const BEYOND_HARMLESS: f64 = 3.0;

impl Lanes<'_> {
    /// Long enough to be worth a process. Now and then longer, for rare races and slow growth.
    fn window(&self, number: u64, case: &Case) -> Duration {
        let usual =
            self.bench.start_up.clamp(Duration::from_millis(30), Duration::from_millis(100));
        usual * if case.threads > 1 { 2 } else { 1 } * if number % 8 == 7 { 4 } else { 1 }
    }

    pub(super) fn examine(&self, key: Key, case: Case) -> Result<(), Halt> {
        let window = self.window(key.1, &case);
        let mut lab = Lane {
            lanes: self,
            key,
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
        let mut books = self.books();
        if leaks {
            books.search().growth_s += began.elapsed().as_secs_f64();
            books.is_after_leak = false;
        }
        match found {
            Ok(fault) => {
                Ok(self
                    .add(&mut books, Fault { program: key.1, found_s: self.spent_s(), ..fault })?)
            }
            // Growth that is no leak is no failure.
            Err(Halt::Apart(why)) if !leaks => {
                Ok(self.set_apart(&mut books, key, &best, first.outcome, why)?)
            }
            Err(halt) => Err(halt),
        }
    }

    /// Counts a program's first run. Gives whether to look into it.
    fn count(&self, case: &Case, outcome: Option<&Outcome>) -> bool {
        let (mut books, features) = (self.books(), case.features());
        books.running -= 1;
        let (Some(outcome), search) = (outcome, books.search()) else { return false };
        // No allocation is promised to succeed.
        if !outcome.status.is_evidence() || outcome.status == Status::Exhausted {
            (search.idle, search.idle_reason) = (search.idle + 1, outcome.summary());
            return false;
        }
        search.programs += 1;
        features.iter().for_each(|&feature| *search.features.entry(feature).or_default() += 1);
        if outcome.status != Status::Leak {
            return outcome.status.is_broken_promise();
        }
        let share_s = GROWTH_SHARE * self.spent_s() * f64::from(self.job.plan.workers);
        let has_time =
            search.growth_s + LEAK_S / 2.0 < share_s && self.left().as_secs_f64() > 2.0 * LEAK_S;
        let follows = has_time && !books.is_after_leak && !books.meets_known(&features, true);
        books.is_after_leak |= follows;
        follows
    }

    fn set_apart(
        &self,
        books: &mut Books,
        key: Key,
        case: &Case,
        outcome: Outcome,
        why: &str,
    ) -> Result<()> {
        let (threads, features) = (case.threads, case.features());
        if books.search().set_apart(Apart {
            program: key.1,
            threads,
            features,
            outcome,
            why: why.into(),
        }) {
            folder::save_apart(&self.dir, key, case)?;
        }
        self.save(books)
    }

    fn add(&self, books: &mut Books, fault: Fault) -> Result<()> {
        let (label, sentence) = (&self.bench.target.label, fault.sentence());
        attempts::record(books.folder, fault.config(label), fault.outcome.clone())?;
        if fault::merge(&mut books.search().faults, fault) {
            self.job.progress.say(&format!("fault {}: {sentence}", books.search().faults.len()));
        }
        self.save(books)?;
        FaultFiles::write_all(self.job.info, &self.dir, books.ledger)
    }
}

/// One lane's work on one program.
struct Lane<'a, 'b> {
    lanes: &'a Lanes<'b>,
    key: Key,
    /// Of its first run.
    status: Status,
    /// Of the latest attempt that grew.
    growth: f64,
    deadline: Instant,
}

impl Lane<'_, '_> {
    fn attempt(&mut self, case: &Case, mut manner: Manner) -> Result<Attempt, Halt> {
        let Self { lanes, key, .. } = *self;
        let is_gpu = lanes.bench.target.device.kind == DeviceKind::Gpu;
        let is_wary = is_gpu && !lanes.job.plan.keep_going;
        // A worker that is killed in a short silence could be what upsets the device.
        if is_wary && manner.rigour == Rigour::Quick {
            manner.rigour = Rigour::Patient;
        }
        folder::save_running(&lanes.dir, key, case)?;
        let mut attempt = lanes.bench.run(case, manner)?;
        let mut books = lanes.books();
        for (call, times) in std::mem::take(&mut attempt.calls) {
            *books.search().calls.entry(call).or_default() += times;
        }
        let harmless = &mut books.search().harmless_growth;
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
                books.search().end = Some(End::Device);
                let why = "nothing more is run on a GPU without --keep-going";
                lanes.set_apart(&mut books, key, case, attempt.outcome, why)?;
                Err(Halt::Device)
            }
            _ => Ok(attempt),
        }
    }
}

impl Lab for Lane<'_, '_> {
    fn run(&mut self, case: &Case, manner: Manner) -> Result<Attempt, Halt> {
        if self.lanes.must_stop(&mut self.lanes.books()) {
            return Err(Halt::Interrupted);
        }
        self.attempt(case, manner)
    }

    fn setting(&self, case: &Case) -> Setting {
        self.lanes.bench.setting(case)
    }

    fn shrunk(&mut self, best: &Case) -> Result<(), Halt> {
        self.deadline = Instant::now() + PATIENCE;
        let mut books = self.lanes.books();
        let (needs, leaks) = (telling(best), self.status == Status::Leak);
        if books.meets_known(&best.features(), leaks)
            || books.search().faults.iter_mut().any(|known| known.absorbs(&needs, self.status))
        {
            return Err(Halt::Known);
        }
        if !leaks {
            books.suspects.insert(self.key.1, needs);
        }
        Ok(())
    }

    fn has_time_to_shrink(&self) -> bool {
        Instant::now() < self.deadline
            && self.lanes.spent_s() < self.lanes.budget.as_secs_f64() + GRACE_S
    }
}

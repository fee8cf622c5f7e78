//! The fuzzing loop on one target: batches of new programs, and the triages of those that fail.
//!
//! [`batch`] runs new programs, and [`suspects`] holds those that fail or grow. Each triage is
//! blocking code on a thread of its own. Between its attempts, [`schedule`] says whether it, another
//! triage or a batch gets the next process.

mod attempts;
mod batch;
mod builds;
mod earlier;
mod examine;
mod schedule;
mod suspects;
mod timing;
mod worker;

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use strum::VariantArray;

use super::coverage::is_offered;
use super::fault;
use super::generator::Generator;
use super::program_runner::ProgramRunner;
use super::progress::Progress;
use super::state::{End, Search, State, Unconfirmed};
use crate::journal::{Folder, Journal};
use crate::model::{Exploration, Feature, Features, Perturb, RunInfo, Status};
use crate::supervisor;
use crate::triage::Stopped;
use builds::Builds;
use schedule::{QUANTUM_S, Schedule, Spent, Work};
use suspects::{Suspect, Suspects};

const SAVE_EVERY: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(100);
/// Failures are shrunk for this much longer than the budget.
const GRACE_S: f64 = 5.0;
const NO_TIME: &str = "there was no time to shrink it";
/// For each worker, the triages may get ahead of the search by this share of the budget, up to a limit.
const CREDIT_SHARE: f64 = 0.125;
const MOST_CREDIT_S: f64 = 15.0;
/// How many more triages than workers may be under way.
const MOST_PAUSED: usize = 12;
/// Proving a leak takes this long or longer, and may take this share of the workers' time.
const LEAK_S: f64 = 20.0;
const GROWTH_SHARE: f64 = 0.06;
/// Growth may get ahead of its share by this much, so that the first leak comes soon.
const GROWTH_CREDIT_S: f64 = 14.0;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub info: &'a RunInfo,
    pub plan: &'a Exploration,
    /// Its place among the run's.
    pub target: usize,
    pub progress: &'a Progress,
}

struct Fuzzer<'a> {
    request: Request<'a>,
    journal: Journal,
    runner: ProgramRunner,
    generator: Generator,
    budget: Duration,
    /// Of earlier commands, and when this one began.
    earlier_s: f64,
    began: Instant,
    shared: Mutex<Shared<'a>>,
    /// Of the schedule.
    changed: Condvar,
}

/// What the workers change.
struct Shared<'a> {
    folder: &'a mut Folder,
    state: &'a mut State,
    target: usize,
    schedule: Schedule,
    suspects: Suspects,
    builds: Builds,
    batch_size: usize,
    /// When a slow race last had its turn.
    slow_race_s: Option<f64>,
    /// The programs of the batches under way.
    running: u64,
    /// The latest batch found no program to run, and no triage has ended since.
    has_run_dry: bool,
    error: Option<anyhow::Error>,
}

impl Shared<'_> {
    fn search(&mut self) -> &mut Search {
        &mut self.state.searches[self.target]
    }
}

pub fn search(request: Request, folder: &mut Folder, state: &mut State) -> Result<()> {
    let Request { info, plan, target, .. } = request;
    if state.searches[target].end.is_some() {
        return Ok(());
    }
    let (began, device) = (Instant::now(), &info.targets[target].device);
    let mut runner = ProgramRunner::new(&info.targets[target], &info.plan.settings)?;
    runner.calibrate()?;
    // Growth is followed without a perturbation.
    runner.start_fork_servers(&[&plan.perturb[..], &[Perturb::Off]].concat())?;
    let is_allowed = |feature: &Feature| {
        is_offered(*feature, device) && feature.lineage().is_disjoint(&plan.without)
    };
    let allowed: Features = Feature::VARIANTS.iter().copied().filter(is_allowed).collect();
    let threads = if allowed.contains(&Feature::Threads) { plan.threads.clone() } else { vec![1] };
    let (budget, earlier_s) =
        (plan.budget / info.targets.len() as u32, state.searches[target].spent_s);
    let credit_s = f64::from(plan.workers) * MOST_CREDIT_S.min(CREDIT_SHARE * budget.as_secs_f64());
    let fuzzer = Fuzzer {
        request,
        journal: folder.journal()?,
        runner,
        generator: Generator {
            seed: info.plan.settings.seed,
            threads,
            allowed,
            required: plan.with.clone(),
        },
        budget,
        earlier_s,
        began,
        shared: Mutex::new(Shared {
            folder,
            state,
            target,
            schedule: Schedule::new(plan.workers, credit_s, earlier_s),
            suspects: Suspects::default(),
            builds: Builds::default(),
            batch_size: 2 * batch::SMALLEST_BATCH,
            slow_race_s: None,
            running: 0,
            has_run_dry: false,
            error: None,
        }),
        changed: Condvar::new(),
    };
    fuzzer.run()
}

impl<'a> Fuzzer<'a> {
    fn shared(&self) -> MutexGuard<'_, Shared<'a>> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spent_s(&self) -> f64 {
        self.earlier_s + self.began.elapsed().as_secs_f64()
    }

    fn left(&self) -> Duration {
        self.budget.saturating_sub(Duration::from_secs_f64(self.spent_s()))
    }

    fn save(&self, shared: &mut Shared) -> Result<()> {
        shared.search().spent_s = self.spent_s();
        shared.folder.save_checkpoint(shared.state)
    }

    fn keep_error(&self, result: Result<()>) {
        if let Err(error) = result {
            self.shared().error.get_or_insert(error);
        }
    }

    fn run(&self) -> Result<()> {
        std::thread::scope(|scope| {
            let worker = |_| std::thread::Builder::new().spawn_scoped(scope, || self.work());
            // A triage keeps its thread while it is paused.
            let threads = self.request.plan.workers as usize + self.most_triages();
            let (workers, refusals): (Vec<_>, Vec<_>) =
                (0..threads).map(worker).partition(Result::is_ok);
            refusals
                .into_iter()
                .for_each(|refusal| self.keep_error(refusal.map(drop).map_err(Into::into)));
            let mut saved = Instant::now();
            while workers.iter().flatten().any(|worker| !worker.is_finished()) {
                std::thread::sleep(TICK);
                let mut shared = self.shared();
                self.request.progress.show(&self.runner.target.label, shared.search(), self.left());
                if saved.elapsed() >= SAVE_EVERY {
                    saved = Instant::now();
                    let result = self.save(&mut shared);
                    drop(shared);
                    self.keep_error(result);
                }
            }
        });
        let mut shared = self.shared();
        if !self.must_stop(&shared) {
            self.finish(&mut shared);
        }
        let saved = self.save(&mut shared);
        shared.error.take().map_or(saved, Err)
    }

    fn finish(&self, shared: &mut Shared) {
        for suspect in shared.suspects.take_waiting(|_| true) {
            Self::give_up(shared.search(), suspect);
        }
        let end = match () {
            () if self.left().is_zero() => End::Budget,
            () if self.programs_left(shared) == 0 => End::Programs,
            () => End::NothingLeft,
        };
        shared.search().again.clear();
        shared.search().end = Some(end);
    }

    fn work(&self) {
        let mut shared = self.shared();
        while !self.must_stop(&shared) {
            let result;
            match self.next_work(&mut shared) {
                Some(Work::Search) => {
                    let most = if self.stops_at_first_error() { 1 } else { shared.batch_size };
                    let size = self.programs_left(&shared).min(most as u64);
                    shared.running += size;
                    self.begin(&mut shared, Work::Search);
                    drop(shared);
                    result = self.search_once(size as usize);
                    shared = self.after(Work::Search);
                }
                Some(Work::NewTriage) => {
                    let Some(place) = self.next_suspect(&shared) else { continue };
                    let suspect = shared.suspects.begin(place, self.spent_s());
                    let work = if suspect.is_leak() { Work::Growth } else { Work::NewTriage };
                    self.begin(&mut shared, work);
                    drop(shared);
                    result = self.examine(suspect);
                    shared = self.after(work);
                    shared.has_run_dry = false;
                }
                None if shared.schedule.is_idle() => break,
                Some(Work::Resume(_) | Work::Growth) | None => {
                    shared = self.wait(shared);
                    continue;
                }
            }
            if let Err(Stopped::Error(error)) = result {
                shared.error.get_or_insert(error);
            }
            self.changed.notify_all();
        }
    }

    fn begin(&self, shared: &mut Shared, work: Work) {
        shared.schedule.begin(work);
        if self.next_work(shared).is_some() {
            self.changed.notify_all();
        }
    }

    fn after(&self, work: Work) -> MutexGuard<'_, Shared<'a>> {
        let mut shared = self.shared();
        shared.schedule.advance(self.spent_s());
        shared.schedule.end(work);
        shared
    }

    /// Until the schedule changes, or time may have changed what comes next.
    fn wait<'b>(&self, shared: MutexGuard<'b, Shared<'a>>) -> MutexGuard<'b, Shared<'a>> {
        self.changed.wait_timeout(shared, 5 * TICK).unwrap_or_else(PoisonError::into_inner).0
    }

    fn next_work(&self, shared: &mut Shared) -> Option<Work> {
        shared.schedule.advance(self.spent_s());
        let repeats = self.next_suspect(shared).map(|place| shared.suspects.repeats_at(place));
        shared.schedule.next(self.can_search(shared), repeats)
    }

    /// Between two attempts of a triage, lets other work go first if it is that work's turn.
    fn pause(&self, number: u64, began_s: f64, spent: Spent) -> Result<(), Stopped> {
        let (mut shared, resume) = (self.shared(), Work::Resume(number));
        shared.schedule.advance(self.spent_s());
        shared.schedule.pause(number, began_s, spent);
        if self.next_work(&mut shared) != Some(resume) {
            self.changed.notify_all();
        }
        while self.next_work(&mut shared) != Some(resume) && !self.must_stop(&shared) {
            shared = self.wait(shared);
        }
        self.begin(&mut shared, resume);
        self.go_on(&shared)
    }

    fn go_on(&self, shared: &Shared) -> Result<(), Stopped> {
        if self.must_stop(shared) { Err(Stopped::Interrupted) } else { Ok(()) }
    }

    fn must_stop(&self, shared: &Shared) -> bool {
        supervisor::is_interrupted()
            || shared.error.is_some()
            || shared.state.searches[shared.target].end == Some(End::Device)
    }

    fn programs_left(&self, shared: &Shared) -> u64 {
        let begun = shared.running + shared.state.searches[shared.target].programs;
        self.request.plan.programs.map_or(u64::MAX, |most| most.saturating_sub(begun))
    }

    fn can_search(&self, shared: &Shared) -> bool {
        !self.left().is_zero() && self.programs_left(shared) > 0 && !shared.has_run_dry
    }

    fn is_within_grace(&self) -> bool {
        self.spent_s() < self.budget.as_secs_f64() + GRACE_S
    }

    fn most_triages(&self) -> usize {
        self.request.plan.workers as usize + MOST_PAUSED
    }

    /// Its place among the suspects. Growth is followed in one program at a time, within its share.
    fn next_suspect(&self, shared: &Shared) -> Option<usize> {
        if shared.schedule.triages() >= self.most_triages() || !self.is_within_grace() {
            return None;
        }
        let (workers, now_s) = (self.request.plan.workers, self.spent_s());
        let share_s = GROWTH_CREDIT_S + GROWTH_SHARE * now_s * f64::from(workers);
        let unused_s = share_s - shared.state.searches[shared.target].growth_s;
        let has_time = self.left().as_secs_f64() > 2.0 * LEAK_S && self.can_search(shared);
        // The proof of a leak would take a CPU from it, and cannot give way.
        let has_slow_race = shared.slow_race_s.is_some_and(|it| now_s - it < 2.0 * QUANTUM_S);
        let growth = |least_s| {
            let may_begin = has_time && unused_s > least_s && !has_slow_race;
            shared.suspects.best(true, 1, now_s).filter(|_| may_begin)
        };
        growth(LEAK_S / 4.0)
            .or_else(|| shared.suspects.best(false, self.most_triages() - 2, now_s))
            .or_else(|| growth(LEAK_S / 10.0))
    }

    /// Whether `--expect`, a freeze or a confirmed fault rules out a program with these features.
    /// Growth is sought beside a race all the same, since most short runs escape one.
    fn is_ruled_out(&self, search: &Search, features: &Features, seeks_growth: bool) -> bool {
        let config = fault::config_of(features, &self.runner.target.label);
        // A whole batch rules out most programs, which only a GPU's freeze is worth.
        let is_lost = |it: &Unconfirmed| {
            it.is_lost() && (self.is_gpu() || !it.was_in_batch) && it.features.is_subset(features)
        };
        self.request.info.plan.barring(&config).is_some()
            || search.unconfirmed.iter().any(is_lost)
            || search.faults_met(features, false).any(|it| !(seeks_growth && it.is_racy()))
    }

    /// Whether a known fault or a known cache explains it. A program that grew has run to its end, so
    /// a crash that needs no more features does not explain it.
    fn is_explained(search: &Search, suspect: &Suspect) -> bool {
        search.would_repeat_fault(&suspect.features, suspect.is_leak())
            || suspect.growth.is_some_and(|it| it <= search.harmless_growth(&suspect.features))
    }

    fn add_suspect(&self, shared: &mut Shared, suspect: Suspect) {
        if Self::is_explained(shared.search(), &suspect) {
            return;
        }
        // Each would take seconds to pass again, and they already make a rare fault.
        let failure = suspect.unconfirmed("other programs crashed there, and did not again");
        let is_rare = |needed| shared.search().alike(&failure).len() >= needed;
        if failure.outcome.status == Status::Crash && failure.programs_needed().is_some_and(is_rare)
        {
            return shared.search().add_unconfirmed(failure);
        }
        shared.search().suspects.extend((!suspect.is_leak()).then_some(suspect.number));
        if let Some(surplus) = shared.suspects.add(suspect) {
            Self::give_up(shared.search(), surplus);
        }
    }

    /// Growth that was not proved a leak is no failure.
    fn give_up(search: &mut Search, suspect: Suspect) {
        if search.suspects.remove(&suspect.number) {
            search.add_unconfirmed(suspect.unconfirmed(NO_TIME));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::explore::fault::Fault;
    use crate::kinds::explore::generator::TestProgram;
    use crate::kinds::explore::program_runner::{Attempts, PLAINEST};
    use crate::model::{Config, Outcome};
    use crate::supervisor::Observed;
    use crate::triage::quick::Confirmed;

    #[test]
    fn a_crash_explains_no_growth_and_a_leak_no_crash() {
        let test = TestProgram::of(PLAINEST.into(), 1).unwrap();
        let observed = |status| Observed::of(Outcome::new(status, ""));
        let explains = |known, status| {
            let example =
                Attempts::default().add(&Config::default().into(), false, observed(known));
            let confirmed = Confirmed { example, rate: Default::default(), cycles: 0 };
            let fault = Fault::new(&test, confirmed, String::new(), Duration::ZERO, 0, 0.0);
            let search = Search { faults: vec![fault], ..Search::default() };
            Fuzzer::is_explained(&search, &Suspect::new(1, test.clone(), observed(status)))
        };
        let statuses = [Status::Crash, Status::Leak];
        let table = statuses.map(|known| statuses.map(|status| explains(known, status)));
        assert_eq!(table, [[true, false], [false, true]]);
    }
}

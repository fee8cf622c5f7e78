//! The fuzzing loop on one target: each worker runs one program after another, and triages failures.

mod examine;
mod timing;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use strum::VariantArray;

use super::coverage::is_offered;
use super::fault::{self, Fault};
use super::generator::{Generator, TestProgram};
use super::program_runner::ProgramRunner;
use super::progress::Progress;
use super::state::{End, ProgramId, Search, State, Unconfirmed};
use crate::journal::{Folder, Journal};
use crate::model::{Exploration, Feature, Features, RunInfo};
use crate::supervisor;
use crate::triage::Stopped;

const SAVE_EVERY: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(100);
/// After so many programs in a row that cannot be run, there is none.
const MOST_SKIPPED: u32 = 3000;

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
}

/// What the workers change.
struct Shared<'a> {
    folder: &'a mut Folder,
    state: &'a mut State,
    target: usize,
    /// What the programs under triage need so far, by their numbers.
    under_triage: BTreeMap<u64, Features>,
    is_proving_leak: bool,
    running: u64,
    error: Option<anyhow::Error>,
}

impl Shared<'_> {
    fn search(&mut self) -> &mut Search {
        &mut self.state.searches[self.target]
    }

    fn would_repeat_fault(&mut self, features: &Features, leaks: bool) -> bool {
        let faults = self.search().faults.iter().filter(|fault| fault.is_leak() == leaks);
        faults.flat_map(Fault::variants).any(|variant| variant.is_subset(features))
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
    let is_allowed = |feature: &Feature| {
        is_offered(*feature, device) && feature.lineage().is_disjoint(&plan.without)
    };
    let allowed: Features = Feature::VARIANTS.iter().copied().filter(is_allowed).collect();
    let threads = if allowed.contains(&Feature::Threads) { plan.threads.clone() } else { vec![1] };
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
        budget: plan.budget / info.targets.len() as u32,
        earlier_s: state.searches[target].spent_s,
        began,
        shared: Mutex::new(Shared {
            folder,
            state,
            target,
            under_triage: BTreeMap::new(),
            is_proving_leak: false,
            running: 0,
            error: None,
        }),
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
            let worker = |_| {
                std::thread::Builder::new().spawn_scoped(scope, || self.keep_error(self.work()))
            };
            let (workers, refusals): (Vec<_>, Vec<_>) =
                (0..self.request.plan.workers).map(worker).partition(Result::is_ok);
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
        if supervisor::is_interrupted() || shared.error.is_some() {
            shared.search().end.take_if(|end| end.is_final());
        }
        let saved = self.save(&mut shared);
        shared.error.take().map_or(saved, Err)
    }

    fn work(&self) -> Result<()> {
        while let Some((number, test)) = self.next_program() {
            let id = ProgramId { target: self.request.target, number };
            let result = self.examine(id, test);
            let mut shared = self.shared();
            shared.under_triage.remove(&number);
            match result {
                Err(Stopped::Interrupted) => shared.search().again.push(number),
                // Its attempt stays open, so that `resume` runs it again.
                Err(Stopped::Error(error)) => return Err(error),
                _ => {}
            }
            drop(shared);
            self.journal.end_attempt(&id.name())?;
        }
        Ok(())
    }

    fn must_stop(&self, shared: &mut Shared) -> bool {
        supervisor::is_interrupted()
            || shared.error.is_some()
            || shared.search().end == Some(End::Device)
    }

    /// Whether `--expect`, a freeze or a confirmed fault rules the program out.
    fn is_ruled_out(&self, shared: &mut Shared, test: &TestProgram) -> bool {
        let features = &test.features();
        let config = fault::config_of(features, &self.runner.target.label);
        let is_lost = |it: &Unconfirmed| it.is_lost() && it.features.is_subset(features);
        self.request.info.plan.barring(&config).is_some()
            || shared.search().unconfirmed.iter().any(is_lost)
            || shared.would_repeat_fault(features, false)
    }

    fn next_program(&self) -> Option<(u64, TestProgram)> {
        for _ in 0..MOST_SKIPPED {
            let mut shared = self.shared();
            if self.must_stop(&mut shared) {
                return None;
            }
            let is_enough =
                |most| shared.running + shared.state.searches[shared.target].programs >= most;
            let end = match () {
                () if self.left().is_zero() => Some(End::Budget),
                () if self.request.plan.programs.is_some_and(is_enough) => Some(End::Programs),
                () => None,
            };
            let search = shared.search();
            if end.is_some() {
                search.end = end;
                return None;
            }
            let number = search.again.pop().unwrap_or_else(|| {
                search.next += 1;
                search.next - 1
            });
            // It counts while it is generated, or another worker could take the same last place.
            shared.running += 1;
            drop(shared);
            let test = self.generator.generate(number);
            let mut shared = self.shared();
            if let Some(test) = test {
                let features = test.features();
                let is_under_triage =
                    shared.under_triage.values().any(|needs| needs.is_subset(&features));
                if !is_under_triage && !self.is_ruled_out(&mut shared, &test) {
                    return Some((number, test));
                }
                shared.search().avoided += 1;
            }
            shared.running -= 1;
        }
        self.shared().search().end = Some(End::NothingLeft);
        None
    }
}

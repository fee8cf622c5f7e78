//! Several lanes, each of which runs one program after another and looks into what fails.

mod examine;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use strum::VariantArray;

use super::bench::Bench;
use super::coverage::is_offered;
use super::fault::{self, Fault};
use super::folder::{self, Key};
use super::generator::{Case, Recipe};
use super::investigate::Halt;
use super::ledger::{Apart, End, Ledger, Search};
use super::progress::Progress;
use crate::files::Dir;
use crate::model::{Exploration, Feature, Features, RunInfo, Status};
use crate::record::Folder;
use crate::supervisor;

const SAVE_EVERY: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(100);
/// After so many programs in a row that cannot be run, there is none.
const MOST_PASSED_OVER: u32 = 3000;

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub info: &'a RunInfo,
    pub plan: &'a Exploration,
    /// Its place among the run's.
    pub target: usize,
    pub progress: &'a Progress,
}

struct Lanes<'a> {
    job: Job<'a>,
    dir: Dir,
    bench: Bench,
    recipe: Recipe,
    budget: Duration,
    /// Of earlier commands, and when this one began.
    earlier_s: f64,
    began: Instant,
    books: Mutex<Books<'a>>,
}

struct Books<'a> {
    folder: &'a mut Folder,
    ledger: &'a mut Ledger,
    target: usize,
    /// What the programs under investigation need so far, by their numbers.
    suspects: BTreeMap<u64, Features>,
    is_after_leak: bool,
    running: u64,
    error: Option<anyhow::Error>,
}

impl Books<'_> {
    fn search(&mut self) -> &mut Search {
        &mut self.ledger.searches[self.target]
    }

    fn meets_known(&mut self, features: &Features, leaks: bool) -> bool {
        let faults = self.search().faults.iter().filter(|fault| fault.is_leak() == leaks);
        faults.flat_map(Fault::faces).any(|face| face.is_subset(features))
    }
}

pub fn search(job: Job, folder: &mut Folder, ledger: &mut Ledger) -> Result<()> {
    let Job { info, plan, target, .. } = job;
    if ledger.searches[target].end.is_some() {
        return Ok(());
    }
    let (began, device) = (Instant::now(), &info.targets[target].device);
    let mut bench = Bench::new(&info.targets[target], &info.plan.settings)?;
    bench.calibrate()?;
    let is_allowed = |feature: &Feature| {
        is_offered(*feature, device) && feature.lineage().is_disjoint(&plan.without)
    };
    let allowed: Features = Feature::VARIANTS.iter().copied().filter(is_allowed).collect();
    let threads = if allowed.contains(&Feature::Threads) { plan.threads.clone() } else { vec![1] };
    let (suspects, is_after_leak, running, error) = Default::default();
    let lanes = Lanes {
        job,
        dir: folder.dir().clone(),
        bench,
        recipe: Recipe {
            seed: info.plan.settings.seed,
            threads,
            allowed,
            required: plan.with.clone(),
        },
        budget: plan.budget / info.targets.len() as u32,
        earlier_s: ledger.searches[target].spent_s,
        began,
        books: Mutex::new(Books {
            folder,
            ledger,
            target,
            suspects,
            is_after_leak,
            running,
            error,
        }),
    };
    lanes.run()
}

impl<'a> Lanes<'a> {
    fn books(&self) -> MutexGuard<'_, Books<'a>> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spent_s(&self) -> f64 {
        self.earlier_s + self.began.elapsed().as_secs_f64()
    }

    fn left(&self) -> Duration {
        self.budget.saturating_sub(Duration::from_secs_f64(self.spent_s()))
    }

    fn save(&self, books: &mut Books) -> Result<()> {
        books.search().spent_s = self.spent_s();
        books.ledger.save(&self.dir)
    }

    fn keep_error(&self, result: Result<()>) {
        if let Err(error) = result {
            self.books().error.get_or_insert(error);
        }
    }

    fn run(&self) -> Result<()> {
        std::thread::scope(|scope| {
            let lane = |_| {
                std::thread::Builder::new().spawn_scoped(scope, || self.keep_error(self.lane()))
            };
            let lanes: Vec<_> = (0..self.job.plan.workers).map(lane).collect();
            let (lanes, refusals): (Vec<_>, Vec<_>) = lanes.into_iter().partition(Result::is_ok);
            refusals
                .into_iter()
                .for_each(|refusal| self.keep_error(refusal.map(drop).map_err(Into::into)));
            let mut saved = Instant::now();
            while lanes.iter().flatten().any(|lane| !lane.is_finished()) {
                std::thread::sleep(TICK);
                let mut books = self.books();
                self.job.progress.show(&self.bench.target.label, books.search(), self.left());
                if saved.elapsed() >= SAVE_EVERY {
                    saved = Instant::now();
                    let result = self.save(&mut books);
                    drop(books);
                    self.keep_error(result);
                }
            }
        });
        let mut books = self.books();
        if supervisor::is_interrupted() || books.error.is_some() {
            books.search().end.take_if(|end| end.is_final());
        }
        let saved = self.save(&mut books);
        books.error.take().map_or(saved, Err)
    }

    fn lane(&self) -> Result<()> {
        while let Some((number, case)) = self.next_program() {
            let key = Key(self.job.target, number);
            let result = self.examine(key, case);
            let mut books = self.books();
            books.suspects.remove(&number);
            match result {
                Err(Halt::Interrupted) => books.search().again.push(number),
                // Its file stays, so that `resume` runs it again.
                Err(Halt::Broken(error)) => return Err(error),
                _ => {}
            }
            folder::forget_running(&self.dir, key);
        }
        Ok(())
    }

    fn must_stop(&self, books: &mut Books) -> bool {
        supervisor::is_interrupted()
            || books.error.is_some()
            || books.search().end == Some(End::Device)
    }

    /// Whether `--expect`, a freeze or a confirmed fault rules the program out.
    fn is_ruled_out(&self, books: &mut Books, case: &Case) -> bool {
        let features = &case.features();
        let config = fault::config_of(features, &self.bench.target.label);
        let is_lost =
            |it: &Apart| it.outcome.status == Status::Lost && it.features.is_subset(features);
        self.job.info.plan.barring(&config).is_some()
            || books.search().apart.iter().any(is_lost)
            || books.meets_known(features, false)
    }

    fn next_program(&self) -> Option<(u64, Case)> {
        for _ in 0..MOST_PASSED_OVER {
            let mut books = self.books();
            if self.must_stop(&mut books) {
                return None;
            }
            let is_enough =
                |most| books.running + books.ledger.searches[books.target].programs >= most;
            let end = match () {
                () if self.left().is_zero() => Some(End::Budget),
                () if self.job.plan.programs.is_some_and(is_enough) => Some(End::Programs),
                () => None,
            };
            let search = books.search();
            if end.is_some() {
                search.end = end;
                return None;
            }
            let number = search.again.pop().unwrap_or_else(|| {
                search.next += 1;
                search.next - 1
            });
            // It counts while it is generated, or another lane could take the same last place.
            books.running += 1;
            drop(books);
            let case = self.recipe.case(number);
            let mut books = self.books();
            if let Some(case) = case {
                let features = case.features();
                let is_suspect = books.suspects.values().any(|needs| needs.is_subset(&features));
                if !is_suspect && !self.is_ruled_out(&mut books, &case) {
                    return Some((number, case));
                }
                books.search().avoided += 1;
            }
            books.running -= 1;
        }
        self.books().search().end = Some(End::NothingLeft);
        None
    }
}

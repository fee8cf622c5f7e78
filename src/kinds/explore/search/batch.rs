//! The search itself: many new programs in one process, each for a few cycles or a short window.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::suspects::Suspect;
use super::{Fuzzer, Shared};
use crate::kinds::explore::generator::TestProgram;
use crate::kinds::explore::program_runner::{
    Attempt, AttemptOptions, Length, Patience, needs_own_process,
};
use crate::model::limits::{MAX_BATCH, MAX_CYCLES};
use crate::model::{Counts, Feature, Features, Status};
use crate::triage::Stopped;

pub const SMALLEST_BATCH: usize = 16;
/// After so many programs that cannot be run, there is none.
const MOST_SKIPPED: u32 = 3000;
/// About how many times as long a program takes with delays. Their batches are that much smaller.
const DELAYS_SLOWDOWN: usize = 4;
/// Besides the first. Most faults show in that one, and some when its objects are used again.
const FEW_CYCLES: u64 = 1;
/// One program in this many gets a short window, which also shows growth.
const SHORT_WINDOW: (u64, Duration) = (11, Duration::from_millis(6));
/// The same of the programs that can race.
const LONG_WINDOW: (u64, Duration) = (64, Duration::from_millis(60));
/// With one of these, calls or commands overlap in time. The driver's own threads release objects too.
const CONCURRENT: [Feature; 6] = [
    Feature::ShortLivedObjects,
    Feature::Threads,
    Feature::ShortLivedThreads,
    Feature::Callbacks,
    Feature::OutOfOrder,
    Feature::SeveralQueues,
];

pub fn length(number: u64, test: &TestProgram) -> Length {
    let has_turn = |(every, _): (u64, Duration)| number % every == every - 1;
    let can_race = || CONCURRENT.iter().any(|it| test.features().contains(it));
    match () {
        // Only a crash counts in these few, and between threads that takes a race.
        () if must_come_last(test) && test.threads > 1 => Length::Window(LONG_WINDOW.1),
        () if has_turn(LONG_WINDOW) && can_race() => Length::Window(LONG_WINDOW.1),
        // Delays let a backlog grow, so growth under them says nothing.
        () if has_turn(SHORT_WINDOW) && !test.perturb.delays_threads() => {
            Length::WatchedWindow(SHORT_WINDOW.1, MAX_CYCLES)
        }
        () => Length::Cycles(FEW_CYCLES),
    }
}

fn builds(features: &Features) -> bool {
    features.contains(&Feature::Kernels)
}

/// It changes its process for good, so that no other kind of program can follow it.
fn must_come_last(test: &TestProgram) -> bool {
    test.program.header.counts == Counts::OnlyCrashes
}

/// The size for the next batch. Programs that a batch does not reach were prepared in vain.
fn next_size(size: usize, ran: usize, took: Duration, limit: Duration) -> usize {
    let next = match () {
        () if took >= limit => ran,
        () if ran < size => size / 2 + ran,
        () if took < limit / 2 => 2 * size,
        () => size,
    };
    next.clamp(SMALLEST_BATCH, MAX_BATCH)
}

impl Fuzzer<'_> {
    /// Long enough to be worth a process, and short enough to let a triage have its turn.
    pub(super) fn batch_limit(&self) -> Duration {
        (20 * self.runner.start_up).clamp(Duration::from_secs(2), Duration::from_secs(5))
    }

    /// `size` programs are already counted as running.
    pub(super) fn search_once(&self, size: usize) -> Result<(), Stopped> {
        let (began, limit) = (Instant::now(), self.batch_limit());
        let mut programs = self.next_programs(size);
        // If they are not reached, the last ones get the next batch to themselves.
        let (last, others): (Vec<_>, _) = programs.iter().partition(|it| must_come_last(&it.1));
        let mut numbers = Vec::from_iter(last.iter().chain(&others).map(|(number, _)| *number));
        if programs.first().is_some_and(|(_, test)| test.perturb.delays_threads()) {
            programs.truncate(size.div_ceil(DELAYS_SLOWDOWN));
        }
        let is_full = programs.len() == size;
        let result = self.run_first(programs, limit.min(self.left()));
        let mut shared = self.shared();
        shared.running -= size as u64;
        let has_failure = result.map(|attempts| {
            if is_full {
                shared.batch_size = next_size(size, attempts.len(), began.elapsed(), limit);
            }
            let (mut passed, mut has_failure) = (Vec::new(), false);
            for (number, test, run) in attempts {
                numbers.retain(|&other| other != number);
                let status = run.attempt.observed.outcome.status;
                has_failure |= status.is_broken_promise() && status != Status::Leak;
                self.count(&mut shared, number, test, run, &mut passed);
            }
            has_failure
        });
        if !matches!(has_failure, Err(Stopped::Unsafe)) {
            shared.search().again.extend(numbers.iter().rev());
        }
        // No open attempt names a suspect, so only the checkpoint keeps it through a kill.
        if has_failure? { Ok(self.save(&mut shared)?) } else { Ok(()) }
    }

    /// They share a process, and so the perturbation of the first.
    fn next_programs(&self, size: usize) -> Vec<(u64, TestProgram)> {
        let (mut programs, mut skipped) = (Vec::<(u64, TestProgram)>::new(), 0);
        let always_builds = builds(&self.generator.required);
        let mut is_of_last = false;
        while programs.len() < size && skipped < MOST_SKIPPED {
            let (number, is_new) = self.shared().search().take_number();
            let perturb =
                self.request.plan.perturb_from(programs.first().map_or(number, |it| it.0));
            let test = self.generator.generate(number).map(|test| test.with_perturb(perturb));
            let features = test.as_ref().map(TestProgram::features);
            let seeks_growth = test.as_ref().is_some_and(|test| {
                test.threads == 1 && matches!(length(number, test), Length::WatchedWindow(..))
            });
            let mut shared = self.shared();
            match test.zip(features) {
                Some((_, features))
                    if shared.suspects.would_repeat_triage(&features)
                        || self.is_ruled_out(shared.search(), &features, seeks_growth) =>
                {
                    shared.search().avoided += 1;
                    skipped += 1;
                }
                Some((test, _)) if is_of_last && !must_come_last(&test) => {
                    shared.search().again.push(number);
                    break;
                }
                Some((test, features))
                    if !is_new || always_builds || shared.builds.admit(builds(&features)) =>
                {
                    is_of_last |= programs.is_empty() && !is_new && must_come_last(&test);
                    programs.push((number, test))
                }
                _ => skipped += 1,
            }
        }
        self.shared().has_run_dry = programs.is_empty();
        programs.sort_by_cached_key(|(_, test)| {
            (must_come_last(test), test.features().contains(&Feature::Exhaustion))
        });
        programs
    }

    /// Gives the first run of each program that had one.
    fn run_first(
        &self,
        programs: Vec<(u64, TestProgram)>,
        limit: Duration,
    ) -> Result<Vec<(u64, TestProgram, FirstRun)>, Stopped> {
        let batched = if self.stops_at_first_error() {
            Vec::new()
        } else {
            self.run_batch(&programs, limit)?
        };
        let mut batched = batched.into_iter();
        let mut runs = Vec::new();
        for (number, test) in programs.into_iter().take(batched.len().max(1)) {
            let run = match batched.next().filter(|it| !needs_own_process(&it.observed.outcome)) {
                Some(attempt) => FirstRun { attempt, is_alone: false, is_last: batched.len() == 0 },
                None => {
                    let options =
                        AttemptOptions::new(self.own_window(number, &test), Patience::Short);
                    let options = AttemptOptions { may_fork: true, ..options };
                    FirstRun {
                        attempt: self.attempt(number, &test, options)?,
                        is_alone: true,
                        is_last: true,
                    }
                }
            };
            runs.push((number, test, run));
        }
        Ok(runs)
    }

    /// Long enough to be worth a process. Now and then longer, for rare races and slow growth.
    fn own_window(&self, number: u64, test: &TestProgram) -> Duration {
        let usual =
            self.runner.start_up.clamp(Duration::from_millis(30), Duration::from_millis(100));
        usual * if test.threads > 1 { 2 } else { 1 } * if number % 8 == 7 { 4 } else { 1 }
    }

    /// Counts a program's first run. `passed` has the programs that ran before it in its batch.
    fn count(
        &self,
        shared: &mut Shared,
        number: u64,
        test: TestProgram,
        FirstRun { attempt, is_alone, is_last }: FirstRun,
        passed: &mut Vec<u64>,
    ) {
        let (Attempt { observed, growth, .. }, search) = (attempt, shared.search());
        let status = observed.outcome.status;
        // No allocation is promised to succeed.
        if !status.is_evidence() || status == Status::Exhausted {
            search.inconclusive += 1;
            search.inconclusive_reason = observed.outcome.summary();
            return;
        }
        search.programs += 1;
        let features = test.features();
        features.iter().for_each(|&it| *search.features.entry(it).or_default() += 1);
        // The first also loaded the driver, and the measures of the last are of its window alone.
        let took_s = observed.measures.as_ref().and_then(|it| it.window_s);
        if let Some(took_s) = took_s.filter(|_| !is_last && !passed.is_empty()) {
            shared.builds.learn(builds(&features), Duration::from_secs_f64(took_s));
        }
        if status != Status::Pass {
            let earlier =
                if is_alone || status == Status::Leak { Vec::new() } else { passed.clone() };
            let mut suspect = Suspect::new(number, test, observed);
            (suspect.growth, suspect.earlier) = (growth, earlier);
            self.add_suspect(shared, suspect);
        }
        passed.push(number);
    }
}

struct FirstRun {
    attempt: Attempt,
    is_alone: bool,
    /// In its process.
    is_last: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_grows_while_it_passes_quickly_and_shrinks_to_what_it_reaches() {
        let next = |size, ran, took_s| {
            next_size(size, ran, Duration::from_secs(took_s), Duration::from_secs(4))
        };
        assert_eq!([next(32, 32, 1), next(32, 32, 3), next(200, 200, 1)], [64, 32, MAX_BATCH]);
        assert_eq!([next(200, 20, 1), next(200, 50, 4), next(16, 1, 1)], [120, 50, SMALLEST_BATCH]);
    }
}

//! How the probes of one triage are run: in turns with other work, and several in a process.

use std::time::{Duration, Instant};

use super::Fuzzer;
use super::schedule::Spent;
use super::suspects::Suspect;
use super::timing::Timing;
use crate::analysis::leak::tells_of_growth;
use crate::kinds::explore::fault::essential_features;
use crate::kinds::explore::generator::TestProgram;
use crate::kinds::explore::program_runner::{
    Attempt, Attempts, Length, PLAINEST, needs_own_process,
};
use crate::kinds::explore::state::Cache;
use crate::model::{Backtrace, Outcome, Perturb, Phase, Status, Trial};
use crate::supervisor::Observed;
use crate::triage::{Probe, Prober, Request, Step, Stopped};

/// A failure that gets no smaller in this much of its own time is shrunk no further.
const LONGEST_STALL: Duration = Duration::from_secs(30);
/// The same for growth whose candidates share a process. It holds up the other leaks.
const LONGEST_STALL_OF_GROWTH: Duration = Duration::from_secs(10);
/// A process is given twice as many candidates as were of use from the last one, within these bounds.
const FEWEST_AHEAD: usize = 4;
const MOST_AHEAD: usize = 32;
/// A program with so few has few candidates left.
const FEW_OPERATIONS: usize = 10;
/// A leak is a larger part of a smaller program. Growth that falls below this share of what it was
/// for each call has another cause, such as a backlog.
const KEPT_GROWTH: f64 = 0.4;

pub fn test_program_of(probe: &Probe) -> anyhow::Result<TestProgram> {
    let text = probe.file.clone().unwrap_or_default().text;
    Ok(TestProgram::of(text, probe.config.threads)?.with_perturb(probe.config.perturb))
}

/// The work on one suspect.
pub struct Worker<'a, 'b> {
    fuzzer: &'a Fuzzer<'b>,
    pub number: u64,
    /// Of its first run.
    pub outcome: Outcome,
    pub output: String,
    pub backtrace: Backtrace,
    /// The smallest program that has failed.
    pub best: TestProgram,
    pub attempts: Attempts,
    pub timing: Timing,
    pub has_failed_alone: bool,
    /// In bytes for each call, of the latest attempt that grew.
    growth: Option<f64>,
    /// A poisoned heap has no caches of its own, whose filling would pass for growth in a batch.
    poisons_batches: bool,
    /// Whether it also fails after other programs in a process, once that is known.
    shows_in_batch: Option<bool>,
    /// How many candidates of the latest process have been asked for.
    used_ahead: usize,
    /// What became of candidates that have not yet been asked for.
    ahead: Vec<(Probe, Attempt)>,
    /// On the search's clock.
    began_s: f64,
    earlier_turns: Duration,
    turn_began: Instant,
    /// In its own time, when it was last reproduced or got smaller.
    progressed: Duration,
    /// In this turn, for silences to end.
    waited: Duration,
}

impl<'a, 'b> Worker<'a, 'b> {
    /// Also gives the suspect's first run as a trial.
    pub(super) fn new(fuzzer: &'a Fuzzer<'b>, suspect: Suspect) -> (Self, Trial) {
        let (outcome, is_leak) = (suspect.observed.outcome.clone(), suspect.is_leak());
        let (output, backtrace) =
            (suspect.observed.output.clone(), suspect.observed.backtrace.clone());
        let mut attempts = Attempts::default();
        let first = attempts.add(&fuzzer.runner.probe(&suspect.test), false, suspect.observed);
        let shows_in_batch = match () {
            () if fuzzer.stops_at_first_error() => Some(false),
            () if is_leak => Some(true),
            () if outcome.phase == Some(Phase::Exit) => Some(false),
            () => (!suspect.earlier.is_empty()).then_some(true),
        };
        let worker = Self {
            fuzzer,
            number: suspect.number,
            outcome,
            output,
            backtrace,
            best: suspect.test,
            attempts,
            timing: Timing::new(first.time_in_cycles()),
            has_failed_alone: false,
            growth: suspect.growth,
            poisons_batches: is_leak && suspect.was_poisoned,
            shows_in_batch,
            used_ahead: 0,
            ahead: Vec::new(),
            began_s: fuzzer.spent_s(),
            earlier_turns: Duration::ZERO,
            turn_began: Instant::now(),
            progressed: Duration::ZERO,
            waited: Duration::ZERO,
        };
        (worker, first)
    }

    pub fn is_leak(&self) -> bool {
        self.outcome.status == Status::Leak
    }

    fn is_batched_growth(&self) -> bool {
        self.is_leak() && self.shows_in_batch == Some(true)
    }

    /// Without the time for which it was paused, or waited for a silence to end.
    pub fn spent(&self) -> Duration {
        self.earlier_turns + self.turn()
    }

    fn turn(&self) -> Duration {
        self.turn_began.elapsed().saturating_sub(self.waited)
    }

    fn stalled(&self) -> Duration {
        self.spent().saturating_sub(self.progressed)
    }

    /// Comes before each process of the step.
    pub fn wait_for_turn(&mut self, step: Step) -> Result<(), Stopped> {
        if self.is_leak() {
            self.fuzzer.go_on(&self.fuzzer.shared())?;
        } else {
            let is_confirming = step == Step::Confirm;
            let is_nearly_done =
                is_confirming || self.best.program.operations().len() <= FEW_OPERATIONS;
            let unless_done =
                |time: Duration| if is_nearly_done { 0.0 } else { time.as_secs_f64() };
            let spent = Spent {
                all_s: unless_done(self.spent()),
                stalled_s: unless_done(self.stalled()),
                turn_s: self.turn().as_secs_f64(),
                waited_s: self.waited.as_secs_f64(),
                is_confirming,
            };
            self.earlier_turns = self.spent();
            let result = self.fuzzer.pause(self.number, self.began_s, spent);
            (self.turn_began, self.waited) = (Instant::now(), Duration::ZERO);
            result?;
            if self.has_failed_alone && self.timing.is_slow_race(step, self.best.threads) {
                self.fuzzer.shared().slow_race_s = Some(self.fuzzer.spent_s());
            }
        }
        let longest =
            if self.is_batched_growth() { LONGEST_STALL_OF_GROWTH } else { LONGEST_STALL };
        match step {
            Step::Workload if self.stalled() >= longest => Err(Stopped::OutOfTime),
            Step::Workload | Step::Reproduce if !self.fuzzer.is_within_grace() => {
                Err(Stopped::OutOfTime)
            }
            _ => Ok(()),
        }
    }

    fn attempt(&mut self, request: Request) -> Result<Attempt, Stopped> {
        let test = test_program_of(request.probe)?;
        if self.is_batched_growth() && request.step != Step::Confirm {
            let length = self.timing.length_in_batch(request.step, true, test.threads);
            if let Some(attempt) = self.run_in_batch(vec![(test.clone(), length)])?.pop() {
                return Ok(attempt);
            }
        }
        let mut options = self.timing.options(request);
        options.window = self.timing.longer_window(&self.best, &test).unwrap_or(options.window);
        let attempt = self.fuzzer.attempt(self.number, &test, options)?;
        self.waited += attempt.silence;
        Ok(attempt)
    }

    fn run_in_batch(
        &mut self,
        mut programs: Vec<(TestProgram, Length)>,
    ) -> Result<Vec<Attempt>, Stopped> {
        if self.poisons_batches {
            programs.iter_mut().for_each(|(test, _)| test.perturb = Perturb::Heap);
        }
        let attempts = self.fuzzer.run_candidates(self.number, &self.best, &programs)?;
        self.waited += attempts.iter().map(|it| it.silence).sum::<Duration>();
        Ok(attempts)
    }

    /// Growth counts only if it is more than a known cache's, and is still the suspect's.
    fn judge_growth(
        &mut self,
        test: &TestProgram,
        Attempt { mut observed, growth, .. }: Attempt,
    ) -> Observed {
        let mut shared = self.fuzzer.shared();
        let (search, so_far) = (shared.search(), self.growth.unwrap_or(0.0));
        let least = search.harmless_growth(&test.features()).max(KEPT_GROWTH * so_far);
        let Outcome { status, notes, .. } = &observed.outcome;
        match growth {
            Some(growth) if growth > least => self.growth = Some(growth),
            Some(_) => observed.outcome = Outcome::new(Status::Pass, ""),
            // Its proof saw growth, and saw it end.
            None if *status == Status::Pass && notes.iter().any(|it| tells_of_growth(it)) => {
                search
                    .caches
                    .push(Cache { features: essential_features(test), bytes_per_call: so_far });
            }
            None => {}
        }
        observed
    }

    /// A suspect that was the first in its process may need that, as a race in the driver's start does.
    fn shows_in_batch(&mut self) -> Result<bool, Stopped> {
        if let Some(shows) = self.shows_in_batch {
            return Ok(shows);
        }
        let plainest = TestProgram::of(PLAINEST.into(), 1)?.with_perturb(self.best.perturb);
        let length = self.timing.length_in_batch(Step::Workload, false, self.best.threads);
        let attempts =
            self.run_in_batch(vec![(plainest, Length::Cycles(1)), (self.best.clone(), length)])?;
        let status = attempts.get(1).map(|it| it.observed.outcome.status);
        Ok(*self.shows_in_batch.insert(status.is_some_and(Status::is_broken_promise)))
    }

    /// Whether an earlier candidate in the process could as well have caused this.
    fn may_be_earlier_damage(&self, outcome: &Outcome) -> bool {
        let is_between_programs = matches!(outcome.phase, Some(Phase::Setup | Phase::Exit));
        outcome.has_damaged_heap() || is_between_programs && outcome.phase != self.outcome.phase
    }
}

impl Prober for Worker<'_, '_> {
    fn run(&mut self, request: Request) -> Result<Vec<Trial>, Stopped> {
        let is_minimising = request.step == Step::Workload;
        let known =
            self.ahead.iter().position(|(probe, _)| is_minimising && probe == request.probe);
        self.used_ahead += usize::from(known.is_some());
        let attempt = match known {
            Some(at) => self.ahead.remove(at).1,
            None => {
                self.wait_for_turn(request.step)?;
                self.attempt(request)?
            }
        };
        let observed = self.judge_growth(&test_program_of(request.probe)?, attempt);
        let trial = self.attempts.add(request.probe, false, observed);
        let has_failed = request.history.reproduces(&trial);
        self.has_failed_alone |= known.is_none() && has_failed;
        if has_failed && request.step == Step::Reproduce {
            self.progressed = self.spent();
        }
        self.timing.learn(request, &trial)?;
        Ok(vec![trial])
    }

    /// Most candidates pass, and then cost no process of their own.
    fn look_ahead(
        &mut self,
        candidate: &Probe,
        next: &mut dyn Iterator<Item = Probe>,
    ) -> Result<(), Stopped> {
        if self.shows_in_batch == Some(false) || self.ahead.iter().any(|it| it.0 == *candidate) {
            return Ok(());
        }
        self.wait_for_turn(Step::Workload)?;
        if !self.shows_in_batch()? {
            return Ok(());
        }
        let count = (2 * std::mem::take(&mut self.used_ahead)).clamp(FEWEST_AHEAD, MOST_AHEAD);
        let probes = Vec::from_iter([candidate.clone()].into_iter().chain(next).take(count));
        let usual = self.timing.length_in_batch(Step::Workload, self.is_leak(), self.best.threads);
        let programs = probes.iter().map(|probe| {
            let test = test_program_of(probe)?;
            let length =
                self.timing.longer_window(&self.best, &test).map_or(usual, Length::SlowRace);
            Ok((test, length))
        });
        let programs = programs.collect::<anyhow::Result<Vec<_>>>()?;
        let mut attempts = self.run_in_batch(programs)?;
        let has_earlier = attempts.len() > 1;
        attempts.pop_if(|Attempt { observed: Observed { outcome, .. }, .. }| {
            needs_own_process(outcome) || has_earlier && self.may_be_earlier_damage(outcome)
        });
        self.ahead = probes.into_iter().zip(attempts).collect();
        Ok(())
    }

    fn minimised(&mut self, probe: &Probe) -> Result<(), Stopped> {
        self.best = test_program_of(probe)?;
        self.progressed = self.spent();
        self.ahead.clear();
        let mut shared = self.fuzzer.shared();
        let (needs, search) = (essential_features(&self.best), shared.search());
        if search.would_repeat_fault(&self.best.features(), self.is_leak())
            || search.faults.iter_mut().any(|known| known.add_if_variant(&needs, &self.outcome))
        {
            return Err(Stopped::Duplicate);
        }
        if !self.is_leak() {
            shared.suspects.note_needs(self.number, needs);
        }
        Ok(())
    }
}

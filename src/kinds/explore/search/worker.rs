//! How the probes of one triage are run: in turns with other work, and several in a process.

use std::time::{Duration, Instant};

use super::schedule::Spent;
use super::suspects::Suspect;
use super::timing::Timing;
use super::{BEYOND_HARMLESS, Fuzzer};
use crate::kinds::explore::fault::essential_features;
use crate::kinds::explore::generator::TestProgram;
use crate::kinds::explore::program_runner::{
    Attempt, AttemptOptions, Attempts, Length, Patience, needs_own_process,
};
use crate::model::{Backtrace, Outcome, Phase, Status, Trial};
use crate::supervisor::Observed;
use crate::triage::{Probe, Prober, Request, Step, Stopped};

/// A failure that gets no smaller in this much of its own time is shrunk no further.
const LONGEST_STALL: Duration = Duration::from_secs(30);
/// The first in which a failure is sought again.
const FIRST_WINDOW: Duration = Duration::from_millis(90);
/// How many candidates one process is given: after a failure, and at most.
const FEWEST_AHEAD: usize = 6;
const MOST_AHEAD: usize = 48;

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
    /// Of the latest attempt that grew.
    growth: f64,
    /// How many candidates the next process gets. `None` if each needs a fresh one.
    ahead_count: Option<usize>,
    /// What became of candidates that have not yet been asked for.
    ahead: Vec<(Probe, Observed)>,
    /// On the search's clock.
    began_s: f64,
    earlier_turns: Duration,
    turn_began: Instant,
    /// In its own time, when its program last got smaller.
    progressed: Duration,
}

impl<'a, 'b> Worker<'a, 'b> {
    pub(super) fn new(fuzzer: &'a Fuzzer<'b>, suspect: &Suspect) -> Self {
        let outcome = suspect.observed.outcome.clone();
        let shows_in_batch = !suspect.earlier.is_empty() && outcome.phase != Some(Phase::Exit);
        Self {
            fuzzer,
            number: suspect.number,
            outcome,
            output: suspect.observed.output.clone(),
            backtrace: suspect.observed.backtrace.clone(),
            best: suspect.test.clone(),
            attempts: Attempts::default(),
            timing: Timing::new(FIRST_WINDOW),
            has_failed_alone: false,
            growth: suspect.growth.unwrap_or(0.0),
            ahead_count: shows_in_batch.then_some(FEWEST_AHEAD),
            ahead: Vec::new(),
            began_s: fuzzer.spent_s(),
            earlier_turns: Duration::ZERO,
            turn_began: Instant::now(),
            progressed: Duration::ZERO,
        }
    }

    pub fn is_leak(&self) -> bool {
        self.outcome.status == Status::Leak
    }

    /// Without the time for which it was paused.
    pub fn spent(&self) -> Duration {
        self.earlier_turns + self.turn_began.elapsed()
    }

    fn stalled(&self) -> Duration {
        self.spent().saturating_sub(self.progressed)
    }

    pub fn wait_for_turn(&mut self) -> Result<(), Stopped> {
        if self.is_leak() {
            return self.fuzzer.go_on(&self.fuzzer.shared());
        }
        let spent =
            Spent { all_s: self.spent().as_secs_f64(), stalled_s: self.stalled().as_secs_f64() };
        self.earlier_turns = self.spent();
        let result = self.fuzzer.pause(self.number, self.began_s, spent);
        self.turn_began = Instant::now();
        result
    }

    fn attempt(
        &mut self,
        test: &TestProgram,
        options: AttemptOptions,
    ) -> Result<Observed, Stopped> {
        let Attempt { mut observed, growth, .. } =
            self.fuzzer.attempt(self.number, test, options)?;
        let mut shared = self.fuzzer.shared();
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
        Ok(observed)
    }

    fn has_time_to_minimise(&self) -> bool {
        self.stalled() < LONGEST_STALL && self.fuzzer.is_within_grace()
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
        let observed = match known {
            Some(at) => self.ahead.remove(at).1,
            None => {
                self.wait_for_turn()?;
                if is_minimising && !self.has_time_to_minimise() {
                    return Err(Stopped::OutOfTime);
                }
                self.attempt(&test_program_of(request.probe)?, self.timing.options(request))?
            }
        };
        let trial = self.attempts.add(request.probe, false, observed);
        self.has_failed_alone |= known.is_none() && request.history.reproduces(&trial);
        self.timing.learn(request, &trial)?;
        Ok(vec![trial])
    }

    /// Most candidates pass, and then cost no process of their own.
    fn look_ahead(
        &mut self,
        candidate: &Probe,
        next: &mut dyn Iterator<Item = Probe>,
    ) -> Result<(), Stopped> {
        let is_known = self.ahead.iter().any(|(probe, _)| probe == candidate);
        let Some(count) = self.ahead_count.filter(|_| !is_known) else { return Ok(()) };
        self.wait_for_turn()?;
        if !self.has_time_to_minimise() {
            return Err(Stopped::OutOfTime);
        }
        let probes = Vec::from_iter([candidate.clone()].into_iter().chain(next).take(count));
        let length = Length::Window(self.timing.window(Step::Workload, false));
        let programs = probes.iter().map(|probe| Ok((test_program_of(probe)?, length)));
        let programs = programs.collect::<anyhow::Result<Vec<_>>>()?;
        let mut attempts = self.fuzzer.run_candidates(self.number, &self.best, &programs)?;
        let has_earlier = attempts.len() > 1;
        attempts.pop_if(|Attempt { observed: Observed { outcome, .. }, .. }| {
            needs_own_process(outcome) || has_earlier && self.may_be_earlier_damage(outcome)
        });
        self.ahead = probes.into_iter().zip(attempts.into_iter().map(|it| it.observed)).collect();
        self.ahead_count = Some(MOST_AHEAD.min(2 * count));
        Ok(())
    }

    fn minimised(&mut self, probe: &Probe) -> Result<(), Stopped> {
        self.best = test_program_of(probe)?;
        self.progressed = self.spent();
        self.ahead_count = self.ahead_count.map(|count| FEWEST_AHEAD.max(count / 3));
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

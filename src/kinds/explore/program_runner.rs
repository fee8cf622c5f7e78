//! Runs programs on one target, alone or as a batch, and says what came of each.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::coverage::{Calls, count_calls};
use super::generator::TestProgram;
use crate::analysis::leak::{self, Growth};
use crate::model::{
    Assignment, Call, Config, Counts, EXPLORE_PREFIX, LeakWatch, Outcome, Perturb, Phase, Priority,
    Settings, Status, Target, Ticket, Trial,
};
use crate::program::Setting;
use crate::runner::{self, attempts};
use crate::scenarios::Scenario;
use crate::supervisor::{ForkServer, Observed};
use crate::triage::Probe;

pub const PLAINEST: &str = "each thread:\n q = queue\n m = buffer 64\n loop:\n  read q m await\n";
/// A program takes milliseconds, so this long a silence is worth a closer look.
const SHORTEST_SILENCE: Duration = Duration::from_millis(400);
const QUICK_BUILD: Duration = Duration::from_secs(5);

/// What an attempt waits for before it calls something a hang or a leak.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// A short silence reads as a hang, and growth as a leak. Neither is proof.
    Short,
    /// A hang takes the whole timeout.
    Timeout,
    /// A hang takes as long as a build may.
    BuildTimeout,
    /// Growth is followed until it is known whether it is a leak.
    LeakProof,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AttemptOptions {
    pub window: Duration,
    pub patience: Patience,
    pub with_stacks: bool,
    /// Its worker may come from a fork server. A fault is confirmed without one.
    pub may_fork: bool,
    /// A race needs its threads on the CPUs at the same time, so other workers give way.
    pub is_slow_race: bool,
}

impl AttemptOptions {
    pub fn new(window: Duration, patience: Patience) -> Self {
        Self { window, patience, with_stacks: false, may_fork: false, is_slow_race: false }
    }

    /// A proof is never starved: it would see a hang where there is none, or too little of a leak.
    fn priority(self) -> Priority {
        match self.patience {
            _ if self.is_slow_race => Priority::First,
            Patience::Short => Priority::GivesWay,
            Patience::Timeout | Patience::BuildTimeout | Patience::LeakProof => Priority::Usual,
        }
    }
}

/// How long a program of a batch runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    Cycles(u64),
    Window(Duration),
    /// A window during which other workers give way.
    SlowRace(Duration),
    /// A window of this time or these cycles, whichever is shorter, and a few more for as long as
    /// the process grows.
    WatchedWindow(Duration, u64),
}

pub struct Attempt {
    pub observed: Observed,
    pub calls: Calls,
    /// In bytes for each call, if memory is what makes it a suspect.
    pub growth: Option<f64>,
    /// How long it took to tell a hang or a lost callback.
    pub silence: Duration,
}

/// The attempts of one triage.
#[derive(Default)]
pub struct Attempts {
    /// What the driver printed in each one that failed.
    outputs: Vec<String>,
}

impl Attempts {
    pub fn add(&mut self, probe: &Probe, with_stacks: bool, observed: Observed) -> Trial {
        let Observed { outcome, measures, output, .. } = observed;
        let ticket = Ticket { with_stacks, ..probe.ticket(self.outputs.len() as u32) };
        self.outputs.push(if outcome.status.is_failure() { output } else { String::new() });
        Trial { ticket, outcome, measures, wall_s: 0.0 }
    }

    pub fn output(&self, trial: &Trial) -> String {
        self.outputs[trial.ticket.id as usize].clone()
    }
}

pub struct ProgramRunner {
    pub target: Target,
    settings: Settings,
    /// What a process takes to start, run the plainest program and leave.
    pub start_up: Duration,
    fork_servers: Vec<(Perturb, ForkServer)>,
}

fn scenario_name() -> String {
    format!("{EXPLORE_PREFIX}program")
}

/// One that is not legal is skipped, and so ends no search.
pub fn scenario_of(test: &TestProgram) -> Scenario {
    Scenario::of_file_or_illegal(&scenario_name(), &test.program.file)
}

fn was_in(outcome: &Outcome, call: Call) -> bool {
    outcome.failed_call == Some(call.to_string())
}

fn was_loading(outcome: &Outcome) -> bool {
    was_in(outcome, Call::clGetPlatformIDs) || was_in(outcome, Call::clGetDeviceIDs)
}

/// These take much CPU time, and so are slow on a busy machine. A context takes its compiler with it.
fn was_in_slow_call(outcome: &Outcome) -> bool {
    was_loading(outcome) || outcome.was_compiling() || was_in(outcome, Call::clReleaseContext)
}

/// Whether this end of a batch says nothing until its program has run alone. Earlier programs may
/// have used up what the process can have, and a short silence is no hang in a slow call.
pub fn needs_own_process(outcome: &Outcome) -> bool {
    match outcome.status {
        Status::Exhausted | Status::Aborted => true,
        Status::Hang => was_in_slow_call(outcome),
        _ => false,
    }
}

impl ProgramRunner {
    pub fn new(target: &Target, settings: &Settings) -> Result<Self> {
        let planned = Assignment {
            settings: settings.clone(),
            ..Assignment::of(Config::default(), target.clone())
        };
        let target = attempts::alone(&planned)?;
        Ok(Self {
            target,
            settings: planned.settings,
            start_up: settings.timeout,
            fork_servers: Vec::new(),
        })
    }

    /// Learns the start-up, and refuses a target on which nothing can run.
    pub fn calibrate(&mut self) -> Result<()> {
        let options = AttemptOptions::new(Duration::from_millis(1), Patience::Timeout);
        for _ in 0..2 {
            let began = Instant::now();
            let outcome =
                self.run(&TestProgram::of(PLAINEST.into(), 1)?, options)?.observed.outcome;
            if matches!(outcome.status, Status::Aborted | Status::Skipped) {
                bail!("no program can run on {}: {}", self.target.label, outcome.reason);
            }
            self.start_up = self.start_up.min(began.elapsed());
            if outcome.status != Status::Pass {
                break;
            }
        }
        Ok(())
    }

    /// Starts one for each of these, where the driver allows it. They last as long as this thread.
    pub fn start_fork_servers(&mut self, perturbations: &[Perturb]) -> Result<()> {
        let Some(library) = runner::library_of(&self.target, self.settings.timeout)? else {
            return Ok(());
        };
        let options = AttemptOptions::new(Duration::ZERO, Patience::Short);
        for &perturb in perturbations {
            if self.fork_server(perturb).is_none() {
                let test = TestProgram::of(PLAINEST.into(), 1)?.with_perturb(perturb);
                let server = attempts::fork_server(&self.assignment(&test, options), &library);
                self.fork_servers.extend(server.map(|server| (perturb, server)));
            }
        }
        Ok(())
    }

    fn fork_server(&self, perturb: Perturb) -> Option<&ForkServer> {
        self.fork_servers.iter().find(|(own, _)| *own == perturb).map(|(_, server)| server)
    }

    pub fn probe(&self, test: &TestProgram) -> Probe {
        let (target, threads) = (self.target.label.clone(), test.threads);
        let config = Config { target, threads, perturb: test.perturb, ..Config::default() };
        Probe { config, cycles: None, file: Some(test.program.file.clone()), edits: None }
    }

    pub fn setting(&self, test: &TestProgram) -> Setting {
        Setting::of(&Config::default().with_threads(test.threads), &self.target, &self.settings)
    }

    fn assignment(&self, test: &TestProgram, options: AttemptOptions) -> Assignment {
        let AttemptOptions { window, patience, with_stacks, .. } = options;
        let mut settings = Settings { duration: window, ..self.settings.clone() };
        if patience == Patience::Short {
            let start_ups = Duration::from_millis(3 * self.start_up.as_millis() as u64);
            settings.timeout = settings.timeout.min(SHORTEST_SILENCE.max(start_ups));
            settings.build_timeout = settings.build_timeout.min(QUICK_BUILD.max(settings.timeout));
        }
        if patience == Patience::BuildTimeout {
            settings.timeout = settings.build_timeout;
        }
        let Probe { config, file, .. } = self.probe(test);
        let config = Config { scenario: scenario_name(), ..config };
        Assignment {
            file,
            settings,
            hold_for_debugger: with_stacks,
            priority: options.priority(),
            ..Assignment::of(config, self.target.clone())
        }
    }

    pub fn run(&self, test: &TestProgram, options: AttemptOptions) -> Result<Attempt> {
        let (scenario, assignment) = (&scenario_of(test), &self.assignment(test, options));
        let patience = options.patience;
        let mut observed = match patience {
            Patience::LeakProof => attempts::attempt_for_leaks(scenario, assignment)?,
            _ => {
                let server = self.fork_server(test.perturb).filter(|_| options.may_fork);
                attempts::attempt(scenario, assignment, server)?
            }
        };
        if observed.outcome.status == Status::Hang {
            let outcome @ Outcome { phase, reason, .. } = &observed.outcome;
            let is_heavy = matches!(phase, Some(Phase::Start | Phase::Setup | Phase::Exit));
            let again = |patience| self.run(test, AttemptOptions { patience, ..options });
            match patience {
                // A build that is cut short also fills no cache.
                Patience::Short if was_in_slow_call(outcome) => return again(Patience::Timeout),
                _ if was_loading(outcome) => {
                    let reason = format!("{reason}, before the program began");
                    observed.outcome = Outcome::new(Status::Aborted, reason);
                }
                Patience::Timeout if is_heavy && !outcome.was_compiling() => {
                    return again(Patience::BuildTimeout);
                }
                _ => {}
            }
        }
        let suspects = leak::suspects(&observed.samples, &observed.readings);
        let suspect = suspects.first().copied().filter(|_| patience == Patience::Short);
        Ok(self.attempt_of(test, (scenario, assignment), observed, suspect))
    }

    /// Runs programs in one process with short patience, and gives an attempt for each of the first
    /// few: see [`attempts::batch`]. Those in which only a crash counts must come last.
    pub fn run_batch(
        &self,
        programs: &[(TestProgram, Length)],
        limit: Duration,
    ) -> Result<Vec<Attempt>> {
        let trial = |(test, length): &(TestProgram, Length)| {
            let (window, cycles, leak_watch) = match *length {
                Length::Cycles(cycles) => (Duration::ZERO, Some(cycles), None),
                Length::Window(window) | Length::SlowRace(window) => (window, None, None),
                Length::WatchedWindow(window, most_cycles) => {
                    (window, None, Some(LeakWatch { most_cycles }))
                }
            };
            let is_slow_race = matches!(length, Length::SlowRace(_));
            let options =
                AttemptOptions { is_slow_race, ..AttemptOptions::new(window, Patience::Short) };
            let mut assignment = Assignment { leak_watch, ..self.assignment(test, options) };
            assignment.settings.cycles = cycles;
            (Scenario::for_one_trial(&assignment), assignment)
        };
        let trials = Vec::from_iter(programs.iter().map(trial));
        let attempt = |(at, observed): (usize, Observed)| {
            let suspect = leak::short_suspect(&observed.readings);
            let (scenario, assignment) = &trials[at];
            self.attempt_of(&programs[at].0, (scenario, assignment), observed, suspect)
        };
        let server = programs.first().and_then(|(first, _)| self.fork_server(first.perturb));
        Ok(attempts::batch(&trials, limit, server)?.into_iter().enumerate().map(attempt).collect())
    }

    fn attempt_of(
        &self,
        test: &TestProgram,
        (scenario, assignment): (&Scenario, &Assignment),
        mut observed: Observed,
        suspect: Option<Growth>,
    ) -> Attempt {
        let may_leak =
            scenario.counts == Counts::Everything && observed.outcome.status == Status::Pass;
        let suspect = suspect.filter(|_| may_leak);
        if let Some(growth) = suspect {
            observed.outcome = Outcome::new(Status::Leak, growth.to_string());
        }
        let thread_cycles = observed.measures.as_ref().map_or(&[][..], |it| &it.thread_cycles);
        let mut calls = Calls::new();
        if let Ok(code) = scenario.compile(&test.program, self.setting(test)) {
            count_calls(&code, thread_cycles, &mut calls);
        }
        let all_cycles = thread_cycles.iter().sum::<u64>().max(1);
        let calls_per_cycle = calls.values().sum::<u64>() as f64 / all_cycles as f64;
        let growth = suspect.filter(|it| it.resource.is_bytes());
        let growth = growth.map(|it| it.per_cycle() / calls_per_cycle.max(1.0));
        let is_silence = observed.outcome.is_silence();
        let silence = if is_silence { assignment.settings.timeout } else { Duration::ZERO };
        Attempt { observed, calls, growth, silence }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proof_gives_way_to_a_slow_race() {
        use Patience::*;
        let priority = |patience| AttemptOptions::new(Duration::MAX, patience).priority();
        assert_eq!([Timeout, BuildTimeout, LeakProof].map(priority), [Priority::Usual; 3]);
        assert_eq!(priority(Short), Priority::GivesWay);
    }

    #[test]
    fn a_short_silence_in_a_slow_call_is_not_yet_a_hang() {
        let is_doubted = |call: Call| {
            let failed_call = Some(call.to_string());
            needs_own_process(&Outcome { failed_call, ..Outcome::new(Status::Hang, "") })
        };
        assert!(is_doubted(Call::clReleaseContext) && is_doubted(Call::clGetPlatformIDs));
        assert!(!is_doubted(Call::clFinish));
    }

    #[test]
    fn a_program_that_is_not_legal_is_skipped_with_the_lints_reason() {
        let (target, settings) = (Target::default(), Settings::default());
        let runner =
            ProgramRunner { target, settings, start_up: Duration::ZERO, fork_servers: Vec::new() };
        let test = TestProgram::of(PLAINEST.replace(" await", ""), 1).unwrap();
        let options = AttemptOptions::new(Duration::ZERO, Patience::Short);
        let Outcome { status, reason, .. } = runner.run(&test, options).unwrap().observed.outcome;
        assert_eq!(status, Status::Skipped);
        assert!(reason.contains("line 5: the command on line 5 may not be complete"), "{reason}");
    }
}

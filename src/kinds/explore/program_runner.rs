//! Runs one program on one target, and says what came of it.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::coverage::{Calls, count_calls};
use super::generator::TestProgram;
use crate::analysis::leak;
use crate::model::{
    Assignment, Call, Config, Counts, EXPLORE_PREFIX, Outcome, Phase, Settings, Status, Target,
    Ticket, Trial,
};
use crate::program::Setting;
use crate::runner::attempts;
use crate::scenarios::Scenario;
use crate::supervisor::Observed;
use crate::triage::Probe;

const PLAINEST: &str = "each thread:\n q = queue\n m = buffer 64\n loop:\n  read q m await\n";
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
}

impl AttemptOptions {
    pub fn new(window: Duration, patience: Patience) -> Self {
        Self { window, patience, with_stacks: false }
    }
}

pub struct Attempt {
    pub observed: Observed,
    pub calls: Calls,
    /// In bytes for each call, if memory is what makes it a suspect.
    pub growth: Option<f64>,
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
}

/// One that is not legal is skipped, and so ends no search.
pub fn scenario_of(test: &TestProgram) -> Scenario {
    Scenario::of_file_or_illegal(&format!("{EXPLORE_PREFIX}program"), &test.program.file)
}

impl ProgramRunner {
    pub fn new(target: &Target, settings: &Settings) -> Result<Self> {
        let planned = Assignment {
            settings: settings.clone(),
            ..Assignment::of(Config::default(), target.clone())
        };
        let target = attempts::alone(&planned)?;
        Ok(Self { target, settings: planned.settings, start_up: settings.timeout })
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

    pub fn probe(&self, test: &TestProgram) -> Probe {
        let (target, threads) = (self.target.label.clone(), test.threads);
        let config = Config { target, threads, ..Config::default() };
        Probe { config, cycles: None, file: Some(test.program.file.clone()) }
    }

    pub fn setting(&self, test: &TestProgram) -> Setting {
        Setting::of(&Config::default().with_threads(test.threads), &self.target, &self.settings)
    }

    pub fn run(&self, test: &TestProgram, options: AttemptOptions) -> Result<Attempt> {
        let AttemptOptions { window, patience, with_stacks } = options;
        let mut settings = Settings { duration: window, ..self.settings.clone() };
        if patience == Patience::Short {
            let start_ups = Duration::from_millis(3 * self.start_up.as_millis() as u64);
            settings.timeout = settings.timeout.min(SHORTEST_SILENCE.max(start_ups));
            settings.build_timeout = settings.build_timeout.min(QUICK_BUILD.max(settings.timeout));
        }
        if patience == Patience::BuildTimeout {
            settings.timeout = settings.build_timeout;
        }
        let scenario = &scenario_of(test);
        let Probe { config, file, .. } = self.probe(test);
        let config = Config { scenario: scenario.name.clone(), ..config };
        let assignment = &Assignment {
            file,
            settings,
            hold_for_debugger: with_stacks,
            ..Assignment::of(config, self.target.clone())
        };
        let mut observed = match patience {
            Patience::LeakProof => attempts::attempt_for_leaks(scenario, assignment)?,
            _ => attempts::attempt(scenario, assignment)?,
        };
        if observed.outcome.status == Status::Hang {
            let Outcome { phase, failed_call, reason, .. } = &observed.outcome;
            let was_in = |call: Call| *failed_call == Some(call.to_string());
            let was_loading = was_in(Call::clGetPlatformIDs) || was_in(Call::clGetDeviceIDs);
            let is_heavy = matches!(phase, Some(Phase::Start | Phase::Setup | Phase::Exit));
            let again = |patience| self.run(test, AttemptOptions { patience, ..options });
            // These take much CPU time, and so are slow on a busy machine. A build that is cut
            // short also fills no cache.
            match patience {
                Patience::Short if was_loading || was_in(Call::clBuildProgram) => {
                    return again(Patience::Timeout);
                }
                _ if was_loading => {
                    let reason = format!("{reason}, before the program began");
                    observed.outcome = Outcome::new(Status::Aborted, reason);
                }
                Patience::Timeout if is_heavy && !was_in(Call::clBuildProgram) => {
                    return again(Patience::BuildTimeout);
                }
                _ => {}
            }
        }
        let may_leak = patience == Patience::Short
            && scenario.counts == Counts::Everything
            && observed.outcome.status == Status::Pass;
        let suspects = leak::suspects(&observed.samples, &observed.readings);
        let suspect = suspects.first().filter(|_| may_leak);
        if let Some(growth) = suspect {
            observed.outcome = Outcome::new(Status::Leak, growth.to_string());
        }
        let thread_cycles = observed.measures.as_ref().map_or(&[][..], |it| &it.thread_cycles);
        let mut calls = Calls::new();
        if let Ok(code) = test.program.compile(self.setting(test)) {
            count_calls(&code, thread_cycles, &mut calls);
        }
        let all_cycles = thread_cycles.iter().sum::<u64>().max(1);
        let calls_per_cycle = calls.values().sum::<u64>() as f64 / all_cycles as f64;
        let growth = suspect.filter(|it| it.resource.is_bytes());
        let growth = growth.map(|it| it.per_cycle() / calls_per_cycle.max(1.0));
        Ok(Attempt { observed, calls, growth })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_is_not_legal_is_skipped_with_the_lints_reason() {
        let (target, settings) = (Target::default(), Settings::default());
        let runner = ProgramRunner { target, settings, start_up: Duration::ZERO };
        let test = TestProgram::of(PLAINEST.replace(" await", ""), 1).unwrap();
        let options = AttemptOptions::new(Duration::ZERO, Patience::Short);
        let Outcome { status, reason, .. } = runner.run(&test, options).unwrap().observed.outcome;
        assert_eq!(status, Status::Skipped);
        assert!(reason.contains("line 5: the command on line 5 may not be complete"), "{reason}");
    }
}

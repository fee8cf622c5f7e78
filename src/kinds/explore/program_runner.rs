//! Runs one program on one target, and says what came of it.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::coverage::{Calls, count_calls};
use super::generator::Case;
use crate::analysis::leak;
use crate::model::{
    Assignment, CYCLE_STAGE, Call, Config, Counts, EXPLORE_PREFIX, Measures, Outcome, Phase,
    Settings, Status, Target,
};
use crate::program::Setting;
use crate::runner::attempts;
use crate::scenarios::Scenario;
use crate::supervisor::Observed;
use crate::triage::quick::{Attempt, AttemptOptions, Patience};

const PLAINEST: &str = "each thread:\n q = queue\n m = buffer 64\n loop:\n  read q m await\n";
/// A program takes milliseconds, so this long a silence is worth a closer look.
const SHORTEST_SILENCE: Duration = Duration::from_millis(400);
const QUICK_BUILD: Duration = Duration::from_secs(5);

/// An attempt, with what only the search needs to know of it.
pub struct Measured {
    pub attempt: Attempt,
    pub calls: Calls,
    /// In bytes for each call, if memory is what makes it a suspect.
    pub growth: Option<f64>,
}

pub struct ProgramRunner {
    pub target: Target,
    settings: Settings,
    /// What a process takes to start, run the plainest program and leave.
    pub start_up: Duration,
}

/// One that is not legal is skipped, and so ends no search.
pub fn scenario_of(case: &Case) -> Scenario {
    Scenario::of_file_or_illegal(&format!("{EXPLORE_PREFIX}program"), &case.program.file)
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
            let outcome = self.run(&Case::of(PLAINEST.into(), 1)?, options)?.attempt.outcome;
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

    pub fn setting(&self, case: &Case) -> Setting {
        Setting::of(&Config::default().with_threads(case.threads), &self.target, &self.settings)
    }

    pub fn run(&self, case: &Case, options: AttemptOptions) -> Result<Measured> {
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
        let scenario = &scenario_of(case);
        let (target, threads) = (self.target.label.clone(), case.threads);
        let config =
            Config { scenario: scenario.name.clone(), target, threads, ..Config::default() };
        let file = Some(case.program.file.clone());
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
            let again = |patience| self.run(case, AttemptOptions { patience, ..options });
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
        let measures: Measures = observed.measures.unwrap_or_default();
        let mut calls = Calls::new();
        if let Ok(code) = case.program.compile(self.setting(case)) {
            count_calls(&code, &measures.thread_cycles, &mut calls);
        }
        let cycles = measures.thread_cycles.iter().copied().max().unwrap_or(0);
        let mean_us = measures.stage(CYCLE_STAGE).map_or(0.0, |stage| stage.mean_us);
        let age = Duration::from_secs_f64(cycles as f64 * mean_us / 1e6);
        let all_cycles = measures.thread_cycles.iter().sum::<u64>().max(1);
        let calls_per_cycle = calls.values().sum::<u64>() as f64 / all_cycles as f64;
        let growth = suspect.filter(|it| it.resource.is_bytes());
        let growth = growth.map(|it| it.per_cycle() / calls_per_cycle.max(1.0));
        let Observed { outcome, output, .. } = observed;
        Ok(Measured { attempt: Attempt { outcome, output, cycles, age }, calls, growth })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_is_not_legal_is_skipped_with_the_lints_reason() {
        let (target, settings) = (Target::default(), Settings::default());
        let runner = ProgramRunner { target, settings, start_up: Duration::ZERO };
        let case = Case::of(PLAINEST.replace(" await", ""), 1).unwrap();
        let options = AttemptOptions::new(Duration::ZERO, Patience::Short);
        let Outcome { status, reason, .. } = runner.run(&case, options).unwrap().attempt.outcome;
        assert_eq!(status, Status::Skipped);
        assert!(reason.contains("line 5: the command on line 5 may not be complete"), "{reason}");
    }
}

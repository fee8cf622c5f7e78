//! After the search: each fault's stacks are taken, its C program is tried, and so is its file on the
//! machine's other drivers.

use std::time::Duration;

use anyhow::{Context, Result};

use super::fault::{Checks, Fault, OtherTarget};
use super::generator::TestProgram;
use super::program_runner::{AttemptOptions, Attempts, Patience, ProgramRunner};
use super::progress::Progress;
use super::rare;
use super::report::FaultFiles;
use super::state::State;
use crate::journal::Folder;
use crate::model::{Signature, Status, Target, Trial};
use crate::runner::attempts;
use crate::runner::repro::{self, ReproRuns};
use crate::triage::{Prober, ReproLimits, Request, Scope, Stopped, Triage};
use crate::{runner, supervisor};

const REPRO_LIMITS: ReproLimits = ReproLimits {
    patience: 0,
    one_run: Duration::from_secs(120),
    all_runs: Duration::from_secs(3),
};

pub fn complete(folder: &mut Folder, state: &mut State, progress: &Progress) -> Result<()> {
    let (info, dir) = (&folder.run().info.clone(), &folder.dir().clone());
    for (place, target) in info.targets.iter().enumerate() {
        while let Some(fault) = rare::next_fault(&state.searches[place])? {
            attempts::record(folder, fault.config(&target.label), fault.outcome.clone())?;
            rare::add(&mut state.searches[place], fault);
            folder.save_checkpoint(state)?;
        }
    }
    FaultFiles::write_all(info, dir, state)?;
    for (place, own) in info.targets.iter().enumerate() {
        if state.searches[place].faults.iter().all(|fault| fault.checks.is_some()) {
            continue;
        }
        let targets = runner::targets_for_generated(info, own)?;
        let runners = targets.iter().map(|target| ProgramRunner::new(target, &info.plan.settings));
        let runners = runners.collect::<Result<Vec<_>>>()?;
        for at in 0..state.searches[place].faults.len() {
            let fault = &mut state.searches[place].faults[at];
            if fault.checks.is_some() {
                continue;
            }
            progress.say(&format!("trying {} as C, and on other drivers", fault.name()));
            let froze = repro::froze(folder, &FaultFiles::new(info, place, fault)?.folder);
            let others = match triage(&runners, fault, !froze && supervisor::has_debugger()) {
                Ok(others) => others,
                Err(Stopped::Error(error)) => return Err(error),
                Err(_) => return Ok(()),
            };
            let repro = match froze {
                true => ReproRuns::not_run("the machine went down while it ran"),
                false => {
                    try_repro(folder, &FaultFiles::new(info, place, fault)?, &runners[0].target)?
                }
            };
            if supervisor::is_interrupted() {
                return Ok(());
            }
            fault.checks = Some(Checks { repro, others });
            folder.save_checkpoint(state)?;
        }
    }
    Ok(())
}

/// Runs one fault's program on any target, with the whole timeout.
struct Rerun<'a> {
    runners: &'a [ProgramRunner],
    test: &'a TestProgram,
    options: AttemptOptions,
    attempts: Attempts,
}

impl Prober for Rerun<'_> {
    fn run(&mut self, Request { probe, with_stacks, .. }: Request) -> Result<Vec<Trial>, Stopped> {
        let runner = self.runners.iter().find(|it| it.target.label == probe.config.target);
        let options = AttemptOptions { with_stacks, ..self.options };
        let observed = runner.context("the target is unknown")?.run(self.test, options)?.observed;
        if observed.outcome.status == Status::Interrupted {
            return Err(Stopped::Interrupted);
        }
        Ok(vec![self.attempts.add(probe, with_stacks, observed)])
    }
}

/// The first runner is of the fault's own target. A failure with stacks becomes the fault's, so
/// that the report describes only one.
fn triage(
    runners: &[ProgramRunner],
    fault: &mut Fault,
    takes_stacks: bool,
) -> Result<Vec<OtherTarget>, Stopped> {
    // A few passes of a rare one would say nothing.
    if fault.is_rare {
        return Ok(Vec::new());
    }
    let test = &fault.test_program()?;
    let others = runners[1..].iter().map(|runner| &runner.target);
    let other_targets = others.clone().map(|target| target.label.clone()).collect();
    let scope = &Scope { budget_s: f64::INFINITY, other_targets, ..Scope::default() };
    let patience = if fault.is_leak() { Patience::LeakProof } else { Patience::Timeout };
    let options = AttemptOptions::new(fault.window, patience);
    let rerun = Rerun { runners, test, options, attempts: Attempts::default() };
    let ticket = runners[0].probe(test).ticket(0);
    let failure = Trial { ticket, outcome: fault.outcome.clone(), measures: None, wall_s: 0.0 };

    let mut triage = Triage::quick(failure, scope, rerun);
    let signature = Signature::of_fault(&fault.outcome, fault.is_racy());
    let checked = triage.check(signature, fault.rate, takes_stacks)?;
    if let Some(trial) = checked.with_stacks {
        fault.output = triage.prober.attempts.output(&trial);
        fault.outcome = trial.outcome;
    }
    let other = |(target, status): (&Target, Status)| OtherTarget {
        label: target.label.clone(),
        description: target.description(),
        status,
    };
    Ok(others.zip(checked.on_others).map(other).collect())
}

fn try_repro(run: &mut Folder, files: &FaultFiles, target: &Target) -> Result<ReproRuns> {
    let (journal, finding) = (&run.journal()?, files.finding());
    let runs = finding.run_reproducer(run.dir(), journal, &files.folder, target, REPRO_LIMITS);
    Ok(runs.unwrap_or_else(|| ReproRuns::not_run("it cannot be printed")))
}

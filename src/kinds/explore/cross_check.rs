//! After the search: each fault's stacks are taken, its C program is tried, and so is its file on the
//! machine's other drivers.

use std::time::Duration;

use anyhow::Result;

use super::fault::{Checks, Fault, OtherTarget};
use super::program_runner::ProgramRunner;
use super::progress::Progress;
use super::report::FaultFiles;
use super::state::State;
use crate::journal::Folder;
use crate::model::{DeviceKind, RunInfo, Target};
use crate::runner::repro::{self, ReproRuns};
use crate::triage::ReproLimits;
use crate::{runner, supervisor};

const REPRO_LIMITS: ReproLimits = ReproLimits {
    patience: 0,
    one_run: Duration::from_secs(120),
    all_runs: Duration::from_secs(3),
};

/// `own`, then the machine's other targets. A generated program goes to no GPU that the user has not
/// chosen.
pub fn allowed_targets(info: &RunInfo, own: &Target) -> Result<Vec<Target>> {
    let mut targets = runner::with_other_targets(info, own)?;
    targets.retain(|it| it.device.kind != DeviceKind::Gpu || info.target(&it.label).is_some());
    Ok(targets)
}

pub fn complete(folder: &mut Folder, state: &mut State, progress: &Progress) -> Result<()> {
    let (info, dir) = (&folder.run().info.clone(), &folder.dir().clone());
    FaultFiles::write_all(info, dir, state)?;
    for (place, own) in info.targets.iter().enumerate() {
        if state.searches[place].faults.iter().all(|fault| fault.checks.is_some()) {
            continue;
        }
        let targets = allowed_targets(info, own)?;
        let runners = targets.iter().map(|target| ProgramRunner::new(target, &info.plan.settings));
        let runners = runners.collect::<Result<Vec<_>>>()?;
        let (own, others) = (&runners[0], &runners[1..]);
        for at in 0..state.searches[place].faults.len() {
            let fault = &mut state.searches[place].faults[at];
            if fault.checks.is_some() {
                continue;
            }
            progress.say(&format!("trying {} as C, and on other drivers", fault.name()));
            let froze = repro::froze(folder, &FaultFiles::new(info, place, fault)?.folder);
            let repro = if froze {
                not_run("the machine went down while it ran")
            } else {
                take_stacks(own, fault)?;
                try_repro(folder, &FaultFiles::new(info, place, fault)?, &own.target)?
            };
            let others = others.iter().map(|other| try_on(other, fault)).collect::<Result<_>>()?;
            if supervisor::is_interrupted() {
                return Ok(());
            }
            fault.checks = Some(Checks { repro, others });
            folder.save_checkpoint(state)?;
        }
    }
    Ok(())
}

/// The failure with the stacks becomes the fault's, so that the report describes only one.
fn take_stacks(own: &ProgramRunner, fault: &mut Fault) -> Result<()> {
    if !supervisor::has_debugger() {
        return Ok(());
    }
    let case = &fault.case()?;
    let run = |options| Ok(own.run(case, options)?.attempt);
    if let Some(attempt) = fault.recheck().with_stacks(&run)? {
        (fault.outcome, fault.output) = (attempt.outcome, attempt.output);
    }
    Ok(())
}

fn not_run(why: &str) -> ReproRuns {
    ReproRuns { obstacle: Some(why.into()), ..ReproRuns::default() }
}

fn try_repro(run: &mut Folder, files: &FaultFiles, target: &Target) -> Result<ReproRuns> {
    let (journal, finding) = (&run.journal()?, files.finding());
    let runs = finding.run_reproducer(run.dir(), journal, &files.folder, target, REPRO_LIMITS);
    Ok(runs.unwrap_or_else(|| not_run("it cannot be printed")))
}

fn try_on(other: &ProgramRunner, fault: &Fault) -> Result<OtherTarget> {
    let case = &fault.case()?;
    let status =
        fault.recheck().on_other_driver(&|options| Ok(other.run(case, options)?.attempt))?;
    let (label, description) = (other.target.label.clone(), other.target.description());
    Ok(OtherTarget { label, description, status })
}

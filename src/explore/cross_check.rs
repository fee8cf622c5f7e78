//! After the search: each fault's C program is tried, and its file on the machine's other drivers.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::bench::{Bench, Manner, Rigour};
use super::fault::{Checks, Fault, OtherTarget};
use super::ledger::Ledger;
use super::progress::Progress;
use super::report::FaultFiles;
use crate::analysis::rate::CONVINCING;
use crate::files::Dir;
use crate::model::{DeviceKind, RunInfo, Status};
use crate::runner::repro::{self, ReproRuns, Trying};
use crate::{runner, supervisor};

/// For all runs of one C program, once it has run at all.
const REPRO_TIME: Duration = Duration::from_secs(3);
const REPRO_LIMIT: Duration = Duration::from_secs(120);
const MOST_ATTEMPTS: u32 = 5;

pub fn complete(info: &RunInfo, dir: &Dir, ledger: &mut Ledger, progress: &Progress) -> Result<()> {
    FaultFiles::write_all(info, dir, ledger)?;
    for (place, own) in info.targets.iter().enumerate() {
        if ledger.searches[place].faults.iter().all(|fault| fault.checks.is_some()) {
            continue;
        }
        let mut others = runner::with_other_targets(info, own)?.split_off(1);
        // A generated program goes to no GPU that the user has not chosen.
        others.retain(|it| it.device.kind != DeviceKind::Gpu || info.target(&it.label).is_some());
        let others = others.iter().map(|target| Bench::new(target, &info.plan.settings));
        let (others, own) =
            (others.collect::<Result<Vec<_>>>()?, Bench::new(own, &info.plan.settings)?);
        for at in 0..ledger.searches[place].faults.len() {
            let fault = &ledger.searches[place].faults[at];
            if fault.checks.is_some() {
                continue;
            }
            progress.say(&format!("trying {} as C, and on other drivers", fault.name()));
            let repro = try_repro(dir, &FaultFiles::new(info, place, fault)?, &own);
            let others = others.iter().map(|bench| try_on(bench, fault)).collect::<Result<_>>()?;
            if supervisor::is_interrupted() {
                return Ok(());
            }
            ledger.searches[place].faults[at].checks = Some(Checks { repro, others });
            ledger.save(dir)?;
        }
    }
    Ok(())
}

fn try_repro(dir: &Dir, files: &FaultFiles, bench: &Bench) -> ReproRuns {
    let obstacle = |text: &str| ReproRuns { obstacle: Some(text.into()), ..ReproRuns::default() };
    let Some(reproducer) = files.reproducer() else { return obstacle("it cannot be printed") };
    if repro::froze(dir, &files.folder) {
        return obstacle("the machine went down while it ran");
    }
    let trying = Trying {
        dir,
        folder: &files.folder,
        source: &reproducer.source,
        libraries: reproducer.libraries,
        variables: &reproducer.variables,
        only: bench.target.isolated.as_ref(),
        patience: 0,
        limit: REPRO_LIMIT,
        deadline: Instant::now() + REPRO_TIME,
    };
    trying.runs()
}

fn try_on(bench: &Bench, fault: &Fault) -> Result<OtherTarget> {
    let (rigour, attempts) = match fault.is_leak() {
        true => (Rigour::Leaks, 1),
        false => (Rigour::Patient, fault.rate.passes_needed(CONVINCING).min(MOST_ATTEMPTS)),
    };
    let (case, mut status) = (fault.case()?, Status::Pass);
    for _ in 0..attempts {
        if status == Status::Pass {
            status = bench.run(&case, Manner { window: fault.window, rigour })?.outcome.status;
        }
    }
    let (label, description) = (bench.target.label.clone(), bench.target.description());
    Ok(OtherTarget { label, description, status })
}

//! Tells the shim which control a trial has, and reads what it saw.

use std::fs::File;
use std::io;
use std::process::Command;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::checker::{self, Printed};
use super::os;
use crate::board::controls::{ControlCells, KernelCells};
use crate::board::{Board, Size};
use crate::model::{Cause, ControlSetup, Controlled, Outcome, ShimControl, Status};

/// The shim beneath a worker's own calls. It has a board of its own, as an application's shim does.
pub struct WorkerShim {
    pub board: Board,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    file: File,
    #[cfg(target_os = "linux")]
    shim: crate::board::shim::Shim,
}

impl WorkerShim {
    pub fn new() -> io::Result<Self> {
        let file = os::board_file()?;
        Ok(Self {
            board: Board::create(&file, Size::of_application())?,
            file,
            #[cfg(target_os = "linux")]
            shim: crate::board::shim::Shim::new()?,
        })
    }

    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn put_into(&self, worker: &mut Command, setup: &ControlSetup) {
        #[cfg(target_os = "linux")]
        self.shim.put_into(worker, &setup.loader, &self.file);
        // With these, the worker would pass the shim by, or Oclgrind would report elsewhere.
        worker.env_remove("OPENCL_DYLIB_PATH").env_remove("OCLGRIND_LOG");
    }
}

pub fn ask(cells: &ControlCells, control: ShimControl, setup: &ControlSetup) {
    let checks = control == ShimControl::KernelCheck;
    cells.is_active.store(1, Relaxed);
    let locks = matches!(control, ShimControl::Lock | ShimControl::LockedPadding);
    let pads = matches!(control, ShimControl::Padding | ShimControl::LockedPadding);
    cells.locks.store((checks || locks).into(), Relaxed);
    cells.finishes.store((checks || control == ShimControl::Finish).into(), Relaxed);
    cells.pads.store(pads.into(), Relaxed);
    if checks {
        cells.vendor.store(setup.vendor.as_bytes());
    }
}

fn is_raised(flag: &AtomicU32) -> bool {
    flag.load(Relaxed) != 0
}

fn names(
    cells: &ControlCells,
    wanted: impl Fn(&KernelCells) -> bool,
) -> impl Iterator<Item = String> {
    cells.kernels.iter().filter(move |kernel| wanted(kernel)).filter_map(|it| it.name.text())
}

/// The kernels on which a report in a check is trusted: Oclgrind's own races can draw one too.
pub fn checked_alone(cells: &ControlCells) -> Vec<String> {
    let is_alone = is_raised(&cells.locks) && !is_raised(&cells.was_lock_taken_over);
    names(cells, |_| is_alone).collect()
}

/// Adds what the shim saw in all processes of a trial to its outcome. A scenario also launches
/// kernels of clstress's own, for which the user is never to blame.
pub fn judge(
    mut outcome: Outcome,
    all: &[&ControlCells],
    output: &str,
    is_users: impl Fn(&str) -> bool,
) -> Outcome {
    let any = |flag: fn(&ControlCells) -> &AtomicU32| all.iter().any(|it| is_raised(flag(it)));
    let reported = Printed::new(output).first_kernel();
    let overrun =
        all.iter().find_map(|cells| overrun(cells)).filter(|(kernel, _)| is_users(kernel));
    let mut seen = Controlled {
        has_changed_guard: overrun.is_some(),
        launched: all.iter().flat_map(|it| names(it, |_| true)).collect(),
        running: all
            .iter()
            .flat_map(|it| names(it, |kernel| is_raised(&kernel.running)))
            .filter(|it| is_users(it))
            .collect(),
        convicted: reported.filter(|_| outcome.cause == Some(Cause::InvalidKernel)),
        is_incomplete: any(|it| &it.has_unnamed_kernel) || output.contains(checker::FATAL_ERROR),
        has_unguarded_memory: any(|it| &it.has_unguarded_memory),
        gave_wild_mapping: any(|it| &it.gave_wild_mapping),
    };
    if let Some((kernel, reason)) = overrun
        && any(|it| &it.locks)
        && outcome.status != Status::Interrupted
    {
        let later = (outcome.status != Status::Pass)
            .then(|| format!("the trial then ended as {}", outcome.summary()));
        outcome = Outcome {
            cause: Some(Cause::ChangedGuard),
            legality: outcome.legality,
            notes: later.into_iter().collect(),
            ..Outcome::new(Status::Sanitizer, reason)
        };
        seen.convicted = Some(kernel);
    }
    Outcome { controlled: Some(seen.into()), ..outcome }
}

/// The kernel that changed a guard, and what it did.
fn overrun(cells: &ControlCells) -> Option<(String, String)> {
    let overrun = &cells.overrun;
    let key = overrun.kernel_key.load(Acquire);
    let kernel = names(cells, |kernel| kernel.key.load(Relaxed) == key).next()?;
    let (offset, bytes) = (overrun.offset.load(Relaxed), overrun.buffer_bytes.load(Relaxed));
    let reason =
        format!("a write at byte {offset} of a buffer of {bytes} bytes, in the kernel {kernel}");
    Some((kernel, reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Oclgrind's race between threads changes a guard now and then.
    #[test]
    #[allow(unsafe_code)]
    fn a_changed_guard_convicts_a_kernel_only_under_the_lock() {
        for (control, cause) in
            [(ShimControl::Padding, None), (ShimControl::LockedPadding, Some(Cause::ChangedGuard))]
        {
            // SAFETY: the cells are atomics, which begin as zeros on a board too.
            let cells: Box<ControlCells> = unsafe { Box::new_zeroed().assume_init() };
            ask(&cells, control, &ControlSetup::default());
            cells.kernels[0].key.store(7, Relaxed);
            cells.kernels[0].name.store(b"threshold");
            cells.overrun.kernel_key.store(7, Relaxed);
            let outcome = judge(Outcome::new(Status::Pass, String::new()), &[&cells], "", |_| true);
            assert_eq!(outcome.cause, cause);
            assert!(outcome.controlled.unwrap().has_changed_guard);
        }
    }
}

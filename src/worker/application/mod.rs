//! A worker that starts a watched application instead of loading the driver itself.
//!
//! It stays as the parent of the application and of every orphan of it, so that it can end them all,
//! also when the supervisor is killed.
#![allow(unsafe_code)]

mod descendants;
mod recorder;

use std::collections::HashSet;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use nix::sys::prctl;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigSet, Signal, raise};
use nix::sys::time::TimeValLike;

use crate::board::Board;
use crate::board::application::ApplicationCells;
use crate::board::shim::{self, Shim};
use crate::cl;
use crate::model::{Application, Assignment, EXIT_AFTER_FAULT, Phase};

/// Each wake-up takes CPU time from the application. A child's end wakes the worker at once.
const TICK: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 100_000_000 };
/// How long a thread that has crashed may take to write where.
const CRASH_TIME: Duration = Duration::from_secs(2);

/// Runs the application to its end, or until the supervisor says so. Gives the worker's exit code.
pub fn run(board: &Board, application: &Application, assignment: &Assignment) -> i32 {
    let cells = board.application().expect("the supervisor made the board for an application");
    cells.options.hold_for_debugger.store(assignment.hold_for_debugger.into(), Relaxed);
    let checks_kernels = assignment.config.checks_kernels();
    let follow = || follow(board, cells, application, checks_kernels);
    let record = |to| {
        let (has_passed, recorded) = recorder::record(cells, assignment, to, follow)?;
        board.header().recording.store(&recorded);
        Ok(has_passed)
    };
    // The application may signal its whole process group, which has this process in it.
    let blocked = SigSet::all().thread_block().map_err(io::Error::from);
    match blocked.and_then(|()| assignment.record_to.as_ref().map_or_else(follow, record)) {
        Ok(true) => {
            board.header().set_phase(Phase::Exit);
            0
        }
        Ok(false) => EXIT_AFTER_FAULT,
        Err(error) => {
            let _ = cl::abort_by_system(format!("the program could not start: {error}"));
            EXIT_AFTER_FAULT
        }
    }
}

/// Tells whether it ended well.
fn follow(
    board: &Board,
    cells: &ApplicationCells,
    application: &Application,
    checks_kernels: bool,
) -> io::Result<bool> {
    prctl::set_child_subreaper(true)?;
    prctl::set_pdeathsig(Signal::SIGTERM)?;
    let supervisor = std::os::unix::process::parent_id();
    let shim = Shim::new()?;
    let began = Instant::now();
    let program = start(application, &shim, checks_kernels)?;
    board.header().set_phase(Phase::Measure);
    let mut gone = HashSet::new();
    let status = loop {
        let is_dismissed = waits_for_signal_from(supervisor);
        let status = descendants::reap(program);
        if status.is_some() || is_dismissed || has_crashed(board, cells) {
            break status;
        }
        free_slots(cells, program, &mut gone);
    };
    cells.program.wall_ns.store(began.elapsed().as_nanos() as u64, Relaxed);
    cells.program.left_behind.store(descendants::end_all(), Relaxed);
    if let Ok(usage) = getrusage(UsageWho::RUSAGE_CHILDREN) {
        let cpu_us = (usage.user_time() + usage.system_time()).num_microseconds();
        cells.program.cpu_ns.store(cpu_us as u64 * 1000, Relaxed);
        cells.program.peak_memory_bytes.store(usage.max_rss() as u64 * 1024, Relaxed);
    }
    cells.program.status.store(status.unwrap_or(0) as u32, Relaxed);
    cells.program.has_ended.store(status.is_some().into(), Release);
    Ok(status == Some(0) && cells.crash.signal.load(Acquire) == 0)
}

/// Gives its process id.
fn start(application: &Application, shim: &Shim, checks_kernels: bool) -> io::Result<u32> {
    let (program, arguments) = application.command.split_first().ok_or(io::ErrorKind::NotFound)?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(&application.folder).stdin(Stdio::null());
    shim.put_into(&mut command, &application.loader, &io::stdin());
    if checks_kernels {
        // The program may send its own errors elsewhere.
        command.env("OCLGRIND_LOG", shim::path_of(&io::stderr()));
    }
    // SAFETY: the closure makes only system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            SigSet::empty().thread_set_mask()?;
            Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)
        });
    }
    Ok(command.spawn()?.id())
}

/// Sleeps for a tick, or until a child ends. Tells whether the supervisor wants an end, or has died.
fn waits_for_signal_from(supervisor: u32) -> bool {
    let signals = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM]);
    // SAFETY: a zeroed `siginfo_t` is valid, and one of SIGTERM has the sender's id.
    let is_told = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::sigtimedwait(signals.as_ref(), &raw mut info, &TICK) == libc::SIGTERM
            && info.si_pid() as u32 == supervisor
    };
    is_told || std::os::unix::process::parent_id() != supervisor
}

/// A crash of any process that has called OpenCL ends the trial, whatever its parent makes of it.
fn has_crashed(board: &Board, cells: &ApplicationCells) -> bool {
    if cells.crash.signal.load(Acquire) == 0 {
        return false;
    }
    let deadline = Instant::now() + CRASH_TIME;
    while cells.crash.has_place.load(Acquire) == 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
    if cells.options.hold_for_debugger.load(Relaxed) != 0 {
        // As a worker that has crashed does: the supervisor takes the stacks, and lets it go on.
        board.header().dying_slot.store(1, Relaxed);
        let _ = raise(Signal::SIGSTOP);
    }
    true
}

/// Frees the slots of child processes that have ended, whose calls would otherwise look hung. That
/// waits for a second look, since the calls belong in the report if the program ends too.
fn free_slots(cells: &ApplicationCells, program: u32, gone: &mut HashSet<u32>) {
    let gone_before = std::mem::take(gone);
    let mut seen = HashSet::from([0, program]);
    for thread in &cells.threads {
        let process = thread.process_id.load(Acquire);
        if gone_before.contains(&process) {
            thread.free();
        } else if seen.insert(process) && !descendants::is_alive(process) {
            gone.insert(process);
        }
    }
}

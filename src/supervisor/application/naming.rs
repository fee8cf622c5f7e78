//! Names the outcome of one copy of an application.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use opencl3::error_codes::ClError;

use super::{mistakes, places};
use crate::board::application::ApplicationCells;
use crate::board::{Board, Call};
use crate::model::{
    ApplicationFailure, Cause, EXIT_AFTER_FAULT, Fault, Outcome, Phase, Status, Target, ThreadCalls,
};
use crate::supervisor::facts::Death;
use crate::supervisor::naming::{self, Ending};
use crate::supervisor::os;
use crate::supervisor::output::last_line;

/// How many of each thread's latest calls a failure keeps.
const LAST_CALLS: usize = 8;

/// `copy` counts from 0.
pub fn outcome(board: &Board, copy: u32, ending: &Ending, output: &str) -> Outcome {
    let cells = board.application().expect("the board is an application's");
    let has_run = board.header().phase() >= Phase::Measure;
    let mut outcome = match ending {
        Ending::Died(Death::Exit(0 | EXIT_AFTER_FAULT)) if has_run => ended(board, cells, output),
        _ => naming::outcome(board, ending, output),
    };
    let mut found = mistakes::found(cells);
    if outcome.status == Status::Hang {
        found.extend(mistakes::unset_user_event(cells));
    }
    if outcome.status != Status::Interrupted {
        outcome = convicted(outcome, found);
    }
    if outcome.status.is_failure() {
        outcome.phase = Some(Phase::Measure);
        outcome.faults.iter_mut().for_each(|fault| fault.thread = Some(copy));
        let failure = outcome.application.get_or_insert_default();
        if outcome.status != Status::Sanitizer {
            failure.threads = threads(board, cells, copy);
        }
        failure.is_callback_running =
            cells.threads.iter().any(|thread| thread.callback_depth.load(Relaxed) != 0);
        failure.has_launched_kernel = cells.has_launched_kernel.load(Relaxed) != 0;
        failure.were_rules_checked = cells.has_used_extension.load(Relaxed) == 0;
    }
    outcome.notes.extend(limits_of_watching(cells));
    outcome
}

/// Of a copy that ended by itself, or crashed.
fn ended(board: &Board, cells: &ApplicationCells, output: &str) -> Outcome {
    let program = &cells.program;
    let death = match cells.crash.signal.load(Acquire) {
        0 if program.has_ended.load(Acquire) == 0 => Death::Outside("SIGTERM".into()),
        0 => os::death_of_wait_status(program.status.load(Relaxed)),
        signal => os::death_of_wait_status(signal),
    };
    let mut outcome = match death {
        Death::Outside(signal) => {
            let hint = if signal == "SIGKILL" { ", perhaps for lack of memory" } else { "" };
            Outcome::aborted_by_system(format!("{signal} ended the program{hint}"))
        }
        _ if let Some(why) = why_unseen(cells, &death, output) => {
            Outcome::new(Status::Aborted, why)
        }
        Death::Exit(0) => {
            let left = program.left_behind.load(Relaxed);
            let note =
                format!("clstress ended the processes that the program left running: {left}");
            return Outcome {
                notes: Vec::from_iter((left > 0).then_some(note)),
                ..Outcome::new(Status::Pass, "")
            };
        }
        Death::Exit(code) => exited(board, cells, code),
        Death::Fault(signal) => crashed(board, cells, signal),
    };
    outcome.calls_in_flight = naming::calls_in_flight(board);
    outcome.last_message = last_line(output);
    outcome
}

/// Why no call was seen, if none was.
fn why_unseen(cells: &ApplicationCells, death: &Death, output: &str) -> Option<String> {
    if let Some(error) = cells.loader_error.text() {
        return Some(format!("the OpenCL loader could not be opened in the program: {error}"));
    }
    cells.used_slots().next().is_none().then_some(())?;
    let printed = last_line(output).map(|line| format!(", after \"{line}\"")).unwrap_or_default();
    Some(match death {
        _ if cells.is_loaded.load(Relaxed) == 0 => format!(
            "clstress could not get inside the program, which may be statically linked, have file \
             capabilities or lack a library{printed}"
        ),
        Death::Exit(0) => "the program made no OpenCL call that clstress could see: it uses no \
                           OpenCL, opens libOpenCL by its full path, or leaves OpenCL to a process \
                           that is 32-bit, setuid or started with an empty environment"
            .into(),
        Death::Exit(code) => {
            format!("the program exited with status {code} before any OpenCL call{printed}")
        }
        Death::Fault(signal) | Death::Outside(signal) => {
            format!("{signal} ended the program before any OpenCL call{printed}")
        }
    })
}

fn exited(board: &Board, cells: &ApplicationCells, code: i32) -> Outcome {
    let mut reason = format!("the program exited with status {code}{}", naming::during(board));
    // Only an error among a thread's last calls is likely to be why.
    let latest_error = cells.used_slots().find_map(|(slot, thread, _)| {
        let call = Call::from_repr(thread.failed_call.load(Relaxed))?;
        let is_recent = last_calls(board, cells, slot).contains(&call);
        is_recent.then(|| (call.to_string(), thread.error_code.load(Relaxed) as i32))
    });
    if let Some((call, code)) = &latest_error {
        reason += &format!(", after {} ({code}) from {call}", ClError(*code));
    }
    let (failed_call, error_code) = latest_error.unzip();
    Outcome { failed_call, error_code, ..Outcome::new(Status::Error, reason) }
}

fn crashed(board: &Board, cells: &ApplicationCells, signal: String) -> Outcome {
    let crash = &cells.crash;
    let slot = crash.slot.load(Relaxed).checked_sub(1);
    let thread = slot.and_then(|slot| cells.threads.get(slot as usize));
    let call = thread.and_then(|thread| Call::from_repr(thread.activity.call.load(Relaxed)));
    let in_callback = thread.is_some_and(|thread| thread.callback_depth.load(Relaxed) != 0);
    let during = naming::during(board);
    let when = match (call, thread) {
        (Some(call), _) => format!(" in {call}"),
        _ if in_callback => " in a callback".into(),
        (None, Some(_)) => " outside any OpenCL call".into(),
        _ if crash.signal.load(Relaxed) == 0 => during,
        _ => format!(" on a thread that makes no OpenCL calls{during}"),
    };
    let crash_place = places::of_instruction(&crash.place);
    // The place of an abort is always the C library's `raise`.
    let shown = crash_place.as_ref().filter(|_| signal != "SIGABRT");
    let place = shown.map(|place| format!(", at {place}")).unwrap_or_default();
    let failure = ApplicationFailure {
        crash_place,
        crashed_in_callback: in_callback,
        crashed_in_program: crash.is_in_program.load(Relaxed) != 0,
        crashed_on_unseen_thread: thread.is_none() && crash.signal.load(Relaxed) != 0,
        ..Default::default()
    };
    Outcome {
        failed_call: call.map(|call| call.to_string()),
        signal: Some(signal.clone()),
        application: Some(failure.into()),
        ..Outcome::new(Status::Crash, format!("{signal}{when}{place}"))
    }
}

/// A broken rule fails a copy that passed, and is the cause of any other failure.
fn convicted(mut outcome: Outcome, mistakes: Vec<Fault>) -> Outcome {
    let Some(first) = mistakes.first() else { return outcome };
    if outcome.status.is_failure() {
        outcome.reason += &format!("; {}", first.message);
    } else {
        if outcome.status == Status::Aborted {
            outcome.notes.push(format!("the trial then ended as {}", outcome.summary()));
        }
        outcome.status = Status::Sanitizer;
        outcome.reason.clone_from(&first.message);
        outcome.failed_call.clone_from(&first.call);
    }
    outcome.cause = Some(Cause::BrokenRule);
    outcome.faults.splice(..0, mistakes);
    outcome
}

/// Those that returned, of the thread that had the slot last, oldest first.
fn last_calls(board: &Board, cells: &ApplicationCells, slot: usize) -> Vec<Call> {
    let thread = &cells.threads[slot];
    let made =
        thread.activity.spans_begun.load(Relaxed).wrapping_sub(thread.first_span.load(Relaxed));
    let spans = board.slots().nth(slot).and_then(|slot| slot.timeline()).map(|it| it.spans);
    let own = spans.iter().flatten().rev().take(made as usize);
    let returned = own.filter(|span| span.end_ns.is_some()).take(LAST_CALLS);
    let mut calls = Vec::from_iter(returned.map(|span| span.call));
    calls.reverse();
    calls
}

/// Those in a call come first.
fn threads(board: &Board, cells: &ApplicationCells, copy: u32) -> Vec<ThreadCalls> {
    let alive = cells.used_slots().filter(|(_, thread, _)| thread.process_id.load(Relaxed) != 0);
    let mut all = Vec::from_iter(alive.map(|(slot, thread, _)| ThreadCalls {
        copy,
        thread_id: thread.thread_id.load(Relaxed),
        call_in_flight:
            Call::from_repr(thread.activity.call.load(Relaxed)).map(|it| it.to_string()),
        last_calls: last_calls(board, cells, slot).iter().map(Call::to_string).collect(),
    }));
    all.sort_by_key(|thread| thread.call_in_flight.is_none());
    all
}

fn limits_of_watching(cells: &ApplicationCells) -> impl Iterator<Item = String> {
    let notes = [
        (
            &cells.has_used_extension,
            "the program called a function of an extension; from then on only its use of kernel \
             objects and callbacks was checked",
        ),
        (
            &cells.has_overflowed,
            "the program had too many threads in OpenCL; the calls of some were neither timed nor \
             watched for a hang",
        ),
    ];
    notes.into_iter().filter(|(flag, _)| flag.load(Relaxed) != 0).map(|(_, note)| note.into())
}

/// Adds the threads of the copies that were still running beside the one that failed.
pub fn add_other_copies(outcome: &mut Outcome, boards: &[Board], failed: usize) {
    let Some(failure) = outcome.application.as_mut().filter(|it| !it.threads.is_empty()) else {
        return;
    };
    for (copy, board) in boards.iter().enumerate().filter(|&(copy, _)| copy != failed) {
        let running = board.application().filter(|it| it.program.has_ended.load(Acquire) == 0);
        failure.threads.extend(running.into_iter().flat_map(|it| threads(board, it, copy as u32)));
    }
}

/// An application picks its own device, which may not be the one that the row names.
pub fn note_device(outcome: &mut Outcome, boards: &[Board], target: &Target) {
    let mut used = boards.iter().filter_map(|board| board.application()?.device_name.text());
    if let Some(other) = used.find(|name| name.trim() != target.device.name) {
        outcome.notes.push(format!(
            "the program chose the device {}, not this target's; name that one with --device, or \
             hide it with --driver",
            other.trim()
        ));
    }
}

//! Names an outcome from what is left on the board and the way that the worker ended.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use opencl3::error_codes::CL_OUT_OF_RESOURCES;

use super::facts::Death;
use super::output::last_line;
use crate::board::{Board, Call, Slot};
use crate::model::units::duration_flag;
use crate::model::{Cause, EXIT_AFTER_FAULT, Fault, Outcome, Phase, Status};

pub enum Ending {
    Died(Death),
    /// Ended by us after this long a silence. One slot may have got stuck before the others.
    Silent {
        limit: Duration,
        first_stuck: Option<usize>,
    },
    /// Ended by us after a signal had kept it stopped for this long.
    Stopped(Duration),
    /// Ended by us after a fault, when its silence proved nothing more.
    AfterFault,
    Interrupted,
    /// Ended by us because of another worker.
    Dismissed,
}

/// The most severe fault sets the status, and of equals the first. All of them are kept.
pub fn outcome(board: &Board, ending: &Ending, output: &str) -> Outcome {
    let phase = board.header().phase();
    let faults = board.faults();
    let last = match ending {
        Ending::Died(Death::Exit(EXIT_AFTER_FAULT)) if !faults.is_empty() => None,
        Ending::Died(Death::Exit(0)) if phase == Phase::Exit => None,
        Ending::Dismissed => None,
        Ending::AfterFault if !faults.is_empty() => None,
        Ending::AfterFault => Some(Outcome::new(Status::Aborted, "the worker's fault was lost")),
        Ending::Died(death) => Some(died(board, death, output)),
        Ending::Silent { limit, first_stuck } => Some(silent(board, *limit, *first_stuck)),
        Ending::Stopped(limit) => Some(stopped(board, *limit)),
        Ending::Interrupted => Some(Outcome::new(Status::Interrupted, "clstress was stopped")),
    };
    let last = last.map(|last| Outcome { phase: Some(phase), ..last });
    let mut candidates: Vec<_> = faults.iter().map(|fault| recorded(board, fault)).collect();
    candidates.extend(last.clone());
    let Some(first) = candidates.first() else { return Outcome::new(Status::Pass, "") };
    let worst = match first.status {
        // What follows a fault of ours may be its doing.
        Status::Aborted => first,
        _ => candidates.iter().min_by_key(|next| Reverse(next.status.severity())).unwrap_or(first),
    };
    if worst.status == Status::Skipped {
        return Outcome::new(Status::Skipped, &worst.reason);
    }
    let mut outcome = worst.clone();
    outcome.faults = faults.into_iter().chain(last.into_iter().flat_map(|l| l.faults)).collect();
    if first.status != worst.status {
        outcome.notes.push(format!("the first fault was {}", first.summary()));
    }
    if outcome.status != Status::Interrupted {
        outcome.calls_in_flight = calls_in_flight(board);
        outcome.last_message = last_line(output);
    }
    outcome
}

/// The outcome of a trial from those of its processes, with the process that speaks for it.
pub fn together(mut outcomes: Vec<Outcome>) -> (usize, Outcome) {
    let weight = |outcome: &Outcome| match outcome.status {
        Status::Pass => 0,
        // What follows a fault of ours may be its doing.
        Status::Aborted => u8::MAX,
        status => status.severity() + 1,
    };
    let worst = (0..outcomes.len()).min_by_key(|&at| Reverse(weight(&outcomes[at]))).unwrap_or(0);
    let mut outcome = outcomes.remove(worst);
    for other in outcomes {
        outcome.faults.extend(other.faults);
        for (call, count) in other.calls_in_flight {
            match outcome.calls_in_flight.iter_mut().find(|(known, _)| *known == call) {
                Some((_, total)) => *total += count,
                None => outcome.calls_in_flight.push((call, count)),
            }
        }
    }
    outcome.calls_in_flight.sort_by_key(|&(_, count)| Reverse(count));
    (worst, outcome)
}

fn recorded(board: &Board, fault: &Fault) -> Outcome {
    let mut outcome = Outcome {
        phase: Some(fault.phase),
        cause: fault.cause,
        failed_call: fault.call.clone(),
        error_code: fault.code,
        ..Outcome::new(fault.status, &fault.message)
    };
    if fault.status == Status::Error {
        if fault.call == Some(Call::clBuildProgram.to_string()) {
            outcome.build_log = Some(board.header().build_log.load().unwrap_or_default());
        } else if fault.code == Some(CL_OUT_OF_RESOURCES) {
            let note = "from a wait, or after cycles have passed, this code is how a GPU reset \
                        shows; the system's log may say more";
            outcome.notes.push(note.into());
        }
    }
    outcome
}

pub(super) fn calls_in_flight(board: &Board) -> Vec<(String, u32)> {
    let mut counts: BTreeMap<Call, u32> = BTreeMap::new();
    for call in board.slots().filter_map(Slot::call) {
        *counts.entry(call).or_default() += 1;
    }
    let mut calls: Vec<_> = counts.into_iter().map(|(call, n)| (call.to_string(), n)).collect();
    calls.sort_by_key(|&(_, count)| Reverse(count));
    calls
}

/// "clFinish", or "clFinish and 2 other calls".
fn busy_with(board: &Board) -> Option<String> {
    let calls = calls_in_flight(board);
    let (commonest, _) = calls.first()?;
    Some(match calls.len() - 1 {
        0 => commonest.clone(),
        others => {
            format!("{commonest} and {}", crate::model::units::count(others as u64, "other call"))
        }
    })
}

/// " during clFinish", or nothing.
pub(super) fn during(board: &Board) -> String {
    busy_with(board).map(|calls| format!(" during {calls}")).unwrap_or_default()
}

fn fault_at(slot: Slot, status: Status, message: &str) -> Fault {
    Fault {
        thread: slot.thread,
        status,
        cause: None,
        phase: slot.header.phase(),
        call: slot.call().map(|call| call.to_string()),
        code: None,
        cycle: slot.current_cycle(),
        offset: None,
        message: message.into(),
    }
}

fn died(board: &Board, death: &Death, output: &str) -> Outcome {
    let dying = board.header().dying_slot.load(Relaxed).checked_sub(1);
    let dying = dying.and_then(|index| board.slots().nth(index as usize));
    let ours = dying.filter(|slot| slot.index != board.drivers_slot().index);
    let call = ours.and_then(Slot::call);
    let during = during(board);
    let never_started = board.header().phase() == Phase::Start && during.is_empty();
    let (reason, signal) = match death {
        Death::Outside(signal) => {
            let cause = match signal.as_str() {
                "SIGKILL" => ", perhaps for lack of memory",
                "SIGXCPU" => "; raise `ulimit -t`",
                "SIGXFSZ" => "; raise `ulimit -f`",
                _ => "",
            };
            return Outcome::aborted_by_system(format!("{signal} ended the worker{cause}"));
        }
        _ if never_started => return Outcome::new(Status::Aborted, "the worker could not start"),
        // What Rust prints before it aborts.
        _ if ours.is_some() && call.is_none() && output.contains("memory allocation of") => {
            return Outcome::aborted_by_system("clstress ran out of memory");
        }
        Death::Exit(code) => (format!("the process left with exit code {code}{during}"), None),
        Death::Fault(signal) => {
            let place = match (call, ours, dying) {
                (Some(call), ..) => format!(" in {call}"),
                (None, Some(_), _) => " outside any OpenCL call".into(),
                (None, None, Some(_)) => format!(" on a thread of the driver's{during}"),
                (None, None, None) => during,
            };
            (format!("{signal}{place}"), Some(signal.clone()))
        }
    };
    Outcome {
        failed_call: call.map(|call| call.to_string()),
        signal,
        faults: vec![fault_at(ours.unwrap_or(board.drivers_slot()), Status::Crash, &reason)],
        cause: (ours.is_some() && call.is_none()).then_some(Cause::DiedOutsideCalls),
        ..Outcome::new(Status::Crash, reason)
    }
}

fn silent(board: &Board, limit: Duration, first_stuck: Option<usize>) -> Outcome {
    let limit = duration_flag(limit);
    let Some(calls) = busy_with(board) else {
        return Outcome::new(
            Status::Aborted,
            format!("clstress itself made no progress for {limit}"),
        );
    };
    let first = first_stuck.and_then(|index| board.slots().nth(index)?.call());
    let failed_call = first.map(|call| call.to_string()).or_else(|| only_call(board));
    let reason = format!("{} did not return for {limit}", failed_call.as_ref().unwrap_or(&calls));
    let waiting = board.slots().filter(|slot| slot.call().is_some());
    Outcome {
        failed_call,
        faults: waiting
            .map(|slot| fault_at(slot, Status::Hang, "the call did not return"))
            .collect(),
        ..Outcome::new(Status::Hang, reason)
    }
}

fn stopped(board: &Board, limit: Duration) -> Outcome {
    let (during, limit) = (during(board), duration_flag(limit));
    let reason = format!("a signal stopped the process{during}, and it did not go on for {limit}");
    Outcome {
        failed_call: only_call(board),
        cause: Some(Cause::Stopped),
        ..Outcome::new(Status::Hang, reason)
    }
}

fn only_call(board: &Board) -> Option<String> {
    let [(only, _)] = calls_in_flight(board).try_into().ok()?;
    Some(only)
}

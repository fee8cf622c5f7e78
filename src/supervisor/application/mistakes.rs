//! The rules that an application broke, in words.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::places;
use crate::board::Call;
use crate::board::application::{ApplicationCells, CallCells, MistakeCells, Rule};
use crate::model::{Cause, Fault, Phase, Status};

/// "clFinish on thread 812 at app+0x11d4 (main at app.c:12)".
fn described(cells: &CallCells) -> Option<String> {
    let call = Call::from_repr(cells.call.load(Relaxed))?;
    let place = places::of_call(&cells.place).map(|place| format!(" at {place}"));
    Some(format!("{call} on thread {}{}", cells.thread_id.load(Relaxed), place.unwrap_or_default()))
}

fn fault(status: Status, what: &str, call: &CallCells, rest: &str) -> Option<Fault> {
    Some(Fault {
        thread: None,
        status,
        cause: Some(Cause::BrokenRule),
        phase: Phase::Measure,
        call: Some(Call::from_repr(call.call.load(Relaxed))?.to_string()),
        code: None,
        cycle: None,
        offset: None,
        message: format!("{what}: {}{rest}", described(call)?),
    })
}

/// Those that the shim found, earliest first.
pub fn found(cells: &ApplicationCells) -> Vec<Fault> {
    let as_fault = |MistakeCells { rule, call, other, .. }: &MistakeCells| {
        let (what, relation) = match Rule::of_number(rule.load(Acquire))? {
            Rule::KernelRace => ("two threads use one kernel object at once", "during"),
            Rule::UseAfterRelease => ("an object is used after its last release", "after"),
            Rule::DoubleRelease => ("an object is released twice", "after"),
            Rule::BlockingInCallback => ("a callback makes a blocking call", ""),
            Rule::UnmapOfUnmapped => ("an unmap is of memory that is not mapped", ""),
            Rule::WildPointer => ("a handle or a host pointer points to no memory", ""),
            Rule::PendingHostMemory => {
                ("the host memory of a pending transfer is given to another", "with no order after")
            }
        };
        let rest = described(other).map(|other| format!(", {relation} {other}"));
        fault(Status::Sanitizer, what, call, &rest.unwrap_or_default())
    };
    cells.mistakes.iter().filter_map(as_fault).collect()
}

/// For a hang in which every call in flight waits for a user event that is not set. A callback that
/// has not come, or a thread that is stuck in another call, may have been about to set it.
pub fn unset_user_event(cells: &ApplicationCells) -> Option<Fault> {
    let (mut first, mut callbacks_due) = (None, 0i64);
    for (_, thread, history) in cells.used_slots() {
        let (set, done) = (thread.callbacks_set.load(Relaxed), thread.callbacks_done.load(Relaxed));
        callbacks_due = callbacks_due.wrapping_add(set.wrapping_sub(done) as i64);
        if thread.activity.call.load(Relaxed) != 0 {
            cells.awaits_unset_user_event(thread).then_some(())?;
            first.get_or_insert(&history.gated_call);
        }
    }
    let call = first.filter(|_| callbacks_due <= 0)?;
    fault(Status::Hang, "a call waits for a user event that nobody sets", call, "")
}

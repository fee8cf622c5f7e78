//! Names a fault and puts it on the board at once, before anything else can go wrong.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use opencl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, error_text,
};

use super::watch::{board, slot_or_drivers};
use crate::model::{Call, Cause, Fault, Status};

/// The work cannot go on, and the board already says why.
#[derive(Debug)]
#[must_use]
pub struct Stop(());

pub type Result<T> = std::result::Result<T, Stop>;

static ONLY_CRASHES: AtomicBool = AtomicBool::new(false);
static FIRST_USE_CYCLES: AtomicU64 = AtomicU64::new(0);

thread_local!(static TOLERANT: Cell<bool> = const { Cell::new(false) });

/// From now on, what would be the driver's fault skips the trial instead.
pub fn count_only_crashes() {
    ONLY_CRASHES.store(true, Relaxed);
}

/// A thread's first `cycles` in the window may use memory that no earlier cycle has used.
pub fn expect_first_uses(cycles: u64) {
    if FIRST_USE_CYCLES.load(Relaxed) < cycles {
        FIRST_USE_CYCLES.fetch_max(cycles, Relaxed);
    }
}

/// Runs `body`, in which the driver has the right to refuse: a failed call is not recorded.
pub fn tolerating<T>(body: impl FnOnce() -> T) -> T {
    let outer = TOLERANT.replace(true);
    let result = body();
    TOLERANT.set(outer);
    result
}

/// Whether any thread has recorded a fault.
pub fn has_fault() -> bool {
    board().is_some_and(|board| board.header().has_fault())
}

/// Stops if any thread has recorded a fault.
#[inline]
pub fn go_on() -> Result<()> {
    if has_fault() { Err(Stop(())) } else { Ok(()) }
}

#[cold]
pub(super) fn record(status: Status, message: String, details: impl FnOnce(&mut Fault)) -> Stop {
    if status.is_failure() && ONLY_CRASHES.load(Relaxed) {
        return skip(format!("{message}; only a crash counts here"));
    }
    if let Some(slot) = slot_or_drivers() {
        let mut fault = Fault {
            thread: slot.thread,
            status,
            cause: None,
            phase: slot.header.phase(),
            call: None,
            code: None,
            cycle: slot.current_cycle(),
            offset: None,
            message,
        };
        details(&mut fault);
        slot.header.note_use(&crate::vitals::at_fault());
        slot.record(fault);
    }
    Stop(())
}

/// "CL_OUT_OF_RESOURCES (-5)". Codes that no header names keep their number too.
pub(super) fn code_name(code: i32) -> String {
    match (code, error_text(code)) {
        (-777, _) => "Intel's code for a GPU hang (-777)".into(),
        (-9999, _) => "NVIDIA's code for an illegal memory access (-9999)".into(),
        (_, name) if name.starts_with("CL_") => format!("{name} ({code})"),
        _ => format!("unknown code {code}"),
    }
}

/// "CL_RUNNING (1)", or the name of an error.
pub fn status_name(status: i32) -> String {
    let state = usize::try_from(status).ok().and_then(|state| {
        ["CL_COMPLETE", "CL_RUNNING", "CL_SUBMITTED", "CL_QUEUED"].get(state).copied()
    });
    state.map_or_else(|| code_name(status), |state| format!("{state} ({status})"))
}

#[cold]
pub(super) fn failed_call(call: Call, code: i32) -> Stop {
    if TOLERANT.get() {
        return Stop(());
    }
    let cycled = slot_or_drivers().is_some_and(|slot| slot.header.is_warm() || slot.cycles() > 0);
    let cycle = slot_or_drivers().and_then(|slot| slot.current_cycle()).unwrap_or(1);
    let may_allocate = !cycled || cycle <= FIRST_USE_CYCLES.load(Relaxed) || call.creates_object();
    let (status, cause) = match code {
        _ if call.releases() || !may_allocate => (Status::Error, None),
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => (Status::Exhausted, None),
        // From a wait, or once a cycle has passed, it is also how drivers report a reset of the GPU.
        CL_OUT_OF_RESOURCES if call.is_wait() => (Status::Error, None),
        CL_OUT_OF_RESOURCES if cycled => (Status::Error, Some(Cause::RefusalOrReset)),
        CL_OUT_OF_RESOURCES => (Status::Exhausted, None),
        _ => (Status::Error, None),
    };
    let mut message = format!("{} from {call}", code_name(code));
    if (status, call) == (Status::Error, Call::clBuildProgram) {
        message.insert_str(0, "the driver's compiler failed: ");
    }
    record(status, message, |fault| {
        fault.call = Some(call.to_string());
        fault.code = Some(code);
        fault.cause = cause;
    })
}

/// A call of another API than OpenCL failed with `code`, a number of that API's.
pub fn failed_foreign_call(call: Call, code: i32) -> Stop {
    record(Status::Error, format!("error {code} from {call}"), |fault| {
        fault.call = Some(call.to_string());
    })
}

/// `call` returned, and did not do what it promises.
pub fn wrong_after(call: Call, message: impl Into<String>) -> Stop {
    record(Status::Wrong, message.into(), |fault| fault.call = Some(call.to_string()))
}

/// The driver reported success, and its state is wrong.
pub fn wrong(message: impl Into<String>) -> Stop {
    record(Status::Wrong, message.into(), |_| {})
}

/// The driver reported success, and word number `index` of `what` is wrong.
///
/// `cycle` is the one that made the data, which may be earlier than the one that checks it.
pub fn wrong_data(what: &str, index: usize, found: u32, expected: u32, cycle: Option<u64>) -> Stop {
    let bytes = found.to_ne_bytes().into_iter().zip(expected.to_ne_bytes());
    let offset = index * 4 + bytes.take_while(|(found, expected)| found == expected).count();
    let message = format!("{what} differs at byte {offset}: {found:#010x} for {expected:#010x}");
    record(Status::Wrong, message, |fault| {
        fault.offset = Some(offset as u64);
        fault.cycle = cycle;
    })
}

/// The callback `name` did not come.
pub fn lost_callback(name: &str) -> Stop {
    record(Status::Wrong, format!("the callback `{name}` never ran"), |fault| {
        fault.call = Some(Call::clSetEventCallback.to_string());
        fault.cause = Some(Cause::LostCallback);
    })
}

/// The trial cannot go on, and nothing says whose fault that is.
pub fn abort(message: impl Into<String>) -> Stop {
    record(Status::Aborted, message.into(), |_| {})
}

/// The trial cannot go on, since the system lacks or refuses something.
pub fn abort_by_system(message: impl Into<String>) -> Stop {
    record(Status::Aborted, message.into(), |fault| fault.cause = Some(Cause::System))
}

/// The scenario cannot run here.
pub fn skip(reason: impl Into<String>) -> Stop {
    record(Status::Skipped, reason.into(), |_| {})
}

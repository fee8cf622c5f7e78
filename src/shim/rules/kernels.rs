//! Two threads that set and launch one kernel object with no order between them.
//!
//! Only calls that overlap in time prove that: no mutex of the application's can have held both.

use std::sync::atomic::Ordering::Relaxed;

use super::handles::{Handles, PLACES, place};
use super::mistakes::{self, Origin, SavedOrigin};
use crate::attach;
use crate::board::application::Rule;
use crate::call::{Call, Reply};
use crate::model::opencl::Role;
use crate::table::Function;
use crate::thread::Thread;

// A kernel's state: the calls in flight that read its arguments, those that change them, and a flag.
const READER: u16 = 1;
const WRITER: u16 = 1 << 8;
const WAS_LAUNCHED: u16 = 1 << 15;
const READERS: u16 = WRITER - READER;
const WRITERS: u16 = WAS_LAUNCHED - WRITER;

static STATES: Handles = Handles::new();
static READS: [SavedOrigin; PLACES] = [const { SavedOrigin::new() }; _];
static WRITES: [SavedOrigin; PLACES] = [const { SavedOrigin::new() }; _];

/// A call in flight that is counted in a kernel's state.
pub struct Use {
    kernel: usize,
    one: u16,
    all: u16,
}

#[inline(always)]
pub fn before(call: &Call, thread: Thread) -> Option<Use> {
    use Function::{clSetKernelArg, clSetKernelArgSVMPointer, clSetKernelExecInfo};
    let launches = call.function.launches();
    let (one, all, origins) = match call.function {
        clSetKernelArg | clSetKernelArgSVMPointer | clSetKernelExecInfo => {
            (WRITER, WRITERS, &WRITES)
        }
        _ if launches => (READER, READERS, &READS),
        _ => return None,
    };
    let (kernel, flag) = (call.argument(Role::Kernel), if launches { WAS_LAUNCHED } else { 0 });
    let (read, write) = (READS[place(kernel)].load(), WRITES[place(kernel)].load());
    origins[place(kernel)].save(Origin::of(call, thread));
    // A count that is full stays too low, which convicts nobody.
    let add = |state: u16| if state & all == all { state } else { (state + one) | flag };
    let state = STATES.change(kernel, add);
    if launches && state.is_none_or(|state| state & WAS_LAUNCHED == 0) {
        note_first_launch(thread);
    }
    let other = match state? {
        state if state & WRITERS != 0 => Some((write, &WRITES)),
        state if state & READERS != 0 && !launches => Some((read, &READS)),
        _ => None,
    };
    // A driver may run a callback inside a launch, and the callback may set the next arguments.
    if let Some((earlier, origins)) = other.filter(|_| !thread.is_in_call()) {
        let others = [origins[place(kernel)].load(), earlier];
        let other =
            others.into_iter().find(|other| other.call != 0 && other.thread_id != thread.id);
        mistakes::report(Rule::KernelRace, call, thread, other);
    }
    Some(Use { kernel, one, all })
}

/// A driver may compile a kernel at its first launch, which can take as long as a build.
fn note_first_launch(thread: Thread) {
    attach::raise(&thread.board.has_launched_kernel);
    thread.slot.inspect(|slot| slot.cells.activity.launching.store(1, Relaxed));
}

#[inline(always)]
pub fn after(call: &Call, counted: Option<Use>, reply: Reply) {
    if let Some(Use { kernel, one, all }) = counted {
        STATES.change(kernel, |state| if state & all == 0 { state } else { state - one });
    } else if call.signature.result == Role::Kernel {
        STATES.set(reply.value, 0);
    } else if reply.status == 0 {
        call.for_each_kernel_made(|kernel| STATES.set(kernel, 0));
    }
}

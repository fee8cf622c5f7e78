//! An unmap of what is not mapped.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::handles::{Handles, PLACES, count_down, count_up, place};
use super::mistakes;
use crate::board::application::Rule;
use crate::call::{Call, Reply};
use crate::model::opencl::Role;
use crate::table::Function;
use crate::thread::Thread;

/// How many mappings each memory object has.
static COUNTS: Handles = Handles::new();
/// A bit for each pointer that a map has ever given, of any object with this place. Bits are only
/// added, so a pointer whose bit is clear was never mapped.
static POINTERS: [AtomicU64; PLACES] = [const { AtomicU64::new(0) }; _];

fn bit(pointer: usize) -> u64 {
    1 << (place(pointer) % 64)
}

#[inline(always)]
pub fn before(call: &Call, thread: Thread) {
    let mem = call.word(1);
    match call.function {
        Function::clEnqueueMapBuffer | Function::clEnqueueMapImage => {
            COUNTS.change(mem, count_up);
        }
        Function::clEnqueueUnmapMemObject => {
            let Some(count) = COUNTS.change(mem, count_down) else { return };
            if count == 0 || POINTERS[place(mem)].load(Relaxed) & bit(call.word(2)) == 0 {
                mistakes::report(Rule::UnmapOfUnmapped, call, thread, None);
            }
        }
        _ => {}
    }
}

#[inline(always)]
pub fn after(call: &Call, reply: Reply) {
    let mem = call.word(1);
    match call.function {
        // One that fails stays counted, since a blocking map can fail after it has mapped.
        Function::clEnqueueMapBuffer | Function::clEnqueueMapImage => {
            POINTERS[place(mem)].fetch_or(bit(reply.value), Relaxed);
        }
        Function::clEnqueueUnmapMemObject if reply.status != 0 => COUNTS.forget(mem),
        _ if call.signature.result == Role::Mem => COUNTS.set(reply.value, 0),
        _ => {}
    }
}

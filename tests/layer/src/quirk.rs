//! Faults that no scenario meets, for `explore` to find.

use crate::call::{self, Call, Next, Outcome};
use crate::fault;
use crate::rule::Rule;
use crate::table::driver;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const MEM_FLAGS: u32 = 0x1101;
const MEM_ALLOC_HOST_PTR: usize = 1 << 4;
const QUEUE_PROPERTIES: u32 = 0x1093;
const OUT_OF_ORDER: usize = 1 << 0;
const PROFILING: usize = 1 << 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    ThirdWait,
    FillOffset,
    RectangleRow,
    MapCorner,
    ShortSvmFill,
    MigrateCrash,
    FillHang,
    CopyRace,
}

/// Each with its name, and the calls that have it.
const ALL: [(Quirk, &str, &[&str]); 8] = [
    (Quirk::ThirdWait, "third-wait", &["clEnqueueWriteBuffer", "clEnqueueWriteBufferRect"]),
    (Quirk::FillOffset, "fill-offset", &["clEnqueueFillBuffer"]),
    (Quirk::RectangleRow, "rectangle-row", &["clEnqueueReadBufferRect"]),
    (Quirk::MapCorner, "map-corner", &["clEnqueueMapImage"]),
    (Quirk::ShortSvmFill, "short-svm-fill", &["clEnqueueSVMMemFill"]),
    (Quirk::MigrateCrash, "migrate-crash", &["clEnqueueMigrateMemObjects"]),
    (Quirk::FillHang, "fill-hang", &["clEnqueueFillImage"]),
    (
        Quirk::CopyRace,
        "copy-race",
        &["clEnqueueCopyBuffer", "clEnqueueCopyBufferRect", "clEnqueueCopyBufferToImage"],
    ),
];

impl Quirk {
    pub fn named(name: &str) -> Option<Self> {
        ALL.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn applies_to(self, call: &str) -> bool {
        ALL.iter().any(|row| row.0 == self && row.2.contains(&call))
    }

    pub fn show(self, rule: &Rule, call: Call, next: Next) -> Outcome {
        let fires = |is_met: bool| is_met && rule.fires(&call);
        match self {
            Self::ThirdWait if fires(call.arg("waits") > 2) => next(call.with("waits", 2)),
            Self::FillOffset if fires(call.arg("offset") > 0) => {
                let pattern = call.arg("pattern_size");
                next(call.with("offset", call.arg("offset") / 4 / pattern * pattern))
            }
            Self::RectangleRow if fires(origin(&call)[1] > 0) => {
                let first_row = [origin(&call)[0], 0, 0];
                next(call.with("origin", first_row.as_ptr() as usize))
            }
            Self::MapCorner if fires(origin(&call) != [0; 3]) => {
                next(call.with("origin", [0usize; 3].as_ptr() as usize))
            }
            Self::ShortSvmFill if fires(call.arg("size") > call.arg("pattern_size")) => {
                next(call.with("size", call.arg("size") - call.arg("pattern_size")))
            }
            Self::MigrateCrash if fires(queue_is(&call, PROFILING) && moves_pinned(&call)) => {
                fault::segv()
            }
            Self::FillHang if fires(queue_is(&call, OUT_OF_ORDER)) => fault::hang(),
            Self::CopyRace => {
                static SOURCE: AtomicUsize = AtomicUsize::new(0);
                if fires(SOURCE.swap(call.arg("from"), SeqCst) == call.arg("from")) {
                    fault::die("two copies hold one source");
                }
                let outcome = next(call);
                SOURCE.store(0, SeqCst);
                outcome
            }
            _ => next(call),
        }
    }
}

fn origin(call: &Call) -> &[usize] {
    // SAFETY: an origin has three numbers.
    unsafe { call::slice(call.arg("origin"), 3) }
}

fn queue_is(call: &Call, property: usize) -> bool {
    let queue = call.arg("queue");
    // SAFETY: the queue is the caller's.
    unsafe {
        call::query_word(driver::clGetCommandQueueInfo, queue, QUEUE_PROPERTIES) & property != 0
    }
}

fn moves_pinned(call: &Call) -> bool {
    // SAFETY: the objects are the caller's.
    let flags = |&mem| unsafe { call::query_word(driver::clGetMemObjectInfo, mem, MEM_FLAGS) };
    call.list("mems").iter().map(flags).any(|flags| flags & MEM_ALLOC_HOST_PTR != 0)
}

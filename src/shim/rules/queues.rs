//! Which queues run their commands in order.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::handles::Handles;
use crate::attach;
use crate::call::{Call, Reply};
use crate::table::Function;

const CL_QUEUE_PROPERTIES: usize = 0x1093;
const CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE: usize = 1;

static IN_ORDER: Handles = Handles::new();
static HAS_QUEUE: AtomicU32 = AtomicU32::new(0);
static MAY_OVERLAP: AtomicU32 = AtomicU32::new(0);

/// Whether the application has made a second queue, or one that is out of order.
#[inline(always)]
pub fn may_overlap() -> bool {
    MAY_OVERLAP.load(Relaxed) != 0
}

/// `None` if it is not known.
pub fn is_in_order(queue: usize) -> Option<bool> {
    IN_ORDER.get(queue).map(|is_in_order| is_in_order != 0)
}

#[inline(always)]
pub fn after(call: &Call, reply: Reply) {
    let properties = match call.function {
        Function::clSetCommandQueueProperty => return IN_ORDER.forget(call.word(0)),
        _ if reply.status != 0 => return,
        Function::clCreateCommandQueue => call.word(2),
        // SAFETY: the driver has accepted the list.
        Function::clCreateCommandQueueWithProperties => unsafe { properties_in(call.word(2) as _) },
        _ => return,
    };
    let is_in_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
    IN_ORDER.set(reply.value, is_in_order.into());
    if !attach::raise(&HAS_QUEUE) || !is_in_order {
        attach::raise(&MAY_OVERLAP);
    }
}

/// # Safety
/// `list` must be null, or pairs of a name and a value that end with 0.
unsafe fn properties_in(mut list: *const usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        while !list.is_null() && list.read() != 0 {
            if list.read() == CL_QUEUE_PROPERTIES {
                return list.add(1).read();
            }
            list = list.add(2);
        }
    }
    0
}

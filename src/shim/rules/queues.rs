//! Which queues run their commands in order.

use super::handles::Handles;
use crate::call::{Call, Reply};
use crate::table::Function;

const CL_QUEUE_PROPERTIES: usize = 0x1093;
const CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE: usize = 1;

static IN_ORDER: Handles = Handles::new();

/// `None` if it is not known.
pub fn is_in_order(queue: usize) -> Option<bool> {
    IN_ORDER.get(queue).map(|is_in_order| is_in_order != 0)
}

#[inline]
pub fn after(call: &Call, reply: Reply) {
    let properties = match call.function {
        Function::clSetCommandQueueProperty => return IN_ORDER.forget(call.word(0)),
        _ if reply.status != 0 => return,
        Function::clCreateCommandQueue => call.word(2),
        // SAFETY: the driver has accepted the list.
        Function::clCreateCommandQueueWithProperties => unsafe { properties_in(call.word(2) as _) },
        _ => return,
    };
    IN_ORDER.set(reply.value, (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0).into());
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

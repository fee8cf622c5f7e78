//! A driver that puts every sub-buffer in the wrong place.

use crate::call::{self, Call, Next, Outcome};
use crate::rule::Rule;
use crate::table::driver;

const MEM_BASE_ADDR_ALIGN: u32 = 0x1019;
const CONTEXT_DEVICES: u32 = 0x1081;
const MEM_CONTEXT: u32 = 0x1106;
const MEM_USE_HOST_PTR: usize = 1 << 3;

pub fn shift_origin(rule: &Rule, call: Call, next: Next) -> Outcome {
    if call.name() == "clCreateBuffer" {
        return create_with_room(call, next);
    }
    // SAFETY: a region is an origin and a size.
    let &[origin, size] = (unsafe { call::slice::<usize>(call.arg("region"), 2) }) else {
        return next(call);
    };
    if !rule.fires(&call) {
        return next(call);
    }
    // SAFETY: the parent is the caller's.
    let context =
        unsafe { call::query_word(driver::clGetMemObjectInfo, call.arg("mem"), MEM_CONTEXT) };
    let shifted = [origin + alignment(context), size];
    let outcome = next(call.with("region", shifted.as_ptr() as usize));
    if outcome.succeeded() { outcome } else { next(call) }
}

/// Without the room, the driver would refuse to shift a part that ends where its parent does.
fn create_with_room(call: Call, next: Next) -> Outcome {
    if call.arg("flags") & MEM_USE_HOST_PTR != 0 {
        return next(call);
    }
    let size = call.arg("size") + alignment(call.arg("context"));
    if call.arg("host") == 0 {
        return next(call.with("size", size));
    }
    // SAFETY: the caller's data has the buffer's size.
    let mut data = unsafe { call::slice::<u8>(call.arg("host"), call.arg("size")) }.to_vec();
    data.resize(size, 0);
    next(call.with("size", size).with("host", data.as_ptr() as usize))
}

/// In bytes, for the context's first device.
fn alignment(context: usize) -> usize {
    let (mut devices, mut bits) = ([0usize; 64], 0u32);
    // SAFETY: the context is the caller's, and each output is as large as stated.
    unsafe {
        let (capacity, out) = (size_of_val(&devices), devices.as_mut_ptr() as usize);
        driver::clGetContextInfo(context, CONTEXT_DEVICES, capacity, out, 0);
        driver::clGetDeviceInfo(devices[0], MEM_BASE_ADDR_ALIGN, 4, &raw mut bits as usize, 0);
    }
    bits as usize / 8
}

//! A driver that crashes at a launch once its live images cost too much.

use crate::call::{self, Call, Next, Outcome};
use crate::fault;
use crate::opencl::Role;
use crate::rule::Rule;
use crate::table::{self, driver};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const MEM_SIZE: u32 = 0x1102;

static CHARGED: AtomicUsize = AtomicUsize::new(0);

pub fn creates_image(call: &str) -> bool {
    table::is(call, |call| call.takes(Role::Format))
}

pub fn enforce(rule: &Rule, budget: usize, overhead: usize, call: Call, next: Next) -> Outcome {
    extern "C" fn refund(_image: usize, charge: usize) {
        CHARGED.fetch_sub(charge, Relaxed);
    }
    if !creates_image(call.name()) {
        if CHARGED.load(Relaxed) > budget && rule.fires(&call) {
            fault::segv();
        }
        return next(call);
    }
    let outcome = next(call);
    if let image @ 1.. = outcome.value {
        // SAFETY: the image was just created, and the callback has the type that OpenCL expects.
        unsafe {
            let charge = call::query_word(driver::clGetMemObjectInfo, image, MEM_SIZE) + overhead;
            CHARGED.fetch_add(charge, Relaxed);
            driver::clSetMemObjectDestructorCallback(image, refund as *const () as usize, charge);
        }
    }
    outcome
}

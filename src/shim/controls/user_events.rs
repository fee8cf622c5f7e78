//! Whether a wait may depend on something that the application has still to do.

use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::SeqCst;

use crate::call::{Call, Reply};
use crate::table::Function;

static UNSET: AtomicIsize = AtomicIsize::new(0);

pub fn is_any_unset() -> bool {
    UNSET.load(SeqCst) > 0
}

pub fn count(call: &Call, reply: Reply) {
    match (call.function, reply.status) {
        (Function::clCreateUserEvent, 0) => drop(UNSET.fetch_add(1, SeqCst)),
        (Function::clSetUserEventStatus, 0) => drop(UNSET.fetch_sub(1, SeqCst)),
        _ => {}
    }
}

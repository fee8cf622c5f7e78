//! A compiler that builds nothing, and says why.

use crate::call::{BUILD_PROGRAM_FAILURE, COMPILE_PROGRAM_FAILURE, Call, Next, Outcome};
use crate::rule::Rule;

pub const BUILDS: [&str; 2] = ["clBuildProgram", "clCompileProgram"];

const BUILD_STATUS: usize = 0x1181;
const BUILD_LOG: usize = 0x1183;
const BUILD_ERROR: i32 = -2;

pub fn fail(rule: &Rule, call: Call, next: Next) -> Outcome {
    match (call.name(), call.get("query")) {
        ("clBuildProgram", _) if rule.fires(&call) => Outcome::status(BUILD_PROGRAM_FAILURE),
        ("clCompileProgram", _) if rule.fires(&call) => Outcome::status(COMPILE_PROGRAM_FAILURE),
        (_, Some(BUILD_STATUS)) if rule.has_fired() => call.answer(&BUILD_ERROR.to_ne_bytes()),
        (_, Some(BUILD_LOG)) if rule.has_fired() => {
            call.answer(b"injected: this compiler builds nothing\0")
        }
        _ => next(call),
    }
}

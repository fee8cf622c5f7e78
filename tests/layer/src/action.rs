//! What a rule can do, and to which calls.

use crate::call::{Call, Next, Outcome};
use crate::device::{self, Disguise};
use crate::growth::{self, Leak};
use crate::limits::{self, Limit};
use crate::quirk::Quirk;
use crate::rule::Rule;
use crate::transfer::Damage;
use crate::{budget, compiler, count, fault, gl_sharing, lock, sub_buffer, transfer};
use std::time::Duration;

#[derive(Debug, PartialEq)]
pub enum Action {
    Segv,
    SegvInOwnThread,
    Abort,
    Exit,
    Error { code: i32 },
    Hang,
    HangAtExit,
    CrashAtExit,
    Stop,
    Sleep(Duration),
    Spin(Duration),
    Lock { scope: lock::Scope, stall: Duration },
    Slow { percent: u32 },
    Flood { bytes: usize },
    Leak(Leak),
    Backlog { bytes: usize, threads: usize, rest: Duration },
    Cache { bytes: usize, limit: usize },
    FailBuild,
    ShiftOrigin,
    Flip { offset: usize },
    Overrun { bytes: usize, before: bool },
    DropLowBits,
    FlipInput { offset: usize },
    Drop,
    Quirk(Quirk),
    Device(Disguise),
    Limit(Limit),
    Budget { bytes: usize, overhead: usize },
    GlSharing { lock_up: Option<usize> },
    Count,
}

impl Action {
    pub fn applies_to(&self, call: &str) -> bool {
        match self {
            Self::Flip { .. } | Self::Overrun { .. } => transfer::READS.contains(&call),
            Self::DropLowBits => {
                transfer::READS.contains(&call) || transfer::WRITES.contains(&call)
            }
            Self::FailBuild => compiler::BUILDS.contains(&call),
            Self::ShiftOrigin => call == "clCreateSubBuffer",
            Self::FlipInput { .. } | Self::Lock { .. } => transfer::WRITES.contains(&call),
            Self::Drop => transfer::can_drop(call),
            Self::Quirk(quirk) => quirk.applies_to(call),
            Self::Device(disguise) => disguise.applies_to(call),
            Self::Limit(limit) => limit.applies_to(call),
            Self::Budget { .. } => transfer::LAUNCHES.contains(&call),
            Self::GlSharing { .. } => gl_sharing::applies_to(call),
            _ => true,
        }
    }

    /// The calls that it must see to do its work, though it never fires on them.
    pub fn relies_on(&self, call: &str) -> bool {
        match self {
            Self::Budget { .. } => budget::creates_image(call),
            Self::FailBuild => call == "clGetProgramBuildInfo",
            Self::ShiftOrigin => call == "clCreateBuffer",
            _ => false,
        }
    }

    /// Its place in a chain: `count` sees what the application sees, and `gl-sharing` is part of the
    /// driver, so that the other rules can disturb it.
    pub fn depth(&self) -> u8 {
        match self {
            Self::Count => 0,
            Self::GlSharing { .. } => 2,
            _ => 1,
        }
    }
}

pub fn apply(rule: &'static Rule, call: Call, next: Next) -> Outcome {
    match &rule.action {
        Action::Count => return count::track(call, next),
        Action::GlSharing { lock_up } => return gl_sharing::supply(rule, *lock_up, call, next),
        Action::Device(disguise) => return device::disguise(rule, disguise, call, next),
        Action::Limit(limit) => return limits::enforce(rule, limit, call, next),
        Action::Budget { bytes, overhead } => {
            return budget::enforce(rule, *bytes, *overhead, call, next);
        }
        Action::Quirk(quirk) => return quirk.show(rule, call, next),
        Action::FailBuild => return compiler::fail(rule, call, next),
        Action::ShiftOrigin => return sub_buffer::shift_origin(rule, call, next),
        Action::HangAtExit | Action::CrashAtExit => {
            if rule.is_due(&call) {
                let end = if rule.action == Action::HangAtExit { fault::hang } else { fault::segv };
                fault::fail_at_exit(&rule.name, call.name(), end);
            }
        }
        // The actions above decide for themselves when they fire.
        _ if !rule.fires(&call) => {}
        Action::Segv => fault::segv(),
        Action::SegvInOwnThread => fault::segv_in_own_thread(),
        Action::Abort => fault::die(&format!("injected abort in {}", call.name())),
        Action::Exit => std::process::exit(0),
        Action::Error { code } => return Outcome::status(*code),
        Action::Hang => fault::hang(),
        Action::Stop => fault::stop(),
        Action::Sleep(stall) => std::thread::sleep(*stall),
        &Action::Lock { scope, stall } => lock::stall(scope, stall, &call),
        Action::Spin(stall) => {
            let began = std::time::Instant::now();
            while began.elapsed() < *stall {}
        }
        Action::Slow { percent } => return fault::stretch(rule, *percent, call, next),
        Action::Flood { bytes } => fault::flood(*bytes),
        Action::Leak(leak) => leak.happen(),
        Action::Backlog { bytes, threads, rest } => growth::add_to_backlog(*bytes, *threads, *rest),
        Action::Cache { bytes, limit } => growth::add_to_cache(*bytes, *limit),
        &Action::Flip { offset } => return transfer::damage(Damage::Bit { offset }, call, next),
        &Action::FlipInput { offset } => {
            return transfer::damage(Damage::Mantissa { offset }, call, next);
        }
        &Action::Overrun { bytes, before } => {
            return transfer::damage(Damage::Outside { bytes, before }, call, next);
        }
        Action::DropLowBits => return transfer::damage(Damage::LowBits, call, next),
        Action::Drop => return call.complete_with_marker(),
    }
    next(call)
}

//! What a rule can do, and to which calls.

use crate::call::{Call, Next, Outcome};
use crate::device::{self, Disguise};
use crate::fault::{self, Leak};
use crate::rule::Rule;
use crate::{budget, count, gl_sharing, transfer};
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
    Sleep(Duration),
    Slow { percent: u32 },
    Flood { bytes: usize },
    Leak(Leak),
    Flip { offset: usize },
    FlipInput { offset: usize },
    Drop,
    Device(Disguise),
    Budget { bytes: usize, overhead: usize },
    GlSharing { lock_up: Option<usize> },
    Count,
}

impl Action {
    pub fn applies_to(&self, call: &str) -> bool {
        match self {
            Self::Flip { .. } => transfer::READS.contains(&call),
            Self::FlipInput { .. } => transfer::WRITES.contains(&call),
            Self::Drop => transfer::can_drop(call),
            Self::Device(disguise) => disguise.applies_to(call),
            Self::Budget { .. } => transfer::LAUNCHES.contains(&call),
            Self::GlSharing { .. } => gl_sharing::applies_to(call),
            _ => true,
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
        Action::Budget { bytes, overhead } => {
            return budget::enforce(rule, *bytes, *overhead, call, next);
        }
        Action::HangAtExit => {
            if rule.is_due(&call) {
                fault::hang_at_exit(rule, call.name());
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
        Action::Sleep(stall) => std::thread::sleep(*stall),
        Action::Slow { percent } => return fault::stretch(rule, *percent, call, next),
        Action::Flood { bytes } => fault::flood(*bytes),
        Action::Leak(leak) => leak.happen(),
        Action::Flip { offset } => return transfer::flip_output(*offset, call, next),
        Action::FlipInput { offset } => return transfer::flip_input(*offset, call, next),
        Action::Drop => return call.complete_with_marker(),
    }
    next(call)
}

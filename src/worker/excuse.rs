//! Skips a trial in which the driver blocks, where the specification lets it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::death;
use super::window::POLL;
use crate::board::{Board, Call};
use crate::cl;
use crate::model::Settings;

/// Waiting out the whole timeout would prove nothing more.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// From now on, only a crash is the driver's fault. This acts before the supervisor's timeouts.
pub fn all_but_crashes(board: &'static Board, settings: &Settings) -> cl::Result<()> {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    if HAS_BEGUN.swap(true, Relaxed) {
        return Ok(());
    }
    let (limit, build_limit) = (LONGEST_WAIT.min(settings.timeout / 2), settings.build_timeout / 2);
    cl::count_only_crashes();
    let watch = move || {
        let call = blocked_call(board, limit, build_limit);
        let _ = cl::skip(format!("{call} did not return; only a crash counts here"));
        death::leave_now()
    };
    let spawned = std::thread::Builder::new().spawn(watch);
    spawned
        .map(drop)
        .map_err(|error| cl::abort_by_system(format!("the OS refused a thread: {error}")))
}

/// Waits until a thread has been in one call for `limit`. Counting naps leaves out a suspension.
fn blocked_call(board: &Board, limit: Duration, build_limit: Duration) -> Call {
    let mut watched: Vec<_> = board.slots().map(|slot| (slot, 0, Duration::ZERO)).collect();
    loop {
        std::thread::sleep(POLL);
        for (slot, progress, waited) in &mut watched {
            let moved = std::mem::replace(progress, slot.progress()) != *progress;
            let limit = if slot.is_patient() { build_limit } else { limit };
            match slot.call().filter(|_| !moved) {
                Some(call) if *waited >= limit => return call,
                Some(_) => *waited += POLL,
                None => *waited = Duration::ZERO,
            }
        }
    }
}

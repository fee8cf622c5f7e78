//! Event callbacks that count themselves.

use std::ffi::c_void;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::Thread;
use std::time::Duration;

use opencl3::event::CL_COMPLETE;
use opencl3::types::cl_event;

use super::{Event, Gate, Result, current_slot, has_fault, wrong_after};
use crate::board::Call;

const NAP: Duration = Duration::from_millis(10);

/// The callbacks of all threads. While it grows, a missing one may be only in a backlog.
static ALL_DELIVERED: AtomicU64 = AtomicU64::new(0);

/// The callbacks' `user_data`. It is never freed, so one that comes late or twice does no harm.
struct Inbox {
    delivered: AtomicU64,
    owner: Thread,
}

/// One thread's callbacks of one kind.
pub struct Callbacks {
    kind: &'static str,
    inbox: &'static Inbox,
    set: u64,
    timeout: Duration,
}

impl Callbacks {
    /// `kind` completes "a callback ...". One is lost when none at all has come for `timeout`.
    pub fn new(kind: &'static str, timeout: Duration) -> Self {
        let inbox = Inbox { delivered: AtomicU64::new(0), owner: std::thread::current() };
        Self { kind, inbox: Box::leak(Box::new(inbox)), set: 0, timeout }
    }

    pub fn set_on(&mut self, event: &Event) -> Result<()> {
        self.register(event, count)
    }

    /// Opens `gate`, whose only reference its own callback then releases.
    pub fn open_and_release(&mut self, gate: Gate) -> Result<()> {
        self.register(gate.event(), release_and_count)?;
        // If opening fails there is a fault, after which nothing is released.
        gate.open().map(std::mem::forget)
    }

    fn register(
        &mut self,
        event: &Event,
        callback: unsafe extern "C" fn(cl_event, i32, *mut c_void),
    ) -> Result<()> {
        self.set += 1;
        let inbox = std::ptr::from_ref(self.inbox).cast_mut().cast();
        // SAFETY: the event is alive, and both callbacks expect an inbox.
        unsafe { call!(clSetEventCallback(event.raw(), CL_COMPLETE, Some(callback), inbox)) }
    }

    /// Waits until every callback set so far has run, and checks that none ran twice.
    pub fn wait(&self) -> Result<()> {
        let wrong = |what| {
            wrong_after(Call::clSetEventCallback, format!("a callback {} {what}", self.kind))
        };
        // Naps are counted instead of time, so that a suspension does not lose a callback.
        let (mut quiet, mut seen) = (Duration::ZERO, 0);
        loop {
            let delivered = self.inbox.delivered.load(Acquire);
            if delivered > self.set {
                return Err(wrong("ran twice"));
            } else if delivered == self.set || has_fault() {
                return Ok(());
            } else if quiet > self.timeout {
                return Err(wrong("never ran"));
            }
            std::thread::park_timeout(NAP);
            let all = ALL_DELIVERED.load(Relaxed);
            quiet = if all == seen { quiet + NAP } else { Duration::ZERO };
            seen = all;
            current_slot().inspect(|slot| slot.beat());
        }
    }
}

/// # Safety
/// `inbox` must point at an [`Inbox`].
unsafe extern "C" fn count(_: cl_event, status: i32, inbox: *mut c_void) {
    if status != CL_COMPLETE {
        let message = format!("a callback for CL_COMPLETE was given the status {status}");
        let _ = wrong_after(Call::clSetEventCallback, message);
    }
    // SAFETY: the caller's promise.
    let inbox = unsafe { &*inbox.cast::<Inbox>() };
    ALL_DELIVERED.fetch_add(1, Relaxed);
    inbox.delivered.fetch_add(1, Release);
    inbox.owner.unpark();
}

/// # Safety
/// As for [`count`], and the callback must own a reference to `event`.
unsafe extern "C" fn release_and_count(event: cl_event, status: i32, inbox: *mut c_void) {
    drop(Event::own(event));
    // SAFETY: the caller's promise.
    unsafe { count(event, status, inbox) }
}

//! Faults of the process as a whole: crashes, hangs, delays and noise.

use crate::call::{Call, Next, Outcome};
use crate::opencl::Kind;
use crate::rule::{MAX_RULES, Rule};
use std::cell::Cell;
use std::io::{Write, stderr, stdout};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{hint, thread};

pub fn die(message: &str) -> ! {
    let _ = stderr().write_all(format!("clstress-test-layer: {message}\n").as_bytes());
    std::process::abort()
}

/// A real fault, because PoCL's handlers let a process survive a signal that is merely sent.
pub fn segv() -> ! {
    // SAFETY: the first page is never mapped, so the write traps and changes nothing.
    unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(0) };
    die("a write to the first page did not fault")
}

/// The caller stays inside its call, so that the crash always has that call in flight.
pub fn segv_in_own_thread() -> ! {
    thread::spawn(|| segv());
    hang()
}

pub fn hang() -> ! {
    loop {
        thread::sleep(Duration::from_secs(3600));
    }
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the layer stays loaded, so the handler is there at exit.
    if unsafe { libc::atexit(handler) } != 0 {
        die("cannot register an exit handler");
    }
}

/// It is logged only when the exit comes, which a process can avoid with `_exit`.
pub fn fail_at_exit(action: &'static str, cause: &'static str, end: fn() -> !) {
    type Failure = (&'static str, &'static str, fn() -> !);
    static FAILURE: OnceLock<Failure> = OnceLock::new();
    extern "C" fn handler() {
        let (action, cause, end) = FAILURE.wait();
        crate::log::fired(action, cause);
        end()
    }
    FAILURE.get_or_init(|| {
        at_exit(handler);
        (action, cause, end)
    });
}

/// The call goes on if someone continues the process.
pub fn stop() {
    // SAFETY: sending a signal touches no memory.
    unsafe { libc::raise(libc::SIGSTOP) };
}

/// Spins for a share of the time since this rule last let the thread go. An enqueue spins first,
/// because a delay after it would hide behind the device's work.
pub fn stretch(rule: &Rule, percent: u32, call: Call, next: Next) -> Outcome {
    thread_local! {
        static LET_GO: [Cell<Option<Instant>>; MAX_RULES] = const { [const { Cell::new(None) }; MAX_RULES] };
    }
    let since = LET_GO.with(|times| times[rule.index].get()).unwrap_or_else(Instant::now);
    let outcome = (call.signature.kind != Kind::Enqueues).then(|| next(call));
    let mut now = Instant::now();
    let until = now + (now - since) * percent / 100;
    while now < until {
        hint::spin_loop();
        now = Instant::now();
    }
    LET_GO.with(|times| times[rule.index].set(Some(now)));
    outcome.unwrap_or_else(|| next(call))
}

pub fn flood(bytes: usize) {
    let line = b"clstress-test-layer: a driver with a great deal to say\n";
    let noise: Vec<u8> = line.iter().copied().cycle().take(bytes).collect();
    // Like a driver's printf, it does not care whether anyone listens.
    let _ = stdout().write_all(&noise).and_then(|()| stdout().flush());
    let _ = stderr().write_all(&noise);
}

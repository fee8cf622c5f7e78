//! Faults of the process as a whole: crashes, hangs, delays, noise and leaks.

use crate::call::{Call, Next, Outcome};
use crate::rule::{MAX_RULES, Rule};
use std::cell::Cell;
use std::io::{Write, stderr, stdout};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{hint, mem, thread};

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

/// The rule counts as fired only when the exit comes, which a process can avoid with `_exit`.
pub fn hang_at_exit(rule: &'static Rule, call: &'static str) {
    static CAUSE: OnceLock<(&Rule, &str)> = OnceLock::new();
    extern "C" fn handler() {
        let (rule, call) = CAUSE.wait();
        rule.announce(call);
        hang()
    }
    CAUSE.get_or_init(|| {
        at_exit(handler);
        (rule, call)
    });
}

/// Spins for a share of the time since this rule last let the thread go. An enqueue spins first,
/// because a delay after it would hide behind the device's work.
pub fn stretch(rule: &Rule, percent: u32, call: Call, next: Next) -> Outcome {
    thread_local! {
        static LET_GO: [Cell<Option<Instant>>; MAX_RULES] = const { [const { Cell::new(None) }; MAX_RULES] };
    }
    let since = LET_GO.with(|times| times[rule.index].get()).unwrap_or_else(Instant::now);
    let outcome = (!call.name().starts_with("clEnqueue")).then(|| next(call));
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

/// What each matching call loses.
#[derive(Debug, Default, PartialEq)]
pub struct Leak {
    pub bytes: usize,
    pub fds: usize,
    pub threads: usize,
}

impl Leak {
    pub fn happen(&self) {
        hint::black_box(vec![0xa5u8; self.bytes].leak());
        // A leak that reaches the system's limit stops growing; what fails next is the application's.
        for _ in 0..self.fds {
            mem::forget(std::fs::File::open("/dev/null"));
        }
        for _ in 0..self.threads {
            let _ = thread::Builder::new().stack_size(64 << 10).spawn(|| hang());
        }
    }
}

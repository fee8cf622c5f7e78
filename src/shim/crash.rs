//! Notes which thread crashed and where, and then lets the crash take its course.

use std::ffi::c_int;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use crate::board::application::ApplicationCells;
use crate::sys::{self, SigAction};
use crate::thread::Thread;
use crate::{attach, place};

const SIGABRT: c_int = 6;
/// With SIGILL, SIGTRAP, SIGBUS, SIGFPE and SIGSEGV.
const FATAL: [c_int; 6] = [SIGABRT, 4, 5, 7, 8, 11];

/// SIGILL, SIGBUS, SIGFPE and SIGSEGV, after which the same instruction runs again.
const FAULTS: [c_int; 4] = [4, 7, 8, 11];

/// A place in the application's own code.
static FIRST_CALLER: AtomicUsize = AtomicUsize::new(0);

/// Acts at a process's first call, before a driver can install handlers that end by calling ours.
#[inline(always)]
pub fn watch(board: &ApplicationCells, caller: usize) {
    static IS_WATCHING: AtomicU32 = AtomicU32::new(0);
    if attach::raise(&IS_WATCHING) {
        FIRST_CALLER.store(caller, Relaxed);
        install(board);
    }
}

/// A signal that the application handles is left to it: a virtual machine recovers from SIGSEGV.
#[cold]
fn install(board: &ApplicationCells) {
    if board.options.hold_for_debugger.load(Relaxed) != 0 {
        // SAFETY: this only sets a flag of the process.
        unsafe { sys::prctl(sys::PR_SET_PTRACER, usize::MAX) };
    }
    FATAL.into_iter().filter(|&signal| handler_of(signal) == sys::SIG_DFL).for_each(handle);
}

pub fn sees_aborts() -> bool {
    handler_of(SIGABRT) == on_fatal_signal as *const () as usize
}

/// LLVM's handler, which many drivers bring, passes a fault on to ours but not an abort.
pub fn take_aborts_back() {
    handle(SIGABRT);
}

fn handler_of(signal: c_int) -> usize {
    let mut current = SigAction::default();
    // SAFETY: this only reads the action.
    unsafe { sys::sigaction(signal, None, Some(&mut current)) };
    current.handler
}

fn handle(signal: c_int) {
    let handler = on_fatal_signal as *const () as usize;
    let ours = SigAction { handler, flags: sys::SA_SIGINFO_ONSTACK, ..SigAction::default() };
    // SAFETY: the handler has the signature that `SA_SIGINFO` asks for.
    unsafe { sys::sigaction(signal, Some(&ours), None) };
}

extern "C" fn on_fatal_signal(signal: c_int, _: usize, context: *const usize) {
    if let Some(ApplicationCells { crash, options, .. }) = attach::board() {
        if crash.process_id.compare_exchange(0, std::process::id(), Relaxed, Relaxed).is_ok() {
            let slot = Thread::known().and_then(|thread| thread.slot);
            crash.thread_id.store(sys::thread_id(), Relaxed);
            crash.slot.store(slot.map_or(0, |slot| slot.index as u32 + 1), Relaxed);
            crash.signal.store(signal as u32, Release);
        }
        // SAFETY: it is the handler's third argument.
        let address = (!context.is_null()).then(|| unsafe { sys::interrupted_address(context) });
        // Newer LLVM's handler sends a fault again itself. Once that handler has returned, the
        // instruction faults anew, and shows its place.
        if FAULTS.contains(&signal) && address.is_some_and(sys::is_in_syscall) {
            return;
        }
        if crash.thread_id.load(Relaxed) == sys::thread_id() {
            // Should this deadlock, the worker ends the process soon.
            if let Some(address) = address {
                place::store(&crash.place, address);
                let is_in_program = place::is_in_program(address, FIRST_CALLER.load(Relaxed));
                crash.is_in_program.store(is_in_program.into(), Relaxed);
            }
            crash.has_place.store(1, Release);
        }
        // A second thread that crashes must not end the process before the first has written.
        while options.hold_for_debugger.load(Relaxed) != 0 || crash.has_place.load(Relaxed) == 0 {
            sys::sleep(1);
        }
    }
    // SAFETY: this restores the default action.
    unsafe { sys::sigaction(signal, Some(&SigAction::default()), None) };
    sys::raise(signal);
}

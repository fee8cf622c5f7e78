//! Signal handlers that note which thread crashed, and then let the crash take its course.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

/// Without SIGFPE, which CPU drivers handle as a matter of course.
const FATAL: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT, libc::SIGTRAP];

/// The handlers that ours replaced, each taken when it is put back.
static REPLACED: [AtomicPtr<libc::sigaction>; FATAL.len()] =
    [const { AtomicPtr::new(null_mut()) }; FATAL.len()];
static HOLD: AtomicBool = AtomicBool::new(false);

/// Ends the process without the driver's exit handlers, which could hang or hide the first fault.
pub fn leave_now() -> ! {
    // SAFETY: `_exit` may be called at any time.
    unsafe { libc::_exit(crate::model::EXIT_AFTER_FAULT) }
}

/// Linux has a signal for this, which the supervisor asks for. Elsewhere a thread must look.
pub fn die_with_supervisor() -> std::io::Result<()> {
    if cfg!(target_os = "linux") {
        return Ok(());
    }
    let parent = std::os::unix::process::parent_id;
    let supervisor = parent();
    let watch = move || {
        // An orphan's parent is process 1.
        while parent() == supervisor && supervisor != 1 {
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        // SAFETY: this ends the worker's own process group, with all that the driver started.
        unsafe { libc::killpg(std::process::id() as libc::pid_t, libc::SIGKILL) };
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

/// With `hold`, a crash stops the process where it is, and any debugger may attach to it.
pub fn watch_for_crashes(hold: bool) {
    HOLD.store(hold, Relaxed);
    // SAFETY: `note_use` may run at any time. Some drivers answer a refusal with `exit`.
    unsafe { libc::atexit(super::note_use) };
    #[cfg(target_os = "linux")]
    if hold {
        // SAFETY: this only sets a flag of the process.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY) };
    }
    for (signal, replaced) in FATAL.into_iter().zip(&REPLACED) {
        // SAFETY: a zeroed `sigaction` is valid, and the handler has the `SA_SIGINFO` signature.
        unsafe {
            let (mut ours, mut theirs): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            ours.sa_sigaction = on_fatal_signal as *const () as usize;
            ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &raw const ours, &raw mut theirs);
            if theirs.sa_sigaction != ours.sa_sigaction {
                replaced.store(Box::into_raw(Box::new(theirs)), Relaxed);
            }
        }
    }
}

/// Steps aside instead of calling the replaced handler: LLVM's puts ours back, which would loop.
extern "C" fn on_fatal_signal(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    super::note_dying_thread();
    let index = FATAL.iter().position(|&fatal| fatal == signal).unwrap_or_default();
    // SAFETY: these calls are allowed in a signal handler. `replaced` is null or a leaked box,
    // and the kernel passes a valid `info`.
    unsafe {
        if HOLD.swap(false, Relaxed) {
            libc::raise(libc::SIGSTOP);
        }
        let replaced = REPLACED[index].swap(null_mut(), Relaxed);
        if replaced.is_null() {
            libc::signal(signal, libc::SIG_DFL);
        } else {
            libc::sigaction(signal, replaced, null_mut());
        }
        // A faulting instruction runs again by itself; anything else must be sent again.
        if (*info).si_code <= 0 || signal == libc::SIGTRAP {
            libc::raise(signal);
        }
    }
}

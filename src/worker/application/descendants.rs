//! The processes that an application starts. Its orphans become this process's children.
#![allow(unsafe_code)]

use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::{Process, all_processes};

/// Collects the children that have ended. Gives whether any child is left.
fn collect(mut on_end: impl FnMut(u32, i32)) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: it writes only `status`. nix's wrapper refuses a real-time signal.
        match unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::__WALL) } {
            0 => return true,
            ..0 => return false,
            child => on_end(child as u32, status),
        }
    }
}

/// Collects all children that have ended, and gives the wait status of `program` if it is one.
pub fn reap(program: u32) -> Option<i32> {
    let mut found = None;
    collect(|child, status| found = found.or((child == program).then_some(status)));
    found
}

/// A process whose main thread has ended shows as a zombie while its other threads run.
pub fn is_alive(process: u32) -> bool {
    let stat = Process::new(process as i32).and_then(|process| process.stat());
    stat.is_ok_and(|stat| stat.state != 'Z' || stat.num_threads > 1)
}

/// Kills every descendant, and gives how many there were. It kills only children, whose ids stay
/// theirs until they are collected here; their own children then become ours.
pub fn end_all() -> u32 {
    let (own_id, mut ended) = (std::process::id() as i32, 0);
    while collect(|_, _| ended += 1) {
        for process in all_processes().into_iter().flatten().flatten() {
            if process.stat().is_ok_and(|stat| stat.ppid == own_id) {
                let _ = kill(Pid::from_raw(process.pid), Signal::SIGKILL);
            }
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    ended
}

//! Process groups, signals and `/proc`.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use nix::sys::signal::{SigHandler, Signal, kill, killpg, raise, signal};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;

use super::facts::{CpuTimes, Death, State};
use crate::model::limits::MAX_PROCESSES;

/// The groups that follow our stop and continue, of all trials under way; 0 marks a free place.
/// A signal handler reads it, and so it neither grows nor locks.
static FOLLOWERS: [AtomicI32; 2 * MAX_PROCESSES] = [const { AtomicI32::new(0) }; _];

/// Writes `new` over one `old`.
fn replace_follower(old: i32, new: i32) {
    FOLLOWERS.iter().any(|place| place.compare_exchange(old, new, Relaxed, Relaxed).is_ok());
}

/// A process group. Dropping it kills all its members.
pub struct Group {
    leader: Pid,
    /// At SIGTERM the leader kills its descendants, including those that have left the group.
    leader_ends_all: bool,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let parent = Pid::this();
        // SAFETY: the closure makes only system calls, which are safe between fork and exec.
        unsafe {
            command.process_group(0).pre_exec(move || {
                // Dumping the core of a large worker takes long enough to look like a hang.
                setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
                #[cfg(target_os = "linux")]
                nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
                if Pid::parent() == parent { Ok(()) } else { Err(io::ErrorKind::Other.into()) }
            });
        }
        let child = command.spawn()?;
        // Where this works, the OOM killer takes the worker before any of the user's programs.
        let _ = std::fs::write(format!("/proc/{}/oom_score_adj", child.id()), "1000");
        let group = Self::of(child.id());
        Ok((child, group))
    }

    /// `leader` is a worker that has not been reaped.
    pub fn of(leader: u32) -> Self {
        replace_follower(0, leader as i32);
        Self { leader: Pid::from_raw(leader as i32), leader_ends_all: false }
    }

    /// Of all its threads, to a tenth of this process's share of a CPU, or as low as it goes.
    pub fn lower_priority(&self) {
        // SAFETY: neither takes a pointer.
        unsafe {
            let nice = libc::getpriority(libc::PRIO_PROCESS, 0) + 10;
            libc::setpriority(libc::PRIO_PGRP, self.leader.as_raw() as libc::id_t, nice);
        }
    }

    pub fn leave_ending_to_leader(&mut self) {
        self.leader_ends_all = true;
    }

    pub fn resume(&self) {
        let _ = killpg(self.leader, Signal::SIGCONT);
    }

    pub fn kill(&self) {
        // These fail only when nobody is left.
        if self.leader_ends_all && state_of(self.leader.as_raw() as u32) != State::Exited {
            let _ = [Signal::SIGTERM, Signal::SIGCONT].map(|signal| kill(self.leader, signal));
        } else {
            let _ = killpg(self.leader, Signal::SIGKILL);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        replace_follower(self.leader.as_raw(), 0);
    }
}

/// Looks without reaping, so that the process's id stays ours.
pub fn state(child: &mut Child) -> State {
    state_of(child.id())
}

fn state_of(child: u32) -> State {
    let options = libc::WEXITED | libc::WSTOPPED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: a zeroed `siginfo_t` is valid, and `waitid` writes nothing else.
    let (failed, info) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        (libc::waitid(libc::P_PID, child, &raw mut info, options) != 0, info)
    };
    match info.si_code {
        _ if failed => State::Exited,
        libc::CLD_EXITED | libc::CLD_KILLED | libc::CLD_DUMPED => State::Exited,
        libc::CLD_STOPPED => State::Stopped,
        _ => State::Running,
    }
}

/// Of a status that an application's worker got from `wait`.
pub fn death_of_wait_status(status: u32) -> Death {
    death(ExitStatus::from_raw(status as i32))
}

pub fn death(status: ExitStatus) -> Death {
    use Signal::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
    let Some(number) = status.signal() else { return Death::Exit(status.code().unwrap_or(0)) };
    match Signal::try_from(number) {
        Ok(sent @ (SIGKILL | SIGTERM | SIGINT | SIGHUP | SIGQUIT | SIGXCPU | SIGXFSZ)) => {
            Death::Outside(sent.to_string())
        }
        Ok(raised) => Death::Fault(raised.to_string()),
        Err(_) => Death::Fault(format!("signal {number}")),
    }
}

/// Runs `install`, which catches SIGHUP too, without undoing `nohup`; and sets up job control.
pub fn around_handler_setup<T>(install: impl FnOnce() -> T) -> T {
    // SAFETY: the handlers make only calls that are allowed in a signal handler.
    let set = |which, handler| unsafe { signal(which, handler) }.ok();
    let hang_up = set(Signal::SIGHUP, SigHandler::SigIgn);
    let installed = install();
    if matches!(hang_up, Some(SigHandler::SigIgn)) {
        set(Signal::SIGHUP, SigHandler::SigIgn);
    }
    set(Signal::SIGTSTP, SigHandler::Handler(stop_together));
    // If whoever started us ignored SIGCHLD, a worker's exit status would be thrown away.
    set(Signal::SIGCHLD, SigHandler::SigDfl);
    // Passing `ulimit -f` is then an error of the write. Unlike `SigIgn`, workers do not inherit it.
    set(Signal::SIGXFSZ, SigHandler::Handler(do_nothing));
    installed
}

extern "C" fn do_nothing(_: c_int) {}

extern "C" fn stop_together(_: c_int) {
    let tell = |what| {
        for group in FOLLOWERS.iter().map(|place| place.load(Relaxed)).filter(|&id| id != 0) {
            let _ = killpg(Pid::from_raw(group), what);
        }
    };
    tell(Signal::SIGSTOP);
    let _ = raise(Signal::SIGSTOP);
    tell(Signal::SIGCONT);
}

pub fn this_program() -> io::Result<PathBuf> {
    // After an upgrade or a rebuild, only `/proc` still has the program that is running.
    std::env::current_exe().map(|path| if path.exists() { path } else { "/proc/self/exe".into() })
}

/// A file with no name. In memory where possible, so that a full disk cannot crash a worker.
pub fn board_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    {
        use nix::sys::memfd::{MFdFlags, memfd_create};
        if let Ok(file) = memfd_create("clstress-board", MFdFlags::MFD_CLOEXEC) {
            return Ok(file.into());
        }
    }
    tempfile::tempfile()
}

/// Differs after every restart of the machine.
#[cfg(not(target_os = "macos"))]
pub fn boot_id() -> Option<String> {
    Some(std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().into())
}

#[cfg(target_os = "macos")]
pub fn boot_id() -> Option<String> {
    let (name, mut id) = (c"kern.bootsessionuuid".as_ptr(), [0u8; 64]);
    let (mut room, place) = (id.len(), id.as_mut_ptr().cast());
    // SAFETY: the name ends in NUL, and `room` is the size of `id`.
    let code = unsafe { libc::sysctlbyname(name, place, &raw mut room, std::ptr::null_mut(), 0) };
    let id = std::ffi::CStr::from_bytes_until_nul(&id).ok()?;
    (code == 0).then(|| id.to_string_lossy().into_owned())
}

/// Whether no thread in these process groups is running, ready to run or waiting for a disk.
#[cfg(target_os = "linux")]
pub fn are_idle(groups: impl Iterator<Item = u32>) -> bool {
    let groups: Vec<i32> = groups.map(|id| id as i32).collect();
    let Ok(all) = procfs::process::all_processes() else { return false };
    let members =
        all.flatten().filter(|it| it.stat().is_ok_and(|stat| groups.contains(&stat.pgrp)));
    let threads = members.flat_map(|member| member.tasks().into_iter().flatten().flatten());
    let states: Vec<char> = threads.filter_map(|thread| Some(thread.stat().ok()?.state)).collect();
    !states.is_empty() && !states.iter().any(|state| matches!(state, 'R' | 'D'))
}

/// macOS compiles in a service of its own.
#[cfg(not(target_os = "linux"))]
pub fn are_idle(_groups: impl Iterator<Item = u32>) -> bool {
    false
}

/// Over the CPUs that we may run on: what happens on a batch node's others disturbs nothing.
pub fn cpu_times() -> Option<CpuTimes> {
    let stat = std::fs::read_to_string("/proc/stat").ok()?;
    let idle = idle_times(&stat, &super::limits::allowed_cpus()?);
    let used = |who| {
        let usage = getrusage(who).ok()?;
        let micros = (usage.user_time() + usage.system_time()).num_microseconds();
        Some(Duration::from_micros(micros as u64))
    };
    let ours = used(UsageWho::RUSAGE_SELF)? + used(UsageWho::RUSAGE_CHILDREN)?;
    let (cpus, idle) = (idle.len(), idle.into_iter().sum::<Duration>());
    // A sandbox may report nothing but zeros.
    (!idle.is_zero()).then_some(CpuTimes { cpus, idle, ours })
}

/// The idle and I/O wait time of each of these CPUs. `procfs` drops the CPUs' numbers.
fn idle_times(stat: &str, ranges: &[(u32, u32)]) -> Vec<Duration> {
    let idle = |line: &str| {
        let (cpu, times) = line.strip_prefix("cpu")?.split_once(' ')?;
        let cpu: u32 = cpu.parse().ok()?;
        ranges.iter().find(|&&(first, last)| (first..=last).contains(&cpu))?;
        let hundredths = times.split(' ').skip(3).take(2).map(|time| time.parse::<u64>().ok());
        Some(Duration::from_millis(10 * hundredths.sum::<Option<u64>>()?))
    };
    stat.lines().filter_map(idle).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_cpus_are_counted() {
        let stat =
            "cpu  9 9 9 900 9\ncpu0 1 0 1 100 1 0\ncpu2 1 0 1 200 2 0\ncpu3 1 0 1 300 3 0\nintr 5";
        assert_eq!(idle_times(stat, &[(1, 2), (3, 3)]), [2020, 3030].map(Duration::from_millis));
    }
}

//! A process that loads a driver's library once, and then forks workers on request.
//!
//! It makes no OpenCL call, so each worker initialises the driver itself, as the child of a program
//! that is linked against that library would.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::io::{self, IoSliceMut};
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use nix::sys::signal::Signal;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, send};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdin, dup2_stdout, fork, setpgid};

use crate::model::fork::{Answer, MESSAGE_BYTES, Request};

const SOCKET: RawFd = libc::STDIN_FILENO;

/// Returns `Ok` only in a new worker, whose standard input is then its board.
pub fn serve(library: &OsStr) -> io::Result<()> {
    // SAFETY: it is the driver that every worker would load, with the loader's flags. It stays loaded.
    let loaded = unsafe { Library::open(Some(library), RTLD_LAZY | RTLD_LOCAL) };
    std::mem::forget(loaded.map_err(io::Error::other)?);
    if std::fs::read_dir("/proc/self/task")?.count() > 1 {
        return Err(io::Error::other("the driver starts a thread when it is loaded"));
    }
    let (server, mut answer) = (Pid::this(), Answer::Ready);
    loop {
        send(SOCKET, &postcard::to_stdvec(&answer).map_err(io::Error::other)?, MsgFlags::empty())?;
        let (request, files) = receive()?;
        answer = match (request, files.as_slice()) {
            // SAFETY: this process has one thread.
            (Request::Fork, [board, output]) => match unsafe { fork() } {
                Ok(ForkResult::Child) => return become_worker(server, board, output),
                Ok(ForkResult::Parent { child }) => {
                    // Both do this, so that the group exists whichever runs first.
                    let _ = setpgid(child, child);
                    Answer::Forked(child.as_raw() as u32)
                }
                Err(_) => Answer::Refused,
            },
            (Request::Fork, _) => Answer::Refused,
            (Request::Look(worker), _) => look(Pid::from_raw(worker as i32)),
            (Request::Reap(worker), _) => reap(worker),
        };
    }
}

fn receive() -> io::Result<(Request, Vec<OwnedFd>)> {
    let (mut bytes, mut space) = ([0; MESSAGE_BYTES], nix::cmsg_space!([RawFd; 2]));
    let mut parts = [IoSliceMut::new(&mut bytes)];
    let message = recvmsg::<()>(SOCKET, &mut parts, Some(&mut space), MsgFlags::empty())?;
    let (length, mut files) = (message.bytes, Vec::new());
    for control in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(received) = control {
            // SAFETY: the kernel has just opened these for this process.
            files.extend(received.into_iter().map(|file| unsafe { OwnedFd::from_raw_fd(file) }));
        }
    }
    Ok((postcard::from_bytes(&bytes[..length]).map_err(io::Error::other)?, files))
}

/// Sets up what a spawned worker gets from the supervisor.
fn become_worker(server: Pid, board: &OwnedFd, output: &OwnedFd) -> io::Result<()> {
    dup2_stdin(board)?;
    dup2_stdout(output)?;
    dup2_stderr(output)?;
    setpgid(Pid::this(), Pid::this())?;
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    if Pid::parent() == server { Ok(()) } else { Err(io::Error::other("the fork server is gone")) }
}

fn look(worker: Pid) -> Answer {
    use WaitPidFlag as Flag;
    match waitid(Id::Pid(worker), Flag::WEXITED | Flag::WSTOPPED | Flag::WNOHANG | Flag::WNOWAIT) {
        Ok(WaitStatus::StillAlive) => Answer::Running,
        Ok(WaitStatus::Stopped(..)) => Answer::Stopped,
        _ => Answer::Exited,
    }
}

fn reap(worker: u32) -> Answer {
    let mut status = 0;
    // SAFETY: it writes only `status`. nix's wrapper would not give that number.
    match unsafe { libc::waitpid(worker as i32, &raw mut status, libc::WNOHANG) } {
        1.. => Answer::Reaped(status),
        _ => Answer::Running,
    }
}

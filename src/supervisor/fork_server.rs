//! Gets workers from a fork server, which saves each the time of loading the driver's libraries.
//!
//! The server is their parent, so it is asked what `wait` says of them. They die with it, and it
//! dies with the thread that started it.

use std::fs::File;
use std::io::{self, IoSlice, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use nix::sys::socket::{
    AddressFamily, ControlMessage, MsgFlags, SockFlag, SockType, sendmsg, socketpair,
};

use super::facts::State;
use super::process::{Child, Process};
use super::{os, worker_command};
use crate::model::Assignment;
use crate::model::fork::{Answer, FORK_SERVER_ARGUMENT, MESSAGE_BYTES, Request};

/// A server that is silent for this long is ended.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// Its workers have the driver and the perturbation of the assignment that it was started with.
#[derive(Clone)]
pub struct ForkServer(Arc<Mutex<Connection>>);

struct Connection {
    socket: UnixStream,
    /// `None` once it has failed.
    server: Option<Process>,
}

impl Connection {
    fn receive(&mut self) -> Option<Answer> {
        let mut bytes = [0; MESSAGE_BYTES];
        loop {
            match self.socket.read(&mut bytes) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                length => return postcard::from_bytes(&bytes[..length.ok()?]).ok(),
            }
        }
    }

    fn exchange(&mut self, request: Request, files: &[RawFd]) -> Option<Answer> {
        let bytes = postcard::to_stdvec(&request).ok()?;
        let (parts, control) = ([IoSlice::new(&bytes)], [ControlMessage::ScmRights(files)]);
        sendmsg::<()>(self.socket.as_raw_fd(), &parts, &control, MsgFlags::MSG_NOSIGNAL, None)
            .ok()?;
        self.receive()
    }

    fn end(&mut self) {
        drop(self.server.take().map(Process::end));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.end();
    }
}

impl ForkServer {
    /// `None` if the library does not load by itself, or starts a thread when it does.
    pub fn start(assignment: &Assignment, library: &str) -> Option<Self> {
        let (ours, theirs) =
            socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)
                .ok()?;
        let socket = UnixStream::from(ours);
        socket.set_read_timeout(Some(LONGEST_SILENCE)).ok()?;
        let mut command = worker_command::for_trial(&theirs.into(), assignment).ok()?;
        command.args([FORK_SERVER_ARGUMENT, library]);
        let mut connection = Connection { socket, server: Some(Process::spawn(command).ok()?) };
        (connection.receive()? == Answer::Ready).then(|| Self(Arc::new(connection.into())))
    }

    /// `None` if the server is gone.
    fn ask(&self, request: Request, files: &[RawFd]) -> Option<Answer> {
        let mut connection = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        connection.server.as_ref()?;
        let answer = connection.exchange(request, files);
        if answer.is_none() {
            connection.end();
        }
        answer
    }

    pub(super) fn fork(&self, board: &File) -> io::Result<Process> {
        Process::start(|output| {
            match self.ask(Request::Fork, &[board.as_raw_fd(), output.as_raw_fd()]) {
                Some(Answer::Forked(id)) => {
                    Ok((Box::new(Forked { server: self.clone(), id }), os::Group::of(id)))
                }
                _ => Err(io::Error::other("the fork server gave no worker")),
            }
        })
    }
}

struct Forked {
    server: ForkServer,
    id: u32,
}

impl Child for Forked {
    fn id(&self) -> u32 {
        self.id
    }

    fn state(&mut self) -> State {
        match self.server.ask(Request::Look(self.id), &[]) {
            Some(Answer::Running) => State::Running,
            Some(Answer::Stopped) => State::Stopped,
            _ => State::Exited,
        }
    }

    fn reap(&mut self) -> Option<ExitStatus> {
        match self.server.ask(Request::Reap(self.id), &[]) {
            Some(Answer::Reaped(status)) => Some(ExitStatus::from_raw(status)),
            Some(_) => None,
            // It was killed when the server died.
            None => Some(ExitStatus::from_raw(libc::SIGKILL)),
        }
    }
}

//! A child process in a group of its own, which cannot outlive us and is never waited for unboundedly.

use std::io::{self, PipeWriter};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use super::facts::State;
use super::os;
use super::output::{self, Output};
use crate::model::Vitals;

/// A process that frees many GiB of pinned memory takes seconds to die.
const DYING_TIME: Duration = Duration::from_secs(30);
/// A program that the driver started may keep the pipe open.
const LAST_WORDS_TIME: Duration = Duration::from_millis(500);

/// A process whose parent is this one, or a fork server.
pub trait Child: Send {
    fn id(&self) -> u32;
    /// Does not reap it, so that its id stays taken.
    fn state(&mut self) -> State;
    /// `None` while it lives.
    fn reap(&mut self) -> Option<ExitStatus>;
}

impl Child for std::process::Child {
    fn id(&self) -> u32 {
        self.id()
    }

    fn state(&mut self) -> State {
        os::state(self)
    }

    fn reap(&mut self) -> Option<ExitStatus> {
        self.try_wait().ok().flatten()
    }
}

type Started = io::Result<(Box<dyn Child>, os::Group)>;

fn spawn_into(output: PipeWriter, mut command: Command) -> Started {
    command.stdout(output.try_clone()?).stderr(output);
    let (child, group) = os::Group::spawn(&mut command)?;
    Ok((Box::new(child), group))
}

pub struct Process {
    child: Box<dyn Child>,
    group: os::Group,
    output: Output,
}

pub struct Remains {
    /// `None` if the process survived being killed.
    pub status: Option<ExitStatus>,
    pub output: String,
}

impl Process {
    pub fn spawn(command: Command) -> io::Result<Self> {
        Self::start(|output| spawn_into(output, command))
    }

    /// `start` is given the pipe for the process's output.
    pub fn start(start: impl FnOnce(PipeWriter) -> Started) -> io::Result<Self> {
        Self::keeping(output::USUAL_BYTES, start)
    }

    fn keeping(output_bytes: usize, start: impl FnOnce(PipeWriter) -> Started) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let output = Output::drain(reader, output_bytes)?;
        let (child, group) = start(writer)?;
        Ok(Self { child, group, output })
    }

    /// For a worker that runs an application, and ends all of that itself.
    pub fn application_worker(command: Command) -> io::Result<Self> {
        let mut worker =
            Self::keeping(output::APPLICATION_BYTES, |output| spawn_into(output, command))?;
        worker.group.leave_ending_to_leader();
        Ok(worker)
    }

    /// So far.
    pub fn output(&self) -> String {
        self.output.text()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn vitals(&self) -> Vitals {
        crate::vitals::of_process(self.id())
    }

    pub fn lower_priority(&self) {
        self.group.lower_priority();
    }

    /// Lets a stopped process go on.
    pub fn resume(&self) {
        self.group.resume();
    }

    /// Waits up to `limit`, and no longer than the process lives.
    pub fn wait(&mut self, limit: Duration) -> State {
        let deadline = Instant::now() + limit;
        // The pipe closes a moment before the process is gone.
        let mut pause = Duration::from_micros(100);
        let closed = self.output.closes_within(limit);
        loop {
            let state = self.child.state();
            let left = deadline.saturating_duration_since(Instant::now());
            if !closed || state == State::Exited || left.is_zero() {
                return state;
            }
            std::thread::sleep(pause.min(left));
            pause = pause.mul_f32(1.3);
        }
    }

    /// Ends it, and does not wait.
    pub fn kill(&self) {
        self.group.kill();
    }

    /// Ends the process, if it still runs, and all that it started.
    pub fn end(mut self) -> Remains {
        self.kill();
        let deadline = Instant::now() + DYING_TIME;
        let mut state = self.child.state();
        while state != State::Exited && Instant::now() < deadline {
            state = self.wait(Duration::from_millis(50));
        }
        self.output.closes_within(LAST_WORDS_TIME);
        // The group goes first: once the process is reaped, its id may become another's.
        drop(self.group);
        Remains { status: self.child.reap(), output: self.output.text() }
    }
}

//! A child process in a group of its own, which cannot outlive us and is never waited for unboundedly.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use super::facts::State;
use super::os;
use super::output::{self, Output};
use crate::model::Vitals;

/// A process that frees many GiB of pinned memory takes seconds to die.
const DYING_TIME: Duration = Duration::from_secs(30);
/// A program that the driver started may keep the pipe open.
const LAST_WORDS_TIME: Duration = Duration::from_millis(500);

pub struct Process {
    child: Child,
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
        Self::keeping(output::USUAL_BYTES, command)
    }

    fn keeping(output_bytes: usize, mut command: Command) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let output = Output::drain(reader, output_bytes)?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let (child, group) = os::Group::spawn(&mut command)?;
        Ok(Self { child, group, output })
    }

    /// For a worker that runs an application, and ends all of that itself.
    pub fn application_worker(command: Command) -> io::Result<Self> {
        let mut worker = Self::keeping(output::APPLICATION_BYTES, command)?;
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
            let state = os::state(&mut self.child);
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
        let mut state = os::state(&mut self.child);
        while state != State::Exited && Instant::now() < deadline {
            state = self.wait(Duration::from_millis(50));
        }
        self.output.closes_within(LAST_WORDS_TIME);
        // The group goes first: once the process is reaped, its id may become another's.
        drop(self.group);
        Remains { status: self.child.try_wait().ok().flatten(), output: self.output.text() }
    }
}

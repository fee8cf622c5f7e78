//! Runs a program that is no worker, within a time limit.

use std::io;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::facts::{Death, State};
use super::process::Process;
use super::{driver, is_interrupted, os};
use crate::model::Driver;

pub struct Ran {
    /// `None` if we ended it: at the limit, or at an interrupt.
    pub death: Option<Death>,
    pub output: String,
}

/// With `only`, the program sees no other driver.
pub fn run_program(
    mut command: Command,
    only: Option<&Driver>,
    limit: Duration,
) -> io::Result<Ran> {
    if let Some(only) = only {
        driver::isolate(&mut command, only);
    }
    command.stdin(Stdio::null());
    let mut process = Process::spawn(command)?;
    let deadline = Instant::now() + limit;
    let mut exited = false;
    while !exited && !is_interrupted() && Instant::now() < deadline {
        exited = process.wait(Duration::from_millis(50)) == State::Exited;
    }
    let remains = process.end();
    Ok(Ran {
        death: if exited { remains.status.map(os::death) } else { None },
        output: remains.output,
    })
}

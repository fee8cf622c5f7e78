//! The command that starts a worker: this program again, with the board as its standard input.
//!
//! A worker hands its environment on to a watched application.

use std::fs::File;
use std::io;
use std::process::Command;

use super::{driver, os, sanitizer, variables};
use crate::model::{Assignment, Driver, WORKER_ARGUMENT};

/// A report does not end a listing, since the trials will draw it again.
pub fn for_listing(board: &File, only: Option<&Driver>) -> io::Result<Command> {
    with_driver(board, only, "halt_on_error=0:exitcode=0")
}

pub fn for_trial(board: &File, assignment: &Assignment) -> io::Result<Command> {
    let mut command = with_driver(board, assignment.target.isolated.as_ref(), "")?;
    perturb(&mut command, assignment)?;
    Ok(command)
}

fn with_driver(board: &File, only: Option<&Driver>, options: &str) -> io::Result<Command> {
    let mut command = Command::new(os::this_program()?);
    command.arg(WORKER_ARGUMENT).stdin(board.try_clone()?).envs(variables::all());
    if let Some(only) = only {
        driver::isolate(&mut command, only);
    }
    if let Some(sanitizer) = sanitizer::sanitizer_of(only) {
        sanitizer::set_options(&mut command, sanitizer, options);
    }
    #[cfg(target_os = "linux")]
    if let Some(runtime) = super::sanitizer_runtime::wanted_by(only) {
        runtime.put_into(&mut command)?;
    }
    Ok(command)
}

#[cfg(target_os = "linux")]
fn perturb(
    worker: &mut Command,
    Assignment { config, settings, .. }: &Assignment,
) -> io::Result<()> {
    use crate::board::shim;
    use crate::model::{NO_THREAD_CACHE, POISON};

    if config.perturb.poisons_heap() {
        worker.env(POISON.0, POISON.1);
        shim::add_first(worker, NO_THREAD_CACHE.0, NO_THREAD_CACHE.1);
    }
    if config.perturb.delays_threads() {
        shim::put_delays_into(worker, settings.seed)?;
    }
    Ok(())
}

/// A trial that asks for it is skipped.
#[cfg(not(target_os = "linux"))]
fn perturb(_: &mut Command, _: &Assignment) -> io::Result<()> {
    Ok(())
}

//! Takes the stacks of a crashed or hung worker with gdb.

use std::io::ErrorKind;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::facts::State;
use super::is_interrupted;
use super::output::last_line;
use super::process::Process;

const TIME_LIMIT: Duration = Duration::from_secs(45);

/// The stacks of all threads, or why there are none.
pub fn stacks(worker: &Process) -> Result<String, String> {
    if cfg!(windows) {
        return Err("clstress takes none on Windows".into());
    }
    let mut command = Command::new("gdb");
    command.args(["-nx", "-batch", "-iex", "set auto-load off", "-ex", "thread apply all bt 40"]);
    // Without its servers, gdb asks no other machine for symbols.
    command.args(["-p", &worker.id().to_string()]).env("DEBUGINFOD_URLS", "").stdin(Stdio::null());
    let mut gdb = Process::spawn(command).map_err(|error| match error.kind() {
        ErrorKind::NotFound => "gdb is not installed".to_string(),
        _ => format!("gdb could not start: {error}"),
    })?;
    let deadline = Instant::now() + TIME_LIMIT;
    while gdb.wait(Duration::from_millis(50)) != State::Exited {
        if is_interrupted() || Instant::now() > deadline {
            gdb.end();
            return Err("gdb did not finish in time".into());
        }
    }
    let output = gdb.end().output;
    let wanted = |line: &&str| line.starts_with('#') || line.starts_with("Thread ");
    let lines: Vec<_> =
        output.lines().skip_while(|line| !line.starts_with("Thread ")).filter(wanted).collect();
    match lines.is_empty() {
        true => Err(format!("gdb failed: {}", last_line(&output).unwrap_or_default())),
        false => Ok(lines.join("\n").replace("\nThread ", "\n\nThread ")),
    }
}

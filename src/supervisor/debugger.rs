//! Takes the stacks of a crashed or hung worker with gdb.

use std::io::ErrorKind;
use std::process::Command;
use std::time::Duration;

use super::output::last_line;
use super::program::{Ran, run_program};

const TIME_LIMIT: Duration = Duration::from_secs(45);

pub fn has_debugger() -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    cfg!(unix) && std::env::split_paths(&path).any(|folder| folder.join("gdb").is_file())
}

/// The stacks of all threads, or why there are none.
pub fn stacks(process_id: u32) -> Result<String, String> {
    if cfg!(windows) {
        return Err("clstress takes none on Windows".into());
    }
    let mut command = Command::new("gdb");
    command.args(["-nx", "-batch", "-iex", "set auto-load off", "-ex", "thread apply all bt 40"]);
    // Without its servers, gdb asks no other machine for symbols.
    command.args(["-p", &process_id.to_string()]).env("DEBUGINFOD_URLS", "");
    let output = match run_program(command, None, TIME_LIMIT) {
        Ok(Ran { death: Some(_), output }) => output,
        Ok(_) => return Err("gdb did not finish in time".into()),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err("gdb is not installed".into());
        }
        Err(error) => return Err(format!("gdb could not start: {error}")),
    };
    let wanted = |line: &&str| line.starts_with('#') || line.starts_with("Thread ");
    let lines: Vec<_> =
        output.lines().skip_while(|line| !line.starts_with("Thread ")).filter(wanted).collect();
    match lines.is_empty() {
        true => Err(format!("gdb failed: {}", last_line(&output).unwrap_or_default())),
        false => Ok(lines.join("\n").replace("\nThread ", "\n\nThread ")),
    }
}

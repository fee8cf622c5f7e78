//! Runs a driver that was built with a sanitizer, and reads what the sanitizer reports.

use std::process::Command;
use std::time::Duration;

use super::variables;
use crate::model::{
    Assignment, Cause, Driver, Outcome, Sanitizer, SanitizerReport, Settings, Status,
};

const SHORTEST_TIMEOUT: Duration = Duration::from_secs(10);

/// A sanitizer is silent while it looks up the symbols for a report, which must not pass for a hang.
pub fn allow_for_reports(Assignment { settings, target, .. }: &Assignment) -> Settings {
    let least = target.sanitizer.map_or(Duration::ZERO, |_| SHORTEST_TIMEOUT);
    let (timeout, build_timeout) = (settings.timeout.max(least), settings.build_timeout.max(least));
    Settings { timeout, build_timeout, ..settings.clone() }
}

/// That of the drivers in a worker that has `only` this one, or else the system's.
pub fn sanitizer_of(only: Option<&Driver>) -> Option<Sanitizer> {
    #[cfg(target_os = "linux")]
    return super::sanitizer_runtime::wanted_by(only).map(|runtime| runtime.sanitizer);
    #[cfg(not(target_os = "linux"))]
    return only.and(None);
}

/// The user's own options outrank ours, but reports must reach the output as plain text.
pub fn set_options(command: &mut Command, sanitizer: Sanitizer, more: &str) {
    let name = sanitizer.options_variable();
    let users = variables::value_of(&name).unwrap_or_default();
    let (usual, users) = (sanitizer.options(), users.to_string_lossy());
    command.env(name, format!("{usual}:{users}:{more}:log_path=stderr:color=never"));
}

/// A report outranks however the process ended. `program` is the file that called the driver.
pub fn judge(outcome: Outcome, output: &str, program: &str) -> Outcome {
    if outcome.status == Status::Interrupted || outcome.cause == Some(Cause::BrokenRule) {
        return outcome;
    }
    let Some(report) = SanitizerReport::first_in(output) else {
        return match Sanitizer::gave_up(output).filter(|_| outcome.status != Status::Pass) {
            Some(line) => Outcome::aborted_by_system(format!("the sanitizer gave up: {line}")),
            None => outcome,
        };
    };
    let reason = report.reason(program);
    if !report.concerns_driver(program) {
        let reason = format!("a sanitizer reported code outside the driver: {reason}");
        return Outcome { phase: outcome.phase, ..Outcome::new(Status::Aborted, reason) };
    }
    let Outcome { phase, calls_in_flight, application, mut faults, .. } = outcome;
    // The sanitizer has ended the process itself.
    faults.retain(|fault| fault.status != Status::Crash);
    let notes = faults.first().map(|it| format!("it also ended as {}: {}", it.status, it.message));
    Outcome {
        cause: Some(Cause::SanitizerReport),
        notes: notes.into_iter().collect(),
        phase,
        calls_in_flight,
        application,
        faults,
        ..Outcome::new(Status::Sanitizer, reason)
    }
}

/// The file name by which a report knows a worker.
pub fn worker_name() -> String {
    let path = super::os::this_program().unwrap_or_default();
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

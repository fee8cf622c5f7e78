//! Works out, as a run is read, what the records of earlier releases do not hold.

use crate::language::{Program, Setting};
use crate::model::{
    Cause, Config, Legality, Outcome, Run, RunInfo, ScenarioFile, ScenarioInfo, Status,
};

/// That of a failure in a file, when it is not known how far the trial had come.
fn legality_of(file: &ScenarioFile) -> Legality {
    match Program::parse(file.clone()).and_then(|program| program.compile(Setting::NOMINAL)) {
        Err(_) => Legality::RefusedByLint,
        Ok(_) if file.kernels.is_empty() => Legality::Checked,
        Ok(_) => Legality::AfterUsersKernel,
    }
}

/// `files` are the scenario files that ran. The causes were recorded only in words.
pub fn outcome<'a>(outcome: &mut Outcome, files: impl IntoIterator<Item = &'a ScenarioFile>) {
    if outcome.legality != Legality::Unrecorded || !outcome.status.is_failure() {
        return;
    }
    let mut legalities = files.into_iter().map(legality_of);
    outcome.legality = legalities.find(|&it| it != Legality::Checked).unwrap_or(Legality::Checked);
    let causes = [
        (Status::Wrong, "never ran", Cause::LostCallback),
        (Status::Wrong, "of a host buffer", Cause::StrayWrite),
        (Status::Crash, "outside any OpenCL call", Cause::DiedOutsideCalls),
        (Status::Hang, "a signal stopped the process", Cause::Stopped),
    ];
    let is_told = |(status, words, _): &(_, &str, _)| {
        outcome.status == *status && outcome.reason.contains(words)
    };
    outcome.cause = causes.into_iter().find(is_told).map(|(.., cause)| cause);
}

/// A scenario's revision and basis follow from its file.
pub fn info(mut info: RunInfo) -> RunInfo {
    for ScenarioInfo { revision, basis, file, .. } in info.scenarios.values_mut() {
        let Some(program) = file.clone().and_then(|file| Program::parse(file).ok()) else {
            continue;
        };
        *basis = program.basis();
        if program.had_revision(revision) {
            *revision = program.revision();
        }
    }
    info
}

pub fn trials(Run { info, trials, .. }: &mut Run) {
    for trial in trials {
        let saved = |config: &Config| info.scenarios.get(&config.scenario)?.file.as_ref();
        match &trial.ticket.file {
            Some(shrunk) => outcome(&mut trial.outcome, [shrunk]),
            None => outcome(&mut trial.outcome, trial.ticket.config.and_groups().filter_map(saved)),
        }
    }
}

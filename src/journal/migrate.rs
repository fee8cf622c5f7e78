//! Works out, as a run is read, what the records of earlier releases do not hold.

use std::io::ErrorKind;
use std::path::Path;

use serde_json::Value;

use super::lines::{Boot, Contents, Line, Start, attempt_ticket};
use crate::files::{self, Dir};
use crate::model::{
    BadInput, Cause, Config, Legality, Outcome, Purpose, Run, RunInfo, ScenarioFile, ScenarioInfo,
    Status,
};
use crate::program::{self, Program};

/// `files` are the scenario files that ran, which a more lenient lint may have passed.
pub fn outcome<'a>(outcome: &mut Outcome, files: impl IntoIterator<Item = &'a ScenarioFile>) {
    if !outcome.status.is_failure() {
        return;
    }
    let files = Vec::from_iter(files);
    if outcome.legality == Legality::Unrecorded {
        // It is not known how far the trial had come.
        let has_kernels = files.iter().any(|file| !kernels_named(file).is_empty());
        outcome.legality = if has_kernels { Legality::AfterUsersKernel } else { Legality::Checked };
        outcome.cause = cause_in_words(outcome);
    }
    if files.into_iter().any(is_refused) {
        outcome.legality = Legality::RefusedByLint;
    }
}

fn kernels_named(file: &ScenarioFile) -> Vec<String> {
    let statements = &program::parse(&file.text).unwrap_or_default();
    program::kernel_files(statements).map(|(_, name)| name.into()).collect()
}

/// An anonymous copy lacks the user's kernels, and so cannot be judged again.
fn is_refused(file: &ScenarioFile) -> bool {
    let is_whole = kernels_named(file).iter().all(|name| file.kernels.contains_key(name));
    is_whole && Program::parse(file.clone()).and_then(|it| it.compile_nominal()).is_err()
}

fn cause_in_words(outcome: &Outcome) -> Option<Cause> {
    let causes = [
        (Status::Wrong, "never ran", Cause::LostCallback),
        (Status::Wrong, "of a host buffer", Cause::StrayWrite),
        (Status::Crash, "outside any OpenCL call", Cause::DiedOutsideCalls),
        (Status::Hang, "a signal stopped the process", Cause::Stopped),
    ];
    let is_told = |(status, words, _): &(_, &str, _)| {
        outcome.status == *status && outcome.reason.contains(words)
    };
    causes.into_iter().find(is_told).map(|(.., cause)| cause)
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

/// What the first release kept in files beside the journal: an exploration's state, and a marker
/// for each program or reproducer that was running.
#[derive(Default)]
pub(super) struct SideFiles {
    names: Vec<String>,
    checkpoint: Option<Value>,
    attempts: Vec<Start>,
}

impl SideFiles {
    pub fn read(dir: &Path, info: &RunInfo, contents: &Contents) -> Result<Self, BadInput> {
        let mut found = Self::default();
        let boot = |id: Option<&str>| Boot {
            host: info.machine.host.clone(),
            boot_id: id.filter(|id| !id.is_empty()).map(String::from),
        };
        let text = |name: &str| String::from_utf8(files::read(dir, name).ok()?).ok();
        let names_in = |folder| {
            files::names_in(dir, folder).into_iter().filter_map(|name| name.into_string().ok())
        };

        let faults = names_in("faults").map(|fault| Path::new("faults").join(fault));
        for folder in faults.chain(["".into()]) {
            let [marker, program] =
                [".repro-running", "repro.c"].map(|name| folder.join(name).display().to_string());
            if let Some(boot_id) = text(&marker) {
                let ticket = attempt_ticket(&program, 0, None);
                found.attempts.push(Start { ticket, boot: boot(Some(&boot_id)) });
                found.names.push(marker);
            }
        }
        if contents.checkpoint.is_some() || !matches!(info.plan.purpose, Purpose::Exploration(_)) {
            return Ok(found);
        }
        let name = "exploration.json";
        let refusal = |why| BadInput(format!("{}: {why}", dir.join(name).display()));
        let state: Value = match files::read(dir, name) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(found),
            bytes => serde_json::from_slice(&bytes.map_err(|error| refusal(error.to_string()))?)
                .map_err(|error| refusal(format!("it is damaged: {error}")))?,
        };
        for program in names_in("running").filter(|name| name.starts_with("program-")) {
            let marker = format!("running/{program}");
            let Some((threads, file)) = text(&marker).and_then(|text| running_program(&text))
            else {
                continue;
            };
            let ticket = attempt_ticket(&program, threads, Some(file));
            found.attempts.push(Start { ticket, boot: boot(state["boot_id"].as_str()) });
            found.names.push(marker);
        }
        found.names.push(name.into());
        Ok(Self { checkpoint: Some(state), ..found })
    }

    /// The checkpoint is last, since the running programs are read only while there is none.
    pub fn lines(&self) -> impl Iterator<Item = Line<'static>> {
        let attempts = self.attempts.iter().cloned().map(Line::Attempt);
        attempts.chain(self.checkpoint.clone().map(Line::Checkpoint))
    }

    /// For when the journal holds their lines.
    pub fn remove(self, dir: &Dir) {
        self.names.iter().for_each(|name| dir.remove_record(name));
        if self.checkpoint.is_some() {
            // It goes only if it is empty.
            let _ = std::fs::remove_dir(dir.path().join("running"));
        }
    }
}

fn running_program(text: &str) -> Option<(u32, ScenarioFile)> {
    let (threads, text) = text.strip_prefix("# Run it with --threads ")?.split_once('\n')?;
    Some((threads.parse().ok()?, ScenarioFile { text: text.into(), ..ScenarioFile::default() }))
}

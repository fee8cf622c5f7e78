//! `--replay RUN`.

use std::path::Path;

use super::console;
use crate::model::units::count;
use crate::model::{BadInput, Replay, replay_name};
use crate::scenarios::Scenario;
use crate::{journal, recording};

/// Refuses a recording that cannot be replayed.
pub fn load(run: &Path) -> Result<Scenario, BadInput> {
    let folder = recording::folder_in(run).ok_or_else(|| {
        let (run, why) =
            (run.display(), if run.exists() { "holds no recording" } else { "does not exist" });
        BadInput(format!("{run} {why}; give --replay the folder of a `clstress record`"))
    })?;
    let mut replay = Replay::of_folder(&folder)?;
    let recording = replay.recording()?;
    // The recorder cannot tell a hang from Ctrl-C, but the run can.
    let trials = journal::read(run).map(|run| run.trials).unwrap_or_default();
    let trial = trials.iter().find(|trial| trial.ticket.id == recording.header.trial);
    // A failure may lie in making or releasing a context or a program, so each pass then does that too.
    replay.edits.builds_once =
        trial.map_or(recording.has_passed, |it| !it.outcome.status.is_failure());
    replay.checked()?;
    if let Some(why) = recording.cut_short {
        let calls = count(recording.calls.len() as u64, "call");
        console::warn(&format!("the recording ends after {calls}: {why}"));
    }
    // The name goes into files and commands, and the recording may be anyone's.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ":._-+".contains(c);
    let name =
        String::from_iter(recording.header.application.chars().filter(|&c| is_plain(c)).take(100));
    Ok(Scenario::of_replay(&replay_name(&name), replay))
}

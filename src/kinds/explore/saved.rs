//! A confirmed fault as a failed trial of a scenario file, which `diagnose` can take further.

use anyhow::Result;

use super::report::FaultFiles;
use super::state::State;
use crate::journal::{Folder, scenario_file};
use crate::model::{Config, FILE_PREFIX, RunInfo, Ticket, Trial};
use crate::report::bug_report::SHRUNK_FILE;

pub struct SavedFault {
    pub name: String,
    /// With several targets, it begins with the target.
    pub folder_name: String,
    /// The exploration's, as if its command had named the fault's file.
    pub run: RunInfo,
    /// With the id of the trial that recorded the fault.
    pub trial: Trial,
}

pub fn saved_faults(folder: &Folder) -> Result<Vec<SavedFault>> {
    let (info, mut saved) = (&folder.run().info, Vec::new());
    let scenario = format!("{FILE_PREFIX}{}", scenario_file::stem(SHRUNK_FILE.as_ref()));
    for (place, search) in State::read(folder.run())?.searches.iter().enumerate() {
        for fault in &search.faults {
            let files = FaultFiles::new(info, place, fault)?;
            let mut run = info.clone();
            run.scenarios.insert(scenario.clone(), files.scenario.info.clone());
            run.plan.settings.duration = fault.window;
            let path = folder.path().join(&files.folder).join(SHRUNK_FILE);
            run.command.push(format!("--scenario-file={}", path.display()));

            let config = fault.config(&info.targets[place].label);
            let mut tickets = folder.run().trials.iter().map(|trial| &trial.ticket);
            let ticket = Ticket {
                id: tickets.rfind(|ticket| ticket.config == config).map_or(0, |ticket| ticket.id),
                config: Config { scenario: scenario.clone(), ..config },
                ..Ticket::default()
            };
            saved.push(SavedFault {
                name: fault.name(),
                folder_name: files.folder.file_name().unwrap_or_default().display().to_string(),
                run,
                trial: Trial {
                    ticket,
                    outcome: fault.outcome.clone(),
                    measures: None,
                    wall_s: 0.0,
                },
            });
        }
    }
    Ok(saved)
}

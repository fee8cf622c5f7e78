//! A confirmed fault as a failed trial of a scenario file, which `diagnose` can take further.

use std::cmp::Reverse;

use anyhow::Result;

use super::report::FaultFiles;
use super::state::State;
use crate::journal::{Folder, scenario_file};
use crate::kinds::{Subject, Wanted};
use crate::model::{BadInput, Config, FILE_PREFIX, RunInfo, Ticket, Trial};
use crate::report::bug_report::SHRUNK_FILE;

struct SavedFault {
    name: String,
    /// With several targets, it begins with the target.
    folder_name: String,
    /// The exploration's, as if its command had named the fault's file.
    run: RunInfo,
    /// With the id of the trial that recorded the fault.
    trial: Trial,
}

/// The most severe fault of those that are wanted.
pub fn subject(folder: &Folder, wanted: Wanted) -> Result<Subject> {
    let faults = saved_faults(folder)?;
    let names = Vec::from_iter(faults.iter().map(|fault| fault.folder_name.as_str())).join(", ");
    let problem = match wanted.fault {
        _ if faults.is_empty() => "there is nothing to diagnose: this run has no fault".into(),
        Some(name) => format!("this run has no fault {name}; its faults are {names}"),
        None => format!("that trial is none of the faults; give --fault one of {names}"),
    };
    let is_wanted = |fault: &SavedFault| match wanted.fault {
        Some(name) => name == fault.name || name == fault.folder_name,
        None => wanted.trial.is_none_or(|id| id == fault.trial.ticket.id),
    };
    let rank = |SavedFault { trial, .. }: &SavedFault| {
        (Reverse(trial.outcome.status.severity()), trial.ticket.config.threads)
    };
    let fault = faults.into_iter().filter(is_wanted).min_by_key(rank).ok_or(BadInput(problem))?;
    Ok(Subject { run: fault.run, failure: fault.trial, is_generated: true })
}

fn saved_faults(folder: &Folder) -> Result<Vec<SavedFault>> {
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

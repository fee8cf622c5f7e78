//! A recorded failure of an application, as a failure of its replay.

use std::time::Duration;

use crate::journal::Folder;
use crate::model::limits::SLOWEST_WAIT_FACTOR;
use crate::model::{
    BadInput, Cause, Config, Outcome, Replay, RunInfo, Settings, Status, Ticket, Trial, replay_name,
};
use crate::recording;
use crate::scenarios::Scenario;

/// Each trial repeats the calls for this long, so that a race has many chances.
const WINDOW: Duration = Duration::from_millis(500);
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Replaying {
    pub scenario: Scenario,
    /// What a replay would show, if it failed in the same way.
    pub failure: Trial,
    slowest_call: Duration,
}

impl Replaying {
    /// `None` unless the run recorded this trial. The error says why no replay is tried.
    pub fn of(run: &Folder, failure: &Trial) -> Option<Result<Self, BadInput>> {
        run.run().info.plan.settings.recording_bytes?;
        Some(Self::new(run, failure))
    }

    fn new(run: &Folder, Trial { ticket, outcome, wall_s, .. }: &Trial) -> Result<Self, BadInput> {
        if outcome.cause == Some(Cause::BrokenRule) {
            return Err(BadInput("the recorded calls break a rule of OpenCL".into()));
        }
        let replay = Replay::of_folder(&run.path().join(recording::FOLDER))?;
        let recording = replay.recording()?;
        if recording.header.trial != ticket.id {
            return Err(BadInput(format!("the recording is of trial {}", recording.header.trial)));
        }
        replay.checked()?;
        let scenario = Scenario::of_replay(&replay_name(&ticket.config.scenario), replay);
        let outcome = match outcome.status {
            // A replay has no exit status, but it can see the wrong data that the program gave up on.
            Status::Error => Outcome {
                legality: outcome.legality,
                ..Outcome::new(Status::Wrong, &outcome.reason)
            },
            _ => outcome.clone(),
        };
        let config = Config { scenario: scenario.name.clone(), ..ticket.config.clone() };
        let failure = Trial {
            ticket: Ticket { config, ..ticket.clone() },
            outcome,
            measures: None,
            wall_s: *wall_s,
        };
        Ok(Self { scenario, failure, slowest_call: Duration::from_nanos(recording.slowest_ns) })
    }

    /// The diagnosis's run as the replay's trials see it. The recording may have moved since it began.
    pub fn info(&self, own: &RunInfo) -> RunInfo {
        let mut info = own.clone();
        info.scenarios.insert(self.scenario.name.clone(), self.scenario.info.clone());
        let planned = &own.plan.settings;
        // Minimising a hang waits for many, and the recording shows how long a call may take.
        let enough = Duration::from_secs((self.slowest_call * SLOWEST_WAIT_FACTOR).as_secs());
        let timeout = planned.timeout.min(enough.max(SHORTEST_TIMEOUT));
        info.plan.settings =
            Settings { duration: WINDOW, min_cycles: 1, timeout, ..planned.clone() };
        info
    }
}

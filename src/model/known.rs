//! Known failures: those that do not fail a command.

use serde::{Deserialize, Serialize};

use super::{Config, EXPLORE_PREFIX, Feature, Outcome, Plan, Signature, Status, Trial, words};

words!(
    /// What an entry covers. But for `Race`, it is the status of the same name.
    FailureKind {
        /// Shows as a crash, a hang, an error or wrong data, by luck.
        Race,
        Crash,
        Hang,
        Error,
        Wrong,
        Leak,
        Exhausted,
        Sanitizer,
        Lost,
    }
);

impl FailureKind {
    /// The narrowest kind that covers `status`, if that is a failure.
    pub fn of(status: Status) -> Option<Self> {
        Some(match status {
            Status::Crash => Self::Crash,
            Status::Hang => Self::Hang,
            Status::Error => Self::Error,
            Status::Wrong => Self::Wrong,
            Status::Leak => Self::Leak,
            Status::Exhausted => Self::Exhausted,
            Status::Sanitizer => Self::Sanitizer,
            Status::Lost => Self::Lost,
            Status::Pass | Status::Skipped | Status::Interrupted | Status::Aborted => return None,
        })
    }

    pub fn covers(self, status: Status) -> bool {
        match (self, Self::of(status)) {
            // A race's error may have any code, and so look like a refusal.
            (Self::Race, Some(kind)) => !matches!(kind, Self::Leak | Self::Lost),
            (_, kind) => kind == Some(self),
        }
    }
}

/// One entry of a file of known failures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownFailure {
    /// `scenario:variant`, or `scenario` for all its variants.
    pub scenario: String,
    /// `None` for every target.
    pub target: Option<String>,
    pub kind: FailureKind,
    /// Narrows the entry to failures in this call.
    pub call: Option<String>,
    /// It passes at times, so a pass is no sign of a fix.
    pub flaky: bool,
    /// `false` keeps the scenario from running at all.
    pub run: bool,
    pub note: Option<String>,
}

impl KnownFailure {
    pub fn new(scenario: &str, kind: FailureKind) -> Self {
        let (target, call, note) = Default::default();
        Self { scenario: scenario.into(), target, kind, call, flaky: false, run: true, note }
    }

    /// Whether the entry is about this config's scenario and target.
    pub fn concerns(&self, config: &Config) -> bool {
        self.names_scenario(&config.scenario) && self.names_target(&config.target)
    }

    pub fn names_scenario(&self, name: &str) -> bool {
        let family = name.split(':').next().unwrap_or(name);
        let own = self.scenario.to_ascii_lowercase();
        // What needs all that a known fault needs is that fault.
        if let Some((own, found)) =
            own.strip_prefix(EXPLORE_PREFIX).zip(name.strip_prefix(EXPLORE_PREFIX))
        {
            let brings = |has: &str, part: &str| match (has.parse::<Feature>(), part.parse()) {
                (Ok(has), Ok(part)) => has.lineage().contains(&part),
                _ => has == part,
            };
            return own.split('+').all(|part| found.split('+').any(|has| brings(has, part.trim())));
        }
        [name, family].iter().any(|name| name.eq_ignore_ascii_case(&own))
    }

    pub fn names_target(&self, label: &str) -> bool {
        self.target.as_ref().is_none_or(|target| target.eq_ignore_ascii_case(label))
    }

    pub fn covers(&self, config: &Config, outcome: &Outcome) -> bool {
        self.concerns(config)
            && Signature::of_kind(self.kind, self.call.as_deref()).matches(outcome)
    }
}

impl Plan {
    /// The entry that covers the trial's failure.
    pub fn known_as(&self, Trial { ticket, outcome, .. }: &Trial) -> Option<&KnownFailure> {
        self.known_failures.iter().flatten().find(|entry| entry.covers(&ticket.config, outcome))
    }

    pub fn is_new_failure(&self, trial: &Trial) -> bool {
        trial.outcome.status.is_failure() && self.known_as(trial).is_none()
    }

    /// The entry that keeps `config`, or one of its groups, from running.
    pub fn barring(&self, config: &Config) -> Option<&KnownFailure> {
        self.known_failures
            .iter()
            .flatten()
            .find(|entry| !entry.run && config.and_groups().any(|it| entry.concerns(it)))
    }
}

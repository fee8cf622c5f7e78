//! How a trial ended, and how far it had come.

use super::words;

words!(Status {
    Pass,
    /// A call returned an error.
    Error,
    /// The driver cleanly refused for lack of memory or resources: a limit, not a bug.
    Exhausted,
    /// The driver reported success and the data or state was wrong.
    Wrong,
    /// The process died or left early.
    Crash,
    /// No call returned on any thread for the timeout.
    Hang,
    /// Growth in proportion to the operations.
    Leak,
    /// A checker in the driver reported something.
    Sanitizer,
    /// The machine went down during the trial.
    Lost,
    Skipped,
    /// clstress was stopped or killed.
    Interrupted,
    /// The trial could not be made.
    Aborted,
});

impl Status {
    /// The one order in which statuses outrank each other: the highest speaks for them all.
    ///
    /// Every failure is above every other status, and a trial that was cut short is above a pass.
    pub fn severity(self) -> u8 {
        match self {
            Self::Skipped => 0,
            Self::Pass => 1,
            Self::Interrupted => 2,
            Self::Aborted => 3,
            Self::Exhausted => 4,
            Self::Leak => 5,
            Self::Error => 6,
            Self::Wrong => 7,
            Self::Hang => 8,
            Self::Crash => 9,
            Self::Sanitizer => 10,
            Self::Lost => 11,
        }
    }

    /// `Exhausted` is a failure that breaks no promise.
    pub fn is_broken_promise(self) -> bool {
        self.is_failure() && self != Self::Exhausted
    }

    /// Whether the trial was made and did not pass, whoever is to blame.
    pub fn is_failure(self) -> bool {
        self.is_evidence() && self != Self::Pass
    }

    /// Whether the trial was made, and so passed or failed.
    pub fn is_evidence(self) -> bool {
        !matches!(self, Self::Skipped | Self::Interrupted | Self::Aborted)
    }
}

words!(
    /// The steps of a worker's life, in order.
    Phase {
        /// The process starts and loads the driver.
        Start,
        /// Contexts, programs and memory are created.
        Setup,
        WarmUp,
        Measure,
        Release,
        /// Everything is released and the process is leaving.
        Exit,
    }
);

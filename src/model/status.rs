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
    /// The machine went down during the trial.
    Lost,
    Skipped,
    /// clstress was stopped or killed.
    Interrupted,
    /// Not the driver's fault.
    Aborted,
});

impl Status {
    /// Whether the trial counts against the driver.
    pub fn is_failure(self) -> bool {
        self.is_evidence() && self != Self::Pass
    }

    /// Whether the trial says anything about the driver.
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

words!(
    /// What a failure of a scenario means.
    Basis {
        /// A broken promise of the specification.
        Spec,
        /// Applications rely on it; the specification does not promise it.
        Robustness,
    }
);

//! What a diagnosis of speed keeps in its journal besides the trials.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::analysis::limit::Verdict;
use crate::model::Run;

const DEFAULT_BUDGET: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub budget: Duration,
    /// `None` until the controls have ended.
    pub verdict: Option<Verdict>,
    /// The lines in which `repro.c` printed its speeds, or why it did not.
    pub repro: Option<Result<Vec<String>, String>>,
}

impl State {
    pub fn with_budget(budget: Duration) -> Self {
        Self { budget, verdict: None, repro: None }
    }

    pub fn of(run: &Run) -> Self {
        let saved = run.checkpoint.as_ref().and_then(|saved| Self::deserialize(saved).ok());
        saved.unwrap_or(Self::with_budget(DEFAULT_BUDGET))
    }
}

//! How often something failed, and how much a run of passes means beside that.

use serde::{Deserialize, Serialize};

/// A run of passes is believed when luck would give it less often than this.
pub const CONVINCING: f64 = 0.02;

/// No config is tried more often.
pub const MAX_ATTEMPTS: u32 = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate {
    pub failed: u32,
    pub attempts: u32,
    /// The attempts that failed in another way, and so were no pass either.
    #[serde(skip)]
    pub other: u32,
}

impl Rate {
    pub fn fails(self) -> bool {
        self.failed > 0
    }

    pub fn always_fails(self) -> bool {
        self.fails() && self.failed == self.attempts
    }

    pub fn always_passes(self) -> bool {
        !self.fails() && self.other == 0 && self.attempts > 0
    }

    pub fn share(self) -> f64 {
        f64::from(self.failed) / f64::from(self.attempts.max(1))
    }

    /// The fewest passes in a row that something failing at this rate gives with no more than the
    /// chance `luck`; above [`MAX_ATTEMPTS`] if there is none. The rate is itself only a sample, so
    /// each further pass has the chance that Laplace's rule of succession gives it.
    pub fn passes_needed(self, luck: f64) -> u32 {
        let mut chance = 1.0;
        let enough = (1..=MAX_ATTEMPTS).find(|passes| {
            let attempts = self.attempts + passes;
            chance *= f64::from(attempts - self.failed) / f64::from(attempts + 1);
            chance <= luck
        });
        enough.unwrap_or(MAX_ATTEMPTS + 1)
    }

    /// Whether this passed too often to be the luck of something that fails like `failing`.
    pub fn passes_unlike(self, failing: Self) -> bool {
        self.always_passes()
            && failing.fails()
            && self.attempts >= failing.passes_needed(CONVINCING)
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} of {}", self.failed, self.attempts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rarer_or_less_known_failure_needs_more_passes() {
        let needed =
            |failed, attempts| Rate { failed, attempts, other: 0 }.passes_needed(CONVINCING);
        assert_eq!([needed(10, 10), needed(5, 5), needed(2, 2), needed(10, 20)], [2, 3, 5, 7]);
        assert!(needed(1, 150) > MAX_ATTEMPTS);
    }
}

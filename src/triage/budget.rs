//! How many attempts each step of a triage gets.

use crate::analysis::rate::{CONVINCING, MAX_ATTEMPTS, Rate};

pub struct Budget {
    pub reproduce: Sample,
    pub confirm: Sample,
    /// For a probe in a bisection.
    pub bisection: Passes,
    /// A bisection goes below a probe once it has failed this often.
    pub failures_to_bisect: u32,
    /// For a smaller candidate, where a false pass only leaves a line in.
    pub candidate: Passes,
    pub control: Passes,
}

/// How often a probe is run to learn its failure rate.
#[derive(Clone, Copy)]
pub struct Sample {
    /// While every attempt has failed.
    pub if_certain: u32,
    /// Otherwise at least this often, and until it has had `failures` or `most` attempts.
    pub if_flaky: u32,
    pub failures: u32,
    pub most: u32,
}

impl Sample {
    pub fn attempts(self, so_far: Rate) -> u32 {
        match so_far.failed {
            failed if failed == so_far.attempts => self.if_certain,
            failed if failed >= self.failures => self.if_flaky,
            _ => self.most,
        }
    }
}

/// How often a probe must pass to count as passing.
#[derive(Clone, Copy)]
pub struct Passes {
    /// The accepted probability of a false pass.
    luck: f64,
    most: u32,
}

impl Passes {
    const ONE: Self = Self { luck: 1.0, most: 1 };

    /// Beside a probe that fails at this rate.
    pub fn needed(self, failing: Rate) -> u32 {
        failing.passes_needed(self.luck).min(self.most)
    }
}

const CONFIRM: Sample = Sample { if_certain: 5, if_flaky: 5, failures: 2, most: 12 };

impl Budget {
    pub const THOROUGH: Self = Self {
        reproduce: Sample { if_certain: 5, if_flaky: 20, failures: 3, most: MAX_ATTEMPTS },
        confirm: CONFIRM,
        // The passes that the report relies on are tried again later.
        bisection: Passes { luck: 0.2, most: MAX_ATTEMPTS },
        failures_to_bisect: 1,
        candidate: Passes { luck: 0.1, most: 10 },
        control: Passes { luck: CONVINCING, most: MAX_ATTEMPTS },
    };

    pub const QUICK: Self = Self {
        reproduce: Sample { if_certain: 2, if_flaky: 2, failures: 2, most: 8 },
        confirm: CONFIRM,
        bisection: Passes::ONE,
        // With one attempt for each candidate, a failure that has become rare cannot be minimised.
        failures_to_bisect: 2,
        candidate: Passes::ONE,
        control: Passes { luck: CONVINCING, most: 5 },
    };

    /// A leak is no matter of luck: one pass settles it, and so does one proof, as in any other run.
    pub const QUICK_FOR_LEAK: Self = {
        let twice = Sample { if_certain: 2, if_flaky: 2, failures: 2, most: 1 };
        let once = Sample { if_certain: 1, if_flaky: 1, failures: 1, most: 1 };
        Self { reproduce: twice, confirm: once, control: Passes::ONE, ..Self::QUICK }
    };
}

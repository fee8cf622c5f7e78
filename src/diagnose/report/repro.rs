//! What of a diagnosis goes into `repro.c`.

use super::Case;
use crate::model::Settings;
use crate::report::reproducer::{Failure, Reproducer};

impl Case<'_> {
    /// `None` where the scenario has none.
    pub(super) fn reproducer(&self) -> Option<Reproducer> {
        let (subject, planned) = (self.diagnosis.subject(), &self.here.plan.settings);
        let scenario = &self.scenario()?;
        let (version, name) = (&self.here.clstress_version, &scenario.name);
        // Its timing is not clstress's, so it keeps the run's window even if fewer cycles failed.
        let min_cycles = subject.probe.cycles.unwrap_or(planned.min_cycles);
        let cycles = planned.cycles.map(|cycles| subject.probe.cycles.unwrap_or(cycles));
        let failure = Failure {
            title: &self.title(),
            origin: &format!("{} Written by clstress {version}, scenario {name}.", self.workload()),
            scenario,
            config: subject.config(),
            target: self.target,
            settings: &Settings { min_cycles, cycles, ..planned.clone() },
            period: planned.duration,
            symptoms: self.diagnosis.symptoms().iter().map(|trial| &trial.outcome).collect(),
        };
        failure.reproducer(self.privacy, |_| {})
    }
}

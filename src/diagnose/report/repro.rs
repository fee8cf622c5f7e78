//! `repro.c`: the calls that failed, as one C file that looks for the same signs as clstress.

use super::Case;
use crate::analysis::leak::{self, Resource};
use crate::language::c::{self, LeakRule, ResourceRule, Wanted, text};
use crate::model::{Outcome, Settings, Status};
use crate::scenarios;

pub struct Reproducer {
    pub source: String,
    /// Flags for the linker.
    pub libraries: &'static [&'static str],
}

/// Without device memory, which only the system's own tools can tell.
fn leak_rule() -> LeakRule {
    let resources = [
        Resource::Threads,
        Resource::Handles,
        Resource::MappedMemory,
        Resource::Memory,
        Resource::Mappings,
    ];
    LeakRule {
        periods: leak::PERIODS,
        most_periods: leak::MOST_PERIODS,
        beyond_caches: leak::BEYOND_CACHES,
        rest_ms: leak::REST.as_millis(),
        last_rest_ms: leak::LAST_REST.as_millis(),
        longest_rest_ms: leak::LONGEST_REST.as_millis(),
        resources: resources.map(|resource| {
            let (pool, pool_per_thread) = resource.allowance();
            ResourceRule {
                name: resource.to_string(),
                is_bytes: resource.is_bytes(),
                step: resource.step(),
                pool,
                pool_per_thread,
            }
        }),
    }
}

impl Case<'_> {
    /// `None` where the scenario has none.
    pub(super) fn reproducer(&self) -> Option<Reproducer> {
        let subject = self.diagnosis.subject();
        let (config, planned, target) = (subject.config(), &self.here.plan.settings, self.target);
        let scenario = self.scenario()?;

        let lines = |text: String| text::comment_lines(&self.privacy.scrub(&text));
        let seen = format!("{}. Seen on {}.", self.title(), target.description());
        let (version, name) = (&self.here.clstress_version, &scenario.name);
        let origin = format!("{} Written by clstress {version}, scenario {name}.", self.workload());
        let shows = |sign: fn(&Outcome) -> bool| {
            self.diagnosis.symptoms().iter().any(|trial| sign(&trial.outcome))
        };
        let leaks = shows(|outcome| outcome.status == Status::Leak)
            && scenario.shape != scenarios::Shape::OncePerProcess;
        // Its timing is not clstress's, so it keeps the run's window even if fewer cycles failed.
        let min_cycles = subject.probe.cycles.unwrap_or(planned.min_cycles);
        let cycles = planned.cycles.map(|cycles| subject.probe.cycles.unwrap_or(cycles));
        let settings = Settings { min_cycles, cycles, ..planned.clone() };
        // Each process leaks for itself, so one is enough.
        let config = &config.of_each_process().filter(|_| leaks).unwrap_or_else(|| config.clone());
        let usual = scenario.c_run(config, &settings);
        let period = planned.duration.clamp(leak::SHORTEST_PERIOD, leak::LONGEST_PERIOD);
        let run = c::Run {
            header: [lines(seen), lines(origin)].concat(),
            device: Some(Wanted {
                platform: self.privacy.public_start(&target.platform.name).into(),
                name: self.privacy.public_start(&target.device.name).into(),
                twin: target.device.twin,
            }),
            run_ms: if leaks { period.as_millis() } else { usual.run_ms },
            exits_early: shows(|outcome| {
                outcome.status == Status::Crash && outcome.signal.is_none()
            }),
            margins: shows(|outcome| {
                outcome.status == Status::Wrong && outcome.failed_call.is_none()
            }),
            leaks: leaks.then(leak_rule),
            ..usual
        };
        let test = scenario.c_test(config, target, &settings, &run)?;
        Some(Reproducer { source: test.source(&run), libraries: test.libraries() })
    }
}

//! `repro.c`: a scenario's calls as one C file, from the templates in `repro/`.

use std::time::Duration;

use askama::Template;

use super::family::Family;
use super::{Case, c_text};
use crate::model::{Config, HostMemory, Outcome, Sharing, Status, Transfer, Verify, Wait};
use crate::scenarios::cycle;
use crate::scenarios::{self, Scenario, Shape};

/// The reproducer makes and checks its data unoptimised, which must not pass for a hang.
const SHORTEST_HANG: Duration = Duration::from_secs(5);
/// A leak is looked for in periods of at least this length.
const SHORTEST_LEAK_PERIOD: Duration = Duration::from_secs(1);
/// For a scenario that runs once in each process, unless the run fixed a count.
const PROCESSES: u64 = 10;

pub struct Reproducer {
    pub source: String,
    /// Flags for the linker.
    pub libraries: &'static [&'static str],
}

#[derive(Template)]
#[template(path = "../repro/frame.c", escape = "none")]
struct Source<'a> {
    header: Vec<String>,
    scenario: &'a Scenario,
    family: Family,
    variant: &'a str,
    config: &'a Config,
    /// As C literals.
    platform: String,
    device: String,
    twin: usize,
    since_1_2: bool,
    profiled: bool,
    verifies: bool,
    cycles: u64,
    run_ms: u128,
    hang_s: u64,
    build_s: u64,
    /// The driver was seen to call `exit`.
    exits_early: bool,
    leaks: bool,
}

impl Source<'_> {
    fn processes(&self) -> u64 {
        match self.scenario.shape {
            Shape::Loop { processes } => processes.into(),
            Shape::OncePerProcess if self.run_ms == 0 => self.cycles,
            Shape::OncePerProcess => self.cycles.max(PROCESSES),
        }
    }

    /// Templates have no conditional expression.
    fn either(&self, condition: &bool, yes: &'static str, no: &'static str) -> &'static str {
        if *condition { yes } else { no }
    }

    fn queue_flags(&self) -> &str {
        if self.profiled { "CL_QUEUE_PROFILING_ENABLE" } else { "0" }
    }

    fn kernel(&self) -> Option<String> {
        self.family.kernel().map(str::to_string).or_else(|| Some(self.matmul()?.source))
    }

    fn bytes(&self) -> u64 {
        self.config.mem_bytes.unwrap_or_default()
    }

    fn order(&self) -> u64 {
        self.config.matrix.unwrap_or_default().into()
    }

    fn image_size(&self) -> (u64, u64) {
        cycle::image_size(self.config).unwrap_or_default()
    }

    fn matmul(&self) -> Option<cycle::Recipe> {
        cycle::recipe(self.config)
    }
}

impl Case<'_> {
    /// `None` where the scenario has none.
    pub(super) fn reproducer(&self) -> Option<Reproducer> {
        let subject = self.diagnosis.subject();
        let (config, settings, target) = (subject.config(), &self.here.plan.settings, self.target);
        let scenario = scenarios::find(&config.scenario)?;
        let (family, variant) = Family::of(&config.scenario)?;

        let lines = |text: String| c_text::comment_lines(&self.privacy.scrub(&text));
        let seen = format!("{}. Seen on {}.", self.title(), target.description());
        let (version, name) = (&self.here.clstress_version, scenario.name);
        let origin = format!("{} Written by clstress {version}, scenario {name}.", self.workload());
        let shows = |sign: fn(&Outcome) -> bool| {
            self.diagnosis.symptoms().iter().any(|trial| sign(&trial.outcome))
        };
        let leaks = shows(|outcome| outcome.status == Status::Leak);
        // Its timing is not clstress's, so it keeps the run's window even if fewer cycles failed.
        let window = settings.cycles.map_or(settings.duration, |_| Duration::ZERO);
        let seconds = |limit: Duration| limit.max(SHORTEST_HANG).as_secs_f64().ceil() as u64;
        let source = Source {
            header: [lines(seen), vec![String::new()], lines(origin)].concat(),
            scenario,
            family,
            variant,
            config,
            platform: c_text::string(self.privacy.public_start(&target.platform.name)),
            device: c_text::string(self.privacy.public_start(&target.device.name)),
            twin: target.device.twin,
            since_1_2: target.platform.is_since_1_2(),
            profiled: family == Family::SubBuffers || settings.profile && scenario.can_profile,
            verifies: settings.verify == Verify::Full,
            cycles: subject.probe.cycles.or(settings.cycles).unwrap_or(settings.min_cycles),
            run_ms: if leaks { window.max(SHORTEST_LEAK_PERIOD) } else { window }.as_millis(),
            hang_s: seconds(settings.timeout),
            build_s: seconds(settings.build_timeout),
            exits_early: shows(|outcome| {
                outcome.status == Status::Crash && outcome.signal.is_none()
            }),
            leaks,
        };
        let text = source.render().expect("a String takes any write") + "\n";
        let source = c_text::without_unused_functions(&text);
        Some(Reproducer { source, libraries: family.libraries() })
    }
}

//! `repro.c`: the calls that failed, as one C file that looks for the same signs as clstress.

use std::time::Duration;

use super::kernel_source::PublicFile;
use super::privacy::Privacy;
use crate::analysis::leak::{self, Resource};
use crate::model::{Cause, Config, Outcome, Perturb, Settings, Status, Target};
use crate::program::Code;
use crate::program::c::{self, LeakRule, ResourceRule, Wanted, text};
use crate::program::recorded::{Checked, Comparing};
use crate::scenarios::{self, Scenario, Shape};

pub struct Reproducer {
    pub source: String,
    /// Flags for the linker.
    pub libraries: &'static [&'static str],
    /// The environment in which it finds the folders that it does not name.
    pub variables: Vec<(String, String)>,
    /// Names the user's kernels, if it holds any: "the kernel source of blur.cl".
    pub own_kernels: Option<String>,
}

impl Reproducer {
    /// For the top of the bug report, and for the terminal.
    pub fn warning(&self) -> Option<String> {
        let kernels = self.own_kernels.as_ref()?;
        Some(format!(
            "bug-report.md and repro.c hold {kernels}. Post them only if that may be public."
        ))
    }
}

/// What a replay still has of the application's own.
pub fn secrets(calls: &Checked) -> Option<&'static str> {
    match (calls.has_users_source(), calls.has_users_data()) {
        (true, true) => Some("the application's kernel source or binaries, and some of its data"),
        (true, false) => Some("the application's kernel source or binaries, and none of its data"),
        (false, true) => Some("some of the application's data, and none of its source"),
        (false, false) => None,
    }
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

pub struct Failure<'a> {
    pub title: &'a str,
    /// Where the program comes from, in a sentence or two.
    pub origin: &'a str,
    pub scenario: &'a Scenario,
    pub config: &'a Config,
    pub target: &'a Target,
    pub settings: &'a Settings,
    /// The window in which a leak showed.
    pub period: Duration,
    pub symptoms: Vec<&'a Outcome>,
}

fn is_idle_hang(outcome: &Outcome) -> bool {
    outcome.status == Status::Hang && !outcome.was_compiling()
}

impl Failure<'_> {
    /// `None` where the scenario has none. `adjust` has the last word on how it runs.
    pub fn reproducer(
        &self,
        privacy: &Privacy,
        adjust: impl FnOnce(&mut c::Run),
    ) -> Option<Reproducer> {
        let Self { scenario, config, target, settings, .. } = *self;
        let public = scenario.info.file.as_ref().map(|file| PublicFile::of(file, privacy));
        let mut public = public.filter(|public| !public.file.kernels.is_empty());
        let scenario = match &public {
            Some(public) => &scenarios::resolve(&scenario.name, Some(&public.file)).ok()?,
            None => scenario,
        };
        let mut own_kernels = public.as_ref().map(|PublicFile { file, .. }| {
            let names = Vec::from_iter(file.kernels.keys().map(|name| privacy.scrub_name(name)));
            format!("the kernel source of {}, without its comments", names.join(", "))
        });
        let mut replayed = None;
        if scenario.info.replay.is_some() {
            let calls = scenario.replayed_calls().filter(|calls| calls.is_printable())?;
            let code = replayed.insert(Code::clone(&calls.code(Comparing::Transfers, true)));
            public = Some(PublicFile::of_code(code, privacy));
            own_kernels = secrets(&calls).map(String::from);
        }
        let notice = own_kernels.iter().map(|what| format!("This file holds {what}."));
        let lines = |text: &str| text::comment_lines(&privacy.scrub(text));
        let seen = format!("{}. Seen on {}.", self.title, target.description());
        let shows = |sign: fn(&Outcome) -> bool| self.symptoms.iter().copied().any(sign);
        let leaks = shows(|outcome| outcome.status == Status::Leak)
            && scenario.shape != Shape::OncePerProcess;
        // Each process leaks for itself, so one is enough.
        let config = &config.of_each_process().filter(|_| leaks).unwrap_or_else(|| config.clone());
        let usual = scenario.c_run(config, settings);
        let period = self.period.clamp(leak::SHORTEST_PERIOD, leak::LONGEST_PERIOD);
        let mut run = c::Run {
            header: [lines(&String::from_iter(notice)), lines(&seen), lines(self.origin)].concat(),
            device: Some(Wanted {
                platform: privacy.public_start(&target.platform.name).into(),
                name: Some(privacy.public_start(&target.device.name).into()),
                twin: target.device.twin,
            }),
            run_ms: if leaks { period.as_millis() } else { usual.run_ms },
            exits_early: shows(|outcome| {
                outcome.status == Status::Crash && outcome.signal.is_none()
            }),
            margins: shows(|outcome| outcome.cause == Some(Cause::StrayWrite)),
            leaks: leaks.then(leak_rule),
            perturb: if leaks { Perturb::Off } else { usual.perturb },
            // It cannot tell a first launch that hangs from one that compiles.
            build_s: if shows(is_idle_hang) {
                usual.build_s.min(2 * usual.hang_s)
            } else {
                usual.build_s
            },
            ..usual
        };
        adjust(&mut run);
        let mut test = match &replayed {
            Some(code) => c::test(code, &run),
            None => scenario.c_test(config, target, settings, &run)?,
        };
        test.text.insert_str(0, &public.as_ref().map(PublicFile::expansion).unwrap_or_default());
        let variables = public.map(|public| public.variables).unwrap_or_default();
        Some(Reproducer {
            source: test.source(&run),
            libraries: test.libraries(),
            variables,
            own_kernels,
        })
    }
}

//! A diagnosis in sentences, shared by the terminal and the files.

use super::{Report, ReproRuns};
use crate::model::units::{bytes, count};
use crate::model::{Blame, Config, Contexts, Matmul, Perturb, Settings, Transfer, Trial};
use crate::report::names::join;
use crate::report::text::shorten;
use crate::report::{group_command, rerun_command};
use crate::runner::CHECKER_LABEL;
use crate::scenarios::{self, Scenario};
use crate::supervisor::HAS_SHIM;
use crate::triage::diagnosis::{Effect, Tested, changed_axes};
use crate::triage::follows::Follows;
use crate::triage::thorough::SearchEnd;
use crate::triage::verdict::Verdict;

impl Report<'_> {
    /// "crash (SIGSEGV) in clFinish with 2 threads x 16 KiB (cycle) on Oclgrind".
    pub(super) fn title(&self) -> String {
        let config = self.diagnosis.subject().config();
        let symptom = shorten(&self.diagnosis.symptoms()[0].outcome.summary(), 100);
        let culprit = match self.verdict(None).evidence.blame() {
            Blame::Application => &config.scenario,
            _ => &self.target.platform.name,
        };
        format!("{culprit}: {symptom}, with {}", config.load())
    }

    pub(super) fn verdict(&self, repro: Option<&ReproRuns>) -> Verdict {
        let has_checker = self.here.target(CHECKER_LABEL).is_some();
        self.diagnosis.verdict(
            self.target,
            has_checker,
            repro.is_some_and(|runs| runs.rate.fails()),
        )
    }

    pub(super) fn rate(&self) -> String {
        let (failure, original) = (self.diagnosis.failure, &self.diagnosis.original);
        let seen = format!("Trial {} ({})", failure.ticket.id, original.config().load());
        let is_recorded = original.config().is_replay() && self.run.application().is_some();
        match (original.rate.attempts, original.not_run) {
            (1.., _) if is_recorded => format!(
                "The replay of trial {} failed in {} fresh processes.",
                failure.ticket.id, original.rate
            ),
            (0, Some(trial)) => {
                format!("{seen} could not be run again: {}.", trial.outcome.summary())
            }
            (0, None) => format!("{seen} failed once and was not run again."),
            _ if original.rate.fails() => {
                format!("{seen} failed again in {} fresh processes.", original.rate)
            }
            (attempts, _) => {
                format!(
                    "{seen} failed once; not reproduced in {}.",
                    count(attempts.into(), "attempt")
                )
            }
        }
    }

    /// What the failure depends on, and how far that can be trusted.
    pub(super) fn conclusions(&self) -> Vec<String> {
        let diagnosis = self.diagnosis;
        let mut lines = Vec::from_iter(match &diagnosis.smallest {
            Some(smallest) if smallest.config().is_job() => self.needed_groups(),
            Some(smallest) if smallest.config().counts_copies() => self.needed_copies(smallest),
            smallest => smallest.as_ref().map(|smallest| self.follows(smallest)),
        });
        lines.extend(self.replay_sentences());
        let alone = diagnosis.onsets.iter().find(|(onset, _)| onset.config().threads == 1);
        if let Some((alone, _)) = alone
            && diagnosis.follows != Follows::Always
            && !alone.config().counts_copies()
        {
            lines.push(format!("It needs no concurrency: {} fails.", alone.config().load()));
        }
        let failing = diagnosis.least_depth.as_ref().unwrap_or(&diagnosis.original).config().depth;
        if let Some(passing) = &diagnosis.passing_depth {
            let passing = passing.config().depth;
            lines.push(format!("It needs cycles in flight: it fails at depth {failing}, and passes at depth {passing}."));
        } else if diagnosis.least_depth.is_some() {
            lines.push(format!("It also fails at depth {failing}."));
        }
        if let Some(shrunk) = &diagnosis.shrunk
            && let Some(file) = &shrunk.probe.file
        {
            let operations = |scenario: Option<Scenario>| {
                scenario
                    .and_then(|one| Some(one.program()?.operations().len() as u64))
                    .unwrap_or_default()
            };
            let (few, all) = (
                operations(scenarios::resolve(&shrunk.config().scenario, Some(file)).ok()),
                operations(scenarios::of_run(self.here, &shrunk.config().scenario).ok()),
            );
            lines.extend(
                (few < all)
                    .then(|| format!("It needs only {few} of the scenario's {all} operations.")),
            );
        }
        if diagnosis.signature_changed {
            lines.push(format!(
                "The signature changed while shrinking, so this may be a second fault. At first it was: {}.",
                diagnosis.failure.outcome.symptom()
            ));
        }
        lines.extend(self.perturbation());
        let changes = |effect, elsewhere| {
            let found = diagnosis.changes_of_calls().filter(|control| {
                let is_elsewhere = control.tested.config().target != self.target.label;
                control.effect == effect && is_elsewhere == elsewhere
            });
            found
                .map(|control| self.change(control.tested.config()))
                .collect::<Vec<_>>()
                .join(if elsewhere { ", and " } else { ", or with " })
        };
        for (lead, list) in [
            ("It goes away with", changes(Effect::Avoids, false)),
            ("The same calls pass", changes(Effect::Avoids, true)),
            ("It fails in the same way", changes(Effect::StillFails, true)),
        ] {
            lines.extend((!list.is_empty()).then(|| format!("{lead} {list}.")));
        }
        let elsewhere = |trial: &&Trial| trial.ticket.config.target != self.target.label;
        lines.extend(diagnosis.report_on_kernel().filter(elsewhere).map(
            |Trial { ticket, outcome, .. }| {
                format!("The checker of {} reports: {}.", ticket.config.target, outcome.reason)
            },
        ));
        lines.extend(match self.end {
            SearchEnd::Complete => None,
            SearchEnd::OutOfBudget => {
                Some("The search ran out of time before it was complete.".into())
            }
            SearchEnd::Interrupted => Some("The search was stopped before it was complete.".into()),
            SearchEnd::Frozen => {
                Some("The search stopped early, since the machine went down.".into())
            }
        });
        lines
    }

    /// `None` where nothing was perturbed.
    fn perturbation(&self) -> Option<String> {
        let perturb = self.diagnosis.original.config().perturbation();
        let mut controls = self.diagnosis.controls.iter();
        let without = controls.find(|it| it.tested.config().perturbation() != perturb);
        let needs = match without.map(|control| control.effect) {
            Some(Effect::Avoids) => " Without that, the fault stayed hidden.",
            Some(Effect::StillFails) => " It also fails without that.",
            _ => "",
        };
        (perturb != Perturb::Off)
            .then(|| format!("The attempts ran with {}.{needs}", perturb.phrase()))
    }

    /// What the user can do about a failure that seldom comes.
    pub(super) fn how_to_provoke(&self) -> Option<String> {
        let original = &self.diagnosis.original;
        let is_rare = 2 * original.rate.failed < original.rate.attempts;
        (is_rare && HAS_SHIM && !original.config().perturbation().delays_threads())
            .then(|| "To make a rare failure frequent, run this again with --perturb all.".into())
    }

    /// Whether a job's failure needs its groups together. `None` for a job of one group.
    fn needed_groups(&self) -> Option<String> {
        let diagnosis = self.diagnosis;
        let groups = diagnosis.subject().config().groups.iter();
        let names = Vec::from_iter(groups.map(|group| group.name.as_str())).join(" and ");
        let several = match diagnosis.groups_alone.len() {
            0 => return None,
            2 => "both groups",
            _ => "more than one group",
        };
        Some(match diagnosis.needs_several_groups() {
            Some(true) => {
                format!("It needs {several}: {names} fail together, and each passes alone.")
            }
            Some(false) => format!("It does not need {several}: {names} fails alone."),
            None => format!("The trials do not show whether it needs {several}."),
        })
    }

    /// `None` if the run had only one copy of the application.
    fn needed_copies(&self, smallest: &Tested) -> Option<String> {
        (self.diagnosis.original.config().threads > 1).then(|| match smallest.config().threads {
            1 => "One copy is enough.".into(),
            copies => format!("The fewest copies that failed are {copies}."),
        })
    }

    fn follows(&self, smallest: &Tested) -> String {
        let Config { threads, mem_bytes, .. } = *smallest.config();
        let size = |size: Option<u64>| bytes(size.unwrap_or_default());
        match self.diagnosis.follows {
            Follows::Threads => {
                format!("It depends on the number of threads: the fewest that failed is {threads}.")
            }
            Follows::Mem => {
                format!(
                    "It depends on the size of each thread's memory: the least that failed is {}.",
                    size(mem_bytes)
                )
            }
            Follows::TotalMemory => format!(
                "It depends on total memory: it begins when threads x size reaches about {}.",
                size(self.diagnosis.total_bytes)
            ),
            Follows::Always => {
                format!("It does not depend on load: even {} fails.", smallest.config().load())
            }
            Follows::Unknown => {
                "The trials do not show whether it depends on threads, size or their product."
                    .into()
            }
        }
    }

    /// What the user can do about a search that is not complete.
    pub(super) fn how_to_continue(&self) -> Option<String> {
        match self.end {
            SearchEnd::Complete => None,
            SearchEnd::OutOfBudget => {
                Some("To continue, run this again with a larger --budget.".into())
            }
            SearchEnd::Interrupted => Some("To continue, run this again.".into()),
            SearchEnd::Frozen => Some(
                "Nothing that may freeze the machine was run. To accept that risk, save your work \
                 and add --retry-lost."
                    .into(),
            ),
        }
    }

    /// How a control differs from the failing config, to follow "with" or "pass".
    pub(super) fn change(&self, control: &Config) -> String {
        let base = self.diagnosis.original.config();
        if let Some(target) = self.here.target(&control.target).filter(|t| t.label != base.target) {
            return format!("on {}", target.description());
        }
        if let Some(control) = control.control {
            return control.phrase().into();
        }
        let phrase = |(flag, value): (&str, String)| match flag {
            "global-lock" => "one global lock around every call".into(),
            "queue" if control.context == Some(Contexts::Private) => String::new(),
            "queue" | "context" => format!("a {value} {flag} for each thread"),
            "matrix" => format!("matrix order {value}"),
            "kernel" if control.kernel == Some(Matmul::None) => "no kernel launch".into(),
            "kernel" => format!("the {value} kernel"),
            "order" => format!("{value} queues"),
            "transfer" if base.transfer == Some(Transfer::Map) => {
                "writes and reads instead of mappings".into()
            }
            "transfer" => format!("{value}s instead of images"),
            "host-memory" => format!("{value} host memory"),
            "wait" => format!("{value} waits"),
            _ => format!("--{flag} {value}"),
        };
        join(changed_axes(base, control).into_iter().map(phrase))
    }

    pub(super) fn rerun(&self, tested: &Tested) -> String {
        let mut info = self.run.clone();
        info.env.clone_from(&self.here.env);
        let used = &self.here.plan.settings;
        info.plan.settings =
            Settings { cycles: tested.probe.cycles.or(used.cycles), ..used.clone() };
        match &tested.config().groups[..] {
            [only] => group_command(&info, only),
            _ => rerun_command(&info, tested.config()),
        }
    }
}

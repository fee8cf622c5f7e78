//! What the trials of a diagnosis show about the user's own program or kernel.

use std::collections::BTreeSet;

use super::diagnosis::{Control, Diagnosis};
use super::site::Site;
use super::verdict::{self, Check, Facts, Verdict};
use crate::model::{Cause, Controlled, DeviceKind, Evidence, ShimControl, Status, Target, Trial};
use crate::runner::CHECKER_LABEL;

fn seen(trial: &Trial) -> Option<&Controlled> {
    trial.outcome.controlled.as_deref()
}

fn has(trial: &Trial, control: ShimControl) -> bool {
    trial.ticket.config.control == Some(control)
}

impl Diagnosis<'_> {
    /// `target` is the one that failed.
    pub fn verdict(&self, target: &Target, has_checker: bool, fails_in_c: bool) -> Verdict {
        let facts = self.facts(target, has_checker);
        match self.evidence(fails_in_c) {
            Evidence::UncheckedApplication | Evidence::BrokenRule => {
                verdict::of_application(&facts)
            }
            Evidence::AfterUsersKernel if self.failure.ticket.config.is_replay() => {
                verdict::of_replay(&facts)
            }
            evidence @ (Evidence::AfterUsersKernel | Evidence::InvalidKernel) => {
                verdict::against_kernel(&facts).unwrap_or(Verdict::new(evidence, []))
            }
            evidence => Verdict::new(evidence, []),
        }
    }

    fn facts(&self, target: &Target, has_checker: bool) -> Facts {
        let config = &self.failure.ticket.config;
        // A smaller size can send a sound kernel out of its memory.
        let is_users = |trial: &&Trial| {
            trial.ticket.config.mem_bytes == config.mem_bytes
                && trial.ticket.file == self.failure.ticket.file
        };
        let all = self.history.all_trials().chain([self.failure]).filter(is_users);
        let (own, elsewhere): (Vec<_>, Vec<_>) =
            all.partition(|trial| trial.ticket.config.target == config.target);
        let own = || own.iter().copied();
        let reason_of = |cause| {
            own().find(|it| it.outcome.cause == Some(cause)).map(|it| it.outcome.reason.clone())
        };
        let effect = |wanted| {
            let is_it = |it: &&Control| {
                let config = it.tested.config();
                config.control == Some(wanted) || wanted == ShimControl::Lock && config.global_lock
            };
            self.controls.iter().find(is_it).map(|control| control.effect)
        };
        let watched = own().filter(|it| self.history.reproduces(it));
        let watched = Vec::from_iter(watched.filter_map(|it| it.outcome.application.as_deref()));
        let in_kernel =
            own().filter(|it| has(it, ShimControl::Finish) && crashed_in_kernel(it, target));
        let padded =
            Vec::from_iter(own().filter(|it| has(it, ShimControl::Padding)).filter_map(seen));
        let ended = |wanted: &dyn Fn(&Trial) -> bool| {
            let name = |trial: &&Trial| match trial.ticket.config.target.as_str() {
                CHECKER_LABEL => "Oclgrind (one call at a time)".to_string(),
                label => label.to_string(),
            };
            elsewhere.iter().filter(|it| wanted(it)).map(name).collect::<BTreeSet<_>>()
        };
        let fails_on = ended(&|it| it.outcome.status == self.failure.outcome.status);
        // A scenario launches the same kernels on every driver.
        let launchers = own().chain(elsewhere.iter().copied().filter(|_| !config.is_application()));
        // The example comes first, since its stacks tell more.
        let failures = self.original.failures.concat().into_iter();
        let failures = [self.example, self.failure].into_iter().chain(failures);
        let checks = elsewhere.iter().filter(|it| has(it, ShimControl::KernelCheck));
        Facts {
            site: Site::of_all(failures.map(|trial| &trial.outcome), target),
            symptom: self.example.outcome.summary(),
            is_reproduced: self.smallest.is_some(),
            always_fails: self.original.rate.always_fails(),
            broken_rule: reason_of(Cause::BrokenRule),
            were_rules_checked: watched.iter().all(|it| it.were_rules_checked),
            fails_before_any_launch: watched.iter().any(|it| !it.has_launched_kernel),
            launched: launchers.filter_map(seen).flat_map(|it| it.launched.clone()).collect(),
            has_unnamed_kernel: own().filter_map(seen).any(|it| it.is_incomplete),
            crashed_kernels: in_kernel.filter_map(seen).flat_map(|it| it.running.clone()).collect(),
            changed_guard: reason_of(Cause::ChangedGuard),
            were_guards_checked: match padded.iter().any(|it| it.has_changed_guard) {
                true => own().any(|it| has(it, ShimControl::LockedPadding) && seen(it).is_some()),
                false => !padded.is_empty(),
            },
            is_on_gpu: target.device.kind == DeviceKind::Gpu,
            is_all_guarded: padded.iter().all(|it| !it.has_unguarded_memory),
            gave_wild_mapping: own().filter_map(seen).any(|it| it.gave_wild_mapping),
            check: match checks.max_by_key(|it| (it.outcome.cause.is_some(), it.ticket.id)) {
                Some(trial) => check(trial),
                None if has_checker => Check::NotRun,
                None => Check::NotInstalled,
            },
            lock: effect(ShimControl::Lock),
            finish: effect(ShimControl::Finish),
            padding: effect(ShimControl::Padding),
            passes_on: &ended(&|it| it.outcome.status == Status::Pass) - &fails_on,
            fails_on,
        }
    }
}

/// Whether it touched bad memory in code that may be a kernel's. A worker's crash has no place.
fn crashed_in_kernel(Trial { outcome, .. }: &Trial, target: &Target) -> bool {
    matches!(outcome.signal.as_deref(), Some("SIGSEGV" | "SIGBUS"))
        && match outcome.application {
            Some(_) => Site::of(outcome, target) == Site::GeneratedCode,
            None => outcome.failed_call.is_none(),
        }
}

fn check(trial: &Trial) -> Check {
    let outcome = &trial.outcome;
    match seen(trial) {
        Some(Controlled { convicted: Some(kernel), .. }) => {
            Check::Reported { kernel: kernel.clone(), report: outcome.reason.clone() }
        }
        Some(seen) if outcome.status == Status::Pass && seen.is_incomplete => {
            Check::Incomplete("Oclgrind cannot run one of the kernels".into())
        }
        Some(seen) if outcome.status == Status::Pass => Check::Clean(seen.launched.clone()),
        _ => Check::Incomplete(outcome.summary()),
    }
}

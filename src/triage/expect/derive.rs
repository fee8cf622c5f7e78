//! The entries that cover the failures of some runs, and those that later runs are likely to have.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis;
use crate::model::{EXPLORE_PREFIX, FailureKind, KnownFailure, Run, Status, Trial};

/// Sorted by target and scenario, so that a new file differs little from the last.
pub fn known_failures(runs: &[Run]) -> Vec<KnownFailure> {
    let mut tested: BTreeMap<(&str, &str), Vec<&Trial>> = BTreeMap::new();
    for trial in runs.iter().flat_map(|run| &run.trials) {
        let config = &trial.ticket.config;
        if trial.outcome.status.is_evidence() {
            tested.entry((&config.target, &config.scenario)).or_default().push(trial);
        }
    }
    let mut entries = Vec::new();
    for entry in runs.iter().flat_map(|run| run.info.plan.known_failures.iter().flatten()) {
        if !entries.contains(entry) && !is_fixed(entry, tested.values().flatten().copied()) {
            entries.push(entry.clone());
        }
    }
    for ((target, scenario), trials) in tested {
        let is_listed =
            |trial: &&Trial| entries.iter().any(|e| e.covers(&trial.ticket.config, &trial.outcome));
        let unlisted = trials.iter().copied().filter(|trial| !is_listed(trial));
        let seen = unlisted.filter_map(|trial| FailureKind::of(trial.outcome.status)).collect();
        entries.extend(kinds(seen, &trials).into_iter().map(|kind| KnownFailure {
            target: Some(target.into()),
            flaky: is_flaky(kind, &trials),
            // It would freeze the machine again.
            run: kind != FailureKind::Lost,
            note: example(kind, &trials),
            ..KnownFailure::new(scenario, kind)
        }));
    }
    entries.sort_by(|a, b| (&a.target, &a.scenario, a.kind).cmp(&(&b.target, &b.scenario, b.kind)));
    entries
}

/// Whether an entry that the runs were given has had its chance to show, and has not.
fn is_fixed<'a>(entry: &KnownFailure, trials: impl Iterator<Item = &'a Trial>) -> bool {
    let mut trials = trials.filter(|trial| entry.concerns(&trial.ticket.config)).peekable();
    let tested = trials.peek().is_some();
    entry.run && !entry.flaky && tested && trials.all(|trial| trial.outcome.status == Status::Pass)
}

/// Another exploration may meet a fault by another program, or not at all.
fn is_explored(trials: &[&Trial]) -> bool {
    trials.iter().any(|trial| trial.ticket.config.scenario.starts_with(EXPLORE_PREFIX))
}

/// Puts `Race` in place of the kinds that one race may end as.
///
/// A failure keeps its own kind only if every attempt with one thread ended that way.
fn kinds(mut seen: BTreeSet<FailureKind>, trials: &[&Trial]) -> BTreeSet<FailureKind> {
    use FailureKind::{Crash, Error, Exhausted, Hang, Race, Wrong};
    let is_sure = |kind: &FailureKind| {
        let mut alone = trials.iter().filter(|trial| trial.ticket.config.threads == 1).peekable();
        !is_explored(trials)
            && alone.peek().is_some()
            && alone.all(|trial| kind.covers(trial.outcome.status))
    };
    let endings = [Crash, Hang, Error, Wrong];
    if endings.iter().any(|kind| seen.contains(kind) && !is_sure(kind)) {
        seen.retain(|kind| !endings.contains(kind) && *kind != Exhausted);
        seen.insert(Race);
    }
    seen
}

/// Whether a series has passed at a thread count at which it failed, or a higher one. A race
/// that never did was only lucky.
fn is_flaky(kind: FailureKind, trials: &[&Trial]) -> bool {
    let has = |point: &analysis::Point, wanted: &dyn Fn(Status) -> bool| {
        point.trials.iter().any(|trial| wanted(trial.outcome.status))
    };
    kind == FailureKind::Race
        || is_explored(trials)
        || analysis::series(trials.iter().copied()).iter().any(|series| {
            let mut from_failure =
                series.points.iter().skip_while(|point| !has(point, &|status| kind.covers(status)));
            from_failure.any(|point| has(point, &|status| status == Status::Pass))
        })
}

/// "seen at 2 threads as crash (SIGSEGV) in clFinish".
fn example(kind: FailureKind, trials: &[&Trial]) -> Option<String> {
    let covered = trials.iter().filter(|trial| kind.covers(trial.outcome.status));
    let Trial { ticket, outcome, .. } = covered.min_by_key(|trial| trial.ticket.config.threads)?;
    Some(format!("seen at {} as {}", ticket.config.load(), outcome.summary()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use strum::VariantArray;

    use super::*;
    use crate::model::Status::*;
    use crate::model::made_up::{config, seeded};

    fn run(outcomes: &[(u32, Status)]) -> Run {
        let mut run = Run::made_up("r");
        for &(threads, status) in outcomes {
            run.ended(config("a", threads), 1, status);
        }
        run
    }

    /// The entries for runs with these outcomes, each as its kind and whether it is flaky.
    fn listed(runs: &[&[(u32, Status)]]) -> String {
        let entries = known_failures(&runs.iter().copied().map(run).collect::<Vec<_>>());
        let word = |e: &KnownFailure| format!("{}{}", e.kind, if e.flaky { "?" } else { "" });
        entries.iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_a_sure_failure_of_one_thread_keeps_its_kind() {
        assert_eq!(listed(&[&[(1, Wrong), (1, Wrong), (2, Skipped)], &[(1, Wrong)]]), "wrong");
        assert_eq!(listed(&[&[(1, Pass), (2, Crash), (2, Crash)]]), "race?");
        assert_eq!(listed(&[&[(4, Error)]]), "race?");
        assert_eq!(listed(&[&[(1, Crash)], &[(1, Hang)]]), "race?");
        assert_eq!(listed(&[&[(1, Crash), (1, Pass)]]), "race?");
        assert_eq!(listed(&[&[(1, Pass), (2, Aborted)]]), "");
    }

    #[test]
    fn a_leak_and_a_limit_are_kinds_of_their_own() {
        assert_eq!(listed(&[&[(1, Pass), (2, Leak)], &[(1, Pass), (2, Leak)]]), "leak");
        assert_eq!(listed(&[&[(1, Leak)], &[(1, Pass), (2, Crash)]]), "race? leak?");
        assert_eq!(listed(&[&[(1, Pass), (16, Exhausted)]]), "exhausted");
        assert!(!FailureKind::Leak.covers(Wrong) && !FailureKind::Race.covers(Leak));
        let [freeze] = known_failures(&[run(&[(2, Lost)])]).try_into().unwrap();
        assert!(!freeze.run);
    }

    #[test]
    fn what_a_run_was_given_is_kept_unless_it_is_fixed() {
        let entry = |scenario, kind| KnownFailure {
            note: Some("mine".into()),
            ..KnownFailure::new(scenario, kind)
        };
        let untested = entry("build", FailureKind::Crash);
        let flaky = KnownFailure { flaky: true, ..entry("cycle", FailureKind::Race) };
        let leak = entry("cycle", FailureKind::Leak);
        let given = vec![untested.clone(), flaky.clone(), leak];
        let kept = |status| {
            let mut run = run(&[(1, status)]);
            run.info.plan.known_failures = Some(given.clone());
            known_failures(&[run.clone(), run])
        };
        assert_eq!(kept(Leak), given);
        assert_eq!(kept(Pass), [untested, flaky]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_failure_of_the_runs_is_covered(
            outcomes in prop::collection::vec((1..4u32, prop::sample::select(Status::VARIANTS)), 0..6),
        ) {
            let mut run = run(&outcomes);
            run.info.plan.known_failures = Some(known_failures(std::slice::from_ref(&run)));
            prop_assert!(!run.trials.iter().any(|trial| run.info.plan.is_new_failure(trial)));
        }
    }
}

//! A confirmed fault, and what makes two of them one.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::generator::TestProgram;
use crate::analysis::rate::Rate;
use crate::model::units::count;
use crate::model::{
    Backtrace, Basis, Cause, Config, EXPLORE_PREFIX, Evidence, Feature, Features, KnownFailure,
    LEAK_PART, Outcome, PLAIN_PART, Perturb, RARE_PREFIX, ScenarioFile, Signature, Status,
};
use crate::program::Program;
use crate::runner::repro::ReproRuns;
use crate::triage::quick::{Confirmed, FEW_CYCLES};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    /// The shrunk program.
    pub text: String,
    pub threads: u32,
    pub operations: usize,
    /// Those of the shrunk program that matter.
    pub features: Features,
    /// The same of other shrunk programs that show this fault.
    #[serde(alias = "other_faces")]
    pub other_variants: Vec<Features>,
    pub outcome: Outcome,
    /// What the driver printed.
    pub output: String,
    /// In fresh processes, each of which ran for `window`.
    pub rate: Rate,
    pub window: Duration,
    /// The most cycles that a thread completed before it failed.
    pub cycles: u64,
    /// The generated program that it was first shrunk from, and when that was confirmed.
    pub program: u64,
    pub found_s: f64,
    /// `None` until the search has ended.
    pub checks: Option<Checks>,
    #[serde(default)]
    pub perturb: Perturb,
    /// Of the crash that led to it.
    #[serde(default)]
    pub backtrace: Backtrace,
    /// No one program repeats it. Its program is then not shrunk, its features are those that the
    /// failing programs share, and its rate counts generated programs.
    #[serde(default)]
    pub is_rare: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checks {
    pub repro: ReproRuns,
    /// The machine's other targets.
    pub others: Vec<OtherTarget>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherTarget {
    pub label: String,
    pub description: String,
    /// The worst of its attempts.
    pub status: Status,
}

/// The features that decide which programs meet a fault.
pub fn essential_features(test: &TestProgram) -> Features {
    let all = test.features();
    let essential: Features = all.iter().copied().filter(|it| !it.is_incidental()).collect();
    if essential.is_empty() { all } else { essential }
}

/// The first line of a program's file.
pub fn how_to_run(threads: u32, perturb: Perturb) -> String {
    match perturb {
        Perturb::Off => format!("# Run it with --threads {threads}"),
        _ => format!("# Run it with --threads {threads} --perturb {perturb}"),
    }
}

fn without_implied(features: &Features) -> Vec<Feature> {
    let is_implied =
        |it: &Feature| features.iter().any(|other| other != it && other.lineage().contains(it));
    features.iter().copied().filter(|it| !is_implied(it)).collect()
}

fn has_threads(features: &Features) -> bool {
    features.contains(&Feature::Threads) || features.contains(&Feature::ShortLivedThreads)
}

/// Whether two programs make the same kinds of call, in other places or at other times.
fn is_rearranged(a: &Features, b: &Features) -> bool {
    let matters = |feature: &&Feature| !feature.is_arrangement();
    a.iter().any(|it| matters(&it)) && a.iter().filter(matters).eq(b.iter().filter(matters))
}

/// A config that every known failure concerns whose features are among these.
pub fn config_of(features: &Features, target: &str) -> Config {
    let parts: Vec<&str> = features.iter().map(Into::into).chain([PLAIN_PART]).collect();
    let scenario = format!("{EXPLORE_PREFIX}{}", parts.join("+"));
    Config { scenario, target: target.into(), ..Config::default() }
}

impl Fault {
    /// `program` is the number of the generated program that `test` was shrunk from.
    pub fn new(
        test: &TestProgram,
        Confirmed { example, rate, cycles }: Confirmed,
        output: String,
        window: Duration,
        program: u64,
        found_s: f64,
    ) -> Self {
        Self {
            text: test.program.file.text.clone(),
            threads: test.threads,
            operations: test.program.operations().len(),
            features: essential_features(test),
            other_variants: Vec::new(),
            outcome: example.outcome,
            output,
            rate,
            window,
            cycles,
            program,
            found_s,
            checks: None,
            perturb: test.perturb,
            backtrace: Backtrace::default(),
            is_rare: false,
        }
    }

    pub fn is_racy(&self) -> bool {
        self.needs_threads() || !self.rate.always_fails() || self.cycles > FEW_CYCLES
    }

    /// For the failures of other programs, which may meet the fault in another call.
    fn signature(&self) -> Signature {
        Signature::of_fault(&self.outcome, true)
    }

    pub fn test_program(&self) -> anyhow::Result<TestProgram> {
        Ok(TestProgram::of(self.text.clone(), self.threads)?.with_perturb(self.perturb))
    }

    pub fn is_leak(&self) -> bool {
        self.outcome.status == Status::Leak
    }

    /// What makes a program meet it. That is not known of a rare one.
    pub fn variants(&self) -> impl Iterator<Item = &Features> {
        [&self.features].into_iter().chain(&self.other_variants).filter(|_| !self.is_rare)
    }

    /// Merges a failure into this fault early, if shrinking it would give a duplicate. One that needs
    /// no threads would give a better program.
    pub fn add_if_variant(&mut self, features: &Features, outcome: &Outcome) -> bool {
        let is_variant = self.signature().matches(outcome)
            && (has_threads(features) || !self.needs_threads())
            && self.variants().any(|own| is_rearranged(own, features));
        self.other_variants.extend(is_variant.then(|| features.clone()));
        is_variant
    }

    /// "sub-devices+images". A known failure covers every name that has all the parts of its own.
    pub fn name(&self) -> String {
        if !self.is_rare {
            return self.name_of(&self.features);
        }
        let place = self.backtrace.place().unwrap_or(self.outcome.reason.clone());
        format!("{RARE_PREFIX}{:08x}", crc32fast::hash(place.as_bytes()))
    }

    fn name_of(&self, variant: &Features) -> String {
        let parts = without_implied(variant).into_iter().map(<&str>::from);
        let parts: Vec<_> = self.is_leak().then_some(LEAK_PART).into_iter().chain(parts).collect();
        if parts.is_empty() { PLAIN_PART.into() } else { parts.join("+") }
    }

    /// Whether the entry covers any of its variants, since another run may name it by another.
    pub fn is_known_as(&self, entry: &KnownFailure, target: &str) -> bool {
        self.variants().map(|variant| self.name_of(variant)).chain([self.name()]).any(|name| {
            let scenario = format!("{EXPLORE_PREFIX}{name}");
            entry.covers(&Config { scenario, ..self.config(target) }, &self.outcome)
        })
    }

    pub fn config(&self, target: &str) -> Config {
        let scenario = format!("{EXPLORE_PREFIX}{}", self.name());
        Config {
            scenario,
            target: target.into(),
            threads: self.threads,
            perturb: self.perturb,
            ..Config::default()
        }
    }

    pub fn needs_threads(&self) -> bool {
        self.threads > 1 || has_threads(&self.features)
    }

    /// Nothing says how soon a callback comes.
    pub fn is_late(&self) -> bool {
        self.outcome.cause == Some(Cause::LostCallback)
    }

    pub fn basis(&self) -> Basis {
        let program =
            Program::parse(ScenarioFile { text: self.text.clone(), ..Default::default() });
        program.map(|program| program.basis()).unwrap_or_default().of(&self.outcome)
    }

    pub fn evidence(&self) -> Evidence {
        let fails_in_c = self.checks.as_ref().is_some_and(|checks| checks.repro.rate.fails());
        self.outcome.evidence().unwrap_or(Evidence::Lacking).with_reproducer(fails_in_c)
    }

    /// "uses sub-devices and images".
    pub fn usage(&self) -> String {
        let mut words: Vec<&str> =
            without_implied(&self.features).into_iter().map(Into::into).collect();
        words.retain(|&word| word != <&str>::from(Feature::Threads));
        match words.split_last() {
            None => "writes and reads buffers".into(),
            Some((only, [])) => format!("uses {only}"),
            Some((last, others)) => format!("uses {} and {last}", others.join(", ")),
        }
    }

    pub fn sentence(&self) -> String {
        let threads = count(self.threads.into(), "thread");
        let Outcome { status, reason, .. } = &self.outcome;
        let fails = match status {
            Status::Wrong => "returns wrong data",
            Status::Crash => "crashes",
            Status::Hang => "hangs",
            Status::Leak => "leaks",
            Status::Error => "gets an error",
            Status::Sanitizer => "gets a sanitizer's report",
            _ => &format!("ends as {status}"),
        };
        match self.is_rare {
            true => format!("A program {fails}, and could not be shrunk: {reason}."),
            false => format!("A program that {}, on {threads}, {fails}: {reason}.", self.usage()),
        }
    }

    /// One needs no more than the other, or the same in another arrangement, and they fail alike.
    /// A race that damages memory fails in any way, but seldom as a hang that can be confirmed.
    /// Equal features give one name, and so one fault, however they fail.
    fn is_same(&self, other: &Self) -> bool {
        let signature = self.signature();
        // A sanitizer's report names its bug, whatever program drew it.
        if [self, other].iter().any(|it| it.outcome.cause == Some(Cause::SanitizerReport)) {
            return signature.matches(&other.outcome);
        }
        let is_damage = |it: &Self| it.is_racy() && it.outcome.status != Status::Hang;
        let fails_alike = signature.matches(&other.outcome) || is_damage(self) && is_damage(other);
        let is_within = |a: &Features, b: &Features| {
            a == b || fails_alike && (a.is_subset(b) || b.is_subset(a) || is_rearranged(a, b))
        };
        let is_related =
            self.variants().any(|own| other.variants().any(|theirs| is_within(own, theirs)));
        self.is_leak() == other.is_leak()
            && (is_related || signature.has_assertion() && signature.matches(&other.outcome))
    }
}

/// Adds a fault, or a variant to one that is known. A fault keeps its smallest program, without
/// threads if it has one, and the time of its earliest. Gives whether it is new.
pub fn merge(faults: &mut Vec<Fault>, found: Fault) -> bool {
    let mut same: Vec<_> = faults.extract_if(.., |known| known.is_same(&found)).collect();
    let is_new = same.is_empty();
    same.push(found);
    let (program, found_s) = (same[0].program, same[0].found_s);
    let matter = |it: &Fault| it.features.iter().filter(|it| !it.is_arrangement()).count();
    same.sort_by_key(|it| {
        (it.is_rare, matter(it), it.needs_threads(), it.operations, it.features.len(), it.threads)
    });
    let mut smallest = Fault { program, found_s, ..same.remove(0) };
    for variant in same.iter().flat_map(Fault::variants) {
        if smallest.variants().all(|known| known != variant) {
            smallest.other_variants.push(variant.clone());
        }
    }
    faults.push(smallest);
    faults.sort_by(|a, b| a.found_s.total_cmp(&b.found_s));
    is_new
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FailureKind;
    use crate::model::Feature::*;

    fn fault(features: &[Feature], status: Status, message: &str) -> Fault {
        Fault {
            text: String::new(),
            threads: 1,
            operations: features.len(),
            features: features.iter().flat_map(|feature| feature.lineage()).collect(),
            other_variants: Vec::new(),
            outcome: Outcome { last_message: Some(message.into()), ..Outcome::new(status, "") },
            output: String::new(),
            rate: Rate { failed: 5, attempts: 5, other: 0 },
            window: Duration::ZERO,
            cycles: 0,
            program: 0,
            found_s: 0.0,
            checks: None,
            perturb: Perturb::Off,
            backtrace: Backtrace::default(),
            is_rare: false,
        }
    }

    fn names(found: impl IntoIterator<Item = Fault>) -> Vec<String> {
        let mut faults = Vec::new();
        found.into_iter().for_each(|fault| _ = merge(&mut faults, fault));
        faults.iter().map(Fault::name).collect()
    }

    #[test]
    fn a_smaller_program_that_fails_alike_takes_the_place_of_larger_ones() {
        let wrong = |features| fault(features, Status::Wrong, "");
        let larger = [wrong(&[SubBuffers, BufferToImage]), wrong(&[SubBuffers, Rectangles, Copy])];
        assert_eq!(
            names(larger.clone()),
            ["sub-buffers+buffer-to-image", "sub-buffers+rectangles+copy"]
        );
        assert_eq!(
            names(larger.into_iter().chain([wrong(&[SubBuffers, Copy])])),
            ["sub-buffers+copy"]
        );
    }

    #[test]
    fn the_same_calls_on_other_threads_or_queues_are_one_fault() {
        let crash = |features| fault(features, Status::Crash, "");
        let found = [
            crash(&[Map, SharedMemory]),
            crash(&[Map, SeveralQueues]),
            crash(&[Fill, SeveralQueues]),
        ];
        assert_eq!(names(found.clone()), ["map+several-queues", "fill+several-queues"]);
        let [variant, mut known, other] = found;
        assert!(!known.add_if_variant(&other.features, &other.outcome));
        assert!(!known.add_if_variant(&variant.features, &Outcome::new(Status::Hang, "")));
        assert!(
            known.add_if_variant(&variant.features, &variant.outcome)
                && known.other_variants == [variant.features]
        );
    }

    #[test]
    fn a_fault_is_shown_without_threads_if_it_can_be() {
        let crash = |features| fault(features, Status::Crash, "");
        let alone = Fault { operations: 9, ..crash(&[Map, SeveralQueues]) };
        let mut threaded = Fault { threads: 2, ..crash(&[Map, SharedMemory]) };
        assert!(!threaded.add_if_variant(&alone.features, &alone.outcome));
        assert_eq!(names([threaded, alone]), ["map+several-queues"]);
    }

    #[test]
    fn a_race_that_crashes_may_give_wrong_data_but_does_not_hide_a_hang() {
        let race = |features, status| Fault { threads: 2, ..fault(features, status, "") };
        let count = |status| {
            let crash = race(&[OutOfOrder, SharedQueue], Status::Crash);
            names([crash, race(&[OutOfOrder, Threads], status)]).len()
        };
        assert_eq!([Status::Wrong, Status::Hang].map(count), [1, 2]);
    }

    #[test]
    fn a_known_failure_covers_a_fault_by_any_variant_that_needs_as_much() {
        let mut found = fault(&[MapWrite, SeveralQueues], Status::Crash, "");
        found.other_variants.push(fault(&[MapWrite, SharedMemory], Status::Crash, "").features);
        let covers = |name| found.is_known_as(&KnownFailure::new(name, FailureKind::Race), "pocl");
        let names = ["explore:map+several-queues", "explore:map+shared-memory", "explore:map+fill"];
        assert_eq!(names.map(covers), [true, true, false]);
    }

    #[test]
    fn another_way_of_failing_is_another_fault_and_one_assertion_is_one() {
        let crash = fault(&[SubBuffers, Fill], Status::Crash, "Assertion `size' failed at 12");
        let others = [Status::Wrong, Status::Leak].map(|status| fault(&[SubBuffers], status, ""));
        assert_eq!(names(others.into_iter().chain([crash.clone()])).len(), 3);
        let twin = fault(&[Images], Status::Crash, "Assertion `size' failed at 40");
        assert_eq!(names([crash, twin]), ["images"]);
    }
}

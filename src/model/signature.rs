//! When two failures are the same fault: for grouping, for minimising, and for known failures.

use std::collections::{BTreeMap, BTreeSet};

use strum::VariantArray;

use super::{Cause, FailureKind, Outcome, Status, Trial, sanitizer, stacks};

/// What glibc prints when it finds that its heap was damaged earlier.
const HEAP_DAMAGE: [&str; 5] = ["malloc", "free()", "double free", "corrupted", "munmap_chunk"];

impl Outcome {
    pub fn has_damaged_heap(&self) -> bool {
        let message = self.last_message.as_deref().unwrap_or_default();
        HEAP_DAMAGE.iter().any(|sign| message.contains(sign))
    }

    /// Whether it took a timeout to tell.
    pub fn is_silence(&self) -> bool {
        self.status == Status::Hang || self.cause == Some(Cause::LostCallback)
    }
}

/// What a signature can ask of a failure, besides its status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
enum Field {
    Cause,
    Signal,
    ErrorCode,
    Call,
    Assertion,
    /// The kind of a sanitizer's report, and the driver's innermost functions in it.
    Report,
    /// The top frames in the driver, of the thread that crashed.
    Frames,
    /// Which check found wrong data.
    Check,
    /// The last that the driver printed.
    Message,
}

impl Field {
    fn read(self, outcome: &Outcome) -> Option<String> {
        match self {
            // The other causes say where a failure showed or whose it is, not what went wrong.
            Self::Cause => (outcome.cause)
                .filter(|it| matches!(it, Cause::LostCallback | Cause::StrayWrite | Cause::Stopped))
                .map(|cause| cause.to_string()),
            Self::Signal => outcome.signal.clone(),
            Self::ErrorCode => outcome.error_code.map(|code| code.to_string()),
            Self::Call => outcome.failed_call.as_deref().map(str::to_ascii_lowercase),
            Self::Assertion => (outcome.last_message.as_deref())
                .filter(|text| {
                    outcome.status == Status::Crash && text.to_lowercase().contains("assert")
                })
                .map(|text| without_figures(without_program(text))),
            Self::Report => (outcome.cause == Some(Cause::SanitizerReport))
                .then(|| sanitizer::without_callers(&outcome.reason)),
            Self::Frames => stacks::top_driver_frames(outcome.stacks.as_deref()?),
            Self::Check => {
                (outcome.status == Status::Wrong).then(|| without_figures(&outcome.reason))
            }
            Self::Message => outcome.last_message.as_deref().map(without_figures),
        }
    }
}

/// The C library begins a failed assertion with the program's name, which a replay does not share.
fn without_program(message: &str) -> &str {
    let rest = message.split_once(": ").map(|(_, rest)| rest);
    rest.filter(|rest| rest.contains(": Assertion `")).unwrap_or(message)
}

/// Addresses and offsets differ every time.
fn without_figures(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| word.starts_with(char::is_alphabetic));
    words.collect::<Vec<_>>().join(" ")
}

#[derive(Clone, Debug)]
enum Expected {
    Exactly(Option<String>),
    /// Compared only if both failures have it.
    IfKnown(Option<String>),
}

impl Expected {
    fn admits(&self, found: &Option<String>) -> bool {
        match self {
            Self::Exactly(value) => value == found,
            Self::IfKnown(value) => value.is_none() || found.is_none() || value == found,
        }
    }
}

/// The failures that count as one. A field that it lacks may have any value.
#[derive(Clone, Debug)]
pub struct Signature {
    statuses: BTreeSet<Status>,
    fields: BTreeMap<Field, Expected>,
}

impl Signature {
    /// Matches the failures that end just as `outcome` did.
    pub fn exact(outcome: &Outcome) -> Self {
        let expected = |&field: &Field| match field {
            // Most attempts have no stacks.
            Field::Frames => (field, Expected::IfKnown(field.read(outcome))),
            _ => (field, Expected::Exactly(field.read(outcome))),
        };
        let fields = Field::VARIANTS.iter().map(expected).collect();
        Self { statuses: [outcome.status].into(), fields }
    }

    /// Matches the failures that can have the cause of `outcome`, also in a smaller test. In a
    /// `concurrent` test, one race dies or hangs in whichever call comes next, and by any signal.
    pub fn of_fault(outcome: &Outcome, concurrent: bool) -> Self {
        let signature = Self::exact(outcome).without(&[Field::Check, Field::Message]);
        let damaged_heap = outcome.has_damaged_heap();
        let place = [Field::Call, Field::Signal, Field::Frames];
        match outcome.status {
            // A machine that went down tells nothing of the cause, so any failure may be it.
            Status::Lost => Self::of_statuses(Status::is_failure),
            Status::Exhausted => signature.without(&[Field::Call]),
            Status::Crash | Status::Hang if concurrent => signature.without(&place),
            // An assertion names its own place, and damage is found long after it was done.
            Status::Crash if damaged_heap || signature.has_assertion() => signature.without(&place),
            // A thread of the driver's is in no call of ours.
            Status::Crash => {
                signature.with(Field::Call, Expected::IfKnown(Field::Call.read(outcome)))
            }
            _ => signature,
        }
    }

    /// That of an entry in a file of known failures.
    pub fn of_kind(kind: FailureKind, call: Option<&str>) -> Self {
        let signature = Self::of_statuses(|status| kind.covers(status));
        match call.map(str::to_ascii_lowercase) {
            None => signature,
            call => signature.with(Field::Call, Expected::Exactly(call)),
        }
    }

    pub fn of_statuses(wanted: impl Fn(Status) -> bool) -> Self {
        let statuses = Status::VARIANTS.iter().copied().filter(|&status| wanted(status)).collect();
        Self { statuses, fields: BTreeMap::new() }
    }

    fn with(mut self, field: Field, expected: Expected) -> Self {
        self.fields.insert(field, expected);
        self
    }

    fn without(mut self, fields: &[Field]) -> Self {
        self.fields.retain(|field, _| !fields.contains(field));
        self
    }

    pub fn matches(&self, outcome: &Outcome) -> bool {
        self.statuses.contains(&outcome.status)
            && self.fields.iter().all(|(field, expected)| expected.admits(&field.read(outcome)))
    }

    /// Whether it asks for one assertion of the driver's or one report of a sanitizer's. Either
    /// identifies a fault by itself.
    pub fn has_assertion(&self) -> bool {
        let asks = |field| matches!(self.fields.get(field), Some(Expected::Exactly(Some(_))));
        asks(&Field::Assertion) || asks(&Field::Report)
    }

    /// Makes it match `outcome` too, by giving up only what differs. A test that ends in several
    /// ways without being changed has a race.
    pub fn widen(&mut self, outcome: &Outcome) {
        self.statuses.insert(outcome.status);
        self.fields.retain(|field, expected| expected.admits(&field.read(outcome)));
    }

    /// Takes its frames from the first matching failure that has stacks.
    pub fn learn_frames(&mut self, outcome: &Outcome) {
        if self.matches(outcome)
            && let Some(Expected::IfKnown(frames @ None)) = self.fields.get_mut(&Field::Frames)
        {
            *frames = Field::Frames.read(outcome);
        }
    }
}

/// The failed trials, grouped by exact signature, the commonest first. No group is empty.
pub fn by_signature<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Vec<Vec<&'a Trial>> {
    let mut groups: Vec<(Signature, Vec<&Trial>)> = Vec::new();
    for trial in trials.into_iter().filter(|trial| trial.outcome.status.is_failure()) {
        match groups.iter_mut().find(|(known, _)| known.matches(&trial.outcome)) {
            Some((known, group)) => {
                known.learn_frames(&trial.outcome);
                group.push(trial);
            }
            None => groups.push((Signature::exact(&trial.outcome), vec![trial])),
        }
    }
    groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.len()));
    groups.into_iter().map(|(_, group)| group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crash(signal: &str, call: Option<&str>) -> Outcome {
        let (signal, failed_call) = (Some(signal.into()), call.map(Into::into));
        Outcome { signal, failed_call, ..Outcome::new(Status::Crash, "") }
    }

    fn printed(message: &str) -> Outcome {
        Outcome { last_message: Some(message.into()), ..crash("SIGABRT", Some("clFinish")) }
    }

    #[test]
    fn only_figures_may_differ_within_an_exact_signature() {
        let signature = Signature::exact(&printed("bad block 0x7f3a at 12"));
        assert!(signature.matches(&printed("bad block 0x55e1 at 4096")));
        assert!(!signature.matches(&printed("corrupted size")));
    }

    #[test]
    fn only_a_race_may_die_in_another_call_or_by_another_signal() {
        let others = [
            crash("SIGSEGV", None),
            crash("SIGSEGV", Some("clFlush")),
            crash("SIGABRT", Some("clFinish")),
            printed("Assertion `size' failed"),
            Outcome::new(Status::Hang, ""),
        ];
        let matched = |concurrent| {
            let signature = Signature::of_fault(&crash("SIGSEGV", Some("clFinish")), concurrent);
            others.each_ref().map(|other| signature.matches(other))
        };
        assert_eq!(matched(false), [true, false, false, false, false]);
        assert_eq!(matched(true), [true, true, true, false, false]);
    }

    #[test]
    fn frames_tell_two_crashes_in_one_call_apart_where_both_have_stacks() {
        let plain = crash("SIGSEGV", Some("clFinish"));
        let inside = |function: &str, address: u32| {
            let stacks = format!(
                "Thread 1:\n#4 <signal handler called>\n#5 {address:#x} in {function} () from lib.so"
            );
            Outcome { stacks: Some(stacks), ..plain.clone() }
        };
        let mut signature = Signature::of_fault(&plain, false);
        assert!(signature.matches(&inside("unmap", 1)));
        signature.learn_frames(&inside("submit", 1));
        assert!(signature.matches(&plain) && signature.matches(&inside("submit", 2)));
        assert!(!signature.matches(&inside("unmap", 1)));
    }

    #[test]
    fn a_known_failure_with_a_call_covers_only_that_call() {
        let known = Signature::of_kind(FailureKind::Race, Some("clfinish"));
        let covered = [Some("clFinish"), Some("clFlush"), None];
        assert_eq!(covered.map(|call| known.matches(&crash("SIGBUS", call))), [true, false, false]);
    }
}

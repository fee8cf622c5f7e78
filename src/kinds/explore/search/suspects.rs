//! The programs that have failed or grown, and which of them is triaged next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use super::schedule::QUANTUM_S;
use crate::kinds::explore::generator::TestProgram;
use crate::kinds::explore::state::Unconfirmed;
use crate::model::{Features, Outcome, Perturb, Signature, Status};
use crate::supervisor::Observed;

/// Of failures, and as many of growth.
const MOST_WAITING: usize = 64;
const FREQUENT: usize = 3;
const MOST_IN_VAIN: usize = 32;

/// How a program failed, as far as one run tells.
#[derive(Clone)]
struct Symptom {
    outcome: Outcome,
    /// The driver's innermost frames, of a crash.
    place: Option<String>,
}

impl Symptom {
    fn is_like(&self, other: &Self) -> bool {
        let (a, b) = (&self.outcome, &other.outcome);
        // A hang shows in whichever call waits.
        if [a.status, b.status] == [Status::Hang; 2] {
            return true;
        }
        if let Some((own, theirs)) = self.place.as_ref().zip(other.place.as_ref()) {
            return own == theirs;
        }
        (a.status, &a.failed_call, &a.signal) == (b.status, &b.failed_call, &b.signal)
            && (a.status != Status::Sanitizer || Signature::exact(a).matches(b))
    }
}

pub struct Suspect {
    pub number: u64,
    pub test: TestProgram,
    pub features: Features,
    operations: usize,
    symptom: Symptom,
    /// Its first run.
    pub observed: Observed,
    /// In bytes for each call, if memory is what makes it a suspect.
    pub growth: Option<f64>,
    pub was_poisoned: bool,
    /// The numbers of the programs that had run in its process.
    pub earlier: Vec<u64>,
}

impl Suspect {
    pub fn new(number: u64, mut test: TestProgram, observed: Observed) -> Self {
        let was_poisoned = test.perturb.poisons_heap();
        if observed.outcome.status == Status::Leak {
            // Poison makes memory resident, and delays let a backlog grow.
            test.perturb = Perturb::Off;
        }
        let (features, operations) = (test.features(), test.program.operations().len());
        let symptom =
            Symptom { outcome: observed.outcome.clone(), place: observed.backtrace.place() };
        Self {
            number,
            test,
            features,
            operations,
            symptom,
            observed,
            growth: None,
            was_poisoned,
            earlier: Vec::new(),
        }
    }

    pub fn is_leak(&self) -> bool {
        self.observed.outcome.status == Status::Leak
    }

    pub fn unconfirmed(&self, why: &str) -> Unconfirmed {
        let Observed { outcome, output, backtrace, .. } = &self.observed;
        Unconfirmed::new(self.number, &self.test, outcome.clone(), why).keeping(output, backtrace)
    }
}

/// A triage under way.
struct Begun {
    symptom: Symptom,
    /// On the search's clock.
    began_s: f64,
    /// What its program needs so far, once it has been made smaller.
    needs: Option<Features>,
}

#[derive(Default)]
pub struct Suspects {
    waiting: Vec<Suspect>,
    /// By their programs' numbers.
    begun: BTreeMap<u64, Begun>,
    /// Of the latest triages that confirmed nothing.
    in_vain: VecDeque<Symptom>,
}

impl Suspects {
    /// Gives the least promising one, if there are too many.
    pub fn add(&mut self, suspect: Suspect) -> Option<Suspect> {
        let leaks = suspect.is_leak();
        self.waiting.push(suspect);
        let alike = || self.waiting.iter().enumerate().filter(|(_, it)| it.is_leak() == leaks);
        if alike().count() <= MOST_WAITING {
            return None;
        }
        let (last, _) = alike().max_by_key(|(_, it)| (self.waiting_like(it), self.cost(it)))?;
        Some(self.waiting.remove(last))
    }

    fn waiting_like(&self, suspect: &Suspect) -> usize {
        self.waiting.iter().filter(|it| it.symptom.is_like(&suspect.symptom)).count()
    }

    /// How many triages of its symptom are under way, or were in vain. Another is likely to be a
    /// duplicate, or in vain too.
    fn repeats(&self, suspect: &Suspect) -> usize {
        let symptoms = self.begun.values().map(|it| &it.symptom).chain(&self.in_vain);
        symptoms.filter(|it| it.is_like(&suspect.symptom)).count()
    }

    pub fn repeats_at(&self, place: usize) -> usize {
        self.repeats(&self.waiting[place])
    }

    /// Of its triage, in some order. A frequent failure ends many batches for as long as it waits.
    fn cost(&self, suspect: &Suspect) -> impl Ord + use<> {
        let alike = self.repeats(suspect);
        let is_frequent = self.waiting_like(suspect) >= FREQUENT;
        let hangs = suspect.observed.outcome.status == Status::Hang;
        // Each attempt at a hang is slow, so it must come often, as it does on more threads.
        let threads = suspect.test.threads;
        let by_threads = if hangs { u32::MAX - threads } else { u32::from(threads > 1) };
        // Faster growth is surer, and sooner proved. Several threads also make a heap unsteady.
        let growth = Reverse(suspect.growth.map(|bytes| bytes as u64));
        (alike, Reverse(is_frequent), hangs, by_threads, growth, suspect.operations)
    }

    /// The place of the best of those that grew, or else of those that failed. At most `most_alike`
    /// triages of one status are under way at once, so that one rare failure cannot take them all.
    /// One that has just begun may soon explain the others with its symptom, so they wait.
    pub fn best(&self, leaks: bool, most_alike: usize, now_s: f64) -> Option<usize> {
        let just_begun = || self.begun.values().filter(|it| now_s - it.began_s < QUANTUM_S);
        let may_begin = |(_, suspect): &(usize, &Suspect)| {
            let status = suspect.observed.outcome.status;
            suspect.is_leak() == leaks
                && !just_begun().any(|it| it.symptom.is_like(&suspect.symptom))
                && self.begun.values().filter(|it| it.symptom.outcome.status == status).count()
                    < most_alike
                && !self.would_repeat_triage(&suspect.features)
        };
        let waiting = self.waiting.iter().enumerate().filter(may_begin);
        waiting.min_by_key(|(_, it)| self.cost(it)).map(|(place, _)| place)
    }

    pub fn begin(&mut self, place: usize, now_s: f64) -> Suspect {
        let suspect = self.waiting.remove(place);
        let begun = Begun { symptom: suspect.symptom.clone(), began_s: now_s, needs: None };
        self.begun.insert(suspect.number, begun);
        suspect
    }

    pub fn note_needs(&mut self, number: u64, needs: Features) {
        self.begun.entry(number).and_modify(|begun| begun.needs = Some(needs));
    }

    pub fn end(&mut self, number: u64, was_in_vain: bool) {
        let ended = self.begun.remove(&number).filter(|_| was_in_vain);
        self.in_vain.extend(ended.map(|it| it.symptom));
        self.in_vain.drain(..self.in_vain.len().saturating_sub(MOST_IN_VAIN));
    }

    pub fn would_repeat_triage(&self, features: &Features) -> bool {
        self.begun.values().flat_map(|it| &it.needs).any(|needs| needs.is_subset(features))
    }

    pub fn take_waiting(&mut self, mut is_wanted: impl FnMut(&Suspect) -> bool) -> Vec<Suspect> {
        self.waiting.extract_if(.., |suspect| is_wanted(suspect)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LATER_S: f64 = 2.0 * QUANTUM_S;

    fn suspect(number: u64, status: Status, threads: u32) -> Suspect {
        let text = "each thread:\n q = queue\n m = buffer 64\n loop:\n  read q m await\n";
        let test = TestProgram::of(text.into(), threads).unwrap();
        Suspect::new(number, test, Observed::of(Outcome::new(status, "")))
    }

    #[test]
    fn a_new_kind_of_failure_goes_first_and_is_never_pushed_out() {
        let mut suspects = Suspects::default();
        assert!(suspects.add(suspect(1000, Status::Wrong, 8)).is_none());
        let crashes = (0..100).filter_map(|number| suspects.add(suspect(number, Status::Crash, 1)));
        assert_eq!(crashes.filter(|it| it.number != 1000).count(), 101 - MOST_WAITING);
        let next = || Some(suspects.begin(suspects.best(false, 2, LATER_S)?, 0.0).number);
        assert_eq!(Vec::from_iter(std::iter::from_fn(next)), [0, 1000, 1]);
    }

    #[test]
    fn a_symptom_whose_triage_was_in_vain_goes_after_others() {
        for (was_in_vain, expected) in [(false, 1), (true, 2)] {
            let mut suspects = Suspects::default();
            suspects.add(suspect(0, Status::Crash, 1));
            suspects.begin(0, 0.0);
            suspects.end(0, was_in_vain);
            suspects.add(suspect(1, Status::Crash, 1));
            suspects.add(suspect(2, Status::Wrong, 8));
            let best = suspects.best(false, 2, LATER_S).unwrap();
            assert_eq!(suspects.begin(best, LATER_S).number, expected);
        }
    }

    #[test]
    fn a_symptom_whose_triage_has_just_begun_waits_for_it() {
        let mut suspects = Suspects::default();
        suspects.add(suspect(0, Status::Crash, 1));
        suspects.begin(0, 0.0);
        suspects.add(suspect(1, Status::Crash, 1));
        assert_eq!([0.1, LATER_S].map(|now_s| suspects.best(false, 2, now_s)), [None, Some(0)]);
        suspects.add(suspect(2, Status::Wrong, 8));
        assert_eq!(suspects.best(false, 2, 0.1), Some(1));
    }
}

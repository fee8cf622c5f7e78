//! The programs that have failed or grown, and which of them is triaged next.

use std::collections::BTreeMap;

use crate::kinds::explore::generator::TestProgram;
use crate::model::{Features, Outcome, Perturb, Signature, Status};
use crate::supervisor::Observed;

/// Of failures, and as many of growth.
const MOST_WAITING: usize = 64;

pub struct Suspect {
    pub number: u64,
    pub test: TestProgram,
    pub features: Features,
    operations: usize,
    /// Its first run.
    pub observed: Observed,
    /// In bytes for each call, if memory is what makes it a suspect.
    pub growth: Option<f64>,
    /// The numbers of the programs that had run in its process.
    pub earlier: Vec<u64>,
}

impl Suspect {
    pub fn new(number: u64, mut test: TestProgram, observed: Observed) -> Self {
        if observed.outcome.status == Status::Leak {
            // Poison makes memory resident, and delays let a backlog grow.
            test.perturb = Perturb::Off;
        }
        let (features, operations) = (test.features(), test.program.operations().len());
        Self { number, test, features, operations, observed, growth: None, earlier: Vec::new() }
    }

    pub fn is_leak(&self) -> bool {
        self.observed.outcome.status == Status::Leak
    }
}

/// A triage under way.
struct Begun {
    outcome: Outcome,
    /// What its program needs so far, once it has been made smaller.
    needs: Option<Features>,
}

#[derive(Default)]
pub struct Suspects {
    waiting: Vec<Suspect>,
    /// By their programs' numbers.
    begun: BTreeMap<u64, Begun>,
}

impl Suspects {
    /// Gives the least promising one, if there are too many.
    pub fn add(&mut self, suspect: Suspect) -> Option<Suspect> {
        let leaks = suspect.is_leak();
        self.waiting.push(suspect);
        let alike = || self.waiting.iter().enumerate().filter(|(_, it)| it.is_leak() == leaks);
        let is_common = |suspect: &Suspect| {
            alike()
                .filter(|(_, it)| fail_alike(&it.observed.outcome, &suspect.observed.outcome))
                .count()
        };
        if alike().count() <= MOST_WAITING {
            return None;
        }
        let (last, _) = alike().max_by_key(|(_, it)| (is_common(it), self.cost(it)))?;
        Some(self.waiting.remove(last))
    }

    /// Of its triage, in some order. A failure like one under triage is likely to be a duplicate.
    fn cost(&self, suspect: &Suspect) -> impl Ord + use<> {
        let outcome = &suspect.observed.outcome;
        let alike = self.begun.values().filter(|it| fail_alike(&it.outcome, outcome)).count();
        (alike, outcome.status == Status::Hang, suspect.test.threads > 1, suspect.operations)
    }

    /// The place of the best of those that grew, or else of those that failed. At most `most_alike`
    /// triages of one status are under way at once, so that one rare failure cannot take them all.
    pub fn best(&self, leaks: bool, most_alike: usize) -> Option<usize> {
        let may_begin = |(_, suspect): &(usize, &Suspect)| {
            let status = suspect.observed.outcome.status;
            suspect.is_leak() == leaks
                && self.begun.values().filter(|it| it.outcome.status == status).count() < most_alike
                && !self.would_repeat_triage(&suspect.features)
        };
        let waiting = self.waiting.iter().enumerate().filter(may_begin);
        waiting.min_by_key(|(_, it)| self.cost(it)).map(|(place, _)| place)
    }

    pub fn begin(&mut self, place: usize) -> Suspect {
        let suspect = self.waiting.remove(place);
        let begun = Begun { outcome: suspect.observed.outcome.clone(), needs: None };
        self.begun.insert(suspect.number, begun);
        suspect
    }

    pub fn note_needs(&mut self, number: u64, needs: Features) {
        self.begun.entry(number).and_modify(|begun| begun.needs = Some(needs));
    }

    pub fn end(&mut self, number: u64) {
        self.begun.remove(&number);
    }

    pub fn would_repeat_triage(&self, features: &Features) -> bool {
        self.begun.values().flat_map(|it| &it.needs).any(|needs| needs.is_subset(features))
    }

    pub fn take_waiting(&mut self, mut is_wanted: impl FnMut(&Suspect) -> bool) -> Vec<Suspect> {
        self.waiting.extract_if(.., |suspect| is_wanted(suspect)).collect()
    }
}

fn fail_alike(a: &Outcome, b: &Outcome) -> bool {
    (a.status, &a.failed_call, &a.signal) == (b.status, &b.failed_call, &b.signal)
        && (a.status != Status::Sanitizer || Signature::exact(a).matches(b))
}

#[cfg(test)]
mod tests {
    use super::*;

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
        let next = || Some(suspects.begin(suspects.best(false, 2)?).number);
        assert_eq!(Vec::from_iter(std::iter::from_fn(next)), [0, 1000, 1]);
    }
}

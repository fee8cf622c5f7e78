//! Failures that were not confirmed for one program, and are a fault because they came for several.

use std::time::Duration;

use anyhow::Result;

use super::fault::{Fault, essential_features};
use super::generator::TestProgram;
use super::state::Search;
use crate::analysis::rate::Rate;
use crate::model::{Status, Ticket, Trial};
use crate::triage::quick::Confirmed;

/// For the command that replays one.
const WINDOW: Duration = Duration::from_secs(5);

/// The first such fault that the search lacks, with the smallest of its programs.
pub fn next_fault(search: &Search) -> Result<Option<Fault>> {
    for failure in &search.unconfirmed {
        let is_known = |fault: &Fault| failure.is_same(&fault.outcome, &fault.backtrace);
        let mut group = search.alike(failure);
        // A fault that was confirmed later may explain a crash. A sanitizer's report names its own.
        group.retain(|it| {
            it.outcome.status != Status::Crash || !search.would_repeat_fault(&it.features, false)
        });
        group.sort_by_key(|it| it.program);
        group.dedup_by_key(|it| it.program);
        if failure.programs_needed().is_none_or(|needed| group.len() < needed)
            || search.faults.iter().any(is_known)
        {
            continue;
        }
        let texts = group.iter().filter_map(|it| Some((it.text.as_ref()?, *it)));
        let Some((text, smallest)) = texts.min_by_key(|(text, _)| text.len()) else { continue };
        let test = TestProgram::of(text.clone(), smallest.threads)?.with_perturb(smallest.perturb);
        let attempts = u32::try_from(search.programs).unwrap_or(u32::MAX);
        let rate = Rate { failed: group.len() as u32, attempts, other: 0 };
        let (ticket, outcome) = (Ticket::default(), smallest.outcome.clone());
        let example = Trial { ticket, outcome, measures: None, wall_s: 0.0 };
        let confirmed = Confirmed { example, rate, cycles: 0 };
        let output = smallest.output.clone();
        let fault = Fault::new(&test, confirmed, output, WINDOW, smallest.program, search.spent_s);
        let mut features = essential_features(&test);
        features.retain(|feature| group.iter().all(|it| it.features.contains(feature)));
        let backtrace = smallest.backtrace.clone();
        return Ok(Some(Fault { features, backtrace, is_rare: true, ..fault }));
    }
    Ok(None)
}

/// Adds that fault, in place of the failures that it stands for.
pub fn add(search: &mut Search, fault: Fault) {
    search.unconfirmed.retain(|it| !it.is_same(&fault.outcome, &fault.backtrace));
    search.faults.push(fault);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::explore::state::Unconfirmed;
    use crate::model::{Backtrace, Outcome};

    const TEXT: &str = "each thread:\n q = queue\n m = buffer 64\n loop:\n  read q m await\n";

    fn crash(program: u64, place: &str) -> Unconfirmed {
        let test = TestProgram::of(TEXT.into(), 2).unwrap();
        let backtrace = Backtrace(vec!["clstress(+0x1)".into(), format!("libcl.so({place})")]);
        let failure = Unconfirmed::new(program, &test, Outcome::new(Status::Crash, ""), "");
        Unconfirmed { backtrace, ..failure }
    }

    #[test]
    fn four_programs_that_crash_in_one_place_are_one_fault_even_when_the_list_is_full() {
        let mut search = Search { programs: 900, ..Search::default() };
        let hang = Unconfirmed { outcome: Outcome::new(Status::Hang, ""), ..crash(0, "") };
        (0..50).for_each(|_| search.add_unconfirmed(hang.clone()));
        for (program, place) in [(1, "+0xa"), (2, "+0xa"), (3, "+0xb"), (4, "+0xa")] {
            search.add_unconfirmed(crash(program, place));
        }
        assert!(next_fault(&search).unwrap().is_none());
        search.add_unconfirmed(crash(5, "+0xa"));
        let fault = next_fault(&search).unwrap().unwrap();
        assert_eq!((fault.rate.failed, fault.rate.attempts), (4, 900));
        let outcome = Outcome::new(Status::Wrong, "");
        let confirmed = Fault { is_rare: false, outcome, ..fault.clone() };
        assert!(
            next_fault(&Search { faults: vec![confirmed], ..search.clone() }).unwrap().is_none()
        );
        add(&mut search, fault);
        assert!(next_fault(&search).unwrap().is_none());
        assert_eq!(search.unconfirmed.last().unwrap().program, 3);
        assert!(!search.would_repeat_fault(&crash(6, "").features, false));
    }
}

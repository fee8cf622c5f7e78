//! A failure that came in a batch, and does not come when its program runs alone.

use super::Fuzzer;
use super::suspects::Suspect;
use super::worker::Worker;
use crate::kinds::explore::state::{EarlierProgram, Unconfirmed};
use crate::model::Signature;
use crate::model::limits::MAX_DURATION;
use crate::model::units::count;
use crate::report::text::some_of;
use crate::supervisor::Observed;
use crate::triage::{Step, Stopped};

/// How often the whole batch is run again, and how many smaller ones are tried.
const REPEATS: usize = 2;
const MOST_CANDIDATES: usize = 32;
/// After so many in a row, the list has failed by luck or needs most of its programs.
const MOST_PASSES: usize = 8;
/// Of the programs that must run first, as files.
const MOST_KEPT: usize = 8;

/// Takes programs out of a list while it fails. `fails` gives the place at which a list failed.
/// `None` if the whole list does not fail again.
fn minimise<T: Clone>(
    whole: &[T],
    mut fails: impl FnMut(&[T]) -> Result<Option<usize>, Stopped>,
) -> Result<Option<Vec<T>>, Stopped> {
    let failed_at = (0..REPEATS).find_map(|_| fails(whole).transpose()).transpose()?;
    let Some(mut best) = failed_at.map(|at| whole[..=at].to_vec()) else { return Ok(None) };
    let (mut chunk, mut from) = (best.len().div_ceil(2), 0);
    let mut passes = 0;
    for _ in 0..MOST_CANDIDATES {
        if from >= best.len() && chunk > 1 {
            (chunk, from) = (chunk.div_ceil(2), 0);
        }
        chunk = chunk.min(best.len().div_ceil(2));
        if from >= best.len() || best.len() == 1 || passes == MOST_PASSES {
            break;
        }
        let rest = [&best[..from], &best[best.len().min(from + chunk)..]].concat();
        match fails(&rest)? {
            Some(at) => (best, passes) = (rest[..=at].to_vec(), 0),
            None => (from, passes) = (from + chunk, passes + 1),
        }
    }
    Ok(Some(best))
}

/// What the programs before a suspect have to do with its failure.
pub enum History {
    /// The batch did not fail again either.
    Unrelated,
    /// This one program has failed alone, and may have damaged the process for the suspect.
    Culprit(Box<Suspect>),
    Needed(Box<Unconfirmed>),
}

impl Fuzzer<'_> {
    /// `numbers` are the batch's programs, up to the one that `worker` triages.
    pub(super) fn examine_batch(
        &self,
        worker: &mut Worker,
        numbers: &[u64],
    ) -> Result<History, Stopped> {
        let perturb = worker.best.perturb;
        let generate =
            |&number: &u64| Some((number, self.generator.generate(number)?.with_perturb(perturb)));
        let whole = Vec::from_iter(numbers.iter().filter_map(generate));
        let (signature, mut latest) = (Signature::of_fault(&worker.outcome, true), None);
        let fewest = minimise(&whole, |programs| {
            match worker.wait_for_turn(Step::Reproduce) {
                Err(Stopped::OutOfTime) => return Ok(None),
                turn => turn?,
            }
            let mut attempts = self.run_batch(programs, MAX_DURATION)?;
            let last = attempts.pop().filter(|it| signature.matches(&it.observed.outcome));
            let failed_at = last.is_some().then_some(attempts.len());
            latest = last.or(latest.take());
            Ok(failed_at)
        })?;
        let (Some([earlier @ .., (number, test)]), Some(latest)) = (fewest.as_deref(), latest)
        else {
            return Ok(History::Unrelated);
        };
        if earlier.is_empty() {
            return Ok(History::Culprit(
                Suspect::new(*number, test.clone(), latest.observed).into(),
            ));
        }
        let why = format!(
            "it failed again only after {} in the same process ({}), so any of them may be the cause",
            count(earlier.len() as u64, "other program"),
            some_of(earlier.iter().map(|(number, _)| number.to_string()), MOST_KEPT, ", "),
        );
        let earlier = earlier.iter().take(MOST_KEPT).map(|(number, test)| EarlierProgram {
            program: *number,
            threads: test.threads,
            text: test.program.file.text.clone(),
        });
        let Observed { outcome, output, backtrace, .. } = latest.observed;
        let failure = Unconfirmed::new(*number, test, outcome, &why).keeping(&output, &backtrace);
        Ok(History::Needed(Unconfirmed { earlier: earlier.collect(), ..failure }.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fewest(fails: impl Fn(&[u32]) -> Option<usize>) -> Option<Vec<u32>> {
        minimise(&Vec::from_iter(0..200), |list| Ok(fails(list))).unwrap()
    }

    #[test]
    fn a_list_shrinks_to_the_programs_that_its_failure_needs() {
        let place = |list: &[u32], wanted| list.iter().position(|&it| it == wanted);
        assert_eq!(fewest(|list| place(list, 37).and(place(list, 199))), Some(vec![37, 199]));
        // Damage that shows at the end of the process, whatever ran last.
        assert_eq!(fewest(|list| place(list, 37).map(|_| list.len() - 1)), Some(vec![37]));
        assert_eq!(fewest(|list| (list.len() > 2).then_some(2)).unwrap().len(), 3);
        assert_eq!(fewest(|_| None), None);
        let mut runs = 0;
        let by_luck = |_: &[u32]| {
            runs += 1;
            Ok((runs == 1).then_some(99))
        };
        assert_eq!(minimise(&[0; 200], by_luck).unwrap().unwrap().len(), 100);
        assert_eq!(runs, 1 + MOST_PASSES);
    }
}

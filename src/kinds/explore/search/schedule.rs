//! Which work gets the next free place among the `--workers`: the search, or one of the triages.
//!
//! While both have work they share the time. A triage gives up its place between attempts, so that
//! one of a rare failure holds up neither the search nor the triages that take a few seconds.

/// Of the workers' time, while there are also programs to run.
const TRIAGE_SHARE: f64 = 1.0 / 3.0;
/// A triage keeps its rank for this long, which is enough for most.
const QUANTUM_S: f64 = 2.0;
/// After each of those it ranks as if it had begun this many times as much later.
const DELAY_FACTOR: f64 = 12.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Search,
    NewTriage,
    /// Of the program with this number.
    Resume(u64),
}

/// All times are in seconds of the search's own clock.
pub struct Schedule {
    places: u32,
    searching: u32,
    triaging: u32,
    /// The triages without a place: each one's rank, of which the lowest goes first, and program.
    paused: Vec<(f64, u64)>,
    /// How much time the triages may still take before the search must have its turn.
    credit_s: f64,
    most_credit_s: f64,
    now_s: f64,
}

impl Schedule {
    /// The triages may get ahead of the search by `credit_s`, so that the first finds come soon.
    pub fn new(places: u32, credit_s: f64, now_s: f64) -> Self {
        Self {
            places,
            searching: 0,
            triaging: 0,
            paused: Vec::new(),
            credit_s,
            most_credit_s: credit_s,
            now_s,
        }
    }

    /// Call it before any change.
    pub fn advance(&mut self, now_s: f64) {
        let elapsed_s = now_s - std::mem::replace(&mut self.now_s, now_s);
        let earned = f64::from(self.searching) * TRIAGE_SHARE / (1.0 - TRIAGE_SHARE);
        let gain_s = elapsed_s * (earned - f64::from(self.triaging));
        self.credit_s = (self.credit_s + gain_s).min(self.most_credit_s);
    }

    /// `None` if no place is free, or nothing wants one.
    pub fn next(&self, can_search: bool, has_suspect: bool) -> Option<Work> {
        let paused = self.paused.iter().map(|&(rank, number)| (rank, Work::Resume(number)));
        let triages = paused.chain(has_suspect.then_some((self.now_s, Work::NewTriage)));
        let triage = triages.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, work)| work);
        let search = can_search.then_some(Work::Search);
        let work = if self.credit_s > 0.0 { triage.or(search) } else { search.or(triage) };
        work.filter(|_| self.searching + self.triaging < self.places)
    }

    pub fn begin(&mut self, work: Work) {
        self.paused.retain(|&(_, number)| work != Work::Resume(number));
        *self.count_of(work) += 1;
    }

    pub fn end(&mut self, work: Work) {
        *self.count_of(work) -= 1;
    }

    fn count_of(&mut self, work: Work) -> &mut u32 {
        if work == Work::Search { &mut self.searching } else { &mut self.triaging }
    }

    /// Takes the place of a triage that began at `began_s`, and has had `spent_s` since.
    pub fn pause(&mut self, number: u64, began_s: f64, spent_s: f64) {
        self.triaging -= 1;
        let delay_s = DELAY_FACTOR * QUANTUM_S * (spent_s / QUANTUM_S).floor();
        self.paused.push((began_s + delay_s, number));
    }

    pub fn triages(&self) -> usize {
        self.triaging as usize + self.paused.len()
    }

    pub fn is_idle(&self) -> bool {
        self.searching == 0 && self.triages() == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_triages_leave_the_search_two_thirds_of_the_time() {
        for places in [1, 2, 5] {
            // A long search without a failure earns the triages nothing more.
            let mut schedule = Schedule::new(places, 10.0, 0.0);
            schedule.begin(Work::Search);
            schedule.advance(1000.0);
            schedule.end(Work::Search);
            let mut searches = 0;
            for second in 1001..=1100 {
                let begin = || schedule.next(true, true).inspect(|&work| schedule.begin(work));
                let begun = Vec::from_iter(std::iter::from_fn(begin));
                assert_eq!(begun.len(), places as usize);
                searches += begun.iter().filter(|&&work| work == Work::Search).count() as u32;
                schedule.advance(second.into());
                begun.into_iter().for_each(|work| schedule.end(work));
            }
            assert!(
                searches.abs_diff((100 * places - 10) * 2 / 3) <= places,
                "{searches} in {places}"
            );
        }
    }

    #[test]
    fn a_long_triage_lets_new_ones_go_first_for_a_while() {
        let next_after = |spent_s, now_s| {
            let mut schedule = Schedule::new(1, 100.0, now_s);
            schedule.begin(Work::NewTriage);
            schedule.pause(7, 0.0, spent_s);
            [schedule.next(true, true), schedule.next(true, false)].map(Option::unwrap)
        };
        assert_eq!(next_after(1.0, 1.0), [Work::Resume(7); 2]);
        assert_eq!(next_after(8.0, 8.0), [Work::NewTriage, Work::Resume(7)]);
        assert_eq!(next_after(8.0, 100.0), [Work::Resume(7); 2]);
    }
}

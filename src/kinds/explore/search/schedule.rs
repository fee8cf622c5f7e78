//! Which work gets the next free place among the `--workers`: the search, or one of the triages.
//!
//! While both have work they share the time. A triage gives up its place between attempts, so that
//! one of a rare failure holds up neither the search nor the triages that take a few seconds.

/// Of the workers' time, while there are also programs to run.
const TRIAGE_SHARE: f64 = 0.25;
/// With so many places, one is kept for the search: it gives the triages better suspects to choose from.
const PLACES_TO_KEEP_ONE: u32 = 3;
/// A triage keeps its rank for this long, which is enough for most.
pub const QUANTUM_S: f64 = 2.0;
/// After each of those it ranks as if it had begun this much later, and later again for each in which
/// its program got no smaller.
const SPENT_DELAY_S: f64 = 3.0;
const STALLED_DELAY_S: f64 = 24.0;
/// A new triage ranks this much later for each of the first few that have had its symptom.
const REPEAT_DELAY_S: f64 = 24.0;
const MOST_REPEATS: usize = 4;

/// Of a triage. The lowest goes first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Rank {
    Confirming,
    /// As if it had begun at this time.
    Since(f64),
}

/// The time that a triage has had.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub all_s: f64,
    /// Since its program last got smaller.
    pub stalled_s: f64,
    /// In its latest turn.
    pub turn_s: f64,
    /// Besides that, for silences to end. The CPUs were then free for the others.
    pub waited_s: f64,
    /// It then goes first, even without credit: a few attempts make a find of all that it has spent.
    pub is_confirming: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Search,
    NewTriage,
    /// The triage of a leak. It always takes long, so it has a share of its own and keeps its place.
    Growth,
    /// Of the program with this number.
    Resume(u64),
}

/// All times are in seconds of the search's own clock.
pub struct Schedule {
    places: u32,
    searching: u32,
    triaging: u32,
    following_growth: u32,
    /// The triages without a place: each one's rank and program.
    paused: Vec<(Rank, u64)>,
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
            following_growth: 0,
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

    /// `None` if no place is free, or nothing wants one. `repeats` is of the next suspect, if any.
    pub fn next(&self, can_search: bool, repeats: Option<usize>) -> Option<Work> {
        let paused = self.paused.iter().map(|&(rank, number)| (rank, Work::Resume(number)));
        let rank = |repeats: usize| {
            Rank::Since(self.now_s + REPEAT_DELAY_S * repeats.min(MOST_REPEATS) as f64)
        };
        let triages = paused.chain(repeats.map(|repeats| (rank(repeats), Work::NewTriage)));
        let (rank, triage) = triages.reduce(|a, b| if b.0 < a.0 { b } else { a }).unzip();
        let search = can_search.then_some(Work::Search);
        let needs_search = self.searching == 0 && self.places >= PLACES_TO_KEEP_ONE;
        let is_triages_turn =
            (self.credit_s > 0.0 || rank == Some(Rank::Confirming)) && !needs_search;
        let work = if is_triages_turn { triage.or(search) } else { search.or(triage) };
        work.filter(|_| self.searching + self.triaging + self.following_growth < self.places)
    }

    pub fn begin(&mut self, work: Work) {
        self.paused.retain(|&(_, number)| work != Work::Resume(number));
        *self.count_of(work) += 1;
    }

    pub fn end(&mut self, work: Work) {
        *self.count_of(work) -= 1;
    }

    fn count_of(&mut self, work: Work) -> &mut u32 {
        match work {
            Work::Search => &mut self.searching,
            Work::NewTriage | Work::Resume(_) => &mut self.triaging,
            Work::Growth => &mut self.following_growth,
        }
    }

    /// Takes the place of a triage that began at `began_s`.
    pub fn pause(&mut self, number: u64, began_s: f64, spent: Spent) {
        self.triaging -= 1;
        self.credit_s += spent.waited_s;
        // A stalled triage seldom ends in a find, so the search gets more time beside it.
        if spent.stalled_s >= QUANTUM_S {
            self.credit_s -= spent.turn_s;
        }
        let quanta = |seconds: f64| (seconds / QUANTUM_S).floor();
        let delay_s =
            SPENT_DELAY_S * quanta(spent.all_s) + STALLED_DELAY_S * quanta(spent.stalled_s);
        let rank =
            if spent.is_confirming { Rank::Confirming } else { Rank::Since(began_s + delay_s) };
        self.paused.push((rank, number));
    }

    pub fn triages(&self) -> usize {
        (self.triaging + self.following_growth) as usize + self.paused.len()
    }

    pub fn is_idle(&self) -> bool {
        self.searching == 0 && self.triages() == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_triages_leave_the_search_three_quarters_of_the_time() {
        for places in [1, 2, 5] {
            // A long search without a failure earns the triages nothing more.
            let mut schedule = Schedule::new(places, 10.0, 0.0);
            schedule.begin(Work::Search);
            schedule.advance(1000.0);
            schedule.end(Work::Search);
            let mut searches = 0;
            for second in 1001..=1100 {
                let begin = || schedule.next(true, Some(0)).inspect(|&work| schedule.begin(work));
                let begun = Vec::from_iter(std::iter::from_fn(begin));
                assert_eq!(begun.len(), places as usize);
                searches += begun.iter().filter(|&&work| work == Work::Search).count() as u32;
                schedule.advance(second.into());
                begun.into_iter().for_each(|work| schedule.end(work));
            }
            assert!(
                searches.abs_diff((100 * places - 10) * 3 / 4) <= places,
                "{searches} in {places}"
            );
        }
    }

    #[test]
    fn a_leak_takes_a_place_and_none_of_the_other_triages_time() {
        let mut schedule = Schedule::new(2, 1.0, 0.0);
        schedule.begin(Work::Growth);
        schedule.advance(100.0);
        assert_eq!(schedule.next(true, Some(0)), Some(Work::NewTriage));
        schedule.begin(Work::NewTriage);
        assert_eq!(schedule.next(true, Some(0)), None);
    }

    #[test]
    fn waiting_is_not_taken_from_the_triages_share_and_stalling_is_taken_twice() {
        let goes_on = |turn_s, waited_s, stalled_s| {
            let mut schedule = Schedule::new(1, 4.0, 0.0);
            schedule.begin(Work::NewTriage);
            schedule.advance(turn_s + waited_s);
            let spent = Spent { all_s: turn_s, stalled_s, turn_s, waited_s, is_confirming: false };
            schedule.pause(7, 0.0, spent);
            schedule.next(true, None) == Some(Work::Resume(7))
        };
        assert!(goes_on(3.0, 0.0, 0.0) && goes_on(3.0, 5.0, 0.0) && !goes_on(5.0, 0.0, 0.0));
        assert!(goes_on(1.5, 0.0, QUANTUM_S) && !goes_on(3.0, 0.0, QUANTUM_S));
    }

    #[test]
    fn a_triage_that_confirms_goes_on_without_credit_and_before_older_ones() {
        let next = |is_confirming| {
            let mut schedule = Schedule::new(2, 1.0, 0.0);
            (0..2).for_each(|_| schedule.begin(Work::NewTriage));
            schedule.advance(10.0);
            schedule.pause(6, 0.0, Spent::default());
            schedule.pause(7, 5.0, Spent { is_confirming, ..Spent::default() });
            schedule.next(true, None)
        };
        assert_eq!([false, true].map(next), [Some(Work::Search), Some(Work::Resume(7))]);
    }

    #[test]
    fn one_of_several_places_is_kept_for_the_search() {
        for (places, expected) in [(2, 0), (4, 1)] {
            let mut schedule = Schedule::new(places, 100.0, 0.0);
            let begin = || schedule.next(true, Some(0)).inspect(|&work| schedule.begin(work));
            assert_eq!(
                std::iter::from_fn(begin).filter(|&it| it == Work::Search).count(),
                expected
            );
        }
    }

    #[test]
    fn a_long_triage_lets_new_symptoms_go_first_for_a_while_and_a_stalled_one_for_longer() {
        let goes_on = |all_s, stalled_s, now_s, repeats| {
            let mut schedule = Schedule::new(1, 100.0, now_s);
            schedule.begin(Work::NewTriage);
            schedule.pause(7, 0.0, Spent { all_s, stalled_s, ..Spent::default() });
            schedule.next(true, repeats) == Some(Work::Resume(7))
        };
        assert!(goes_on(1.0, 1.0, 1.0, Some(0)) && goes_on(8.0, 8.0, 8.0, None));
        assert!(!goes_on(8.0, 1.0, 8.0, Some(0)) && goes_on(8.0, 1.0, 8.0, Some(2)));
        assert!(goes_on(8.0, 1.0, 40.0, Some(0)) && !goes_on(8.0, 8.0, 40.0, Some(2)));
    }
}

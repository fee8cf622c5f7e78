//! What a kernel file needs, since the model cannot follow it: a first run on one thread.
//!
//! Each thread in turn makes its first cycles while the others wait. Its data repeats after a few
//! cycles, and a digest of each read of the kernel's output must from then on be what it was in that run.

use std::collections::HashSet;

use super::names::Region;
use super::values::common_period;
use super::{Compiler, Note, Phase};
use crate::program::code::{Expr, Intrinsic, Operator, Part, Place, Step, VariableId};
use crate::program::limits;
use crate::program::lint::facts::{Access, Line};

/// Two inputs take turns, so that a command that does nothing leaves the other's result.
const SHORTEST_PERIOD: usize = 2;
/// The first period may still see what the set-up left, the second is kept, and the third shows
/// whether it repeats. [`Intrinsic::Recall`] counts on this.
const PERIODS_ALONE: u64 = 3;

/// Why a kernel file's output is not compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
pub enum Unchecked {
    #[strum(to_string = "the file says that it varies")]
    Varies,
    #[strum(to_string = "nothing reads or maps it")]
    Unread,
    #[strum(to_string = "SVM begins with undefined contents")]
    Svm,
    #[strum(to_string = "`discard` leaves undefined contents")]
    Discard,
    #[strum(to_string = "a failed event leaves undefined contents")]
    FailedEvents,
    #[strum(to_string = "the loop's lists take too many cycles to start again together")]
    LongPeriod,
}

/// What one role's cycle has so far.
#[derive(Default)]
pub struct Repeating {
    /// After how many cycles its lists start again together. 0 before the first.
    period: usize,
    /// The counter of each line that takes fresh data.
    places: Vec<VariableId>,
    /// The digest of each line that looks at data, with what it is called.
    digests: Vec<(VariableId, Expr)>,
}

/// What a kernel file writes, and all that commands make of it.
pub fn user_kernel_output(notes: &HashSet<Note>) -> HashSet<Line> {
    let mut reached = HashSet::new();
    loop {
        let before = reached.len();
        for note in notes {
            match *note {
                Note::UserKernelOutput(root) => reached.insert(root),
                Note::Flow(from, to) => reached.contains(&from) && reached.insert(to),
                _ => false,
            };
        }
        if reached.len() == before {
            return reached;
        }
    }
}

impl Compiler<'_> {
    /// Notes where one command's data may go.
    pub fn note_flows(&mut self, accesses: &[Access]) {
        for to in accesses.iter().filter(|access| access.writes) {
            for from in accesses.iter().filter(|access| !access.writes) {
                self.note(Note::Flow(from.root, to.root));
            }
        }
    }

    pub(super) fn unchecked(&self) -> Option<Unchecked> {
        let holds = |why: &Unchecked| match why {
            Unchecked::Varies => self.program.header.varies,
            Unchecked::Unread => {
                !self.user_kernel_output.iter().any(|&root| self.noted(Note::Observed(root)))
            }
            Unchecked::FailedEvents => self.noted(Note::FailedEvents),
            _ => self.noted(Note::Unchecked(*why)),
        };
        let mut all = <Unchecked as strum::VariantArray>::VARIANTS.iter().copied();
        if self.noted(Note::UserKernelLaunch) { all.find(holds) } else { None }
    }

    /// Whether reads are compared with a first run. All memory must then begin with contents.
    pub fn compares_with_first_run(&self) -> bool {
        self.noted(Note::UserKernelLaunch) && self.unchecked().is_none()
    }

    fn repeats_here(&self) -> bool {
        self.phase == Phase::Cycle && self.setting.verify && self.compares_with_first_run()
    }

    /// This line does the same again after `period` turns.
    pub fn turns_with(&mut self, period: usize) {
        if self.phase == Phase::Cycle && self.counter.is_none() {
            let known = &mut self.part.repeating.period;
            *known = common_period((*known).max(SHORTEST_PERIOD), period).min(limits::TURNS);
            if *known > limits::COMPARED_PERIOD {
                self.note(Note::Unchecked(Unchecked::LongPeriod));
            }
        }
    }

    /// Where data repeats, each line has a counter: those of two threads may come in any order.
    pub(super) fn own_place(&mut self) -> Option<VariableId> {
        let place = self.repeats_here().then(|| self.variable("place", "atomic_ullong"))?;
        self.part.repeating.places.push(place);
        Some(place)
    }

    /// The address of the digest for what this line looks at, if it needs one.
    pub fn digest(&mut self, region: &Region, what: &Expr) -> Option<Expr> {
        let is_needed =
            self.repeats_here() && self.user_kernel_output.contains(&region.memory.root);
        let digest = is_needed.then(|| self.variable("digest", "size_t"))?;
        self.part.repeating.digests.push((digest, what.clone()));
        Some(Expr::address(digest))
    }

    /// Gives the role that was just compiled its first run. A set-up that builds or launches the
    /// user's kernel is part of it, so that no race in the driver passes for that kernel's fault.
    pub(super) fn add_first_run(&mut self, role: &mut Part, sets_up_alone: bool) {
        let Repeating { period, places, digests } = std::mem::take(&mut self.part.repeating);
        let period = period.max(SHORTEST_PERIOD) as u64;
        role.first_run_cycles = if digests.is_empty() { 1 } else { PERIODS_ALONE * period };
        let cycles = self.variable("cycles", "long");
        let phase = Expr::get(cycles).with(Operator::Modulo, period);
        let restart = |(place, line): (VariableId, u64)| {
            let first = Expr::Thread.with(Operator::Times, 4099).with(Operator::Plus, line * 1021);
            Step::Set(
                place.into(),
                phase.clone().with(Operator::Times, 31).with(Operator::Plus, first),
            )
        };
        role.cycle.splice(..0, places.into_iter().zip(1..).map(restart));
        for (digest, what) in digests {
            let variable = self.variable("first", "size_t");
            self.code.variables[variable].length = Some(period as usize);
            let first = Expr::Address(Place { variable, index: Some(phase.clone().into()) });
            let periods = Expr::get(cycles).with(Operator::Over, period);
            let arguments = vec![Expr::address(digest), first, periods, what];
            role.check.push(Step::Intrinsic(Intrinsic::Recall, arguments, None));
        }
        role.check.push(Step::Set(cycles.into(), Expr::get(cycles).with(Operator::Plus, 1)));

        // Every thread counts once when it is ready, and once when it has had its turn.
        let counter =
            self.turns_taken.unwrap_or_else(|| self.shared_variable("turns", "atomic_int"));
        self.turns_taken = Some(counter);
        let threads = Expr::Named("THREADS".into(), self.setting.threads.into());
        let count_until = |more: Expr| {
            let wanted = threads.clone().with(Operator::Plus, more);
            Step::Intrinsic(Intrinsic::CountUntil, vec![Expr::address(counter), wanted], None)
        };
        let at = if sets_up_alone { 0 } else { role.set_up.len() };
        role.set_up.insert(at, count_until(Expr::Thread));
        let has_had_turn = Expr::get(cycles).with(Operator::Equals, role.first_run_cycles);
        role.check.push(Step::If(has_had_turn, vec![count_until(threads.clone())]));
    }
}

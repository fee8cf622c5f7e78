//! How long each thread has gone without a call returning, in all processes of a trial.

use std::time::Duration;

use super::facts::State;
use crate::board::{Board, Call, Slot};
use crate::model::limits::SLOWEST_WAIT_FACTOR;
use crate::model::{Phase, Settings};

/// How often a silent first launch is looked at for signs of a compiler.
const COMPILER_LOOK: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Default)]
struct Watched {
    progress: u64,
    /// The call that the thread was in at the last look, and for how long.
    call: Option<Call>,
    stalled: Duration,
}

pub struct Stalls<'a> {
    timeout: Duration,
    build_timeout: Duration,
    cpus: usize,
    boards: &'a [Board],
    /// Those whose process has not exited. The others stay in their last call.
    live: Vec<&'a Board>,
    /// For each board, its phase and its slots.
    seen: Vec<(Phase, Vec<Watched>)>,
    /// Since anything at all happened.
    pub quiet: Duration,
    /// Of `quiet`: the part in which nothing used a CPU, and the part since that was looked at.
    idle: Duration,
    unexamined: Duration,
    /// The longest that a call which runs commands has taken to return.
    slowest_wait: Duration,
}

impl<'a> Stalls<'a> {
    pub fn new(boards: &'a [Board], settings: &Settings) -> Self {
        let fresh = |board: &Board| board.slots().map(|_| Watched::default()).collect();
        Self {
            timeout: settings.timeout,
            build_timeout: settings.build_timeout,
            cpus: num_cpus::get(),
            boards,
            live: boards.iter().collect(),
            seen: boards.iter().map(|board| (Phase::Start, fresh(board))).collect(),
            quiet: Duration::ZERO,
            idle: Duration::ZERO,
            unexamined: Duration::ZERO,
            slowest_wait: Duration::ZERO,
        }
    }

    /// `is_idle` tells whether no thread of the workers, or of what they started, wants a CPU.
    pub fn advance(&mut self, elapsed: Duration, states: &[State], is_idle: impl FnOnce() -> bool) {
        let live = self.boards.iter().zip(states).filter(|&(_, &state)| state != State::Exited);
        let earlier = std::mem::replace(&mut self.live, live.map(|(board, _)| board).collect());
        let mut moved = earlier.len() != self.live.len();
        for (board, (earlier_phase, slots)) in self.boards.iter().zip(&mut self.seen) {
            let phase = board.header().phase();
            moved |= std::mem::replace(earlier_phase, phase) != phase;
            for (slot, watched) in board.slots().zip(slots) {
                let (progress, call) = (slot.progress(), slot.call());
                let returned = progress != watched.progress;
                if returned && watched.call.is_some_and(Call::may_run_commands) {
                    self.slowest_wait = self.slowest_wait.max(watched.stalled);
                }
                let waiting = !returned && call.is_some();
                let stalled = if waiting { watched.stalled + elapsed } else { Duration::ZERO };
                *watched = Watched { progress, call, stalled };
                moved |= returned;
            }
        }
        if moved {
            (self.quiet, self.idle, self.unexamined) =
                (Duration::ZERO, Duration::ZERO, Duration::ZERO);
            return;
        }
        self.quiet += elapsed;
        self.unexamined += elapsed;
        if self.unexamined >= COMPILER_LOOK && self.slots().any(Slot::is_patient) {
            let stretch = std::mem::take(&mut self.unexamined);
            self.idle += if is_idle() { stretch } else { Duration::ZERO };
        }
    }

    fn slots(&self) -> impl Iterator<Item = Slot<'a>> {
        self.live.iter().flat_map(|board| board.slots())
    }

    /// `--timeout`, unless the device has shown that its commands take about that long.
    fn ordinary_limit(&self) -> Duration {
        let learnt = Duration::from_secs((self.slowest_wait * SLOWEST_WAIT_FACTOR).as_secs());
        self.timeout.max(learnt)
    }

    /// The limit of a thread whose call may be waiting for the compiler. A launch is not, if
    /// nothing has used a CPU for as long as any other call may take.
    fn patient_limit(&self, slot: Slot) -> Duration {
        let ordinary = self.ordinary_limit();
        match !slot.call().is_some_and(Call::compiles) && self.idle >= ordinary {
            true => ordinary,
            false => self.build_timeout.max(ordinary),
        }
    }

    /// The time limit that the whole trial has run over, if any.
    pub fn exceeded(&self) -> Option<Duration> {
        if let Some((_, limit)) = self.outwaited() {
            return Some(limit);
        }
        let patient = self.slots().filter(|slot| slot.is_patient());
        let limit = match patient.map(|slot| self.patient_limit(slot)).max() {
            Some(limit) => limit,
            None if self.slots().any(|slot| slot.call().is_some()) => {
                self.ordinary_limit().saturating_mul(self.crowding())
            }
            // An application may do as it likes outside OpenCL.
            None if self.is_application() => return None,
            // With no thread in the driver, the time is our own: making large inputs can take long.
            None => self.build_timeout.max(self.timeout),
        };
        (self.quiet >= limit).then_some(limit)
    }

    fn is_application(&self) -> bool {
        self.boards.iter().any(|board| board.application().is_some())
    }

    /// An application's threads cannot be made to rest, to see whether they starve one that is
    /// stuck. So that one gets several times its limit. Gives its process and slot, and that time.
    pub fn outwaited(&self) -> Option<((usize, usize), Duration)> {
        self.stuck().find_map(|(process, index)| {
            let (board, stalled) = (&self.boards[process], self.seen[process].1[index].stalled);
            let cells = board.application()?;
            let limit = self.limit_of(board.slots().nth(index)?) * SLOWEST_WAIT_FACTOR;
            // The threads that go on may yet set the user event that it waits for.
            (stalled >= limit && !cells.awaits_unset_user_event(&cells.threads[index]))
                .then_some(((process, index), limit))
        })
    }

    fn limit_of(&self, slot: Slot) -> Duration {
        if slot.is_patient() { self.patient_limit(slot) } else { self.ordinary_limit() }
    }

    /// How many processes each CPU has, while they load their driver or let go of it. They do so
    /// all at once, and none need return before the others.
    fn crowding(&self) -> u32 {
        let is_busy = |board: &&Board| {
            matches!(board.header().phase(), Phase::Start | Phase::Setup | Phase::Exit)
                && board.slots().any(|slot| slot.call().is_some())
        };
        self.live.iter().copied().filter(is_busy).count().div_ceil(self.cpus).max(1) as u32
    }

    /// The process and slot of each stress thread that has been inside one call for too long,
    /// whatever the others do.
    pub fn stuck(&self) -> impl Iterator<Item = (usize, usize)> {
        self.boards.iter().enumerate().flat_map(move |(process, board)| {
            let is_stuck =
                move |slot: &Slot| self.seen[process].1[slot.index].stalled >= self.limit_of(*slot);
            board.stress_slots().filter(is_stuck).map(move |slot| (process, slot.index))
        })
    }
}

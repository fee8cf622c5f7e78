//! How long each thread has gone without a call returning, in all processes of a trial.

use std::time::Duration;

use super::facts::State;
use crate::board::{Board, Slot};
use crate::model::{Phase, Settings};

#[derive(Clone, Copy, Default)]
struct Watched {
    progress: u64,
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
        }
    }

    pub fn advance(&mut self, elapsed: Duration, states: &[State]) {
        let live = self.boards.iter().zip(states).filter(|&(_, &state)| state != State::Exited);
        let earlier = std::mem::replace(&mut self.live, live.map(|(board, _)| board).collect());
        let mut moved = earlier.len() != self.live.len();
        for (board, (earlier_phase, slots)) in self.boards.iter().zip(&mut self.seen) {
            let phase = board.header().phase();
            moved |= std::mem::replace(earlier_phase, phase) != phase;
            for (slot, watched) in board.slots().zip(slots) {
                let returned =
                    std::mem::replace(&mut watched.progress, slot.progress()) != watched.progress;
                let waiting = !returned && slot.call().is_some();
                watched.stalled = if waiting { watched.stalled + elapsed } else { Duration::ZERO };
                moved |= returned;
            }
        }
        self.quiet = if moved { Duration::ZERO } else { self.quiet + elapsed };
    }

    /// The time limit that the whole trial has run over, if any.
    pub fn exceeded(&self) -> Option<Duration> {
        let slots = || self.live.iter().flat_map(|board| board.slots());
        // With no thread in the driver, the time is our own: making large inputs can take long.
        let in_driver = slots().any(|slot| slot.call().is_some());
        let limit = match slots().any(Slot::is_patient) {
            _ if !in_driver => self.build_timeout.max(self.timeout),
            true => self.build_timeout,
            false => self.timeout.saturating_mul(self.crowding()),
        };
        (self.quiet >= limit).then_some(limit)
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
            let is_stuck = move |slot: &Slot| {
                let limit = if slot.is_patient() { self.build_timeout } else { self.timeout };
                self.seen[process].1[slot.index].stalled >= limit
            };
            board.stress_slots().filter(is_stuck).map(move |slot| (process, slot.index))
        })
    }
}

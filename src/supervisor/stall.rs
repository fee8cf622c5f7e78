//! How long each thread has gone without a call returning.

use std::time::Duration;

use crate::board::{Board, Slot};
use crate::model::{Phase, Settings};

#[derive(Clone, Copy, Default)]
struct Watched {
    progress: u64,
    stalled: Duration,
}

pub struct Stalls {
    timeout: Duration,
    build_timeout: Duration,
    slots: Vec<Watched>,
    phase: Phase,
    /// Since anything at all happened.
    pub quiet: Duration,
}

impl Stalls {
    pub fn new(board: &Board, settings: &Settings) -> Self {
        Self {
            timeout: settings.timeout,
            build_timeout: settings.build_timeout,
            slots: board.slots().map(|_| Watched::default()).collect(),
            phase: Phase::Start,
            quiet: Duration::ZERO,
        }
    }

    pub fn advance(&mut self, board: &Board, elapsed: Duration) {
        let phase = board.header().phase();
        let mut moved = std::mem::replace(&mut self.phase, phase) != phase;
        for (slot, watched) in board.slots().zip(&mut self.slots) {
            let returned =
                std::mem::replace(&mut watched.progress, slot.progress()) != watched.progress;
            let waiting = !returned && slot.call().is_some();
            watched.stalled = if waiting { watched.stalled + elapsed } else { Duration::ZERO };
            moved |= returned;
        }
        self.quiet = if moved { Duration::ZERO } else { self.quiet + elapsed };
    }

    /// The time limit that the whole worker has run over, if any.
    pub fn exceeded(&self, board: &Board) -> Option<Duration> {
        // With no thread in the driver, the time is our own: making large inputs can take long.
        let in_driver = board.slots().any(|slot| slot.call().is_some());
        let limit = match board.slots().any(Slot::is_patient) {
            _ if !in_driver => self.build_timeout.max(self.timeout),
            true => self.build_timeout,
            false => self.timeout,
        };
        (self.quiet >= limit).then_some(limit)
    }

    /// The stress threads that have been inside one call for too long, whatever the others do.
    pub fn stuck<'a>(&'a self, board: &'a Board) -> impl Iterator<Item = Slot<'a>> {
        board.stress_slots().filter(|&slot| {
            let limit = if slot.is_patient() { self.build_timeout } else { self.timeout };
            self.slots[slot.index].stalled >= limit
        })
    }
}

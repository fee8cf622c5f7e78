//! What the worker calls.

use std::time::Duration;

use crate::board::StageTimes;
use crate::cl::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The threads cycle until the window closes, in each of this many processes in turn.
    Loop { processes: u32 },
    /// Each thread makes one cycle with no warm-up, in one process after another.
    OncePerProcess,
}

/// What the threads share. It is dropped, and so released, after all of them have ended.
pub trait Workload: Sync {
    /// Runs on stress thread number `thread`.
    fn start_thread(&self, thread: u32) -> Result<Box<dyn StressThread + '_>>;

    /// The CPU time so far of any threads that the workload keeps for checking.
    fn checking_cpu(&self) -> Duration {
        Duration::ZERO
    }
}

/// One thread's work. It is dropped only when every thread has finished.
pub trait StressThread {
    /// Runs once, untimed and under the build timeout, before one cycle that is not counted.
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether [`Self::begin`] may be called now. Never, where the config's depth is 0.
    fn has_room(&self) -> bool {
        false
    }

    /// Starts a cycle, and leaves it under way.
    fn begin(&mut self) -> Result<()> {
        Ok(())
    }

    /// Completes the oldest cycle that is under way, or else runs a whole one.
    fn cycle(&mut self, times: &mut StageTimes) -> Result<()>;

    /// Checks the cycle that was completed last. `--verify off` leaves it out.
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    /// Completes whatever the cycles so far left under way: after the warm-up, and after the last.
    fn settle(&mut self) -> Result<()> {
        Ok(())
    }
}

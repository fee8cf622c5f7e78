//! What several native scenarios are built from.

pub mod compare;
mod data;
pub mod prefetch;

pub use data::{Input, checked_thread};

use super::{StressThread, Workload};
use crate::board::StageTimes;
use crate::cl::Result;

/// The size of a buffer whose size does not matter.
pub const WORDS: usize = 1024;

pub type NewThread<'a> = Result<Box<dyn StressThread + 'a>>;

/// A workload whose threads share `state`, and are each set up by `start`.
pub fn workload<S: Sync + 'static>(
    state: S,
    start: fn(&S, u32) -> NewThread<'_>,
) -> Result<Box<dyn Workload>> {
    struct Shared<S>(S, fn(&S, u32) -> NewThread<'_>);

    impl<S: Sync> Workload for Shared<S> {
        fn start_thread(&self, thread: u32) -> NewThread<'_> {
            self.1(&self.0, thread)
        }
    }

    Ok(Box::new(Shared(state, start)))
}

/// A thread that leaves nothing to check after its cycle.
pub fn plain_thread<'a>(cycle: impl FnMut(&mut StageTimes) -> Result<()> + 'a) -> NewThread<'a> {
    struct Plain<F>(F);

    impl<F: FnMut(&mut StageTimes) -> Result<()>> StressThread for Plain<F> {
        fn cycle(&mut self, times: &mut StageTimes) -> Result<()> {
            self.0(times)
        }
    }

    Ok(Box::new(Plain(cycle)))
}

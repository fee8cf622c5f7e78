//! What several native scenarios are built from.

pub mod compare;
mod data;

pub use data::{Input, checked_lane};

use super::{Lane, Workload};
use crate::board::StageTimes;
use crate::cl::Result;

/// The size of a buffer whose size does not matter.
pub const WORDS: usize = 1024;

pub type NewLane<'a> = Result<Box<dyn Lane + 'a>>;

/// A workload whose threads share `state`, and get their lanes from `lane`.
pub fn workload<S: Sync + 'static>(
    state: S,
    lane: fn(&S, u32) -> NewLane<'_>,
) -> Result<Box<dyn Workload>> {
    struct Shared<S>(S, fn(&S, u32) -> NewLane<'_>);

    impl<S: Sync> Workload for Shared<S> {
        fn lane(&self, thread: u32) -> NewLane<'_> {
            self.1(&self.0, thread)
        }
    }

    Ok(Box::new(Shared(state, lane)))
}

/// A lane that leaves nothing to check after its cycle.
pub fn lane<'a>(cycle: impl FnMut(&mut StageTimes) -> Result<()> + 'a) -> NewLane<'a> {
    struct Plain<F>(F);

    impl<F: FnMut(&mut StageTimes) -> Result<()>> Lane for Plain<F> {
        fn cycle(&mut self, times: &mut StageTimes) -> Result<()> {
            self.0(times)
        }
    }

    Ok(Box::new(Plain(cycle)))
}

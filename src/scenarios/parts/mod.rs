//! What several scenarios are built from.

mod data;
mod meeting;

pub use data::{Input, checked_lane, round_trip_lane};
pub use meeting::Meeting;

use super::{Lane, Workload};
use crate::board::StageTimes;
use crate::cl::{Context, DeviceHandle, Program, Result};
use crate::model::Assignment;

/// The size of a buffer whose size does not matter.
pub const WORDS: usize = 1024;

/// The source of the kernel `increment`, which adds 1 to each word of its one buffer.
pub const INCREMENT: &str = include_str!("../../../kernels/increment.cl");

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

/// One context for all threads, and what they share in it. Fields are released in this order.
pub struct Site<S = ()> {
    pub shared: S,
    pub context: Context,
    pub assignment: Assignment,
}

impl Site {
    pub fn new(assignment: &Assignment) -> Result<Self> {
        Self::with(assignment, |_| Ok(()))
    }
}

impl Site<Program> {
    pub fn building(assignment: &Assignment, source: &str, options: &str) -> Result<Self> {
        Self::with(assignment, |context| Program::build(context, source, options))
    }
}

impl<S> Site<S> {
    pub fn with(
        assignment: &Assignment,
        share: impl FnOnce(&Context) -> Result<S>,
    ) -> Result<Self> {
        let context = Context::new(DeviceHandle::find(&assignment.target)?)?;
        Ok(Self { shared: share(&context)?, context, assignment: assignment.clone() })
    }
}

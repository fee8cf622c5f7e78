//! Every thread creates and releases a context with a queue.

use super::Scenario;
use super::parts::{NewLane, lane, workload};
use crate::cl::{Context, DeviceHandle, Queue};

pub const VARIANTS: &[Scenario] = &[Scenario {
    name: "context-churn",
    about: "creates and releases a context with a queue",
    meaning: "Make one context and keep it for the life of the process.",
    stages: &["context", "queue", "release"],
    start: |assignment| workload(DeviceHandle::find(&assignment.target)?, churn),
    ..Scenario::USUAL
}];

const CONTEXT: usize = 0;
const QUEUE: usize = 1;
const RELEASE: usize = 2;

fn churn(device: &DeviceHandle, _: u32) -> NewLane<'_> {
    lane(|times| {
        let context = times.time(CONTEXT, || Context::new(*device))?;
        let queue = times.time(QUEUE, || Queue::new(&context))?;
        times.time(RELEASE, || drop((queue, context)));
        Ok(())
    })
}

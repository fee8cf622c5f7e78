//! When `clFinish` returns, every command before it must be complete, flushed or not.

use super::parts::{Input, NewLane, Site, round_trip_lane, workload};
use super::{Axis, Scenario, footprint_per_thread};
use crate::board::Call;
use crate::cl::{Access, Memory, Queue};
use crate::model::Config;

pub const VARIANTS: &[Scenario] = &[
    Scenario {
        name: "flush-finish:private",
        about: "enqueues a write and a read, then flushes and finishes its own queue",
        meaning: "clFinish can return too early; wait for each command's event before using its data.",
        start: |assignment| workload(Site::with(assignment, |_| Ok(None))?, flush_and_finish),
        ..FLUSH_FINISH
    },
    Scenario {
        name: "flush-finish:shared",
        about: "enqueues a write and a read, then flushes and finishes the queue of all threads",
        meaning: "clFinish on a shared queue can return too early; wait for each command's event.",
        start: |assignment| {
            workload(
                Site::with(assignment, |context| Queue::new(context).map(Some))?,
                flush_and_finish,
            )
        },
        ..FLUSH_FINISH
    },
];

const FLUSH_FINISH: Scenario = Scenario {
    stages: &["enqueue", "flush", "finish"],
    axes: &[Axis::Threads, Axis::Mem, Axis::GlobalLock],
    footprint: |config| footprint_per_thread(config, bytes(config), bytes(config)),
    bytes_per_cycle: |config| Some(2 * bytes(config)),
    ..Scenario::USUAL
};
const ENQUEUE: usize = 0;
const FLUSH: usize = 1;
const FINISH: usize = 2;

fn bytes(config: &Config) -> u64 {
    config.mem_bytes.expect("the scenario takes --mem")
}

fn flush_and_finish(site: &Site<Option<Queue>>, thread: u32) -> NewLane<'_> {
    let words = bytes(&site.assignment.config).div_ceil(4) as usize;
    let own = site.shared.is_none().then(|| Queue::new(&site.context)).transpose()?;
    let buffer = Memory::buffer(&site.context, Access::ReadWrite, words * 4)?;
    round_trip_lane(Input::new(&site.assignment, thread, words)?, move |times, input, output| {
        let queue = own.as_ref().or(site.shared.as_ref()).expect("one of the two exists");
        let write =
            times.time(ENQUEUE, || queue.write_later(&buffer, &input.pool, input.first(), &[]))?;
        let read = times.time(ENQUEUE, || queue.read_later(&buffer, output, &[]))?;
        times.time(FLUSH, || queue.flush())?;
        times.time(FINISH, || queue.finish())?;
        read.expect_complete("the read", Call::clFinish)?;
        write.expect_complete("the write", Call::clFinish)
    })
}

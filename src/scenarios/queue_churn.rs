//! Each stress thread holds a queue, and starts one short-lived thread after another beside it.

use std::cell::Cell;
use std::sync::Mutex;

use super::Scenario;
use super::parts::{Input, NewLane, Site, WORDS, lane, round_trip_lane, workload};
use crate::board::{Call, StageTimes, now_ns};
use crate::cl::{self, Access, Memory, Queue, Result};

pub const VARIANTS: &[Scenario] = &[
    Scenario {
        name: "queue-churn:tls-destructor",
        about: "starts short-lived threads whose queue a thread-local destructor releases",
        meaning: "Do not keep a queue in a thread-local variable; release it before the thread ends, or pool it.",
        stages: &["create", "exit"],
        start: |assignment| workload(Site::new(assignment)?, released_by_destructor),
        ..Scenario::USUAL
    },
    Scenario {
        name: "queue-churn:in-flight",
        about: "starts short-lived threads that release their queue with work in flight",
        meaning: "Call clFinish before releasing a queue, or keep queues in a pool.",
        stages: &["create", "exit", "enqueue", "release", "wait"],
        start: |assignment| workload(Site::new(assignment)?, released_in_flight),
        ..Scenario::USUAL
    },
    Scenario {
        name: "queue-churn:pool",
        about: "starts short-lived threads that borrow a queue from a pool: the control",
        meaning: "Even pooled queues are not safe on short-lived threads; keep OpenCL on long-lived ones.",
        stages: &["borrow", "exit"],
        start: |assignment| workload(Site::with(assignment, |_| Ok(Mutex::default()))?, pooled),
        ..Scenario::USUAL
    },
];

const OBTAIN: usize = 0;
const EXIT: usize = 1;
const ENQUEUE: usize = 2;
const RELEASE: usize = 3;
const WAIT: usize = 4;

/// Stacks this small stay in the C library's cache, so the threads' own memory is constant.
const STACK_BYTES: usize = 1 << 20;

fn released_by_destructor(site: &Site, _: u32) -> NewLane<'_> {
    thread_local!(static QUEUE: Cell<Option<Queue>> = const { Cell::new(None) });
    let held = Queue::new(&site.context)?;
    lane(move |times| {
        beside(&held, times, |times| {
            QUEUE.set(Some(times.time(OBTAIN, || Queue::new(&site.context))?));
            Ok(())
        })
    })
}

fn released_in_flight(site: &Site, thread: u32) -> NewLane<'_> {
    let held = Queue::new(&site.context)?;
    let buffer = Memory::buffer(&site.context, Access::ReadWrite, WORDS * 4)?;
    round_trip_lane(Input::new(&site.assignment, thread, WORDS)?, move |times, input, output| {
        beside(&held, times, |times| {
            let queue = times.time(OBTAIN, || Queue::new(&site.context))?;
            let mut write = times
                .time(ENQUEUE, || queue.write_later(&buffer, &input.pool, input.first(), &[]))?;
            let mut read = times.time(ENQUEUE, || queue.read_later(&buffer, output, &[]))?;
            // The release flushes the queue, which lives on until its commands are complete.
            times.time(RELEASE, || drop(queue));
            times.time(WAIT, || write.wait().and_then(|()| read.wait()))
        })
    })
}

fn pooled(site: &Site<Mutex<Vec<Queue>>>, _: u32) -> NewLane<'_> {
    let held = Queue::new(&site.context)?;
    let pool = || site.shared.lock().expect("a panic ends the process");
    lane(move |times| {
        beside(&held, times, |times| {
            times.time(OBTAIN, || {
                let idle = pool().pop();
                let queue = idle.map_or_else(|| Queue::new(&site.context), Ok)?;
                queue.finish()?;
                pool().push(queue);
                Ok(())
            })
        })
    })
}

/// Runs `work` on a new thread and waits for its end. The thread takes the caller's slot meanwhile.
fn beside(
    _held: &Queue,
    times: &mut StageTimes,
    work: impl FnOnce(&mut StageTimes) -> Result<()> + Send,
) -> Result<()> {
    let slot = cl::current_slot().expect("a lane runs on a stress thread");
    let (result, done_ns) = std::thread::scope(|scope| {
        let life = || {
            cl::use_slot(slot);
            let result = work(times);
            slot.enter(Call::ThreadExit);
            (result, now_ns())
        };
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, life);
        let thread =
            thread.map_err(|error| cl::abort(format!("the OS refused a thread: {error}")))?;
        // Unlike the end of the scope, this waits for the thread's destructors too.
        Ok(thread.join().expect("a panic ends the process"))
    })?;
    slot.leave();
    times.since(EXIT, done_ns);
    result
}

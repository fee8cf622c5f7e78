//! User events, wait lists and callbacks, in one context.
//!
//! A cycle releases nothing but events, as the specification demands while any gate is closed. No
//! queue is flushed behind a closed gate either: nothing promises that such a flush returns.

use super::parts::{Input, NewLane, Site, WORDS, lane, round_trip_lane, workload};
use super::{Axis, Scenario};
use crate::board::Call;
use crate::cl::{self, Access, Callbacks, Gate, Memory, Queue};

pub const VARIANTS: &[Scenario] = &[
    Scenario {
        name: "events:gate",
        about: "holds a write and a read behind a user event, then sets it",
        meaning: "User events do not hold commands back reliably; wait on the host before enqueueing.",
        stages: &["enqueue", "wait"],
        axes: GATED,
        start: |assignment| workload(Site::new(assignment)?, gated),
        ..Scenario::USUAL
    },
    Scenario {
        name: "events:chain",
        about: "chains a write, a copy and a read across two flushed queues",
        meaning: "Wait lists do not keep order across queues; wait on the host between them.",
        stages: &["enqueue", "wait"],
        start: |assignment| workload(Site::new(assignment)?, chained),
        ..Scenario::USUAL
    },
    Scenario {
        name: "events:callbacks",
        about: "sets a callback on a read before it completes, and another after",
        meaning: "Event callbacks do not run exactly once; wait for events instead.",
        stages: &["enqueue", "wait", "callbacks"],
        axes: GATED,
        start: |assignment| workload(Site::new(assignment)?, called_back),
        ..Scenario::USUAL
    },
    Scenario {
        name: "events:release-in-callback",
        about: "sets a user event that its own callback releases",
        meaning: "Keep a reference to an event until its callback has returned, and release it elsewhere.",
        stages: &["set", "wait"],
        start: |assignment| workload(Site::new(assignment)?, released_in_callback),
        ..Scenario::USUAL
    },
];

/// No global lock: a driver may make its holder wait behind another thread's closed gate.
const GATED: &[Axis] = &[Axis::Threads];

const SUBMIT: usize = 0;
const WAIT: usize = 1;
const CALLBACKS: usize = 2;

fn queue_and_buffer(site: &Site) -> cl::Result<(Queue, Memory)> {
    Ok((Queue::new(&site.context)?, Memory::buffer(&site.context, Access::ReadWrite, WORDS * 4)?))
}

fn gated(site: &Site, thread: u32) -> NewLane<'_> {
    let (queue, buffer) = queue_and_buffer(site)?;
    round_trip_lane(Input::new(&site.assignment, thread, WORDS)?, move |times, input, output| {
        let gate = times.time(SUBMIT, || Gate::new(&site.context))?;
        let mut write = times.time(SUBMIT, || {
            queue.write_later(&buffer, &input.pool, input.first(), &[gate.event()])
        })?;
        let mut read = times.time(SUBMIT, || queue.read_later(&buffer, output, &[]))?;
        if write.event().status()? == 0 || read.event().status()? == 0 {
            let message = "a command was complete before its user event was set";
            return Err(cl::wrong_after(Call::clEnqueueWriteBuffer, message));
        }
        let _gate = times.time(WAIT, || gate.open())?;
        times.time(WAIT, || read.wait().and_then(|()| write.wait()))
    })
}

fn chained(site: &Site, thread: u32) -> NewLane<'_> {
    let (outer, source) = queue_and_buffer(site)?;
    let (inner, target) = queue_and_buffer(site)?;
    round_trip_lane(Input::new(&site.assignment, thread, WORDS)?, move |times, input, output| {
        let (mut write, _copy, mut read) = times.time(SUBMIT, || {
            let write = outer.write_later(&source, &input.pool, input.first(), &[])?;
            outer.flush()?;
            let copy = inner.copy_later(&source, &target, &[write.event()])?;
            inner.flush()?;
            let read = outer.read_later(&target, output, &[&copy])?;
            Ok((write, copy, read))
        })?;
        times.time(WAIT, || read.wait().and_then(|()| write.wait()))
    })
}

fn called_back(site: &Site, thread: u32) -> NewLane<'_> {
    let (queue, buffer) = queue_and_buffer(site)?;
    let mut early = Callbacks::new("set before completion", site.assignment.settings.timeout);
    let mut late = Callbacks::new("set after completion", site.assignment.settings.timeout);
    round_trip_lane(Input::new(&site.assignment, thread, WORDS)?, move |times, input, output| {
        let gate = times.time(SUBMIT, || Gate::new(&site.context))?;
        let mut write = times.time(SUBMIT, || {
            queue.write_later(&buffer, &input.pool, input.first(), &[gate.event()])
        })?;
        let mut read = times.time(SUBMIT, || queue.read_later(&buffer, output, &[]))?;
        times.time(SUBMIT, || early.set_on(read.event()))?;
        let gate = times.time(WAIT, || gate.open())?;
        times.time(WAIT, || read.wait().and_then(|()| write.wait()))?;
        times.time(CALLBACKS, || {
            late.set_on(read.event())?;
            // A driver may put callbacks off until their event is destroyed.
            drop((read, write, gate));
            early.wait().and_then(|()| late.wait())
        })
    })
}

fn released_in_callback(site: &Site, _: u32) -> NewLane<'_> {
    let mut callbacks = Callbacks::new("on a user event", site.assignment.settings.timeout);
    lane(move |times| {
        times.time(SUBMIT, || callbacks.open_and_release(Gate::new(&site.context)?))?;
        times.time(WAIT, || callbacks.wait())
    })
}

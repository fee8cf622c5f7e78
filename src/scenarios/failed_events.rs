//! The variants of `events` that fail a user event.
//!
//! From then on the context's state is open. So each cycle takes a fresh context, accepts any
//! error, waits for no command, and only a crash counts.

use std::sync::RwLock;
use std::time::Duration;

use super::parts::{Meeting, NewLane, WORDS, lane, workload};
use super::{Axis, Counts, Scenario};
use crate::board::StageTimes;
use crate::cl::{self, Access, Context, DeviceHandle, Event, Gate, Memory, Queue, Result, Sink};
use crate::model::{Assignment, Basis};

pub const VARIANTS: &[Scenario] = &[
    Scenario {
        name: "events:fail-two-gates",
        about: "fails the two user events that gate a read, together with another thread",
        meaning: "Cancel work from one thread only, by failing one user event at a time.",
        start: |assignment| workload(Failures::new(assignment)?, two_gates),
        ..FAILING
    },
    Scenario {
        name: "events:behind-failed",
        about: "enqueues a read behind a user event that has already failed",
        meaning: "Check that no event in a wait list has failed before enqueueing behind it.",
        start: |assignment| workload(Failures::new(assignment)?, behind_failed),
        ..FAILING
    },
];

const FAILING: Scenario = Scenario {
    basis: Basis::Robustness,
    counts: Counts::OnlyCrashes,
    stages: &["create", "fail", "release"],
    axes: &[Axis::Threads],
    ..Scenario::USUAL
};
const CREATE: usize = 0;
const FAIL: usize = 1;
const RELEASE: usize = 2;

/// A read gets this many looks, this far apart, to end before its objects are released.
const LOOKS: usize = 10;
const BETWEEN_LOOKS: Duration = Duration::from_micros(200);

struct Failures {
    device: DeviceHandle,
    meeting: Meeting<Gate>,
    /// Read while a gate is closed, written to release: the specification forbids both at once,
    /// and makes no exception for another context.
    releases: RwLock<()>,
}

impl Failures {
    fn new(assignment: &Assignment) -> Result<Self> {
        Ok(Self {
            device: DeviceHandle::find(&assignment.target)?,
            meeting: Meeting::new(assignment.config.threads),
            releases: RwLock::default(),
        })
    }

    fn fresh(&self, times: &mut StageTimes) -> Result<(Memory, Queue, Context)> {
        times.time(CREATE, || {
            let context = Context::new(self.device)?;
            let queue = Queue::new(&context)?;
            Ok((Memory::buffer_holding(&context, Access::ReadWrite, &[0; WORDS])?, queue, context))
        })
    }

    fn wind_up(
        &self,
        times: &mut StageTimes,
        read: Option<Event>,
        objects: (Memory, Queue, Context),
    ) {
        // Once this is held, a partner has failed the gate that it took.
        let _alone = self.releases.write();
        cl::tolerating(|| {
            let _ = objects.1.flush();
            let under_way = |read: &Event| read.status().is_ok_and(|status| status > 0);
            for _ in (0..LOOKS).take_while(|_| read.as_ref().is_some_and(under_way)) {
                std::thread::sleep(BETWEEN_LOOKS);
            }
            times.time(RELEASE, || drop((read, objects)));
        });
    }
}

fn two_gates(failures: &Failures, _: u32) -> NewLane<'_> {
    let mut sink = Sink::new(WORDS);
    lane(move |times| {
        let (buffer, queue, context) = failures.fresh(times)?;
        let closed = failures.releases.read();
        let (mine, theirs) = (Gate::new(&context)?, Gate::new(&context)?);
        let read = queue.read_and_discard(&buffer, &mut sink, &[mine.event(), theirs.event()])?;
        failures.meeting.together(mine, theirs, |gate| {
            times.time(FAIL, || cl::tolerating(|| drop(gate.fail())));
        });
        drop(closed);
        failures.wind_up(times, Some(read), (buffer, queue, context));
        Ok(())
    })
}

fn behind_failed(failures: &Failures, _: u32) -> NewLane<'_> {
    let mut sink = Sink::new(WORDS);
    lane(move |times| {
        let (buffer, queue, context) = failures.fresh(times)?;
        let failed = Gate::new(&context)?.fail()?;
        let enqueue = || {
            let read = queue.read_and_discard(&buffer, &mut sink, &[&failed]).ok();
            drop(failed);
            read
        };
        let read = times.time(FAIL, || cl::tolerating(enqueue));
        failures.wind_up(times, read, (buffer, queue, context));
        Ok(())
    })
}

//! Memory objects come and go in one context while other threads transfer.

use super::Scenario;
use super::parts::{Input, Meeting, NewLane, Site, WORDS, round_trip_lane, workload};
use crate::cl::{self, Access, Context, Memory, Queue, Result};
use crate::model::Wait;

pub const VARIANTS: &[Scenario] = &[
    Scenario {
        name: "mem-churn:buffers",
        about: "creates, maps, retains, reads and releases a buffer",
        meaning: "Allocate buffers up front and reuse them while other threads transfer.",
        stages: STAGES,
        start: |assignment| {
            let buffer = |context: &Context| Memory::buffer(context, Access::ReadWrite, WORDS * 4);
            workload(Site::with(assignment, |_| Ok(buffer as Create))?, mapped)
        },
        ..Scenario::USUAL
    },
    Scenario {
        name: "mem-churn:images",
        about: "creates, maps, retains, reads and releases an image",
        meaning: "Allocate images up front and reuse them while other threads transfer.",
        stages: STAGES,
        start: |assignment| {
            if assignment.target.device.max_image.is_none() {
                return Err(cl::skip("the device has no images"));
            }
            let image =
                |context: &Context| Memory::image(context, Access::Read, 16, WORDS / 4 / 16);
            workload(Site::with(assignment, |_| Ok(image as Create))?, mapped)
        },
        ..Scenario::USUAL
    },
    Scenario {
        name: "mem-churn:last-release",
        about: "drops a buffer's last two references, together with another thread",
        meaning: "Do not let two threads release one memory object at the same time.",
        stages: &["create", "read", "release"],
        start: |assignment| {
            workload(
                Site::with(assignment, |_| Ok(Meeting::new(assignment.config.threads)))?,
                last_release,
            )
        },
        ..Scenario::USUAL
    },
];

const STAGES: &[&str] = &["create", "read", "release", "map"];
const CREATE: usize = 0;
const READ: usize = 1;
const RELEASE: usize = 2;
const MAP: usize = 3;

/// Makes an object of [`WORDS`].
type Create = fn(&Context) -> Result<Memory>;

fn mapped(site: &Site<Create>, thread: u32) -> NewLane<'_> {
    let queue = Queue::new(&site.context)?;
    round_trip_lane(Input::new(&site.assignment, thread, WORDS)?, move |times, input, output| {
        let first = times.time(CREATE, || (site.shared)(&site.context))?;
        times.time(MAP, || queue.write_mapped(&first, input.words()))?;
        let second = times.time(CREATE, || first.retain())?;
        times.time(RELEASE, || drop(first));
        times.command(READ, || queue.read(&second, output, Wait::Event))?;
        times.time(RELEASE, || drop(second));
        Ok(())
    })
}

fn last_release(site: &Site<Meeting<Memory>>, thread: u32) -> NewLane<'_> {
    let queue = Queue::new(&site.context)?;
    round_trip_lane(Input::new(&site.assignment, thread, WORDS)?, move |times, input, output| {
        let first = times.time(CREATE, || {
            Memory::buffer_holding(&site.context, Access::ReadWrite, input.words())
        })?;
        let second = times.time(CREATE, || first.retain())?;
        times.command(READ, || queue.read(&first, output, Wait::Event))?;
        site.shared.together(first, second, |reference| times.time(RELEASE, || drop(reference)));
        Ok(())
    })
}

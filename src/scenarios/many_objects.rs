//! Many plain buffers stay alive, and take turns as a kernel's argument: `gl-sharing`'s control.

use super::parts::{INCREMENT, Input, NewLane, Site, checked_lane, workload};
use super::{Counts, Scenario, footprint_per_thread, noise};
use crate::cl::{Access, Launch, Memory, Program, Queue, Result};
use crate::model::Wait;

pub const VARIANTS: &[Scenario] = &[
    variant::<128>(
        "many-objects:128",
        "keeps 128 buffers alive and passes each to a kernel in turn",
    ),
    variant::<4096>(
        "many-objects:4096",
        "keeps 4,096 buffers alive and passes each to a kernel in turn",
    ),
];

const KERNEL: usize = 0;
const READ: usize = 1;

const WORDS: usize = 64;
const BYTES: u64 = WORDS as u64 * 4;

const fn variant<const COUNT: usize>(name: &'static str, about: &'static str) -> Scenario {
    Scenario {
        name,
        about,
        meaning: "Pack small arrays into a few large buffers.",
        // A driver may allocate at each buffer's first turn, which can go on for a whole window.
        counts: Counts::AllButLeaks,
        stages: &["kernel", "read"],
        footprint: |config| footprint_per_thread(config, COUNT as u64 * BYTES, BYTES),
        start: |assignment| workload(Site::building(assignment, INCREMENT, "")?, in_turn::<COUNT>),
        ..Scenario::USUAL
    }
}

/// A buffer is written only when it is made, so it must keep its contents between its turns.
fn in_turn<const COUNT: usize>(site: &Site<Program>, thread: u32) -> NewLane<'_> {
    let seed = site.assignment.settings.seed;
    let initial = move |buffer: usize, at: usize| {
        noise(seed, (thread as usize * COUNT + buffer) * WORDS + at)
    };
    let create = |buffer| {
        let words: [u32; WORDS] = std::array::from_fn(|at| initial(buffer, at));
        Memory::buffer_holding(&site.context, Access::ReadWrite, &words)
    };
    let queue = Queue::new(&site.context)?;
    let buffers: Vec<_> = (0..COUNT).map(create).collect::<Result<_>>()?;
    let mut kernel = site.shared.kernel(c"increment")?;
    checked_lane(
        Input::new(&site.assignment, thread, WORDS)?,
        move |times, input, output| {
            let buffer = &buffers[input.round % COUNT];
            times.command(KERNEL, || {
                kernel.bind(&[buffer])?;
                queue.launch(&kernel, Launch { items: WORDS, ..Launch::default() }, Wait::Event)
            })?;
            times.command(READ, || queue.read(buffer, output, Wait::Event))
        },
        move |_, round, at| initial(round % COUNT, at).wrapping_add((round / COUNT + 1) as u32),
    )
}

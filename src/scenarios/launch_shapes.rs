//! One kernel, launched with another work-group size and offset each time.

use super::Scenario;
use super::parts::{Input, NewLane, Site, checked_lane, workload};
use crate::cl::{self, Access, Launch, Memory, Program, Queue};
use crate::model::Wait;

pub const VARIANTS: &[Scenario] = &[Scenario {
    name: "launch-shapes",
    about: "launches one kernel with changing work-group sizes and offsets",
    meaning: "Give each kernel one work-group size and no offset, or launch each new shape from one thread first.",
    stages: &["write", "kernel", "read"],
    can_profile: true,
    start: |assignment| {
        workload(Site::building(assignment, include_str!("../../kernels/shape.cl"), "")?, launches)
    },
    ..Scenario::USUAL
}];

const WRITE: usize = 0;
const KERNEL: usize = 1;
const READ: usize = 2;

/// The lengths have no common factor, so the rounds go through every pair.
const GROUP_SIZES: [usize; 4] = [1, 3, 16, 64];
const OFFSETS: [usize; 3] = [0, 1, 100];
const GROUPS: usize = 4;
/// More than any launch reaches. The words outside a launch must stay as they were.
const WORDS: usize = 512;

fn launches(site: &Site<Program>, thread: u32) -> NewLane<'_> {
    let queue = Queue::with_profiling(&site.context, site.assignment.settings.profile)?;
    let buffer = Memory::buffer(&site.context, Access::ReadWrite, WORDS * 4)?;
    let mut kernel = site.shared.kernel(c"shape")?;
    kernel.bind(&[&buffer])?;
    let largest = kernel.max_work_group()?.max(1);
    let shape = move |round: usize| {
        let turn = round + thread as usize;
        (GROUP_SIZES[turn % GROUP_SIZES.len()].min(largest), OFFSETS[turn % OFFSETS.len()])
    };
    let launch = move |round| {
        let (group, offset) = shape(round);
        Launch { items: GROUPS * group, group: Some(group), offset: Some(offset) }
    };
    let input = Input::new(&site.assignment, thread, WORDS)?;
    // A driver may compile each shape at its first launch, which belongs outside the window.
    cl::patiently(|| {
        queue.write(&buffer, &input.pool, 0, Wait::Event)?;
        (0..GROUP_SIZES.len() * OFFSETS.len())
            .try_for_each(|round| queue.launch(&kernel, launch(round), Wait::Event).map(drop))
    })?;
    checked_lane(
        input,
        move |times, input, output| {
            times
                .command(WRITE, || queue.write(&buffer, &input.pool, input.first(), Wait::Event))?;
            times.command(KERNEL, || queue.launch(&kernel, launch(input.round), Wait::Event))?;
            times.command(READ, || queue.read(&buffer, output, Wait::Event))
        },
        move |input, round, at| {
            let (group, offset) = shape(round);
            let item = at.checked_sub(offset).filter(|&item| item < GROUPS * group);
            let added = item.map_or(0, |item| {
                offset << 24 | group << 16 | (item / group) << 8 | (item % group)
            });
            input[at].wrapping_add(added as u32)
        },
    )
}

//! A transpose from one sub-buffer to another, with profiling on, in two processes in turn.

use super::parts::{Input, NewLane, Site, checked_lane, workload};
use super::{Scenario, Shape};
use crate::cl::{Access, Launch, Memory, Program, Queue};
use crate::model::{Assignment, Wait};

pub const VARIANTS: &[Scenario] = &[Scenario {
    name: "sub-buffers",
    about: "transposes between two sub-buffers through local memory, then again in a second process",
    meaning: "Use separate buffers, or offsets inside the kernel, instead of sub-buffers.",
    shape: Shape::Loop { processes: 2 },
    stages: &["write", "kernel", "read"],
    can_profile: true,
    start: |assignment| {
        let options = if has_doubles(assignment) { "-DDOUBLE" } else { "" };
        workload(
            Site::building(assignment, include_str!("../../kernels/transpose.cl"), options)?,
            transposes,
        )
    },
    ..Scenario::USUAL
}];

const WRITE: usize = 0;
const KERNEL: usize = 1;
const READ: usize = 2;

/// As in the kernel.
const ORDER: usize = 32;
const TILE: usize = 8;

fn has_doubles(assignment: &Assignment) -> bool {
    assignment.target.device.has_extension("cl_khr_fp64")
}

fn transposes(site: &Site<Program>, thread: u32) -> NewLane<'_> {
    let element_words = if has_doubles(&site.assignment) { 2 } else { 1 };
    let bytes = ORDER * ORDER * element_words * 4;
    // Neither part begins where the parent does, so a lost origin shows.
    let align = site.assignment.target.device.sub_buffer_align_bytes.max(8) as usize;
    let second_origin = align + bytes.next_multiple_of(align);
    let queue = Queue::with_profiling(&site.context, true)?;
    let parent = Memory::buffer(&site.context, Access::ReadWrite, second_origin + bytes)?;
    let from = parent.sub_buffer(Access::Read, align, bytes)?;
    let to = parent.sub_buffer(Access::Write, second_origin, bytes)?;
    let mut kernel = site.shared.kernel(c"transpose")?;
    let group = kernel.max_work_group()?.clamp(1, TILE * TILE);
    kernel.bind(&[&from, &to])?;
    let launch = Launch { items: (ORDER / TILE).pow(2) * group, group: Some(group), offset: None };
    let buffers = (from, to, parent);
    checked_lane(
        Input::new(&site.assignment, thread, bytes / 4)?,
        move |times, input, output| {
            let (from, to, _parent) = &buffers;
            times.command(WRITE, || queue.write(from, &input.pool, input.first(), Wait::Event))?;
            times.command(KERNEL, || queue.launch(&kernel, launch, Wait::Event))?;
            times.command(READ, || queue.read(to, output, Wait::Event))
        },
        move |input, _, at| {
            let (element, word) = (at / element_words, at % element_words);
            input[(element % ORDER * ORDER + element / ORDER) * element_words + word]
        },
    )
}

//! All threads build and run a program that no cache has seen, once in each of many processes.

use std::hash::{BuildHasher, RandomState};

use super::parts::{Input, NewLane, Site, WORDS, checked_lane, workload};
use super::{Scenario, Shape, Workload};
use crate::cl::{self, Access, Launch, Memory, Program, Queue, Result, ScratchCache};
use crate::model::{Assignment, Needs, Wait};

pub const VARIANTS: &[Scenario] = &[
    Scenario {
        name: "build:same",
        about: "builds and runs the same new source as all other threads",
        meaning: "Build each program on one thread and share it.",
        start: |assignment| start(assignment, 0),
        ..BUILD
    },
    Scenario {
        name: "build:distinct",
        about: "builds and runs a new source of its own",
        meaning: "Build one program at a time, and run its first launch before the next build.",
        start: |assignment| start(assignment, 1),
        ..BUILD
    },
];

const BUILD: Scenario = Scenario {
    shape: Shape::OncePerProcess,
    stages: &["build", "run", "release"],
    needs: |_| Needs { compiler: true, ..Needs::default() },
    ..Scenario::USUAL
};
const COMPILE: usize = 0;
const RUN: usize = 1;
const RELEASE: usize = 2;

/// Fields are released in this order.
struct Builds {
    site: Site,
    /// Thread 0's answer. It ignores `--seed`, since a cache may remember an earlier run.
    first_answer: u32,
    /// From one thread's answer to the next's.
    step: u32,
    _cache: Option<ScratchCache>,
}

fn start(assignment: &Assignment, step: u32) -> Result<Box<dyn Workload>> {
    let _cache = ScratchCache::enter();
    let first_answer = RandomState::new().hash_one(()) as u32;
    workload(Builds { site: Site::new(assignment)?, first_answer, step, _cache }, build_and_run)
}

fn build_and_run(builds: &Builds, thread: u32) -> NewLane<'_> {
    let Site { context, assignment, .. } = &builds.site;
    let answer = builds.first_answer.wrapping_add(thread * builds.step);
    let source = format!("#define ANSWER {answer}u\n{}", include_str!("../../kernels/answer.cl"));
    let queue = Queue::new(context)?;
    let buffer = Memory::buffer(context, Access::ReadWrite, WORDS * 4)?;
    checked_lane(
        Input::new(assignment, thread, WORDS)?,
        move |times, input, output| {
            // Any call may have to wait for another thread's build.
            cl::patiently(|| {
                let program = times.time(COMPILE, || Program::build(context, &source, ""))?;
                let mut kernel = times.time(COMPILE, || program.kernel(c"answer"))?;
                times.time(RUN, || {
                    kernel.bind(&[&buffer])?;
                    queue.write(&buffer, &input.pool, input.first(), Wait::Event)?;
                    queue.launch(
                        &kernel,
                        Launch { items: WORDS, ..Launch::default() },
                        Wait::Event,
                    )?;
                    queue.read(&buffer, output, Wait::Event)
                })?;
                times.time(RELEASE, || drop((kernel, program)));
                Ok(())
            })
        },
        move |input, _, at| input[at] ^ answer,
    )
}

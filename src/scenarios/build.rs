//! All threads build and run a program that no cache has seen, once in each of many processes.

use std::hash::{BuildHasher, RandomState};

use askama::Template;

use super::parts::{Input, NewThread, WORDS, checked_thread, workload};
use super::{Native, Shape, Workload};
use crate::cl::{
    self, Access, Context, DeviceHandle, Launch, Memory, Program, Queue, Result, ScratchCache,
};
use crate::model::{Assignment, Config, Needs, Wait};
use crate::program::Setting;
use crate::program::c::{Compiles, Helper, Test, text};

pub const VARIANTS: &[Native] = &[
    Native {
        name: "build:same",
        about: "builds and runs the same new source as all other threads",
        meaning: "Build each program on one thread and share it.",
        start: |assignment| start(assignment, 0),
        ..BUILD
    },
    Native {
        name: "build:distinct",
        about: "builds and runs a new source of its own",
        meaning: "Build one program at a time, and run its first launch before the next build.",
        start: |assignment| start(assignment, 1),
        ..BUILD
    },
];

const BUILD: Native = Native {
    shape: Shape::OncePerProcess,
    stages: &["build", "run", "release"],
    needs: |_| Needs { compiler: true, ..Needs::default() },
    in_c: Some(in_c),
    ..Native::USUAL
};
const SOURCE: &str = include_str!("../../kernels/answer.cl");
const COMPILE: usize = 0;
const RUN: usize = 1;
const RELEASE: usize = 2;

/// Fields are released in this order.
struct Builds {
    context: Context,
    assignment: Assignment,
    /// Thread 0's answer. It ignores `--seed`, since a cache may remember an earlier run.
    first_answer: u32,
    /// From one thread's answer to the next's.
    step: u32,
    _cache: Option<ScratchCache>,
}

fn start(assignment: &Assignment, step: u32) -> Result<Box<dyn Workload>> {
    let _cache = ScratchCache::enter();
    let first_answer = RandomState::new().hash_one(()) as u32;
    let context = Context::new(DeviceHandle::find(&assignment.target)?)?;
    workload(
        Builds { context, assignment: assignment.clone(), first_answer, step, _cache },
        build_and_run,
    )
}

fn build_and_run(builds: &Builds, thread: u32) -> NewThread<'_> {
    let Builds { context, assignment, .. } = builds;
    let answer = builds.first_answer.wrapping_add(thread * builds.step);
    let source = format!("#define ANSWER {answer}u\n{}", SOURCE);
    let queue = Queue::new(context)?;
    let buffer = Memory::buffer(context, Access::ReadWrite, WORDS * 4)?;
    checked_thread(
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

fn in_c(config: &Config, _: &Setting) -> Test {
    #[derive(Template)]
    #[template(path = "scenarios/build.c", escape = "none")]
    struct Text {
        source: &'static str,
        distinct: bool,
    }

    let text = Text { source: SOURCE, distinct: config.scenario == VARIANTS[1].name };
    Test {
        set_up: "    pick_device();\n    context = new_context();\n".into(),
        tear_down: "    CL(clReleaseContext(context));\n".into(),
        // Any call may have to wait for another thread's build.
        compiles: Compiles::Always,
        ..Test::of(
            &text,
            &[Helper::Context, Helper::Build, Helper::Allocate, Helper::Margins, Helper::Compare],
        )
    }
}

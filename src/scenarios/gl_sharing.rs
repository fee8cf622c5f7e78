//! Every thread has an OpenGL context, acquires many of its buffers and runs a kernel on one.

use super::parts::{Input, NewThread, checked_thread, workload};
use super::{Native, footprint_per_thread};
use crate::board::StageTimes;
use crate::cl::foreign::{GlDisplay, SharedBuffers};
use crate::cl::{DeviceHandle, Kernel, Launch, Program, Queue, Result};
use crate::model::{Assignment, Needs, Wait};

pub const VARIANTS: &[Native] = &[
    variant::<128, 128>("gl-sharing:128-at-once", "acquires 128 OpenGL buffers in one call"),
    variant::<128, 1>("gl-sharing:128-one-by-one", "acquires 128 OpenGL buffers, a call for each"),
    variant::<350, 350>("gl-sharing:350-at-once", "acquires 350 OpenGL buffers in one call"),
    variant::<350, 1>("gl-sharing:350-one-by-one", "acquires 350 OpenGL buffers, a call for each"),
];

/// Adds 1 to each word of its one buffer.
const INCREMENT: &str = include_str!("../../kernels/increment.cl");

const OPENGL: usize = 0;
const ACQUIRE: usize = 1;
const KERNEL: usize = 2;
const RELEASE: usize = 3;

const WORDS: usize = 64;
const BYTES: u64 = WORDS as u64 * 4;

const fn variant<const COUNT: usize, const PER_CALL: usize>(
    name: &'static str,
    about: &'static str,
) -> Native {
    Native {
        name,
        about,
        meaning: "Acquire only the few OpenGL buffers that a kernel needs, or copy through the host.",
        stages: &["opengl", "acquire", "kernel", "release"],
        needs: |_| Needs {
            compiler: true,
            extension: Some("cl_khr_gl_sharing"),
            ..Needs::default()
        },
        footprint: |config| footprint_per_thread(config, COUNT as u64 * BYTES, BYTES),
        start: |assignment| workload(Sharing::new(assignment, COUNT, PER_CALL)?, shares),
        ..Native::USUAL
    }
}

struct Sharing {
    display: GlDisplay,
    device: DeviceHandle,
    assignment: Assignment,
    count: usize,
    per_call: usize,
}

impl Sharing {
    fn new(assignment: &Assignment, count: usize, per_call: usize) -> Result<Self> {
        let device = DeviceHandle::find(&assignment.target)?;
        let display = GlDisplay::sharing_with(device)?;
        Ok(Self { display, device, assignment: assignment.clone(), count, per_call })
    }
}

/// Fields are released in this order: OpenGL's objects must outlive OpenCL's.
struct Objects<'a> {
    kernel: Kernel,
    queue: Queue,
    shared: SharedBuffers<'a>,
}

fn shares(sharing: &Sharing, thread: u32) -> NewThread<'_> {
    let shared = SharedBuffers::new(&sharing.display, sharing.device, sharing.count, WORDS)?;
    let queue = Queue::new(&shared.context)?;
    let kernel = Program::build(&shared.context, INCREMENT, "")?.kernel(c"increment")?;
    let mut objects = Objects { kernel, queue, shared };
    checked_thread(
        Input::new(&sharing.assignment, thread, WORDS)?,
        move |times, input, output| objects.cycle(times, sharing.per_call, input, output),
        |input, _, at| input[at] + 1,
    )
}

impl Objects<'_> {
    fn cycle(
        &mut self,
        times: &mut StageTimes,
        per_call: usize,
        input: &Input,
        output: &mut [u32],
    ) -> Result<()> {
        let Self { kernel, queue, shared } = self;
        let chosen = input.round % shared.buffers.len();
        times.time(OPENGL, || shared.write_through_gl(chosen, input.words()))?;
        times.time(ACQUIRE, || shared.acquire(queue, per_call))?;
        times.command(KERNEL, || {
            kernel.bind(&[&shared.buffers[chosen]])?;
            queue.launch(kernel, Launch { items: WORDS, ..Launch::default() }, Wait::Event)
        })?;
        times.time(RELEASE, || shared.release(queue, per_call))?;
        times.time(OPENGL, || shared.read_through_gl(chosen, output))
    }
}

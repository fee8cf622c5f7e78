//! The device's objects for one cycle, and its commands. A thread has a set for each cycle in flight.

use std::sync::Arc;

use super::results::Origin;
use super::{ContextObjects, Setup, dimensions, image_size};
use crate::board::{StageTimes, now_ns};
use crate::cl::{self, Access, Chain, HostBuffer, Kernel, Launch, Memory, Queue, Result};
use crate::model::{HostMemory, Transfer, Wait};

const WRITE: usize = 0;
const KERNEL: usize = 1;
const READ: usize = 2;

/// Fields are released in this order.
pub struct Flight {
    chain: Chain,
    kernel: Option<(Kernel, Launch)>,
    a: Memory,
    c: Memory,
    wait: Wait,
    origin: Origin,
    /// When the enqueue of each stage began.
    began_ns: [u64; 3],
}

impl Flight {
    pub(super) fn new(setup: &Setup, objects: &ContextObjects) -> Result<Self> {
        let (config, context) = (&setup.assignment.config, &objects.context);
        let bytes = dimensions(config).0 as usize;
        let pinned = config.host_memory == Some(HostMemory::Pinned);
        let buffer = |access| match config.transfer {
            Some(Transfer::Map) => Memory::buffer_to_map(context, access, bytes, pinned),
            _ => Memory::buffer(context, access, bytes),
        };
        let a = match image_size(config) {
            Some((width, height)) => {
                Memory::image(context, Access::Read, width as usize, height as usize)?
            }
            None => buffer(Access::Read)?,
        };
        let c = buffer(Access::Write)?;
        let mut kernel = None;
        if let Some((program, recipe)) = objects.program.as_ref().zip(setup.recipe.as_ref()) {
            let mut matmul = program.kernel(c"matmul")?;
            if let Some(group) = recipe.launch.group
                && matmul.max_work_group()? < group
            {
                return Err(cl::skip(format!(
                    "this kernel needs work-groups of {group}; try --kernel tile"
                )));
            }
            matmul.bind(&[&a, &objects.b, &c])?;
            kernel = Some((matmul, recipe.launch));
        }
        let wait = config.wait.unwrap_or(Wait::Event);
        let chain = Chain::new(Arc::clone(&objects.input), wait);
        Ok(Self { chain, kernel, a, c, wait, origin: Origin::default(), began_ns: [0; 3] })
    }

    /// A, then C if a kernel writes it.
    pub fn memories(&self) -> impl Iterator<Item = &Memory> {
        [&self.a].into_iter().chain(self.kernel.as_ref().map(|_| &self.c))
    }

    /// A whole cycle that waits for each command.
    #[inline]
    pub fn run(
        &self,
        queue: &Queue,
        (input, window): (&HostBuffer, usize),
        result: &mut HostBuffer,
        times: &mut StageTimes,
    ) -> Result<()> {
        times.command(WRITE, || queue.write(&self.a, input, window, self.wait))?;
        let mut output = &self.a;
        if let Some((kernel, launch)) = &self.kernel {
            times.command(KERNEL, || queue.launch(kernel, *launch, self.wait))?;
            output = &self.c;
        }
        times.command(READ, || queue.read(output, result, self.wait))
    }

    /// Enqueues a whole cycle, and has the device start on it. `before_call` runs before each call.
    #[inline]
    pub fn begin(
        &mut self,
        queue: &Queue,
        origin: Origin,
        result: HostBuffer,
        mut before_call: impl FnMut(),
    ) -> Result<()> {
        self.origin = origin;
        before_call();
        self.began_ns[WRITE] = now_ns();
        self.chain.write(queue, &self.a, origin.window)?;
        self.began_ns[KERNEL..].fill(now_ns());
        let mut output = &self.a;
        if let Some((kernel, launch)) = &self.kernel {
            before_call();
            self.chain.launch(queue, kernel, *launch)?;
            self.began_ns[READ] = now_ns();
            output = &self.c;
        }
        before_call();
        self.chain.read(queue, output, result)?;
        before_call();
        queue.flush()
    }

    /// Waits for the cycle that `flights[oldest]` began. Its read lasts until now.
    #[inline]
    pub fn collect(
        flights: &mut [Self],
        oldest: usize,
        queue: &Queue,
        times: &mut StageTimes,
    ) -> Result<(HostBuffer, Origin)> {
        let (before, rest) = flights.split_at_mut(oldest);
        let (flight, after) = rest.split_first_mut().expect("it is one of them");
        let others = before.iter_mut().chain(after).map(|other| &mut other.chain);
        let output = if flight.kernel.is_some() { &flight.c } else { &flight.a };
        let result = flight.chain.collect(queue, output, others)?;
        let [write_ns, kernel_ns, read_ns] = flight.began_ns;
        times.set(READ, now_ns() - read_ns, None);
        times.set(WRITE, kernel_ns - write_ns, None);
        if flight.kernel.is_some() {
            times.set(KERNEL, read_ns - kernel_ns, None);
        }
        Ok((result, flight.origin))
    }
}

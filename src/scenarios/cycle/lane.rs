//! One thread's part of the cycle.

use std::ops::Deref;

use super::checkers::{Checkers, Posted};
use super::data::{float_bits, random_float};
use super::exact::first_difference;
use super::layout::image_size;
use super::{Cycle, Site, Spec, dimensions};
use crate::board::StageTimes;
use crate::cl::{self, Access, HostBuffer, Kernel, Launch, Memory, Queue, Result};
use crate::model::{HostMemory, Transfer, Wait};
use crate::scenarios::Lane;

const WRITE: usize = 0;
const KERNEL: usize = 1;
const READ: usize = 2;

/// Something that a thread either shares or has for itself.
enum Held<'a, T> {
    Shared(&'a T),
    Private(T),
}

impl<'a, T> Held<'a, T> {
    fn shared_or(shared: Option<&'a T>, make: impl FnOnce() -> Result<T>) -> Result<Self> {
        shared.map_or_else(|| make().map(Self::Private), |shared| Ok(Self::Shared(shared)))
    }
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Self::Shared(value) => value,
            Self::Private(value) => value,
        }
    }
}

/// Which input a result came from, and in which measured cycle.
#[derive(Clone, Copy, Default)]
struct Origin {
    window: usize,
    cycle: Option<u64>,
}

/// Fields are released in this order.
pub struct CycleLane<'a> {
    /// The previous result, while spare cores check it.
    posted: Option<(Posted<'a>, Origin)>,
    /// The next read goes to the last of these. There are two when spare cores check.
    results: Vec<HostBuffer>,
    kernel: Option<(Kernel, Launch)>,
    a: Memory,
    c: Memory,
    queue: Held<'a, Queue>,
    site: Held<'a, Site>,
    spec: &'a Spec,
    checkers: Option<&'a Checkers>,
    wait: Wait,
    thread: u32,
    cycles_run: usize,
    latest: Origin,
}

impl<'a> CycleLane<'a> {
    pub(super) fn new(cycle: &'a Cycle, thread: u32) -> Result<Self> {
        let (spec, config) = (&cycle.spec, &cycle.spec.assignment.config);
        let (bytes, _) = dimensions(config);
        let site = Held::shared_or(cycle.shared.as_ref(), || spec.site())?;
        let context = &site.context;
        let shared_queue = cycle.shared.as_ref().and_then(|site| site.queue.as_ref());
        let queue = Held::shared_or(shared_queue, || spec.queue(context))?;
        let a = if config.transfer == Some(Transfer::Buffer) {
            Memory::buffer(context, Access::Read, bytes as usize)?
        } else {
            let (width, height) = image_size(bytes);
            Memory::image(context, Access::Read, width as usize, height as usize)?
        };
        let c = Memory::buffer(context, Access::Write, bytes as usize)?;
        let mut kernel = None;
        if let Some((program, recipe)) = site.program.as_ref().zip(spec.recipe.as_ref()) {
            let mut matmul = program.kernel(c"matmul")?;
            if let Some(group) = recipe.launch.group
                && matmul.max_work_group()? < group
            {
                return Err(cl::skip(format!(
                    "this kernel needs work-groups of {group}; try --kernel tile"
                )));
            }
            matmul.bind(&[&a, &site.b, &c])?;
            kernel = Some((matmul, recipe.launch));
        }
        let result = |_| match config.host_memory {
            Some(HostMemory::Pinned) => HostBuffer::pinned(context, a.words()),
            _ => HostBuffer::pageable(a.words()),
        };
        let checkers = cycle.checkers.as_ref();
        Ok(Self {
            posted: None,
            results: (0..1 + usize::from(checkers.is_some())).map(result).collect::<Result<_>>()?,
            kernel,
            a,
            c,
            queue,
            site,
            spec,
            checkers,
            wait: config.wait.unwrap_or(Wait::Event),
            thread,
            cycles_run: 0,
            latest: Origin::default(),
        })
    }

    fn expected(&self, origin: Origin) -> &[u16] {
        let pool = self.spec.expected.as_deref().expect("only --verify full checks");
        &bytemuck::cast_slice(pool)[origin.window..]
    }

    fn judge(&self, result: &[u32], first_wrong: Option<usize>, origin: Origin) -> Result<()> {
        first_wrong.map_or(Ok(()), |index| {
            let expected = float_bits(self.expected(origin)[index]);
            Err(cl::wrong_data("the result", index, result[index], expected, origin.cycle))
        })
    }
}

impl Lane for CycleLane<'_> {
    /// A round trip of random bits, since rounding hides a flip in the low bits of a small integer.
    fn prepare(&mut self) -> Result<()> {
        if self.spec.expected.is_none() {
            return Ok(());
        }
        let seed = self.spec.assignment.settings.seed ^ (u64::from(self.thread) + 1) << 32;
        // The first buffer: a second one is touched by the warm-up cycle, outside the window too.
        let buffer = &mut self.results[0];
        buffer.iter_mut().enumerate().for_each(|(index, word)| *word = random_float(seed, index));
        self.queue.write(&self.a, buffer, 0, self.wait)?;
        buffer.fill(0);
        self.queue.read(&self.a, buffer, self.wait)?;
        let differences =
            || buffer.iter().enumerate().map(|(at, word)| word ^ random_float(seed, at));
        if differences().fold(0, |any, bits| any | bits) == 0 {
            return Ok(());
        }
        let index = differences().position(|bits| bits != 0).unwrap_or_default();
        let expected = random_float(seed, index);
        Err(cl::wrong_data("a round trip of random bits", index, buffer[index], expected, None))
    }

    fn cycle(&mut self, times: &mut StageTimes) -> Result<()> {
        let (queue, wait) = (&*self.queue, self.wait);
        let window = self.spec.pool.window(self.thread, self.cycles_run);
        self.cycles_run += 1;
        self.latest =
            Origin { window, cycle: cl::current_slot().and_then(|slot| slot.current_cycle()) };
        times.command(WRITE, || queue.write(&self.a, &self.site.input, window, wait))?;
        let mut output = &self.a;
        if let Some((kernel, launch)) = &self.kernel {
            times.command(KERNEL, || queue.launch(kernel, *launch, wait))?;
            output = &self.c;
        }
        let result = self.results.last_mut().expect("at most one of two buffers is posted");
        times.command(READ, || queue.read(output, result, wait))
    }

    fn check(&mut self) -> Result<()> {
        let Some(checkers) = self.checkers else {
            let result = &self.results[0];
            return self.judge(
                result,
                first_difference(result, self.expected(self.latest)),
                self.latest,
            );
        };
        let result = self.results.pop().expect("the cycle read into it");
        self.settle()?;
        self.posted = Some((checkers.post(self.thread, result, self.latest.window), self.latest));
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        let Some((posted, origin)) = self.posted.take() else { return Ok(()) };
        let (result, first_wrong) = posted.collect();
        self.judge(&result, first_wrong, origin)?;
        self.results.push(result);
        Ok(())
    }
}

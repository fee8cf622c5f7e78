//! One thread's part of the cycle.

use std::ops::Deref;
use std::time::{Duration, Instant};

use super::checkers::{Checkers, Submitted};
use super::data::{float_bits, random_float};
use super::exact::first_difference;
use super::{ContextObjects, Cycle, Setup, dimensions, image_size};
use crate::board::StageTimes;
use crate::cl::{self, Access, HostBuffer, Kernel, Launch, Memory, Queue, Result};
use crate::model::{HostMemory, Wait};
use crate::scenarios::Lane;

const WRITE: usize = 0;
const KERNEL: usize = 1;
const READ: usize = 2;

/// Random bits go through again once both have passed, which keeps their cost below 1%.
const RANDOM_BITS_CYCLES: usize = 256;
const RANDOM_BITS_INTERVAL: Duration = Duration::from_secs(2);

enum SharedOrOwn<'a, T> {
    Shared(&'a T),
    Own(T),
}

impl<'a, T> SharedOrOwn<'a, T> {
    fn shared_or(shared: Option<&'a T>, make: impl FnOnce() -> Result<T>) -> Result<Self> {
        shared.map_or_else(|| make().map(Self::Own), |shared| Ok(Self::Shared(shared)))
    }
}

impl<T> Deref for SharedOrOwn<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Self::Shared(value) => value,
            Self::Own(value) => value,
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
pub struct CycleThread<'a> {
    /// The previous result, while spare cores check it.
    submitted: Option<(Submitted<'a>, Origin)>,
    /// The next read goes to the last of these. There are two when spare cores check.
    results: Vec<HostBuffer>,
    kernel: Option<(Kernel, Launch)>,
    a: Memory,
    c: Memory,
    queue: SharedOrOwn<'a, Queue>,
    objects: SharedOrOwn<'a, ContextObjects>,
    setup: &'a Setup,
    checkers: Option<&'a Checkers>,
    wait: Wait,
    thread: u32,
    cycles_run: usize,
    latest: Origin,
    /// When random bits last went through. `None` before the first time, and with `--verify off`.
    random_bits_sent: Option<Instant>,
}

impl<'a> CycleThread<'a> {
    pub(super) fn new(cycle: &'a Cycle, thread: u32) -> Result<Self> {
        let (setup, config) = (&cycle.setup, &cycle.setup.assignment.config);
        let (bytes, _) = dimensions(config);
        let objects = SharedOrOwn::shared_or(cycle.shared.as_ref(), || setup.context_objects())?;
        let context = &objects.context;
        let shared_queue = cycle.shared.as_ref().and_then(|objects| objects.queue.as_ref());
        let queue = SharedOrOwn::shared_or(shared_queue, || setup.queue(context))?;
        let a = match image_size(config) {
            Some((width, height)) => {
                Memory::image(context, Access::Read, width as usize, height as usize)?
            }
            None => Memory::buffer(context, Access::Read, bytes as usize)?,
        };
        let c = Memory::buffer(context, Access::Write, bytes as usize)?;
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
        let result = |_| match config.host_memory {
            Some(HostMemory::Pinned) => HostBuffer::pinned(context, a.words()),
            _ => HostBuffer::pageable(a.words()),
        };
        let checkers = cycle.checkers.as_ref();
        Ok(Self {
            submitted: None,
            results: (0..1 + usize::from(checkers.is_some())).map(result).collect::<Result<_>>()?,
            kernel,
            a,
            c,
            queue,
            objects,
            setup,
            checkers,
            wait: config.wait.unwrap_or(Wait::Event),
            thread,
            cycles_run: 0,
            latest: Origin::default(),
            random_bits_sent: None,
        })
    }

    fn expected(&self, origin: Origin) -> &[u16] {
        let pool = self.setup.expected.as_deref().expect("only --verify full checks");
        &bytemuck::cast_slice(pool)[origin.window..]
    }

    fn report_wrong(
        &self,
        result: &[u32],
        first_wrong: Option<usize>,
        origin: Origin,
    ) -> Result<()> {
        first_wrong.map_or(Ok(()), |index| {
            let expected = float_bits(self.expected(origin)[index]);
            Err(cl::wrong_data("the result", index, result[index], expected, origin.cycle))
        })
    }

    /// The cycle's small integers have no low bits to lose, and rounding hides a flip in them.
    ///
    /// The bits pass through A, and with `both` through C too, which is read by another call.
    fn send_random_bits(&mut self, both: bool) -> Result<()> {
        let seed = self.setup.assignment.settings.seed ^ (u64::from(self.thread) + 1) << 32;
        let seed = seed.wrapping_add(self.cycles_run as u64);
        // The first buffer: a second one is touched by the warm-up cycle, outside the window too.
        let buffer = &mut self.results[0];
        buffer.iter_mut().enumerate().for_each(|(index, word)| *word = random_float(seed, index));
        // After a read that passes, the buffer holds the bits again.
        for memory in [&self.a, &self.c].into_iter().take(if both { 2 } else { 1 }) {
            self.queue.write(memory, buffer, 0, self.wait)?;
            buffer.fill(0);
            self.queue.read(memory, buffer, self.wait)?;
            buffer.check_guards()?;
            check_random_bits(buffer, seed)?;
        }
        self.random_bits_sent = Some(Instant::now());
        Ok(())
    }

    fn send_random_bits_again(&mut self) -> Result<()> {
        self.send_random_bits(self.kernel.is_some())
    }
}

fn check_random_bits(words: &[u32], seed: u64) -> Result<()> {
    let differences = || words.iter().enumerate().map(|(at, word)| word ^ random_float(seed, at));
    if differences().fold(0, |any, bits| any | bits) == 0 {
        return Ok(());
    }
    let index = differences().position(|bits| bits != 0).unwrap_or_default();
    let (found, expected) = (words[index], random_float(seed, index));
    Err(cl::wrong_data("a round trip of random bits", index, found, expected, current_cycle()))
}

fn current_cycle() -> Option<u64> {
    cl::current_slot().and_then(|slot| slot.current_cycle())
}

impl Lane for CycleThread<'_> {
    fn prepare(&mut self) -> Result<()> {
        if self.setup.expected.is_some() { self.send_random_bits(false) } else { Ok(()) }
    }

    fn cycle(&mut self, times: &mut StageTimes) -> Result<()> {
        let (queue, wait) = (&*self.queue, self.wait);
        let window = self.setup.pool.window(self.thread, self.cycles_run);
        self.cycles_run += 1;
        self.latest = Origin { window, cycle: current_cycle() };
        times.command(WRITE, || queue.write(&self.a, &self.objects.input, window, wait))?;
        let mut output = &self.a;
        if let Some((kernel, launch)) = &self.kernel {
            times.command(KERNEL, || queue.launch(kernel, *launch, wait))?;
            output = &self.c;
        }
        let result = self.results.last_mut().expect("at most one of two buffers is submitted");
        times.command(READ, || queue.read(output, result, wait))
    }

    fn check(&mut self) -> Result<()> {
        let result = self.results.last().expect("the cycle read into it");
        result.check_ends()?;
        if let Some(checkers) = self.checkers {
            let result = self.results.pop().expect("the cycle read into it");
            self.settle()?;
            self.submitted =
                Some((checkers.submit(self.thread, result, self.latest.window), self.latest));
        } else {
            self.report_wrong(
                result,
                first_difference(result, self.expected(self.latest)),
                self.latest,
            )?;
        }
        if self.cycles_run.is_multiple_of(RANDOM_BITS_CYCLES)
            && self.random_bits_sent.is_some_and(|sent| sent.elapsed() >= RANDOM_BITS_INTERVAL)
        {
            self.send_random_bits_again()?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        let Some((submitted, origin)) = self.submitted.take() else { return Ok(()) };
        let (result, first_wrong) = submitted.collect();
        self.report_wrong(&result, first_wrong, origin)?;
        self.results.push(result);
        Ok(())
    }
}

impl Drop for CycleThread<'_> {
    /// The last random bits go here, since only now are the window and its CPU time closed for all
    /// threads. A failure is on the board.
    fn drop(&mut self) {
        if self.random_bits_sent.is_some() && !cl::has_fault() {
            let _ = self.send_random_bits_again();
        }
    }
}

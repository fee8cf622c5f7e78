//! One thread's part of the cycle.

use std::ops::Deref;
use std::time::{Duration, Instant};

use super::data::random_float;
use super::flight::Flight;
use super::results::{Origin, Results, buffer_count};
use super::{ContextObjects, Cycle, Setup, pins_host_buffers, round_trip_threads};
use crate::board::StageTimes;
use crate::cl::{self, HostBuffer, Queue, Result};
use crate::model::{Transfer, Wait};
use crate::scenarios::StressThread;
use crate::scenarios::parts::compare::{Difference, first_difference};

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

/// Fields are released in this order.
pub struct CycleThread<'a> {
    results: Results<'a>,
    /// They take turns. There is one even at depth 0.
    flights: Vec<Flight>,
    queue: SharedOrOwn<'a, Queue>,
    objects: SharedOrOwn<'a, ContextObjects>,
    setup: &'a Setup,
    thread: u32,
    depth: usize,
    begun: usize,
    under_way: usize,
    /// When random bits last went through, or the warm-up began. `None` with `--verify off`.
    random_bits_sent: Option<Instant>,
    /// No cycle begins until they have gone through again, so that they delay none.
    random_bits_due: bool,
}

impl<'a> CycleThread<'a> {
    pub(super) fn new(cycle: &'a Cycle, thread: u32) -> Result<Self> {
        let (setup, config) = (&cycle.setup, &cycle.setup.assignment.config);
        let objects = SharedOrOwn::shared_or(cycle.shared.as_ref(), || setup.context_objects())?;
        let context = &objects.context;
        let shared_queue = cycle.shared.as_ref().and_then(|objects| objects.queue.as_ref());
        let queue = SharedOrOwn::shared_or(shared_queue, || setup.queue(context))?;
        let flights = (0..config.depth.max(1)).map(|_| Flight::new(setup, &objects));
        let flights = flights.collect::<Result<_>>()?;
        let buffer = |_| match pins_host_buffers(config) {
            true => HostBuffer::pinned(context, setup.pool.window_words),
            false => HostBuffer::pageable(setup.pool.window_words),
        };
        let checkers = cycle.checkers.as_ref();
        let buffers = (0..buffer_count(config.depth, checkers.is_some())).map(buffer);
        let expected = setup.expected.as_deref();
        Ok(Self {
            results: Results::new(buffers.collect::<Result<_>>()?, expected, checkers, thread),
            flights,
            queue,
            objects,
            setup,
            thread,
            depth: config.depth as usize,
            begun: 0,
            under_way: 0,
            random_bits_sent: None,
            random_bits_due: false,
        })
    }

    /// Counts a cycle as begun, and gives its input.
    #[inline]
    fn next_origin(&mut self) -> Origin {
        let window = self.setup.pool.window(self.thread, self.begun);
        self.begun += 1;
        self.random_bits_due = self.begun.is_multiple_of(RANDOM_BITS_CYCLES)
            && self.random_bits_sent.is_some_and(|sent| sent.elapsed() >= RANDOM_BITS_INTERVAL);
        Origin { window, cycle: current_cycle() }
    }

    fn sends_random_bits_outside_window(&self) -> bool {
        self.random_bits_sent.is_some()
            && self.thread < round_trip_threads(&self.setup.assignment.config)
    }

    /// A cycle in flight does not wait for its last unmap.
    fn finish_unmaps(&self) -> Result<()> {
        let maps = self.setup.assignment.config.transfer == Some(Transfer::Map);
        if maps && self.depth > 0 { self.queue.finish() } else { Ok(()) }
    }

    /// The cycle's small integers have no low bits to lose, and rounding hides a flip in them.
    ///
    /// The bits pass through A, and with `both` through C too, which is read by another call.
    fn send_random_bits(&mut self, both: bool) -> Result<()> {
        let assignment = &self.setup.assignment;
        let seed = assignment.settings.seed ^ (u64::from(self.thread) + 1) << 32;
        let seed = seed.wrapping_add(self.begun as u64);
        let wait = assignment.config.wait.unwrap_or(Wait::Event);
        let buffer = self.results.spare();
        buffer.iter_mut().enumerate().for_each(|(index, word)| *word = random_float(seed, index));
        // After a read that passes, the buffer holds the bits again.
        for memory in self.flights[0].memories().take(if both { 2 } else { 1 }) {
            self.queue.write(memory, buffer, 0, wait)?;
            buffer.fill(0);
            self.queue.read(memory, buffer, wait)?;
            buffer.check_guards()?;
            check_random_bits(buffer, seed)?;
        }
        (self.random_bits_sent, self.random_bits_due) = (Some(Instant::now()), false);
        Ok(())
    }
}

fn check_random_bits(words: &[u32], seed: u64) -> Result<()> {
    let wrong = first_difference(words, |range| range.map(|at| random_float(seed, at)));
    let Some(Difference { index, found, expected }) = wrong else { return Ok(()) };
    Err(cl::wrong_data("a round trip of random bits", index, found, expected, current_cycle()))
}

fn current_cycle() -> Option<u64> {
    cl::current_slot().and_then(|slot| slot.current_cycle())
}

impl StressThread for CycleThread<'_> {
    fn prepare(&mut self) -> Result<()> {
        self.random_bits_sent = self.setup.expected.is_some().then(Instant::now);
        if self.sends_random_bits_outside_window() {
            self.send_random_bits(false)?;
        } else {
            // Or its pages would be first touched in the window.
            self.results.spare().fill(0);
        }
        if self.depth > 0 {
            // With the cycle that follows, every object and buffer is used before the window.
            for _ in 0..=self.depth {
                self.cycle(&mut StageTimes::default())?;
                self.check()?;
            }
        }
        Ok(())
    }

    fn has_room(&self) -> bool {
        self.under_way < self.depth && !self.random_bits_due
    }

    fn begin(&mut self) -> Result<()> {
        let turn = self.begun % self.depth;
        let origin = self.next_origin();
        self.under_way += 1;
        let result = self.results.take();
        self.flights[turn].begin(&self.queue, origin, result, self.results.fetcher())
    }

    fn cycle(&mut self, times: &mut StageTimes) -> Result<()> {
        if self.depth == 0 {
            let (origin, mut result) = (self.next_origin(), self.results.take());
            let input = (&*self.objects.input, origin.window);
            self.flights[0].run(&self.queue, input, &mut result, times)?;
            self.results.arrived(result, origin);
            return Ok(());
        }
        if self.under_way == 0 {
            self.begin()?;
        }
        let oldest = (self.begun - self.under_way) % self.depth;
        let (result, origin) = Flight::collect(&mut self.flights, oldest, &self.queue, times)?;
        self.under_way -= 1;
        self.results.arrived(result, origin);
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        self.results.check()?;
        if self.random_bits_due && self.under_way == 0 {
            self.finish_unmaps()?;
            self.send_random_bits(true)?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        self.results.settle()?;
        self.finish_unmaps()
    }
}

impl Drop for CycleThread<'_> {
    /// The last random bits go here, since only now are the window and its CPU time closed for all
    /// threads. A failure is on the board.
    fn drop(&mut self) {
        if self.sends_random_bits_outside_window() && !cl::has_fault() {
            let _ = self.send_random_bits(true);
        }
    }
}

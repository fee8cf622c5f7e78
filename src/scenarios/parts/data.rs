//! Input that is new in every cycle, and threads that check their whole output against it.

use super::NewThread;
use super::compare::{Difference, first_difference};
use crate::board::StageTimes;
use crate::cl::{self, HostBuffer, Result};
use crate::model::Assignment;
use crate::scenarios::{StressThread, noise};

/// The places of the window. A prime, so that no scenario's own period meets the same input again.
const PLACES: usize = 1021;

/// A window that slides over one thread's noise, so that fresh input costs nothing.
pub struct Input {
    pub pool: HostBuffer,
    /// The number of cycles before this one.
    pub round: usize,
    words: usize,
}

impl Input {
    pub fn new(assignment: &Assignment, thread: u32, words: usize) -> Result<Self> {
        let seed = assignment.settings.seed ^ (u64::from(thread) + 1) << 32;
        let mut pool = HostBuffer::pageable(words + PLACES)?;
        // As a float or as half a double, each word is a normal number, which no device may alter.
        pool.iter_mut().enumerate().for_each(|(at, word)| *word = noise(seed, at) >> 2 | 1 << 23);
        Ok(Self { pool, round: 0, words })
    }

    /// Where this cycle's words begin in the pool.
    pub fn first(&self) -> usize {
        self.round % PLACES
    }

    pub fn words(&self) -> &[u32] {
        &self.pool[self.first()..][..self.words]
    }
}

/// A thread whose cycle must leave `expected(input, round, index)` in each word of its output.
pub fn checked_thread<'a>(
    input: Input,
    cycle: impl FnMut(&mut StageTimes, &Input, &mut HostBuffer) -> Result<()> + 'a,
    expected: impl Fn(&[u32], usize, usize) -> u32 + 'a,
) -> NewThread<'a> {
    let output = HostBuffer::pageable(input.words)?;
    Ok(Box::new(Checked { cycle, expected, input, output, rounds: 0 }))
}

struct Checked<C, E> {
    cycle: C,
    expected: E,
    input: Input,
    output: HostBuffer,
    rounds: usize,
}

impl<C, E> StressThread for Checked<C, E>
where
    C: FnMut(&mut StageTimes, &Input, &mut HostBuffer) -> Result<()>,
    E: Fn(&[u32], usize, usize) -> u32,
{
    fn cycle(&mut self, times: &mut StageTimes) -> Result<()> {
        self.input.round = self.rounds;
        self.rounds += 1;
        (self.cycle)(times, &self.input, &mut self.output)
    }

    fn check(&mut self) -> Result<()> {
        self.output.check_ends()?;
        let (words, output) = (self.input.words(), &*self.output);
        let expected = |at| (self.expected)(words, self.input.round, at);
        let wrong = first_difference(output, |range| range.map(expected));
        wrong.map_or(Ok(()), |Difference { index, found, expected }| {
            let cycle = cl::current_slot().and_then(|slot| slot.current_cycle());
            Err(cl::wrong_data("the result", index, found, expected, cycle))
        })
    }
}

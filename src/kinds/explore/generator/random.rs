//! Random numbers, the same on every machine.

use std::ops::RangeInclusive;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64, number: u64) -> Self {
        let of_seed: u64 = Xoshiro256PlusPlus::seed_from_u64(seed).random();
        Self(Xoshiro256PlusPlus::seed_from_u64(of_seed ^ number))
    }

    pub fn within(&mut self, range: RangeInclusive<u64>) -> u64 {
        self.0.random_range(range)
    }

    pub fn chance(&mut self, per_cent: u32) -> bool {
        self.within(1..=100) <= per_cent.into()
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.within(0..=items.len() as u64 - 1) as usize]
    }

    /// Half of the time one of the last two, since what was just touched is likeliest to go wrong.
    pub fn recent<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        let from = if self.chance(50) { items.len().saturating_sub(2) } else { 0 };
        (!items.is_empty()).then(|| *self.pick(&items[from..]))
    }

    /// Where a span begins within `whole`, and how long it is.
    pub fn span(&mut self, whole: u64) -> (u64, u64) {
        let length = self.within(1..=whole);
        (self.within(0..=whole - length), length)
    }
}

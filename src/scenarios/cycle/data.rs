//! The cycle's inputs and their exact products.
//!
//! One pool of rows is made once. Each cycle uploads another window of it, so fresh input is free.

use std::ops::{Range, RangeInclusive};

use rayon::prelude::*;

use super::exact::{BLOCK_ROWS, Rows};
use super::results::buffer_count;
use crate::scenarios::noise;

/// Entries are 1 to 11. Any sum of 512 products is then exact in a float, in any order.
const ENTRIES_OF_B: RangeInclusive<u32> = 1..=11;
/// The two terms of an entry of A.
const TERMS_OF_PLACES: RangeInclusive<u32> = 1..=6;
const TERMS_OF_BLOCKS: RangeInclusive<u32> = 0..=5;
/// Enough distinct windows that no cache of recent inputs could serve them.
const WINDOWS: usize = 4096;

#[derive(Clone, Copy)]
pub struct Pool {
    seed: u64,
    order: usize,
    threads: usize,
    depth: u32,
    /// The size of one window.
    pub window_words: usize,
}

impl Pool {
    pub fn new(seed: u64, order: u32, threads: u32, bytes: u64) -> Self {
        let (order, threads) = (order as usize, threads as usize);
        Self { seed, order, threads, depth: 0, window_words: bytes as usize / 4 }
    }

    pub fn for_depth(self, depth: u32) -> Self {
        Self { depth, ..self }
    }

    /// Odd, so that a driver which alternates between staging buffers cannot keep step with it.
    /// More than a thread has buffers, so that none gets the same data twice in a row.
    fn windows_per_thread(self) -> usize {
        (WINDOWS / self.threads).max(7).max(buffer_count(self.depth, true) + 1) | 1
    }

    pub fn words(self) -> usize {
        self.window_words + self.threads * self.windows_per_thread() * self.order
    }

    /// The first word of a thread's input in its cycle number `cycle`. No other thread ever gets it.
    pub fn window(self, thread: u32, cycle: usize) -> usize {
        let each = self.windows_per_thread();
        (thread as usize * each + cycle % each) * self.order
    }

    fn entries(self, indices: Range<usize>, values: RangeInclusive<u32>) -> Vec<f32> {
        let count = values.end() - values.start() + 1;
        let entry = |index| values.start() + (((noise(self.seed, index) >> 16) * count) >> 16);
        indices.map(|index| entry(index) as f32).collect()
    }

    pub fn b(self) -> Vec<f32> {
        self.entries(0..self.order * self.order, ENTRIES_OF_B)
    }

    /// The terms of the pool's rows: those of the places in a block, and those of the blocks.
    fn terms(self) -> (Vec<f32>, Vec<f32>) {
        let block_words = BLOCK_ROWS * self.order;
        let places = self.order * self.order;
        let blocks = places + block_words;
        let end = blocks + self.words().div_ceil(block_words) * self.order;
        (self.entries(places..blocks, TERMS_OF_PLACES), self.entries(blocks..end, TERMS_OF_BLOCKS))
    }

    pub fn rows(self) -> Rows {
        let (of_places, of_blocks) = self.terms();
        Rows::new(self.order, of_places, &of_blocks)
    }

    /// The pool's rows times B. The product of a sum is the sum of the terms' products.
    pub fn products(self) -> Rows {
        let ((of_places, of_blocks), b) = (self.terms(), self.b());
        Rows::new(self.order, self.multiply(&of_places, &b), &self.multiply(&of_blocks, &b))
    }

    fn multiply(self, a: &[f32], b: &[f32]) -> Vec<f32> {
        let mut product = vec![0.0; a.len()];
        let rows = product.par_chunks_mut(self.order).zip(a.par_chunks(self.order));
        rows.with_min_len(256).for_each(|(sums, a_row)| {
            for (a, b_row) in a_row.iter().zip(b.chunks(self.order)) {
                sums.iter_mut().zip(b_row).for_each(|(sum, b)| *sum += a * b);
            }
        });
        product
    }
}

/// Random bits that are a normal float: a driver may rewrite NaNs and denormals in an image.
pub fn random_float(seed: u64, index: usize) -> u32 {
    const EXPONENT_LOW: u32 = 1 << 23;
    let bits = noise(seed, index);
    // The exponent's two lowest bits are made to differ, so it is never all zeros or all ones.
    (bits & !(EXPONENT_LOW << 1)) | ((!bits & EXPONENT_LOW) << 1)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn words_of(pool: Pool, rows: &Rows) -> Vec<u32> {
        let mut words = vec![0; pool.words()];
        rows.fill(&mut words);
        words
    }

    #[test]
    fn the_expected_values_are_the_product() {
        for order in [16, 64, 512] {
            let pool = Pool::new(7, order, 600, 16384);
            let (a, expected) = (words_of(pool, &pool.rows()), words_of(pool, &pool.products()));
            assert!(a.iter().all(|&word| (1.0..=11.0).contains(&f32::from_bits(word))));
            let (b, n) = (pool.b(), order as usize);
            for index in (0..pool.words()).step_by(997) {
                let term = |k| f32::from_bits(a[index / n * n + k]) * b[k * n + index % n];
                assert_eq!(f32::from_bits(expected[index]), (0..n).map(term).sum::<f32>());
            }
        }
    }

    #[test]
    fn no_two_rows_are_alike() {
        for order in [16, 64] {
            let pool = Pool::new(7, order, 4, 4 << 20);
            for rows in [pool.rows(), pool.products()] {
                let words = words_of(pool, &rows);
                let distinct: HashSet<_> = words.chunks(order as usize).collect();
                assert_eq!(distinct.len(), words.len() / order as usize);
            }
        }
    }

    #[test]
    fn a_wrong_word_is_found_anywhere_in_any_window() {
        for (order, window) in [(16, 0), (16, 59), (32, 60), (64, 61), (512, 123)] {
            let pool = Pool::new(7, order, 1, 4 * 130 * u64::from(order));
            let (rows, first) = (pool.products(), pool.window(0, window));
            let mut result = words_of(pool, &rows)[first..][..pool.window_words].to_vec();
            assert_eq!(rows.first_difference(first, &result), None);
            assert!(rows.first_difference(pool.window(0, window + BLOCK_ROWS), &result).is_some());
            for index in (0..result.len()).rev().step_by(order as usize / 8 - 1) {
                let expected = result[index];
                result[index] ^= 1;
                let wrong = rows.first_difference(first, &result).unwrap();
                assert_eq!(
                    (wrong.index, wrong.found, wrong.expected),
                    (index, expected ^ 1, expected)
                );
            }
        }
    }

    #[test]
    fn no_window_is_shared_or_repeated_at_once() {
        for threads in [1, 64, 640, 5000] {
            let pool = Pool::new(1, 16, threads, 512);
            let mut owners = HashSet::new();
            for thread in 0..threads {
                let own: HashSet<_> = (0..100).map(|cycle| pool.window(thread, cycle)).collect();
                assert!(own.len() >= 7 && own.iter().all(|&window| owners.insert(window)));
            }
            assert!(owners.iter().all(|window| window + pool.window_words <= pool.words()));
        }
    }

    #[test]
    fn no_object_or_buffer_gets_the_same_window_twice_in_a_row() {
        for (threads, depth) in [(1, 64), (64, 63), (640, 7), (5000, 5), (5000, 6)] {
            let pool = Pool::new(1, 16, threads, 512).for_depth(depth);
            let mut turns = 1..=buffer_count(depth, true);
            assert!(turns.all(|turn| pool.window(0, turn) != pool.window(0, 0)), "{depth}");
        }
    }

    #[test]
    fn random_floats_are_normal_and_use_every_bit() {
        let words = || (0..10_000).map(|index| random_float(3, index));
        assert!(words().all(|word| f32::from_bits(word).is_normal()));
        assert_eq!((words().fold(0, |a, b| a | b), words().fold(!0, |a, b| a & b)), (!0, 0));
    }
}

//! The cycle's inputs and their exact products.
//!
//! One pool of rows is made once. Each cycle uploads another window of it, so fresh input is free.

use rayon::prelude::*;

use super::results::buffer_count;
use crate::scenarios::noise;

/// Entries are 1 to 11. Any sum of 512 products is then exact in a float, in any order, and fits
/// 16 bits, which cuts the memory that checking reads by a quarter.
const MAX_ENTRY: u32 = 11;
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

    fn entry(self, index: usize) -> u16 {
        (1 + (((noise(self.seed, index) >> 16) * MAX_ENTRY) >> 16)) as u16
    }

    /// B, as floats.
    pub fn b(self) -> Vec<u32> {
        self.b_entries().map(float_bits).collect()
    }

    fn b_entries(self) -> impl Iterator<Item = u16> {
        (0..self.order * self.order).map(move |index| self.entry(self.words() + index))
    }

    /// Writes the pool, as floats.
    pub fn fill(self, words: &mut [u32]) {
        let rows = words.par_chunks_mut(self.order).enumerate().with_min_len(1024);
        rows.for_each(|(row, words)| {
            for (column, word) in words.iter_mut().enumerate() {
                *word = float_bits(self.entry(row * self.order + column));
            }
        });
    }

    /// What must come back for each word of the pool: its product with B, or else itself.
    pub fn expect(self, multiplied: bool, expected: &mut [u16]) {
        let b: Vec<u16> = self.b_entries().collect();
        let rows = expected.par_chunks_mut(self.order).enumerate().with_min_len(256);
        rows.for_each(|(row, sums)| {
            let mut a = [0; 512];
            let a = &mut a[..self.order];
            a.iter_mut().enumerate().for_each(|(k, a)| *a = self.entry(row * self.order + k));
            match self.order {
                _ if !multiplied => sums.copy_from_slice(a),
                16 | 32 => multiply_row::<16>(a, &b, sums),
                _ => multiply_row::<64>(a, &b, sums),
            }
        });
    }
}

/// Takes `COLUMNS` columns at a time, so that their sums stay in vector registers.
fn multiply_row<const COLUMNS: usize>(a: &[u16], b: &[u16], sums: &mut [u16]) {
    for (part, sums) in sums.as_chunks_mut::<COLUMNS>().0.iter_mut().enumerate() {
        let mut running = [0u16; COLUMNS];
        for (&a, b_row) in a.iter().zip(b.chunks_exact(a.len())) {
            for (sum, &b) in running.iter_mut().zip(&b_row.as_chunks::<COLUMNS>().0[part]) {
                *sum = sum.wrapping_add(a.wrapping_mul(b));
            }
        }
        *sums = running;
    }
}

pub fn float_bits(entry: u16) -> u32 {
    f32::from(entry).to_bits()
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

    #[test]
    fn the_expected_values_are_the_product() {
        for order in [16, 64, 512] {
            let pool = Pool::new(7, order, 600, 16384);
            let (mut a, mut expected) = (vec![0; pool.words()], vec![0; pool.words()]);
            pool.fill(&mut a);
            pool.expect(true, &mut expected);
            let (b, n) = (pool.b(), order as usize);
            for index in (0..pool.words()).step_by(997) {
                let term =
                    |k| f32::from_bits(a[index / n * n + k]) * f32::from_bits(b[k * n + index % n]);
                assert_eq!(f32::from(expected[index]), (0..n).map(term).sum::<f32>());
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

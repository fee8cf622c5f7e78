//! Rows of exact floats that take almost no memory, and the comparison of a result with them.

use rayon::prelude::*;

use crate::scenarios::parts::compare::{self, Difference, STRIDE};
use crate::scenarios::parts::prefetch::prefetch_from;

/// The rows of a block. A prime, and few enough that their own terms stay in a core's cache.
pub const BLOCK_ROWS: usize = 61;
/// How far ahead the words are asked for. A CPU's own prefetching stops at the end of each page.
const AHEAD: usize = 2048;

/// A tall matrix. Each row is the sum of two terms: one for its block, and one for its place in
/// the block. No two rows are alike, and yet a check reads next to nothing besides the result.
pub struct Rows {
    order: usize,
    /// A row for each place in a block.
    of_places: Vec<f32>,
    /// A row for each block, repeated where it is shorter than a stride of the comparison.
    of_blocks: Vec<f32>,
}

impl Rows {
    /// Both terms are whole rows of `order` entries, one after another.
    pub fn new(order: usize, of_places: Vec<f32>, of_blocks: &[f32]) -> Self {
        assert!(order.is_power_of_two() && of_places.len() == BLOCK_ROWS * order);
        let repeated = |row| std::iter::repeat_n(row, STRIDE.div_ceil(order)).flatten();
        let of_blocks = of_blocks.chunks(order).flat_map(repeated).copied().collect();
        Self { order, of_places, of_blocks }
    }

    fn of_block(&self, block: usize) -> &[f32] {
        let width = self.order.max(STRIDE);
        &self.of_blocks[block * width..][..width]
    }

    /// Writes the first rows, as the bits of floats.
    pub fn fill(&self, words: &mut [u32]) {
        let blocks = words.par_chunks_mut(self.of_places.len()).enumerate().with_min_len(16);
        blocks.for_each(|(block, words)| {
            let rows = words.chunks_mut(self.order).zip(self.of_places.chunks(self.order));
            for (row, of_place) in rows {
                row.iter_mut().zip(sums(of_place, self.of_block(block))).for_each(|(a, b)| *a = b);
            }
        });
    }

    /// The first word of `result` that is not, bit for bit, that of the rows from word `first` on.
    /// A row must begin there.
    pub fn first_difference(&self, first: usize, result: &[u32]) -> Option<Difference> {
        let block_words = self.of_places.len();
        let (mut block, mut in_block, mut done) = (first / block_words, first % block_words, 0);
        while done < result.len() {
            let (of_places, of_block) = (&self.of_places[in_block..], self.of_block(block));
            let part = &result[done..result.len().min(done + of_places.len())];
            let wrong = compare::first_difference(part, |range| {
                prefetch_from(part.as_ptr().wrapping_add(range.start + AHEAD), STRIDE);
                let columns = &of_block[range.start & (of_block.len() - 1)..][..range.len()];
                sums(&of_places[range], columns)
            });
            if let Some(wrong) = wrong {
                return Some(Difference { index: done + wrong.index, ..wrong });
            }
            (block, in_block, done) = (block + 1, 0, done + part.len());
        }
        None
    }
}

#[inline(always)]
fn sums(left: &[f32], right: &[f32]) -> impl Iterator<Item = u32> {
    left.iter().zip(right).map(|(left, right)| (left + right).to_bits())
}

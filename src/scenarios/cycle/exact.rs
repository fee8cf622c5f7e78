//! Compares a result with its expected values, which are kept in 16 bits.
#![allow(unsafe_code)]

use super::data::float_bits;
use crate::scenarios::parts::compare::{self, Difference, STRIDE};

/// How far ahead the words are asked for. A CPU's own prefetching stops at the end of each page.
const AHEAD: usize = 1024;
const CACHE_LINE: usize = 64;

/// The first word of `result` that is not, bit for bit, its expected value.
pub fn first_difference(result: &[u32], expected: &[u16]) -> Option<Difference> {
    compare::first_difference(result, |range| {
        prefetch_from(result.as_ptr().wrapping_add(range.start + AHEAD), STRIDE);
        prefetch_from(expected.as_ptr().wrapping_add(range.start + AHEAD), STRIDE);
        expected[range].iter().map(|&entry| float_bits(entry))
    })
}

/// Asks the CPU to fetch these words into its cache, and does not wait for them.
#[inline]
pub fn prefetch(words: &[u32]) {
    prefetch_from(words.as_ptr(), words.len());
}

#[inline(always)]
fn prefetch_from<T>(start: *const T, count: usize) {
    for line in 0..(count * size_of::<T>()).div_ceil(CACHE_LINE) {
        let address = start.cast::<i8>().wrapping_add(line * CACHE_LINE);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 CPU has SSE, and a prefetch of any address is harmless.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address)
        };
        #[cfg(not(target_arch = "x86_64"))]
        let _ = address;
    }
}

//! Compares a result with its expected values as fast as memory delivers them.
#![allow(unsafe_code)]

use super::data::float_bits;

/// The words between two looks at whether anything differed.
const STRIDE: usize = 128;
/// How far ahead the words are asked for. A CPU's own prefetching stops at the end of each page.
const AHEAD: usize = 1024;

/// The index of the first word of `result` that is not, bit for bit, its expected value.
pub fn first_difference(result: &[u32], expected: &[u16]) -> Option<usize> {
    let expected = &expected[..result.len()];
    let first = matching_words(result, expected);
    let mut pairs = result[first..].iter().zip(&expected[first..]);
    Some(first + pairs.position(|(&word, &entry)| word != float_bits(entry))?)
}

/// Asks the CPU to fetch these words into its cache, and does not wait for them.
#[inline]
pub fn prefetch(words: &[u32]) {
    #[cfg(target_arch = "x86_64")]
    for line in words.chunks(16) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 CPU has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = words;
}

fn matching_words(result: &[u32], expected: &[u16]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the CPU has AVX2.
        return unsafe { scan_with_avx2(result, expected) };
    }
    scan(result, expected, |_| {})
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn scan_with_avx2(result: &[u32], expected: &[u16]) -> usize {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    scan(result, expected, |address| _mm_prefetch::<_MM_HINT_T1>(address))
}

/// How many words match, in whole strides from the start.
#[inline(always)]
fn scan(result: &[u32], expected: &[u16], prefetch: impl Fn(*const i8)) -> usize {
    let mut matched = 0;
    for (words, entries) in
        result.as_chunks::<STRIDE>().0.iter().zip(expected.as_chunks::<STRIDE>().0)
    {
        // A cache line holds 16 words or 32 entries. A prefetch beyond the end is harmless.
        for line in 0..STRIDE / 16 {
            prefetch(words.as_ptr().wrapping_add(AHEAD + 16 * line).cast());
        }
        for line in 0..STRIDE / 32 {
            prefetch(entries.as_ptr().wrapping_add(AHEAD + 32 * line).cast());
        }
        // A loop with no early exit becomes vector instructions.
        let mut differing_bits = 0;
        for index in 0..STRIDE {
            differing_bits |= words[index] ^ float_bits(entries[index]);
        }
        if differing_bits != 0 {
            break;
        }
        matched += STRIDE;
    }
    matched
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flipped_bit_is_found() {
        let expected: Vec<u16> = (60_000..60_300).collect();
        let good: Vec<u32> = expected.iter().copied().map(float_bits).collect();
        assert_eq!(first_difference(&good, &expected), None);
        for (index, bit) in (0..good.len()).flat_map(|index| (0..32).map(move |bit| (index, bit))) {
            let mut bad = good.clone();
            bad[index] ^= 1 << bit;
            assert_eq!(first_difference(&bad, &expected), Some(index));
            assert_eq!(scan(&bad, &expected, |_| {}), index / STRIDE * STRIDE, "without AVX2");
        }
    }
}

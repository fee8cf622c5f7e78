//! Compares memory that a faulty driver may still be writing, as fast as memory delivers it.
//!
//! Each word is read once. A second read could find it right after all, and so lose the fault or
//! report two equal values.
#![allow(unsafe_code)]

use std::ops::Range;

/// The words between two looks at whether anything differed.
pub const STRIDE: usize = 64;

/// Which bits of each word of a stride differ. A store across two cache lines would be slow.
#[repr(align(64))]
struct Bits([u32; STRIDE]);

/// A wrong word, as it was when it was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Difference {
    pub index: usize,
    pub found: u32,
    pub expected: u32,
}

/// `expected` gives the values of one range of `words` after another.
#[inline]
pub fn first_difference<I: Iterator<Item = u32>>(
    words: &[u32],
    expected: impl Fn(Range<usize>) -> I,
) -> Option<Difference> {
    first_difference_where(words, expected, |_| true)
}

/// Leaves out the words whose expected value `counts` refuses.
#[inline]
pub fn first_difference_where<I: Iterator<Item = u32>>(
    words: &[u32],
    expected: impl Fn(Range<usize>) -> I,
    counts: impl Fn(u32) -> bool,
) -> Option<Difference> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the CPU has AVX2.
        return unsafe { scan_with_avx2(words, expected, counts) };
    }
    scan(words, expected, counts)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn scan_with_avx2<I: Iterator<Item = u32>>(
    words: &[u32],
    expected: impl Fn(Range<usize>) -> I,
    counts: impl Fn(u32) -> bool,
) -> Option<Difference> {
    scan(words, expected, counts)
}

#[inline(always)]
fn scan<I: Iterator<Item = u32>>(
    words: &[u32],
    expected: impl Fn(Range<usize>) -> I,
    counts: impl Fn(u32) -> bool,
) -> Option<Difference> {
    let (strides, rest) = words.as_chunks::<STRIDE>();
    let (mut bits, mut first) = (Bits([0; STRIDE]), 0);
    let mut differs = false;
    for stride in strides {
        differs = note_bits(&mut bits, stride, expected(first..first + STRIDE), &counts);
        if differs {
            break;
        }
        first += STRIDE;
    }
    if !differs && !note_bits(&mut bits, rest, expected(first..words.len()), &counts) {
        return None;
    }
    let at = bits.0.iter().position(|&bits| bits != 0)?;
    let index = first + at;
    let expected = expected(index..index + 1).next()?;
    Some(Difference { index, found: expected ^ bits.0[at], expected })
}

/// Writes down which bits of each word differ, and gives whether any do.
#[inline(always)]
fn note_bits(
    Bits(bits): &mut Bits,
    words: &[u32],
    expected: impl Iterator<Item = u32>,
    counts: impl Fn(u32) -> bool,
) -> bool {
    // A loop with no early exit becomes vector instructions.
    let mut any = 0;
    for ((bits, &word), expected) in bits.iter_mut().zip(words).zip(expected) {
        *bits = (word ^ expected) & if counts(expected) { !0 } else { 0 };
        any |= *bits;
    }
    // Or the compiler could leave the bits unwritten, and work them out again from `words`.
    std::hint::black_box(bits);
    any != 0
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn every_flipped_bit_is_found() {
        let good: Vec<u32> = (60_000..60_300).collect();
        let expected = |range: Range<usize>| good[range].iter().copied();
        assert_eq!(first_difference(&good, expected), None);
        for (index, bit) in (0..good.len()).flat_map(|index| (0..32).map(move |bit| (index, bit))) {
            let mut bad = good.clone();
            bad[index] ^= 1 << bit;
            let difference = Some(Difference { index, found: bad[index], expected: good[index] });
            assert_eq!(first_difference(&bad, expected), difference);
            assert_eq!(scan(&bad, expected, |_| true), difference, "without AVX2");
            assert_eq!(first_difference_where(&bad, expected, |word| word != good[index]), None);
        }
    }

    #[test]
    fn a_word_that_comes_right_before_a_second_look_is_still_wrong() {
        for late in [5, STRIDE + 5] {
            let memory: Vec<_> =
                (0..STRIDE + 9).map(|at| AtomicU32::new(u32::from(at != late))).collect();
            // SAFETY: atomics are laid out as words. Only this thread writes, as a driver's would.
            let words = unsafe { std::slice::from_raw_parts(memory.as_ptr().cast(), memory.len()) };
            let looks = Cell::new(0);
            let difference = first_difference(words, |range| {
                if range.contains(&late) && looks.replace(looks.get() + 1) > 0 {
                    memory[late].store(1, Relaxed);
                }
                range.map(|_| 1)
            });
            assert_eq!(difference, Some(Difference { index: late, found: 0, expected: 1 }));
        }
    }
}

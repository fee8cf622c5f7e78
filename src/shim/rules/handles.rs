//! A table from handles to small values, of a fixed size and without a lock.
//!
//! A handle has one place, and a newcomer displaces what is there. A handle and its value share one
//! atomic word, so a value is never taken for another handle's.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

const BITS: u32 = 14;
pub const PLACES: usize = 1 << BITS;

/// Also for the arrays that keep more about each handle.
#[inline]
pub fn place(handle: usize) -> usize {
    handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - BITS)
}

pub struct Handles([AtomicU64; PLACES]);

/// `None` for what is no pointer of 48 bits.
#[inline]
fn pack(handle: usize, value: u16) -> Option<u64> {
    (handle != 0 && handle >> 48 == 0).then_some((handle as u64) << 16 | u64::from(value))
}

#[inline]
fn value_of(handle: usize, word: u64) -> Option<u16> {
    (pack(handle, word as u16)? == word).then_some(word as u16)
}

impl Handles {
    pub const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; _])
    }

    #[inline]
    pub fn get(&self, handle: usize) -> Option<u16> {
        value_of(handle, self.0[place(handle)].load(Acquire))
    }

    #[inline]
    pub fn set(&self, handle: usize, value: u16) {
        self.0[place(handle)].store(pack(handle, value).unwrap_or(0), Release);
    }

    /// Changes the value of a handle that is known, and gives the old one.
    #[inline]
    pub fn change(&self, handle: usize, change: impl Fn(u16) -> u16) -> Option<u16> {
        let changed = |word| pack(handle, change(value_of(handle, word)?));
        Some(self.0[place(handle)].fetch_update(AcqRel, Acquire, changed).ok()? as u16)
    }

    pub fn forget(&self, handle: usize) {
        let cleared = |word| value_of(handle, word).map(|_| 0);
        let _ = self.0[place(handle)].fetch_update(AcqRel, Acquire, cleared);
    }
}

/// A count that reaches this stays there, and so never comes down to 0.
const SATURATED: u16 = u16::MAX;

pub fn count_up(count: u16) -> u16 {
    count.saturating_add(1)
}

pub fn count_down(count: u16) -> u16 {
    if count == SATURATED { count } else { count.saturating_sub(1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_displaced_handle_is_unknown_and_changes_no_other() {
        static TABLE: Handles = Handles::new();
        let first = 0x7f00_0000_1000;
        let second = (first + 16..).step_by(16).find(|&it| place(it) == place(first)).unwrap();
        TABLE.set(first, 1);
        TABLE.set(second, 2);
        assert_eq!(TABLE.change(first, count_down), None);
        TABLE.forget(first);
        assert_eq!([first, second].map(|handle| TABLE.get(handle)), [None, Some(2)]);
    }

    #[test]
    fn null_and_tagged_pointers_are_never_known() {
        static TABLE: Handles = Handles::new();
        for handle in [0, 0xab00_7f00_0000_1000] {
            TABLE.set(handle, 0);
            assert_eq!(TABLE.get(handle), None);
        }
    }

    #[test]
    fn a_count_that_overflowed_never_reaches_zero() {
        let risen = (0..70_000).fold(1, |count, _| count_up(count));
        assert_ne!((0..70_000).fold(risen, |count, _| count_down(count)), 0);
    }
}

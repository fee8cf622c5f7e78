//! Stand-ins for functions that are known only at run time.
//!
//! Each thunk calls the function at one place of a table. That takes no memory for each use, and so
//! nothing leaks if a driver never calls it, and nothing breaks if a driver calls it twice.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// 16 rows of 8.
const THUNKS: usize = 128;

pub struct Targets([AtomicUsize; THUNKS]);

impl Targets {
    pub const fn new() -> Self {
        Self([const { AtomicUsize::new(0) }; _])
    }

    /// The place of `function`, which is given one if it has none. `None` if all are taken.
    pub fn place(&self, function: usize) -> Option<usize> {
        self.0.iter().position(|place| match place.load(Acquire) {
            0 => {
                place.compare_exchange(0, function, AcqRel, Acquire).is_ok()
                    || place.load(Acquire) == function
            }
            taken => taken == function,
        })
    }

    pub fn at(&self, row: usize, column: usize) -> usize {
        self.0[(row * 8 + column) % THUNKS].load(Acquire)
    }
}

/// The address of `$thunk::<ROW, COLUMN>` for a place that is known only at run time.
macro_rules! thunk_at {
    ($thunk:ident, $place:expr) => {
        const { &thunk_at!(@rows $thunk, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) }[$place / 8 % 16]
            [$place % 8] as usize
    };
    (@rows $thunk:ident, $($row:literal)*) => {
        [$(thunk_at!(@row $thunk, $row, 0 1 2 3 4 5 6 7)),*]
    };
    (@row $thunk:ident, $row:literal, $($column:literal)*) => {
        [$($thunk::<$row, $column> as *const ()),*]
    };
}
pub(crate) use thunk_at;

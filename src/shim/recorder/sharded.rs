//! A table of what the recorder must remember about live objects.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

const SHARDS: usize = 64;

/// Split into shards, so that threads with different objects seldom share a lock.
pub struct Table<T>([Mutex<BTreeMap<usize, T>>; SHARDS]);

impl<T> Table<T> {
    pub const fn new() -> Self {
        Self([const { Mutex::new(BTreeMap::new()) }; _])
    }

    /// The shard that has this handle.
    pub fn with(&self, handle: usize) -> MutexGuard<'_, BTreeMap<usize, T>> {
        let shard = handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SHARDS.ilog2());
        self.0[shard].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

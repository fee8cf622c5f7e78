//! The cells that a worker's threads and a watched application's both write.
//!
//! It imports only `std`, so that the shim can include it with `#[path]`.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// How many of its latest calls each thread keeps for `--trace`.
pub const TRACE_LENGTH: usize = 2048;

/// What one thread is doing, by which the supervisor tells a hang.
#[repr(C)]
pub struct Activity {
    /// The number of a `Call`, or 0.
    pub call: AtomicU32,
    pub patient: AtomicU32,
    /// From a launch until a wait returns.
    pub launching: AtomicU32,
    pub progress: AtomicU64,
    pub spans_begun: AtomicU64,
}

#[repr(C)]
pub struct SpanCell {
    pub call: AtomicU64,
    pub start_ns: AtomicU64,
    pub end_ns: AtomicU64,
}

impl Activity {
    /// Takes the next place in the ring `spans`, unless that is empty.
    #[inline]
    pub fn begin_span<'a>(
        &self,
        spans: &'a [SpanCell],
        call: u32,
        now_ns: impl FnOnce() -> u64,
    ) -> Option<&'a SpanCell> {
        let span =
            spans.get((self.spans_begun.load(Relaxed) as usize).checked_rem(spans.len())?)?;
        span.end_ns.store(0, Relaxed);
        span.start_ns.store(now_ns(), Relaxed);
        span.call.store(call.into(), Relaxed);
        add(&self.spans_begun, 1);
        Some(span)
    }
}

#[repr(C)]
pub struct Bytes<const CAPACITY: usize> {
    length: AtomicU32,
    bytes: [AtomicU8; CAPACITY],
}

impl<const CAPACITY: usize> Bytes<CAPACITY> {
    /// What does not fit reads back as `None`.
    pub fn store(&self, bytes: &[u8]) {
        self.bytes.iter().zip(bytes).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
        self.length.store(bytes.len() as u32, Release);
    }

    pub fn load(&self) -> Option<Vec<u8>> {
        let cells = self.bytes.get(..self.length.load(Acquire) as usize)?;
        Some(cells.iter().map(|cell| cell.load(Relaxed)).collect())
    }

    /// `None` if it is empty too.
    pub fn text(&self) -> Option<String> {
        let bytes = self.load().filter(|bytes| !bytes.is_empty())?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Adds to a counter that only one thread writes, without the cost of a locked instruction.
#[inline]
pub fn add(counter: &AtomicU64, amount: u64) {
    counter.store(counter.load(Relaxed).wrapping_add(amount), Relaxed);
}

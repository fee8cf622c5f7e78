//! Checks a result on spare cores while its thread runs the next cycle.
//!
//! A stress thread submits its result and goes on. When it needs the buffer again it checks whatever
//! pieces are left itself, so slow checkers are never worse than none. Checkers poll: waking them
//! would cost the stress thread a system call. They make no OpenCL call.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cpu_time::ThreadTime;

use super::exact::Rows;
use crate::cl::{HostBuffer, Result, abort_by_system};
use crate::model::units::MIB;
use crate::model::{Device, DeviceKind};
use crate::scenarios::parts::compare::Difference;

const PIECE_WORDS: usize = 1 << 16;
const POLL: Duration = Duration::from_micros(30);
/// Smaller results are checked sooner than a checker wakes.
const MIN_BYTES: u64 = MIB;
/// More than these only compete for memory bandwidth.
const MAX_CHECKERS: usize = 12;

/// How many cores are free to check, given that each stress thread may spin on one.
pub fn spare_cores(device: &Device, cpus: usize, threads: u32, bytes: u64) -> usize {
    if device.kind != DeviceKind::Gpu && device.kind != DeviceKind::Accelerator || bytes < MIN_BYTES
    {
        return 0;
    }
    let for_the_driver = usize::from(cpus > 2);
    cpus.saturating_sub(threads as usize + for_the_driver).min(MAX_CHECKERS)
}

/// The one result that a stress thread has submitted.
#[repr(align(128))]
#[derive(Default)]
struct Slot {
    result: AtomicPtr<u32>,
    window: AtomicUsize,
    /// Pieces that nobody has taken. Storing it publishes the two fields above.
    unclaimed: AtomicUsize,
    /// Pieces that are not checked yet.
    unfinished: AtomicUsize,
    first_wrong: Mutex<Option<Difference>>,
}

/// What the checkers and the stress threads all see.
struct Shared {
    expected: Arc<Rows>,
    result_words: usize,
    slots: Vec<Slot>,
    cpu_ns: AtomicU64,
    stopped: AtomicBool,
}

impl Shared {
    /// Checks one piece, if any is left.
    fn check_piece(&self, slot: &Slot) -> bool {
        let Ok(left) = slot.unclaimed.try_update(Acquire, Relaxed, |left| left.checked_sub(1))
        else {
            return false;
        };
        let first = (left - 1) * PIECE_WORDS;
        let words = PIECE_WORDS.min(self.result_words - first);
        // SAFETY: a piece was claimed, so `Submitted` holds the buffer of `result_words` words, and
        // neither changes nor frees it until `unfinished` is zero.
        let piece =
            unsafe { std::slice::from_raw_parts(slot.result.load(Relaxed).add(first), words) };
        if let Some(wrong) =
            self.expected.first_difference(slot.window.load(Relaxed) + first, piece)
        {
            let wrong = Difference { index: first + wrong.index, ..wrong };
            let mut earliest = slot.first_wrong.lock().expect("a panic ends the process");
            *earliest = Some(earliest.map_or(wrong, |other| other.min(wrong)));
        }
        slot.unfinished.fetch_sub(1, Release);
        true
    }

    fn poll(&self) {
        let mut clock = ThreadTime::now();
        while !self.stopped.load(Relaxed) {
            for slot in &self.slots {
                while self.check_piece(slot) {}
            }
            let earlier = std::mem::replace(&mut clock, ThreadTime::now());
            self.cpu_ns.fetch_add(clock.duration_since(earlier).as_nanos() as u64, Relaxed);
            std::thread::sleep(POLL);
        }
    }
}

pub struct Checkers {
    shared: Arc<Shared>,
    _pool: rayon::ThreadPool,
}

impl Checkers {
    pub fn start(
        cores: usize,
        threads: u32,
        result_words: usize,
        expected: Arc<Rows>,
    ) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(cores).build();
        let pool = pool.map_err(|error| {
            abort_by_system(format!("the OS refused a checking thread: {error}"))
        })?;
        let shared = Arc::new(Shared {
            expected,
            result_words,
            slots: (0..threads).map(|_| Slot::default()).collect(),
            cpu_ns: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
        });
        let polled = Arc::clone(&shared);
        pool.spawn_broadcast(move |_| polled.poll());
        Ok(Self { shared, _pool: pool })
    }

    pub fn cpu(&self) -> Duration {
        Duration::from_nanos(self.shared.cpu_ns.load(Relaxed))
    }

    /// Hands over a result. The thread must have collected its previous one.
    pub fn submit(&self, thread: u32, result: HostBuffer, window: usize) -> Submitted<'_> {
        let (shared, slot) = (&*self.shared, &self.shared.slots[thread as usize]);
        let pieces = shared.result_words.div_ceil(PIECE_WORDS);
        assert_eq!(result.len(), shared.result_words);
        assert_eq!(slot.unfinished.swap(pieces, Relaxed), 0);
        slot.result.store(result.as_ptr().cast_mut(), Relaxed);
        slot.window.store(window, Relaxed);
        slot.unclaimed.store(pieces, Release);
        Submitted { unfinished: Unfinished { shared, slot }, result }
    }
}

impl Drop for Checkers {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Relaxed);
    }
}

/// A result that is being checked. `unfinished` comes first, so that it is dropped first.
pub struct Submitted<'a> {
    unfinished: Unfinished<'a>,
    result: HostBuffer,
}

impl Submitted<'_> {
    /// The buffer, and its first wrong word.
    pub fn collect(self) -> (HostBuffer, Option<Difference>) {
        let slot = self.unfinished.slot;
        drop(self.unfinished);
        (self.result, slot.first_wrong.lock().expect("a panic ends the process").take())
    }
}

/// Dropping it finishes the check.
struct Unfinished<'a> {
    shared: &'a Shared,
    slot: &'a Slot,
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        while self.shared.check_piece(self.slot) {}
        while self.slot.unfinished.load(Acquire) != 0 {
            std::thread::yield_now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::data::Pool;
    use super::*;

    #[test]
    fn checkers_take_no_core_from_stress_threads_or_a_cpu_driver() {
        let of = |kind| Device { kind, ..Device::default() };
        assert_eq!(spare_cores(&of(DeviceKind::Gpu), 16, 1, 20 * MIB), 12);
        assert_eq!(spare_cores(&of(DeviceKind::Gpu), 16, 8, 20 * MIB), 7);
        assert_eq!(spare_cores(&of(DeviceKind::Gpu), 16, 16, 20 * MIB), 0);
        assert_eq!(spare_cores(&of(DeviceKind::Cpu), 16, 1, 20 * MIB), 0);
    }

    #[test]
    fn a_wrong_word_is_found_in_every_piece() {
        let words = 3 * PIECE_WORDS + 128;
        let expected = Arc::new(Pool::new(1, 64, 1, 4 * words as u64).rows());
        let mut result = HostBuffer::pageable(words).unwrap();
        expected.fill(&mut result);
        let checkers = Checkers::start(2, 1, words, expected).unwrap();
        for wrong in [0, PIECE_WORDS - 1, PIECE_WORDS, 2 * PIECE_WORDS + 7, words - 1] {
            for verdict in [Some(wrong), None] {
                result[wrong] ^= 1;
                let (back, found) = checkers.submit(0, result, 0).collect();
                assert_eq!(found.map(|wrong| wrong.index), verdict);
                result = back;
            }
        }
    }
}

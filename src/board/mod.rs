//! The memory that a worker and its supervisor share.
//!
//! Everything that the supervisor learns about a trial is written here as it happens, so a crash
//! erases nothing and no driver can print into it. Every field is an atomic for which zero is a
//! valid start. Readers bound what they read: a wild driver can write here too.
//!
//! It holds what to run, the phase and, for each thread on cache lines of its own, the current call,
//! the cycle count, the first fault and the latency counts. In a batch the worker notes each trial
//! that has passed and clears its counts, so the rest of the board is always about one trial.
#![allow(unsafe_code)]

pub mod application;
pub mod cells;
pub mod controls;
pub mod counter;
mod latency;
mod meeting;
#[cfg(target_os = "linux")]
pub mod shim;
mod slot;
pub mod stream;
mod text;

use std::fs::File;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use memmap2::MmapRaw;
use strum::VariantArray;

pub use crate::model::Call;
pub use latency::{Latencies, Split, StageTimes, Tally};
pub use meeting::Meeting;
#[cfg(test)]
pub use slot::Span;
pub use slot::{Slot, Timeline};

use crate::model::limits::MAX_BATCH;
use crate::model::{Fault, Listing, Passed, Phase, Sample, Task, Vitals};
use application::ApplicationCells;
use cells::{SpanCell, TRACE_LENGTH, add};
use slot::SlotCells;
use text::Json;

/// The dimensions of a board.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Size {
    pub threads: usize,
    /// For each of those.
    pub short_lived_threads: usize,
    pub stages: usize,
    pub traced: bool,
    /// The threads are a watched application's, and the board ends with [`ApplicationCells`].
    pub is_application: bool,
}

impl Size {
    pub fn of_application() -> Self {
        Self { threads: application::THREADS, is_application: true, ..Self::default() }
    }

    /// The stress threads, the main thread, one slot for all threads that are not ours, and then
    /// the short-lived threads.
    fn slots(self) -> usize {
        self.threads * (1 + self.short_lived_threads) + 2
    }

    fn spans_per_slot(self) -> usize {
        if self.traced { TRACE_LENGTH } else { 0 }
    }

    /// Where the slots, the latencies and the spans begin, and where the board ends.
    fn offsets(self) -> [usize; 4] {
        let slots = size_of::<Header>();
        let latencies = slots + self.slots() * size_of::<SlotCells>();
        let spans = latencies + self.threads * self.stages * size_of::<Latencies>();
        let end = spans + self.slots() * self.spans_per_slot() * size_of::<SpanCell>();
        [slots, latencies, spans, end]
    }

    fn application_offset(self) -> Option<usize> {
        self.is_application.then(|| self.offsets()[3].next_multiple_of(application::ALIGNMENT))
    }

    fn bytes(self) -> usize {
        let with_application = |offset| offset + size_of::<ApplicationCells>();
        self.application_offset().map_or(self.offsets()[3], with_application)
    }
}

#[repr(C, align(128))]
pub struct Header {
    size: Json<128>,
    /// Room for a scenario file and its kernels, even if every character is escaped.
    pub task: Json<{ 1 << 21 }>,
    pub listing: Json<{ 1 << 20 }>,
    /// Of the first build that failed.
    pub build_log: Json<{ 1 << 16 }>,
    /// A [`Recorded`](crate::model::Recorded), or a [`Replayed`](crate::model::Replayed).
    pub recording: Json<{ 1 << 14 }>,
    phase: AtomicU32,
    warm: AtomicU32,
    fault_count: AtomicU32,
    /// Non-zero while the supervisor wants the threads to rest between cycles.
    pub paused: AtomicU32,
    /// One more than the slot of the thread that received a fatal signal.
    pub dying_slot: AtomicU32,
    pub meeting: Meeting,
    users_kernel: AtomicU32,
    /// When the worker's [`now_ns`] began, in nanoseconds since 1970.
    pub clock_origin_ns: AtomicU64,
    /// The worker's CPU time in its windows, without that of its checking threads.
    pub cpu_ns: AtomicU64,
    /// The latest process's own [`Sample`]s: one before its first window, and one after each.
    pub readings: Json<{ 1 << 15 }>,
    /// See [`Header::note_use`].
    most_use: [AtomicU64; 4],
    /// The trials of a batch before the one that is running, which the rest of the board is about.
    passed_count: AtomicU32,
    /// When the last of those ended.
    passed_ns: AtomicU64,
    passed: [Json<{ 1 << 13 }>; MAX_BATCH],
}

/// Marks the types that live on the board.
///
/// # Safety
/// The type must consist of integer atomics alone, and need no alignment above 128.
unsafe trait Atomics {}
// SAFETY: each of them is `repr(C)` and made of integer atomics, arrays and structs of them.
unsafe impl Atomics for Header {}
// SAFETY: as above.
unsafe impl Atomics for SlotCells {}
// SAFETY: as above.
unsafe impl Atomics for Latencies {}
// SAFETY: as above.
unsafe impl Atomics for SpanCell {}
// SAFETY: as above.
unsafe impl Atomics for ApplicationCells {}

pub struct Board {
    map: MmapRaw,
    /// A private copy, which no stray write can change.
    size: Size,
}

impl Board {
    /// Lays out a new board in an empty file.
    pub fn create(file: &File, size: Size) -> io::Result<Self> {
        file.set_len(size.bytes() as u64)?;
        let board = Self { map: MmapRaw::map_raw(file)?, size };
        board.header().size.store(&size);
        Ok(board)
    }

    /// Opens the board that the supervisor made.
    pub fn open(file: &File) -> io::Result<Self> {
        let mut board = Self { map: MmapRaw::map_raw(file)?, size: Size::default() };
        let size = (board.map.len() >= size_of::<Header>()).then(|| board.header().size.load());
        board.size = size.flatten().ok_or_else(|| io::Error::other("not a board"))?;
        Ok(board)
    }

    fn slice<T: Atomics>(&self, offset: usize, first: usize, count: usize) -> &[T] {
        let start = offset + first * size_of::<T>();
        assert!(start + count * size_of::<T>() <= self.map.len());
        assert!(start.is_multiple_of(align_of::<T>()));
        // SAFETY: the range is inside the page-aligned mapping, which lives as long as `self`.
        // Any bits are a valid `T`, and both processes reach them through atomics alone.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().add(start).cast(), count) }
    }

    pub fn header(&self) -> &Header {
        &self.slice(0, 0, 1)[0]
    }

    /// `None` unless the worker runs an application.
    pub fn application(&self) -> Option<&ApplicationCells> {
        Some(&self.slice(self.size.application_offset()?, 0, 1)[0])
    }

    fn slot(&self, index: usize) -> Slot<'_> {
        let [slots, _, spans, _] = self.size.offsets();
        let length = self.size.spans_per_slot();
        let thread = match index.checked_sub(self.size.threads + 2) {
            Some(short_lived) => Some(short_lived / self.size.short_lived_threads),
            None => (index < self.size.threads).then_some(index),
        };
        let cells: &SlotCells = &self.slice(slots, index, 1)[0];
        let (activity, spans) = match self.application().and_then(|all| all.thread(index)) {
            Some((thread, history)) => (&thread.activity, &history.spans[..]),
            None => (&cells.activity, self.slice(spans, index * length, length)),
        };
        let thread = thread.map(|thread| thread as u32);
        Slot { index, thread, header: self.header(), activity, cells, spans }
    }

    /// In the order that [`Size::slots`] gives.
    pub fn slots(&self) -> impl Iterator<Item = Slot<'_>> {
        (0..self.size.slots()).map(|index| self.slot(index))
    }

    pub fn stress_slots(&self) -> impl Iterator<Item = Slot<'_>> {
        self.slots().take(self.size.threads)
    }

    pub fn main_slot(&self) -> Slot<'_> {
        self.slot(self.size.threads)
    }

    /// Takes the faults of threads that have no slot, such as the driver's callback threads.
    pub fn drivers_slot(&self) -> Slot<'_> {
        self.slot(self.size.threads + 1)
    }

    pub fn short_lived_slot(&self, thread: usize, number: usize) -> Slot<'_> {
        self.slot(self.size.threads + 2 + thread * self.size.short_lived_threads + number)
    }

    /// One stress thread's counts, by stage.
    pub fn latencies(&self, thread: usize) -> &[Latencies] {
        self.slice(self.size.offsets()[1], thread * self.size.stages, self.size.stages)
    }

    pub fn cycles(&self) -> u64 {
        self.stress_slots().map(|slot| slot.cycles()).fold(0, u64::saturating_add)
    }

    /// The first fault of each thread, earliest first.
    pub fn faults(&self) -> Vec<Fault> {
        let mut faults: Vec<_> = self.slots().filter_map(|slot| slot.fault()).collect();
        faults.sort_by_key(|&(order, _)| order);
        faults.into_iter().map(|(_, fault)| fault).collect()
    }

    /// Readies the board for a new process. The counts of earlier ones stay.
    pub fn assign(&self, task: &Task) {
        self.header().task.store(task);
        self.header().meeting.clear();
        self.header().set_phase(Phase::Start);
        self.header().warm.store(0, Relaxed);
        self.header().users_kernel.store(0, Relaxed);
        self.header().dying_slot.store(0, Relaxed);
        self.header().most_use.iter().for_each(|most| most.store(0, Relaxed));
        self.slots().for_each(|slot| slot.clear());
    }

    /// Keeps what a batch's trial of this many threads came to, and readies the board for the next.
    pub fn go_to_next_trial(&self, threads: usize) {
        let header = self.header();
        let slots = || self.stress_slots().take(threads);
        let thread_cycles = slots().map(Slot::cycles).collect();
        let now = now_ns();
        let took = Duration::from_nanos(now.saturating_sub(header.passed_ns.swap(now, Relaxed)));
        if let Some(place) = header.passed.get(header.passed_count.load(Relaxed) as usize) {
            place.store(&Passed { took, thread_cycles, readings: self.readings() });
        }
        for slot in slots() {
            slot.clear_counts();
            self.latencies(slot.index).iter().for_each(Latencies::clear);
        }
        header.readings.store(&[(); 0]);
        header.cpu_ns.store(0, Relaxed);
        header.warm.store(0, Relaxed);
        header.set_phase(Phase::Setup);
        header.passed_count.fetch_add(1, Release);
    }

    pub fn passed(&self) -> impl Iterator<Item = Passed> {
        let Header { passed, passed_count, .. } = self.header();
        let passed = passed.iter().take(passed_count.load(Acquire) as usize);
        passed.map(|trial| trial.load().unwrap_or_default())
    }

    pub fn readings(&self) -> Vec<Sample> {
        self.header().readings.load().unwrap_or_default()
    }

    pub fn listing(&self) -> Option<Listing> {
        self.header().listing.load()
    }
}

impl Header {
    pub fn phase(&self) -> Phase {
        Phase::VARIANTS.get(self.phase.load(Acquire) as usize).copied().unwrap_or(Phase::Start)
    }

    pub fn set_phase(&self, phase: Phase) {
        self.phase.store(phase as u32, Release);
    }

    /// Whether every thread of this process has completed a cycle.
    pub fn is_warm(&self) -> bool {
        self.warm.load(Relaxed) != 0
    }

    pub fn set_warm(&self) {
        self.warm.store(1, Relaxed);
    }

    /// Whether this process has given a kernel of the user's its arguments.
    pub fn has_used_users_kernel(&self) -> bool {
        self.users_kernel.load(Relaxed) != 0
    }

    pub fn note_users_kernel(&self) {
        // A store in each cycle would make the threads fight over the cache line.
        if !self.has_used_users_kernel() {
            self.users_kernel.store(1, Relaxed);
        }
    }

    /// Keeps the most that the latest process was seen to use of what a `ulimit` bounds.
    pub fn note_use(&self, now: &Vitals) {
        let amounts = [now.threads, now.handles, now.peak_address_bytes, now.data_bytes];
        for (most, amount) in self.most_use.iter().zip(amounts) {
            most.fetch_max(amount.unwrap_or(0), Relaxed);
        }
    }

    pub fn most_use(&self) -> Vitals {
        let [threads, handles, peak_address_bytes, data_bytes] =
            self.most_use.each_ref().map(|most| Some(most.load(Relaxed)));
        Vitals { threads, handles, peak_address_bytes, data_bytes, ..Vitals::default() }
    }

    pub fn has_fault(&self) -> bool {
        self.fault_count.load(Relaxed) != 0
    }
}

/// Nanoseconds since this process first asked.
pub fn now_ns() -> u64 {
    static ORIGIN: std::sync::LazyLock<std::time::Instant> =
        std::sync::LazyLock::new(std::time::Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

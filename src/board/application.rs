//! The part of a board that the shim writes, in all processes of one copy of an application.
//!
//! The shim includes this file with `#[path]`.
#![allow(dead_code, reason = "the shim and the supervisor each use a part")]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::cells::{Activity, Bytes, SpanCell, TRACE_LENGTH, add};
use super::controls::ControlCells;
use super::stream::Stream;
use crate::model::opencl::EXPORTS;

/// The variable that gives the shim the path of the board.
pub const BOARD_VARIABLE: &str = "CLSTRESS_BOARD";
/// The variable that gives it the path of the real loader.
pub const LOADER_VARIABLE: &str = "CLSTRESS_LOADER";

/// How many threads that have called OpenCL can be alive at once.
pub const THREADS: usize = 1024;
/// The cells begin at a multiple of this, so that the shim can map them with pages of any size.
pub const ALIGNMENT: usize = 64 << 10;
/// One for all functions of extensions, and then those of the table.
pub const FUNCTIONS: usize = EXPORTS.len() + 1;
const MISTAKES: usize = 16;
const USER_EVENTS: usize = 4096;

#[repr(C, align(128))]
pub struct ApplicationCells {
    pub options: Options,
    /// Of the CPU's counter, by which calls are then timed. 0 asks for the system's clock.
    pub counter_scale: AtomicU64,
    pub program: ProgramCells,
    /// Flags, each written once. Some process has loaded the shim.
    pub is_loaded: AtomicU32,
    pub has_launched_kernel: AtomicU32,
    /// A function of an extension was called, which the rules cannot follow.
    pub has_used_extension: AtomicU32,
    /// A thread found no free slot.
    pub has_overflowed: AtomicU32,
    /// Why the real loader could not be opened.
    pub loader_error: Bytes<512>,
    /// Of the first queue that was created.
    pub device_name: Bytes<256>,
    pub crash: CrashCells,
    /// Only the first few distinct ones are kept.
    pub mistakes: [MistakeCells; MISTAKES],
    pub user_events: UserEvents,
    pub controls: ControlCells,
    pub stream: Stream,
    pub threads: [ThreadCells; THREADS],
    /// Apart from `threads`, so that looking at every slot touches few pages.
    pub histories: [History; THREADS],
}

impl ApplicationCells {
    pub fn thread(&self, slot: usize) -> Option<(&ThreadCells, &History)> {
        Some((self.threads.get(slot)?, self.histories.get(slot)?))
    }

    pub fn awaits_unset_user_event(&self, thread: &ThreadCells) -> bool {
        self.user_events.is_unset(thread.awaited_user_event.load(Relaxed) as u16)
    }

    /// The slots that any thread has ever had, each with its index.
    pub fn used_slots(&self) -> impl Iterator<Item = (usize, &ThreadCells, &History)> {
        let all = self.threads.iter().zip(&self.histories).enumerate();
        all.map(|(slot, (thread, history))| (slot, thread, history))
            .filter(|(_, thread, _)| thread.thread_id.load(Relaxed) != 0)
    }
}

/// What the trial asks of the shim. The worker writes it before the application starts.
#[repr(C)]
pub struct Options {
    /// A thread that crashes waits, and any debugger may attach.
    pub hold_for_debugger: AtomicU32,
}

/// What the worker learns about the program that it started.
#[repr(C)]
pub struct ProgramCells {
    pub has_ended: AtomicU32,
    /// As `wait` gives it.
    pub status: AtomicU32,
    /// Processes that were still there at its end.
    pub left_behind: AtomicU32,
    pub wall_ns: AtomicU64,
    pub cpu_ns: AtomicU64,
    pub peak_memory_bytes: AtomicU64,
}

#[repr(C, align(128))]
pub struct ThreadCells {
    pub activity: Activity,
    /// The process of the thread that has the slot, or 0 while it is free.
    pub process_id: AtomicU32,
    /// Of the thread that had it last.
    pub thread_id: AtomicU32,
    /// Where that thread's calls begin among the slot's spans.
    pub first_span: AtomicU64,
    /// The latest call that returned an error, and the code.
    pub failed_call: AtomicU32,
    pub error_code: AtomicU32,
    /// The number of the unset user event that its call in flight waits for, or 0.
    pub awaited_user_event: AtomicU32,
    /// Non-zero while it runs one of the application's callbacks.
    pub callback_depth: AtomicU32,
    /// The event callbacks that were registered, and that have returned, on this slot's threads.
    pub callbacks_set: AtomicU64,
    pub callbacks_done: AtomicU64,
}

impl ThreadCells {
    /// For a thread that has ended. Its history stays.
    pub fn free(&self) {
        let Activity { call, patient, launching, progress, .. } = &self.activity;
        for cell in [call, patient, launching, &self.awaited_user_event, &self.callback_depth] {
            cell.store(0, Relaxed);
        }
        add(progress, 1);
        self.process_id.store(0, Release);
    }
}

/// Of all the threads that have had one slot.
#[repr(C, align(128))]
pub struct History {
    pub times: [FunctionTime; FUNCTIONS],
    /// The latest call that waited for an unset user event.
    pub gated_call: CallCells,
    pub spans: [SpanCell; TRACE_LENGTH],
}

#[repr(C)]
pub struct FunctionTime {
    pub calls: AtomicU64,
    pub errors: AtomicU64,
    pub total_ns: AtomicU64,
    pub longest_ns: AtomicU64,
}

/// A place in a process's code.
#[repr(C)]
pub struct PlaceCells {
    pub address: AtomicU64,
    /// The address as the module's file has it.
    pub offset: AtomicU64,
    pub module: Bytes<1024>,
}

/// One call that an application made.
#[repr(C)]
pub struct CallCells {
    /// The number of a `Call`, or 0 if none is known.
    pub call: AtomicU32,
    pub thread_id: AtomicU32,
    /// Where it returns to.
    pub place: PlaceCells,
}

/// The first thread that received a fatal signal.
#[repr(C)]
pub struct CrashCells {
    pub process_id: AtomicU32,
    pub thread_id: AtomicU32,
    /// One more than its slot, or 0 if it had none.
    pub slot: AtomicU32,
    /// Written after those.
    pub signal: AtomicU32,
    pub place: PlaceCells,
    /// The place is in the program's file, or in the library that first called OpenCL.
    pub is_in_program: AtomicU32,
    pub has_place: AtomicU32,
}

/// The rules of OpenCL that the shim checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    KernelRace = 1,
    UseAfterRelease,
    DoubleRelease,
    BlockingInCallback,
    UnmapOfUnmapped,
    PendingHostMemory,
    WildPointer,
}

impl Rule {
    pub fn of_number(number: u32) -> Option<Self> {
        let all = [
            Self::KernelRace,
            Self::UseAfterRelease,
            Self::DoubleRelease,
            Self::BlockingInCallback,
            Self::UnmapOfUnmapped,
            Self::PendingHostMemory,
            Self::WildPointer,
        ];
        all.into_iter().find(|&rule| rule as u32 == number)
    }
}

#[repr(C)]
pub struct MistakeCells {
    /// Equal for one rule at one place, and 0 while the cells are free.
    pub key: AtomicU64,
    /// The number of a [`Rule`], written last.
    pub rule: AtomicU32,
    pub call: CallCells,
    /// The call that it conflicts with.
    pub other: CallCells,
}

/// The latest user events, by numbers that begin at 1 and wrap around.
#[repr(C, align(128))]
pub struct UserEvents {
    created: AtomicU32,
    /// Each holds its event's number until that is set.
    unset: [AtomicU32; USER_EVENTS],
}

impl UserEvents {
    fn cell(&self, number: u16) -> &AtomicU32 {
        &self.unset[usize::from(number) % USER_EVENTS]
    }

    pub fn create(&self) -> u16 {
        let number = (self.created.fetch_add(1, Relaxed) % u32::from(u16::MAX)) as u16 + 1;
        self.cell(number).store(number.into(), Release);
        number
    }

    pub fn set(&self, number: u16) {
        let _ = self.cell(number).compare_exchange(number.into(), 0, Release, Relaxed);
    }

    /// It is `false` for one that a later event has displaced.
    pub fn is_unset(&self, number: u16) -> bool {
        number != 0 && self.cell(number).load(Acquire) == u32::from(number)
    }
}

//! Host memory of a pending transfer that is given to another, with no order between the two.
//!
//! A transfer is surely pending until the application does anything that could tell it of the end
//! of a command on that queue, or order another command after one. Each such call begins a new
//! epoch of the queue, and a transfer counts only within the epoch in which it was enqueued.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, fence};

use super::handles::{Handles, PLACES, place};
use super::mistakes::{self, Origin, SavedOrigin};
use super::queues;
use crate::attach;
use crate::board::application::{Rule, THREADS};
use crate::call::{Call, Reply};
use crate::model::opencl::{Kind, Role};
use crate::table::Function;
use crate::thread::{Slot, Thread};

/// Only transfers that begin in one block of this size are compared.
const BLOCK_BYTES: usize = 4096;

/// Each has a name that no other has had, so ending one takes no locked instruction.
#[repr(align(64))]
struct Epoch(AtomicU64);

impl Epoch {
    fn now(&self) -> u64 {
        self.0.load(Acquire)
    }

    #[inline(always)]
    fn end(&self, thread: Thread) {
        match thread.slot {
            // A slot's progress only grows, whichever thread has it.
            Some(Slot { index, cells, .. }) => {
                let progress = cells.activity.progress.load(Relaxed) + 1;
                self.0.store(progress * THREADS as u64 + index as u64, Release);
            }
            None => drop(attach::raise(&HAS_HIDDEN_ORDER)),
        }
    }
}

/// By the queue's place. Queues that share one only end each other's epochs early.
static EPOCHS: [Epoch; PLACES] = [const { Epoch(AtomicU64::new(0)) }; _];
/// For a call of which the queue is not known.
static EPOCH_OF_ALL: Epoch = Epoch(AtomicU64::new(0));
/// The place of each event's queue.
static QUEUES_OF_EVENTS: Handles = Handles::new();
/// The application can learn of a command's end in a way that no call shows.
static HAS_HIDDEN_ORDER: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
struct Transfer {
    queue: usize,
    start: usize,
    end: usize,
    writes_host: bool,
    /// The number of an unset user event that may hold it back, or 0.
    gate: u16,
    /// Its queue's, and [`EPOCH_OF_ALL`].
    epochs: [u64; 2],
}

/// The latest transfer that did not block, from one block of host memory.
#[repr(align(64))]
struct Record {
    /// It is odd during a change. A thread that meets one goes on without the record.
    version: AtomicU32,
    writes_host: AtomicBool,
    gate: AtomicU16,
    queue: AtomicUsize,
    range: [AtomicUsize; 2],
    epochs: [AtomicU64; 2],
    origin: SavedOrigin,
}

static RECORDS: [Record; PLACES] = [const { Record::new() }; _];

impl Record {
    const fn new() -> Self {
        Self {
            version: AtomicU32::new(0),
            writes_host: AtomicBool::new(false),
            gate: AtomicU16::new(0),
            queue: AtomicUsize::new(0),
            range: [const { AtomicUsize::new(0) }; _],
            epochs: [const { AtomicU64::new(0) }; _],
            origin: SavedOrigin::new(),
        }
    }

    fn at(start: usize) -> &'static Self {
        &RECORDS[place(start / BLOCK_BYTES)]
    }

    #[inline]
    fn load(&self) -> Option<(Transfer, Origin)> {
        let version = self.version.load(Acquire);
        let [start, end] = self.range.each_ref().map(|end| end.load(Relaxed));
        let epochs = self.epochs.each_ref().map(|epoch| epoch.load(Relaxed));
        let (queue, writes_host) = (self.queue.load(Relaxed), self.writes_host.load(Relaxed));
        let (gate, origin) = (self.gate.load(Relaxed), self.origin.load());
        fence(Acquire);
        let is_whole = version.is_multiple_of(2) && self.version.load(Relaxed) == version;
        is_whole.then_some((Transfer { queue, start, end, writes_host, gate, epochs }, origin))
    }

    fn store(&self, transfer: Transfer, origin: Origin) {
        let version = self.version.fetch_or(1, Acquire);
        if !version.is_multiple_of(2) {
            return;
        }
        fence(Release);
        let Transfer { queue, start, end, writes_host, gate, epochs } = transfer;
        self.gate.store(gate, Relaxed);
        self.writes_host.store(writes_host, Relaxed);
        self.queue.store(queue, Relaxed);
        self.range.iter().zip([start, end]).for_each(|(cell, at)| cell.store(at, Relaxed));
        self.epochs.iter().zip(epochs).for_each(|(cell, epoch)| cell.store(epoch, Relaxed));
        self.origin.save(origin);
        self.version.store(version.wrapping_add(2), Release);
    }
}

impl Transfer {
    #[inline(always)]
    fn of(call: &Call, gate: u16) -> Option<Self> {
        // Of an image, only the first byte is certain without its format and pitches.
        let (writes_host, bytes) = match call.function {
            Function::clEnqueueReadBuffer => (true, call.word(4)),
            Function::clEnqueueWriteBuffer => (false, call.word(4)),
            Function::clEnqueueReadImage => (true, 1),
            Function::clEnqueueWriteImage => (false, 1),
            _ => return None,
        };
        let (queue, start) = (call.word(0), call.argument(Role::Address));
        let epochs = [EPOCHS[place(queue)].now(), EPOCH_OF_ALL.now()];
        Some(Self { queue, start, end: start.saturating_add(bytes), writes_host, gate, epochs })
    }

    fn is_pending(self) -> bool {
        let now = [&EPOCHS[place(self.queue)], &EPOCH_OF_ALL].map(Epoch::now);
        now == self.epochs && HAS_HIDDEN_ORDER.load(Relaxed) == 0
    }

    fn conflicts_with(self, earlier: Self) -> bool {
        (self.writes_host || earlier.writes_host)
            && self.start.max(earlier.start) < self.end.min(earlier.end)
            && (self.queue != earlier.queue || queues::is_in_order(self.queue) == Some(false))
            // The application may set its user event only once the earlier one has ended.
            && (self.gate == 0 || self.gate == earlier.gate)
            && earlier.is_pending()
    }
}

/// A transfer, and the pending one that it conflicts with.
pub struct Begun(Option<(Transfer, Option<Origin>)>);

/// `gate` is the number of an unset user event that may hold the call's command back.
#[inline(always)]
pub fn before(call: &Call, thread: Thread, gate: Option<u16>) -> Begun {
    use Function::*;
    if matches!(
        call.function,
        clSetMemObjectDestructorCallback
            | clEnqueueNativeKernel
            | clEnqueueSVMFree
            | clSVMAlloc
            | clEnqueueReleaseGLObjects
            | clEnqueueReleaseEGLObjectsKHR
    ) {
        attach::raise(&HAS_HIDDEN_ORDER);
    }
    // One queue in order has no conflicts, and following its transfers costs more than any other rule.
    if !queues::may_overlap() {
        return Begun(None);
    }
    if !matches!(call.signature.kind, Kind::Retains | Kind::Releases) {
        call.for_each_object(
            #[inline(always)]
            |role, event| {
                if role == Role::Event && call.function != clSetUserEventStatus {
                    let queue =
                        QUEUES_OF_EVENTS.get(event).and_then(|at| EPOCHS.get(usize::from(at)));
                    queue.unwrap_or(&EPOCH_OF_ALL).end(thread);
                }
            },
        );
    }
    let begun = Transfer::of(call, gate.unwrap_or(0)).map(|transfer| {
        let earlier = Record::at(transfer.start).load();
        let conflict = earlier.filter(|&(earlier, _)| transfer.conflicts_with(earlier));
        (transfer, conflict.map(|(_, origin)| origin))
    });
    match call.function {
        clEnqueueBarrier | clEnqueueBarrierWithWaitList | clReleaseCommandQueue | clFinish => {
            EPOCHS[place(call.word(0))].end(thread);
        }
        _ if call.signature.kind == Kind::Enqueues && call.waits() => {
            EPOCHS[place(call.word(0))].end(thread);
        }
        _ => {}
    }
    Begun(begun)
}

#[inline(always)]
pub fn after(call: &Call, thread: Thread, Begun(begun): Begun, reply: Reply) {
    if !queues::may_overlap() {
        return;
    }
    if call.signature.result == Role::Event {
        // No queue's commands are known to have ended once such an event has.
        QUEUES_OF_EVENTS.set(reply.value, 0);
    }
    if call.signature.kind != Kind::Enqueues || reply.status != 0 {
        return;
    }
    if let Some(event) = call.event_made() {
        QUEUES_OF_EVENTS.set(event, place(call.word(0)) as u16);
    }
    let Some((transfer, conflict)) = begun else { return };
    if conflict.is_some() {
        mistakes::report(Rule::PendingHostMemory, call, thread, conflict);
    }
    if !call.waits() {
        let origin = Origin::of(call, thread);
        Record::at(transfer.start).store(transfer, origin);
    }
}

//! Host memory of a pending transfer that is given to another, with no order between the two.
//!
//! A transfer is surely pending until the application does anything that could tell it of the end
//! of a command on that queue, or order another command after one. Each such call begins a new
//! epoch of the queue, and a transfer counts only within the epoch in which it was enqueued.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

use super::handles::{Handles, PLACES, place};
use super::mistakes::{self, Origin, SavedOrigin};
use super::queues;
use crate::attach;
use crate::board::application::Rule;
use crate::call::{Call, Reply};
use crate::model::opencl::{Kind, Role};
use crate::table::Function;
use crate::thread::Thread;

/// Only transfers that begin in one block of this size are compared.
const BLOCK_BYTES: usize = 4096;

/// It is odd once a transfer belongs to it. Until then, ending it writes nothing.
#[repr(align(64))]
struct Epoch(AtomicU64);

impl Epoch {
    fn join(&self) -> u64 {
        match self.0.load(Acquire) {
            epoch if epoch % 2 == 1 => epoch,
            _ => self.0.fetch_or(1, AcqRel) | 1,
        }
    }

    fn end(&self) {
        let _ = self.0.fetch_update(AcqRel, Acquire, |epoch| (epoch % 2 == 1).then_some(epoch + 1));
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
    /// A thread that finds it busy goes on without it.
    is_busy: AtomicBool,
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
            is_busy: AtomicBool::new(false),
            writes_host: AtomicBool::new(false),
            gate: AtomicU16::new(0),
            queue: AtomicUsize::new(0),
            range: [const { AtomicUsize::new(0) }; _],
            epochs: [const { AtomicU64::new(0) }; _],
            origin: SavedOrigin::new(),
        }
    }

    fn at<T>(start: usize, access: impl FnOnce(&Self) -> T) -> Option<T> {
        let record = &RECORDS[place(start / BLOCK_BYTES)];
        (!record.is_busy.swap(true, Acquire)).then(|| {
            let result = access(record);
            record.is_busy.store(false, Release);
            result
        })
    }

    fn load(&self) -> (Transfer, Origin) {
        let [start, end] = self.range.each_ref().map(|end| end.load(Relaxed));
        let epochs = self.epochs.each_ref().map(|epoch| epoch.load(Relaxed));
        let (queue, writes_host) = (self.queue.load(Relaxed), self.writes_host.load(Relaxed));
        let gate = self.gate.load(Relaxed);
        (Transfer { queue, start, end, writes_host, gate, epochs }, self.origin.load())
    }

    fn store(&self, transfer: Transfer, origin: Origin) {
        let Transfer { queue, start, end, writes_host, gate, epochs } = transfer;
        self.gate.store(gate, Relaxed);
        self.writes_host.store(writes_host, Relaxed);
        self.queue.store(queue, Relaxed);
        self.range.iter().zip([start, end]).for_each(|(cell, at)| cell.store(at, Relaxed));
        self.epochs.iter().zip(epochs).for_each(|(cell, epoch)| cell.store(epoch, Relaxed));
        self.origin.save(origin);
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
        let epochs = match call.waits() {
            true => [0; 2],
            false => [EPOCHS[place(queue)].join(), EPOCH_OF_ALL.join()],
        };
        Some(Self { queue, start, end: start.saturating_add(bytes), writes_host, gate, epochs })
    }

    fn is_pending(self) -> bool {
        let now = [&EPOCHS[place(self.queue)], &EPOCH_OF_ALL].map(|epoch| epoch.0.load(Acquire));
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
pub fn before(call: &Call, gate: Option<u16>) -> Begun {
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
                    queue.unwrap_or(&EPOCH_OF_ALL).end();
                }
            },
        );
    }
    let begun = Transfer::of(call, gate.unwrap_or(0)).map(|transfer| {
        let earlier = Record::at(transfer.start, Record::load);
        let conflict = earlier.filter(|&(earlier, _)| transfer.conflicts_with(earlier));
        (transfer, conflict.map(|(_, origin)| origin))
    });
    match call.function {
        clEnqueueBarrier | clEnqueueBarrierWithWaitList | clReleaseCommandQueue | clFinish => {
            EPOCHS[place(call.word(0))].end();
        }
        _ if call.signature.kind == Kind::Enqueues && call.waits() => {
            EPOCHS[place(call.word(0))].end();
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
        Record::at(transfer.start, |record| record.store(transfer, origin));
    }
}

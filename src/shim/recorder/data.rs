//! The data that goes into memory objects, and that comes out of them.
//!
//! What a command puts into host memory is sent when the thread that enqueued it learns of its end.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use super::arguments::element;
use super::sender::Sender;
use super::sharded::Table;
use crate::board::stream::{Kind, OUTPUT};
use crate::call::Call;
use crate::model::opencl::{self, Role};
use crate::model::rows::{IMAGE_2D, IMAGE_3D, Pixels, Rows, whole_image};
use crate::rules::is_in_order;
use crate::table::Function::*;

/// `CL_MEM_USE_HOST_PTR` and `CL_MEM_COPY_HOST_PTR`.
const HAS_HOST_DATA: usize = 1 << 3 | 1 << 5;
const MAP_READ: usize = 1;
/// `CL_MAP_WRITE` and `CL_MAP_WRITE_INVALIDATE_REGION`.
const MAP_WRITES: usize = 1 << 1 | 1 << 2;
const CL_EVENT_COMMAND_EXECUTION_STATUS: usize = 0x11d3;
/// Of one thread. Older ones get no digest.
const MOST_PENDING: usize = 1024;

static IMAGES: Table<Pixels> = Table::new();
/// By its address, each mapping for writing.
static MAPPINGS: Table<Rows> = Table::new();

/// A command that may still be filling host memory.
struct Pending {
    number: u64,
    queue: usize,
    event: Option<usize>,
    address: usize,
    rows: Rows,
}

thread_local! {
    static CALLS: Cell<u64> = const { Cell::new(0) };
    static PENDING: RefCell<VecDeque<Pending>> = const { RefCell::new(VecDeque::new()) };
}

pub fn count_call() -> u64 {
    CALLS.replace(CALLS.get() + 1)
}

fn number(call: &Call, position: usize) -> u64 {
    call.word(position) as u64
}

fn pitches(call: &Call, position: usize) -> [u64; 2] {
    [number(call, position), number(call, position + 1)]
}

fn triple(call: &Call, position: usize) -> Option<[u64; 3]> {
    let list = Some(call.word(position)).filter(|&list| list != 0)?;
    // SAFETY: the argument is an origin or a region.
    Some([0, 1, 2].map(|index| unsafe { element(list, index) } as u64))
}

fn pixels_of(image: usize) -> Option<Pixels> {
    IMAGES.with(image).get(&image).copied()
}

/// For a call that creates an image: its pixels, and its rows in host memory.
fn new_image(call: &Call) -> Option<(Pixels, Option<Rows>)> {
    let (format, shape) = (call.argument(Role::Format), call.argument(Role::Shape));
    let at = |position| number(call, position);
    let (image_type, [width, height, depth, layers, row_pitch, slice_pitch]) = match call.function {
        _ if format == 0 => return None,
        clCreateImage2D => (IMAGE_2D, [at(3), at(4), 0, 0, at(5), 0]),
        clCreateImage3D => (IMAGE_3D, [at(3), at(4), at(5), 0, at(6), at(7)]),
        _ if shape == 0 => return None,
        // SAFETY: a shape begins with its type, and six sizes follow.
        _ => unsafe {
            (element(shape, 0) as u32, [1, 2, 3, 4, 5, 6].map(|at| element(shape, at) as u64))
        },
    };
    // SAFETY: a format is these two numbers.
    let [order, channel_type] = unsafe { (format as *const [u32; 2]).read_unaligned() };
    let pixels = Pixels::of(order, channel_type, image_type)?;
    let whole = whole_image(image_type, [width, height, depth, layers])?;
    Some((pixels, pixels.rows(whole, [row_pitch, slice_pitch])))
}

/// The rows in host memory of a read or a write.
fn transferred(call: &Call) -> Option<Rows> {
    match call.function {
        clEnqueueReadBufferRect | clEnqueueWriteBufferRect => {
            Rows::rectangle(triple(call, 4)?, triple(call, 5)?, pitches(call, 8))
        }
        clEnqueueReadImage | clEnqueueWriteImage => {
            pixels_of(call.word(1))?.rows(triple(call, 4)?, pitches(call, 5))
        }
        _ => Rows::contiguous(0, number(call, 4)),
    }
}

pub fn going_in(call: &Call, sender: Sender) {
    let roles = call.signature.roles;
    let Some(position) = roles.iter().rposition(|&role| role == Role::Address) else { return };
    let (address, has_data) =
        (call.word(position), call.argument(Role::Flags) & HAS_HOST_DATA != 0);
    let rows = match call.function {
        _ if address == 0 => return,
        clCreateBuffer | clCreateBufferWithProperties if has_data => {
            Rows::contiguous(0, call.argument(Role::Word) as u64)
        }
        _ if call.signature.result == Role::Mem && has_data => {
            new_image(call).and_then(|(_, rows)| rows)
        }
        clEnqueueWriteBuffer
        | clEnqueueWriteBufferRect
        | clEnqueueWriteImage
        | clEnqueueSVMMemcpy => transferred(call),
        clEnqueueUnmapMemObject | clEnqueueSVMUnmap => {
            let Some(rows) = MAPPINGS.with(address).remove(&address) else { return };
            Some(rows)
        }
        _ => return,
    };
    sender.rows(position, address, rows);
}

/// After a call that succeeded, and gave `value`.
pub fn coming_out(call: &Call, number: u64, value: usize, sender: Sender) {
    if call.signature.result == Role::Mem {
        match new_image(call) {
            Some((pixels, _)) => IMAGES.with(value).insert(value, pixels),
            None => IMAGES.with(value).remove(&value),
        };
        return;
    }
    let filled = filled(call, value);
    // It is gone while its thread ends.
    let _ = PENDING.try_with(|pending| {
        let Ok(pending) = &mut pending.try_borrow_mut() else { return };
        let (queue, event) = (call.argument(Role::Queue), call.event_made());
        if matches!(call.function, clEnqueueUnmapMemObject | clEnqueueSVMUnmap) {
            pending.retain(|it| it.address != call.argument(Role::Address));
        }
        // The driver may give out the handle of an earlier event.
        let older = pending.iter_mut().filter(|it| event.is_some() && it.event == event);
        older.for_each(|it| it.event = None);
        if let Some((address, rows)) = filled {
            if pending.len() == MOST_PENDING {
                pending.pop_front();
            }
            pending.push_back(Pending { number, queue, event, address, rows });
        }
        if !pending.is_empty() {
            send_ended(call, number, pending, sender);
        }
    });
}

/// The host memory that a command fills.
fn filled(call: &Call, value: usize) -> Option<(usize, Rows)> {
    let (address, rows) = match call.function {
        clEnqueueReadBuffer | clEnqueueReadBufferRect | clEnqueueReadImage | clEnqueueSVMMemcpy => {
            return Some((call.argument(Role::Address), transferred(call)?));
        }
        clEnqueueMapBuffer => (value, Rows::contiguous(0, number(call, 5))?),
        clEnqueueSVMMap => (call.word(3), Rows::contiguous(0, number(call, 4))?),
        clEnqueueMapImage => {
            // SAFETY: the driver has just written each pitch that has an address.
            let pitch = |at| if at == 0 { 0 } else { (unsafe { element(at, 0) }) as u64 };
            let pitches = [call.word(6), call.word(7)].map(pitch);
            (value, pixels_of(call.word(1))?.rows(triple(call, 5)?, pitches)?)
        }
        _ => return None,
    };
    let flags = call.argument(Role::Flags);
    if flags & MAP_WRITES != 0 {
        MAPPINGS.with(address).insert(address, rows);
    }
    (flags & MAP_READ != 0).then_some((address, rows))
}

/// Sends the output of each command that this call shows to have ended.
fn send_ended(call: &Call, number: u64, pending: &mut VecDeque<Pending>, sender: Sender) {
    let mut events = Vec::new();
    if call.function == clWaitForEvents || has_seen_an_end(call) {
        call.for_each_object(|_, event| events.push(event));
    }
    let blocks = call.signature.kind == opencl::Kind::Enqueues && call.waits();
    let queue = call.argument(Role::Queue);
    let is_ordered = |queue| is_in_order(queue) == Some(true);
    let finishes = call.function == clFinish || blocks && is_ordered(queue);
    let mut ended_queues = Vec::from_iter(finishes.then_some(queue));
    for index in (0..pending.len()).rev() {
        let it = &pending[index];
        let is_awaited =
            it.event.is_some_and(|event| events.contains(&event)) || blocks && it.number == number;
        if !is_awaited && !ended_queues.contains(&it.queue) {
            continue;
        }
        ended_queues.extend((is_awaited && is_ordered(it.queue)).then_some(it.queue));
        sender.rows(OUTPUT as usize, it.address, Some(it.rows));
        sender.send(Kind::Output, &[CALLS.get() - it.number]);
        pending.remove(index);
    }
}

fn has_seen_an_end(call: &Call) -> bool {
    let status = call.word(3) as *const i32;
    call.function == clGetEventInfo
        && call.word(1) == CL_EVENT_COMMAND_EXECUTION_STATUS
        && !status.is_null()
        // SAFETY: the driver has just written it.
        && unsafe { status.read_unaligned() } == 0
}

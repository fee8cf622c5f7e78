//! Makes each buffer longer, and fills the added bytes with a guard that no kernel may change.
//!
//! The application keeps the driver's own handle, so sub-buffers, images and mappings need no
//! translation. Only the size and the flags that it queries are corrected.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::driver;
use crate::attach;
use crate::board::controls::{ControlCells, KernelCells};
use crate::call::{Call, Reply};
use crate::model::opencl::{Kind, Role};
use crate::table::Function;

const CL_MEM_USE_HOST_PTR: usize = 1 << 3;
const CL_MEM_COPY_HOST_PTR: usize = 1 << 5;
/// `CL_MEM_HOST_WRITE_ONLY` and `CL_MEM_HOST_NO_ACCESS`.
const HOST_CANNOT_READ: usize = 1 << 7 | 1 << 9;
const CL_MEM_FLAGS: usize = 0x1101;
const CL_MEM_SIZE: usize = 0x1102;
/// Of `mem_object` in `cl_image_desc`, in words.
const BUFFER_IN_IMAGE_DESC: usize = 8;

/// A buffer that was padded.
#[derive(Clone, Copy)]
pub struct Padded {
    buffer: usize,
    /// As the application asked.
    size: usize,
    flags: usize,
    /// Guards differ, so that copying one over another shows.
    serial: usize,
}

impl Padded {
    fn guard(self) -> impl ExactSizeIterator<Item = u8> {
        let start = self.serial.wrapping_mul(0x5bd1);
        let byte = move |at: usize| (start.wrapping_add(at).wrapping_mul(0x9e37_79b1) >> 13) as u8;
        (0..self.size.clamp(4 << 10, 64 << 10)).map(byte)
    }

    /// How far into the guard the first change is. The outer `None` is a guard that cannot be read.
    fn first_change(self, queue: usize) -> Option<Option<usize>> {
        let mut found = vec![0; self.guard().len()];
        let is_read = self.flags & HOST_CANNOT_READ == 0
            && driver::read(queue, self.buffer, self.size, &mut found);
        is_read.then(|| self.guard().zip(found).position(|(due, found)| due != found))
    }
}

struct Objects {
    /// For a sub-buffer or an image, it is the buffer beneath.
    padded: BTreeMap<usize, Padded>,
    /// For each kernel and index, an argument that is as wide as a handle.
    arguments: BTreeMap<usize, BTreeMap<usize, usize>>,
}

/// Never held during a call, since the driver may destroy an object in any.
fn objects() -> MutexGuard<'static, Objects> {
    static OBJECTS: Mutex<Objects> =
        Mutex::new(Objects { padded: BTreeMap::new(), arguments: BTreeMap::new() });
    OBJECTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn padded(mem: usize) -> Option<Padded> {
    objects().padded.get(&mem).copied()
}

/// Tells whether it will be forgotten in time, before the driver gives its handle out again.
fn remember(mem: usize, padded: Padded) -> bool {
    extern "C" fn forget(mem: usize, _: usize) {
        objects().padded.remove(&mem);
    }
    let is_followed = driver::on_destruction(mem, forget);
    if is_followed {
        objects().padded.insert(mem, padded);
    }
    is_followed
}

/// Makes the real call.
pub fn make(call: &mut Call, cells: &ControlCells) -> Reply {
    let flags_position = match call.function {
        Function::clCreateBuffer => Some(1),
        // Properties can name memory from elsewhere, which has its own size.
        Function::clCreateBufferWithProperties if call.word(1) == 0 => Some(2),
        _ => None,
    };
    if let Some(reply) = flags_position.and_then(|position| create(call, position)) {
        return reply;
    }
    let reply = call.make();
    match call.function {
        _ if reply.status != 0 => {}
        Function::clGetMemObjectInfo => correct_query(call),
        Function::clSetKernelArg => note_argument(call),
        _ if call.signature.result == Role::Kernel => {
            let mut objects = objects();
            let cloned = objects.arguments.get(&call.argument(Role::Kernel)).cloned();
            objects.arguments.insert(reply.value, cloned.unwrap_or_default());
        }
        _ if call.signature.kind == Kind::MakesMemory => {
            padded(buffer_beneath(call)).inspect(|&beneath| _ = remember(reply.value, beneath));
            attach::raise(&cells.has_unguarded_memory);
        }
        _ => call.for_each_kernel_made(|kernel| drop(objects().arguments.remove(&kernel))),
    }
    reply
}

/// The flags are at `position`, and the size and the host pointer follow. `None` leaves the call as
/// it was: the memory is the application's, the call is invalid, or the driver has no room.
fn create(call: &mut Call, position: usize) -> Option<Reply> {
    static SERIAL: AtomicUsize = AtomicUsize::new(0);
    let given @ [flags, size, host] = [0, 1, 2].map(|step| call.word(position + step));
    let copies = flags & CL_MEM_COPY_HOST_PTR != 0;
    (flags & CL_MEM_USE_HOST_PTR == 0 && size != 0 && copies == (host != 0)).then_some(())?;
    let padded = Padded { buffer: 0, size, flags, serial: SERIAL.fetch_add(1, Relaxed) };
    let mut content = Vec::new();
    content.try_reserve_exact(size.checked_add(padded.guard().len())?).ok()?;
    match copies {
        // SAFETY: the application says that it has this many bytes there.
        true => content.extend(unsafe { std::slice::from_raw_parts(host as *const u8, size) }),
        false => content.resize(size, 0),
    }
    content.extend(padded.guard());
    let replace = |call: &mut Call, words: [usize; 3]| {
        // SAFETY: both sets of arguments are valid while `content` lives.
        (position..).zip(words).for_each(|(position, word)| unsafe { call.replace(position, word) })
    };
    replace(call, [flags | CL_MEM_COPY_HOST_PTR, content.len(), content.as_ptr() as usize]);
    let reply = call.make();
    replace(call, given);
    (reply.status == 0).then_some(())?;
    if !remember(reply.value, Padded { buffer: reply.value, ..padded }) {
        driver::release(reply.value);
        return None;
    }
    Some(reply)
}

/// Of a new sub-buffer or image, or 0.
fn buffer_beneath(call: &Call) -> usize {
    match call.argument(Role::Shape) as *const usize {
        description if description.is_null() => call.argument(Role::Mem),
        // SAFETY: the driver has accepted it as a `cl_image_desc`.
        description => unsafe { description.add(BUFFER_IN_IMAGE_DESC).read_unaligned() },
    }
}

fn correct_query(call: &Call) {
    let (mem, out) = (call.word(0), call.word(3) as *mut usize);
    let Some(Padded { buffer, size, flags, .. }) = padded(mem).filter(|_| !out.is_null()) else {
        return;
    };
    let added_flags = !flags & CL_MEM_COPY_HOST_PTR;
    // SAFETY: the driver has just written a value of this width there.
    unsafe {
        match call.word(1) {
            // Some drivers give an image the size of its buffer.
            CL_MEM_SIZE if mem == buffer || out.read_unaligned() > size => {
                out.write_unaligned(size)
            }
            CL_MEM_FLAGS => out.write_unaligned(out.read_unaligned() & !added_flags),
            _ => {}
        }
    }
}

fn note_argument(call: &Call) {
    let value = call.word(3) as *const usize;
    let is_handle_wide = call.word(2) == size_of::<usize>() && !value.is_null();
    // SAFETY: the application says that the value has this size.
    let handle = if is_handle_wide { unsafe { value.read_unaligned() } } else { 0 };
    objects().arguments.entry(call.word(0)).or_default().insert(call.word(1), handle);
}

/// Before a launch: the guards of its arguments that nothing else has changed, such as a copy.
pub fn intact_guards(call: &Call, cells: &ControlCells, may_wait: bool) -> Vec<Padded> {
    let queue = call.argument(Role::Queue);
    let arguments = objects().arguments.get(&call.argument(Role::Kernel)).cloned();
    let mut guards = Vec::from_iter(arguments.unwrap_or_default().into_values().filter_map(padded));
    let (all, is_idle) = (guards.len(), may_wait && driver::finish(queue));
    guards.retain(|padded| is_idle && padded.first_change(queue) == Some(None));
    if guards.len() < all {
        attach::raise(&cells.has_unguarded_memory);
    }
    guards
}

/// After that launch has ended. The board keeps the first change.
pub fn check(guards: &[Padded], queue: usize, kernel: &KernelCells, cells: &ControlCells) {
    let change = guards.iter().find_map(|padded| {
        let beyond = padded.first_change(queue)??;
        // A driver that spoils one read must not convict the kernel.
        (padded.first_change(queue)? == Some(beyond)).then_some((padded.size, beyond))
    });
    if let Some((size, beyond)) = change
        && attach::raise(&cells.overrun.is_taken)
    {
        cells.overrun.buffer_bytes.store(size as u64, Relaxed);
        cells.overrun.offset.store((size + beyond) as u64, Relaxed);
        cells.overrun.kernel_key.store(kernel.key.load(Relaxed), Release);
    }
}

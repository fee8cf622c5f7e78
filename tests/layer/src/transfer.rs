//! Corruption of reads and writes. A non-blocking call stays so, since it may wait on a user event.

use crate::call::{self, Call, Next, Outcome, SUCCESS};
use crate::table::driver;

pub const READS: [&str; 2] = ["clEnqueueReadBuffer", "clEnqueueReadImage"];
pub const WRITES: [&str; 2] = ["clEnqueueWriteBuffer", "clEnqueueWriteImage"];
const RECTANGLES: [&str; 2] = ["clEnqueueReadBufferRect", "clEnqueueWriteBufferRect"];
pub const LAUNCHES: [&str; 2] = ["clEnqueueNDRangeKernel", "clEnqueueTask"];

const IMAGE_ELEMENT_SIZE: u32 = 0x1111;
const QUEUE_DEVICE: u32 = 0x1091;
const EXECUTION_CAPABILITIES: u32 = 0x1029;
const EXEC_NATIVE_KERNEL: usize = 2;
const COMPLETE: i32 = 0;

pub fn can_drop(call: &str) -> bool {
    [READS, WRITES, RECTANGLES, LAUNCHES].as_flattened().contains(&call)
}

/// How many bytes of host memory a transfer spans.
fn host_length(call: &Call) -> usize {
    if let Some(size) = call.get("size") {
        return size;
    }
    // SAFETY: the region of an image transfer is three sizes.
    let &[width @ (1..), height @ (1..), depth @ (1..)] =
        (unsafe { call::slice::<usize>(call.arg("region"), 3) })
    else {
        return 0;
    };
    // SAFETY: the image is the caller's.
    let row = width
        * unsafe { call::query_word(driver::clGetImageInfo, call.arg("mem"), IMAGE_ELEMENT_SIZE) };
    let row_pitch = call.arg("row_pitch").max(row);
    let slice_pitch = call.arg("slice_pitch").max(row_pitch * height);
    (depth - 1) * slice_pitch + (height - 1) * row_pitch + row
}

/// Enqueues without blocking, and keeps the command's event.
fn start(call: Call, next: Next) -> Result<usize, Outcome> {
    let mut event = 0usize;
    let outcome = next(call.with("blocking", 0).with("event_out", &raw mut event as usize));
    if outcome.succeeded() { Ok(event) } else { Err(outcome) }
}

/// Some drivers without native kernels crash on the call instead of refusing it.
fn runs_native_kernels(queue: usize) -> bool {
    // SAFETY: the queue is the caller's, and both answers are one word.
    unsafe {
        let device = call::query_word(driver::clGetCommandQueueInfo, queue, QUEUE_DEVICE);
        call::query_word(driver::clGetDeviceInfo, device, EXECUTION_CAPABILITIES)
            & EXEC_NATIVE_KERNEL
            != 0
    }
}

/// What happens to the host memory of a transfer.
#[derive(Clone, Copy)]
pub enum Damage {
    /// The lowest bit of this byte flips.
    Bit { offset: usize },
    /// The lowest bit of the float at this byte flips.
    Mantissa { offset: usize },
    /// Every word loses its low 16 bits.
    LowBits,
    /// So many bytes next to the memory are overwritten.
    Outside { bytes: usize, before: bool },
}

impl Damage {
    /// # Safety
    /// `start` points to `length` bytes that nothing else uses. To write outside them is the fault
    /// that was asked for.
    unsafe fn inflict(self, start: *mut u8, length: usize) {
        // SAFETY: the caller's promise.
        let data = unsafe { std::slice::from_raw_parts_mut(start, length) };
        let change = |word: &mut [u8; 4], to: fn(u32) -> u32| {
            *word = to(u32::from_ne_bytes(*word)).to_ne_bytes();
        };
        match self {
            Self::Bit { offset } if length > 0 => data[offset % length] ^= 1,
            Self::Mantissa { offset } if length >= 4 => {
                change(&mut data.as_chunks_mut().0[offset / 4 % (length / 4)], |word| word ^ 1);
            }
            Self::Bit { .. } | Self::Mantissa { .. } => {}
            Self::LowBits => {
                data.as_chunks_mut().0.iter_mut().for_each(|word| change(word, |w| w & !0xffff));
            }
            Self::Outside { bytes, before } => {
                let from =
                    if before { start.wrapping_sub(bytes) } else { start.wrapping_add(length) };
                // SAFETY: the caller's promise.
                unsafe { from.write_bytes(0xee, bytes) };
            }
        }
    }
}

pub fn damage(damage: Damage, call: Call, next: Next) -> Outcome {
    if READS.contains(&call.name()) {
        damage_output(damage, call, next)
    } else {
        damage_input(damage, call, next)
    }
}

/// Follows the read with a command that does the damage, and gives the caller that command's event.
fn damage_output(damage: Damage, call: Call, next: Next) -> Outcome {
    type Job = (Damage, *mut u8, usize);
    extern "C" fn inflict(job: *const Job) {
        // SAFETY: the job describes the read's memory, which lives until the caller's event ends.
        unsafe {
            let (damage, start, length) = job.read_unaligned();
            damage.inflict(start, length);
        }
    }
    let read = match start(call, next) {
        Ok(event) => event,
        Err(failure) => return failure,
    };
    let job: Job = (damage, call.arg("host") as _, host_length(&call));
    let mut damaged = 0usize;
    // SAFETY: the queue is the caller's, the layer holds the event, and the driver copies the job.
    unsafe {
        let enqueued = runs_native_kernels(call.arg("queue"))
            && SUCCESS
                == driver::clEnqueueNativeKernel(
                    call.arg("queue"),
                    inflict as *const () as usize,
                    &raw const job as usize,
                    size_of::<Job>(),
                    0,
                    0,
                    0,
                    1,
                    &raw const read as usize,
                    &raw mut damaged as usize,
                );
        if !enqueued {
            // Without native kernels, the only way is to wait for the data here.
            driver::clWaitForEvents(1, &raw const read as usize);
            inflict(&raw const job);
            return call.complete_with(read);
        }
        driver::clReleaseEvent(read);
    }
    call.complete_with(damaged)
}

/// Writes a damaged copy of the data.
fn damage_input(damage: Damage, call: Call, next: Next) -> Outcome {
    extern "C" fn free(_event: usize, _status: i32, copy: *mut Vec<u8>) {
        // SAFETY: this is the box made below, and the callback runs once.
        drop(unsafe { Box::from_raw(copy) });
    }
    // SAFETY: the caller's data spans that many bytes.
    let mut copy = unsafe { call::slice::<u8>(call.arg("host"), host_length(&call)) }.to_vec();
    // SAFETY: the copy is the layer's own, and no rule writes outside the memory of a write.
    unsafe { damage.inflict(copy.as_mut_ptr(), copy.len()) };

    let write = match start(call.with("host", copy.as_ptr() as usize), next) {
        Ok(event) => event,
        Err(failure) => return failure,
    };
    let copy = Box::into_raw(Box::new(copy));
    // SAFETY: the layer holds the event, and the callback has the type that OpenCL expects.
    unsafe {
        driver::clSetEventCallback(write, COMPLETE, free as *const () as usize, copy as usize)
    };
    call.complete_with(write)
}

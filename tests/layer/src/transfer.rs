//! Corruption of reads and writes. A non-blocking call stays so, since it may wait on a user event.

use crate::call::{self, Call, Next, Outcome, SUCCESS};
use crate::table::driver;

pub const READS: [&str; 2] = ["clEnqueueReadBuffer", "clEnqueueReadImage"];
pub const WRITES: [&str; 2] = ["clEnqueueWriteBuffer", "clEnqueueWriteImage"];
pub const LAUNCHES: [&str; 2] = ["clEnqueueNDRangeKernel", "clEnqueueTask"];

const IMAGE_ELEMENT_SIZE: u32 = 0x1111;
const QUEUE_DEVICE: u32 = 0x1091;
const EXECUTION_CAPABILITIES: u32 = 0x1029;
const EXEC_NATIVE_KERNEL: usize = 2;
const COMPLETE: i32 = 0;

pub fn can_drop(call: &str) -> bool {
    call.starts_with("clEnqueueRead")
        || call.starts_with("clEnqueueWrite")
        || LAUNCHES.contains(&call)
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

/// Follows the read with a command that flips the bit, and gives the caller that command's event.
pub fn flip_output(offset: usize, call: Call, next: Next) -> Outcome {
    extern "C" fn flip(argument: *const *mut u8) {
        // SAFETY: the argument points into the read's memory, which lives until the caller's event ends.
        unsafe { *argument.read_unaligned() ^= 1 };
    }
    let read = match start(call, next) {
        Ok(event) => event,
        Err(failure) => return failure,
    };
    let byte = call.arg("host") + offset % host_length(&call).max(1);
    let mut flipped = 0usize;
    // SAFETY: the queue is the caller's, the layer holds the event, and the driver copies the argument.
    unsafe {
        let enqueued = runs_native_kernels(call.arg("queue"))
            && SUCCESS
                == driver::clEnqueueNativeKernel(
                    call.arg("queue"),
                    flip as *const () as usize,
                    &raw const byte as usize,
                    size_of::<usize>(),
                    0,
                    0,
                    0,
                    1,
                    &raw const read as usize,
                    &raw mut flipped as usize,
                );
        if !enqueued {
            // Without native kernels, the only way is to wait for the data here.
            driver::clWaitForEvents(1, &raw const read as usize);
            flip((&raw const byte).cast());
            return call.complete_with(read);
        }
        driver::clReleaseEvent(read);
    }
    call.complete_with(flipped)
}

/// Writes a copy of the data in which the float at `offset` has its lowest bit flipped.
pub fn flip_input(offset: usize, call: Call, next: Next) -> Outcome {
    extern "C" fn free(_event: usize, _status: i32, copy: *mut Vec<u8>) {
        // SAFETY: this is the box made below, and the callback runs once.
        drop(unsafe { Box::from_raw(copy) });
    }
    // SAFETY: the caller's data spans that many bytes.
    let mut copy = unsafe { call::slice::<u8>(call.arg("host"), host_length(&call)) }.to_vec();
    let floats = copy.as_chunks_mut::<4>().0;
    let Some(index) = (offset / 4).checked_rem(floats.len()) else { return next(call) };
    floats[index] = (u32::from_ne_bytes(floats[index]) ^ 1).to_ne_bytes();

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

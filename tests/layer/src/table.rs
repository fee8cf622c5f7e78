//! The calls that the layer knows. Each row gives an entry point, a way into the driver, and a
//! description of its arguments for the rules to read.
#![allow(non_snake_case, clippy::too_many_arguments)]

use crate::call::{Call, Role, Signature};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The loader's dispatch table, up to the last call listed here.
pub const SLOTS: usize = 138;

static DRIVER: [AtomicUsize; SLOTS] = [const { AtomicUsize::new(0) }; SLOTS];

pub fn set_driver(functions: &[usize]) {
    for (slot, &function) in DRIVER.iter().zip(functions) {
        slot.store(function, Relaxed);
    }
}

pub fn find(name: &str) -> Option<&'static Signature> {
    SIGNATURES.iter().copied().find(|signature| signature.name == name)
}

/// Pointers, sizes and bit fields are all 64 bits wide, and are passed alike.
macro_rules! c_type {
    (Uint) => {
        u32
    };
    (Int) => {
        i32
    };
    ($wide:ident) => {
        usize
    };
}

macro_rules! calls {
    ($($slot:literal $name:ident($($arg:ident: $role:ident),*) -> $result:ident;)*) => {
        /// The calls below the layer, where no rule applies. Each has OpenCL's own safety contract.
        pub mod driver {
            use super::*;
            $(pub unsafe fn $name($($arg: c_type!($role)),*) -> c_type!($result) {
                type Function = unsafe extern "C" fn($(c_type!($role)),*) -> c_type!($result);
                // SAFETY: the loader put this call in this slot; the caller vouches for the arguments.
                unsafe { std::mem::transmute::<usize, Function>(DRIVER[$slot].load(Relaxed))($($arg),*) }
            })*
        }

        $(mod $name {
            use super::*;
            pub static SIGNATURE: Signature = Signature {
                slot: $slot,
                name: stringify!($name),
                parameters: &[$((stringify!($arg), Role::$role)),*],
                result: Role::$result,
                entry: || entry as *const () as usize,
                forward,
            };

            unsafe extern "C" fn entry($($arg: c_type!($role)),*) -> c_type!($result) {
                // SAFETY: the application vouches for its arguments.
                let call = unsafe { Call::new(&SIGNATURE, &[$($arg as usize),*]) };
                call.deliver(crate::intercept(call)) as _
            }

            unsafe fn forward(words: &[usize]) -> usize {
                let &[$($arg),*] = words else { unreachable!("one word per parameter") };
                // SAFETY: the caller vouches for the arguments.
                unsafe { driver::$name($($arg as _),*) as usize }
            }
        })*

        pub static SIGNATURES: &[&Signature] = &[$(&$name::SIGNATURE),*];
    };
}

calls! {
    0 clGetPlatformIDs(capacity: Uint, out: Pointer, count_out: Pointer) -> Int;
    1 clGetPlatformInfo(platform: Platform, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    2 clGetDeviceIDs(platform: Platform, device_type: Flags, capacity: Uint, out: Pointer,
        count_out: Pointer) -> Int;
    3 clGetDeviceInfo(device: Device, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    4 clCreateContext(properties: Properties, count: Uint, devices: Devices, callback: Pointer,
        user_data: Pointer, status_out: StatusOut) -> Context;
    5 clCreateContextFromType(properties: Properties, device_type: Flags, callback: Pointer,
        user_data: Pointer, status_out: StatusOut) -> Context;
    6 clRetainContext(context: Context) -> Int;
    7 clReleaseContext(context: Context) -> Int;
    8 clGetContextInfo(context: Context, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    9 clCreateCommandQueue(context: Context, device: Device, properties: Flags,
        status_out: StatusOut) -> Queue;
    10 clRetainCommandQueue(queue: Queue) -> Int;
    11 clReleaseCommandQueue(queue: Queue) -> Int;
    12 clGetCommandQueueInfo(queue: Queue, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    14 clCreateBuffer(context: Context, flags: Flags, size: Word, host: Address,
        status_out: StatusOut) -> Mem;
    15 clCreateImage2D(context: Context, flags: Flags, format: Format, width: Word, height: Word,
        row_pitch: Word, host: Address, status_out: StatusOut) -> Mem;
    16 clCreateImage3D(context: Context, flags: Flags, format: Format, width: Word, height: Word,
        depth: Word, row_pitch: Word, slice_pitch: Word, host: Address,
        status_out: StatusOut) -> Mem;
    17 clRetainMemObject(mem: Mem) -> Int;
    18 clReleaseMemObject(mem: Mem) -> Int;
    19 clGetSupportedImageFormats(context: Context, flags: Flags, image_type: Uint, capacity: Uint,
        out: Pointer, count_out: Pointer) -> Int;
    20 clGetMemObjectInfo(mem: Mem, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    21 clGetImageInfo(mem: Mem, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    22 clCreateSampler(context: Context, normalized: Uint, addressing: Uint, filter: Uint,
        status_out: StatusOut) -> Sampler;
    23 clRetainSampler(sampler: Sampler) -> Int;
    24 clReleaseSampler(sampler: Sampler) -> Int;
    25 clGetSamplerInfo(sampler: Sampler, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    26 clCreateProgramWithSource(context: Context, count: Uint, strings: Sources, lengths: Pointer,
        status_out: StatusOut) -> Program;
    27 clCreateProgramWithBinary(context: Context, count: Uint, devices: Devices, lengths: Pointer,
        binaries: Pointer, binary_status: Pointer, status_out: StatusOut) -> Program;
    28 clRetainProgram(program: Program) -> Int;
    29 clReleaseProgram(program: Program) -> Int;
    30 clBuildProgram(program: Program, count: Uint, devices: Devices, options: Text,
        callback: Pointer, user_data: Pointer) -> Int;
    31 clUnloadCompiler() -> Int;
    32 clGetProgramInfo(program: Program, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    33 clGetProgramBuildInfo(program: Program, device: Device, query: Uint, capacity: Word,
        out: Pointer, size_out: Pointer) -> Int;
    34 clCreateKernel(program: Program, name: Text, status_out: StatusOut) -> Kernel;
    35 clCreateKernelsInProgram(program: Program, capacity: Uint, out: KernelsOut,
        count_out: Pointer) -> Int;
    36 clRetainKernel(kernel: Kernel) -> Int;
    37 clReleaseKernel(kernel: Kernel) -> Int;
    38 clSetKernelArg(kernel: Kernel, index: Uint, size: Word, value: Value) -> Int;
    39 clGetKernelInfo(kernel: Kernel, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    40 clGetKernelWorkGroupInfo(kernel: Kernel, device: Device, query: Uint, capacity: Word,
        out: Pointer, size_out: Pointer) -> Int;
    41 clWaitForEvents(count: Uint, events: Events) -> Int;
    42 clGetEventInfo(event: Event, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    43 clRetainEvent(event: Event) -> Int;
    44 clReleaseEvent(event: Event) -> Int;
    45 clGetEventProfilingInfo(event: Event, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    46 clFlush(queue: Queue) -> Int;
    47 clFinish(queue: Queue) -> Int;
    48 clEnqueueReadBuffer(queue: Queue, mem: Mem, blocking: Uint, offset: Word, size: Word,
        host: Address, waits: Uint, wait_list: Events, event_out: EventOut) -> Int;
    49 clEnqueueWriteBuffer(queue: Queue, mem: Mem, blocking: Uint, offset: Word, size: Word,
        host: Address, waits: Uint, wait_list: Events, event_out: EventOut) -> Int;
    50 clEnqueueCopyBuffer(queue: Queue, from: Mem, to: Mem, from_at: Word, to_at: Word, size: Word,
        waits: Uint, wait_list: Events, event_out: EventOut) -> Int;
    51 clEnqueueReadImage(queue: Queue, mem: Mem, blocking: Uint, origin: Triple, region: Triple,
        row_pitch: Word, slice_pitch: Word, host: Address, waits: Uint, wait_list: Events,
        event_out: EventOut) -> Int;
    52 clEnqueueWriteImage(queue: Queue, mem: Mem, blocking: Uint, origin: Triple, region: Triple,
        row_pitch: Word, slice_pitch: Word, host: Address, waits: Uint, wait_list: Events,
        event_out: EventOut) -> Int;
    53 clEnqueueCopyImage(queue: Queue, from: Mem, to: Mem, from_at: Triple, to_at: Triple,
        region: Triple, waits: Uint, wait_list: Events, event_out: EventOut) -> Int;
    54 clEnqueueCopyImageToBuffer(queue: Queue, from: Mem, to: Mem, from_at: Triple, region: Triple,
        to_at: Word, waits: Uint, wait_list: Events, event_out: EventOut) -> Int;
    55 clEnqueueCopyBufferToImage(queue: Queue, from: Mem, to: Mem, from_at: Word, to_at: Triple,
        region: Triple, waits: Uint, wait_list: Events, event_out: EventOut) -> Int;
    56 clEnqueueMapBuffer(queue: Queue, mem: Mem, blocking: Uint, flags: Flags, offset: Word,
        size: Word, waits: Uint, wait_list: Events, event_out: EventOut,
        status_out: StatusOut) -> Word;
    57 clEnqueueMapImage(queue: Queue, mem: Mem, blocking: Uint, flags: Flags, origin: Triple,
        region: Triple, row_pitch: Pointer, slice_pitch: Pointer, waits: Uint, wait_list: Events,
        event_out: EventOut, status_out: StatusOut) -> Word;
    58 clEnqueueUnmapMemObject(queue: Queue, mem: Mem, host: Address, waits: Uint,
        wait_list: Events, event_out: EventOut) -> Int;
    59 clEnqueueNDRangeKernel(queue: Queue, kernel: Kernel, dimensions: Uint, offset: WorkSizes,
        global: WorkSizes, local: WorkSizes, waits: Uint, wait_list: Events,
        event_out: EventOut) -> Int;
    60 clEnqueueTask(queue: Queue, kernel: Kernel, waits: Uint, wait_list: Events,
        event_out: EventOut) -> Int;
    61 clEnqueueNativeKernel(queue: Queue, function: Pointer, data: Pointer, size: Word,
        count: Uint, mems: Mems, places: Pointer, waits: Uint, wait_list: Events,
        event_out: EventOut) -> Int;
    62 clEnqueueMarker(queue: Queue, event_out: EventOut) -> Int;
    63 clEnqueueWaitForEvents(queue: Queue, count: Uint, events: Events) -> Int;
    64 clEnqueueBarrier(queue: Queue) -> Int;
    65 clGetExtensionFunctionAddress(name: Text) -> Word;
    66 clCreateFromGLBuffer(context: Context, flags: Flags, gl_name: Uint,
        status_out: StatusOut) -> Mem;
    72 clEnqueueAcquireGLObjects(queue: Queue, count: Uint, mems: Mems, waits: Uint,
        wait_list: Events, event_out: EventOut) -> Int;
    73 clEnqueueReleaseGLObjects(queue: Queue, count: Uint, mems: Mems, waits: Uint,
        wait_list: Events, event_out: EventOut) -> Int;
    74 clGetGLContextInfoKHR(properties: Properties, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    81 clSetEventCallback(event: Event, when: Int, callback: Pointer, user_data: Pointer) -> Int;
    82 clCreateSubBuffer(mem: Mem, flags: Flags, create_type: Uint, region: Part,
        status_out: StatusOut) -> Mem;
    83 clSetMemObjectDestructorCallback(mem: Mem, callback: Pointer, user_data: Pointer) -> Int;
    84 clCreateUserEvent(context: Context, status_out: StatusOut) -> Event;
    85 clSetUserEventStatus(event: Event, status: Int) -> Int;
    86 clEnqueueReadBufferRect(queue: Queue, mem: Mem, blocking: Uint, origin: Triple,
        host_origin: Triple, region: Triple, row_pitch: Word, slice_pitch: Word,
        host_row_pitch: Word, host_slice_pitch: Word, host: Address, waits: Uint, wait_list: Events,
        event_out: EventOut) -> Int;
    87 clEnqueueWriteBufferRect(queue: Queue, mem: Mem, blocking: Uint, origin: Triple,
        host_origin: Triple, region: Triple, row_pitch: Word, slice_pitch: Word,
        host_row_pitch: Word, host_slice_pitch: Word, host: Address, waits: Uint, wait_list: Events,
        event_out: EventOut) -> Int;
    88 clEnqueueCopyBufferRect(queue: Queue, from: Mem, to: Mem, from_at: Triple, to_at: Triple,
        region: Triple, row_pitch: Word, slice_pitch: Word, to_row_pitch: Word,
        to_slice_pitch: Word, waits: Uint, wait_list: Events, event_out: EventOut) -> Int;
    93 clCreateSubDevices(device: Device, properties: Properties, capacity: Uint, out: DevicesOut,
        count_out: Pointer) -> Int;
    94 clRetainDevice(device: Device) -> Int;
    95 clReleaseDevice(device: Device) -> Int;
    96 clCreateImage(context: Context, flags: Flags, format: Format, shape: Shape, host: Address,
        status_out: StatusOut) -> Mem;
    97 clCreateProgramWithBuiltInKernels(context: Context, count: Uint, devices: Devices,
        names: Text, status_out: StatusOut) -> Program;
    98 clCompileProgram(program: Program, count: Uint, devices: Devices, options: Text,
        header_count: Uint, headers: Programs, names: Pointer, callback: Pointer,
        user_data: Pointer) -> Int;
    99 clLinkProgram(context: Context, count: Uint, devices: Devices, options: Text,
        input_count: Uint, inputs: Programs, callback: Pointer, user_data: Pointer,
        status_out: StatusOut) -> Program;
    100 clUnloadPlatformCompiler(platform: Platform) -> Int;
    101 clGetKernelArgInfo(kernel: Kernel, index: Uint, query: Uint, capacity: Word, out: Pointer,
        size_out: Pointer) -> Int;
    102 clEnqueueFillBuffer(queue: Queue, mem: Mem, pattern: Pointer, pattern_size: Word,
        offset: Word, size: Word, waits: Uint, wait_list: Events, event_out: EventOut) -> Int;
    103 clEnqueueFillImage(queue: Queue, mem: Mem, color: Pointer, origin: Triple, region: Triple,
        waits: Uint, wait_list: Events, event_out: EventOut) -> Int;
    104 clEnqueueMigrateMemObjects(queue: Queue, count: Uint, mems: Mems, flags: Flags, waits: Uint,
        wait_list: Events, event_out: EventOut) -> Int;
    105 clEnqueueMarkerWithWaitList(queue: Queue, waits: Uint, wait_list: Events,
        event_out: EventOut) -> Int;
    106 clEnqueueBarrierWithWaitList(queue: Queue, waits: Uint, wait_list: Events,
        event_out: EventOut) -> Int;
    107 clGetExtensionFunctionAddressForPlatform(platform: Platform, name: Text) -> Word;
    123 clCreateCommandQueueWithProperties(context: Context, device: Device, properties: Properties,
        status_out: StatusOut) -> Queue;
    126 clSVMAlloc(context: Context, flags: Flags, size: Word, alignment: Uint) -> Svm;
    127 clSVMFree(context: Context, svm: Svm) -> Word;
    129 clEnqueueSVMMemcpy(queue: Queue, blocking: Uint, to: Address, from: Address, size: Word,
        waits: Uint, wait_list: Events, event_out: EventOut) -> Int;
    130 clEnqueueSVMMemFill(queue: Queue, to: Address, pattern: Pointer, pattern_size: Word,
        size: Word, waits: Uint, wait_list: Events, event_out: EventOut) -> Int;
    131 clEnqueueSVMMap(queue: Queue, blocking: Uint, flags: Flags, address: Address, size: Word,
        waits: Uint, wait_list: Events, event_out: EventOut) -> Int;
    132 clEnqueueSVMUnmap(queue: Queue, address: Address, waits: Uint, wait_list: Events,
        event_out: EventOut) -> Int;
    134 clSetKernelArgSVMPointer(kernel: Kernel, index: Uint, address: Address) -> Int;
    137 clCloneKernel(kernel: Kernel, status_out: StatusOut) -> Kernel;
}

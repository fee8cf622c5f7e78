//! The table of OpenCL calls. A new call is one row here.
//!
//! The `Call` enum, the interpreter's dispatcher, the C printer, the shim and the test layer are made
//! from it. It imports nothing, so that a crate without dependencies can include it with `#[path]`.
#![allow(dead_code, reason = "each crate that includes this file uses a part")]

/// What a call does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It creates one or more objects other than memory.
    Creates,
    /// It creates memory, which a driver may allocate only at its first use.
    MakesMemory,
    Retains,
    Releases,
    /// All that it does is to wait for commands.
    Waits,
    Flushes,
    Enqueues,
    Other,
}

/// What a parameter or result holds. A list's length is the parameter before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The result of a call that gives nothing.
    Void,
    /// A size, or a result that is no object.
    Word,
    Uint,
    /// As a result, the status.
    Int,
    Flags,
    /// What it points to is the application's own business.
    Pointer,
    /// Host memory, or a place in an SVM allocation.
    Address,
    Text,
    /// An origin or a region.
    Triple,
    /// A size for each dimension of a launch.
    WorkSizes,
    /// A sub-buffer's origin and size.
    Part,
    Format,
    Shape,
    Properties,
    Sources,
    /// A kernel's argument.
    Value,
    Platform,
    Context,
    Device,
    Event,
    Kernel,
    Mem,
    Program,
    Queue,
    Sampler,
    Svm,
    Devices,
    Events,
    Mems,
    Programs,
    DevicesOut,
    EventOut,
    KernelsOut,
    StatusOut,
}

impl Role {
    pub fn is_object(self) -> bool {
        use Role::{Context, Device, Event, Kernel, Mem, Program, Queue, Sampler, Svm};
        matches!(self, Context | Device | Event | Kernel | Mem | Program | Queue | Sampler | Svm)
    }

    /// The kind of object in a list.
    pub fn listed(self) -> Option<Self> {
        match self {
            Self::Devices => Some(Self::Device),
            Self::Events => Some(Self::Event),
            Self::Mems => Some(Self::Mem),
            Self::Programs => Some(Self::Program),
            _ => None,
        }
    }
}

/// Passes every row to the macro `$reader`. `since` is the version of OpenCL that has the call, and
/// `slot` is its index in the loader's dispatch table.
macro_rules! with_opencl_calls {
    ($reader:ident) => {
        $reader! {
            clBuildProgram(program: Program, count: Uint, devices: Devices, options: Text,
                callback: Pointer, user_data: Pointer) -> Int, Other, since (1, 0), slot 30;
            clCloneKernel(kernel: Kernel, status_out: StatusOut) -> Kernel,
                Creates, since (2, 1), slot 137;
            clCompileProgram(program: Program, count: Uint, devices: Devices, options: Text,
                header_count: Uint, headers: Programs, names: Pointer, callback: Pointer,
                user_data: Pointer) -> Int, Other, since (1, 2), slot 98;
            clCreateBuffer(context: Context, flags: Flags, size: Word, host: Address,
                status_out: StatusOut) -> Mem, MakesMemory, since (1, 0), slot 14;
            clCreateBufferWithProperties(context: Context, properties: Properties, flags: Flags,
                size: Word, host: Address, status_out: StatusOut) -> Mem,
                MakesMemory, since (3, 0), slot 146;
            clCreateCommandQueue(context: Context, device: Device, properties: Flags,
                status_out: StatusOut) -> Queue, Creates, since (1, 0), slot 9;
            clCreateCommandQueueWithProperties(context: Context, device: Device,
                properties: Properties, status_out: StatusOut) -> Queue,
                Creates, since (2, 0), slot 123;
            clCreateContext(properties: Properties, count: Uint, devices: Devices,
                callback: Pointer, user_data: Pointer, status_out: StatusOut) -> Context,
                Creates, since (1, 0), slot 4;
            clCreateContextFromType(properties: Properties, device_type: Flags, callback: Pointer,
                user_data: Pointer, status_out: StatusOut) -> Context,
                Creates, since (1, 0), slot 5;
            clCreateEventFromEGLSyncKHR(context: Context, sync: Pointer, display: Pointer,
                status_out: StatusOut) -> Event, Creates, since (1, 0), slot 122;
            clCreateEventFromGLsyncKHR(context: Context, sync: Pointer,
                status_out: StatusOut) -> Event, Creates, since (1, 1), slot 92;
            clCreateFromEGLImageKHR(context: Context, display: Pointer, image: Pointer,
                flags: Flags, properties: Properties, status_out: StatusOut) -> Mem,
                MakesMemory, since (1, 0), slot 119;
            clCreateFromGLBuffer(context: Context, flags: Flags, gl_name: Uint,
                status_out: StatusOut) -> Mem, MakesMemory, since (1, 0), slot 66;
            clCreateFromGLRenderbuffer(context: Context, flags: Flags, gl_name: Uint,
                status_out: StatusOut) -> Mem, MakesMemory, since (1, 0), slot 69;
            clCreateFromGLTexture(context: Context, flags: Flags, gl_target: Uint, level: Int,
                gl_name: Uint, status_out: StatusOut) -> Mem, MakesMemory, since (1, 2), slot 108;
            clCreateFromGLTexture2D(context: Context, flags: Flags, gl_target: Uint, level: Int,
                gl_name: Uint, status_out: StatusOut) -> Mem, MakesMemory, since (1, 0), slot 67;
            clCreateFromGLTexture3D(context: Context, flags: Flags, gl_target: Uint, level: Int,
                gl_name: Uint, status_out: StatusOut) -> Mem, MakesMemory, since (1, 0), slot 68;
            clCreateImage(context: Context, flags: Flags, format: Format, shape: Shape,
                host: Address, status_out: StatusOut) -> Mem, MakesMemory, since (1, 2), slot 96;
            clCreateImage2D(context: Context, flags: Flags, format: Format, width: Word,
                height: Word, row_pitch: Word, host: Address, status_out: StatusOut) -> Mem,
                MakesMemory, since (1, 0), slot 15;
            clCreateImage3D(context: Context, flags: Flags, format: Format, width: Word,
                height: Word, depth: Word, row_pitch: Word, slice_pitch: Word, host: Address,
                status_out: StatusOut) -> Mem, MakesMemory, since (1, 0), slot 16;
            clCreateImageWithProperties(context: Context, properties: Properties, flags: Flags,
                format: Format, shape: Shape, host: Address, status_out: StatusOut) -> Mem,
                MakesMemory, since (3, 0), slot 147;
            clCreateKernel(program: Program, name: Text, status_out: StatusOut) -> Kernel,
                Creates, since (1, 0), slot 34;
            clCreateKernelsInProgram(program: Program, capacity: Uint, out: KernelsOut,
                count_out: Pointer) -> Int, Creates, since (1, 0), slot 35;
            clCreatePipe(context: Context, flags: Flags, packet_size: Uint, packets: Uint,
                properties: Properties, status_out: StatusOut) -> Mem,
                MakesMemory, since (2, 0), slot 124;
            clCreateProgramWithBinary(context: Context, count: Uint, devices: Devices,
                lengths: Pointer, binaries: Pointer, binary_status: Pointer,
                status_out: StatusOut) -> Program, Creates, since (1, 0), slot 27;
            clCreateProgramWithBuiltInKernels(context: Context, count: Uint, devices: Devices,
                names: Text, status_out: StatusOut) -> Program, Creates, since (1, 2), slot 97;
            clCreateProgramWithIL(context: Context, il: Pointer, size: Word,
                status_out: StatusOut) -> Program, Creates, since (2, 1), slot 138;
            clCreateProgramWithSource(context: Context, count: Uint, strings: Sources,
                lengths: Pointer, status_out: StatusOut) -> Program, Creates, since (1, 0), slot 26;
            clCreateSampler(context: Context, normalized: Uint, addressing: Uint, filter: Uint,
                status_out: StatusOut) -> Sampler, Creates, since (1, 0), slot 22;
            clCreateSamplerWithProperties(context: Context, properties: Properties,
                status_out: StatusOut) -> Sampler, Creates, since (2, 0), slot 133;
            clCreateSubBuffer(mem: Mem, flags: Flags, create_type: Uint, region: Part,
                status_out: StatusOut) -> Mem, MakesMemory, since (1, 1), slot 82;
            clCreateSubDevices(device: Device, properties: Properties, capacity: Uint,
                out: DevicesOut, count_out: Pointer) -> Int, Creates, since (1, 2), slot 93;
            clCreateSubDevicesEXT(device: Device, properties: Pointer, capacity: Uint,
                out: DevicesOut, count_out: Pointer) -> Int, Creates, since (1, 1), slot 89;
            clCreateUserEvent(context: Context, status_out: StatusOut) -> Event,
                Creates, since (1, 1), slot 84;
            clEnqueueAcquireEGLObjectsKHR(queue: Queue, count: Uint, mems: Mems, waits: Uint,
                wait_list: Events, event_out: EventOut) -> Int, Enqueues, since (1, 0), slot 120;
            clEnqueueAcquireGLObjects(queue: Queue, count: Uint, mems: Mems, waits: Uint,
                wait_list: Events, event_out: EventOut) -> Int, Enqueues, since (1, 0), slot 72;
            clEnqueueBarrier(queue: Queue) -> Int, Enqueues, since (1, 0), slot 64;
            clEnqueueBarrierWithWaitList(queue: Queue, waits: Uint, wait_list: Events,
                event_out: EventOut) -> Int, Enqueues, since (1, 2), slot 106;
            clEnqueueCopyBuffer(queue: Queue, from: Mem, to: Mem, from_at: Word, to_at: Word,
                size: Word, waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (1, 0), slot 50;
            clEnqueueCopyBufferRect(queue: Queue, from: Mem, to: Mem, from_at: Triple,
                to_at: Triple, region: Triple, row_pitch: Word, slice_pitch: Word,
                to_row_pitch: Word, to_slice_pitch: Word, waits: Uint, wait_list: Events,
                event_out: EventOut) -> Int, Enqueues, since (1, 1), slot 88;
            clEnqueueCopyBufferToImage(queue: Queue, from: Mem, to: Mem, from_at: Word,
                to_at: Triple, region: Triple, waits: Uint, wait_list: Events,
                event_out: EventOut) -> Int, Enqueues, since (1, 0), slot 55;
            clEnqueueCopyImage(queue: Queue, from: Mem, to: Mem, from_at: Triple, to_at: Triple,
                region: Triple, waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (1, 0), slot 53;
            clEnqueueCopyImageToBuffer(queue: Queue, from: Mem, to: Mem, from_at: Triple,
                region: Triple, to_at: Word, waits: Uint, wait_list: Events,
                event_out: EventOut) -> Int, Enqueues, since (1, 0), slot 54;
            clEnqueueFillBuffer(queue: Queue, mem: Mem, pattern: Pointer, pattern_size: Word,
                offset: Word, size: Word, waits: Uint, wait_list: Events,
                event_out: EventOut) -> Int, Enqueues, since (1, 2), slot 102;
            clEnqueueFillImage(queue: Queue, mem: Mem, color: Pointer, origin: Triple,
                region: Triple, waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (1, 2), slot 103;
            clEnqueueMapBuffer(queue: Queue, mem: Mem, blocking: Uint, flags: Flags, offset: Word,
                size: Word, waits: Uint, wait_list: Events, event_out: EventOut,
                status_out: StatusOut) -> Address, Enqueues, since (1, 0), slot 56;
            clEnqueueMapImage(queue: Queue, mem: Mem, blocking: Uint, flags: Flags, origin: Triple,
                region: Triple, row_pitch: Pointer, slice_pitch: Pointer, waits: Uint,
                wait_list: Events, event_out: EventOut, status_out: StatusOut) -> Address,
                Enqueues, since (1, 0), slot 57;
            clEnqueueMarker(queue: Queue, event_out: EventOut) -> Int,
                Enqueues, since (1, 0), slot 62;
            clEnqueueMarkerWithWaitList(queue: Queue, waits: Uint, wait_list: Events,
                event_out: EventOut) -> Int, Enqueues, since (1, 2), slot 105;
            clEnqueueMigrateMemObjects(queue: Queue, count: Uint, mems: Mems, flags: Flags,
                waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (1, 2), slot 104;
            clEnqueueNDRangeKernel(queue: Queue, kernel: Kernel, dimensions: Uint,
                offset: WorkSizes, global: WorkSizes, local: WorkSizes, waits: Uint,
                wait_list: Events, event_out: EventOut) -> Int, Enqueues, since (1, 0), slot 59;
            clEnqueueNativeKernel(queue: Queue, function: Pointer, data: Pointer, size: Word,
                count: Uint, mems: Mems, places: Pointer, waits: Uint, wait_list: Events,
                event_out: EventOut) -> Int, Enqueues, since (1, 0), slot 61;
            clEnqueueReadBuffer(queue: Queue, mem: Mem, blocking: Uint, offset: Word, size: Word,
                host: Address, waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (1, 0), slot 48;
            clEnqueueReadBufferRect(queue: Queue, mem: Mem, blocking: Uint, origin: Triple,
                host_origin: Triple, region: Triple, row_pitch: Word, slice_pitch: Word,
                host_row_pitch: Word, host_slice_pitch: Word, host: Address, waits: Uint,
                wait_list: Events, event_out: EventOut) -> Int, Enqueues, since (1, 1), slot 86;
            clEnqueueReadImage(queue: Queue, mem: Mem, blocking: Uint, origin: Triple,
                region: Triple, row_pitch: Word, slice_pitch: Word, host: Address, waits: Uint,
                wait_list: Events, event_out: EventOut) -> Int, Enqueues, since (1, 0), slot 51;
            clEnqueueReleaseEGLObjectsKHR(queue: Queue, count: Uint, mems: Mems, waits: Uint,
                wait_list: Events, event_out: EventOut) -> Int, Enqueues, since (1, 0), slot 121;
            clEnqueueReleaseGLObjects(queue: Queue, count: Uint, mems: Mems, waits: Uint,
                wait_list: Events, event_out: EventOut) -> Int, Enqueues, since (1, 0), slot 73;
            clEnqueueSVMFree(queue: Queue, count: Uint, addresses: Pointer, callback: Pointer,
                user_data: Pointer, waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (2, 0), slot 128;
            clEnqueueSVMMap(queue: Queue, blocking: Uint, flags: Flags, address: Address,
                size: Word, waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (2, 0), slot 131;
            clEnqueueSVMMemFill(queue: Queue, to: Address, pattern: Pointer, pattern_size: Word,
                size: Word, waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (2, 0), slot 130;
            clEnqueueSVMMemcpy(queue: Queue, blocking: Uint, to: Address, from: Address, size: Word,
                waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (2, 0), slot 129;
            clEnqueueSVMMigrateMem(queue: Queue, count: Uint, addresses: Pointer, sizes: Pointer,
                flags: Flags, waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (2, 1), slot 139;
            clEnqueueSVMUnmap(queue: Queue, address: Address, waits: Uint, wait_list: Events,
                event_out: EventOut) -> Int, Enqueues, since (2, 0), slot 132;
            clEnqueueTask(queue: Queue, kernel: Kernel, waits: Uint, wait_list: Events,
                event_out: EventOut) -> Int, Enqueues, since (1, 0), slot 60;
            clEnqueueUnmapMemObject(queue: Queue, mem: Mem, host: Address, waits: Uint,
                wait_list: Events, event_out: EventOut) -> Int, Enqueues, since (1, 0), slot 58;
            clEnqueueWaitForEvents(queue: Queue, count: Uint, events: Events) -> Int,
                Enqueues, since (1, 0), slot 63;
            clEnqueueWriteBuffer(queue: Queue, mem: Mem, blocking: Uint, offset: Word, size: Word,
                host: Address, waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (1, 0), slot 49;
            clEnqueueWriteBufferRect(queue: Queue, mem: Mem, blocking: Uint, origin: Triple,
                host_origin: Triple, region: Triple, row_pitch: Word, slice_pitch: Word,
                host_row_pitch: Word, host_slice_pitch: Word, host: Address, waits: Uint,
                wait_list: Events, event_out: EventOut) -> Int, Enqueues, since (1, 1), slot 87;
            clEnqueueWriteImage(queue: Queue, mem: Mem, blocking: Uint, origin: Triple,
                region: Triple, row_pitch: Word, slice_pitch: Word, host: Address, waits: Uint,
                wait_list: Events, event_out: EventOut) -> Int, Enqueues, since (1, 0), slot 52;
            clFinish(queue: Queue) -> Int, Waits, since (1, 0), slot 47;
            clFlush(queue: Queue) -> Int, Flushes, since (1, 0), slot 46;
            clGetCommandQueueInfo(queue: Queue, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 12;
            clGetContextInfo(context: Context, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 8;
            clGetDeviceAndHostTimer(device: Device, device_time: Pointer,
                host_time: Pointer) -> Int, Other, since (2, 1), slot 140;
            clGetDeviceIDs(platform: Platform, device_type: Flags, capacity: Uint, out: Pointer,
                count_out: Pointer) -> Int, Other, since (1, 0), slot 2;
            clGetDeviceInfo(device: Device, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 3;
            clGetEventInfo(event: Event, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 42;
            clGetEventProfilingInfo(event: Event, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 45;
            clGetExtensionFunctionAddress(name: Text) -> Word, Other, since (1, 0), slot 65;
            clGetExtensionFunctionAddressForPlatform(platform: Platform, name: Text) -> Word,
                Other, since (1, 2), slot 107;
            clGetGLContextInfoKHR(properties: Properties, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 74;
            clGetGLObjectInfo(mem: Mem, gl_type: Pointer, gl_name: Pointer) -> Int,
                Other, since (1, 0), slot 70;
            clGetGLTextureInfo(mem: Mem, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 71;
            clGetHostTimer(device: Device, host_time: Pointer) -> Int,
                Other, since (2, 1), slot 141;
            clGetImageInfo(mem: Mem, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 21;
            clGetKernelArgInfo(kernel: Kernel, index: Uint, query: Uint, capacity: Word,
                out: Pointer, size_out: Pointer) -> Int, Other, since (1, 2), slot 101;
            clGetKernelInfo(kernel: Kernel, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 39;
            clGetKernelSubGroupInfo(kernel: Kernel, device: Device, query: Uint, input_size: Word,
                input: Pointer, capacity: Word, out: Pointer, size_out: Pointer) -> Int,
                Other, since (2, 1), slot 142;
            clGetKernelSubGroupInfoKHR(kernel: Kernel, device: Device, query: Uint,
                input_size: Word, input: Pointer, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (2, 0), slot 136;
            clGetKernelWorkGroupInfo(kernel: Kernel, device: Device, query: Uint, capacity: Word,
                out: Pointer, size_out: Pointer) -> Int, Other, since (1, 0), slot 40;
            clGetMemObjectInfo(mem: Mem, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 20;
            clGetPipeInfo(mem: Mem, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (2, 0), slot 125;
            clGetPlatformIDs(capacity: Uint, out: Pointer, count_out: Pointer) -> Int,
                Other, since (1, 0), slot 0;
            clGetPlatformInfo(platform: Platform, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 1;
            clGetProgramBuildInfo(program: Program, device: Device, query: Uint, capacity: Word,
                out: Pointer, size_out: Pointer) -> Int, Other, since (1, 0), slot 33;
            clGetProgramInfo(program: Program, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 32;
            clGetSamplerInfo(sampler: Sampler, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (1, 0), slot 25;
            clGetSupportedImageFormats(context: Context, flags: Flags, image_type: Uint,
                capacity: Uint, out: Pointer, count_out: Pointer) -> Int,
                Other, since (1, 0), slot 19;
            clLinkProgram(context: Context, count: Uint, devices: Devices, options: Text,
                input_count: Uint, inputs: Programs, callback: Pointer, user_data: Pointer,
                status_out: StatusOut) -> Program, Creates, since (1, 2), slot 99;
            clReleaseCommandQueue(queue: Queue) -> Int, Releases, since (1, 0), slot 11;
            clReleaseContext(context: Context) -> Int, Releases, since (1, 0), slot 7;
            clReleaseDevice(device: Device) -> Int, Releases, since (1, 2), slot 95;
            clReleaseDeviceEXT(device: Device) -> Int, Releases, since (1, 1), slot 91;
            clReleaseEvent(event: Event) -> Int, Releases, since (1, 0), slot 44;
            clReleaseKernel(kernel: Kernel) -> Int, Releases, since (1, 0), slot 37;
            clReleaseMemObject(mem: Mem) -> Int, Releases, since (1, 0), slot 18;
            clReleaseProgram(program: Program) -> Int, Releases, since (1, 0), slot 29;
            clReleaseSampler(sampler: Sampler) -> Int, Releases, since (1, 0), slot 24;
            clRetainCommandQueue(queue: Queue) -> Int, Retains, since (1, 0), slot 10;
            clRetainContext(context: Context) -> Int, Retains, since (1, 0), slot 6;
            clRetainDevice(device: Device) -> Int, Retains, since (1, 2), slot 94;
            clRetainDeviceEXT(device: Device) -> Int, Retains, since (1, 1), slot 90;
            clRetainEvent(event: Event) -> Int, Retains, since (1, 0), slot 43;
            clRetainKernel(kernel: Kernel) -> Int, Retains, since (1, 0), slot 36;
            clRetainMemObject(mem: Mem) -> Int, Retains, since (1, 0), slot 17;
            clRetainProgram(program: Program) -> Int, Retains, since (1, 0), slot 28;
            clRetainSampler(sampler: Sampler) -> Int, Retains, since (1, 0), slot 23;
            clSVMAlloc(context: Context, flags: Flags, size: Word, alignment: Uint) -> Svm,
                MakesMemory, since (2, 0), slot 126;
            clSVMFree(context: Context, svm: Svm) -> Void, Releases, since (2, 0), slot 127;
            clSetCommandQueueProperty(queue: Queue, properties: Flags, enable: Uint,
                old_out: Pointer) -> Int, Other, since (1, 0), slot 13;
            clSetContextDestructorCallback(context: Context, callback: Pointer,
                user_data: Pointer) -> Int, Other, since (3, 0), slot 148;
            clSetDefaultDeviceCommandQueue(context: Context, device: Device, queue: Queue) -> Int,
                Other, since (2, 1), slot 143;
            clSetEventCallback(event: Event, when: Int, callback: Pointer,
                user_data: Pointer) -> Int, Other, since (1, 1), slot 81;
            clSetKernelArg(kernel: Kernel, index: Uint, size: Word, value: Value) -> Int,
                Other, since (1, 0), slot 38;
            clSetKernelArgSVMPointer(kernel: Kernel, index: Uint, address: Address) -> Int,
                Other, since (2, 0), slot 134;
            clSetKernelExecInfo(kernel: Kernel, name: Uint, size: Word, setting: Pointer) -> Int,
                Other, since (2, 0), slot 135;
            clSetMemObjectDestructorCallback(mem: Mem, callback: Pointer,
                user_data: Pointer) -> Int, Other, since (1, 1), slot 83;
            clSetProgramReleaseCallback(program: Program, callback: Pointer,
                user_data: Pointer) -> Int, Other, since (2, 2), slot 144;
            clSetProgramSpecializationConstant(program: Program, id: Uint, size: Word,
                constant: Pointer) -> Int, Other, since (2, 2), slot 145;
            clSetUserEventStatus(event: Event, status: Int) -> Int, Other, since (1, 1), slot 85;
            clUnloadCompiler() -> Int, Other, since (1, 0), slot 31;
            clUnloadPlatformCompiler(platform: Platform) -> Int, Other, since (1, 2), slot 100;
            clWaitForEvents(count: Uint, events: Events) -> Int, Waits, since (1, 0), slot 41;
        }
    };
}
pub(crate) use with_opencl_calls;

/// Passes `$first`, then `@extensions`, and then a row for each function of an extension. A driver
/// gives its address on request, so no loader exports it and it has no slot. `since` is the version
/// of OpenCL that clstress needs for it. Recorded transfers have the signatures of version 0.9.5 on.
#[allow(unused_macros, reason = "the libraries forward no such function by name")]
macro_rules! with_extension_calls {
    ($reader:ident $($first:tt)*) => {
        $reader! {
            $($first)* @extensions
            clCommandCopyBufferKHR(commands: Pointer, queue: Queue, properties: Properties,
                from: Mem, to: Mem, from_at: Word, to_at: Word, size: Word, waits: Uint,
                wait_list: Pointer, point_out: Pointer, handle_out: Pointer) -> Int,
                Other, since (3, 0);
            clCommandCopyBufferToImageKHR(commands: Pointer, queue: Queue, properties: Properties,
                from: Mem, to: Mem, from_at: Word, to_at: Triple, region: Triple, waits: Uint,
                wait_list: Pointer, point_out: Pointer, handle_out: Pointer) -> Int,
                Other, since (3, 0);
            clCommandCopyImageKHR(commands: Pointer, queue: Queue, properties: Properties,
                from: Mem, to: Mem, from_at: Triple, to_at: Triple, region: Triple, waits: Uint,
                wait_list: Pointer, point_out: Pointer, handle_out: Pointer) -> Int,
                Other, since (3, 0);
            clCommandCopyImageToBufferKHR(commands: Pointer, queue: Queue, properties: Properties,
                from: Mem, to: Mem, from_at: Triple, region: Triple, to_at: Word, waits: Uint,
                wait_list: Pointer, point_out: Pointer, handle_out: Pointer) -> Int,
                Other, since (3, 0);
            clCommandFillBufferKHR(commands: Pointer, queue: Queue, properties: Properties,
                mem: Mem, pattern: Pointer, pattern_size: Word, offset: Word, size: Word,
                waits: Uint, wait_list: Pointer, point_out: Pointer, handle_out: Pointer) -> Int,
                Other, since (3, 0);
            clCommandFillImageKHR(commands: Pointer, queue: Queue, properties: Properties, mem: Mem,
                color: Pointer, origin: Triple, region: Triple, waits: Uint, wait_list: Pointer,
                point_out: Pointer, handle_out: Pointer) -> Int, Other, since (3, 0);
            clCommandNDRangeKernelKHR(commands: Pointer, queue: Queue, properties: Properties,
                kernel: Kernel, dimensions: Uint, offset: WorkSizes, global: WorkSizes,
                local: WorkSizes, waits: Uint, wait_list: Pointer, point_out: Pointer,
                handle_out: Pointer) -> Int, Other, since (3, 0);
            clCreateCommandBufferKHR(count: Uint, queues: Pointer, properties: Properties,
                status_out: StatusOut) -> Pointer, Creates, since (3, 0);
            clDeviceMemAllocINTEL(context: Context, device: Device, properties: Properties,
                size: Word, alignment: Uint, status_out: StatusOut) -> Address,
                MakesMemory, since (1, 2);
            clEnqueueCommandBufferKHR(count: Uint, queues: Pointer, commands: Pointer, waits: Uint,
                wait_list: Events, event_out: EventOut) -> Int, Enqueues, since (3, 0);
            clEnqueueMemFillINTEL(queue: Queue, to: Address, pattern: Pointer, pattern_size: Word,
                size: Word, waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (1, 2);
            clEnqueueMemcpyINTEL(queue: Queue, blocking: Uint, to: Address, from: Address,
                size: Word, waits: Uint, wait_list: Events, event_out: EventOut) -> Int,
                Enqueues, since (1, 2);
            clFinalizeCommandBufferKHR(commands: Pointer) -> Int, Other, since (3, 0);
            clGetCommandBufferInfoKHR(commands: Pointer, query: Uint, capacity: Word, out: Pointer,
                size_out: Pointer) -> Int, Other, since (3, 0);
            clGetMemAllocInfoINTEL(context: Context, address: Address, query: Uint, capacity: Word,
                out: Pointer, size_out: Pointer) -> Int, Other, since (1, 2);
            clMemFreeINTEL(context: Context, address: Address) -> Int, Releases, since (1, 2);
            clReleaseCommandBufferKHR(commands: Pointer) -> Int, Releases, since (3, 0);
            clRetainCommandBufferKHR(commands: Pointer) -> Int, Retains, since (3, 0);
            clSetKernelArgMemPointerINTEL(kernel: Kernel, index: Uint, address: Address) -> Int,
                Other, since (1, 2);
        }
    };
}
#[allow(unused_imports, reason = "as above")]
pub(crate) use with_extension_calls;

/// Pointers, sizes and bit fields are all 64 bits wide, and are passed alike.
#[allow(unused_macros, reason = "only the libraries have entry points")]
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
#[allow(unused_imports, reason = "as above")]
pub(crate) use c_type;

macro_rules! constants {
    ($(
        $name:ident($($parameter:ident: $role:ident),*) -> $result:ident,
        $kind:ident, since $since:tt, slot $slot:literal;
    )*) => {
        /// Of any one call.
        pub const MOST_PARAMETERS: usize = largest(&[$(<[Role]>::len(&[$(Role::$role),*])),*]);

        /// Each function that a loader exports, with the version of OpenCL in its symbol's version.
        pub const EXPORTS: &[(&str, (u32, u32))] = &[$((stringify!($name), $since)),*];
    };
}
with_opencl_calls!(constants);

/// On the board, this stands for the driver's exit handlers.
pub const EXIT_NUMBER: u32 = 3;
/// On the board, this stands for any function of an extension. The rows take the numbers after it.
pub const EXTENSION_NUMBER: u32 = 7;

pub const fn largest(numbers: &[usize]) -> usize {
    let (mut most, mut rest) = (0, numbers);
    while let [first, others @ ..] = rest {
        (most, rest) = (if *first > most { *first } else { most }, others);
    }
    most
}

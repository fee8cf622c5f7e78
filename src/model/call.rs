//! The places where a thread can be in somebody else's code.

impl Call {
    /// Whether all that the call does is to wait for commands.
    #[inline]
    pub fn is_wait(self) -> bool {
        matches!(self, Self::clWaitForEvents | Self::clFinish)
    }

    /// Whether a driver may carry out commands before it returns.
    pub fn may_run_commands(self) -> bool {
        self.is_wait() || self == Self::clFlush || self.name().starts_with("clEnqueue")
    }

    /// Whether it makes memory, which a driver may allocate only at its first use.
    #[inline]
    pub fn makes_memory(self) -> bool {
        use Call::*;
        matches!(
            self,
            clCreateBuffer
                | clCreateFromGLBuffer
                | clCreateImage
                | clCreateImage2D
                | clCreateSubBuffer
                | clSVMAlloc
        )
    }

    pub fn releases(self) -> bool {
        self.name().starts_with("clRelease")
    }

    fn name(self) -> &'static str {
        self.into()
    }

    /// The version of OpenCL that it needs, beyond that of the calls that must come before it.
    pub fn since(self) -> (u32, u32) {
        use Call::*;
        match self {
            clCreateSubBuffer
            | clCreateUserEvent
            | clSetEventCallback
            | clEnqueueCopyBufferRect
            | clEnqueueReadBufferRect
            | clEnqueueWriteBufferRect
            | clSetMemObjectDestructorCallback => (1, 1),
            clCreateImage
            | clCreateSubDevices
            | clEnqueueBarrierWithWaitList
            | clEnqueueFillBuffer
            | clEnqueueFillImage
            | clEnqueueMarkerWithWaitList
            | clEnqueueMigrateMemObjects => (1, 2),
            clSVMAlloc => (2, 0),
            clEnqueueSVMMigrateMem => (2, 1),
            _ => (1, 0),
        }
    }

    /// Whether it gives an object or a pointer, and takes a status pointer last.
    pub fn creates(self) -> bool {
        let maps = matches!(self, Self::clEnqueueMapBuffer | Self::clEnqueueMapImage);
        maps || self != Self::clCreateSubDevices && self.creates_object()
    }

    pub fn creates_object(self) -> bool {
        self.name().starts_with("clCreate")
    }
}

/// Variants are spelled as the functions are, so that one token names both.
#[allow(non_camel_case_types, clippy::upper_case_acronyms)]
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::FromRepr,
    strum::IntoStaticStr,
)]
#[repr(u32)]
pub enum Call {
    // Zero on the board means "in no call".
    dlopen = 1,
    dlclose,
    /// Runs the driver's exit handlers and destructors.
    exit,
    /// Runs the driver's thread-local destructors.
    #[strum(to_string = "thread exit")]
    ThreadExit,
    /// Reads or writes through a pointer that the driver gave.
    #[strum(to_string = "the use of a mapping")]
    Mapping,
    /// Asks NVIDIA's management library for the device memory in use.
    NVML,
    clBuildProgram,
    clCreateBuffer,
    clCreateCommandQueue,
    clCreateContext,
    clCreateFromGLBuffer,
    clCreateImage,
    clCreateImage2D,
    clCreateKernel,
    clCreateProgramWithSource,
    clCreateSubBuffer,
    clCreateSubDevices,
    clCreateUserEvent,
    clEnqueueAcquireGLObjects,
    clEnqueueBarrierWithWaitList,
    clEnqueueCopyBuffer,
    clEnqueueCopyBufferRect,
    clEnqueueCopyBufferToImage,
    clEnqueueCopyImage,
    clEnqueueCopyImageToBuffer,
    clEnqueueFillBuffer,
    clEnqueueFillImage,
    clEnqueueMapBuffer,
    clEnqueueMapImage,
    clEnqueueMarkerWithWaitList,
    clEnqueueMigrateMemObjects,
    clEnqueueNDRangeKernel,
    clEnqueueReadBuffer,
    clEnqueueReadBufferRect,
    clEnqueueReadImage,
    clEnqueueReleaseGLObjects,
    clEnqueueSVMMap,
    clEnqueueSVMMemFill,
    clEnqueueSVMMemcpy,
    clEnqueueSVMMigrateMem,
    clEnqueueSVMUnmap,
    clEnqueueUnmapMemObject,
    clEnqueueWriteBuffer,
    clEnqueueWriteBufferRect,
    clEnqueueWriteImage,
    clFinish,
    clFlush,
    clGetDeviceIDs,
    clGetDeviceInfo,
    clGetEventInfo,
    clGetEventProfilingInfo,
    clGetGLContextInfoKHR,
    clGetKernelWorkGroupInfo,
    clGetPlatformIDs,
    clGetPlatformInfo,
    clGetProgramBuildInfo,
    clReleaseCommandQueue,
    clReleaseContext,
    clReleaseDevice,
    clReleaseEvent,
    clReleaseKernel,
    clReleaseMemObject,
    clReleaseProgram,
    clRetainCommandQueue,
    clRetainContext,
    clRetainEvent,
    clRetainKernel,
    clRetainMemObject,
    clRetainProgram,
    clSVMAlloc,
    clSVMFree,
    clSetEventCallback,
    clSetKernelArg,
    clSetKernelArgSVMPointer,
    clSetMemObjectDestructorCallback,
    clSetUserEventStatus,
    clWaitForEvents,
    cuCtxCreate_v2,
    cuCtxDestroy_v2,
    cuDeviceGet,
    cuDeviceGetCount,
    cuDeviceGetName,
    cuInit,
    cuMemAlloc_v2,
    cuMemFree_v2,
    cuMemcpyDtoH_v2,
    cuMemcpyHtoD_v2,
    eglBindAPI,
    eglChooseConfig,
    eglCreateContext,
    eglDestroyContext,
    eglGetPlatformDisplayEXT,
    eglInitialize,
    eglMakeCurrent,
    eglQueryDevicesEXT,
    eglReleaseThread,
    glBindBuffer,
    glBufferData,
    glBufferSubData,
    glDeleteBuffers,
    glFinish,
    glGenBuffers,
    glGetBufferSubData,
    glGetError,
    vkAllocateMemory,
    vkCreateDevice,
    vkCreateInstance,
    vkDestroyDevice,
    vkDestroyInstance,
    vkDeviceWaitIdle,
    vkEnumeratePhysicalDevices,
    vkFreeMemory,
    vkGetPhysicalDeviceProperties,
}

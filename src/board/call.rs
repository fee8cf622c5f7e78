//! The places where a thread can be in somebody else's code.

impl Call {
    /// Whether all that the call does is to wait for commands.
    #[inline]
    pub fn is_wait(self) -> bool {
        matches!(self, Self::clWaitForEvents | Self::clFinish)
    }
}

/// Variants are spelled as the functions are, so that one token names both.
#[allow(non_camel_case_types, clippy::upper_case_acronyms)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::FromRepr)]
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
    clCreateUserEvent,
    clEnqueueAcquireGLObjects,
    clEnqueueCopyBuffer,
    clEnqueueMapBuffer,
    clEnqueueMapImage,
    clEnqueueNDRangeKernel,
    clEnqueueReadBuffer,
    clEnqueueReadImage,
    clEnqueueReleaseGLObjects,
    clEnqueueUnmapMemObject,
    clEnqueueWriteBuffer,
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
    clReleaseEvent,
    clReleaseKernel,
    clReleaseMemObject,
    clReleaseProgram,
    clRetainMemObject,
    clSetEventCallback,
    clSetKernelArg,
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

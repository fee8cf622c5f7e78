//! The places where a thread can be in somebody else's code.

/// Variants are spelled as the functions are, so that one token names both.
#[allow(non_camel_case_types)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::FromRepr)]
#[repr(u32)]
pub enum Call {
    // Zero on the board means "in no call".
    dlopen = 1,
    /// Runs the driver's exit handlers and destructors.
    exit,
    /// Runs the driver's thread-local destructors.
    #[strum(to_string = "thread exit")]
    ThreadExit,
    clBuildProgram,
    clCreateBuffer,
    clCreateCommandQueue,
    clCreateContext,
    clCreateImage,
    clCreateImage2D,
    clCreateKernel,
    clCreateProgramWithSource,
    clEnqueueMapBuffer,
    clEnqueueNDRangeKernel,
    clEnqueueReadBuffer,
    clEnqueueReadImage,
    clEnqueueUnmapMemObject,
    clEnqueueWriteBuffer,
    clEnqueueWriteImage,
    clFinish,
    clGetDeviceIDs,
    clGetDeviceInfo,
    clGetEventProfilingInfo,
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
    clSetKernelArg,
    clWaitForEvents,
}

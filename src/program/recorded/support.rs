//! What a replay does with each function.

use crate::model::Call::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Replayed,
    /// It is asked again, and may fail.
    Query,
    /// It finds the platform or the device, or asks what changes nothing that a replay does.
    LeftOut,
    /// It takes code or objects of the application's own, or memory that cannot be followed.
    Unsupported,
}

impl Support {
    pub fn of(call: Call) -> Self {
        match call {
            clBuildProgram
            | clCloneKernel
            | clCompileProgram
            | clCreateBuffer
            | clCreateBufferWithProperties
            | clCreateCommandQueue
            | clCreateCommandQueueWithProperties
            | clCreateContext
            | clCreateContextFromType
            | clCreateImage
            | clCreateImage2D
            | clCreateImage3D
            | clCreateImageWithProperties
            | clCreateKernel
            | clCreateKernelsInProgram
            | clCreateProgramWithBinary
            | clCreateProgramWithIL
            | clCreateProgramWithSource
            | clCreateSampler
            | clCreateSamplerWithProperties
            | clCreateSubBuffer
            | clCreateSubDevices
            | clCreateUserEvent
            | clEnqueueBarrier
            | clEnqueueBarrierWithWaitList
            | clEnqueueCopyBuffer
            | clEnqueueCopyBufferRect
            | clEnqueueCopyBufferToImage
            | clEnqueueCopyImage
            | clEnqueueCopyImageToBuffer
            | clEnqueueFillBuffer
            | clEnqueueFillImage
            | clEnqueueMapBuffer
            | clEnqueueMapImage
            | clEnqueueMarker
            | clEnqueueMarkerWithWaitList
            | clEnqueueMigrateMemObjects
            | clEnqueueNDRangeKernel
            | clEnqueueReadBuffer
            | clEnqueueReadBufferRect
            | clEnqueueReadImage
            | clEnqueueSVMMap
            | clEnqueueSVMMemFill
            | clEnqueueSVMMemcpy
            | clEnqueueSVMUnmap
            | clEnqueueTask
            | clEnqueueUnmapMemObject
            | clEnqueueWaitForEvents
            | clEnqueueWriteBuffer
            | clEnqueueWriteBufferRect
            | clEnqueueWriteImage
            | clFinish
            | clFlush
            | clLinkProgram
            | clReleaseCommandQueue
            | clReleaseContext
            | clReleaseDevice
            | clReleaseEvent
            | clReleaseKernel
            | clReleaseMemObject
            | clReleaseProgram
            | clReleaseSampler
            | clRetainCommandQueue
            | clRetainContext
            | clRetainDevice
            | clRetainEvent
            | clRetainKernel
            | clRetainMemObject
            | clRetainProgram
            | clRetainSampler
            | clSVMAlloc
            | clSVMFree
            | clSetContextDestructorCallback
            | clSetEventCallback
            | clSetKernelArg
            | clSetKernelArgSVMPointer
            | clSetMemObjectDestructorCallback
            | clSetProgramSpecializationConstant
            | clSetUserEventStatus
            | clWaitForEvents => Self::Replayed,
            clGetCommandQueueInfo
            | clGetContextInfo
            | clGetDeviceInfo
            | clGetEventInfo
            | clGetEventProfilingInfo
            | clGetImageInfo
            | clGetKernelArgInfo
            | clGetKernelInfo
            | clGetKernelWorkGroupInfo
            | clGetMemObjectInfo
            | clGetProgramBuildInfo
            | clGetProgramInfo
            | clGetSamplerInfo => Self::Query,
            clGetDeviceAndHostTimer
            | clGetDeviceIDs
            | clGetExtensionFunctionAddress
            | clGetExtensionFunctionAddressForPlatform
            | clGetHostTimer
            | clGetKernelSubGroupInfo
            | clGetKernelSubGroupInfoKHR
            | clGetPlatformIDs
            | clGetPlatformInfo
            | clGetSupportedImageFormats
            | clUnloadCompiler
            | clUnloadPlatformCompiler => Self::LeftOut,
            _ => Self::Unsupported,
        }
    }
}

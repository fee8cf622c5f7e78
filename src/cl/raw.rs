//! Calls whose function is chosen at run time, with every argument as wide as a pointer.

use std::ffi::c_void;

use super::event::failed_wait;
use super::fault::{code_name, failed_call, record};
use super::{Result, patiently, program, unchecked};
use crate::language::code::KERNEL_REFUSALS;
use crate::model::{Call, Cause, Status};

/// A type of argument.
trait Argument {
    /// # Safety
    /// A word that stands for a function must be null, or that function's address.
    unsafe fn from_word(word: isize) -> Self;
}

macro_rules! cast_arguments {
    ($(<$($generic:ident)?> $type:ty),*) => {$(
        impl<$($generic)?> Argument for $type {
            unsafe fn from_word(word: isize) -> Self {
                word as Self
            }
        }
    )*};
}
cast_arguments!(<> i32, <> u32, <> u64, <> usize, <T> *const T, <T> *mut T);

/// The only options among the arguments are callbacks.
impl<F> Argument for Option<F> {
    unsafe fn from_word(word: isize) -> Self {
        const { assert!(size_of::<Self>() == size_of::<isize>()) };
        // SAFETY: the caller's promise. A null function pointer is `None`.
        unsafe { std::mem::transmute_copy(&word) }
    }
}

/// Gives what the call makes, and its status. `None` if the loader lacks the function.
///
/// # Safety
/// As for [`invoke`].
unsafe fn dispatch(api: &cl3::OpenCl, call: Call, words: &[isize]) -> Option<(isize, i32)> {
    let mut words = words.iter().copied();
    macro_rules! argument {
        (_) => {
            // SAFETY: the caller's promise.
            unsafe { Argument::from_word(words.next().expect("the compiler gives every argument")) }
        };
    }
    macro_rules! table {
        (creating: $($creates:ident($($a:tt)*))* ; others: $($other:ident($($b:tt)*))*) => {
            match call {
                $(Call::$creates => {
                    let mut status = 0;
                    (api.$creates($(argument!($a),)* &raw mut status)? as isize, status)
                })*
                $(Call::$other => (0, api.$other($(argument!($b)),*)?),)*
                Call::clSVMAlloc => (api.clSVMAlloc(argument!(_), argument!(_), argument!(_), argument!(_))? as isize, 0),
                Call::clSVMFree => api.clSVMFree(argument!(_), argument!(_)).map(|()| (0, 0))?,
                _ => unreachable!("no operation makes {call}"),
            }
        };
    }
    Some(table! {
        creating:
        clCreateBuffer(_ _ _ _)
        clCreateCommandQueue(_ _ _)
        clCreateContext(_ _ _ _ _)
        clCreateImage(_ _ _ _ _)
        clCreateImage2D(_ _ _ _ _ _ _)
        clCreateKernel(_ _)
        clCreateProgramWithSource(_ _ _ _)
        clCreateSubBuffer(_ _ _ _)
        clCreateUserEvent(_)
        clEnqueueMapBuffer(_ _ _ _ _ _ _ _ _)
        clEnqueueMapImage(_ _ _ _ _ _ _ _ _ _ _);
        others:
        clBuildProgram(_ _ _ _ _ _)
        clCreateSubDevices(_ _ _ _ _)
        clEnqueueBarrierWithWaitList(_ _ _ _)
        clEnqueueCopyBuffer(_ _ _ _ _ _ _ _ _)
        clEnqueueCopyBufferRect(_ _ _ _ _ _ _ _ _ _ _ _ _)
        clEnqueueCopyBufferToImage(_ _ _ _ _ _ _ _ _)
        clEnqueueCopyImage(_ _ _ _ _ _ _ _ _)
        clEnqueueCopyImageToBuffer(_ _ _ _ _ _ _ _ _)
        clEnqueueFillBuffer(_ _ _ _ _ _ _ _ _)
        clEnqueueFillImage(_ _ _ _ _ _ _ _)
        clEnqueueMarkerWithWaitList(_ _ _ _)
        clEnqueueMigrateMemObjects(_ _ _ _ _ _ _)
        clEnqueueNDRangeKernel(_ _ _ _ _ _ _ _ _)
        clEnqueueReadBuffer(_ _ _ _ _ _ _ _ _)
        clEnqueueReadBufferRect(_ _ _ _ _ _ _ _ _ _ _ _ _ _)
        clEnqueueReadImage(_ _ _ _ _ _ _ _ _ _ _)
        clEnqueueSVMMap(_ _ _ _ _ _ _ _)
        clEnqueueSVMMemFill(_ _ _ _ _ _ _ _)
        clEnqueueSVMMemcpy(_ _ _ _ _ _ _ _)
        clEnqueueSVMMigrateMem(_ _ _ _ _ _ _ _)
        clEnqueueSVMUnmap(_ _ _ _ _)
        clEnqueueUnmapMemObject(_ _ _ _ _ _)
        clEnqueueWriteBuffer(_ _ _ _ _ _ _ _ _)
        clEnqueueWriteBufferRect(_ _ _ _ _ _ _ _ _ _ _ _ _ _)
        clEnqueueWriteImage(_ _ _ _ _ _ _ _ _ _ _)
        clFinish(_)
        clFlush(_)
        clGetEventInfo(_ _ _ _ _)
        clGetEventProfilingInfo(_ _ _ _ _)
        clGetKernelWorkGroupInfo(_ _ _ _ _ _)
        clReleaseCommandQueue(_)
        clReleaseContext(_)
        clReleaseDevice(_)
        clReleaseEvent(_)
        clReleaseKernel(_)
        clReleaseMemObject(_)
        clReleaseProgram(_)
        clRetainCommandQueue(_)
        clRetainContext(_)
        clRetainEvent(_)
        clRetainKernel(_)
        clRetainMemObject(_)
        clRetainProgram(_)
        clSetEventCallback(_ _ _ _)
        clSetKernelArg(_ _ _ _)
        clSetKernelArgSVMPointer(_ _ _)
        clSetMemObjectDestructorCallback(_ _ _)
        clSetUserEventStatus(_ _)
        clWaitForEvents(_ _)
    })
}

/// What an error from a call means.
#[derive(Clone, Copy)]
pub enum Errors<'a> {
    Fail,
    /// The driver may refuse.
    Ignored,
    /// One of [`KERNEL_REFUSALS`] means what this says of the user's kernel. Any other is a failure.
    MayRefuseKernel(&'a str),
}

/// Makes a call, noted on the board. Gives what it makes, or else its status, which is 0 unless
/// errors are ignored. `device` is the one whose build log is kept.
///
/// # Safety
/// `words` must be valid arguments of `call`, without the status pointer of one that creates.
#[inline]
pub unsafe fn invoke(call: Call, words: &[isize], errors: Errors, device: isize) -> Result<isize> {
    // SAFETY: the caller's promise.
    let make = || unsafe { unchecked(call, |api| dispatch(api, call, words)) };
    let code = match if call == Call::clBuildProgram { patiently(make) } else { make() }? {
        (0, 0) if call == Call::clSVMAlloc => {
            return Err(record(Status::Exhausted, format!("NULL from {call}"), |fault| {
                fault.call = Some(call.to_string())
            }));
        }
        (made, 0) => return Ok(made),
        (_, code) => code,
    };
    let stop = match errors {
        Errors::Ignored => return Ok(if call.creates() { 0 } else { code as isize }),
        Errors::MayRefuseKernel(meaning) if KERNEL_REFUSALS.contains(&code) => {
            let message = format!("{meaning}: {} from {call}", code_name(code));
            record(Status::Aborted, message, |fault| fault.cause = Some(Cause::KernelRefused))
        }
        _ if call == Call::clWaitForEvents => {
            // SAFETY: the arguments are a count, and the address of that many events.
            let events = unsafe {
                std::slice::from_raw_parts(words[1] as *const *mut c_void, words[0] as usize)
            };
            // SAFETY: the events were just waited for.
            unsafe { failed_wait(events, code) }
        }
        _ => failed_call(call, code),
    };
    if call == Call::clBuildProgram {
        program::keep_log(words[0] as *mut c_void, device as *mut c_void);
    }
    Err(stop)
}

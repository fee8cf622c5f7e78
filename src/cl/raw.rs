//! Calls whose function is chosen at run time, with every argument as wide as a pointer.

use std::ffi::c_void;

use cl3::program::{CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_SIZES};

use super::event::failed_wait;
use super::fault::{code_name, failed_call, record};
use super::{Result, patiently, program, skip, unchecked};
use crate::model::opencl::{c_type, with_extension_calls, with_opencl_calls};
use crate::model::{Call, Cause, Status};
use crate::program::code::KERNEL_REFUSALS;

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

/// A type of result.
trait Returned {
    /// What the call made, and its status. `status_out` is what it stored in a status pointer.
    fn outcome(self, status_out: i32) -> (isize, i32);
}

impl Returned for i32 {
    fn outcome(self, _: i32) -> (isize, i32) {
        (0, self)
    }
}

impl Returned for () {
    fn outcome(self, _: i32) -> (isize, i32) {
        (0, 0)
    }
}

impl Returned for *mut c_void {
    fn outcome(self, status_out: i32) -> (isize, i32) {
        (self as isize, status_out)
    }
}

/// Gives what the call makes, and its status. `None` if the loader lacks the function.
///
/// # Safety
/// As for [`invoke`].
unsafe fn dispatch(api: &cl3::OpenCl, call: Call, words: &[isize]) -> Option<(isize, i32)> {
    let mut words = words.iter().copied();
    let mut status = 0;
    macro_rules! argument {
        (StatusOut) => {
            &raw mut status
        };
        ($role:ident) => {
            // SAFETY: the caller's promise.
            unsafe { Argument::from_word(words.next().expect("the compiler gives every argument")) }
        };
    }
    macro_rules! make {
        // OpenCL 1.1 removed it, and so did cl3.
        (clSetCommandQueueProperty $($role:ident)*) => {
            None
        };
        ($name:ident $($role:ident)*) => {
            Some(api.$name($(argument!($role)),*)?.outcome(status))
        };
    }
    macro_rules! call_by_name {
        ($(
            $name:ident($($parameter:ident: $role:ident),*) -> $result:ident,
            $kind:ident, since $since:tt, slot $slot:literal;
        )*) => {
            match call {
                $(Call::$name => make!($name $($role)*),)*
                // SAFETY: the caller's promise.
                _ => Some(unsafe { dispatch_extension(call, words) }),
            }
        };
    }
    with_opencl_calls!(call_by_name)
}

/// # Safety
/// As for [`invoke`]. The first word is the address that the driver gave for the function.
unsafe fn dispatch_extension(call: Call, mut words: impl Iterator<Item = isize>) -> (isize, i32) {
    let mut next = || words.next().expect("the compiler gives every argument");
    let mut status = 0i32;
    macro_rules! argument {
        (StatusOut) => {
            &raw mut status as usize
        };
        ($role:ident) => {
            next() as c_type!($role)
        };
    }
    macro_rules! returned {
        (Int) => { i32 };
        ($made:ident) => { *mut c_void };
    }
    macro_rules! call_by_address {
        (@extensions $(
            $name:ident($($parameter:ident: $role:ident),*) -> $result:ident,
            $kind:ident, since $since:tt;
        )*) => {
            match call {
                $(Call::$name => {
                    type Function = unsafe extern "system" fn($(c_type!($role)),*) -> returned!($result);
                    // SAFETY: the caller's promise, and the table gives the function's type.
                    let result = unsafe {
                        let function = std::mem::transmute::<*const (), Function>(next() as *const ());
                        function($(argument!($role)),*)
                    };
                    result.outcome(status)
                })*
                _ => unreachable!("{call} is no call of OpenCL"),
            }
        };
    }
    with_extension_calls!(call_by_address)
}

/// What an error from a call means.
#[derive(Clone, Copy)]
pub enum Errors<'a> {
    Fail,
    /// The driver may refuse.
    Ignored,
    /// The device cannot run the scenario.
    Skip,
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
    // A driver may put off generating code until it is asked for a binary.
    let wants_binary = call == Call::clGetProgramInfo
        && [CL_PROGRAM_BINARY_SIZES, CL_PROGRAM_BINARIES].contains(&(words[1] as u32));
    let code = match if call.compiles() || wants_binary { patiently(make) } else { make() }? {
        (0, 0) if call == Call::clSVMAlloc => {
            return Err(record(Status::Exhausted, format!("NULL from {call}"), |fault| {
                fault.call = Some(call.to_string())
            }));
        }
        (made, 0) => return Ok(made),
        (_, code) => code,
    };
    let stop = match errors {
        Errors::Ignored => return Ok(if call.takes_status() { 0 } else { code as isize }),
        Errors::Skip => skip(format!("the driver refuses a call: {} from {call}", code_name(code))),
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

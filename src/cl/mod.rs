//! Checked OpenCL calls, each noted on the board. OpenCL's `unsafe` lives here.
//!
//! The calls are cl3's bare ones, since opencl3's object wrappers make hidden calls and panic in
//! `Drop`. Here a failed call is on the board before its caller sees [`Stop`], and dropping an
//! object is a checked release. After a fault nothing is released and no host memory is freed:
//! commands may still be running, and the process is about to end.
#![allow(unsafe_code)]

/// Makes one call that returns a status. Needs `unsafe`: the arguments reach the driver unchecked.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cl::checked($crate::board::Call::$name, |api| Some(((), api.$name($($argument),*)?)))
    };
}

/// Like `call!`, for a call that returns an object and takes a status pointer last.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cl::checked($crate::board::Call::$name, |api| {
            let mut status = 0;
            let object = api.$name($($argument,)* &raw mut status)?;
            Some((object, status))
        })
    };
}

/// Asks a `clGet...Info` call for one value of fixed size.
macro_rules! query {
    ($type:ty, $name:ident($($argument:expr),*)) => {{
        let mut value = <$type>::default();
        let place = (&raw mut value).cast();
        call!($name($($argument,)* size_of::<$type>(), place, std::ptr::null_mut())).map(|()| value)
    }};
}

/// Defines the owner of one reference to an OpenCL object.
macro_rules! reference {
    ($name:ident, $release:ident) => {
        struct $name(*mut std::ffi::c_void);

        // SAFETY: from OpenCL 1.1 on, any thread may use an object.
        unsafe impl Send for $name {}
        // SAFETY: and at the same time, except to change a kernel, which takes `&mut Kernel`.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                if !$crate::cl::has_fault() {
                    // SAFETY: this is the one release of the reference that `self` owns.
                    // A failure is already on the board.
                    let _ = unsafe { call!($release(self.0)) };
                }
            }
        }
    };
}

/// Defines a table of functions that are looked up at run time, outside cl3.
macro_rules! functions {
    ($table:ident { $(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)* }) => {
        #[allow(non_snake_case)]
        struct $table {
            $($name: unsafe extern "system" fn($($parameter),*) $(-> $result)?,)*
        }

        impl $table {
            /// Gives the name of the first function whose address is null.
            fn load(
                address: impl Fn(&str) -> *const (),
            ) -> std::result::Result<Self, &'static str> {
                Ok(Self { $($name: {
                    type Function = unsafe extern "system" fn($($parameter),*) $(-> $result)?;
                    let found = address(stringify!($name));
                    // SAFETY: the table gives each function the type that its API specifies.
                    unsafe { std::mem::transmute::<*const (), Option<Function>>(found) }
                        .ok_or(stringify!($name))?
                },)* })
            }
        }
    };
}

/// Calls a function of such a table, noted on the board but not checked. Needs `unsafe`.
macro_rules! invoke {
    ($table:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $crate::cl::watch::noted($crate::board::Call::$name, || ($table.$name)($($argument),*))
    };
}

mod bare_loader;
mod callback;
mod context;
mod cuda;
mod device;
mod event;
mod fault;
mod gl;
mod gl_sharing;
mod host;
mod library;
mod listing;
mod mapping;
mod memory;
mod pending;
mod program;
mod queue;
mod scratch_cache;
mod stamp;
mod vulkan;
mod watch;

pub use bare_loader::devices_after_loading;
pub use callback::Callbacks;
pub use context::Context;
pub use cuda::Cuda;
pub use device::{DeviceHandle, Limits};
pub use event::{Event, Gate};
pub use fault::{
    Result, abort, count_only_crashes, has_fault, skip, tolerating, wrong, wrong_after, wrong_data,
};
pub use gl::GlDisplay;
pub use gl_sharing::SharedBuffers;
pub use host::{HostBuffer, HostBytes};
pub use listing::list;
pub use memory::{Access, Memory};
pub use pending::Sink;
pub use program::{Kernel, Program};
pub use queue::{Launch, Queue};
pub use scratch_cache::ScratchCache;
pub use vulkan::Vulkan;
pub use watch::{attach, current_slot, lock_every_call, patiently, slot_or_drivers, use_slot};

use crate::board::Call;

/// Runs `body`, which gives a value and a status, or `None` if the loader lacks the function.
///
/// # Safety
/// `body` must call the driver with arguments that are valid for that call.
#[inline]
unsafe fn checked<T>(call: Call, body: impl FnOnce(&cl3::OpenCl) -> Option<(T, i32)>) -> Result<T> {
    let api = cl3::load_library().as_ref().map_err(|error| abort(format!("no loader: {error}")))?;
    match watch::noted(call, || body(api)) {
        Some((value, 0)) => Ok(value),
        Some((_, code)) => Err(fault::failed_call(call, code)),
        None => Err(abort(format!("the OpenCL loader has no {call}"))),
    }
}

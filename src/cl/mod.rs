//! Checked calls of OpenCL and of the `foreign` APIs, each noted on the board.
//!
//! The calls are cl3's bare ones, since opencl3's object wrappers make hidden calls and panic in
//! `Drop`. Here a failed call is on the board before its caller sees [`Stop`], and dropping an
//! object is a checked release. After a fault nothing is released and no host memory is freed:
//! commands may still be running, and the process is about to end.
#![allow(unsafe_code)]

/// Makes one call that returns a status. Needs `unsafe`: the arguments reach the driver unchecked.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cl::checked($crate::model::Call::$name, |api| Some(((), api.$name($($argument),*)?)))
    };
}

/// Like `call!`, for a call that returns an object and takes a status pointer last.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cl::checked($crate::model::Call::$name, |api| {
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
        $crate::cl::noted($crate::model::Call::$name, || ($table.$name)($($argument),*))
    };
}

mod bare_loader;
mod chain;
mod context;
mod device;
mod event;
mod fault;
pub mod foreign;
mod host;
pub mod library;
mod listing;
mod mapping;
mod memory;
mod program;
mod queue;
mod raw;
pub mod sanitizer;
mod scratch_cache;
mod stamp;
mod watch;

pub use bare_loader::devices_after_loading;
pub use chain::Chain;
pub use context::{Context, properties};
pub use device::{DeviceHandle, Limits, tidy};
pub use event::split as split_stamps;
pub use fault::{
    Result, abort, abort_by_system, count_only_crashes, expect_first_uses, failed_foreign_call,
    go_on, has_fault, lost_callback, skip, status_name, tolerating, wrong, wrong_after, wrong_data,
};
pub use host::{HostBuffer, HostBytes};
pub use listing::list;
pub use memory::{Access, Memory};
pub use program::{Kernel, Program};
pub use queue::{Launch, Queue, QueueKind};
pub use raw::{Errors, invoke};
pub use scratch_cache::ScratchCache;
pub use watch::{
    attach, current_slot, is_warm, lock_every_call, noted, patiently, short_lived_slot,
    slot_or_drivers, use_slot, using_mapping,
};

use crate::model::Call;

/// Runs `body`, which gives a value and a status, or `None` if the loader lacks the function.
///
/// # Safety
/// `body` must call the driver with arguments that are valid for that call.
#[inline]
pub unsafe fn checked<T>(
    call: Call,
    body: impl FnOnce(&cl3::OpenCl) -> Option<(T, i32)>,
) -> Result<T> {
    // SAFETY: the caller's promise.
    match unsafe { unchecked(call, body) }? {
        (value, 0) => Ok(value),
        (_, code) => Err(fault::failed_call(call, code)),
    }
}

/// Leaves the status to the caller.
///
/// # Safety
/// As for [`checked`].
#[inline]
unsafe fn unchecked<T>(
    call: Call,
    body: impl FnOnce(&cl3::OpenCl) -> Option<(T, i32)>,
) -> Result<(T, i32)> {
    let api = cl3::load_library()
        .as_ref()
        .map_err(|error| abort_by_system(format!("no loader: {error}")))?;
    watch::noted(call, || body(api))
        .ok_or_else(|| abort_by_system(format!("the OpenCL loader has no {call}")))
}

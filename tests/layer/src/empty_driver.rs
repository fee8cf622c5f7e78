//! The library as a driver of its own: one platform with no device, which can spoil the exit.

use crate::call::{DEVICE_NOT_FOUND, INVALID_VALUE, SUCCESS, answer_query};
use crate::fault;
use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

/// An object begins with the address of its dispatch table. Only the platform's queries are in it.
static PLATFORM: LazyLock<&[usize; 256]> = LazyLock::new(|| {
    crate::stay_loaded();
    match std::env::var("CLSTRESS_EMPTY_DRIVER").unwrap_or_default().as_str() {
        "" => {}
        "crash-at-exit" => fault::fail_at_exit("crash-at-exit", "empty-driver", fault::segv),
        "hang-at-exit" => fault::fail_at_exit("hang-at-exit", "empty-driver", fault::hang),
        other => fault::die(&format!("CLSTRESS_EMPTY_DRIVER: unknown action `{other}`")),
    }
    let mut table = [0; 256];
    table[1] = platform_info as *const () as usize;
    table[2] = device_ids as *const () as usize;
    Box::leak(Box::new(table))
});

/// How a loader finds a driver's platforms.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *const () {
    // SAFETY: the caller's promise.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"clIcdGetPlatformIDsKHR" => platform_ids as _,
        b"clGetPlatformInfo" => platform_info as _,
        _ => std::ptr::null(),
    }
}

extern "C" fn platform_ids(_room: u32, out: Option<&mut usize>, count: Option<&mut u32>) -> i32 {
    if let Some(out) = out {
        *out = std::ptr::from_ref(LazyLock::force(&PLATFORM)) as usize;
    }
    if let Some(count) = count {
        *count = 1;
    }
    SUCCESS
}

unsafe extern "C" fn platform_info(
    _platform: usize,
    query: u32,
    capacity: usize,
    out: *mut u8,
    size_out: *mut usize,
) -> i32 {
    let text = match query {
        0x0900 => c"FULL_PROFILE",
        0x0901 => c"OpenCL 1.2 empty",
        0x0902 => c"Empty test platform",
        0x0903 => c"clstress",
        0x0904 => c"cl_khr_icd",
        0x0920 => c"EMPTY",
        _ => return INVALID_VALUE,
    };
    // SAFETY: these are the query's own output parameters.
    unsafe { answer_query(text.to_bytes_with_nul(), capacity, out, size_out) }.status
}

extern "C" fn device_ids(_: usize, _: usize, _: u32, _: usize, count: Option<&mut u32>) -> i32 {
    if let Some(count) = count {
        *count = 0;
    }
    DEVICE_NOT_FOUND
}

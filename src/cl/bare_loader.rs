//! The loader without cl3, which never unloads it. A process uses one or the other.

use std::ffi::c_void;
use std::ptr::null_mut;

use cl3::platform::{CL_PLATFORM_NAME, CL_PLATFORM_VERSION};
use opencl3::device::{CL_DEVICE_NAME, CL_DEVICE_TYPE_ALL};
use opencl3::error_codes::{CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR};

use super::device::{handles, tidy};
use super::fault::failed_call;
use super::watch::noted;
use super::{Result, abort_by_system, library, tolerating};
use crate::model::Call;
use crate::model::Platform;

type Handle = *mut c_void;

functions!(Api {
    fn clGetPlatformIDs(u32, *mut Handle, *mut u32) -> i32;
    fn clGetPlatformInfo(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    fn clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    fn clGetDeviceInfo(Handle, u32, usize, *mut u8, *mut usize) -> i32;
});

/// Loads the loader, names the devices of `wanted`, and unloads it. `None` if that platform is gone.
pub fn devices_after_loading(wanted: &Platform) -> Result<Option<Vec<String>>> {
    let loader = library::open(library::loader_name())
        .map_err(|error| abort_by_system(format!("no loader: {error}")))?;
    let api = Api::load(|name| library::address(&loader, name))
        .map_err(|name| abort_by_system(format!("the OpenCL loader has no {name}")))?;
    let names = api.device_names(wanted);
    noted(Call::dlclose, || drop(loader));
    names
}

impl Api {
    fn device_names(&self, wanted: &Platform) -> Result<Option<Vec<String>>> {
        let platforms = handles(|room, ids, count| {
            // SAFETY: `handles` gives room for `room` ids.
            let code = unsafe { invoke!(self, clGetPlatformIDs(room, ids, count)) };
            check(Call::clGetPlatformIDs, code, CL_PLATFORM_NOT_FOUND_KHR)
        })?;
        let mut names = None;
        for platform in platforms.into_iter().filter(|&platform| self.is(platform, wanted)) {
            let devices = handles(|room, ids, count| {
                // SAFETY: the platform came from the loader, and `handles` gives the room.
                let code = unsafe {
                    invoke!(self, clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, ids, count))
                };
                check(Call::clGetDeviceIDs, code, CL_DEVICE_NOT_FOUND)
            })?;
            let names: &mut Vec<_> = names.get_or_insert_default();
            for device in devices {
                // SAFETY: the device is the platform's, and `text` gives room for `room` bytes.
                names.push(text(Call::clGetDeviceInfo, |room, place, size| unsafe {
                    (self.clGetDeviceInfo)(device, CL_DEVICE_NAME, room, place, size)
                })?);
            }
        }
        Ok(names)
    }

    fn is(&self, platform: Handle, wanted: &Platform) -> bool {
        let says = |name, expected: &str| {
            // SAFETY: the platform came from the loader, and `text` gives room for `room` bytes.
            let ask = |room, place, size| unsafe {
                (self.clGetPlatformInfo)(platform, name, room, place, size)
            };
            // Another driver's trouble is not this target's.
            tolerating(|| text(Call::clGetPlatformInfo, ask)).is_ok_and(|text| text == expected)
        };
        says(CL_PLATFORM_NAME, &wanted.name) && says(CL_PLATFORM_VERSION, &wanted.version)
    }
}

/// The code `empty` is an answer too: there are none.
fn check(call: Call, code: i32, empty: i32) -> Result<()> {
    if code == 0 || code == empty { Ok(()) } else { Err(failed_call(call, code)) }
}

/// Asks for a size, then for that much text.
fn text(call: Call, ask: impl Fn(usize, *mut u8, *mut usize) -> i32) -> Result<String> {
    let mut size = 0;
    check(call, noted(call, || ask(0, null_mut(), &raw mut size)), 0)?;
    let mut bytes = vec![0; size];
    check(call, noted(call, || ask(size, bytes.as_mut_ptr(), null_mut())), 0)?;
    Ok(tidy(String::from_utf8_lossy(&bytes).into_owned()))
}

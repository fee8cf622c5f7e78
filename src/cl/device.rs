//! Platforms and devices, and finding a target's device again in a fresh process.

use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use opencl3::device::{
    CL_DEVICE_GLOBAL_MEM_SIZE, CL_DEVICE_MAX_COMPUTE_UNITS, CL_DEVICE_MAX_MEM_ALLOC_SIZE,
    CL_DEVICE_MAX_WORK_GROUP_SIZE, CL_DEVICE_TYPE_ALL, Device,
};
use opencl3::error_codes::ClError;
use opencl3::platform::Platform;
use opencl3::types::{cl_device_id, cl_platform_id};

use super::fault::{Result, abort, abort_by_system, failed_call, wrong};
use super::library;
use super::watch::noted;
use crate::model::Call;
use crate::model::Target;

/// Whether the next device found has its library compared with the target's.
static CONFIRM_LIBRARY: AtomicBool = AtomicBool::new(true);

#[derive(Clone, Copy)]
pub struct DeviceHandle {
    pub platform: Platform,
    pub device: Device,
    /// The platform has `clCreateImage`.
    pub since_1_2: bool,
}

/// What a device and its platform say of their size.
#[derive(Debug, PartialEq, Eq, Clone, Copy)]
pub struct Limits {
    devices: usize,
    compute_units: u32,
    max_work_group: usize,
    memory_bytes: u64,
    max_alloc_bytes: u64,
}

impl DeviceHandle {
    /// Opens the loader so that it leaves the drivers cold. Call it before any thread starts.
    pub fn open_cold_loader() {
        // To sort several platforms, ocl-icd lists their devices first, from one thread.
        // SAFETY: no driver is loaded yet, so no other thread reads the environment.
        unsafe { std::env::set_var("OCL_ICD_PLATFORM_SORT", "none") };
        // The comparison would delay the fastest thread, and so hide a race.
        CONFIRM_LIBRARY.store(false, Relaxed);
        Self::open_loader();
    }

    fn open_loader() {
        // The first call reports a failure.
        let _ = noted(Call::dlopen, cl3::load_library);
    }

    /// Finds the device by name, since the order of platforms differs between loaders.
    pub fn find(target: &Target) -> Result<Self> {
        Self::open_loader();
        let mut platform_seen = false;
        let mut twins_left = target.device.twin;
        for platform in platforms()? {
            // Another driver's trouble is not this target's.
            let text = |get: fn(&Platform) -> opencl3::Result<String>| {
                noted(Call::clGetPlatformInfo, || get(&platform)).map(tidy).unwrap_or_default()
            };
            let version = &target.platform.version;
            if text(Platform::name) != target.platform.name || text(Platform::version) != *version {
                continue;
            }
            platform_seen = true;
            for device in devices(platform)? {
                let name = noted(Call::clGetDeviceInfo, || device.name())
                    .map_err(|ClError(code)| failed_call(Call::clGetDeviceInfo, code))?;
                if tidy(name) != target.device.name {
                    continue;
                }
                if twins_left == 0 {
                    if CONFIRM_LIBRARY.swap(false, Relaxed) {
                        confirm_library(platform, target)?;
                    }
                    let since_1_2 = target.platform.is_since_1_2();
                    return Ok(Self { platform, device, since_1_2 });
                }
                twins_left -= 1;
            }
        }
        Err(if platform_seen {
            wrong(format!("the driver no longer lists {}", target.device.name))
        } else {
            abort(format!("the loader no longer finds {}", target.platform.name))
        })
    }

    /// The platform's handle and the device's, as arguments of [`super::invoke`].
    pub fn words(self) -> (isize, isize) {
        (self.platform.id() as isize, self.device.id() as isize)
    }

    pub fn limits(self) -> Result<Limits> {
        let (devices, id) = (devices(self.platform)?.len(), self.device.id());
        // SAFETY: each query is given the type that the specification lists for it.
        unsafe {
            Ok(Limits {
                devices,
                compute_units: query!(u32, clGetDeviceInfo(id, CL_DEVICE_MAX_COMPUTE_UNITS))?,
                max_work_group: query!(usize, clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_GROUP_SIZE))?,
                memory_bytes: query!(u64, clGetDeviceInfo(id, CL_DEVICE_GLOBAL_MEM_SIZE))?,
                max_alloc_bytes: query!(u64, clGetDeviceInfo(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE))?,
            })
        }
    }
}

/// Two builds of a driver can have the same names and version.
fn confirm_library(platform: Platform, target: &Target) -> Result<()> {
    // Only a platform with `cl_khr_icd` is listed with a library.
    let Some(listed) = &target.platform.library else { return Ok(()) };
    match library::of_platform(platform.id()) {
        Some(mapped) if (mapped.bytes, &mapped.modified) != (listed.bytes, &listed.modified) => {
            Err(abort_by_system(format!(
                "the worker loaded {}, which is not the library that the run began with; start a new run",
                mapped.path
            )))
        }
        _ => Ok(()),
    }
}

fn platforms() -> Result<Vec<Platform>> {
    let ids: Vec<cl_platform_id> = handles(|room, ids, count| {
        // SAFETY: `handles` gives room for `room` ids.
        unsafe { call!(clGetPlatformIDs(room, ids, count)) }
    })?;
    Ok(ids.into_iter().map(Platform::new).collect())
}

fn devices(platform: Platform) -> Result<Vec<Device>> {
    let ids: Vec<cl_device_id> = handles(|room, ids, count| {
        // SAFETY: the platform came from the loader, and `handles` gives room for `room` ids.
        unsafe { call!(clGetDeviceIDs(platform.id(), CL_DEVICE_TYPE_ALL, room, ids, count)) }
    })?;
    Ok(ids.into_iter().map(Device::new).collect())
}

/// Asks for a count, then for that many handles.
pub(super) fn handles<T>(
    get: impl Fn(u32, *mut *mut T, *mut u32) -> Result<()>,
) -> Result<Vec<*mut T>> {
    let mut count = 0;
    get(0, null_mut(), &raw mut count)?;
    let mut handles = vec![null_mut(); count as usize];
    if count > 0 {
        get(count, handles.as_mut_ptr(), null_mut())?;
    }
    handles.retain(|handle| !handle.is_null());
    Ok(handles)
}

/// Drivers pad their names with spaces and NULs.
pub fn tidy(text: String) -> String {
    text.split('\0').next().unwrap_or_default().trim().to_owned()
}

//! Finds the files behind the loader and each driver.

use opencl3::types::cl_platform_id;

use crate::model::Library;

/// The driver that serves `platform`, which must have `cl_khr_icd`.
pub(super) fn of_platform(platform: cl_platform_id) -> Option<Library> {
    /// The place of `clGetDeviceIDs` in an ICD's dispatch table.
    const GET_DEVICE_IDS: usize = 2;
    // SAFETY: `cl_khr_icd` makes every object begin with a pointer to that table.
    let function = unsafe { platform.cast::<*const *const ()>().read().add(GET_DEVICE_IDS).read() };
    containing(function)
}

/// The loader, which cl3 has already opened.
pub(super) fn of_loader() -> Option<Library> {
    // SAFETY: the library is loaded, so opening it again runs none of its code.
    let loader = unsafe { libloading::Library::new(loader_name()) }.ok()?;
    // SAFETY: only the symbol's address is used.
    let function = unsafe { loader.get::<*const ()>("clGetPlatformIDs") }.ok()?;
    containing(*function)
}

/// The name under which cl3 opens the loader.
pub(super) fn loader_name() -> std::ffi::OsString {
    std::env::var_os("OPENCL_DYLIB_PATH").unwrap_or_else(|| {
        match std::env::consts::OS {
            "windows" => "OpenCL.dll",
            "macos" => "/System/Library/Frameworks/OpenCL.framework/OpenCL",
            _ => "libOpenCL.so.1",
        }
        .into()
    })
}

fn containing(address: *const ()) -> Option<Library> {
    let path = std::fs::canonicalize(module_path(address)?).ok()?;
    let file = path.metadata().ok()?;
    let modified = file.modified().ok()?.max(std::time::UNIX_EPOCH);
    Some(Library {
        path: path.to_string_lossy().into_owned(),
        bytes: file.len(),
        modified: humantime::format_rfc3339_seconds(modified).to_string(),
    })
}

#[cfg(unix)]
fn module_path(address: *const ()) -> Option<String> {
    // SAFETY: `dladdr` takes any address. When it succeeds it has filled `info`, whose name is
    // null or a C string that lives while the library is loaded.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address.cast(), &raw mut info) != 0 && !info.dli_fname.is_null())
            .then(|| std::ffi::CStr::from_ptr(info.dli_fname).to_string_lossy().into_owned())
    }
}

//! Opens shared libraries, and finds the files behind the loader and each driver.

use opencl3::types::cl_platform_id;

use super::skip;
use super::watch::noted;
use crate::model::Call;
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
    containing(address(&open(loader_name()).ok()?, "clGetPlatformIDs"))
}

/// The name under which cl3 opens the loader.
pub(super) fn loader_name() -> std::ffi::OsString {
    let chosen = std::env::var("OPENCL_DYLIB_PATH").unwrap_or_default();
    let found = chosen.split(';').find(|path| std::path::Path::new(path).is_file());
    found.map(Into::into).unwrap_or_else(|| {
        match std::env::consts::OS {
            "windows" => "OpenCL.dll",
            "macos" => "/System/Library/Frameworks/OpenCL.framework/OpenCL",
            _ => "libOpenCL.so.1",
        }
        .into()
    })
}

/// Opens a library of the system's that the build does not link.
pub(super) fn open(
    name: impl AsRef<std::ffi::OsStr>,
) -> Result<libloading::Library, libloading::Error> {
    // SAFETY: running a graphics or compute library's initialisers is what a worker is for.
    noted(Call::dlopen, || unsafe { libloading::Library::new(name.as_ref()) })
}

/// Opens the library of another API and never closes it, or skips the trial.
pub fn open_for_good(unix: &str, windows: &str) -> super::Result<&'static libloading::Library> {
    let name = if cfg!(windows) { windows } else { unix };
    let library = open(name).map_err(|_| skip(format!("{name} could not be loaded")))?;
    Ok(Box::leak(Box::new(library)))
}

/// Null if the library has no such function.
pub fn address(library: &libloading::Library, name: &str) -> *const () {
    // SAFETY: the symbol is read as an address only.
    unsafe { library.get::<*const ()>(name) }.map_or(std::ptr::null(), |symbol| *symbol)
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

#[cfg(windows)]
fn module_path(address: *const ()) -> Option<String> {
    use windows_sys::Win32::System::LibraryLoader::{
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
        GetModuleFileNameW, GetModuleHandleExW,
    };
    let flags =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    let (mut module, mut path) = (std::ptr::null_mut(), [0; 1024]);
    // SAFETY: with these flags the first call takes any address, and `path` goes with its length.
    let length = unsafe {
        (GetModuleHandleExW(flags, address.cast(), &raw mut module) != 0)
            .then(|| GetModuleFileNameW(module, path.as_mut_ptr(), path.len() as u32))
    }?;
    Some(String::from_utf16_lossy(&path[..length as usize]))
}

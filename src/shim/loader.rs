//! The real loader, which is opened at the application's first call.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::board::application::{FUNCTIONS, LOADER_VARIABLE};
use crate::table::Function;
use crate::{attach, sys};

pub fn path() -> Option<&'static CStr> {
    static PATH: OnceLock<Option<CString>> = OnceLock::new();
    PATH.get_or_init(|| CString::new(std::env::var_os(LOADER_VARIABLE)?.into_vec()).ok()).as_deref()
}

/// 0 if the loader lacks the function.
#[inline(always)]
pub fn address(function: Function) -> usize {
    static FOUND: [AtomicUsize; FUNCTIONS] = [const { AtomicUsize::new(0) }; _];
    let found = &FOUND[function.index()];
    if found.load(Acquire) == 0 {
        found.store(find(function).unwrap_or(0), Release);
    }
    found.load(Acquire)
}

#[cold]
fn find(function: Function) -> Option<usize> {
    let name = CString::new(function.signature().name).ok()?;
    // SAFETY: the library is open, and the name ends in NUL.
    Some(unsafe { sys::dlsym(library()?, name.as_ptr()) } as usize)
}

/// Threads may open it at once. A lock of ours could deadlock with the dynamic linker's.
fn library() -> Option<*mut c_void> {
    static LIBRARY: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    if LIBRARY.load(Acquire).is_null() {
        // SAFETY: this is the library that the application would have loaded without the shim.
        let library = unsafe { sys::dlopen(path()?.as_ptr(), sys::RTLD_LAZY) };
        if library.is_null() {
            // SAFETY: after a failure, `dlerror` gives a C string.
            let error = unsafe { CStr::from_ptr(sys::dlerror()) };
            attach::board()?.loader_error.store(error.to_bytes());
            return None;
        }
        LIBRARY.store(library, Release);
    }
    Some(LIBRARY.load(Acquire))
}

//! What a worker does for a sanitizer in its process. Without one, all of this does nothing.
//!
//! ThreadSanitizer cannot see Rust's atomics and futexes. Wherever one of our threads hands an object
//! to another, it must be told so, or it would report a race in the driver that cannot happen.

use std::ffi::{CStr, c_void};
use std::sync::LazyLock;

use crate::model::RUNTIME_VARIABLE;

type OnAddress = unsafe extern "C" fn(*const c_void);

struct Annotations {
    release: OnAddress,
    acquire: OnAddress,
}

static ANNOTATIONS: LazyLock<Option<Annotations>> = LazyLock::new(|| {
    // SAFETY: these are the functions' types in the sanitizers' headers.
    unsafe {
        Some(Annotations {
            release: function(c"__tsan_release")?,
            acquire: function(c"__tsan_acquire")?,
        })
    }
});

/// # Safety
/// `T` must be the function's type.
#[cfg(unix)]
unsafe fn function<T: Copy>(name: &CStr) -> Option<T> {
    // SAFETY: the caller's promise. What the process started with is never unloaded.
    unsafe { libloading::os::unix::Library::this().get::<T>(name).ok().map(|symbol| *symbol) }
}

/// # Safety
/// It is as safe as its counterpart.
#[cfg(not(unix))]
unsafe fn function<T: Copy>(_: &CStr) -> Option<T> {
    None
}

/// Keeps the runtime out of the programs that the driver starts, such as a linker.
/// For the main thread, before there is another.
pub fn prepare() {
    LazyLock::force(&ANNOTATIONS);
    let variable = |name| std::env::var(name).ok();
    if let Some((runtime, preloads)) = variable(RUNTIME_VARIABLE).zip(variable("LD_PRELOAD")) {
        let others = Vec::from_iter(preloads.split(':').filter(|library| *library != runtime));
        // SAFETY: no other thread reads the environment yet.
        unsafe { std::env::set_var("LD_PRELOAD", others.join(":")) };
    }
}

#[cfg(target_os = "linux")]
pub fn is_present() -> bool {
    std::env::var_os(RUNTIME_VARIABLE).is_some()
}

/// What this thread has done so far comes before what follows a later [`acquire`] of `place`.
#[inline]
pub fn release<T>(place: &T) {
    if let Some(annotations) = &*ANNOTATIONS {
        // SAFETY: the sanitizer uses the address only as a key.
        unsafe { (annotations.release)(std::ptr::from_ref(place).cast()) }
    }
}

#[inline]
pub fn acquire<T>(place: &T) {
    if let Some(annotations) = &*ANNOTATIONS {
        // SAFETY: as in `release`.
        unsafe { (annotations.acquire)(std::ptr::from_ref(place).cast()) }
    }
}

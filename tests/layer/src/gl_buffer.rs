//! The contents of a GL buffer in the calling thread's current EGL context.

use std::ffi::{CStr, c_char, c_void};
use std::mem::{transmute, transmute_copy};
use std::sync::LazyLock;

/// `GL_COPY_READ_BUFFER`, which is also the name for asking what is bound there.
const TARGET: u32 = 0x8F36;
const BUFFER_SIZE: u32 = 0x8764;
const MAP_READ_WRITE: u32 = 3;

struct Gl {
    current_context: unsafe extern "C" fn() -> usize,
    is_buffer: unsafe extern "C" fn(u32) -> u8,
    get_integer: unsafe extern "C" fn(u32, *mut i32),
    bind: unsafe extern "C" fn(u32, u32),
    get_parameter: unsafe extern "C" fn(u32, u32, *mut i32),
    map: unsafe extern "C" fn(u32, isize, isize, u32) -> *mut u8,
    unmap: unsafe extern "C" fn(u32) -> u8,
}

static GL: LazyLock<Option<Gl>> = LazyLock::new(load);

fn load() -> Option<Gl> {
    type Lookup = unsafe extern "C" fn(*const c_char) -> *mut c_void;
    /// # Safety
    /// `F` is the type of the named function.
    unsafe fn function<F>(lookup: Lookup, name: &CStr) -> Option<F> {
        // SAFETY: the caller's promise.
        unsafe { Some(lookup(name.as_ptr())).filter(|f| !f.is_null()).map(|f| transmute_copy(&f)) }
    }
    // SAFETY: each function is given the type that EGL or GL specifies for it.
    unsafe {
        let egl = libc::dlopen(c"libEGL.so.1".as_ptr(), libc::RTLD_NOW);
        let lookup = libc::dlsym(egl, c"eglGetProcAddress".as_ptr());
        let lookup = transmute::<*mut c_void, Option<Lookup>>(lookup)?;
        Some(Gl {
            current_context: function(lookup, c"eglGetCurrentContext")?,
            is_buffer: function(lookup, c"glIsBuffer")?,
            get_integer: function(lookup, c"glGetIntegerv")?,
            bind: function(lookup, c"glBindBuffer")?,
            get_parameter: function(lookup, c"glGetBufferParameteriv")?,
            map: function(lookup, c"glMapBufferRange")?,
            unmap: function(lookup, c"glUnmapBuffer")?,
        })
    }
}

/// Maps the buffer for `work`. Gives nothing if this thread has no such buffer, or an empty one.
pub fn with_contents<T>(name: u32, work: impl FnOnce(&mut [u8]) -> T) -> Option<T> {
    let gl = GL.as_ref()?;
    let (mut bound_before, mut size) = (0, 0);
    // SAFETY: GL is called only with a current context, and the slice ends before the unmapping.
    unsafe {
        if (gl.current_context)() == 0 || (gl.is_buffer)(name) == 0 {
            return None;
        }
        (gl.get_integer)(TARGET, &mut bound_before);
        (gl.bind)(TARGET, name);
        (gl.get_parameter)(TARGET, BUFFER_SIZE, &mut size);
        let data = (gl.map)(TARGET, 0, size as isize, MAP_READ_WRITE);
        let result = (!data.is_null()).then(|| {
            let result = work(std::slice::from_raw_parts_mut(data, size as usize));
            (gl.unmap)(TARGET);
            result
        });
        (gl.bind)(TARGET, bound_before as u32);
        result
    }
}

//! Headless OpenGL through EGL, loaded at run time.

use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};

use opencl3::types::cl_context_properties;

use crate::cl::{Result, abort, has_fault, library, skip};

type Handle = *mut c_void;

const EGL_NONE: i32 = 0x3038;
const EGL_SURFACE_TYPE: i32 = 0x3033;
const EGL_RENDERABLE_TYPE: i32 = 0x3040;
const EGL_OPENGL_BIT: i32 = 8;
const EGL_OPENGL_API: u32 = 0x30A2;
const EGL_PLATFORM_DEVICE: u32 = 0x313F;
const GL_ARRAY_BUFFER: u32 = 0x8892;
const GL_DYNAMIC_COPY: u32 = 0x88EA;
const CL_GL_CONTEXT: cl_context_properties = 0x2008;
const CL_EGL_DISPLAY: cl_context_properties = 0x2009;

functions!(Lookup {
    fn eglGetProcAddress(*const c_char) -> *const ();
});

functions!(Api {
    fn eglQueryDevicesEXT(i32, *mut Handle, *mut i32) -> u32;
    fn eglGetPlatformDisplayEXT(u32, Handle, *const i32) -> Handle;
    fn eglInitialize(Handle, *mut i32, *mut i32) -> u32;
    fn eglChooseConfig(Handle, *const i32, *mut Handle, i32, *mut i32) -> u32;
    fn eglBindAPI(u32) -> u32;
    fn eglCreateContext(Handle, Handle, Handle, *const i32) -> Handle;
    fn eglMakeCurrent(Handle, Handle, Handle, Handle) -> u32;
    fn eglDestroyContext(Handle, Handle) -> u32;
    fn eglReleaseThread() -> u32;
    fn glGenBuffers(i32, *mut u32);
    fn glDeleteBuffers(i32, *const u32);
    fn glBindBuffer(u32, u32);
    fn glBufferData(u32, usize, *const u32, u32);
    fn glBufferSubData(u32, isize, usize, *const u32);
    fn glGetBufferSubData(u32, isize, usize, *mut u32);
    fn glFinish();
    fn glGetError() -> u32;
});

/// One of EGL's devices. It needs no window system, and stays initialised until the process ends.
pub struct GlDisplay {
    api: &'static Api,
    display: Handle,
    config: Handle,
}

// SAFETY: EGL's displays and configs belong to the process, not to a thread.
unsafe impl Sync for GlDisplay {}

impl GlDisplay {
    /// The displays that offer desktop OpenGL, each initialised only when it is reached.
    pub(super) fn all() -> Result<impl Iterator<Item = Self>> {
        let egl = library::open_for_good("libEGL.so.1", "libEGL.dll")?;
        let lacking = |name| skip(format!("EGL has no {name}"));
        let lookup = Lookup::load(|name| library::address(egl, name)).map_err(lacking)?;
        let address = |name: &str| {
            let name = CString::new(name).expect("a function's name holds no NUL");
            // SAFETY: the name ends in NUL.
            unsafe { (lookup.eglGetProcAddress)(name.as_ptr()) }
        };
        let api: &Api = Box::leak(Box::new(Api::load(address).map_err(lacking)?));
        let (mut devices, mut count) = ([null_mut(); 32], 0);
        // SAFETY: the array has the room that is stated. After a failure the count is still 0.
        unsafe { invoke!(api, eglQueryDevicesEXT(32, devices.as_mut_ptr(), &raw mut count)) };
        Ok(devices.into_iter().take(count as usize).filter_map(move |device| Self::on(api, device)))
    }

    fn on(api: &'static Api, device: Handle) -> Option<Self> {
        let wanted = [EGL_SURFACE_TYPE, 0, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_NONE];
        let (mut config, mut count) = (null_mut(), 0);
        // SAFETY: the device is EGL's, the list is terminated, and there is room for one config.
        // EGL answers a null or uninitialised display with a failure.
        unsafe {
            let display =
                invoke!(api, eglGetPlatformDisplayEXT(EGL_PLATFORM_DEVICE, device, null()));
            invoke!(api, eglInitialize(display, null_mut(), null_mut()));
            invoke!(
                api,
                eglChooseConfig(display, wanted.as_ptr(), &raw mut config, 1, &raw mut count)
            );
            (count > 0).then_some(Self { api, display, config })
        }
    }
}

/// A context without a surface, current on the thread that made it. A thread has one at a time.
pub(super) struct GlContext<'a> {
    on: &'a GlDisplay,
    context: Handle,
    pub buffers: Vec<u32>,
}

impl<'a> GlContext<'a> {
    pub fn new(on: &'a GlDisplay) -> Option<Self> {
        let GlDisplay { api, display, config } = *on;
        // SAFETY: the display is initialised, and the config is one of its own.
        unsafe {
            invoke!(api, eglBindAPI(EGL_OPENGL_API));
            let context = invoke!(api, eglCreateContext(display, config, null_mut(), null()));
            let made = (!context.is_null()).then(|| Self { on, context, buffers: Vec::new() })?;
            (invoke!(api, eglMakeCurrent(display, null_mut(), null_mut(), context)) != 0)
                .then_some(made)
        }
    }

    /// What names this context to OpenCL.
    pub fn properties(&self) -> [cl_context_properties; 4] {
        [CL_GL_CONTEXT, self.context as _, CL_EGL_DISPLAY, self.on.display as _]
    }

    pub fn add_buffers(&mut self, count: usize, contents: &[u32]) -> Result<()> {
        let (api, bytes) = (self.on.api, size_of_val(contents));
        for _ in 0..count {
            let mut name = 0;
            // SAFETY: the context is current, and GL copies the contents before it returns.
            unsafe {
                invoke!(api, glGenBuffers(1, &raw mut name));
                invoke!(api, glBindBuffer(GL_ARRAY_BUFFER, name));
                invoke!(
                    api,
                    glBufferData(GL_ARRAY_BUFFER, bytes, contents.as_ptr(), GL_DYNAMIC_COPY)
                );
            }
            self.buffers.push(name);
        }
        self.finish()
    }

    pub fn write(&self, buffer: usize, from: &[u32]) -> Result<()> {
        // SAFETY: the context is current, and GL copies the words before it returns.
        unsafe {
            invoke!(self.on.api, glBindBuffer(GL_ARRAY_BUFFER, self.buffers[buffer]));
            invoke!(
                self.on.api,
                glBufferSubData(GL_ARRAY_BUFFER, 0, size_of_val(from), from.as_ptr())
            );
        }
        self.finish()
    }

    pub fn read(&self, buffer: usize, to: &mut [u32]) -> Result<()> {
        // SAFETY: the context is current, and GL fills no more than `to` before it returns.
        unsafe {
            invoke!(self.on.api, glBindBuffer(GL_ARRAY_BUFFER, self.buffers[buffer]));
            invoke!(
                self.on.api,
                glGetBufferSubData(GL_ARRAY_BUFFER, 0, size_of_val(to), to.as_mut_ptr())
            );
        }
        self.finish()
    }

    /// OpenCL may acquire a buffer only when GL is done with it. GL's errors are not OpenCL's fault.
    fn finish(&self) -> Result<()> {
        // SAFETY: the context is current.
        let error = unsafe {
            invoke!(self.on.api, glFinish());
            invoke!(self.on.api, glGetError())
        };
        if error == 0 { Ok(()) } else { Err(abort(format!("OpenGL reported error {error:#06x}"))) }
    }
}

impl Drop for GlContext<'_> {
    fn drop(&mut self) {
        if has_fault() {
            return;
        }
        let GlDisplay { api, display, .. } = *self.on;
        // SAFETY: a context that has buffers is current, and this is its one destruction.
        unsafe {
            if !self.buffers.is_empty() {
                invoke!(api, glDeleteBuffers(self.buffers.len() as i32, self.buffers.as_ptr()));
            }
            invoke!(api, eglReleaseThread());
            invoke!(api, eglDestroyContext(display, self.context));
        }
    }
}

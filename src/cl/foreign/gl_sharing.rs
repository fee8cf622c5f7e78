//! `cl_khr_gl_sharing`: buffers that OpenGL owns and OpenCL borrows.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl3::memory::CL_MEM_READ_WRITE;
use opencl3::types::{cl_context_properties, cl_device_id, cl_mem};

use super::gl::{GlContext, GlDisplay};
use crate::cl::{Context, DeviceHandle, Memory, Queue, Result, abort, properties, skip};

const CL_DEVICES_FOR_GL_CONTEXT: u32 = 0x2007;

functions!(Extension {
    fn clGetGLContextInfoKHR(*const cl_context_properties, u32, usize, *mut c_void, *mut usize) -> i32;
});

impl GlDisplay {
    /// The first display whose contexts the driver says `device` can share with.
    pub fn sharing_with(device: DeviceHandle) -> Result<Self> {
        Self::all()?
            .find(|display| GlContext::new(display).is_some_and(|gl| can_share(device, &gl)))
            .ok_or_else(|| {
                skip("the device shares with no headless OpenGL context that EGL offers")
            })
    }
}

/// An error is a no: a driver need not support EGL.
fn can_share(device: DeviceHandle, gl: &GlContext) -> bool {
    let Ok(loader) = cl3::load_library() else { return false };
    let properties = properties(device, &gl.properties());
    let mut devices: [cl_device_id; 64] = [null_mut(); 64];
    let (list, name) = (properties.as_ptr(), CL_DEVICES_FOR_GL_CONTEXT);
    let (room, place) = (size_of_val(&devices), devices.as_mut_ptr().cast());
    // Not every loader exports the function, but before OpenCL 1.2 that is the only way to it here.
    let code = if device.since_1_2 {
        let function = c"clGetGLContextInfoKHR".as_ptr();
        let address =
            loader.clGetExtensionFunctionAddressForPlatform(device.platform.id(), function);
        let extension = Extension::load(|_| address.unwrap_or_default().cast_const().cast()).ok();
        // SAFETY: the properties end in 0, and the array has the room that is stated.
        extension.map(|found| unsafe {
            invoke!(found, clGetGLContextInfoKHR(list, name, room, place, null_mut()))
        })
    } else {
        let ask = || loader.clGetGLContextInfoKHR(list, name, room, place, null_mut());
        crate::cl::noted(crate::model::Call::clGetGLContextInfoKHR, ask)
    };
    code == Some(0) && devices.contains(&device.device.id())
}

/// One thread's GL context and buffers, with their OpenCL side. Fields are released in this order.
pub struct SharedBuffers<'a> {
    pub buffers: Vec<Memory>,
    handles: Vec<cl_mem>,
    pub context: Context,
    gl: GlContext<'a>,
}

impl<'a> SharedBuffers<'a> {
    pub fn new(
        display: &'a GlDisplay,
        device: DeviceHandle,
        count: usize,
        words: usize,
    ) -> Result<Self> {
        let mut gl = GlContext::new(display).ok_or_else(|| abort("EGL refused another context"))?;
        gl.add_buffers(count, &vec![0; words])?;
        let context = Context::with_properties(device, &gl.properties())?;
        let share = |&name: &u32| {
            // SAFETY: the buffer has storage, in the GL context that `context` was made from.
            let raw =
                unsafe { create!(clCreateFromGLBuffer(context.raw(), CL_MEM_READ_WRITE, name)) }?;
            Ok(Memory::own_buffer(raw, words * 4))
        };
        let buffers: Vec<_> = gl.buffers.iter().map(share).collect::<Result<_>>()?;
        Ok(Self { handles: buffers.iter().map(Memory::raw).collect(), buffers, context, gl })
    }

    /// Only while OpenGL has the buffers.
    pub fn write_through_gl(&self, buffer: usize, from: &[u32]) -> Result<()> {
        self.gl.write(buffer, from)
    }

    /// Only while OpenGL has the buffers.
    pub fn read_through_gl(&self, buffer: usize, to: &mut [u32]) -> Result<()> {
        self.gl.read(buffer, to)
    }

    /// Takes all the buffers from OpenGL, `per_call` at a time, and waits.
    pub fn acquire(&self, queue: &Queue, per_call: usize) -> Result<()> {
        for some in self.handles.chunks(per_call) {
            let (count, list) = (some.len() as u32, some.as_ptr());
            // SAFETY: the list holds that many shared buffers, and GL has finished with them.
            unsafe {
                call!(clEnqueueAcquireGLObjects(queue.raw(), count, list, 0, null(), null_mut()))
            }?;
        }
        queue.finish()
    }

    /// Gives them all back in the same way.
    pub fn release(&self, queue: &Queue, per_call: usize) -> Result<()> {
        for some in self.handles.chunks(per_call) {
            let (count, list) = (some.len() as u32, some.as_ptr());
            // SAFETY: the list holds that many acquired buffers.
            unsafe {
                call!(clEnqueueReleaseGLObjects(queue.raw(), count, list, 0, null(), null_mut()))
            }?;
        }
        queue.finish()
    }
}

//! A context on one device.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex, Weak};

use opencl3::context::context::CL_CONTEXT_PLATFORM;
use opencl3::types::{cl_context, cl_context_properties};

use super::{DeviceHandle, Result};

reference!(ContextRef, clReleaseContext);

pub struct Context {
    reference: Arc<ContextRef>,
    pub(super) device: DeviceHandle,
}

impl Context {
    pub fn new(device: DeviceHandle) -> Result<Self> {
        Self::with_properties(device, &[])
    }

    /// The one on this device that a job's groups share. The last of them releases it.
    pub fn common(device: DeviceHandle) -> Result<Self> {
        static MADE: Mutex<Vec<(isize, Weak<ContextRef>)>> = Mutex::new(Vec::new());
        let (mut made, (_, id)) = (MADE.lock().expect("a panic ends the process"), device.words());
        let mut on_device = made.iter().filter(|(owner, _)| *owner == id);
        if let Some(reference) = on_device.find_map(|(_, reference)| reference.upgrade()) {
            return Ok(Self { reference, device });
        }
        let context = Self::new(device)?;
        made.push((id, Arc::downgrade(&context.reference)));
        Ok(context)
    }

    /// `more` holds pairs of a name and a value, and whatever they name must outlive the context.
    pub fn with_properties(device: DeviceHandle, more: &[cl_context_properties]) -> Result<Self> {
        let properties = properties(device, more);
        let id = device.device.id();
        // SAFETY: the list of properties ends in 0, and the device is one of that platform's.
        let raw = unsafe {
            create!(clCreateContext(properties.as_ptr(), 1, &raw const id, None, null_mut()))
        }?;
        Ok(Self { reference: Arc::new(ContextRef(raw)), device })
    }

    pub fn raw(&self) -> cl_context {
        self.reference.0
    }
}

/// Without the platform, the specification leaves its choice to the implementation.
pub fn properties(
    device: DeviceHandle,
    more: &[cl_context_properties],
) -> Vec<cl_context_properties> {
    [&[CL_CONTEXT_PLATFORM, device.platform.id() as cl_context_properties], more, &[0]].concat()
}

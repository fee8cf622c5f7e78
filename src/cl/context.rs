//! A context on one device.

use std::ptr::null_mut;

use opencl3::context::context::CL_CONTEXT_PLATFORM;
use opencl3::types::{cl_context, cl_context_properties};

use super::{DeviceHandle, Result};

reference!(ContextRef, clReleaseContext);

pub struct Context {
    reference: ContextRef,
    pub(super) device: DeviceHandle,
}

impl Context {
    pub fn new(device: DeviceHandle) -> Result<Self> {
        Self::with_properties(device, &[])
    }

    /// `more` holds pairs of a name and a value, and whatever they name must outlive the context.
    pub fn with_properties(device: DeviceHandle, more: &[cl_context_properties]) -> Result<Self> {
        let properties = properties(device, more);
        let id = device.device.id();
        // SAFETY: the list of properties ends in 0, and the device is one of that platform's.
        let raw = unsafe {
            create!(clCreateContext(properties.as_ptr(), 1, &raw const id, None, null_mut()))
        }?;
        Ok(Self { reference: ContextRef(raw), device })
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

//! Buffers and images on the device.

use std::ptr::null_mut;

use opencl3::memory::{
    CL_FLOAT, CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR, CL_MEM_OBJECT_IMAGE2D, CL_MEM_READ_ONLY,
    CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY, CL_RGBA,
};
use opencl3::types::{cl_image_desc, cl_image_format, cl_mem, cl_mem_flags};

use super::{Context, Result};

const PIXEL_BYTES: usize = 16;

reference!(MemoryRef, clReleaseMemObject);

/// What kernels may do with an object. The host may always read and write it.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Access {
    Read = CL_MEM_READ_ONLY,
    Write = CL_MEM_WRITE_ONLY,
    ReadWrite = CL_MEM_READ_WRITE,
}

pub struct Memory {
    reference: MemoryRef,
    pub(super) bytes: usize,
    /// Width, height and depth in pixels, for an image.
    pub(super) region: Option<[usize; 3]>,
    /// Its writes and reads map it and copy.
    pub(super) by_mapping: bool,
}

impl Memory {
    /// Takes over the reference that a creating call gave.
    pub fn own_buffer(raw: cl_mem, bytes: usize) -> Self {
        Self { reference: MemoryRef(raw), bytes, region: None, by_mapping: false }
    }

    pub fn buffer(context: &Context, access: Access, bytes: usize) -> Result<Self> {
        Self::buffer_with_flags(context, access as cl_mem_flags, bytes)
    }

    /// A buffer that is written and read through a mapping, which may be of `pinned` memory.
    pub fn buffer_to_map(
        context: &Context,
        access: Access,
        bytes: usize,
        pinned: bool,
    ) -> Result<Self> {
        let flags = access as cl_mem_flags | if pinned { CL_MEM_ALLOC_HOST_PTR } else { 0 };
        Ok(Self { by_mapping: true, ..Self::buffer_with_flags(context, flags, bytes)? })
    }

    /// `flags` must not ask for a host pointer.
    pub(super) fn buffer_with_flags(
        context: &Context,
        flags: cl_mem_flags,
        bytes: usize,
    ) -> Result<Self> {
        // SAFETY: the context is alive, and no host memory is involved.
        let raw = unsafe { create!(clCreateBuffer(context.raw(), flags, bytes, null_mut())) }?;
        Ok(Self::own_buffer(raw, bytes))
    }

    pub fn buffer_holding(context: &Context, access: Access, words: &[u32]) -> Result<Self> {
        let (flags, bytes) = (access as cl_mem_flags | CL_MEM_COPY_HOST_PTR, size_of_val(words));
        let source = words.as_ptr().cast_mut().cast();
        // SAFETY: the driver only reads `words`, and is done with them when the call returns.
        let raw = unsafe { create!(clCreateBuffer(context.raw(), flags, bytes, source)) }?;
        Ok(Self::own_buffer(raw, bytes))
    }

    /// A 2D `CL_RGBA`/`CL_FLOAT` image, a format that every device with images must have.
    pub fn image(context: &Context, access: Access, width: usize, height: usize) -> Result<Self> {
        let (parent, flags) = (context.raw(), access as cl_mem_flags);
        let mut format =
            cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_FLOAT };
        // SAFETY: zero is the neutral value of every field of an image description. The format
        // and the description outlive the call, and no host memory is involved.
        let raw = unsafe {
            let shape = cl_image_desc {
                image_type: CL_MEM_OBJECT_IMAGE2D,
                image_width: width,
                image_height: height,
                ..std::mem::zeroed()
            };
            let format = &raw mut format;
            if context.device.since_1_2 {
                create!(clCreateImage(parent, flags, format, &raw const shape, null_mut()))
            } else {
                create!(clCreateImage2D(parent, flags, format, width, height, 0, null_mut()))
            }
        }?;
        let bytes = width * height * PIXEL_BYTES;
        Ok(Self { region: Some([width, height, 1]), ..Self::own_buffer(raw, bytes) })
    }

    /// The size in 32-bit words.
    pub fn words(&self) -> usize {
        self.bytes / 4
    }

    pub fn raw(&self) -> cl_mem {
        self.reference.0
    }
}

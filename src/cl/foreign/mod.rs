//! The APIs that share a process with OpenCL: EGL, CUDA and Vulkan, each loaded at run time.
#![allow(unsafe_code)]

mod cuda;
mod gl;
mod gl_sharing;
mod vulkan;

pub use cuda::Cuda;
pub use gl::GlDisplay;
pub use gl_sharing::SharedBuffers;
pub use vulkan::Vulkan;

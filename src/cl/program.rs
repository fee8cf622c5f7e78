//! Programs and their kernels.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::Once;

use opencl3::kernel::CL_KERNEL_WORK_GROUP_SIZE;
use opencl3::program::{CL_PROGRAM_BUILD_LOG, get_program_build_info};
use opencl3::types::{cl_device_id, cl_kernel, cl_mem, cl_program};

use super::watch::{board, noted, patiently};
use super::{Context, DeviceHandle, Memory, Result};
use crate::model::Call;

reference!(ProgramRef, clReleaseProgram);
reference!(KernelRef, clReleaseKernel);

pub struct Program {
    reference: ProgramRef,
    device: DeviceHandle,
}

impl Program {
    pub fn build(context: &Context, source: &str, options: &str) -> Result<Self> {
        let options = CString::new(options).expect("build options hold no NUL");
        let (text, length) = (source.as_ptr().cast(), source.len());
        // SAFETY: one string is passed with its length, and the driver copies it.
        let raw = unsafe {
            create!(clCreateProgramWithSource(context.raw(), 1, &raw const text, &raw const length))
        }?;
        let program = Self { reference: ProgramRef(raw), device: context.device };
        let id = context.device.device.id();
        // SAFETY: the device is the context's, and without a callback the call blocks.
        let built = patiently(|| unsafe {
            call!(clBuildProgram(raw, 1, &raw const id, options.as_ptr(), None, null_mut()))
        });
        if built.is_err() {
            keep_log(raw, id);
        }
        built.map(|()| program)
    }

    pub fn kernel(&self, name: &CStr) -> Result<Kernel> {
        // SAFETY: the program is built, and the name ends in NUL.
        let raw = unsafe { create!(clCreateKernel(self.reference.0, name.as_ptr())) }?;
        Ok(Kernel { reference: KernelRef(raw), device: self.device })
    }
}

/// Leaves the log of a failed build on the board, and prints all of it for the trial's log.
pub(super) fn keep_log(program: cl_program, device: cl_device_id) {
    /// So many fit their place on the board even if each is escaped.
    const KEPT_CHARS: usize = 8000;
    static FIRST: Once = Once::new();
    let ask = || get_program_build_info(program, device, CL_PROGRAM_BUILD_LOG);
    let Ok(log) = noted(Call::clGetProgramBuildInfo, ask).map(String::from) else { return };
    let log = log.trim_end_matches(['\0', '\n']);
    eprintln!("{log}");
    if let Some(board) = board() {
        let start: String = log.chars().take(KEPT_CHARS).collect();
        FIRST.call_once(|| board.header().build_log.store(&start));
    }
}

pub struct Kernel {
    reference: KernelRef,
    device: DeviceHandle,
}

impl Kernel {
    /// Sets the leading arguments. A kernel does not retain them: they must outlive its launches.
    pub fn bind(&mut self, objects: &[&Memory]) -> Result<()> {
        for (index, object) in (0..).zip(objects) {
            let raw = object.raw();
            let value = (&raw const raw).cast();
            // SAFETY: the driver copies the handle, and `&mut self` keeps other threads away.
            unsafe { call!(clSetKernelArg(self.raw(), index, size_of::<cl_mem>(), value)) }?;
        }
        Ok(())
    }

    /// The largest work-group that this kernel may be launched with.
    pub fn max_work_group(&self) -> Result<usize> {
        let id = self.device.device.id();
        // SAFETY: this query gives a `size_t`.
        unsafe {
            query!(usize, clGetKernelWorkGroupInfo(self.raw(), id, CL_KERNEL_WORK_GROUP_SIZE))
        }
    }

    pub(super) fn raw(&self) -> cl_kernel {
        self.reference.0
    }
}

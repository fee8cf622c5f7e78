//! The calls that the controls make themselves. The rules and the board do not see them.

use crate::loader;
use crate::table::Function;

const CL_KERNEL_FUNCTION_NAME: u32 = 0x1190;

/// Calls the loader's function, and tells whether it succeeded. The arguments must be valid.
macro_rules! succeeds {
    ($name:ident($($argument:expr => $type:ty),*)) => {
        std::mem::transmute::<usize, Option<unsafe extern "C" fn($($type),*) -> i32>>(
            loader::address(Function::$name),
        )
        .is_some_and(|function| function($($argument),*) == 0)
    };
}

pub fn finish(queue: usize) -> bool {
    // SAFETY: the application's call in flight has this queue.
    unsafe { succeeds!(clFinish(queue => usize)) }
}

/// Blocks until `out` is filled.
pub fn read(queue: usize, buffer: usize, offset: usize, out: &mut [u8]) -> bool {
    // SAFETY: the application's call in flight uses both objects, and `out` has the room.
    unsafe {
        succeeds!(clEnqueueReadBuffer(
            queue => usize, buffer => usize, 1 => u32, offset => usize, out.len() => usize,
            out.as_mut_ptr() => *mut u8, 0 => u32, 0 => usize, 0 => usize
        ))
    }
}

pub fn kernel_name(kernel: usize) -> Option<Vec<u8>> {
    let query = |out: &mut [u8], size: &mut usize| {
        let start = if out.is_empty() { std::ptr::null_mut() } else { out.as_mut_ptr() };
        // SAFETY: the application is about to launch this kernel, and `out` has the room.
        unsafe {
            succeeds!(clGetKernelInfo(
                kernel => usize, CL_KERNEL_FUNCTION_NAME => u32, out.len() => usize,
                start => *mut u8, size => *mut usize
            ))
        }
    };
    let mut size = 0;
    query(&mut [], &mut size).then_some(())?;
    let mut name = vec![0; size];
    query(&mut name, &mut size).then_some(())?;
    name.retain(|&byte| byte != 0);
    Some(name)
}

pub fn on_destruction(mem: usize, callback: extern "C" fn(usize, usize)) -> bool {
    // SAFETY: the object has just been created, and the shim is never unloaded.
    unsafe {
        succeeds!(clSetMemObjectDestructorCallback(
            mem => usize, callback => extern "C" fn(usize, usize), 0 => usize
        ))
    }
}

pub fn release(mem: usize) -> bool {
    // SAFETY: the object has just been created, and the application has not seen it.
    unsafe { succeeds!(clReleaseMemObject(mem => usize)) }
}

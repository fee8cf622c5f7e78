//! Notes which device the application chose.

use std::sync::atomic::AtomicU32;

use crate::board::application::ApplicationCells;
use crate::call::{Call, Reply};
use crate::model::opencl::Role;
use crate::table::Function;
use crate::{attach, loader};

const CL_DEVICE_NAME: u32 = 0x102b;

/// It is that of a process's first queue.
#[inline(always)]
pub fn note(call: &Call, board: &ApplicationCells, reply: Reply) {
    type GetDeviceInfo = unsafe extern "C" fn(usize, u32, usize, *mut u8, usize) -> i32;
    static IS_NOTED: AtomicU32 = AtomicU32::new(0);
    if call.signature.result != Role::Queue || reply.status != 0 || !attach::raise(&IS_NOTED) {
        return;
    }
    let (query, mut name) = (loader::address(Function::clGetDeviceInfo), [0; 256]);
    // SAFETY: that is the function's type, the device has just got a queue, and `name` has the room.
    let status = unsafe {
        let Some(query) = std::mem::transmute::<usize, Option<GetDeviceInfo>>(query) else {
            return;
        };
        query(call.argument(Role::Device), CL_DEVICE_NAME, name.len(), name.as_mut_ptr(), 0)
    };
    if status == 0 {
        board.device_name.store(name.split(|&byte| byte == 0).next().unwrap_or_default());
    }
}

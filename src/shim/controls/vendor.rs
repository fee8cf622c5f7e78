//! Gives the checker's device the vendor of the one that failed, by which applications pick kernels.

use crate::board::controls::ControlCells;
use crate::call::{Call, Reply};
use crate::table::Function;

const CL_DEVICE_VENDOR: usize = 0x102c;
const CL_INVALID_VALUE: i32 = -30;

/// `None` for a call that goes to the driver.
pub fn answer(call: &Call, cells: &ControlCells) -> Option<Reply> {
    (call.function == Function::clGetDeviceInfo && call.word(1) == CL_DEVICE_VENDOR)
        .then_some(())?;
    let mut vendor = cells.vendor.text()?.into_bytes();
    vendor.push(0);
    let (capacity, out, size_out) =
        (call.word(2), call.word(3) as *mut u8, call.word(4) as *mut usize);
    if !out.is_null() && capacity < vendor.len() {
        return Some(Reply { value: CL_INVALID_VALUE as usize, status: CL_INVALID_VALUE });
    }
    // SAFETY: the application gave both places for the answer, and the text fits.
    unsafe {
        if !out.is_null() {
            out.copy_from_nonoverlapping(vendor.as_ptr(), vendor.len());
        }
        if !size_out.is_null() {
            size_out.write_unaligned(vendor.len());
        }
    }
    Some(Reply { value: 0, status: 0 })
}

//! What a call's arguments point to, besides the data of transfers.

use std::ffi::{CStr, c_char};

use super::sender::Sender;
use crate::call::Call;
use crate::loader;
use crate::model::opencl::{Kind, Role};
use crate::table::Function;

const WORD: usize = size_of::<usize>();
const IMAGE_SHAPE_BYTES: usize = 72;
const CL_KERNEL_FUNCTION_NAME: u32 = 0x1190;
/// Of a list of properties.
const MOST_WORDS: usize = 1024;

/// # Safety
/// `list` must point at more words than `index`.
pub unsafe fn element(list: usize, index: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { (list as *const usize).add(index).read_unaligned() }
}

/// # Safety
/// `text` must be a C string.
unsafe fn length_of(text: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text as *const c_char) }.count_bytes()
}

pub fn going_in(call: &Call, sender: Sender) {
    for (position, &role) in call.signature.roles.iter().enumerate() {
        let (address, before) = (call.word(position), call.word(position.wrapping_sub(1)));
        if address == 0 {
            continue;
        }
        // SAFETY: each size is what the specification says of this argument, and the application
        // vouches for its arguments.
        unsafe {
            let bytes = match role {
                Role::Text => length_of(address),
                Role::Triple => 3 * WORD,
                Role::WorkSizes => call.word(2).min(3) * WORD,
                Role::Part => 2 * WORD,
                Role::Format => 8,
                Role::Shape => IMAGE_SHAPE_BYTES,
                Role::Value => before,
                Role::Properties => {
                    // A partition is a list that ends with 0, and the others are pairs.
                    let step = if call.function == Function::clCreateSubDevices { 1 } else { 2 };
                    let mut names = (0..MOST_WORDS).step_by(step);
                    names.find(|&index| element(address, index) == 0).unwrap_or(0) * WORD
                }
                Role::Sources => {
                    several(sender, position, address, before, call.word(position + 1));
                    continue;
                }
                Role::Pointer => {
                    other_pointer(call, position, sender);
                    continue;
                }
                _ if role.listed().is_some() => before * WORD,
                _ => continue,
            };
            sender.item(position, address, bytes);
        }
    }
}

/// # Safety
/// As for [`Sender::item`].
unsafe fn other_pointer(call: &Call, position: usize, sender: Sender) {
    use Function::*;
    let address = call.word(position);
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = match (call.function, position) {
            (clEnqueueFillBuffer | clEnqueueSVMMemFill, 2) => call.word(3),
            (clEnqueueFillImage, 2) => 16,
            (clCreateProgramWithIL, 1) | (clSetProgramSpecializationConstant, 3) => call.word(2),
            (clCreateProgramWithBinary, 4) if call.word(3) != 0 => {
                return several(sender, position, address, call.word(1), call.word(3));
            }
            (clCompileProgram, 6) => return several(sender, position, address, call.word(4), 0),
            _ => return,
        };
        sender.item(position, address, bytes);
    }
}

/// A list of addresses. Where `lengths` gives none, the item is a C string.
///
/// # Safety
/// Both lists must have `count` words, unless `lengths` is null.
unsafe fn several(sender: Sender, position: usize, list: usize, count: usize, lengths: usize) {
    for index in 0..count {
        // SAFETY: the caller's promise.
        unsafe {
            match (element(list, index), if lengths == 0 { 0 } else { element(lengths, index) }) {
                (0, _) => sender.unreadable(position),
                (address, 0) => sender.item(position, address, length_of(address)),
                (address, bytes) => sender.item(position, address, bytes),
            }
        }
    }
}

/// After a call that succeeded. `listed` is how many objects it says that it has made.
pub fn coming_out(call: &Call, listed: usize, sender: Sender) {
    let roles = call.signature.roles;
    for (position, &role) in roles.iter().enumerate() {
        let (address, capacity) = (call.word(position), call.word(position.wrapping_sub(1)));
        let bytes = match role {
            Role::EventOut => WORD,
            Role::DevicesOut | Role::KernelsOut => listed.min(capacity) * WORD,
            // A short answer to a query may be an object, or the status of an event.
            Role::Pointer if call.signature.kind == Kind::Other && position + 2 == roles.len() => {
                let is_query = position > 0 && roles[position - 1] == Role::Word;
                if is_query && capacity <= WORD { capacity } else { continue }
            }
            _ => continue,
        };
        // SAFETY: the driver has just written there.
        unsafe { sender.item(position, address, bytes) };
        if role == Role::KernelsOut && address != 0 {
            // SAFETY: as above.
            let kernels = (0..bytes / WORD).map(|index| unsafe { element(address, index) });
            kernels.for_each(|kernel| send_name(kernel, position, sender));
        }
    }
}

/// Drivers list a program's kernels in different orders, so a replay asks for each by its name.
fn send_name(kernel: usize, position: usize, sender: Sender) {
    type GetKernelInfo = unsafe extern "C" fn(usize, u32, usize, *mut u8, usize) -> i32;
    let mut name = vec![0u8; 1 << 16];
    // SAFETY: that is the function's type, the kernel is new, and the last byte of `name` stays 0.
    unsafe {
        let query = loader::address(Function::clGetKernelInfo);
        let status = std::mem::transmute::<usize, Option<GetKernelInfo>>(query).map(|query| {
            query(kernel, CL_KERNEL_FUNCTION_NAME, name.len() - 1, name.as_mut_ptr(), 0)
        });
        let address = name.as_ptr() as usize;
        match status {
            Some(0) => sender.item(position, address, length_of(address)),
            _ => sender.unreadable(position),
        }
    }
}

//! From an address in this process to a module and an offset, which outlive the process.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

use crate::board::application::PlaceCells;
use crate::sys;

/// It takes the dynamic linker's lock, and so is only for what is rare. It allocates nothing.
pub fn store(cells: &PlaceCells, address: usize) {
    let (mut module, mut program) = (std::ptr::null(), [0; 1024]);
    // SAFETY: `dladdr1` takes any address, and gives the entry of a module that is loaded.
    // `readlink` is told the size of `program`.
    let (bias, path) = unsafe {
        let is_found = sys::dladdr1(address, &mut [0; 4], &mut module, sys::RTLD_DL_LINKMAP) != 0;
        match module.as_ref().filter(|module| is_found && !module.name.is_null()) {
            None => (0, &[][..]),
            // The program itself has no name there.
            Some(module) if module.name.read() == 0 => {
                let length =
                    sys::readlink(c"/proc/self/exe".as_ptr(), program.as_mut_ptr(), program.len());
                (module.bias, program.get(..length as usize).unwrap_or_default())
            }
            Some(module) => (module.bias, CStr::from_ptr(module.name).to_bytes()),
        }
    };
    cells.module.store(path);
    cells.offset.store(address.wrapping_sub(bias) as u64, Relaxed);
    cells.address.store(address as u64, Relaxed);
}

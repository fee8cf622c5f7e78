//! From an address in this process to a module and an offset, which outlive the process.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

use crate::board::application::PlaceCells;
use crate::sys;

fn module_at(address: usize) -> Option<&'static sys::LinkMap> {
    let mut module = std::ptr::null();
    // SAFETY: `dladdr1` takes any address, and gives the entry of a module that is loaded.
    unsafe {
        let is_found = sys::dladdr1(address, &mut [0; 4], &mut module, sys::RTLD_DL_LINKMAP) != 0;
        module.as_ref().filter(|module| is_found && !module.name.is_null())
    }
}

/// Whether it lies in the program's own file, or in the same module as `known`.
pub fn is_in_program(address: usize, known: usize) -> bool {
    module_at(address).is_some_and(|module| {
        // SAFETY: the name is a C string.
        let is_program = unsafe { module.name.read() } == 0;
        is_program || module_at(known).is_some_and(|known| std::ptr::eq(known, module))
    })
}

/// It takes the dynamic linker's lock, and so is only for what is rare. It allocates nothing.
pub fn store(cells: &PlaceCells, address: usize) {
    let mut program = [0; 1024];
    // SAFETY: a module's name is a C string, and `readlink` is told the size of `program`.
    let (bias, path) = unsafe {
        match module_at(address) {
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

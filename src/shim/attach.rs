//! Finds the board when the shim is loaded.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::board::application::{ApplicationCells, BOARD_VARIABLE};
use crate::{loader, sys};

/// Runs before `main`, since an application may clear its environment or drop its privileges.
#[cfg_attr(exported, unsafe(link_section = ".init_array"))]
#[used]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    loader::path();
    board();
}

/// Without one, calls are only forwarded.
#[inline(always)]
pub fn board() -> Option<&'static ApplicationCells> {
    static BOARD: OnceLock<Option<&ApplicationCells>> = OnceLock::new();
    *BOARD.get_or_init(map)
}

fn map() -> Option<&'static ApplicationCells> {
    let path = std::env::var_os(BOARD_VARIABLE)?;
    let file = File::options().read(true).write(true).open(path).ok()?;
    let size = size_of::<ApplicationCells>();
    let offset = file.metadata().ok()?.len().checked_sub(size as u64)? as i64;
    // SAFETY: this makes a new mapping, of the end of the file.
    let address = unsafe {
        sys::mmap(0, size, sys::PROT_READ_WRITE, sys::MAP_SHARED, file.as_raw_fd(), offset)
    };
    // SAFETY: the mapping is never undone, and any bits are valid for the cells' atomics.
    let board = (address != -1).then(|| unsafe { &*(address as *const ApplicationCells) })?;
    raise(&board.is_loaded);
    Some(board)
}

/// Sets a flag without making threads fight over its cache line. Tells whether it was clear.
#[inline(always)]
pub fn raise(flag: &AtomicU32) -> bool {
    flag.load(Relaxed) == 0 && flag.swap(1, Relaxed) == 0
}

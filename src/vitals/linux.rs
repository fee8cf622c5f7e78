//! `/proc`, and the C library's account of its heap.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::sync::Mutex;

use super::drm;
use crate::model::Vitals;

pub fn of_process(id: u32) -> Vitals {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    let handles = procfs::process::Process::new(id as i32).and_then(|process| process.fd_count());
    Vitals { handles: handles.ok().map(|count| count as u64), ..from_status(&status) }
}

pub fn of_this_process() -> Vitals {
    let vitals = of_process(std::process::id());
    let (used_heap_bytes, free_heap_bytes) = heap_bytes().unzip();
    let maps = File::open("/proc/self/maps").map(BufReader::new);
    let mappings = maps.ok().map(|maps| maps.split(b'\n').map_while(Result::ok).count() as u64);
    Vitals { used_heap_bytes, free_heap_bytes, mappings, device_bytes: drm::used_bytes(), ..vitals }
}

/// Neither allocates nor waits, so that a signal handler may ask, on its small stack.
pub fn at_fault() -> Vitals {
    static BUFFER: Mutex<[u8; 8192]> = Mutex::new([0; _]);
    let mut file = match File::open("/proc/self/status") {
        Ok(file) => file,
        Err(error) => {
            let handles = (error.raw_os_error() == Some(libc::EMFILE)).then_some(u64::MAX);
            return Vitals { handles, ..Vitals::default() };
        }
    };
    let Ok(mut buffer) = BUFFER.try_lock() else { return Vitals::default() };
    let length = file.read(&mut *buffer).unwrap_or(0);
    let status = str::from_utf8(&buffer[..length]).unwrap_or_default();
    // A new descriptor gets the lowest free number.
    Vitals { handles: Some(file.as_raw_fd() as u64), ..from_status(status) }
}

fn from_status(text: &str) -> Vitals {
    let number = |name: &str| -> Option<u64> {
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
        value.split_whitespace().next()?.parse().ok()
    };
    let bytes = |name| number(name).map(|kib| kib << 10);
    let resident = bytes("RssAnon").or(bytes("VmRSS"));
    Vitals {
        memory_bytes: resident.map(|resident| resident + bytes("VmSwap").unwrap_or(0)),
        peak_memory_bytes: bytes("VmHWM"),
        mapped_bytes: bytes("RssShmem").zip(bytes("RssFile")).map(|(shared, file)| shared + file),
        threads: number("Threads"),
        peak_address_bytes: bytes("VmPeak"),
        data_bytes: bytes("VmData"),
        ..Vitals::default()
    }
}

/// In use, and free.
#[cfg(target_env = "gnu")]
fn heap_bytes() -> Option<(u64, u64)> {
    // SAFETY: that is the function's type. Linking to it would need glibc 2.33.
    let heap = unsafe {
        let this = libloading::os::unix::Library::this();
        this.get::<unsafe extern "C" fn() -> libc::mallinfo2>("mallinfo2").ok()?()
    };
    Some(((heap.uordblks + heap.hblkhd) as u64, heap.fordblks as u64))
}

#[cfg(not(target_env = "gnu"))]
fn heap_bytes() -> Option<(u64, u64)> {
    None
}

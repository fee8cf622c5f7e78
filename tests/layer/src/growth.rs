//! Ways in which a driver grows: for good, until it rests, or up to a bound.

use crate::fault::hang;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};
use std::{hint, mem, thread};

const PAGE: usize = 4096;

/// Memory straight from the OS, so that dropping it shrinks the process at once.
struct Mapping {
    address: usize,
    bytes: usize,
}

impl Mapping {
    /// `None` for no bytes, and at the system's limit: what fails next is the application's.
    fn new(bytes: usize, protection: i32, flags: i32, fd: i32) -> Option<Self> {
        // SAFETY: the OS picks the address, so nothing is replaced.
        let address = unsafe { libc::mmap(std::ptr::null_mut(), bytes, protection, flags, fd, 0) };
        (address != libc::MAP_FAILED).then(|| Self { address: address as usize, bytes })
    }

    fn untouched(bytes: usize, sharing: i32) -> Option<Self> {
        Self::new(bytes, libc::PROT_READ | libc::PROT_WRITE, sharing | libc::MAP_ANONYMOUS, -1)
    }

    fn touched(bytes: usize, sharing: i32) -> Option<Self> {
        let mapping = Self::untouched(bytes, sharing)?;
        // SAFETY: the mapping is new, writable and that long.
        unsafe { (mapping.address as *mut u8).write_bytes(0xa5, bytes) };
        Some(mapping)
    }

    /// The start of the running program, with every page read.
    fn of_a_file(bytes: usize) -> Option<Self> {
        let file = File::open("/proc/self/exe").ok()?;
        let bytes = bytes.min(file.metadata().ok()?.len() as usize);
        let mapping = Self::new(bytes, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd())?;
        for offset in (0..bytes).step_by(PAGE) {
            // SAFETY: the byte lies in the mapping and in the file.
            unsafe { (mapping.address as *const u8).add(offset).read_volatile() };
        }
        Some(mapping)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's, and nothing points into it.
        unsafe { libc::munmap(self.address as _, self.bytes) };
    }
}

fn spawn(body: impl FnOnce() + Send + 'static) {
    // At the system's limit the growth stops.
    let _ = thread::Builder::new().stack_size(64 << 10).spawn(body);
}

/// What each matching call loses.
#[derive(Debug, Default, PartialEq)]
pub struct Leak {
    pub bytes: usize,
    pub shared: usize,
    pub file: usize,
    pub mappings: usize,
    pub fds: usize,
    pub threads: usize,
}

impl Leak {
    pub fn happen(&self) {
        lose_heap(self.bytes);
        if self.shared > 0 {
            mem::forget(Mapping::touched(self.shared, libc::MAP_SHARED));
        }
        if self.file > 0 {
            mem::forget(Mapping::of_a_file(self.file));
        }
        // Shared ones, since the OS would merge private neighbours into one.
        for _ in 0..self.mappings {
            mem::forget(Mapping::untouched(PAGE, libc::MAP_SHARED));
        }
        for _ in 0..self.fds {
            mem::forget(File::open("/dev/null"));
        }
        for _ in 0..self.threads {
            spawn(|| hang());
        }
    }
}

fn lose_heap(bytes: usize) {
    hint::black_box(vec![0xa5u8; bytes].leak());
}

pub fn add_to_cache(bytes: usize, limit: usize) {
    static HELD: AtomicUsize = AtomicUsize::new(0);
    let held = HELD.fetch_add(bytes, Relaxed);
    lose_heap(bytes.min(limit.saturating_sub(held)));
}

struct Backlog {
    memory: Vec<Mapping>,
    /// Each thread ends when its sender is dropped.
    threads: Vec<Sender<()>>,
    last_added: Instant,
}

pub fn add_to_backlog(bytes: usize, threads: usize, rest: Duration) {
    static BACKLOG: Mutex<Option<Backlog>> = Mutex::new(None);
    static DRAIN: Once = Once::new();
    DRAIN.call_once(|| {
        spawn(move || {
            loop {
                thread::sleep(rest / 10 + Duration::from_millis(1));
                BACKLOG.lock().unwrap().take_if(|backlog| backlog.last_added.elapsed() >= rest);
            }
        });
    });
    let mut backlog = BACKLOG.lock().unwrap();
    let backlog = backlog.get_or_insert_with(|| Backlog {
        memory: Vec::new(),
        threads: Vec::new(),
        last_added: Instant::now(),
    });
    backlog.memory.extend(Mapping::touched(bytes, libc::MAP_PRIVATE));
    for _ in 0..threads {
        let (sender, receiver) = channel();
        backlog.threads.push(sender);
        spawn(move || receiver.iter().for_each(drop));
    }
    backlog.last_added = Instant::now();
}

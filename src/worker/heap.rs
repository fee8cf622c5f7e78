//! Tells memory that somebody holds from memory that the allocator only keeps for later.
//!
//! A process with many threads grows for a long time without losing a byte: each of the
//! allocator's arenas rises to its own high-water mark.
#![allow(unsafe_code)]

/// The process's memory, at a moment when no cycle is under way.
#[derive(Clone, Copy)]
pub struct Census {
    resident: u64,
    heap_in_use: u64,
    heap_free: u64,
}

impl Census {
    /// `None` where the C library does not tell.
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    pub fn take() -> Option<Self> {
        None
    }

    /// `None` where the C library does not tell.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    pub fn take() -> Option<Self> {
        // SAFETY: that is the function's type. Linking to it would need glibc 2.33.
        let heap = unsafe {
            let this = libloading::os::unix::Library::this();
            this.get::<unsafe extern "C" fn() -> libc::mallinfo2>("mallinfo2").ok()?()
        };
        Some(Self {
            resident: procfs::process::Process::myself().ok()?.status().ok()?.rssanon? << 10,
            heap_in_use: (heap.uordblks + heap.hblkhd) as u64,
            heap_free: heap.fordblks as u64,
        })
    }

    /// The growth of the heap in use, or else the growth that no free heap can account for.
    pub fn kept_since(self, earlier: Self) -> u64 {
        let elsewhere = self.resident.saturating_sub(earlier.resident + self.heap_free);
        self.heap_in_use.saturating_sub(earlier.heap_in_use).max(elsewhere)
    }
}

#[cfg(test)]
mod tests {
    use super::Census;

    #[test]
    fn free_heap_is_not_kept() {
        let census = |resident, heap_in_use, heap_free| Census { resident, heap_in_use, heap_free };
        let before = census(100, 70, 10);
        assert_eq!(census(180, 70, 90).kept_since(before), 0, "arenas that grew");
        assert_eq!(census(180, 150, 10).kept_since(before), 80, "lost on the heap");
        assert_eq!(census(180, 70, 10).kept_since(before), 70, "lost in mappings");
    }
}

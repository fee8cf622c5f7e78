//! Host memory that is safe to hand to a command which does not block.

use std::ops::{Deref, DerefMut};
use std::ptr::{null, null_mut};

use memmap2::MmapMut;
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR};
use opencl3::types::CL_BLOCKING;

use super::{Context, Memory, Queue, Result, abort, has_fault, wrong};

/// 32-bit words. After a fault they are never freed, since a command may still be using them.
pub struct HostBuffer {
    start: *mut u32,
    words: usize,
    /// `None` only while dropping.
    owner: Option<Owner>,
}

enum Owner {
    Pageable { _pages: MmapMut },
    Pinned { buffer: Memory, queue: Queue },
}

// SAFETY: the buffer owns its words as a `Vec` would.
unsafe impl Send for HostBuffer {}
// SAFETY: as above.
unsafe impl Sync for HostBuffer {}

impl HostBuffer {
    /// Ordinary memory, zeroed and aligned to a page.
    pub fn pageable(words: usize) -> Result<Self> {
        let mut pages = MmapMut::map_anon(words * 4)
            .map_err(|error| abort(format!("the OS refused {} bytes: {error}", words * 4)))?;
        let start = pages.as_mut_ptr().cast();
        Ok(Self { start, words, owner: Some(Owner::Pageable { _pages: pages }) })
    }

    /// Quicker to read through, where the OS agrees. Only for memory that no driver sees.
    pub fn in_huge_pages(words: usize) -> Result<Self> {
        let buffer = Self::pageable(words)?;
        #[cfg(target_os = "linux")]
        if let Some(Owner::Pageable { _pages: pages }) = &buffer.owner {
            let _ = pages.advise(memmap2::Advice::HugePage);
        }
        Ok(buffer)
    }

    /// A mapped `CL_MEM_ALLOC_HOST_PTR` buffer, which is how drivers hand out pinned memory.
    pub fn pinned(context: &Context, words: usize) -> Result<Self> {
        let buffer = Memory::buffer_with_flags(context, CL_MEM_ALLOC_HOST_PTR, words * 4)?;
        let queue = Queue::new(context)?;
        let (raw, bytes, access) = (buffer.raw(), buffer.bytes, CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: the range is the whole buffer, and the call blocks until it is mapped.
        let start = unsafe {
            let on = queue.raw();
            create!(clEnqueueMapBuffer(
                on,
                raw,
                CL_BLOCKING,
                access,
                0,
                bytes,
                0,
                null(),
                null_mut()
            ))
        }?
        .cast::<u32>();
        if start.is_null() || !start.is_aligned() {
            return Err(wrong(format!("clEnqueueMapBuffer succeeded and gave {start:p}")));
        }
        Ok(Self { start, words, owner: Some(Owner::Pinned { buffer, queue }) })
    }
}

impl Deref for HostBuffer {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        // SAFETY: `owner` keeps `words` aligned words at `start` mapped.
        unsafe { std::slice::from_raw_parts(self.start, self.words) }
    }
}

impl DerefMut for HostBuffer {
    fn deref_mut(&mut self) -> &mut [u32] {
        // SAFETY: as in `deref`, and `self` is borrowed alone.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.words) }
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        match self.owner.take() {
            owner if has_fault() => std::mem::forget(owner),
            Some(Owner::Pinned { buffer, queue }) => {
                let (on, raw, start) = (queue.raw(), buffer.raw(), self.start.cast());
                // SAFETY: `start` is this buffer's one mapping, and nothing uses it any more.
                let unmapped = unsafe {
                    call!(clEnqueueUnmapMemObject(on, raw, start, 0, null(), null_mut()))
                };
                // A failure is already on the board.
                let _ = unmapped.and_then(|()| queue.finish());
            }
            _ => {}
        }
    }
}

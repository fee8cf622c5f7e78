//! Host memory that is safe to hand to a command which does not block, and shows stray writes.

use std::ops::{Deref, DerefMut};
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::MmapMut;
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR};
use opencl3::types::CL_BLOCKING;

use super::fault::{Stop, record};
use super::{Context, Memory, Queue, Result, abort_by_system, has_fault, wrong};
use crate::model::{Cause, Status};

/// The bytes at each end that hold a known value.
const GUARD: usize = 4096;
/// The part of a guard that touches the data, where any overrun begins.
const EDGE: usize = 64;
/// The spare bytes at each end, guard included. A long overrun lands there instead of crashing.
const MIN_MARGIN: usize = 64 << 10;
const MAX_MARGIN: usize = 1 << 20;

/// Bytes between two guards. After a fault they are never freed, since a command may still be using
/// them. Dropping them checks the guards.
pub struct HostBytes {
    start: *mut u8,
    bytes: usize,
    /// Every byte of both guards.
    guard_value: u8,
    /// `None` only while dropping.
    owner: Option<Owner>,
}

enum Owner {
    Pageable { _pages: MmapMut },
    Pinned { buffer: Memory, queue: Queue },
}

// SAFETY: it owns its bytes as a `Vec` would.
unsafe impl Send for HostBytes {}
// SAFETY: as above.
unsafe impl Sync for HostBytes {}

impl HostBytes {
    /// Ordinary memory, zeroed and aligned to a page.
    pub fn pageable(bytes: usize) -> Result<Self> {
        // The margins beyond the guards are never touched, so they take only addresses.
        let margin = bytes.clamp(MIN_MARGIN, MAX_MARGIN).next_power_of_two();
        let mut pages = MmapMut::map_anon(bytes + 2 * margin)
            .map_err(|error| abort_by_system(format!("the OS refused {bytes} bytes: {error}")))?;
        let start = pages.as_mut_ptr().wrapping_add(margin);
        // SAFETY: the mapping has a margin at each end.
        Ok(unsafe { Self::guarded(start, bytes, Owner::Pageable { _pages: pages }) })
    }

    /// A mapped `CL_MEM_ALLOC_HOST_PTR` buffer, which is how drivers hand out pinned memory.
    pub fn pinned(context: &Context, bytes: usize) -> Result<Self> {
        let whole = bytes + HostBuffer::PINNED_EXTRA_BYTES;
        let buffer = Memory::buffer_with_flags(context, CL_MEM_ALLOC_HOST_PTR, whole)?;
        let queue = Queue::new(context)?;
        let (on, raw, access) = (queue.raw(), buffer.raw(), CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: the range is the whole buffer, and the call blocks until it is mapped.
        let mapping = unsafe {
            create!(clEnqueueMapBuffer(
                on,
                raw,
                CL_BLOCKING,
                access,
                0,
                whole,
                0,
                null(),
                null_mut()
            ))
        }?
        .cast::<u32>();
        if mapping.is_null() || !mapping.is_aligned() {
            return Err(wrong(format!("clEnqueueMapBuffer succeeded and gave {mapping:p}")));
        }
        let start = mapping.cast::<u8>().wrapping_add(MIN_MARGIN);
        // SAFETY: the mapping has a margin at each end.
        Ok(unsafe { Self::guarded(start, bytes, Owner::Pinned { buffer, queue }) })
    }

    /// # Safety
    /// `owner` must keep `bytes` bytes at `start` writable, and `GUARD` more at each end.
    unsafe fn guarded(start: *mut u8, bytes: usize, owner: Owner) -> Self {
        // Buffers differ in their value, or a driver that copies too much from one to another would
        // leave the guard as it was. None has 0x00 or 0xff.
        static MADE: AtomicU8 = AtomicU8::new(0);
        let guard_value = 0x81 + MADE.fetch_add(1, Relaxed) % 61;
        // SAFETY: the caller's promise.
        unsafe {
            start.sub(GUARD).write_bytes(guard_value, GUARD);
            start.add(bytes).write_bytes(guard_value, GUARD);
        }
        Self { start, bytes, guard_value, owner: Some(owner) }
    }

    /// The pointer to hand to a driver.
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    /// Looks for a write that ran over either end. It is quick enough to follow every read.
    #[inline]
    pub fn check_ends(&self) -> Result<()> {
        self.check::<EDGE>()
    }

    /// Also finds a write that left a gap between itself and the data.
    pub fn check_guards(&self) -> Result<()> {
        self.check::<GUARD>()
    }

    #[inline]
    fn check<const BYTES: usize>(&self) -> Result<()> {
        self.first_stray_byte::<BYTES>().map_or(Ok(()), |offset| Err(self.stray_write(offset)))
    }

    /// A copy of the bytes just before the data and just after it. A faulty driver may still be
    /// writing them, so they are read once.
    #[inline]
    fn guards<const BYTES: usize>(&self) -> [[u8; BYTES]; 2] {
        const { assert!(BYTES <= GUARD) };
        // SAFETY: `owner` keeps both guards mapped.
        let copy = unsafe { [*self.start.sub(BYTES).cast(), *self.start.add(self.bytes).cast()] };
        std::hint::black_box(copy)
    }

    /// The lowest changed byte within `BYTES` of the data, counted from the start of the data.
    #[inline]
    fn first_stray_byte<const BYTES: usize>(&self) -> Option<isize> {
        let guards = self.guards::<BYTES>();
        if guards.as_flattened().iter().fold(0, |any, byte| any | byte ^ self.guard_value) == 0 {
            return None;
        }
        let at = guards.as_flattened().iter().position(|&byte| byte != self.guard_value)?;
        Some(at as isize - BYTES as isize + if at < BYTES { 0 } else { self.bytes as isize })
    }

    #[cold]
    fn stray_write(&self, offset: isize) -> Stop {
        let side = if offset < 0 { "before the start" } else { "past the end" };
        let message =
            format!("the driver wrote {side} of a host buffer, at byte {offset} of {}", self.bytes);
        record(Status::Wrong, message, |fault| {
            fault.offset = offset.try_into().ok();
            fault.cause = Some(Cause::StrayWrite);
        })
    }
}

impl Deref for HostBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `owner` keeps that many bytes at `start` mapped.
        unsafe { std::slice::from_raw_parts(self.start, self.bytes) }
    }
}

impl DerefMut for HostBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `self` is borrowed alone.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.bytes) }
    }
}

impl Drop for HostBytes {
    /// Any failure here is on the board.
    fn drop(&mut self) {
        if has_fault() || self.check_guards().is_err() {
            std::mem::forget(self.owner.take());
        } else if let Some(Owner::Pinned { buffer, queue }) = &self.owner {
            let (on, raw) = (queue.raw(), buffer.raw());
            let mapping = self.start.wrapping_sub(MIN_MARGIN).cast();
            // SAFETY: this is the buffer's one mapping, and nothing uses it any more.
            let unmapped =
                unsafe { call!(clEnqueueUnmapMemObject(on, raw, mapping, 0, null(), null_mut())) };
            let _ = unmapped.and_then(|()| queue.finish());
        }
    }
}

/// [`HostBytes`] as 32-bit words.
pub struct HostBuffer(HostBytes);

impl HostBuffer {
    /// How much larger than its data the driver's object for pinned memory is.
    pub const PINNED_EXTRA_BYTES: usize = 2 * MIN_MARGIN;

    pub fn pageable(words: usize) -> Result<Self> {
        HostBytes::pageable(words * 4).map(Self)
    }

    pub fn pinned(context: &Context, words: usize) -> Result<Self> {
        HostBytes::pinned(context, words * 4).map(Self)
    }

    #[inline]
    pub fn check_ends(&self) -> Result<()> {
        self.0.check_ends()
    }

    pub fn check_guards(&self) -> Result<()> {
        self.0.check_guards()
    }
}

impl Deref for HostBuffer {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for HostBuffer {
    fn deref_mut(&mut self) -> &mut [u32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_byte_is_found_anywhere_in_either_guard() {
        let (guard, edge) = (GUARD as isize, EDGE as isize);
        for bytes in [1, 100, 4096] {
            let ends = [-guard, -edge, 0, bytes, bytes + edge, bytes + guard];
            let near = ends.into_iter().flat_map(|end| [end - 1, end]);
            for offset in near.filter(|offset| (-guard..bytes + guard).contains(offset)) {
                let memory = HostBytes::pageable(bytes as usize).unwrap();
                // SAFETY: the byte lies in the data or in a guard.
                unsafe { memory.start().offset(offset).write(0) };
                let beyond = |reach: isize| offset < -reach || offset >= bytes + reach;
                assert_eq!(memory.first_stray_byte::<GUARD>(), beyond(0).then_some(offset));
                assert_eq!(memory.check_guards().is_err(), beyond(0));
                assert_eq!(memory.check_ends().is_err(), beyond(0) && !beyond(edge));
            }
        }
    }
}

//! Transfers that map a whole buffer, copy, and unmap it.

use std::ffi::c_void;

use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION};
use opencl3::types::cl_map_flags;

use super::queue::Order;
use super::{Memory, Queue, Result, using_mapping, wrong};
use crate::board::{Split, now_ns};
use crate::model::Wait;

/// The place of `running` in a [`Split`].
const RUNNING: usize = 3;

pub(super) struct Mapping {
    start: *mut c_void,
    words: usize,
}

impl Mapping {
    /// # Safety
    /// The map must be complete, and for writing.
    pub(super) unsafe fn fill_from(&self, from: &[u32]) {
        let from: &[u8] = bytemuck::cast_slice(&from[..self.words]);
        // SAFETY: the driver gave that many bytes.
        using_mapping(|| unsafe { self.start.copy_from(from.as_ptr().cast(), from.len()) });
    }

    /// # Safety
    /// The map must be complete.
    pub(super) unsafe fn copy_to(&self, to: &mut [u32]) {
        let to: &mut [u8] = bytemuck::cast_slice_mut(&mut to[..self.words]);
        // SAFETY: the driver gave that many bytes.
        using_mapping(|| unsafe { self.start.copy_to(to.as_mut_ptr().cast(), to.len()) });
    }
}

impl Queue {
    pub(super) fn write_mapped(
        &self,
        to: &Memory,
        from: &[u32],
        wait: Wait,
    ) -> Result<Option<Split>> {
        // SAFETY: `while_mapped` makes a valid order, and copies once the map is complete.
        unsafe {
            let map = |order| self.enqueue_map_to_write(to, order);
            self.while_mapped(to, wait, map, |mapping| mapping.fill_from(from))
        }
    }

    pub(super) fn read_mapped(
        &self,
        from: &Memory,
        to: &mut [u32],
        wait: Wait,
    ) -> Result<Option<Split>> {
        // SAFETY: as in `write_mapped`.
        unsafe {
            let map = |order| self.enqueue_map_to_read(from, order);
            self.while_mapped(from, wait, map, |mapping| mapping.copy_to(to))
        }
    }

    /// Waits for both commands. A profile adds up their parts, and counts the copy as running.
    fn while_mapped(
        &self,
        buffer: &Memory,
        wait: Wait,
        map: impl FnOnce(Order) -> Result<Mapping>,
        copy: impl FnOnce(&Mapping),
    ) -> Result<Option<Split>> {
        let mut mapping = None;
        let mapped = self.complete(wait, |order| map(order).map(|made| mapping = Some(made)))?;
        let mapping = mapping.expect("the map succeeded");
        let began_ns = mapped.map(|_| now_ns());
        copy(&mapping);
        let copy_ns = began_ns.map_or(0, |began_ns| now_ns() - began_ns);
        // SAFETY: `complete` makes a valid order, and the mapping is this buffer's.
        let unmap = |order| unsafe { self.enqueue_unmap(buffer, mapping, order) };
        let unmapped = self.complete(wait.without_blocking(), unmap)?;
        Ok(mapped.zip(unmapped).map(|(mapped, unmapped)| {
            let mut sum: Split = std::array::from_fn(|part| mapped[part] + unmapped[part]);
            sum[RUNNING] += copy_ns;
            sum
        }))
    }

    /// # Safety
    /// `order` must be valid.
    pub(super) unsafe fn enqueue_map_to_write(&self, to: &Memory, order: Order) -> Result<Mapping> {
        let flags = if self.since_1_2 { CL_MAP_WRITE_INVALIDATE_REGION } else { CL_MAP_WRITE };
        // SAFETY: the caller's promise.
        unsafe { self.enqueue_map(to, flags, order) }
    }

    /// # Safety
    /// `order` must be valid.
    pub(super) unsafe fn enqueue_map_to_read(
        &self,
        from: &Memory,
        order: Order,
    ) -> Result<Mapping> {
        // SAFETY: the caller's promise.
        unsafe { self.enqueue_map(from, CL_MAP_READ, order) }
    }

    unsafe fn enqueue_map(
        &self,
        of: &Memory,
        flags: cl_map_flags,
        order: Order,
    ) -> Result<Mapping> {
        let (on, raw, (block, count, after, event)) = (self.raw(), of.raw(), order.parts());
        // SAFETY: the range is the whole buffer, and the caller vouches for the order.
        let start = unsafe {
            create!(clEnqueueMapBuffer(on, raw, block, flags, 0, of.bytes, count, after, event))
        }?;
        if start.is_null() {
            return Err(wrong("clEnqueueMapBuffer succeeded and gave a null pointer"));
        }
        Ok(Mapping { start, words: of.words() })
    }

    /// # Safety
    /// `order` must be valid, and `mapping` must be `buffer`'s.
    pub(super) unsafe fn enqueue_unmap(
        &self,
        buffer: &Memory,
        mapping: Mapping,
        order: Order,
    ) -> Result<()> {
        let (on, raw, (_, count, after, event)) = (self.raw(), buffer.raw(), order.parts());
        // SAFETY: the caller's promise.
        unsafe { call!(clEnqueueUnmapMemObject(on, raw, mapping.start, count, after, event)) }
    }
}

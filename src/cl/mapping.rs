//! Filling a buffer or an image through a mapping.

use std::ptr::{null, null_mut};

use opencl3::memory::CL_MAP_WRITE;
use opencl3::types::CL_BLOCKING;

use super::memory::PIXEL_BYTES;
use super::queue::ORIGIN;
use super::{Memory, Queue, Result, wrong_after};
use crate::board::Call;
use crate::model::Wait;

impl Queue {
    /// Maps all of `to`, copies the start of `from` into it, and waits until it is unmapped.
    pub fn write_mapped(&self, to: &Memory, from: &[u32]) -> Result<()> {
        let (on, raw) = (self.raw(), to.raw());
        let row_bytes = to.region.map_or(to.bytes, |[width, ..]| width * PIXEL_BYTES);
        let mut pitch = row_bytes;
        // SAFETY: the range is the whole object, and the call blocks until it is mapped.
        let (call, start) = unsafe {
            let (block, access) = (CL_BLOCKING, CL_MAP_WRITE);
            match &to.region {
                Some(region) => {
                    let (origin, region, pitch) =
                        (ORIGIN.as_ptr(), region.as_ptr(), &raw mut pitch);
                    let start = create!(clEnqueueMapImage(
                        on,
                        raw,
                        block,
                        access,
                        origin,
                        region,
                        pitch,
                        null_mut(),
                        0,
                        null(),
                        null_mut()
                    ));
                    (Call::clEnqueueMapImage, start?)
                }
                None => {
                    let start = create!(clEnqueueMapBuffer(
                        on,
                        raw,
                        block,
                        access,
                        0,
                        to.bytes,
                        0,
                        null(),
                        null_mut()
                    ));
                    (Call::clEnqueueMapBuffer, start?)
                }
            }
        };
        if start.is_null() || pitch < row_bytes {
            return Err(wrong_after(
                call,
                format!("{call} gave {start:p}, with rows of {pitch} bytes"),
            ));
        }
        let rows = bytemuck::cast_slice::<_, u8>(&from[..to.words()]).chunks(row_bytes);
        for (index, row) in rows.enumerate() {
            // SAFETY: the mapping has as many rows, `pitch` bytes apart.
            unsafe { start.cast::<u8>().add(index * pitch).copy_from(row.as_ptr(), row.len()) };
        }
        // SAFETY: `start` is this mapping's, and nothing uses it any more.
        let unmapped = self.complete(Wait::Event, |order| unsafe {
            call!(clEnqueueUnmapMemObject(on, raw, start, 0, null(), order.event))
        });
        unmapped.map(drop)
    }
}

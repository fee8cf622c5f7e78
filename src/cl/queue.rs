//! An in-order queue, and commands that are complete when their method returns.

use std::ptr::{null, null_mut};

use opencl3::command_queue::CL_QUEUE_PROFILING_ENABLE;
use opencl3::types::{cl_bool, cl_command_queue, cl_event};

use super::event::{Event, split};
use super::{Context, HostBuffer, Kernel, Memory, Result};
use crate::board::{Split, now_ns};
use crate::model::Wait;

const ORIGIN: [usize; 3] = [0; 3];

reference!(QueueRef, clReleaseCommandQueue);

pub struct Queue {
    reference: QueueRef,
    profiled: bool,
}

/// The shape of a one-dimensional launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch {
    pub items: usize,
    /// `None` leaves the work-group size to the driver.
    pub group: Option<usize>,
    pub offset: Option<usize>,
}

/// The arguments that all enqueues share.
#[derive(Clone, Copy)]
struct Order<'a> {
    pub blocking: bool,
    pub after: &'a [cl_event],
    /// Where to put the command's event; null for none.
    pub event: *mut cl_event,
}

impl Order<'_> {
    fn parts(self) -> (cl_bool, u32, *const cl_event, *mut cl_event) {
        let after = if self.after.is_empty() { null() } else { self.after.as_ptr() };
        (self.blocking.into(), self.after.len() as u32, after, self.event)
    }
}

impl Queue {
    pub fn new(context: &Context) -> Result<Self> {
        Self::with_profiling(context, false)
    }

    /// The commands of a profiled queue give their [`Split`].
    pub fn with_profiling(context: &Context, profiled: bool) -> Result<Self> {
        let properties = if profiled { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let device = context.device.device.id();
        // SAFETY: the device is the context's.
        let raw = unsafe { create!(clCreateCommandQueue(context.raw(), device, properties)) }?;
        Ok(Self { reference: QueueRef(raw), profiled })
    }

    pub fn raw(&self) -> cl_command_queue {
        self.reference.0
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { call!(clFinish(self.raw())) }
    }

    /// Fills all of `to` from the words of `from` that begin at `first`.
    #[inline]
    pub fn write(
        &self,
        to: &Memory,
        from: &HostBuffer,
        first: usize,
        wait: Wait,
    ) -> Result<Option<Split>> {
        // SAFETY: `complete` waits for the command. If it cannot, a `HostBuffer` is never freed.
        self.complete(wait, |order| unsafe { self.enqueue_write(to, &from[first..], order) })
    }

    /// Copies all of `from` to the start of `to`.
    #[inline]
    pub fn read(&self, from: &Memory, to: &mut HostBuffer, wait: Wait) -> Result<Option<Split>> {
        // SAFETY: as in `write`.
        self.complete(wait, |order| unsafe { self.enqueue_read(from, to, order) })
    }

    /// A launch cannot block, so [`Wait::Blocking`] waits for it with `clFinish`.
    #[inline]
    pub fn launch(&self, kernel: &Kernel, launch: Launch, wait: Wait) -> Result<Option<Split>> {
        let wait = if wait == Wait::Blocking { Wait::Finish } else { wait };
        // SAFETY: `complete` makes a valid order.
        self.complete(wait, |order| unsafe { self.enqueue_launch(kernel, launch, order) })
    }

    #[inline]
    fn complete(
        &self,
        wait: Wait,
        enqueue: impl FnOnce(Order) -> Result<()>,
    ) -> Result<Option<Split>> {
        let clock = || if self.profiled { now_ns() } else { 0 };
        let wants_event = wait == Wait::Event || self.profiled;
        let mut raw = null_mut();
        let place = if wants_event { &raw mut raw } else { null_mut() };
        let began = clock();
        enqueue(Order { blocking: wait == Wait::Blocking, after: &[], event: place })?;
        let enqueued = clock();
        let event = wants_event.then(|| Event::own(raw));
        match &event {
            _ if wait == Wait::Finish => self.finish()?,
            // A blocking write may return before it is complete, and has no stamps until then.
            Some(event) => event.wait()?,
            None => {}
        }
        let ended = clock();
        Ok(match event {
            Some(event) if self.profiled => {
                Some(split(enqueued - began, ended - began, event.stamps()?))
            }
            _ => None,
        })
    }

    /// # Safety
    /// `order` must be valid, and `from` must stay unchanged until the command is complete.
    #[inline]
    unsafe fn enqueue_write(&self, to: &Memory, from: &[u32], order: Order) -> Result<()> {
        let (on, raw, data) = (self.raw(), to.raw(), from[..to.words()].as_ptr().cast_mut().cast());
        let (block, count, after, event) = order.parts();
        // SAFETY: `data` holds as many bytes as the object, and the caller vouches for the rest.
        unsafe {
            match &to.region {
                Some(region) => {
                    let (origin, region) = (ORIGIN.as_ptr(), region.as_ptr());
                    call!(clEnqueueWriteImage(
                        on, raw, block, origin, region, 0, 0, data, count, after, event
                    ))
                }
                None => call!(clEnqueueWriteBuffer(
                    on, raw, block, 0, to.bytes, data, count, after, event
                )),
            }
        }
    }

    /// # Safety
    /// `order` must be valid, and `to` must stay untouched until the command is complete.
    #[inline]
    unsafe fn enqueue_read(&self, from: &Memory, to: &mut [u32], order: Order) -> Result<()> {
        let (on, raw, data) = (self.raw(), from.raw(), to[..from.words()].as_mut_ptr().cast());
        let (block, count, after, event) = order.parts();
        // SAFETY: `data` has room for the whole object, and the caller vouches for the rest.
        unsafe {
            match &from.region {
                Some(region) => {
                    let (origin, region) = (ORIGIN.as_ptr(), region.as_ptr());
                    call!(clEnqueueReadImage(
                        on, raw, block, origin, region, 0, 0, data, count, after, event
                    ))
                }
                None => call!(clEnqueueReadBuffer(
                    on, raw, block, 0, from.bytes, data, count, after, event
                )),
            }
        }
    }

    /// # Safety
    /// `order` must be valid.
    #[inline]
    unsafe fn enqueue_launch(&self, kernel: &Kernel, launch: Launch, order: Order) -> Result<()> {
        let optional = |size: &Option<usize>| size.as_ref().map_or(null(), std::ptr::from_ref);
        let (offset, group) = (optional(&launch.offset), optional(&launch.group));
        let (on, raw, items) = (self.raw(), kernel.raw(), &raw const launch.items);
        let (_, count, after, event) = order.parts();
        // SAFETY: each size is null or points at one value, for the one dimension.
        unsafe {
            call!(clEnqueueNDRangeKernel(on, raw, 1, offset, items, group, count, after, event))
        }
    }
}

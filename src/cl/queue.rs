//! A queue, and commands that are complete when their method returns.

use std::ptr::{null, null_mut};

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE};
use opencl3::types::{cl_bool, cl_command_queue, cl_event};

use super::event::{Event, split};
use super::{Context, HostBuffer, Kernel, Memory, Result};
use crate::board::{Split, now_ns};
use crate::model::Wait;

const ORIGIN: [usize; 3] = [0; 3];

reference!(QueueRef, clReleaseCommandQueue);

pub struct Queue {
    reference: QueueRef,
    pub(super) kind: QueueKind,
    pub(super) since_1_2: bool,
}

#[derive(Clone, Copy, Default)]
pub struct QueueKind {
    /// Each command gives its [`Split`].
    pub profiled: bool,
    pub out_of_order: bool,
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
pub(super) struct Order {
    pub blocking: bool,
    pub after: Option<cl_event>,
    /// Where to put the command's event; null for none.
    pub event: *mut cl_event,
}

impl Order {
    /// The wait list points into `self`.
    pub(super) fn parts(&self) -> (cl_bool, u32, *const cl_event, *mut cl_event) {
        let after = self.after.as_ref().map_or(null(), std::ptr::from_ref);
        (self.blocking.into(), self.after.is_some().into(), after, self.event)
    }
}

impl Queue {
    pub fn new(context: &Context) -> Result<Self> {
        Self::of_kind(context, QueueKind::default())
    }

    pub fn of_kind(context: &Context, kind: QueueKind) -> Result<Self> {
        let flag = |wanted, flag| if wanted { flag } else { 0 };
        let properties = flag(kind.profiled, CL_QUEUE_PROFILING_ENABLE)
            | flag(kind.out_of_order, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let device = context.device.device.id();
        // SAFETY: the device is the context's.
        let raw = unsafe { create!(clCreateCommandQueue(context.raw(), device, properties)) }?;
        Ok(Self { reference: QueueRef(raw), kind, since_1_2: context.device.since_1_2 })
    }

    pub fn raw(&self) -> cl_command_queue {
        self.reference.0
    }

    pub fn flush(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { call!(clFlush(self.raw())) }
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
        if to.by_mapping {
            return self.write_mapped(to, &from[first..], wait);
        }
        // SAFETY: `complete` waits for the command. If it cannot, a `HostBuffer` is never freed.
        self.complete(wait, |order| unsafe { self.enqueue_write(to, &from[first..], order) })
    }

    /// Copies all of `from` to the start of `to`.
    #[inline]
    pub fn read(&self, from: &Memory, to: &mut HostBuffer, wait: Wait) -> Result<Option<Split>> {
        if from.by_mapping {
            return self.read_mapped(from, to, wait);
        }
        // SAFETY: as in `write`.
        self.complete(wait, |order| unsafe { self.enqueue_read(from, to, order) })
    }

    #[inline]
    pub fn launch(&self, kernel: &Kernel, launch: Launch, wait: Wait) -> Result<Option<Split>> {
        let wait = wait.without_blocking();
        // SAFETY: `complete` makes a valid order.
        self.complete(wait, |order| unsafe { self.enqueue_launch(kernel, launch, order) })
    }

    #[inline]
    pub(super) fn complete(
        &self,
        wait: Wait,
        enqueue: impl FnOnce(Order) -> Result<()>,
    ) -> Result<Option<Split>> {
        let QueueKind { profiled, out_of_order } = self.kind;
        let clock = || if profiled { now_ns() } else { 0 };
        // A blocking write may return before it is complete. Until then it has no stamps, and an
        // out-of-order queue may start the next command.
        let wants_event = wait == Wait::Event || profiled || wait == Wait::Blocking && out_of_order;
        let mut raw = null_mut();
        let place = if wants_event { &raw mut raw } else { null_mut() };
        let began = clock();
        enqueue(Order { blocking: wait == Wait::Blocking, after: None, event: place })?;
        let enqueued = clock();
        let event = wants_event.then(|| Event::own(raw));
        match &event {
            _ if wait == Wait::Finish => self.finish()?,
            Some(event) => event.wait()?,
            None => {}
        }
        let ended = clock();
        Ok(match event {
            Some(event) if profiled => {
                Some(split(enqueued - began, ended - began, event.stamps()?))
            }
            _ => None,
        })
    }

    /// # Safety
    /// `order` must be valid, and `from` must stay unchanged until the command is complete.
    #[inline]
    pub(super) unsafe fn enqueue_write(
        &self,
        to: &Memory,
        from: &[u32],
        order: Order,
    ) -> Result<()> {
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
    pub(super) unsafe fn enqueue_read(
        &self,
        from: &Memory,
        to: &mut [u32],
        order: Order,
    ) -> Result<()> {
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
    pub(super) unsafe fn enqueue_launch(
        &self,
        kernel: &Kernel,
        launch: Launch,
        order: Order,
    ) -> Result<()> {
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

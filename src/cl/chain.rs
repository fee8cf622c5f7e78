//! An upload, a launch and a download that run while their thread goes on.

use std::ptr::null_mut;
use std::sync::Arc;

use super::event::Event;
use super::mapping::Mapping;
use super::queue::Order;
use super::{HostBuffer, Kernel, Launch, Memory, Queue, Result};
use crate::model::Wait;

/// Commands that run one after another, on either kind of queue. All go to the same queue.
///
/// It holds the host memory that they use. Each [`Self::write`] must be followed by one
/// [`Self::read`] and one [`Self::collect`].
pub struct Chain {
    input: Arc<HostBuffer>,
    wait: Wait,
    /// The latest command's event, where something must wait for it.
    last: Option<Event>,
    output: Option<HostBuffer>,
    mapping: Option<Mapping>,
    /// The driver may be using `input` or `output`.
    under_way: bool,
}

impl Chain {
    pub fn new(input: Arc<HostBuffer>, wait: Wait) -> Self {
        Self { input, wait, last: None, output: None, mapping: None, under_way: false }
    }

    /// Fills all of `to` from the input's words that begin at `first`. A mapping is waited for.
    #[inline]
    pub fn write(&mut self, queue: &Queue, to: &Memory, first: usize) -> Result<()> {
        self.under_way = true;
        let (from, last) = (&self.input[first..], &mut self.last);
        // SAFETY: `add` makes a valid order. The input never changes, and outlives the command. The
        // map blocks, so the mapping is complete when it is filled.
        unsafe {
            if !to.by_mapping {
                return add(last, queue, false, |order| queue.enqueue_write(to, from, order));
            }
            let blocking =
                |order| queue.enqueue_map_to_write(to, Order { blocking: true, ..order });
            let mapping = add(last, queue, false, blocking)?;
            mapping.fill_from(from);
            add(last, queue, false, |order| queue.enqueue_unmap(to, mapping, order))
        }
    }

    #[inline]
    pub fn launch(&mut self, queue: &Queue, kernel: &Kernel, launch: Launch) -> Result<()> {
        // SAFETY: `add` makes a valid order.
        add(&mut self.last, queue, false, |order| unsafe {
            queue.enqueue_launch(kernel, launch, order)
        })
    }

    /// Has all of `from` copied to `to`. A read that blocks is left to [`Self::collect`].
    #[inline]
    pub fn read(&mut self, queue: &Queue, from: &Memory, to: HostBuffer) -> Result<()> {
        self.under_way = true;
        assert!(self.output.replace(to).is_none(), "the previous read was collected");
        if self.wait == Wait::Blocking { Ok(()) } else { self.enqueue_read(queue, from) }
    }

    #[inline]
    fn enqueue_read(&mut self, queue: &Queue, from: &Memory) -> Result<()> {
        let to = self.output.as_mut().expect("a read was asked for");
        add(&mut self.last, queue, self.wait == Wait::Event, |order| {
            let order = Order { blocking: self.wait == Wait::Blocking, ..order };
            // SAFETY: `add` makes a valid order, and `output` is out of reach until `collect`.
            unsafe {
                if !from.by_mapping {
                    return queue.enqueue_read(from, to, order);
                }
                self.mapping = Some(queue.enqueue_map_to_read(from, order)?);
            }
            Ok(())
        })
    }

    /// Waits for the read of `from`, and gives its data. With [`Wait::Finish`] that completes the
    /// queue's `others` too, which then need no wait of their own.
    #[inline]
    pub fn collect<'a>(
        &mut self,
        queue: &Queue,
        from: &Memory,
        others: impl Iterator<Item = &'a mut Self>,
    ) -> Result<HostBuffer> {
        match self.wait {
            Wait::Event => self.last.take().expect("the read gave an event").wait()?,
            Wait::Blocking => self.enqueue_read(queue, from)?,
            Wait::Finish if self.under_way => {
                queue.finish()?;
                others.for_each(|other| other.under_way = false);
            }
            Wait::Finish => {}
        }
        (self.under_way, self.last) = (false, None);
        let mut output = self.output.take().expect("a read was asked for");
        if let Some(mapping) = self.mapping.take() {
            // SAFETY: the map is complete, and `add` makes a valid order.
            unsafe {
                mapping.copy_to(&mut output);
                let unmap = |order| queue.enqueue_unmap(from, mapping, order);
                add(&mut self.last, queue, false, unmap)?;
            }
        }
        Ok(output)
    }
}

/// Enqueues a command after `last`, and makes it the last. An in-order queue needs no events for that.
#[inline]
fn add<T>(
    last: &mut Option<Event>,
    queue: &Queue,
    waited_for: bool,
    enqueue: impl FnOnce(Order) -> Result<T>,
) -> Result<T> {
    let wants_event = waited_for || queue.kind.out_of_order;
    let mut raw = null_mut();
    let event = if wants_event { &raw mut raw } else { null_mut() };
    let value = enqueue(Order { blocking: false, after: last.as_ref().map(Event::raw), event })?;
    *last = wants_event.then(|| Event::own(raw));
    Ok(value)
}

impl Drop for Chain {
    fn drop(&mut self) {
        if self.under_way {
            std::mem::forget((Arc::clone(&self.input), self.output.take()));
        }
    }
}

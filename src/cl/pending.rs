//! Commands that are still under way when their method returns.

use std::marker::PhantomData;
use std::ptr::null_mut;

use opencl3::event::CL_COMPLETE;

use super::fault::code_name;
use super::queue::Order;
use super::{Event, HostBuffer, Memory, Queue, Result, has_fault, wrong_after};
use crate::board::Call;

/// A command that borrows host memory until it is complete. Dropping it waits; never forget it.
///
/// After a fault nothing waits, and a [`HostBuffer`] is never freed.
#[must_use]
pub struct Pending<'a> {
    event: Event,
    complete: bool,
    memory: PhantomData<&'a HostBuffer>,
}

impl Pending<'_> {
    fn new(event: Event) -> Self {
        Self { event, complete: false, memory: PhantomData }
    }

    pub fn event(&self) -> &Event {
        &self.event
    }

    pub fn wait(&mut self) -> Result<()> {
        self.complete = true;
        self.event.wait()
    }

    /// Checks, without waiting, the promise of `call` that this command, `what`, is complete.
    pub fn expect_complete(mut self, what: &str, call: Call) -> Result<()> {
        self.complete = true;
        let state = match self.event.status()? {
            CL_COMPLETE => return Ok(()),
            1 => "CL_RUNNING".into(),
            2 => "CL_SUBMITTED".into(),
            3 => "CL_QUEUED".into(),
            code => code_name(code),
        };
        Err(wrong_after(call, format!("{what}'s event is {state} after {call}")))
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if !self.complete && !has_fault() {
            // A failure is already on the board.
            let _ = self.wait();
        }
    }
}

/// Host memory for reads that may never end. Nobody looks at it, and it is never freed.
pub struct Sink(&'static mut [u32]);

impl Sink {
    pub fn new(words: usize) -> Self {
        Self(vec![0; words].leak())
    }
}

impl Queue {
    /// Like [`Queue::write`], once the events in `after` are complete.
    pub fn write_later<'a>(
        &self,
        to: &Memory,
        from: &'a HostBuffer,
        first: usize,
        after: &[&Event],
    ) -> Result<Pending<'a>> {
        // SAFETY: the `Pending` borrows `from` until the command is complete.
        later(after, |order| unsafe { self.enqueue_write(to, &from[first..], order) })
            .map(Pending::new)
    }

    /// Like [`Queue::read`], once the events in `after` are complete.
    pub fn read_later<'a>(
        &self,
        from: &Memory,
        to: &'a mut HostBuffer,
        after: &[&Event],
    ) -> Result<Pending<'a>> {
        // SAFETY: the `Pending` borrows `to` alone until the command is complete.
        later(after, |order| unsafe { self.enqueue_read(from, to, order) }).map(Pending::new)
    }

    /// A read that nobody has to wait for.
    pub fn read_and_discard(
        &self,
        from: &Memory,
        to: &mut Sink,
        after: &[&Event],
    ) -> Result<Event> {
        // SAFETY: a sink lives for ever, and only the driver touches it.
        later(after, |order| unsafe { self.enqueue_read(from, to.0, order) })
    }

    /// Copies all of one buffer to the start of another.
    pub fn copy_later(&self, from: &Memory, to: &Memory, after: &[&Event]) -> Result<Event> {
        later(after, |order| {
            let (on, source, target) = (self.raw(), from.raw(), to.raw());
            let (_, count, after, event) = order.parts();
            // SAFETY: the objects are alive, and no host memory is involved.
            unsafe {
                call!(clEnqueueCopyBuffer(
                    on, source, target, 0, 0, from.bytes, count, after, event
                ))
            }
        })
    }
}

fn later(after: &[&Event], enqueue: impl FnOnce(Order) -> Result<()>) -> Result<Event> {
    let mut list = [null_mut(); 2];
    after.iter().enumerate().for_each(|(at, event)| list[at] = event.raw());
    let mut event = null_mut();
    enqueue(Order { blocking: false, after: &list[..after.len()], event: &raw mut event })?;
    Ok(Event::own(event))
}

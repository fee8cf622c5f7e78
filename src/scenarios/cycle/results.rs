//! One thread's host buffers for results, and their checking.

use std::collections::VecDeque;

use super::checkers::{Checkers, Submitted};
use super::exact::Rows;
use crate::cl::{self, HostBuffer, Result};
use crate::scenarios::parts::compare::Difference;
use crate::scenarios::parts::prefetch::prefetch;

/// About as much as a core can have on its way from memory at once.
const PREFETCH_WORDS: usize = 1024;

/// Which input a result came from, and in which measured cycle.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub window: usize,
    pub cycle: Option<u64>,
}

/// One for each cycle in flight, one for the result that is being checked meanwhile, and one more
/// where spare cores do the checking.
pub fn buffer_count(depth: u32, with_checkers: bool) -> usize {
    depth as usize + 1 + usize::from(with_checkers)
}

/// Fields are released in this order.
pub struct Results<'a> {
    /// An earlier result, while spare cores check it.
    submitted: Option<(Submitted<'a>, Origin)>,
    /// The latest result, until it is checked.
    latest: Option<(HostBuffer, Origin)>,
    /// They take strict turns, so none is used again for the same window.
    free: VecDeque<HostBuffer>,
    /// For the whole pool. `None` with `--verify off`.
    expected: Option<&'a Rows>,
    checkers: Option<&'a Checkers>,
    thread: u32,
}

impl<'a> Results<'a> {
    pub fn new(
        buffers: Vec<HostBuffer>,
        expected: Option<&'a Rows>,
        checkers: Option<&'a Checkers>,
        thread: u32,
    ) -> Self {
        Self { submitted: None, latest: None, free: buffers.into(), expected, checkers, thread }
    }

    /// The buffer for the next read.
    #[inline]
    pub fn take(&mut self) -> HostBuffer {
        self.free.pop_front().expect("there are as many as `buffer_count` says")
    }

    /// A buffer to borrow between cycles. It is the last to get a read, which lets the warm-up
    /// touch both where there are two.
    pub fn spare(&mut self) -> &mut HostBuffer {
        self.free.back_mut().expect("no cycle is under way")
    }

    #[inline]
    pub fn arrived(&mut self, result: HostBuffer, origin: Origin) {
        if self.expected.is_none() {
            self.free.push_back(result);
        } else {
            assert!(self.latest.replace((result, origin)).is_none(), "every result is checked");
        }
    }

    /// Each call asks for the next part of the latest result. A device leaves it in no cache, and
    /// fetching it during other calls takes most of the cost out of a small check.
    #[inline]
    pub fn fetcher(&self) -> impl FnMut() {
        let words = self.latest.as_ref().map_or(&[][..], |(result, _)| result);
        let mut parts = words.chunks(PREFETCH_WORDS);
        move || prefetch(parts.next().unwrap_or_default())
    }

    /// Checks the latest result, or has spare cores begin to.
    #[inline]
    pub fn check(&mut self) -> Result<()> {
        let Some(((result, origin), expected)) = self.latest.take().zip(self.expected) else {
            return Ok(());
        };
        result.check_ends()?;
        let Some(checkers) = self.checkers else {
            let first_wrong = expected.first_difference(origin.window, &result);
            return self.checked(result, first_wrong, origin);
        };
        self.settle()?;
        self.submitted = Some((checkers.submit(self.thread, result, origin.window), origin));
        Ok(())
    }

    /// Completes the check that spare cores began.
    pub fn settle(&mut self) -> Result<()> {
        let Some((submitted, origin)) = self.submitted.take() else { return Ok(()) };
        let (result, first_wrong) = submitted.collect();
        self.checked(result, first_wrong, origin)
    }

    #[inline]
    fn checked(
        &mut self,
        result: HostBuffer,
        wrong: Option<Difference>,
        origin: Origin,
    ) -> Result<()> {
        if let Some(Difference { index, found, expected }) = wrong {
            return Err(cl::wrong_data("the result", index, found, expected, origin.cycle));
        }
        self.free.push_back(result);
        Ok(())
    }
}

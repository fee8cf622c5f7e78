//! Where the processes of one trial wait for each other. The supervisor lets them go on.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// One process's side of it.
#[repr(C)]
pub struct Meeting {
    /// How many meetings it has come to, and how many of them are over.
    reached: AtomicU32,
    ended: AtomicU32,
    /// Its own while it waits, and then whether any process had it.
    wish: AtomicU32,
}

impl Meeting {
    pub(super) fn clear(&self) {
        [&self.reached, &self.ended].iter().for_each(|count| count.store(0, Relaxed));
    }

    pub fn arrive(&self, wish: bool) {
        self.wish.store(wish.into(), Relaxed);
        self.reached.fetch_add(1, Release);
    }

    /// Once the meeting is over, whether any process came with the wish.
    pub fn result(&self) -> Option<bool> {
        let is_over = self.ended.load(Acquire) == self.reached.load(Acquire);
        is_over.then(|| self.wish.load(Relaxed) != 0)
    }

    /// Lets all go on, if all have come.
    pub fn end<'a>(all: impl Iterator<Item = &'a Self> + Clone) {
        if all.clone().all(|one| one.result().is_none()) {
            let wish = all.clone().any(|one| one.wish.load(Relaxed) != 0);
            for one in all {
                one.wish.store(wish.into(), Relaxed);
                one.ended.store(one.reached.load(Relaxed), Release);
            }
        }
    }
}

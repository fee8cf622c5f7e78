//! Lets two stress threads act on one object at the same instant.
//!
//! No thread depends on a partner, so any number may take part, and each may stop at any time.
//! With one thread nothing is concurrent, which keeps that count a true control.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// How long an offer stands.
const PATIENCE: Duration = Duration::from_millis(1);

pub struct Meeting<T> {
    offer: Mutex<Option<T>>,
    /// How many offers have been taken or withdrawn.
    closed: AtomicU64,
    patience: Duration,
}

impl<T> Meeting<T> {
    pub fn new(threads: u32) -> Self {
        let patience = if threads > 1 { PATIENCE } else { Duration::ZERO };
        Self { offer: Mutex::new(None), closed: AtomicU64::new(0), patience }
    }

    /// Acts on `mine` just as another thread acts on `theirs`, or on both if none comes in time.
    /// Before that, it serves as the other thread for any that waits.
    pub fn together(&self, mine: T, theirs: T, mut act: impl FnMut(T)) {
        let number = loop {
            let mut offer = self.lock();
            if offer.is_none() {
                *offer = Some(theirs);
                break self.closed.load(Acquire);
            }
            act(self.close(offer));
        };
        let stands = || self.closed.load(Acquire) == number;
        let began = Instant::now();
        // A thread that slept would wake long after the other had acted.
        while stands() && began.elapsed() < self.patience {
            std::hint::spin_loop();
        }
        let withdrawn =
            stands().then(|| self.lock()).filter(|_| stands()).map(|offer| self.close(offer));
        act(mine);
        withdrawn.map(act);
    }

    fn lock(&self) -> MutexGuard<'_, Option<T>> {
        self.offer.lock().expect("a panic ends the process")
    }

    fn close(&self, mut offer: MutexGuard<Option<T>>) -> T {
        self.closed.fetch_add(1, Release);
        offer.take().expect("an offer stands")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_is_acted_on_once() {
        for threads in [1, 2, 5] {
            let (meeting, acted) = (&Meeting::new(threads), &Mutex::new(Vec::new()));
            std::thread::scope(|scope| {
                for thread in 0..threads {
                    let halves = (thread * 100..).step_by(2).take(50);
                    let act = |half| acted.lock().unwrap().push(half);
                    scope.spawn(move || {
                        halves.for_each(|half| meeting.together(half, half + 1, act))
                    });
                }
            });
            let mut acted = acted.lock().unwrap();
            acted.sort_unstable();
            assert_eq!(*acted, (0..threads * 100).collect::<Vec<_>>());
        }
    }
}

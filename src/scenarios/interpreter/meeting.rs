//! Lets two stress threads act on one object at the same instant.
//!
//! No thread depends on a partner, so any number may take part, and each may stop at any time.
//! With one thread nothing is concurrent, which keeps that count a true control.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::cl::sanitizer;

/// How long an offer stands.
const PATIENCE: Duration = Duration::from_millis(1);

/// Whoever takes it keeps the token until it has acted. Its byte gives a sanitizer an address.
type Offer<T> = (T, Arc<u8>);

pub struct Meeting<T> {
    offer: Mutex<Option<Offer<T>>>,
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
    /// Before that, it serves as the other thread for any that waits. It returns once both are done.
    pub fn together(&self, mine: T, theirs: T, mut act: impl FnMut(T)) {
        let mut token = Arc::new(0);
        let number = loop {
            let mut offer = self.lock();
            if offer.is_none() {
                sanitizer::release(&*token);
                *offer = Some((theirs, Arc::clone(&token)));
                break self.closed.load(Acquire);
            }
            let (other, others_token) = self.close(offer);
            sanitizer::acquire(&*others_token);
            act(other);
            sanitizer::release(&*others_token);
        };
        let stands = || self.closed.load(Acquire) == number;
        let began = Instant::now();
        // A thread that slept would wake long after the other had acted.
        while stands() && began.elapsed() < self.patience {
            std::hint::spin_loop();
        }
        let withdrawn = match stands().then(|| self.lock()) {
            Some(offer) if stands() => Some(self.close(offer).0),
            _ => None,
        };
        act(mine);
        withdrawn.map(act);
        while Arc::get_mut(&mut token).is_none() {
            std::thread::yield_now();
        }
        sanitizer::acquire(&*token);
    }

    fn lock(&self) -> MutexGuard<'_, Option<Offer<T>>> {
        self.offer.lock().expect("a panic ends the process")
    }

    fn close(&self, mut offer: MutexGuard<Option<Offer<T>>>) -> Offer<T> {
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

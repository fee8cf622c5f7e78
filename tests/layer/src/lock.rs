//! A slow call that only one thread of a queue, context, process or machine can be in.

use crate::call::{Call, query_word};
use crate::table::driver;
use crate::{fault, log};
use std::collections::BTreeMap;
use std::fs::File;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::sleep;
use std::time::Duration;

const QUEUE_CONTEXT: u32 = 0x1090;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Queue,
    Context,
    Process,
    Device,
}

impl std::str::FromStr for Scope {
    type Err = ();

    fn from_str(word: &str) -> Result<Self, ()> {
        match word {
            "queue" => Ok(Self::Queue),
            "context" => Ok(Self::Context),
            "process" => Ok(Self::Process),
            "device" => Ok(Self::Device),
            _ => Err(()),
        }
    }
}

/// A fair lock, so that no thread starves.
#[derive(Default)]
struct TicketLock {
    /// The tickets that were taken, and those that were served.
    counts: Mutex<(u64, u64)>,
    served: Condvar,
}

impl TicketLock {
    fn hold(&self, work: impl FnOnce()) {
        let mut counts = self.counts.lock().unwrap();
        let ticket = counts.0;
        counts.0 += 1;
        drop(self.served.wait_while(counts, |counts| counts.1 != ticket));
        work();
        self.counts.lock().unwrap().1 += 1;
        self.served.notify_all();
    }
}

/// Sleeps while it holds the lock of the call's scope.
pub fn stall(scope: Scope, time: Duration, call: &Call) {
    static LOCKS: Mutex<BTreeMap<usize, Arc<TicketLock>>> = Mutex::new(BTreeMap::new());
    let queue = call.arg("queue");
    let owner = match scope {
        Scope::Queue => queue,
        // SAFETY: the queue is the caller's.
        Scope::Context => unsafe {
            query_word(driver::clGetCommandQueueInfo, queue, QUEUE_CONTEXT)
        },
        Scope::Process | Scope::Device => 0,
    };
    let lock = Arc::clone(LOCKS.lock().unwrap().entry(owner).or_default());
    lock.hold(|| {
        let _across_processes = (scope == Scope::Device).then(locked_file);
        sleep(time);
    });
}

/// It stays locked until it is dropped, or its process ends.
fn locked_file() -> File {
    let file = log::open_beside("lock", "scope=device");
    file.lock().unwrap_or_else(|error| fault::die(&format!("cannot lock: {error}")));
    file
}

//! Gives the CPUs to the workers that have [`Priority::First`].
//!
//! No priority can be raised without privileges, so that of the others is lowered, for the rest of
//! their short lives. Lowering it from the start would let the machine's other work starve them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::process::Process;
use crate::model::Priority;

/// How many such trials are under way.
static FIRST: AtomicUsize = AtomicUsize::new(0);

/// Of one trial, for as long as it runs.
#[derive(Default)]
pub struct Claim(Priority);

impl Claim {
    pub fn new(priority: Priority) -> Self {
        FIRST.fetch_add(usize::from(priority == Priority::First), Relaxed);
        Self(priority)
    }

    /// Call it often.
    pub fn apply_to(&self, workers: &[Process]) {
        if self.0 == Priority::GivesWay && FIRST.load(Relaxed) > 0 {
            workers.iter().for_each(Process::lower_priority);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        FIRST.fetch_sub(usize::from(self.0 == Priority::First), Relaxed);
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_worker_gives_way_only_if_it_is_asked_to_and_while_another_goes_first() {
        use Priority::*;
        let nice_of = |id| procfs::process::Process::new(id as i32).unwrap().stat().unwrap().nice;
        let nice = |priority| {
            let mut command = std::process::Command::new("sleep");
            command.arg("60");
            let worker = Process::spawn(command).unwrap();
            Claim::new(priority).apply_to(std::slice::from_ref(&worker));
            let nice = nice_of(worker.id());
            worker.end();
            nice
        };
        let own = nice_of(std::process::id());
        assert_eq!(nice(GivesWay), own);
        let first = Claim::new(First);
        assert_eq!([GivesWay, Usual, First].map(nice), [(own + 10).min(19), own, own]);
        drop(first);
        assert_eq!(nice(GivesWay), own);
    }
}

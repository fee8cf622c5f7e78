//! Samples where the stress threads are: the call from the board, and the state from the OS.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;

use super::process::Process;
use super::workers::Workers;
use crate::board::{Board, Call};
use crate::model::{CallSamples, Measures, STRESS_THREAD_PREFIX, ThreadStates};

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
/// A pause lasts this many times what the sample cost, so that sampling leaves the CPUs alone.
const PAUSE_FACTOR: u32 = 30;

/// A stress thread in one call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    process: usize,
    slot: u32,
    call: Option<Call>,
    is_running: bool,
}

#[derive(Default)]
pub struct ThreadSampler {
    seen: BTreeMap<Place, u64>,
    samples: u64,
    /// Summed over the samples.
    runnable: u64,
    /// `None` until the window has opened.
    next: Option<Instant>,
}

impl ThreadSampler {
    /// Until the next sample. Outside the window none is taken, and there is no hurry.
    pub fn pause(&self) -> Duration {
        let left = self.next.and_then(|next| next.checked_duration_since(Instant::now()));
        left.unwrap_or(Duration::MAX)
    }

    /// Takes a sample, if one is due.
    pub fn tick(&mut self, boards: &[Board], workers: &[Process]) {
        if self.next.is_some_and(|next| Instant::now() < next) {
            return;
        }
        let cost = ThreadTime::now();
        for (process, (board, worker)) in boards.iter().zip(workers).enumerate() {
            self.sample(process, board, worker.id());
        }
        self.samples += 1;
        self.next = Some(Instant::now() + SHORTEST_PAUSE.max(cost.elapsed() * PAUSE_FACTOR));
    }

    fn sample(&mut self, process: usize, board: &Board, id: u32) {
        let mut found = HashSet::new();
        for (name, is_running) in threads_of(id) {
            self.runnable += u64::from(is_running);
            let number = name.strip_prefix(STRESS_THREAD_PREFIX).and_then(|it| it.parse().ok());
            // A thread that the driver starts inherits its starter's name, and is listed later.
            let Some(number) = number.filter(|&number: &u32| found.insert(number)) else {
                continue;
            };
            let slot = board.stress_slots().nth(number as usize);
            if let Some(slot) = slot.filter(|slot| slot.current_cycle().is_some()) {
                let place = Place { process, slot: number, call: slot.call(), is_running };
                *self.seen.entry(place).or_default() += 1;
            }
        }
    }

    /// Gives the trial, and each of its groups, the samples of its threads.
    pub fn fill_in(&self, workers: &Workers, measures: &mut Measures) {
        measures.thread_states = self.of(|_| true);
        for (group, measures) in workers.config.groups.iter().zip(&mut measures.groups) {
            measures.thread_states = self.of(|place| {
                workers.config.group_of(workers.thread(place.process, place.slot)) == Some(group)
            });
        }
    }

    fn of(&self, is_member: impl Fn(&Place) -> bool) -> Option<ThreadStates> {
        let mut calls: BTreeMap<Option<Call>, CallSamples> = BTreeMap::new();
        for (place, count) in self.seen.iter().filter(|(place, _)| is_member(place)) {
            let samples = calls.entry(place.call).or_default();
            samples.call = place.call.map(|call| call.to_string());
            match place.is_running {
                true => samples.running += count,
                false => samples.blocked += count,
            }
        }
        (!calls.is_empty()).then(|| ThreadStates {
            calls: calls.into_values().collect(),
            runnable: self.runnable as f64 / self.samples as f64,
        })
    }
}

/// Each thread's name, and whether it has or wants a CPU, read as it is asked for. The oldest is first.
#[cfg(target_os = "linux")]
fn threads_of(process: u32) -> impl Iterator<Item = (String, bool)> {
    let threads = procfs::process::Process::new(process as i32).and_then(|it| it.tasks());
    let stats = threads.into_iter().flatten().filter_map(|thread| thread.ok()?.stat().ok());
    stats.map(|stat| (stat.comm, stat.state == 'R'))
}

#[cfg(not(target_os = "linux"))]
fn threads_of(_process: u32) -> impl Iterator<Item = (String, bool)> {
    std::iter::empty()
}

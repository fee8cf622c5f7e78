//! The limits that a worker inherits, and whether one of them explains its failure.
//!
//! Few drivers survive being refused a thread, a file or an address, and that is the machine's doing.

mod cache;
#[cfg(target_os = "linux")]
mod cgroup;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unknown.rs")]
mod os;

use super::process::Process;
use crate::board::Board;
use crate::model::units::{self, MIB};
use crate::model::{
    Cause, DeviceKind, HostLimits, Listing, Outcome, Status, Target, Ulimits, Vitals,
};

// What was refused is in no figure, so a limit counts as reached from this far below it.
/// A compiler's library, or a heap for each of two threads. The largest object comes on top.
const SPARE_BYTES: u64 = 256 * MIB;
const SPARE_FILES: u64 = 16;
/// A thread for each CPU comes on top.
const SPARE_TASKS: u64 = 8;

/// For `run.json`.
pub fn host_limits(targets: &[Target]) -> HostLimits {
    let cgroup = os::cgroup();
    let cached = targets.iter().filter(|target| cache::is_needed_by(&target.platform));
    HostLimits {
        ulimit: inherited(),
        cgroup_tasks: cgroup.most_tasks,
        cgroup_memory_bytes: cgroup.most_memory_bytes,
        cpuset: os::allowed_cpus(),
        kernel_cache: cached.map(is_cpu).max().map(cache::examine),
    }
}

#[cfg(unix)]
pub use os::allowed_cpus;

fn inherited() -> Ulimits {
    os::ulimits(std::process::id()).unwrap_or_default()
}

fn is_cpu(target: &Target) -> bool {
    target.device.kind == DeviceKind::Cpu
}

/// The tightest limits of our cgroups, and how often they have been enforced.
#[derive(Clone, Copy, Default)]
struct CgroupState {
    most_tasks: Option<u64>,
    most_memory_bytes: Option<u64>,
    refused_tasks: u64,
    memory_kills: u64,
}

impl CgroupState {
    fn reached_since(self, before: Self) -> Option<String> {
        if let Some(tasks) = self.most_tasks
            && self.refused_tasks > before.refused_tasks
        {
            return Some(format!(
                "the cgroup's limit of {tasks} processes and threads was reached; \
                 raise its pids.max, or use fewer threads"
            ));
        }
        let memory = units::bytes(self.most_memory_bytes?);
        (self.memory_kills > before.memory_kills).then(|| {
            format!("the cgroup's limit of {memory} was reached; raise it, or lower --mem")
        })
    }
}

/// Follows the limits of a trial's workers.
pub struct LimitWatch {
    cgroup_before: CgroupState,
    /// Each worker's own in the end. One that it lowered on purpose excuses nothing.
    last_ulimits: Vec<Option<Ulimits>>,
    threads: Option<u64>,
}

impl LimitWatch {
    /// Before the first worker starts.
    pub fn begin() -> Self {
        Self { cgroup_before: os::cgroup(), last_ulimits: Vec::new(), threads: None }
    }

    /// Before the workers are killed or reaped.
    pub fn look_last(&mut self, boards: &[Board], workers: &[Process]) {
        for (board, worker) in boards.iter().zip(workers) {
            board.header().note_use(&worker.vitals());
        }
        // `ulimit -u` bounds them all together.
        self.threads = boards.iter().map(|board| board.header().most_use().threads).sum();
        self.last_ulimits = workers.iter().map(|worker| os::ulimits(worker.id())).collect();
    }

    /// The limit behind this end of a trial, and what to change.
    pub fn behind(&self, outcome: &Outcome, trial: &Circumstances) -> Option<String> {
        let Circumstances { process, board, target, largest_object, output } = *trial;
        // No limit makes a driver report success for wrong data, or a kernel break a rule.
        let wrong_data = outcome.faults.iter().any(|fault| fault.offset.is_some());
        if wrong_data
            || matches!(
                outcome.cause,
                Some(Cause::InvalidKernel | Cause::ChangedGuard | Cause::BrokenRule)
            )
            || !(outcome.status.is_failure() || outcome.status == Status::Aborted)
        {
            return None;
        }
        self.reached(process, board, largest_object).or_else(|| {
            if !cache::is_needed_by(&target.platform) {
                return None;
            }
            let cache = cache::examine(is_cpu(target));
            let in_use = !board.header().is_warm() || output.contains(&cache.path);
            if in_use { cache::advice(&cache) } else { None }
        })
    }

    /// The limit that may have kept a driver from listing its devices, and what to change.
    pub fn behind_listing(&self, board: &Board, listing: Option<&Listing>) -> Option<String> {
        let platforms = listing.map_or(&[][..], |listing| &listing.platforms);
        let mut empty = platforms.iter().filter(|(_, devices)| devices.is_empty()).peekable();
        if !platforms.is_empty() && empty.peek().is_none() {
            return None;
        }
        self.reached(0, board, 0).or_else(|| {
            empty.find(|(platform, _)| cache::is_needed_by(platform))?;
            cache::advice(&cache::examine(false))
        })
    }

    fn reached(&self, process: usize, board: &Board, largest_object: u64) -> Option<String> {
        if let Some(limit) = os::cgroup().reached_since(self.cgroup_before) {
            return Some(limit);
        }
        let limits = still_in_force(inherited(), self.last_ulimits.get(process).copied().flatten());
        let other_tasks = os::tasks_of_user().map(|tasks| tasks + num_cpus::get() as u64);
        let used = Vitals { threads: self.threads, ..board.header().most_use() };
        reached_ulimit(limits, &used, other_tasks, largest_object)
    }
}

/// Where and how a trial ran.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    /// The one that failed.
    pub process: usize,
    pub board: &'a Board,
    pub target: &'a Target,
    pub largest_object: u64,
    pub output: &'a str,
}

fn still_in_force(inherited: Ulimits, last: Option<Ulimits>) -> Ulimits {
    let last = last.unwrap_or(inherited);
    let kept = |of: fn(Ulimits) -> Option<u64>| of(inherited).filter(|&it| of(last) == Some(it));
    Ulimits {
        processes: kept(|limits| limits.processes),
        address_bytes: kept(|limits| limits.address_bytes),
        data_bytes: kept(|limits| limits.data_bytes),
        open_files: kept(|limits| limits.open_files),
        ..inherited
    }
}

/// `other_tasks` is `None` for a user whom `ulimit -u` does not bind.
fn reached_ulimit(
    limits: Ulimits,
    used: &Vitals,
    other_tasks: Option<u64>,
    largest_object: u64,
) -> Option<String> {
    let tasks = other_tasks.map(|others| others.saturating_add(used.threads.unwrap_or(1)));
    let spare_bytes = SPARE_BYTES + largest_object;
    let [count, bytes]: [fn(u64) -> String; 2] = [|n| n.to_string(), units::bytes];
    [
        ('n', limits.open_files, used.handles, SPARE_FILES, count, "open files"),
        ('u', limits.processes, tasks, SPARE_TASKS, count, "processes and threads"),
        ('v', limits.address_bytes, used.peak_address_bytes, spare_bytes, bytes, "of addresses"),
        ('d', limits.data_bytes, used.data_bytes, spare_bytes, bytes, "of data"),
    ]
    .into_iter()
    .find_map(|(flag, limit, used, spare, show, unit)| {
        (used?.saturating_add(spare) >= limit?).then_some(format!(
            "the limit of {} {unit} was reached; raise `ulimit -{flag}`",
            show(limit?)
        ))
    })
}

/// What `outcome` becomes once `limit` is known to be behind it.
pub fn excused(outcome: Outcome, limit: String) -> Outcome {
    let printed = outcome.last_message.iter().map(|line| format!("the worker printed: {line}"));
    let ended = format!("at that limit the trial ended as {}", outcome.summary());
    let notes = [ended].into_iter().chain(printed).collect();
    Outcome { phase: outcome.phase, notes, ..Outcome::aborted_by_system(limit) }
}

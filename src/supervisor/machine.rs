//! Facts about this machine.

use sysinfo::{
    CpuRefreshKind, MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, RefreshKind,
    System,
};

use crate::model::Machine;

pub fn machine() -> Machine {
    let system = look(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let cpu = system.as_ref().and_then(|system| system.cpus().first());
    Machine {
        host: host_name(),
        os: System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.into()),
        kernel: System::kernel_version().unwrap_or_default(),
        arch: std::env::consts::ARCH.into(),
        cpu: cpu.map(|cpu| cpu.brand().trim().into()).unwrap_or_default(),
        cpus: num_cpus::get(),
        memory_bytes: system.as_ref().map_or(0, System::total_memory),
    }
}

pub fn host_name() -> String {
    System::host_name().unwrap_or_default()
}

/// What a worker could take without swapping, within any limit of its container or batch job.
pub fn free_memory_bytes() -> Option<u64> {
    let mut system = look(RefreshKind::nothing())?;
    let id = sysinfo::get_current_pid().ok()?;
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, nothing);
    let cgroup = system.process(id).and_then(Process::cgroup_limits);
    // A cgroup's own figure for free memory counts the page cache as taken.
    let allowed = cgroup.map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let available = system.available_memory();
    (available > 0).then(|| available.min(allowed.unwrap_or(u64::MAX)))
}

fn look(besides_memory: RefreshKind) -> Option<System> {
    let memory = MemoryRefreshKind::nothing().with_ram();
    System::new_with_specifics(besides_memory.with_memory(memory)).ok()
}

//! Facts about this machine.

use sysinfo::{CpuRefreshKind, System};

use crate::model::Machine;

pub fn machine() -> Machine {
    let mut system = System::new();
    system.refresh_memory();
    system.refresh_cpu_list(CpuRefreshKind::nothing());
    Machine {
        host: System::host_name().unwrap_or_default(),
        os: System::long_os_version().unwrap_or_else(|| std::env::consts::OS.into()),
        kernel: System::kernel_version().unwrap_or_default(),
        arch: std::env::consts::ARCH.into(),
        cpu: system.cpus().first().map(|cpu| cpu.brand().trim().into()).unwrap_or_default(),
        cpus: num_cpus::get(),
        memory_bytes: system.total_memory(),
    }
}

/// What a worker could take without swapping, within any limit of its container.
pub fn free_memory_bytes() -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory();
    // A cgroup's own figure for free memory counts the page cache as taken.
    let allowed = system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let available = system.available_memory();
    (available > 0).then(|| available.min(allowed.unwrap_or(u64::MAX)))
}

//! Limits as `/proc` tells them.

use std::sync::LazyLock;

use procfs::process::{Limit, LimitValue, Process};

use super::CgroupState;
use super::cgroup::Cgroups;
use crate::model::Ulimits;

static CGROUPS: LazyLock<Cgroups> = LazyLock::new(|| {
    let own = Process::myself().and_then(|own| Ok((own.cgroups()?.0, own.mountinfo()?.0)));
    own.map(|(groups, mounts)| Cgroups::new(&groups, &mounts)).unwrap_or_default()
});

/// A process that has ended still tells, until it is reaped.
pub fn ulimits(process: u32) -> Option<Ulimits> {
    let limits = Process::new(process as i32).ok()?.limits().ok()?;
    let soft = |limit: Limit| match limit.soft_limit {
        LimitValue::Value(value) => Some(value),
        LimitValue::Unlimited => None,
    };
    Some(Ulimits {
        processes: soft(limits.max_processes),
        address_bytes: soft(limits.max_address_space),
        data_bytes: soft(limits.max_data_size),
        open_files: soft(limits.max_open_files),
        file_bytes: soft(limits.max_file_size),
        stack_bytes: soft(limits.max_stack_size),
    })
}

pub(super) fn cgroup() -> CgroupState {
    CGROUPS.state()
}

/// The ranges of CPUs that we may run on, each from its first to its last.
pub fn allowed_cpus() -> Option<Vec<(u32, u32)>> {
    Process::myself().ok()?.status().ok()?.cpus_allowed_list
}

/// All that counts against `ulimit -u`, which does not bind root.
pub fn tasks_of_user() -> Option<u64> {
    let user = Process::myself().ok()?.status().ok()?.ruid;
    if user == 0 {
        return None;
    }
    let all = procfs::process::all_processes().ok()?.filter_map(|it| it.ok()?.status().ok());
    Some(all.filter(|status| status.ruid == user).map(|status| status.threads).sum())
}

/// Whether code may be loaded from this folder's file system.
pub fn may_hold_code(folder: &std::path::Path) -> bool {
    use nix::sys::statvfs::{FsFlags, statvfs};
    !statvfs(folder).is_ok_and(|system| system.flags().contains(FsFlags::ST_NOEXEC))
}

//! A system whose limits we cannot read.

use super::CgroupState;
use crate::model::Ulimits;

pub fn ulimits(_process: u32) -> Option<Ulimits> {
    None
}

pub(super) fn cgroup() -> CgroupState {
    CgroupState::default()
}

pub fn allowed_cpus() -> Option<Vec<(u32, u32)>> {
    None
}

pub fn tasks_of_user() -> Option<u64> {
    None
}

pub fn may_hold_code(_folder: &std::path::Path) -> bool {
    true
}

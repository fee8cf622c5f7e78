//! The rule of memory that stress threads share. Nothing orders one's commands with another's.

use super::facts::{Access, Line};
use crate::program::problem::{Result, Rule};

/// An access by the threads of one role.
pub struct SharedUse {
    pub role: usize,
    pub line: Line,
    pub access: Access,
}

/// Thread `n` of `threads` plays role `n` modulo `roles`.
pub fn check(uses: &[SharedUse], roles: usize, threads: usize) -> Result<()> {
    for (number, later) in uses.iter().enumerate() {
        let clashes = |earlier: &&SharedUse| {
            let (own, other) = (&later.access, &earlier.access);
            let on_two_threads = earlier.role != later.role || later.role + roles < threads;
            let own_slices = own.slice_bytes.is_some() && own.slice_bytes == other.slice_bytes;
            on_two_threads && !own_slices && own.conflicts(other)
        };
        if let Some(SharedUse { line, .. }) = uses[..=number].iter().find(clashes) {
            let message = format!(
                "another of {threads} threads may be at line {line}, which uses the same memory"
            );
            let way_out = "give each thread a `slice` of it, or make it under `each thread:`";
            return Rule::OrderedAccess.refuse(later.line, message, way_out);
        }
    }
    Ok(())
}

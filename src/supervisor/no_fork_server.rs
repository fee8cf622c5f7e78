//! Only Linux has a fork server. Elsewhere every worker is spawned.

use super::process::Process;
use crate::model::Assignment;

pub enum ForkServer {}

impl ForkServer {
    pub fn start(_: &Assignment, _library: &str) -> Option<Self> {
        None
    }

    pub(super) fn fork(&self, _board: &std::fs::File) -> std::io::Result<Process> {
        match *self {}
    }
}

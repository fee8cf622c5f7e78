//! The folder that PoCL builds kernels in and runs them from.
//!
//! Other drivers only save time with their cache, so its state never excuses them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::os;
use crate::model::{KernelCache, Platform};

/// About what one build writes.
const PROBE_BYTES: usize = 2 << 20;

pub fn is_needed_by(platform: &Platform) -> bool {
    cfg!(unix) && platform.name == "Portable Computing Language"
}

/// `runs_code` is for a CPU device, which loads its kernels from there as libraries.
pub fn examine(runs_code: bool) -> KernelCache {
    let path = folder();
    // The driver makes what is missing.
    let existing = path.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
    let problem = match write_to(existing) {
        Err(error) => Some(format!("cannot be written ({})", error.kind())),
        Ok(()) if runs_code && !os::may_hold_code(existing) => Some("is mounted noexec".into()),
        Ok(()) => None,
    };
    KernelCache { path: path.to_string_lossy().into_owned(), problem }
}

pub fn advice(KernelCache { path, problem }: &KernelCache) -> Option<String> {
    Some(format!(
        "the kernel cache {path} {}; set POCL_CACHE_DIR to another folder",
        problem.as_ref()?
    ))
}

fn folder() -> PathBuf {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    set("POCL_CACHE_DIR").unwrap_or_else(|| {
        let base = set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache")));
        base.unwrap_or("/tmp".into()).join("pocl/kcache")
    })
}

/// Only writing shows permissions, a read-only mount, a full disk and a quota alike.
fn write_to(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(&vec![1; PROBE_BYTES])
}

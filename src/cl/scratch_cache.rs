//! Keeps programs that will never be built again out of the user's kernel cache.
//!
//! Drivers that follow the XDG convention cache under `XDG_CACHE_HOME`, some of them without bound.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

const VARIABLE: &str = "XDG_CACHE_HOME";
const PREFIX: &str = "clstress-scratch-";
/// No process that builds one program per thread lives this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// This process's cache folder, removed on drop.
pub struct ScratchCache {
    _folder: TempDir,
}

impl ScratchCache {
    /// For a worker's main thread, before it loads OpenCL. `None` where there is no such cache.
    pub fn enter() -> Option<Self> {
        // Not the temporary folder: drivers run code from their cache, which that may forbid.
        let home = || Some(std::env::home_dir().filter(|_| cfg!(unix))?.join(".cache"));
        let cache = std::env::var_os(VARIABLE).map(PathBuf::from).or_else(home)?;
        std::fs::create_dir_all(&cache).ok()?;
        remove_abandoned(&cache);
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(cache).ok()?;
        // SAFETY: no driver is loaded yet, so no other thread reads the environment.
        unsafe { std::env::set_var(VARIABLE, folder.path()) };
        Some(Self { _folder: folder })
    }
}

/// A worker that crashed has left its folder behind.
fn remove_abandoned(cache: &Path) {
    for entry in cache.read_dir().into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && age() > Some(ABANDONED_AFTER)
        {
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_our_old_folders_are_removed() {
        let cache = tempfile::tempdir().unwrap();
        let kept = [("clstress-scratch-a", 2), ("clstress-scratch-b", 0), ("other", 2)].map(
            |(name, days)| {
                let folder = cache.path().join(name);
                std::fs::create_dir(&folder).unwrap();
                let modified = std::time::SystemTime::now() - ABANDONED_AFTER * days;
                std::fs::File::open(&folder).unwrap().set_modified(modified).unwrap();
                remove_abandoned(cache.path());
                folder.exists()
            },
        );
        assert_eq!(kept, [false, true, true]);
    }
}

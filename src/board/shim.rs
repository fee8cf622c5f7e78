//! Puts the shim where a process's dynamic linker takes it for `libOpenCL`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::process::Command;

use nix::sys::memfd::{MFdFlags, memfd_create};
use tempfile::TempDir;

use super::application::{BOARD_VARIABLE, LOADER_VARIABLE};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));
/// What a program may ask for.
const NAMES: [&str; 3] = ["libOpenCL.so", "libOpenCL.so.1", "libOpenCL.so.1.0.0"];

/// It lasts as long as this value.
pub struct Shim {
    /// In memory, since any folder may be mounted `noexec`.
    file: File,
    /// Holds a link to the file under each of [`NAMES`].
    links: TempDir,
}

/// A path at which any descendant can open this file of ours, whichever descriptors it has closed.
pub fn path_of(file: &impl AsRawFd) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

/// The variable's list, with `first` before the user's own entries.
fn before_those_of(name: &str, first: impl Into<OsString>) -> OsString {
    let mut list = first.into();
    if let Some(own) = std::env::var_os(name).filter(|own| !own.is_empty()) {
        list.extend([":".into(), own]);
    }
    list
}

impl Shim {
    pub fn new() -> io::Result<Self> {
        let mut file = File::from(memfd_create("clstress-shim", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(LIBRARY)?;
        let links = tempfile::Builder::new().prefix("clstress-").tempdir()?;
        for name in NAMES {
            std::os::unix::fs::symlink(path_of(&file), links.path().join(name))?;
        }
        Ok(Self { file, links })
    }

    /// Preloading wins over a program's own search path. The library path answers a `dlopen` of
    /// another name than the soname, and outlasts a script that sets `LD_PRELOAD` anew.
    pub fn put_into(&self, command: &mut Command, loader: &str, board: &impl AsRawFd) {
        // The user's own preloads come first, as they would before a loader that is linked.
        let mut preloads = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        preloads.push(if preloads.is_empty() { "" } else { ":" });
        preloads.push(path_of(&self.file));
        command
            .env("LD_PRELOAD", preloads)
            .env("LD_LIBRARY_PATH", before_those_of("LD_LIBRARY_PATH", self.links.path()))
            // AddressSanitizer otherwise refuses to run behind any preloaded library.
            .env("ASAN_OPTIONS", before_those_of("ASAN_OPTIONS", "verify_asan_link_order=0"))
            .env(BOARD_VARIABLE, path_of(board))
            .env(LOADER_VARIABLE, loader);
    }
}

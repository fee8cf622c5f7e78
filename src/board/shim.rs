//! Puts the embedded libraries into a process: the shim, where the dynamic linker takes it for
//! `libOpenCL`, and the delays.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};

use nix::sys::memfd::{MFdFlags, memfd_create};
use tempfile::TempDir;

use super::application::{BOARD_VARIABLE, LOADER_VARIABLE};
use crate::model::Sanitizer;
use crate::model::delays::SEED_VARIABLE;

pub const PRELOAD: &str = "LD_PRELOAD";
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));
const DELAYS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/delays.so"));
/// What a program may ask for.
const NAMES: [&str; 3] = ["libOpenCL.so", "libOpenCL.so.1", "libOpenCL.so.1.0.0"];

/// Its links last as long as this value.
pub struct Shim {
    path: String,
    /// Holds a link to the file under each of [`NAMES`].
    links: TempDir,
}

/// A path at which any descendant can open this file of ours, whichever descriptors it has closed.
pub fn path_of(file: &impl AsRawFd) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())
}

/// The path of a file with these bytes, which lasts as long as this process. It is in memory, since
/// any folder may be mounted `noexec`.
fn in_memory(name: &str, bytes: &[u8]) -> io::Result<String> {
    static FILES: LazyLock<Mutex<HashMap<Vec<u8>, File>>> = LazyLock::new(Mutex::default);
    let mut files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(file) = files.get(bytes) {
        return Ok(path_of(file));
    }
    let mut file = File::from(memfd_create(name, MFdFlags::MFD_CLOEXEC)?);
    file.write_all(bytes)?;
    Ok(path_of(files.entry(bytes.into()).or_insert(file)))
}

/// The list that the command would get in this variable.
fn list_in(command: &Command, name: &str) -> Option<OsString> {
    let set = command.get_envs().find(|(other, _)| *other == name);
    let list = set.map_or_else(|| std::env::var_os(name), |(_, list)| list.map(Into::into));
    list.filter(|list| !list.is_empty())
}

/// Puts `entry` before those that the variable has, with a colon.
pub fn add_first(command: &mut Command, name: &str, entry: impl AsRef<OsStr>) {
    let parts = [Some(entry.as_ref().into()), list_in(command, name)].into_iter().flatten();
    command.env(name, Vec::from_iter(parts).join(OsStr::new(":")));
}

fn add_last(command: &mut Command, name: &str, entry: impl Into<OsString>) {
    let parts = list_in(command, name).into_iter().chain([entry.into()]);
    command.env(name, Vec::from_iter(parts).join(OsStr::new(":")));
}

/// They come first: behind a sanitizer, every call would have one site.
pub fn put_delays_into(command: &mut Command, seed: u64) -> io::Result<()> {
    add_first(command, PRELOAD, in_memory("clstress-delays", DELAYS)?);
    allow_preloads(command);
    command.env(SEED_VARIABLE, seed.to_string());
    Ok(())
}

/// Keeps ThreadSanitizer from checking the copies and allocations of one of our own files. It
/// cannot see the locks that Rust's standard library holds around them.
pub fn hide_from_sanitizer(command: &mut Command, module: &Path) -> io::Result<()> {
    const OPTION: &str = "suppressions=";
    let name = &Sanitizer::Thread.options_variable();
    let Some(options) = list_in(command, name) else { return Ok(()) };
    // It reads only one such file.
    let options = options.to_string_lossy();
    let earlier = options.rsplit([':', ' ', ',']).find_map(|option| option.strip_prefix(OPTION));
    let earlier = earlier.map(|path| path.trim_matches(['"', '\''])).filter(|it| !it.is_empty());
    let read = |path| {
        std::fs::read_to_string(path)
            .map_err(|error| io::Error::other(format!("{name} names {path}: {error}")))
    };
    let earlier = earlier.map(read).transpose()?.unwrap_or_default();
    let all = format!("{earlier}\ncalled_from_lib:^{}$\n", module.display());
    let path = in_memory("clstress-suppressions", all.as_bytes())?;
    add_last(command, name, format!("{OPTION}{path}"));
    Ok(())
}

/// AddressSanitizer otherwise refuses to run behind any preloaded library.
fn allow_preloads(command: &mut Command) {
    add_first(command, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

impl Shim {
    pub fn new() -> io::Result<Self> {
        let path = in_memory("clstress-shim", LIBRARY)?;
        let links = tempfile::Builder::new().prefix("clstress-").tempdir()?;
        for name in NAMES {
            std::os::unix::fs::symlink(&path, links.path().join(name))?;
        }
        Ok(Self { path, links })
    }

    /// Preloading wins over a program's own search path. The library path answers a `dlopen` of
    /// another name than the soname, and outlasts a script that sets `LD_PRELOAD` anew.
    pub fn put_into(&self, command: &mut Command, loader: &str, board: &impl AsRawFd) {
        // The user's own preloads come first, as they would before a loader that is linked.
        add_last(command, PRELOAD, &self.path);
        add_first(command, "LD_LIBRARY_PATH", self.links.path());
        allow_preloads(command);
        // If this fails, a report on the shim is still not taken for the driver's.
        let _ = hide_from_sanitizer(command, self.path.as_ref());
        command.env(BOARD_VARIABLE, path_of(board)).env(LOADER_VARIABLE, loader);
    }
}

//! Finds the sanitizer runtime that a driver needs. It works only if a process starts with it.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use goblin::elf::Elf;
use memmap2::Mmap;

use super::{driver, program, variables};
use crate::board::shim;
use crate::model::{Driver, RUNTIME_VARIABLE, Sanitizer};

const ARCH: &str = std::env::consts::ARCH;
const CLANG_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Runtime {
    pub sanitizer: Sanitizer,
    /// A path, or a name for the dynamic linker to look for.
    library: String,
    /// AddressSanitizer must find the C++ library at the start, or the first exception is fatal.
    cpp_library: Option<String>,
}

impl Runtime {
    pub fn put_into(&self, worker: &mut Command) -> io::Result<()> {
        for library in self.cpp_library.iter().chain([&self.library]) {
            shim::add_first(worker, shim::PRELOAD, library);
        }
        worker.env(RUNTIME_VARIABLE, &self.library);
        // SAFETY: the closure makes only a system call, which is safe between fork and exec.
        unsafe {
            worker.pre_exec(|| {
                // Older runtimes cannot start among the random addresses of a newer kernel.
                libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong);
                Ok(())
            });
        }
        shim::hide_from_sanitizer(worker, &std::env::current_exe()?)
    }
}

/// For a worker that has `only` this driver, or else the system's. Of those, all must need it,
/// since it would slow the others.
pub fn wanted_by(only: Option<&Driver>) -> Option<Runtime> {
    static KNOWN: Mutex<BTreeMap<Option<String>, Option<Runtime>>> = Mutex::new(BTreeMap::new());
    let find = || {
        let libraries = driver::libraries_loaded(only);
        let mut each = libraries.iter().map(|library| needed_by(&locate(library)?));
        match only {
            Some(_) => each.find_map(|runtime| runtime),
            None => each.collect::<Option<Vec<_>>>()?.pop(),
        }
    };
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.entry(only.map(|driver| driver.icd.clone())).or_insert_with(find).clone()
}

/// An `.icd` file may hold only a library's name.
fn locate(library: &str) -> Option<PathBuf> {
    if library.contains('/') {
        return Some(library.into());
    }
    let chosen = variables::value_of("LD_LIBRARY_PATH").unwrap_or_default();
    let multiarch = format!("/usr/lib/{ARCH}-linux-gnu");
    let usual = ["/usr/local/lib", "/usr/local/lib64", &multiarch, "/usr/lib64", "/usr/lib"];
    let folders = std::env::split_paths(&chosen).chain(usual.map(PathBuf::from));
    folders.map(|folder| folder.join(library)).find(|path| path.is_file())
}

fn needed_by(library: &Path) -> Option<Runtime> {
    let file = File::open(library).ok().filter(|_| library.is_file())?;
    // SAFETY: only a rebuild of the driver changes the file, and the mapping lasts for a moment.
    let bytes = unsafe { Mmap::map(&file) }.ok()?;
    let elf = Elf::parse(&bytes).ok()?;
    let imports = elf.dynsyms.iter().filter(|symbol| symbol.is_import());
    let sanitizer = imports.filter_map(|it| elf.dynstrtab.get_at(it.st_name)).find_map(|name| {
        let abbreviation = name.strip_prefix("__")?.strip_suffix("_init")?;
        Sanitizer::ALL.into_iter().find(|it| it.abbreviation() == abbreviation)
    })?;
    let origin = library.parent()?.to_string_lossy();
    let needed = |start: &str| {
        let name = elf.libraries.iter().find(|name| name.starts_with(start))?;
        let folders = elf.runpaths.iter().chain(&elf.rpaths).flat_map(|list| list.split(':'));
        let mut paths = folders.map(|it| format!("{}/{name}", it.replace("$ORIGIN", &origin)));
        Some(paths.find(|path| Path::new(path).is_file()).unwrap_or(name.to_string()))
    };
    let abbreviation = sanitizer.abbreviation();
    let of_clang = format!("libclang_rt.{abbreviation}");
    let library = needed(&format!("lib{abbreviation}."))
        .or_else(|| needed(&of_clang).filter(|found| found.contains('/')))
        .or_else(|| ask_clang(&of_clang))
        .or_else(|| needed(&of_clang))?;
    let cpp_library = needed("libstdc++.").filter(|_| sanitizer == Sanitizer::Address);
    Some(Runtime { sanitizer, library, cpp_library })
}

/// clang links no runtime into a shared library, and keeps its own off the search path.
fn ask_clang(stem: &str) -> Option<String> {
    [format!("{stem}-{ARCH}.so"), format!("{stem}.so")].iter().find_map(|name| {
        let mut clang = Command::new("clang");
        clang.arg(format!("-print-file-name={name}"));
        let output = program::run_program(clang, None, CLANG_LIMIT).ok()?.output;
        Some(output.trim().to_string()).filter(|path| path.starts_with('/'))
    })
}

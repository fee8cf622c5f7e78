//! Refuses, before any trial, a program that cannot be watched or must not be run.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::model::{Application, BadInput};

/// The systems for which `build.rs` builds the shim.
pub const HAS_SHIM: bool = cfg!(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
));
const ELF_32: &[u8; 5] = b"\x7fELF\x01";

fn mode(path: &Path) -> u32 {
    #[cfg(unix)]
    return path.metadata().map_or(0, |file| std::os::unix::fs::MetadataExt::mode(&file));
    #[cfg(not(unix))]
    return u32::from(path.exists());
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && mode(path) & 0o111 != 0
}

/// As a shell would find it.
fn find(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return Some(PathBuf::from(program)).filter(|path| path.exists());
    }
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|it| is_executable(it))
}

pub fn ensure_watchable(program: &str) -> Result<(), BadInput> {
    let refuse = |why: String| Err(BadInput(why));
    if !HAS_SHIM {
        return refuse(
            "`watch` and `record` work only on Linux with glibc, on x86-64 or AArch64".into(),
        );
    }
    let Some(path) = find(program) else {
        return refuse(match Path::new(program).is_file() {
            true => format!("there is no program {program} on the PATH; write ./{program}"),
            false => format!("there is no program {program}"),
        });
    };
    let mut start = [0; ELF_32.len()];
    if !is_executable(&path) {
        refuse(format!("{program} is not an executable file"))
    } else if mode(&path) & 0o6000 != 0 {
        refuse(format!(
            "{program} is setuid or setgid, so the system would not load clstress's library into \
             it; watch a copy without that bit"
        ))
    } else if File::open(&path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *ELF_32
    {
        refuse(format!("{program} is a 32-bit program, and clstress can watch only 64-bit ones"))
    } else {
        Ok(())
    }
}

/// A run folder may be anyone's, and so may the command in it.
pub fn ensure_begun_here(application: &Application) -> Result<(), BadInput> {
    let Application { command, folder, folder_stamp, .. } = application;
    if command.is_empty() {
        let why = "this run lacks its command, as an anonymous copy does; use the original run";
        return Err(BadInput(why.into()));
    }
    if !Application::is_stamp_of(folder, folder_stamp) {
        return Err(BadInput(format!(
            "this run was begun on another machine, or in a folder {folder} that is gone, so its \
             command is not run. If you trust the command in run.json, give it to `clstress watch`"
        )));
    }
    Ok(())
}

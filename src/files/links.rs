//! Reads that stay inside a folder. Folders are passed around, and links survive an archive.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

/// Whether `name` stays inside the folder that it is joined to, links aside.
pub fn is_inside(name: impl AsRef<Path>) -> bool {
    name.as_ref().components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Whether anything has this name, even a link to nothing.
pub fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether the file has a second name, which may lie outside the folder.
pub fn is_shared(file: &Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::nlink(file) > 1;
    // The standard library has no stable count of links there.
    #[cfg(not(unix))]
    return {
        let _ = file;
        false
    };
}

/// The path without links of the regular file `name` in `dir`.
pub(super) fn resolve(dir: &Path, name: &Path) -> io::Result<PathBuf> {
    let mut path = dir.to_path_buf();
    for part in name {
        path.push(part);
        if path.symlink_metadata()?.is_symlink() {
            let root = fs::canonicalize(dir.join("."))?;
            let target = fs::canonicalize(&path).ok().filter(|target| target.starts_with(root));
            path = target.ok_or_else(|| {
                let link = part.display();
                io::Error::other(format!("{link} is a link that leaves the folder"))
            })?;
        }
    }
    // Opening a FIFO would wait for ever.
    match path.metadata()?.is_file() {
        true => Ok(path),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

pub fn open(dir: &Path, name: impl AsRef<Path>) -> io::Result<File> {
    File::open(resolve(dir, name.as_ref())?)
}

pub fn read(dir: &Path, name: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(dir, name)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

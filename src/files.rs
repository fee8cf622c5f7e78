//! Writes that leave a file whole, old or new, whatever happens.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};

/// Replaces `path` with what `fill` writes.
pub fn replace_with(
    path: &Path,
    fill: impl FnOnce(&mut BufWriter<File>) -> Result<()>,
) -> Result<()> {
    let draft = path.with_added_extension("tmp");
    let write = || -> Result<()> {
        let mut file = BufWriter::new(File::create(&draft)?);
        fill(&mut file)?;
        file.flush()?;
        drop(file);
        Ok(fs::rename(&draft, path)?)
    };
    write()
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .with_context(|| format!("cannot write {}", path.display()))
}

pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    replace_with(path, |file| Ok(file.write_all(bytes.as_ref())?))
}

/// The same, and the bytes are on the disk before they take the name.
pub fn replace_durably(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    replace_with(path, |file| {
        file.write_all(bytes.as_ref())?;
        file.flush()?;
        Ok(file.get_ref().sync_all()?)
    })
}

/// Adds all of `bytes` or, on a full disk, none.
pub fn append(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = File::options().append(true).open(path)?;
        let length = file.metadata()?.len();
        file.write_all(bytes).inspect_err(|_| drop(file.set_len(length)))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

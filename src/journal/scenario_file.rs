//! A scenario file with its kernel files, on disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;

use crate::files::{Dir, is_inside};
use crate::model::{BadInput, ScenarioFile};
use crate::program::{self, limits};

pub const EXTENSION: &str = "scn";

/// A file that is longer than `limit` is cut a little beyond it.
fn read_text(path: &Path, limit: usize) -> Result<String, String> {
    let mut bytes = Vec::new();
    // UTF-16 takes two bytes for each of ours.
    let read =
        File::open(path).and_then(|file| file.take(2 * limit as u64 + 8).read_to_end(&mut bytes));
    read.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(format!("{} is not UTF-8 text; save it as that", path.display())),
    }
}

/// A file that does not parse comes without kernels, for the compiler to refuse.
pub fn read(path: &Path) -> Result<ScenarioFile, BadInput> {
    let mut file = ScenarioFile {
        text: read_text(path, limits::FILE_BYTES).map_err(BadInput)?,
        ..ScenarioFile::default()
    };
    for (line, name) in program::kernel_files(&program::parse(&file.text).unwrap_or_default()) {
        let refuse = |why: String| BadInput(format!("{}, line {line}: {why}", path.display()));
        if !is_inside(name) {
            return Err(refuse(format!(
                "{name} must lie beside the scenario file, or in a folder below it"
            )));
        }
        file.kernels.insert(
            name.into(),
            read_text(&path.with_file_name(name), limits::KERNEL_BYTES).map_err(refuse)?,
        );
        if file.kernels.values().map(String::len).sum::<usize>() > limits::KERNEL_BYTES {
            return Err(refuse(format!(
                "the kernel files are longer than {} KiB together",
                limits::KERNEL_BYTES >> 10
            )));
        }
    }
    Ok(file)
}

/// Writes `STEM.scn` and its kernels into `folder`, from where they run as they are.
pub fn write(dir: &Dir, folder: &Path, stem: &str, file: &ScenarioFile) -> Result<()> {
    write_with(dir, folder, (&format!("{stem}.{EXTENSION}"), &file.text), &file.kernels)
}

/// Writes a file's name and text, and the files that it names, into `folder`.
pub(super) fn write_with(
    dir: &Dir,
    folder: &Path,
    file: (&String, &String),
    named: &BTreeMap<String, String>,
) -> Result<()> {
    let all = [file].into_iter().chain(named);
    all.filter(|(name, _)| is_inside(name))
        .try_for_each(|(name, text)| dir.write_editable(folder.join(name), text))
}

/// The file's name as it stands in a scenario's name, which is safe in a column, a path and a shell.
pub fn stem(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    stem.chars().take(64).map(|c| if c.is_alphanumeric() || c == '_' { c } else { '-' }).collect()
}

//! `.written`: the checksum, length and name of each file that clstress wrote in a folder.
//!
//! A line is added before the file changes, so after a kill the file matches one of its lines.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use super::{dir, links};

pub const NAME: &str = ".written";

/// The file is written afresh once it has this many outdated lines.
const OUTDATED_LINES: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Checksum {
    crc: u32,
    pub length: u64,
}

impl Checksum {
    pub fn of_file(path: &Path) -> io::Result<Self> {
        let (mut file, mut sum) = (BufReader::new(File::open(path)?), Self::default());
        while let bytes @ [_, ..] = file.fill_buf()? {
            let length = bytes.len();
            sum = sum.followed_by(bytes);
            file.consume(length);
        }
        Ok(sum)
    }

    pub fn followed_by(self, bytes: &[u8]) -> Self {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.crc);
        hasher.update(bytes);
        Self { crc: hasher.finalize(), length: self.length + bytes.len() as u64 }
    }
}

#[derive(Default)]
pub struct List {
    dir: PathBuf,
    checksums: BTreeMap<PathBuf, Vec<Checksum>>,
    /// `None` until something is added.
    file: Option<File>,
    outdated_lines: usize,
}

fn line(name: &Path, Checksum { crc, length }: Checksum) -> String {
    let parts = Vec::from_iter(name.iter().map(|part| part.to_string_lossy()));
    format!("{crc:08x} {length} {}\n", parts.join("/"))
}

fn parse(line: &str) -> Option<(&str, Checksum)> {
    let (crc, rest) = line.split_once(' ')?;
    let (length, name) = rest.split_once(' ').filter(|(_, name)| links::is_inside(name))?;
    Some((name, Checksum { crc: u32::from_str_radix(crc, 16).ok()?, length: length.parse().ok()? }))
}

impl List {
    /// A line that cannot be read only makes its file count as the user's.
    pub fn read(dir: &Path) -> Self {
        let (bytes, mut list) = (links::read(dir, NAME).unwrap_or_default(), Self::default());
        list.dir = dir.into();
        for (name, checksum) in String::from_utf8_lossy(&bytes).lines().filter_map(parse) {
            list.checksums.entry(name.into()).or_default().push(checksum);
        }
        list
    }

    pub fn names(&self) -> impl Iterator<Item = &PathBuf> {
        self.checksums.keys()
    }

    /// Empty for a name that clstress is not known to have written.
    pub fn checksums(&self, name: &Path) -> &[Checksum] {
        self.checksums.get(name).map_or(&[], Vec::as_slice)
    }

    /// Lists the new contents of `name`, then lets `change` put them in place.
    pub fn add(
        &mut self,
        name: &Path,
        checksum: Checksum,
        change: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let is_fit = |file: &File| file.metadata().is_ok_and(|file| !links::is_shared(&file));
        let is_short = self.outdated_lines < OUTDATED_LINES;
        let mut file = match self.file.take().filter(|file| is_short && is_fit(file)) {
            Some(file) => file,
            None => self.rewrite()?,
        };
        file.write_all(line(name, checksum).as_bytes())?;
        self.file = Some(file);
        change()?;
        self.forget(name);
        self.checksums.insert(name.into(), vec![checksum]);
        Ok(())
    }

    pub fn forget(&mut self, name: &Path) {
        self.outdated_lines += self.checksums.remove(name).map_or(0, |all| all.len());
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.iter().try_for_each(File::sync_data)
    }

    fn rewrite(&mut self) -> io::Result<File> {
        // Windows replaces no open file.
        self.file = None;
        let lines = self.checksums.iter();
        let lines = lines.flat_map(|(name, all)| all.iter().map(|&checksum| line(name, checksum)));
        let mut draft = dir::draft(&self.dir, NAME.as_ref())?;
        draft.write_all(lines.collect::<String>().as_bytes())?;
        if !self.checksums.is_empty() {
            draft.as_file().sync_data()?;
        }
        self.outdated_lines = 0;
        Ok(draft.persist(self.dir.join(NAME))?)
    }
}

impl Drop for List {
    /// Or each command would leave the file longer.
    fn drop(&mut self) {
        if self.outdated_lines > 0 {
            let _ = self.rewrite();
        }
    }
}

//! A folder that one command writes in. Every name is a path within it.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use super::links::{self, is_shared, is_taken};
use super::list::{self, Checksum, List};
use super::warn;
use crate::model::BadInput;

/// Receives what is in the way and may be the user's. A later command's is `kept-2`, and so on.
pub const KEPT: &str = "kept";
const LOCK: &str = ".lock";
const DRAFT_PREFIX: &str = ".clstress-draft-";

#[derive(Clone)]
pub struct Dir {
    path: PathBuf,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    list: List,
    /// The tables as this command left them.
    tables: HashMap<PathBuf, Table>,
    /// This command's [`KEPT`] folder, once it has one.
    kept: Option<PathBuf>,
    /// The OS lets go of it however this process ends.
    lock: Option<File>,
}

struct Table {
    path: PathBuf,
    checksum: Checksum,
    modified: SystemTime,
}

/// Decides what happens to a file of the same name that is not known to be clstress's.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A changed file stays. One that was never listed moves, or an older run's would stay outdated.
    Derived,
    /// The same, and it grows by rows.
    Table,
    /// It stays, listed or not.
    Editable,
}

/// A new file in `dir`, which is removed unless it gets a name. It has the extension of `name`.
pub(super) fn draft(dir: &Path, name: &Path) -> io::Result<NamedTempFile> {
    let suffix = format!(".{}", name.extension().unwrap_or("tmp".as_ref()).display());
    // tempfile's own files can be read only by their owner.
    let create = |path: &Path| File::create_new(path);
    tempfile::Builder::new().prefix(DRAFT_PREFIX).suffix(&suffix).make_in(dir, create)
}

/// Whether a folder that holds only such files counts as empty.
pub fn is_bookkeeping(name: &OsStr) -> bool {
    name == LOCK || name == list::NAME || is_draft(name)
}

fn is_draft(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes())
}

pub fn is_writable(dir: &Path) -> bool {
    draft(dir, "".as_ref()).is_ok()
}

/// The names of what `folder` holds within `dir`. A link holds nothing.
pub fn names_in(dir: &Path, folder: &str) -> Vec<OsString> {
    let entries = Some(dir.join(folder)).filter(|path| is_folder(path));
    let entries = entries.into_iter().flat_map(fs::read_dir).flatten().flatten();
    entries.map(|entry| entry.file_name()).collect()
}

fn is_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file())
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// `a.csv`, `a.new.csv`, `a.new-2.csv` and so on.
fn alternatives(path: &Path) -> impl Iterator<Item = PathBuf> {
    let extension = path.extension().unwrap_or_default();
    let other = move |mark| path.with_extension(mark).with_added_extension(extension);
    [path.into()].into_iter().chain(numbered("new").map(other))
}

fn numbered(word: &str) -> impl Iterator<Item = String> {
    [word.into()].into_iter().chain((2..).map(move |number| format!("{word}-{number}")))
}

/// Whether `old` is what a power cut may leave of `new`: zeros, after some of the rows of a table.
fn is_remnant(old: &Path, new: &Path, kind: Kind) -> io::Result<bool> {
    if old.metadata()?.len() > new.metadata()?.len() {
        return Ok(false);
    }
    let old = fs::read(old)?;
    let end = old.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    Ok(end == 0 || kind == Kind::Table && fs::read(new)?.starts_with(&old[..end]))
}

impl Dir {
    /// Creates the folder if need be. `path` itself may lead through links: the user chose it.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self::create(path)?.take_over())
    }

    /// The same, unless another command has it locked.
    pub fn lock(path: &Path) -> Result<Self> {
        let (dir, shown) = (Self::create(path)?, path.display());
        let open = |path| File::options().create(true).write(true).truncate(false).open(path);
        let lock = dir.clear_for_file(LOCK).and_then(open);
        let lock = lock.with_context(|| format!("cannot write in {shown}"))?;
        // Any other error is let pass: some cluster file systems have no locks.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!(BadInput(format!("another clstress is using {shown}; wait for it to end")));
        }
        dir.state().lock = Some(lock);
        Ok(dir.take_over())
    }

    fn create(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self { path: path.into(), state: Arc::default() })
    }

    /// Reads the list, and removes the drafts of a command that was killed.
    fn take_over(self) -> Self {
        self.state().list = List::read(&self.path);
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| is_draft(&entry.file_name())) {
            let _ = fs::remove_file(entry.path());
        }
        self
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file that derives from the record.
    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.write_with(name, |file| Ok(file.write_all(bytes.as_ref())?))
    }

    pub fn write_with(
        &self,
        name: impl AsRef<Path>,
        fill: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
    ) -> Result<()> {
        self.put(name.as_ref(), Kind::Derived, |draft| buffered(draft, fill))
    }

    /// The same, for a library that takes only a path.
    pub fn write_by_path(
        &self,
        name: impl AsRef<Path>,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        self.put(name.as_ref(), Kind::Derived, |draft| fill(draft.path()))
    }

    /// Writes a file that [`Self::append`] can add to.
    pub fn write_table(
        &self,
        name: impl AsRef<Path>,
        fill: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
    ) -> Result<()> {
        self.put(name.as_ref(), Kind::Table, |draft| buffered(draft, fill))
    }

    /// Writes a file that users edit before they send it, such as a bug report.
    pub fn write_editable(&self, name: impl AsRef<Path>, text: &str) -> Result<()> {
        let (name, checksum) = (name.as_ref(), Checksum::default().followed_by(text.as_bytes()));
        let is_current = self.state().list.checksums(name) == [checksum]
            && self.has_real_folders(name)
            && is_listed(&self.path.join(name), &[checksum]);
        if is_current {
            return Ok(());
        }
        // Both reach the disk, or a freeze would make the file look changed.
        self.put(name, Kind::Editable, |draft| durably(draft, text.as_bytes()))?;
        Ok(self.state().list.sync()?)
    }

    /// Replaces a part of the record, which the caller has read and so holds any change to.
    pub fn write_record(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        let write = || -> Result<()> {
            let draft = draft(&self.path, name.as_ref())?;
            durably(&draft, bytes.as_ref())?;
            Ok(draft.into_temp_path().persist(self.clear_for_file(name)?)?)
        };
        write().with_context(|| self.cannot_write(name))
    }

    /// Puts an empty file in the place of a part of the record, for another process to fill.
    pub fn start_record(&self, name: &str) -> Result<PathBuf> {
        let start = || {
            self.create_folders(&mut self.state(), name.as_ref())?;
            self.remove_record(name);
            let path = std::path::absolute(self.path.join(name))?;
            File::create_new(&path).map(|_| path)
        };
        start().with_context(|| self.cannot_write(name))
    }

    pub fn remove_record(&self, name: &str) {
        let _ = self.clear_for_file(name).and_then(fs::remove_file);
    }

    /// Opens or creates a file to be changed in place. Its other names keep the old contents.
    pub fn open_record(&self, name: &str) -> io::Result<File> {
        let path = links::resolve(&self.path, name.as_ref());
        let path = path.or_else(|_| self.clear_for_file(name))?;
        if path.metadata().is_ok_and(|file| is_shared(&file)) {
            let mut draft = draft(&self.path, name.as_ref())?;
            io::copy(&mut File::open(&path)?, &mut draft)?;
            draft.as_file().sync_all()?;
            draft.into_temp_path().persist(&path)?;
        }
        File::options().read(true).write(true).create(true).truncate(false).open(path)
    }

    /// Adds all of `bytes` to a table or, on a full disk, none. Gives `false`, and adds nothing,
    /// if the table is not as this command left it.
    pub fn append(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        let State { list, tables, .. } = &mut *self.state();
        let is_untouched = |table: &&mut Table| {
            table.path.symlink_metadata().is_ok_and(|now| {
                let is_alike = now.len() == table.checksum.length
                    && now.modified().is_ok_and(|time| time == table.modified);
                now.is_file() && !is_shared(&now) && is_alike
            })
        };
        let Some(table) = tables.get_mut(Path::new(name)).filter(is_untouched) else {
            return Ok(false);
        };
        let checksum = table.checksum.followed_by(bytes);
        let added = list.add(name.as_ref(), checksum, || {
            let mut file = File::options().append(true).open(&table.path)?;
            file.write_all(bytes).inspect_err(|_| drop(file.set_len(table.checksum.length)))?;
            (table.checksum, table.modified) = (checksum, file.metadata()?.modified()?);
            Ok(())
        });
        added.map(|()| true).with_context(|| self.cannot_write(name))
    }

    /// Removes the unchanged files that clstress wrote at or below `top`, but for the current ones.
    pub fn remove_outdated(&self, top: impl AsRef<Path>, is_current: impl Fn(&Path) -> bool) {
        let (top, list) = (top.as_ref(), &mut self.state().list);
        let outdated = list.names().filter(|name| name.starts_with(top) && !is_current(name));
        for name in Vec::from_iter(outdated.cloned()) {
            if self.has_real_folders(&name) {
                let path = self.path.join(&name);
                for path in alternatives(&path).take_while(|path| is_taken(path)) {
                    if !remove_if_listed(&path, list.checksums(&name)) {
                        warn(format!(
                            "{} is outdated, but was not removed, since someone has changed it",
                            path.display()
                        ));
                    }
                }
                // It goes only if it is empty.
                let inner =
                    name.parent().filter(|parent| parent.starts_with(top) && *parent != top);
                let _ = inner.map(|inner| fs::remove_dir(self.path.join(inner)));
            }
            list.forget(&name);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn cannot_write(&self, name: impl AsRef<Path>) -> String {
        format!("cannot write {}", self.path.join(name).display())
    }

    fn put(
        &self,
        name: &Path,
        kind: Kind,
        fill: impl FnOnce(&NamedTempFile) -> Result<()>,
    ) -> Result<()> {
        let write = || -> Result<()> {
            anyhow::ensure!(links::is_inside(name), "it lies outside the folder");
            let draft = draft(&self.path, name)?;
            fill(&draft)?;
            let draft = draft.into_temp_path();
            let (checksum, state) = (Checksum::of_file(&draft)?, &mut *self.state());
            self.create_folders(state, name)?;
            let path = self.choose_path(state, name, kind, (&draft, checksum))?;
            if path != self.path.join(name) {
                let (theirs, ours) = (self.path.join(name), path.display());
                let theirs = theirs.display();
                warn(format!(
                    "{theirs} may have your changes, so it was not replaced; the new one is {ours}"
                ));
            }
            state.list.add(name, checksum, || Ok(draft.persist(&path)?))?;
            if kind == Kind::Table {
                let modified = path.metadata()?.modified()?;
                state.tables.insert(name.into(), Table { path, checksum, modified });
            }
            Ok(())
        };
        write().with_context(|| self.cannot_write(name))
    }

    /// The first of the alternatives to `name` that `draft` can take without a loss.
    fn choose_path(
        &self,
        state: &mut State,
        name: &Path,
        kind: Kind,
        (draft, checksum): (&Path, Checksum),
    ) -> io::Result<PathBuf> {
        let (wanted, listed) = (&self.path.join(name), &state.list.checksums(name).to_vec());
        let known = &[listed, &[checksum][..]].concat();
        let is_free = |path: &PathBuf| {
            !is_taken(path)
                || is_listed(path, known)
                || is_file(path) && is_remnant(path, draft, kind).unwrap_or(false)
        };
        let moves = kind != Kind::Editable && listed.is_empty();
        if moves && !is_free(wanted) {
            self.move_to_kept(state, name)?;
        }
        let mut all = alternatives(wanted);
        let path = all.find(is_free).expect("they have no end");
        // It stood in for a file that the user has since taken away.
        all.take(1).for_each(|next| _ = remove_if_listed(&next, listed));
        Ok(path)
    }

    fn has_real_folders(&self, name: &Path) -> bool {
        folders_of(name).all(|folder| is_folder(&self.path.join(folder)))
    }

    fn create_folders(&self, state: &mut State, name: &Path) -> io::Result<()> {
        for folder in folders_of(name) {
            let path = &self.path.join(folder);
            if !is_folder(path) {
                if is_taken(path) {
                    self.move_to_kept(state, folder)?;
                }
                fs::create_dir(path)?;
            }
        }
        let list = self.path.join(list::NAME);
        if is_taken(&list) && !is_file(&list) {
            self.move_to_kept(state, list::NAME.as_ref())?;
        }
        Ok(())
    }

    /// The path of `name`, once nothing but a regular file is there.
    fn clear_for_file(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.path.join(name);
        if is_taken(&path) && !is_file(&path) {
            self.move_to_kept(&mut self.state(), name.as_ref())?;
        }
        Ok(path)
    }

    fn move_to_kept(&self, state: &mut State, name: &Path) -> io::Result<()> {
        let has_room = |kept: &PathBuf| {
            let mut folders = folders_of(name).map(|folder| kept.join(folder));
            !is_taken(&kept.join(name)) && folders.all(|it| !is_taken(&it) || is_folder(&it))
        };
        let unused = || numbered(KEPT).map(|it| self.path.join(it)).find(|it| !is_taken(it));
        let kept = state.kept.take().filter(has_room).or_else(unused).expect("they have no end");
        let to = kept.join(name);
        to.parent().map(fs::create_dir_all).transpose()?;
        fs::rename(self.path.join(name), to)?;
        let shown = kept.display();
        warn(format!("files that clstress did not recognise as its own were moved to {shown}"));
        state.kept = Some(kept);
        Ok(())
    }
}

/// The outermost first.
fn folders_of(name: &Path) -> impl Iterator<Item = &Path> {
    let folders = name.ancestors().skip(1).filter(|folder| folder.file_name().is_some());
    Vec::from_iter(folders).into_iter().rev()
}

fn is_listed(path: &Path, listed: &[Checksum]) -> bool {
    is_file(path) && Checksum::of_file(path).is_ok_and(|found| listed.contains(&found))
}

/// Gives whether the file is gone.
fn remove_if_listed(path: &Path, listed: &[Checksum]) -> bool {
    is_listed(path, listed) && fs::remove_file(path).is_ok()
}

fn buffered(
    draft: &NamedTempFile,
    fill: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
) -> Result<()> {
    let mut file = BufWriter::new(draft.as_file());
    fill(&mut file)?;
    Ok(file.flush()?)
}

fn durably(draft: &NamedTempFile, bytes: &[u8]) -> Result<()> {
    let mut file = draft.as_file();
    file.write_all(bytes)?;
    Ok(file.sync_all()?)
}

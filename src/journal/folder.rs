//! A run folder that one command holds for writing.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::lines::{self, Boot, Contents, Damage, Journal, Line, Start};
use super::manifest;
use super::migrate::{self, SideFiles};
use super::scenario_file;
use super::unended::{self, Unended};
use crate::files::{self, Dir};
use crate::model::FILE_PREFIX;
use crate::model::{BadInput, Interval, JobFile, Run, RunInfo, Status, Ticket, Trial};

pub struct Folder {
    dir: Dir,
    record: Record,
    /// `None` until something is added, so that reading changes nothing.
    journal: Option<Journal>,
    boot: Boot,
}

/// A run as it was read, and what its journal needs before anything is added.
#[derive(Default)]
pub(super) struct Record {
    pub run: Run,
    damage: Option<Damage>,
    /// A trial of `run` whose end the journal lacks.
    unended: Option<Trial>,
    side_files: SideFiles,
}

impl Record {
    /// `now` is for [`unended::judge`].
    pub fn read(path: &Path, info: RunInfo, now: Option<(&Dir, &Boot)>) -> Result<Self> {
        let mut contents = lines::read(path)?;
        let side_files = SideFiles::read(path, &info, &contents)?;
        side_files.lines().for_each(|line| contents.take_in(line));
        let Unended { trial: unended, attempts } = unended::judge(path, &contents, now)?;
        unended.iter().for_each(|trial| contents.put(trial.clone()));
        let Contents { trials, intervals, checkpoint, damage, .. } = contents;
        let mut run = Run { info, trials, intervals, checkpoint, unended_attempts: attempts };
        migrate::trials(&mut run);
        Ok(Self { run, damage, unended, side_files })
    }
}

impl Folder {
    /// Starts a run in a new or empty folder.
    pub fn create(path: &Path, info: RunInfo, boot: Boot) -> Result<Self> {
        Self::ensure_free(path)?;
        let dir = Dir::lock(path)?;
        // Again, since another command may have come and gone.
        Self::ensure_free(path)?;
        let journal = Journal::open(&dir, boot.clone(), None)?;
        manifest::write(&dir, &info)?;
        for (name, scenario) in &info.scenarios {
            if let Some(file) = &scenario.file {
                let stem = scenario_file::stem(name.trim_start_matches(FILE_PREFIX).as_ref());
                scenario_file::write(&dir, &Path::new("scenarios").join(&stem), &stem, file)?;
            }
        }
        if let Some(JobFile { stem, text, files }) = &info.job {
            scenario_file::write_with(
                &dir,
                "job".as_ref(),
                (&format!("{stem}.toml"), text),
                files,
            )?;
        }
        // The names must survive a freeze too. Not every platform can sync a folder.
        for folder in std::path::absolute(path)?.ancestors().take(3) {
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
        let record = Record { run: Run { info, ..Run::default() }, ..Record::default() };
        Ok(Self { dir, record, journal: Some(journal), boot })
    }

    /// Refuses a place where a new run would overwrite anything.
    pub fn ensure_free(dir: &Path) -> Result<(), BadInput> {
        let shown = dir.display();
        // What a command leaves that was killed before its run began.
        let is_remnant = |entry: &fs::DirEntry| match entry.file_name() {
            name if name == lines::NAME => entry.metadata().is_ok_and(|file| file.len() == 0),
            name => files::is_bookkeeping(&name),
        };
        let mut entries = fs::read_dir(dir).into_iter().flatten().flatten();
        if dir.join(manifest::NAME).exists() {
            Err(BadInput(format!(
                "{shown} already holds a run; choose another --out, or go on with `clstress resume {shown}`"
            )))
        } else if dir.is_file() || entries.any(|entry| !is_remnant(&entry)) {
            Err(BadInput(format!("{shown} is not an empty folder; choose another --out")))
        } else {
            Ok(())
        }
    }

    /// Opens a run, and leaves its record as it is. A trial that never ended is lost or interrupted.
    pub fn open(path: &Path, boot: Boot) -> Result<Self> {
        let info = manifest::read(path)?;
        let dir = Dir::lock(path)?;
        let record = Record::read(path, info, Some((&dir, &boot)))?;
        Ok(Self { dir, record, journal: None, boot })
    }

    /// Names the record's last line, if it is damaged and still there.
    pub fn damage(&self) -> Option<String> {
        let path = self.path().join(lines::NAME);
        self.record.damage.as_ref().map(|damage| format!("{}: {damage}", path.display()))
    }

    /// Moves a damaged last line aside, and records the end of a trial that has none.
    pub fn repair(&mut self) -> Result<()> {
        self.journal().map(drop)
    }

    /// Repairs it first.
    pub fn journal(&mut self) -> Result<Journal> {
        if let Some(journal) = &self.journal {
            return Ok(journal.clone());
        }
        let journal = Journal::open(&self.dir, self.boot.clone(), self.record.damage.as_ref())?;
        self.record.damage = None;
        if let Some(trial) = &self.record.unended {
            journal.append(&Line::End(Cow::Borrowed(trial)))?;
        }
        if self.record.run.unended_attempts.is_empty() {
            unended::forget(&self.dir);
        }
        self.record.side_files.lines().try_for_each(|line| journal.append(&line))?;
        std::mem::take(&mut self.record.side_files).remove(&self.dir);
        Ok(self.journal.insert(journal).clone())
    }

    /// Whether the machine went down during the attempt of this name.
    pub fn was_lost(&self, name: &str) -> bool {
        let is_lost = |it: &Trial| it.outcome.status == Status::Lost;
        self.record
            .run
            .unended_attempts
            .iter()
            .any(|it| it.ticket.config.scenario == name && is_lost(it))
    }

    /// For an attempt that an earlier command left open, once its outcome is saved.
    pub fn end_unended_attempt(&mut self, name: &str) -> Result<()> {
        self.journal()?.end_attempt(name)?;
        self.record.run.unended_attempts.retain(|it| it.ticket.config.scenario != name);
        if self.record.run.unended_attempts.is_empty() {
            unended::forget(&self.dir);
        }
        Ok(())
    }

    /// Replaces [`Run::checkpoint`].
    pub fn save_checkpoint(&mut self, state: &impl Serialize) -> Result<()> {
        let (journal, state) = (self.journal()?, serde_json::to_value(state)?);
        journal.append(&Line::Checkpoint(state.clone()))?;
        self.record.run.checkpoint = Some(state);
        journal.compact()
    }

    pub fn dir(&self) -> &Dir {
        &self.dir
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn run(&self) -> &Run {
        &self.record.run
    }

    /// Forgets a last trial that was interrupted, so that the next one takes its id and its place.
    pub fn forget_interrupted(&mut self) {
        let Run { trials, intervals, .. } = &mut self.record.run;
        if let Some(trial) = trials.pop_if(|trial| trial.outcome.status == Status::Interrupted) {
            intervals.retain(|interval| interval.trial_id != trial.ticket.id);
        }
    }

    pub fn next_id(&self) -> u32 {
        self.record.run.trials.last().map_or(1, |trial| trial.ticket.id + 1)
    }

    pub fn start(&mut self, ticket: &Ticket) -> Result<()> {
        let start = Start { ticket: ticket.clone(), boot: self.boot.clone() };
        self.journal()?.append(&Line::Start(start))
    }

    pub fn add_interval(&mut self, interval: Interval) -> Result<()> {
        self.journal()?.append(&Line::Interval(Cow::Borrowed(&interval)))?;
        self.record.run.intervals.push(interval);
        Ok(())
    }

    pub fn end(&mut self, trial: Trial) -> Result<()> {
        self.journal()?.append(&Line::End(Cow::Borrowed(&trial)))?;
        self.record.run.trials.pop_if(|last| last.ticket.id == trial.ticket.id);
        self.record.run.trials.push(trial);
        Ok(())
    }

    pub fn save_log(&self, trial_id: u32, text: &str) -> Result<()> {
        self.dir.write(log_name(trial_id), text)
    }

    pub fn save_trace(
        &self,
        trial_id: u32,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.dir.write_with(format!("traces/trial-{trial_id}.json"), |file| Ok(fill(file)?))
    }
}

/// What the driver printed in a failed trial of the run in `dir`.
pub fn read_log(dir: &Path, trial_id: u32) -> Option<String> {
    let (name, mut text) = (log_name(trial_id), String::new());
    let read = files::open(dir, &name).and_then(|mut file| {
        // A log is quoted, unparsed, in files that get posted.
        if files::is_shared(&file.metadata()?) {
            return Err(io::Error::other(
                "it is a hard link, perhaps to a file outside the folder",
            ));
        }
        file.read_to_string(&mut text)
    });
    match read {
        Ok(_) => return Some(text),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => files::warn(format!("{} is left out: {error}", dir.join(name).display())),
    }
    None
}

fn log_name(trial_id: u32) -> String {
    format!("logs/trial-{trial_id}.log")
}

//! A run folder that one command holds for writing.

use std::borrow::Cow;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::journal::{self, Boot, Damage, Journal, Line, Start};
use super::scenario_file;
use super::{manifest, unended};
use crate::model::FILE_PREFIX;
use crate::model::{BadInput, Interval, JobFile, Run, RunInfo, Status, Ticket, Trial};

const LOCK: &str = ".lock";

pub struct Folder {
    dir: PathBuf,
    run: Run,
    /// `None` until something is added, so that reading changes nothing.
    journal: Option<Journal>,
    damage: Option<Damage>,
    /// A trial of `run` whose end the journal lacks.
    unended: Option<Trial>,
    boot: Boot,
    /// The OS lets go of it however this process ends.
    _lock: File,
}

impl Folder {
    /// Starts a run in a new or empty folder.
    pub fn create(dir: &Path, info: RunInfo, boot: Boot) -> Result<Self> {
        Self::ensure_free(dir)?;
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let lock = lock(dir)?;
        // Again, since another command may have come and gone.
        Self::ensure_free(dir)?;
        let journal = Journal::open(dir, None)?;
        manifest::write(dir, &info)?;
        for (name, scenario) in &info.scenarios {
            if let Some(file) = &scenario.file {
                let stem = scenario_file::stem(name.trim_start_matches(FILE_PREFIX).as_ref());
                scenario_file::write(&dir.join("scenarios").join(&stem), &stem, file)?;
            }
        }
        if let Some(JobFile { stem, text, files }) = &info.job {
            scenario_file::write_with(&dir.join("job"), (&format!("{stem}.toml"), text), files)?;
        }
        // The names must survive a freeze too. Not every platform can sync a folder.
        for folder in std::path::absolute(dir)?.ancestors().take(3) {
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
        Ok(Self {
            dir: dir.into(),
            run: Run { info, ..Run::default() },
            journal: Some(journal),
            damage: None,
            unended: None,
            boot,
            _lock: lock,
        })
    }

    /// Refuses a place where a new run would overwrite anything.
    pub fn ensure_free(dir: &Path) -> Result<(), BadInput> {
        let shown = dir.display();
        // What a command leaves that was killed before its run began.
        let is_remnant = |entry: &fs::DirEntry| match entry.file_name().to_str() {
            Some(LOCK | "run.json.tmp") => true,
            Some(journal::NAME) => entry.metadata().is_ok_and(|file| file.len() == 0),
            _ => false,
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
    pub fn open(dir: &Path, boot: Boot) -> Result<Self> {
        let info = manifest::read(dir)?;
        let lock = lock(dir)?;
        let mut contents = journal::read(dir)?;
        let unended = unended::judge(dir, &contents, Some(&boot))?;
        if let Some(trial) = &unended {
            contents.put(trial.clone());
        }
        let run = Run { info, trials: contents.trials, intervals: contents.intervals };
        let damage = contents.damage;
        Ok(Self { dir: dir.into(), run, journal: None, damage, unended, boot, _lock: lock })
    }

    /// Names the record's last line, if it is damaged and still there.
    pub fn damage(&self) -> Option<String> {
        let path = self.dir.join(journal::NAME);
        self.damage.as_ref().map(|damage| format!("{}: {damage}", path.display()))
    }

    /// Moves a damaged last line aside, and records the end of a trial that has none.
    pub fn repair(&mut self) -> Result<()> {
        self.journal().map(drop)
    }

    fn journal(&mut self) -> Result<&mut Journal> {
        let journal = match &mut self.journal {
            Some(journal) => journal,
            closed => closed.insert(Journal::open(&self.dir, self.damage.as_ref())?),
        };
        self.damage = None;
        if let Some(trial) = self.unended.take() {
            journal.append(&Line::End(Cow::Owned(trial)))?;
            unended::forget(&self.dir);
        }
        Ok(journal)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Forgets a last trial that was interrupted, so that the next one takes its id and its place.
    pub fn forget_interrupted(&mut self) {
        let Run { trials, intervals, .. } = &mut self.run;
        if let Some(trial) = trials.pop_if(|trial| trial.outcome.status == Status::Interrupted) {
            intervals.retain(|interval| interval.trial_id != trial.ticket.id);
        }
    }

    pub fn next_id(&self) -> u32 {
        self.run.trials.last().map_or(1, |trial| trial.ticket.id + 1)
    }

    pub fn start(&mut self, ticket: &Ticket) -> Result<()> {
        let start = Start { ticket: ticket.clone(), boot: self.boot.clone() };
        self.journal()?.append(&Line::Start(start))
    }

    pub fn add_interval(&mut self, interval: Interval) -> Result<()> {
        self.journal()?.append(&Line::Interval(Cow::Borrowed(&interval)))?;
        self.run.intervals.push(interval);
        Ok(())
    }

    pub fn end(&mut self, trial: Trial) -> Result<()> {
        self.journal()?.append(&Line::End(Cow::Borrowed(&trial)))?;
        self.run.trials.pop_if(|last| last.ticket.id == trial.ticket.id);
        self.run.trials.push(trial);
        Ok(())
    }

    /// What the driver printed in a failed trial.
    pub fn log(&self, trial_id: u32) -> Option<String> {
        fs::read_to_string(self.log_path(trial_id)).ok()
    }

    pub fn save_log(&self, trial_id: u32, text: &str) -> Result<()> {
        save(&self.log_path(trial_id), |file| file.write_all(text.as_bytes()))
    }

    pub fn save_trace(
        &self,
        trial_id: u32,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        save(&self.dir.join(format!("traces/trial-{trial_id}.json")), fill)
    }

    fn log_path(&self, trial_id: u32) -> PathBuf {
        self.dir.join(format!("logs/trial-{trial_id}.log"))
    }
}

fn save(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = BufWriter::new(File::create(path)?);
        fill(&mut file)?;
        file.flush()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn lock(dir: &Path) -> Result<File> {
    let path = dir.join(LOCK);
    let file = File::options().create(true).write(true).truncate(false).open(&path);
    let file = file.with_context(|| format!("cannot write in {}", dir.display()))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(BadInput(format!(
            "another clstress is using {}; wait for it to end",
            dir.display()
        ))
        .into()),
        // Some cluster file systems have no locks, and runs there must still work.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(file),
    }
}

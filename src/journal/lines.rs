//! `trials.jsonl`: a line before each trial and one after, so that a freeze too leaves its mark.
//!
//! An *attempt* is a trial that is marked only while it runs, such as one of an exploration's
//! thousands of programs. Several can be open at once. A *checkpoint* is a search's state.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, slice};

use anyhow::{Context, Result};
use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::files::{self, Dir};
use crate::model::limits::MAX_TEXT_BYTES;
use crate::model::{BadInput, Config, Interval, ScenarioFile, Ticket, Trial, units};

pub const NAME: &str = "trials.jsonl";
/// Receives a damaged last line when the run goes on.
pub const DROPPED: &str = "trials.dropped";
/// The journal is compacted when it has grown by this much.
const COMPACT_AFTER_BYTES: u64 = 4 << 20;

/// One stretch of one machine's being up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Boot {
    pub host: String,
    pub boot_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub ticket: Ticket,
    pub boot: Boot,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(clippy::large_enum_variant, reason = "a line lives only while it is read or written")]
pub enum Line<'a> {
    Start(Start),
    Interval(Cow<'a, Interval>),
    End(Cow<'a, Trial>),
    /// Its config's scenario names it, and it replaces an open attempt of that name.
    Attempt(Start),
    AttemptEnd(String),
    /// It replaces the one before.
    Checkpoint(Value),
}

#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    /// In the order of their ids.
    pub trials: Vec<Trial>,
    pub intervals: Vec<Interval>,
    /// The last trial, if it has no end.
    pub open: Option<Start>,
    /// Those that have no end, by name.
    pub attempts: BTreeMap<String, Start>,
    pub checkpoint: Option<Value>,
    /// The last line, if it cannot be read.
    pub damage: Option<Damage>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Damage {
    line: u64,
    offset: u64,
    cause: String,
    /// It has its line end, so no crash cut it short.
    pub is_complete: bool,
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "line {} is damaged ({})", self.line, self.cause)
    }
}

impl Contents {
    pub fn put(&mut self, trial: Trial) {
        match self.trials.binary_search_by_key(&trial.ticket.id, |trial| trial.ticket.id) {
            Ok(index) => self.trials[index] = trial,
            Err(index) => self.trials.insert(index, trial),
        }
    }

    pub fn take_in(&mut self, line: Line) {
        match line {
            Line::Start(start) => {
                // A rerun replaces all that the interrupted trial left.
                while self
                    .intervals
                    .pop_if(|interval| interval.trial_id == start.ticket.id)
                    .is_some()
                {}
                self.open = Some(start);
            }
            Line::Interval(interval) => self.intervals.push(interval.into_owned()),
            Line::End(trial) => {
                self.open = None;
                self.put(trial.into_owned());
            }
            Line::Attempt(start) => {
                self.attempts.insert(start.ticket.config.scenario.clone(), start);
            }
            Line::AttemptEnd(name) => _ = self.attempts.remove(&name),
            Line::Checkpoint(state) => self.checkpoint = Some(state),
        }
    }

    /// The fewest lines that read as these contents.
    fn into_lines(self) -> impl Iterator<Item = Line<'static>> {
        let ends = self.trials.into_iter().map(|trial| Line::End(Cow::Owned(trial)));
        ends.chain(self.open.map(Line::Start))
            .chain(self.intervals.into_iter().map(|it| Line::Interval(Cow::Owned(it))))
            .chain(self.checkpoint.map(Line::Checkpoint))
            .chain(self.attempts.into_values().map(Line::Attempt))
    }
}

pub fn read(dir: &Path) -> Result<Contents, BadInput> {
    let path = dir.join(NAME);
    let file = files::open(dir, NAME).map_err(|error| error.to_string());
    file.and_then(|file| parse(BufReader::new(file)))
        .map_err(|what| BadInput(format!("{}: {what}", path.display())))
}

fn parse(mut input: impl BufRead) -> Result<Contents, String> {
    let mut contents = Contents::default();
    let (mut bytes, mut offset) = (Vec::new(), 0);
    for number in 1.. {
        bytes.clear();
        read_line(&mut input, &mut bytes).map_err(|error| error.to_string())?;
        let length = bytes.len() as u64;
        if length == 0 {
            break;
        } else if length >= MAX_TEXT_BYTES {
            return Err(format!("line {number} is longer than {}", units::bytes(MAX_TEXT_BYTES)));
        }
        let text = match Encoding::for_bom(&bytes) {
            None => bytes.trim_ascii(),
            Some((encoding, mark)) if encoding == UTF_8 => bytes[mark..].trim_ascii(),
            // Lines in UTF-8 could not be added to it.
            Some((other, _)) if number == 1 => {
                return Err(format!("it is in {}; save it as UTF-8", other.name()));
            }
            Some(_) => &bytes,
        };
        if !text.is_empty() {
            if let Some(damage) = contents.damage {
                return Err(format!("{damage}; delete it to keep the rest"));
            }
            match serde_json::from_slice(text) {
                Ok(line) => contents.take_in(line),
                Err(error) => {
                    let cause = error.to_string();
                    let cause = cause.split(" at line ").next().unwrap_or_default().into();
                    let is_complete = bytes.last().is_some_and(is_line_end);
                    contents.damage = Some(Damage { line: number, offset, cause, is_complete });
                }
            }
        }
        offset += length;
    }
    Ok(contents)
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Reads through the next LF, CR or CR LF, or until the line is too long.
fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<()> {
    while (line.len() as u64) < MAX_TEXT_BYTES {
        let ahead = input.fill_buf()?;
        let length = match line.last() {
            Some(b'\n') => 0,
            Some(b'\r') => ahead.starts_with(b"\n").into(),
            _ => ahead.iter().position(is_line_end).map_or(ahead.len(), |end| end + 1),
        };
        if length == 0 {
            break;
        }
        line.extend_from_slice(&ahead[..length]);
        input.consume(length);
    }
    Ok(())
}

/// Any thread may append through a clone.
#[derive(Clone)]
pub struct Journal {
    dir: Dir,
    boot: Boot,
    writer: Arc<Mutex<Writer>>,
}

struct Writer {
    /// `None` while the file is replaced, and if it could not be opened again.
    file: Option<Arc<File>>,
    /// Since the last compaction. What the file held at first counts too.
    added_bytes: u64,
}

impl Journal {
    /// Opens the file for appending. A damaged last line first moves to [`DROPPED`].
    pub(super) fn open(dir: &Dir, boot: Boot, damage: Option<&Damage>) -> Result<Self> {
        let file = open_at_end(dir, damage).with_context(|| cannot_write(dir))?;
        let writer = Writer { added_bytes: file.metadata()?.len(), file: Some(file.into()) };
        Ok(Self { dir: dir.clone(), boot, writer: Arc::new(writer.into()) })
    }

    /// The line is on the disk when this returns. Threads wait for the disk side by side.
    pub(super) fn append(&self, line: &Line) -> Result<()> {
        let synced = self.write(line).and_then(|file| Ok(file.sync_data()?));
        synced.with_context(|| cannot_write(&self.dir))
    }

    /// Marks an attempt as running, so that a freeze during it is known afterwards.
    pub fn start_attempt(
        &self,
        name: &str,
        threads: u32,
        file: Option<ScenarioFile>,
    ) -> Result<()> {
        self.append(&self.attempt_line(attempt_ticket(name, threads, file)))
    }

    /// The same for the names, threads and files of a batch, with one wait for the disk. Each
    /// ticket's id is its place in the batch, from 1.
    pub fn start_batch(
        &self,
        attempts: impl Iterator<Item = (String, u32, ScenarioFile)>,
    ) -> Result<()> {
        let mut written = None;
        for (id, (name, threads, file)) in (1..).zip(attempts) {
            let line =
                self.attempt_line(Ticket { id, ..attempt_ticket(&name, threads, Some(file)) });
            written = Some(self.write(&line).with_context(|| cannot_write(&self.dir))?);
        }
        written.map_or(Ok(()), |file| file.sync_data()).with_context(|| cannot_write(&self.dir))
    }

    fn attempt_line(&self, ticket: Ticket) -> Line<'static> {
        let started = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string();
        Line::Attempt(Start { ticket: Ticket { started, ..ticket }, boot: self.boot.clone() })
    }

    /// It does not wait for the disk. An end that a freeze loses only costs a needless caution.
    pub fn end_attempt(&self, name: &str) -> Result<()> {
        let written = self.write(&Line::AttemptEnd(name.into()));
        written.map(drop).with_context(|| cannot_write(&self.dir))
    }

    /// Drops ended attempts and outdated checkpoints, if there are enough of them.
    pub(super) fn compact(&self) -> Result<()> {
        let mut writer = self.writer();
        if writer.added_bytes < COMPACT_AFTER_BYTES {
            return Ok(());
        }
        let lines = read(self.dir.path())?.into_lines().map(|line| encode(&line));
        let bytes = lines.collect::<Result<Vec<_>>>()?.concat();
        // Windows replaces no file that is open. The longer journal then serves as well.
        writer.file = None;
        if self.dir.write_record(NAME, bytes).is_ok() {
            writer.added_bytes = 0;
            // The new file must have the name after a freeze. Not every platform can sync a folder.
            let _ = File::open(self.dir.path()).and_then(|folder| folder.sync_all());
        }
        writer.file = Some(open_at_end(&self.dir, None)?.into());
        Ok(())
    }

    fn writer(&self) -> MutexGuard<'_, Writer> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self, line: &Line) -> Result<Arc<File>> {
        let (bytes, mut writer) = (encode(line)?, self.writer());
        // A line that a full disk cuts short must stay the last, so a failure closes the file.
        let file = writer.file.take().context("an earlier write failed")?;
        file.as_ref().write_all(&bytes)?;
        writer.added_bytes += bytes.len() as u64;
        Ok(writer.file.insert(file).clone())
    }
}

pub(super) fn attempt_ticket(name: &str, threads: u32, file: Option<ScenarioFile>) -> Ticket {
    let config = Config { scenario: name.into(), threads, ..Config::default() };
    Ticket { config, file, ..Ticket::default() }
}

fn encode(line: &Line) -> Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec(line)?;
    bytes.push(b'\n');
    Ok(bytes)
}

fn cannot_write(dir: &Dir) -> String {
    format!("cannot write {}", dir.path().join(NAME).display())
}

fn open_at_end(dir: &Dir, damage: Option<&Damage>) -> Result<File> {
    let mut file = dir.open_record(NAME)?;
    if let Some(&Damage { offset, .. }) = damage {
        file.seek(SeekFrom::Start(offset))?;
        set_aside(&mut file, dir)?;
        file.set_len(offset)?;
    }
    let mut last = b'\n';
    if file.seek(SeekFrom::End(0))? > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(slice::from_mut(&mut last))?;
    }
    if !is_line_end(&last) {
        file.write_all(b"\n")?;
    }
    Ok(file)
}

/// Adds the rest of `journal` to [`DROPPED`], as a line.
fn set_aside(journal: &mut File, dir: &Dir) -> Result<()> {
    let mut dropped = Vec::new();
    dir.open_record(DROPPED)?.read_to_end(&mut dropped)?;
    journal.read_to_end(&mut dropped)?;
    if !dropped.last().is_some_and(is_line_end) {
        dropped.push(b'\n');
    }
    dir.write_record(DROPPED, dropped)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::Status;
    use crate::model::made_up::seeded;

    fn start(id: u32) -> Start {
        Start { ticket: Ticket { id, ..Ticket::default() }, boot: Boot::default() }
    }

    /// Three trials, with the length of the record after each one's closing brace.
    fn record(reason: &str) -> (Vec<u8>, Vec<(usize, Trial)>) {
        let (mut bytes, mut ends) = (Vec::new(), Vec::new());
        for id in 1..=3 {
            let trial = Trial::unmeasured(start(id).ticket, Status::Crash, reason);
            for line in [Line::Start(start(id)), Line::End(Cow::Borrowed(&trial))] {
                serde_json::to_writer(&mut bytes, &line).unwrap();
                bytes.push(b'\n');
            }
            ends.push((bytes.len() - 1, trial));
        }
        (bytes, ends)
    }

    #[test]
    fn any_line_end_reads_the_same() {
        let text = String::from_utf8(record("a\r\nb").0).unwrap();
        let clean = parse(text.as_bytes()).unwrap();
        for end in ["\r", "\r\n", "\n\n"] {
            let saved = format!("\u{feff}{}", text.replace('\n', end));
            assert_eq!(parse(saved.as_bytes()).unwrap(), clean, "{end:?}");
        }
        assert_eq!(parse(&b"\xff\xfe{\0"[..]).unwrap_err(), "it is in UTF-16LE; save it as UTF-8");
        for end in ["\r", "\r\n", "\n"] {
            let saved = format!("{text}junk\n\n").replace('\n', end);
            let damage = parse(saved.as_bytes()).unwrap().damage.unwrap();
            assert_eq!((damage.line, damage.is_complete), (7, true));
            assert!(saved[damage.offset as usize..].starts_with("junk"));
        }
    }

    #[test]
    fn ended_attempts_and_old_checkpoints_do_not_pile_up() {
        let dir = tempfile::tempdir().unwrap();
        let journal =
            Journal::open(&Dir::open(dir.path()).unwrap(), Boot::default(), None).unwrap();
        let trial = Trial::unmeasured(start(1).ticket, Status::Crash, "");
        journal.append(&Line::End(Cow::Borrowed(&trial))).unwrap();
        journal.start_attempt("open throughout", 1, None).unwrap();
        let file = ScenarioFile { text: "#".repeat(1 << 20), ..ScenarioFile::default() };
        for number in 0..10 {
            journal.start_attempt("short", 1, Some(file.clone())).unwrap();
            journal.end_attempt("short").unwrap();
            journal.append(&Line::Checkpoint(number.into())).unwrap();
            journal.compact().unwrap();
            assert!(dir.path().join(NAME).metadata().unwrap().len() < COMPACT_AFTER_BYTES);
        }
        journal.start_attempt("last", 1, None).unwrap();
        let contents = read(dir.path()).unwrap();
        assert_eq!(Vec::from_iter(contents.attempts.keys()), ["last", "open throughout"]);
        assert_eq!((contents.trials, contents.checkpoint), (vec![trial], Some(9.into())));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_record_torn_anywhere_keeps_every_finished_trial(
            reason in ".*", share in 0.0..1.0, zeros in 0..3usize,
        ) {
            let (mut bytes, ends) = record(&reason);
            let cut = (bytes.len() as f64 * share) as usize;
            bytes.truncate(cut);
            // Some file systems leave zeros after a power cut.
            bytes.extend(vec![0; zeros]);
            let whole = ends.into_iter().filter(|(end, _)| end + usize::from(zeros > 0) <= cut);
            let expected: Vec<Trial> = whole.map(|(_, trial)| trial).collect();
            prop_assert_eq!(parse(&bytes[..]).unwrap().trials, expected);
        }

        #[test]
        fn a_damaged_line_is_named(junk in "[^\r\n]*[a-z}]", line in 0..6usize) {
            let text = String::from_utf8(record("").0).unwrap();
            let mut lines: Vec<&str> = text.lines().collect();
            lines.insert(line, &junk);
            let message = parse(lines.join("\n").as_bytes()).unwrap_err();
            let expected = format!("line {} is damaged", line + 1);
            prop_assert!(message.starts_with(&expected));
        }
    }
}

//! `trials.jsonl`: a line before each trial and one after, so that a freeze too leaves its mark.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::model::limits::MAX_TEXT_BYTES;
use crate::model::{BadInput, Interval, Status, Ticket, Trial, units};

pub const NAME: &str = "trials.jsonl";

/// One stretch of one machine's being up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Boot {
    pub host: String,
    pub boot_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub ticket: Ticket,
    pub boot: Boot,
}

impl Start {
    /// What became of a trial that has no end, seen from `now`.
    pub fn unfinished(self, now: Option<&Boot>) -> Trial {
        // Another machine's boot id says nothing about this trial.
        let here = now.filter(|now| now.host == self.boot.host);
        match here.and_then(|now| now.boot_id.as_ref()).zip(self.boot.boot_id.as_ref()) {
            Some((now, then)) if now != then => Trial::unmeasured(
                self.ticket,
                Status::Lost,
                "the machine went down during this trial",
            ),
            _ => Trial::unmeasured(self.ticket, Status::Interrupted, "clstress was killed"),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(clippy::large_enum_variant, reason = "a line lives only while it is read or written")]
pub enum Line<'a> {
    Start(Start),
    Interval(Cow<'a, Interval>),
    End(Cow<'a, Trial>),
}

#[derive(Debug, Default, PartialEq)]
pub struct Contents {
    /// In the order of their ids.
    pub trials: Vec<Trial>,
    pub intervals: Vec<Interval>,
    /// The last trial, if it has no end.
    pub open: Option<Start>,
    /// Where a torn last line begins, or else the file ends.
    whole_bytes: u64,
}

impl Contents {
    pub fn put(&mut self, trial: Trial) {
        match self.trials.binary_search_by_key(&trial.ticket.id, |trial| trial.ticket.id) {
            Ok(index) => self.trials[index] = trial,
            Err(index) => self.trials.insert(index, trial),
        }
    }

    fn take_in(&mut self, line: Line) {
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
        }
    }
}

pub fn read(dir: &Path) -> Result<Contents, BadInput> {
    let path = dir.join(NAME);
    let file = File::open(&path).map_err(|error| error.to_string());
    file.and_then(|file| parse(BufReader::new(file)))
        .map_err(|what| BadInput(format!("{}: {what}", path.display())))
}

fn parse(mut input: impl BufRead) -> Result<Contents, String> {
    let mut contents = Contents::default();
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        let read = input.by_ref().take(MAX_TEXT_BYTES).read_until(b'\n', &mut bytes);
        let length = read.map_err(|error| error.to_string())? as u64;
        if length == MAX_TEXT_BYTES {
            return Err(format!("line {number} is longer than {}", units::bytes(MAX_TEXT_BYTES)));
        }
        match serde_json::from_slice(&bytes) {
            Ok(line) => contents.take_in(line),
            Err(_) if input.fill_buf().is_ok_and(<[u8]>::is_empty) => break,
            Err(_) if bytes.trim_ascii().is_empty() => {}
            Err(error) => {
                let cause = error.to_string();
                let cause = cause.split(" at line ").next().unwrap_or_default();
                return Err(format!(
                    "line {number} is damaged ({cause}); delete it to keep the rest"
                ));
            }
        }
        contents.whole_bytes += length;
    }
    Ok(contents)
}

pub struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    /// Opens the file for appending, and cuts off a torn last line.
    pub fn open(dir: &Path, contents: &Contents) -> Result<Self> {
        let path = dir.join(NAME);
        let open = || {
            let mut file =
                File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
            file.set_len(contents.whole_bytes)?;
            let mut last = *b"\n";
            if contents.whole_bytes > 0 {
                file.seek(SeekFrom::End(-1))?;
                file.read_exact(&mut last)?;
            }
            if &last != b"\n" {
                file.write_all(b"\n")?;
            }
            std::io::Result::Ok(file)
        };
        Ok(Self { file: open().with_context(|| format!("cannot write {}", path.display()))?, path })
    }

    /// The line is on the disk when this returns.
    pub fn append(&mut self, line: &Line) -> Result<()> {
        let mut bytes = serde_json::to_vec(line)?;
        bytes.push(b'\n');
        (self.file.write_all(&bytes).and_then(|()| self.file.sync_data()))
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::made_up::seeded;

    fn boot(host: &str, boot_id: &str) -> Boot {
        Boot { host: host.into(), boot_id: Some(boot_id.into()) }
    }

    fn start(id: u32) -> Start {
        Start { ticket: Ticket { id, ..Ticket::default() }, boot: boot("here", "1") }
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
    fn only_a_restart_of_the_same_machine_loses_a_trial() {
        let status = |now: Boot| start(1).unfinished(Some(&now)).outcome.status;
        assert_eq!(status(boot("here", "2")), Status::Lost);
        assert_eq!(status(boot("here", "1")), Status::Interrupted);
        assert_eq!(status(boot("elsewhere", "2")), Status::Interrupted);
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
        fn a_damaged_line_is_named(junk in "[^\n]*[a-z}]", line in 0..6usize) {
            let text = String::from_utf8(record("").0).unwrap();
            let mut lines: Vec<&str> = text.lines().collect();
            lines.insert(line, &junk);
            let message = parse(lines.join("\n").as_bytes()).unwrap_err();
            let expected = format!("line {} is damaged", line + 1);
            prop_assert!(message.starts_with(&expected));
        }
    }
}

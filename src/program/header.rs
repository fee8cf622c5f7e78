//! The lines of a file that say what it is, as opposed to what it does.

use super::grammar::{Mode, Verb};
use super::limits;
use super::problem::{Result, refuse};
use super::syntax::{Statement, Word};
use crate::model::limits::MAX_FILE_AXES;
use crate::model::{Basis, CYCLE_STAGE, Counts, FileAxis};

#[derive(Clone, Debug)]
pub struct Header {
    /// It needs OpenCL 3.0, and may rely on what only that promises.
    pub opencl_3: bool,
    pub about: Option<String>,
    pub meaning: Option<String>,
    pub leak_meaning: Option<String>,
    pub basis: Basis,
    pub section: Option<String>,
    pub counts: Counts,
    pub processes: u32,
    pub one_thread: bool,
    /// The output of its kernel files differs from run to run.
    pub varies: bool,
    /// In the order of their columns. Others follow in the order of the text.
    pub stages: Vec<String>,
    /// Each with its values.
    pub axes: Vec<(FileAxis, Vec<u64>)>,
}

impl Header {
    pub fn read(statements: &[Statement]) -> Result<Self> {
        let mut header = Self {
            opencl_3: false,
            about: None,
            meaning: None,
            leak_meaning: None,
            basis: Basis::Spec,
            section: None,
            counts: Counts::Everything,
            processes: 1,
            one_thread: false,
            varies: false,
            stages: Vec::new(),
            axes: Vec::new(),
        };
        for (at, statement) in statements.iter().enumerate() {
            let Statement { line, verb, .. } = statement;
            if !verb.is_header() {
                continue;
            }
            if *verb != Verb::Axis && statements[..at].iter().any(|earlier| earlier.verb == *verb) {
                return refuse(*line, format!("a second `{verb}` line"), "keep one");
            }
            let plain = statement.name.is_none() && statement.body.is_none();
            if !plain || header.take(statement)?.is_none() {
                return refuse(
                    *line,
                    format!("cannot read this `{verb}` line"),
                    format!("write `{}`", verb.usage()),
                );
            }
        }
        Ok(header)
    }

    /// `None` if the words do not fit the verb.
    fn take(&mut self, statement: &Statement) -> Result<Option<()>> {
        let Statement { line, verb, words, .. } = statement;
        let whole = |word: &Word, most| (1..=most).find(|&number| *word == Word::number(number));
        match (verb, &words[..]) {
            (Verb::Version, [version @ Word::Numbers(_)]) if whole(version, 1).is_none() => {
                let message =
                    format!("this clstress reads version 1 of the language, not {version}");
                return refuse(*line, message, "use a newer clstress");
            }
            (Verb::Version, [Word::Numbers(_)]) => {}
            (Verb::Opencl, [version]) if *version == Word::number(3) => self.opencl_3 = true,
            (Verb::About, [Word::Text(text)]) => self.about = Some(text.clone()),
            (Verb::Meaning, [Word::Text(text)]) => self.meaning = Some(text.clone()),
            (Verb::LeakMeaning, [Word::Text(text)]) => self.leak_meaning = Some(text.clone()),
            (Verb::Basis, [Word::Name(basis), section @ ..]) => {
                let Ok(basis) = basis.parse() else { return Ok(None) };
                self.basis = basis;
                self.section = match section {
                    [] => None,
                    [Word::Text(section)] => Some(section.clone()),
                    _ => return Ok(None),
                };
            }
            (Verb::Counts, [_]) if statement.mode() == Some(Mode::Crashes) => {
                self.counts = Counts::OnlyCrashes
            }
            (Verb::Counts, [_]) if statement.mode() == Some(Mode::NoLeaks) => {
                self.counts = Counts::AllButLeaks
            }
            (Verb::Processes, [count]) => match whole(count, limits::PROCESSES) {
                Some(count) => self.processes = count as u32,
                None => {
                    let way_out = format!("give a number from 1 to {}", limits::PROCESSES);
                    return refuse(*line, format!("cannot run {count} processes"), way_out);
                }
            },
            (Verb::Threads, [count]) if whole(count, 1).is_some() => self.one_thread = true,
            (Verb::Axis, _) => {
                let Some((axis, values)) = statement.declared_axis() else { return Ok(None) };
                if self.axes.iter().any(|(earlier, _)| *earlier == axis) {
                    return refuse(*line, format!("a second axis `{axis}`"), "keep one");
                } else if self.axes.len() == MAX_FILE_AXES {
                    let message = format!("more than {MAX_FILE_AXES} axes");
                    return refuse(*line, message, "write a number in the place of one");
                }
                self.axes.push((axis, values));
            }
            (Verb::Work, [Word::Numbers(_)]) => {}
            (Verb::Varies, []) => self.varies = true,
            (Verb::Stages, [_, ..]) => {
                for word in words {
                    let Some(name) = word.name() else { return Ok(None) };
                    stage_number(&mut self.stages, name, *line)?;
                }
            }
            _ => return Ok(None),
        }
        Ok(Some(()))
    }
}

/// Adds the stage if it is new.
pub fn stage_number(stages: &mut Vec<String>, name: &str, line: usize) -> Result<usize> {
    if let Some(number) = stages.iter().position(|stage| stage == name) {
        return Ok(number);
    }
    if name == CYCLE_STAGE {
        return refuse(line, format!("`{name}` is the sum of all stages"), "choose another name");
    }
    if stages.len() == limits::STAGES {
        let message = format!("more than {} stages", limits::STAGES);
        return refuse(line, message, "give two of them one name");
    }
    stages.push(name.into());
    Ok(stages.len() - 1)
}

//! The lines of a file that say what it is, as opposed to what it does.

use super::limits;
use super::problem::{Result, refuse};
use super::syntax::{Statement, Word};
use crate::model::{Basis, CYCLE_STAGE, Counts};

/// Each with how it is written.
pub const LINES: [(&str, &str); 11] = [
    ("version", "version 1"),
    ("opencl", "opencl 3"),
    ("about", "about \"WHAT EACH THREAD DOES\""),
    ("meaning", "meaning \"WHAT TO DO IF IT FAILS\""),
    ("leak-meaning", "leak-meaning \"WHAT TO DO IF IT LEAKS\""),
    ("basis", "basis spec|robustness [\"SECTION\"]"),
    ("counts", "counts crashes|no-leaks"),
    ("processes", "processes N"),
    ("threads", "threads 1"),
    ("stages", "stages NAME..."),
    ("varies", "varies"),
];
/// The lines that change nothing in a run.
pub const DESCRIPTIONS: [&str; 5] = ["version", "about", "meaning", "leak-meaning", "basis"];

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
}

pub fn usage(verb: &str) -> Option<&'static str> {
    LINES.iter().find(|(name, _)| *name == verb).map(|(_, usage)| *usage)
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
        };
        for (at, statement) in statements.iter().enumerate() {
            let Statement { line, verb, .. } = statement;
            let Some(usage) = usage(verb) else { continue };
            if statements[..at].iter().any(|earlier| earlier.verb == *verb) {
                return refuse(*line, format!("a second `{verb}` line"), "keep one");
            }
            let plain = statement.name.is_none() && statement.body.is_none();
            if !plain || header.take(statement)?.is_none() {
                return refuse(
                    *line,
                    format!("cannot read this `{verb}` line"),
                    format!("write `{usage}`"),
                );
            }
        }
        Ok(header)
    }

    /// `None` if the words do not fit the verb.
    fn take(&mut self, Statement { line, verb, words, .. }: &Statement) -> Result<Option<()>> {
        let whole = |word: &Word, most| (1..=most).find(|&number| *word == Word::number(number));
        match (verb.as_str(), &words[..]) {
            ("version", [version @ Word::Numbers(_)]) if whole(version, 1).is_none() => {
                let message =
                    format!("this clstress reads version 1 of the language, not {version}");
                return refuse(*line, message, "use a newer clstress");
            }
            ("version", [Word::Numbers(_)]) => {}
            ("opencl", [version]) if *version == Word::number(3) => self.opencl_3 = true,
            ("about", [Word::Text(text)]) => self.about = Some(text.clone()),
            ("meaning", [Word::Text(text)]) => self.meaning = Some(text.clone()),
            ("leak-meaning", [Word::Text(text)]) => self.leak_meaning = Some(text.clone()),
            ("basis", [Word::Name(basis), section @ ..]) => {
                let Ok(basis) = basis.parse() else { return Ok(None) };
                self.basis = basis;
                self.section = match section {
                    [] => None,
                    [Word::Text(section)] => Some(section.clone()),
                    _ => return Ok(None),
                };
            }
            ("counts", [word]) if word.is("crashes") => self.counts = Counts::OnlyCrashes,
            ("counts", [word]) if word.is("no-leaks") => self.counts = Counts::AllButLeaks,
            ("processes", [count]) => match whole(count, limits::PROCESSES) {
                Some(count) => self.processes = count as u32,
                None => {
                    let way_out = format!("give a number from 1 to {}", limits::PROCESSES);
                    return refuse(*line, format!("cannot run {count} processes"), way_out);
                }
            },
            ("threads", [count]) if whole(count, 1).is_some() => self.one_thread = true,
            ("varies", []) => self.varies = true,
            ("stages", [_, ..]) => {
                for word in words {
                    let Word::Name(name) = word else { return Ok(None) };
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

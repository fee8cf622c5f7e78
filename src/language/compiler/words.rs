//! Takes a statement's words one by one: its options in any order, then the rest in theirs.

use super::values::{Values, common_period};
use crate::language::problem::{Result, nearest, refuse};
use crate::language::syntax::{Atom, Statement, Word};
use crate::language::{Setting, limits};

/// The words of options, which no object may have as its name.
pub const KEYWORDS: &[&str] = &[
    "after",
    "alloc-host",
    "at",
    "at-exit",
    "await",
    "blocking",
    "copy-host",
    "count",
    "device",
    "discard",
    "for",
    "group",
    "groups",
    "in",
    "items",
    "local",
    "out-of-order",
    "pitch",
    "profiling",
    "read-only",
    "size",
    "to",
    "to-host",
    "together",
    "use-host",
    "write-only",
];

pub struct Words<'a> {
    pub statement: &'a Statement,
    rest: Vec<&'a Word>,
    usage: &'static str,
    setting: Setting,
    /// After how many turns the lists taken so far start again together.
    pub period: usize,
}

impl<'a> Words<'a> {
    pub fn new(statement: &'a Statement, usage: &'static str, setting: Setting) -> Self {
        Self { statement, rest: statement.words.iter().collect(), usage, setting, period: 1 }
    }

    /// Refuses the statement, and shows how it is written.
    pub fn misread<T>(&self, message: impl Into<String>) -> Result<T> {
        refuse(self.statement.line, message, format!("write `{}`", self.usage))
    }

    fn take_keyword(&mut self, keyword: &str) -> Option<usize> {
        let at = self.rest.iter().position(|word| word.is(keyword))?;
        self.rest.remove(at);
        Some(at)
    }

    pub fn flag(&mut self, keyword: &str) -> bool {
        self.take_keyword(keyword).is_some()
    }

    /// Which of some flags that exclude each other is given.
    pub fn choice(&mut self, keywords: &[&'static str]) -> Result<Option<&'static str>> {
        match keywords.iter().filter(|keyword| self.flag(keyword)).collect::<Vec<_>>()[..] {
            [first, second, ..] => {
                self.misread(format!("`{first}` and `{second}` exclude each other"))
            }
            ref given => Ok(given.first().map(|keyword| **keyword)),
        }
    }

    fn option(&mut self, keyword: &str) -> Result<Option<&'a Word>> {
        match self.take_keyword(keyword) {
            Some(at) if at == self.rest.len() => {
                self.misread(format!("`{keyword}` lacks its value"))
            }
            at => Ok(at.map(|at| self.rest.remove(at))),
        }
    }

    pub fn name_option(&mut self, keyword: &str) -> Result<Option<&'a str>> {
        self.option(keyword)?.map(|word| self.name_of(word)).transpose()
    }

    pub fn names_option(&mut self, keyword: &str) -> Result<Vec<&'a str>> {
        let Some(at) = self.take_keyword(keyword) else { return Ok(Vec::new()) };
        self.names_from(at, &format!("a name after `{keyword}`"))
    }

    pub fn numbers_option(&mut self, keyword: &str) -> Result<Option<Vec<Values>>> {
        self.option(keyword)?.map(|word| self.numbers_of(word, false)).transpose()
    }

    /// A number that is the same in every turn.
    pub fn constant_option(&mut self, keyword: &str) -> Result<Option<u64>> {
        self.option(keyword)?.map(|word| self.constant_of(word, false)).transpose()
    }

    /// In microseconds.
    pub fn time_option(&mut self, keyword: &str) -> Result<Option<u64>> {
        self.option(keyword)?.map(|word| self.time_of(word)).transpose()
    }

    pub fn peek(&self) -> Option<&'a Word> {
        self.rest.first().copied()
    }

    pub fn next(&mut self, what: &str) -> Result<&'a Word> {
        if self.rest.is_empty() {
            return self.misread(format!("`{}` lacks {what}", self.statement.verb));
        }
        Ok(self.rest.remove(0))
    }

    pub fn name(&mut self, what: &str) -> Result<&'a str> {
        let word = self.next(what)?;
        self.name_of(word)
    }

    /// One or more.
    pub fn names(&mut self, what: &str) -> Result<Vec<&'a str>> {
        self.names_from(0, what)
    }

    fn names_from(&mut self, at: usize, what: &str) -> Result<Vec<&'a str>> {
        let name = |word: &&'a Word| match word {
            Word::Name(name) if !KEYWORDS.contains(&name.as_str()) => Some(name.as_str()),
            _ => None,
        };
        let names: Vec<_> = self.rest[at..].iter().map_while(name).collect();
        self.rest.drain(at..at + names.len());
        if names.is_empty() {
            return self.misread(format!("`{}` lacks {what}", self.statement.verb));
        }
        Ok(names)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        let Word::Text(text) = self.peek()? else { return None };
        self.rest.remove(0);
        Some(text)
    }

    pub fn constant(&mut self, what: &str) -> Result<u64> {
        let word = self.next(what)?;
        self.constant_of(word, false)
    }

    pub fn time(&mut self) -> Result<u64> {
        let word = self.next("a time")?;
        self.time_of(word)
    }

    fn name_of(&self, word: &'a Word) -> Result<&'a str> {
        match word {
            Word::Name(name) => Ok(name),
            _ => self.misread(format!("`{word}` stands where a name belongs")),
        }
    }

    pub fn numbers_of(&mut self, word: &Word, is_time: bool) -> Result<Vec<Values>> {
        let Word::Numbers(numbers) = word else {
            return self.misread(format!("`{word}` stands where a whole number belongs"));
        };
        let line = self.statement.line;
        let has_time =
            word.atoms().any(|atom| matches!(atom, Atom::Literal(_, Some(unit)) if unit.is_time()));
        if has_time != is_time {
            let (wanted, example) =
                if is_time { ("time", "200us or 5ms") } else { ("size or count", "16 or 4KiB") };
            return refuse(line, format!("`{word}` is no {wanted}"), format!("write {example}"));
        }
        let values = numbers.iter().map(|number| Values::of(number, &self.setting));
        let Some(values) = values.collect::<Option<Vec<_>>>() else {
            return refuse(
                line,
                format!("`{word}` is negative, too large or divided by 0"),
                "correct it",
            );
        };
        for values in &values {
            self.period = common_period(self.period, values.period().min(limits::TURNS + 1));
            if self.period > limits::TURNS {
                let message =
                    format!("these lists start again together only after {} turns", limits::TURNS);
                return refuse(line, message, "make them shorter, or of one length");
            }
        }
        Ok(values)
    }

    pub fn constant_of(&mut self, word: &Word, is_time: bool) -> Result<u64> {
        match &self.numbers_of(word, is_time)?[..] {
            [only] if only.period() == 1 => Ok(only.most()),
            _ => self.misread(format!("`{word}` stands where one number belongs")),
        }
    }

    fn time_of(&mut self, word: &Word) -> Result<u64> {
        let microseconds = self.constant_of(word, true)?;
        if microseconds >= limits::SLEEP_US {
            return refuse(
                self.statement.line,
                format!("{word} is a second or more"),
                "use `repeat N:`",
            );
        }
        Ok(microseconds)
    }

    /// Refuses what is left over.
    pub fn end(&self) -> Result<()> {
        let Some(word) = self.peek() else { return Ok(()) };
        let own = self.usage.split(|c: char| !c.is_ascii_lowercase() && c != '-');
        let hint = nearest(&word.to_string(), own.filter(|own| KEYWORDS.contains(own)));
        let hint = hint.map(|near| format!("did you mean `{near}`? ")).unwrap_or_default();
        let message = format!("`{word}` does not belong here");
        refuse(self.statement.line, message, format!("{hint}write `{}`", self.usage))
    }
}

//! Takes a statement's words one by one: its options in any order, then the rest in theirs.

use super::values::{Values, common_period};
use crate::program::grammar::{Keyword, Mode};
use crate::program::problem::{Result, nearest, refuse};
use crate::program::syntax::{Atom, Parameter, Statement, Word};
use crate::program::{Setting, limits};

pub struct Words<'a> {
    pub statement: &'a Statement,
    rest: Vec<&'a Word>,

    setting: Setting,
    /// After how many turns the lists taken so far start again together.
    pub period: usize,
}

impl<'a> Words<'a> {
    pub fn new(statement: &'a Statement, setting: Setting) -> Self {
        Self { statement, rest: statement.words.iter().collect(), setting, period: 1 }
    }

    /// Refuses the statement, and shows how it is written.
    pub fn usage_error<T>(&self, message: impl Into<String>) -> Result<T> {
        refuse(self.statement.line, message, format!("write `{}`", self.statement.verb.usage()))
    }

    /// An option that the grammar does not give this verb is left over, and so refused.
    fn take_keyword(&mut self, keyword: Keyword) -> Option<usize> {
        let at = self.rest.iter().position(|word| word.is(keyword))?;
        if !self.statement.verb.takes(keyword) {
            return None;
        }
        self.rest.remove(at);
        Some(at)
    }

    pub fn flag(&mut self, keyword: Keyword) -> bool {
        self.take_keyword(keyword).is_some()
    }

    /// Whether the line has this parameter as a word of its own.
    pub fn parameter(&mut self, parameter: Parameter) -> bool {
        let at = self.rest.iter().position(|word| **word == parameter.into());
        at.map(|at| self.rest.remove(at)).is_some()
    }

    /// Which of some flags that exclude each other is given.
    pub fn choice(&mut self, keywords: &[Keyword]) -> Result<Option<Keyword>> {
        let given: Vec<_> =
            keywords.iter().copied().filter(|&keyword| self.flag(keyword)).collect();
        self.at_most_one(&given)
    }

    fn at_most_one<T: Copy + std::fmt::Display>(&self, given: &[T]) -> Result<Option<T>> {
        match given {
            [first, second, ..] => {
                self.usage_error(format!("`{first}` and `{second}` exclude each other"))
            }
            _ => Ok(given.first().copied()),
        }
    }

    fn modes(&self) -> &'static [Mode] {
        self.statement.verb.modes().map_or(&[], |(_, modes)| modes)
    }

    /// The next word, which must be one of the verb's modes. `what` is the noun for one.
    pub fn mode(&mut self, what: &str) -> Result<Mode> {
        let (last, others) = self.modes().split_last().expect("the verb has modes");
        let others: Vec<_> = others.iter().map(|mode| format!("`{mode}`")).collect();
        let name = self.name(&format!("{} or `{last}`", others.join(", ")))?;
        match name.parse() {
            Ok(mode) if self.modes().contains(&mode) => Ok(mode),
            _ => self.usage_error(format!("`{name}` is no {what}")),
        }
    }

    pub fn optional_mode(&mut self) -> Result<Option<Mode>> {
        let modes = self.modes().iter().copied();
        let mut take = |mode| {
            let at = self.rest.iter().position(|word| word.mode() == Some(mode));
            at.map(|at| self.rest.remove(at)).is_some()
        };
        let given: Vec<_> = modes.filter(|&mode| take(mode)).collect();
        self.at_most_one(&given)
    }

    fn option(&mut self, keyword: Keyword) -> Result<Option<&'a Word>> {
        match self.take_keyword(keyword) {
            Some(at) if at == self.rest.len() => {
                self.usage_error(format!("`{keyword}` lacks its value"))
            }
            at => Ok(at.map(|at| self.rest.remove(at))),
        }
    }

    pub fn name_option(&mut self, keyword: Keyword) -> Result<Option<&'a str>> {
        self.option(keyword)?.map(|word| self.name_of(word)).transpose()
    }

    pub fn names_option(&mut self, keyword: Keyword) -> Result<Vec<&'a str>> {
        let Some(at) = self.take_keyword(keyword) else { return Ok(Vec::new()) };
        self.names_from(at, &format!("a name after `{keyword}`"))
    }

    pub fn numbers_option(&mut self, keyword: Keyword) -> Result<Option<Vec<Values>>> {
        self.option(keyword)?.map(|word| self.numbers_of(word, false)).transpose()
    }

    /// A number that is the same in every turn.
    pub fn constant_option(&mut self, keyword: Keyword) -> Result<Option<u64>> {
        self.option(keyword)?.map(|word| self.constant_of(word, false)).transpose()
    }

    /// In microseconds.
    pub fn time_option(&mut self, keyword: Keyword) -> Result<Option<u64>> {
        self.option(keyword)?.map(|word| self.time_of(word)).transpose()
    }

    pub fn peek(&self) -> Option<&'a Word> {
        self.rest.first().copied()
    }

    pub fn next(&mut self, what: &str) -> Result<&'a Word> {
        if self.rest.is_empty() {
            return self.usage_error(format!("`{}` lacks {what}", self.statement.verb));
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
            Word::Name(name) => Some(name.as_str()),
            _ => None,
        };
        let names: Vec<_> = self.rest[at..].iter().map_while(name).collect();
        self.rest.drain(at..at + names.len());
        if names.is_empty() {
            return self.usage_error(format!("`{}` lacks {what}", self.statement.verb));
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
        match word.name() {
            Some(name) => Ok(name),
            None => self.usage_error(format!("`{word}` stands where a name belongs")),
        }
    }

    pub fn numbers_of(&mut self, word: &Word, is_time: bool) -> Result<Vec<Values>> {
        let Word::Numbers(numbers) = word else {
            return self.usage_error(format!("`{word}` stands where a whole number belongs"));
        };
        let line = self.statement.line;
        if word
            .atoms()
            .any(|atom| matches!(atom, Atom::Parameter(Parameter::Queue | Parameter::Order)))
        {
            return refuse(line, format!("`{word}` is no number"), "give it only to `queue`");
        }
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
            _ => self.usage_error(format!("`{word}` stands where one number belongs")),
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
        let others = self.statement.verb.options().filter(|&option| !word.is(option));
        let hint = nearest(&word.to_string(), others.map(<&str>::from));
        let hint = hint.map(|near| format!("did you mean `{near}`? ")).unwrap_or_default();
        let message = format!("`{word}` does not belong here");
        refuse(
            self.statement.line,
            message,
            format!("{hint}write `{}`", self.statement.verb.usage()),
        )
    }
}

//! A scenario file as a tree of statements, and the tree as text again.

use std::fmt::{self, Display, Formatter};

use super::grammar::{Defines, Keyword, Mode, Verb};
use super::kernels::BuiltIn;
use crate::model::FileAxis;

/// `[name =] verb word...`, with an indented body if it ends in a colon.
#[derive(Clone, Debug, Eq)]
pub struct Statement {
    /// From 1. It is no part of what the statement says.
    pub line: usize,
    pub name: Option<String>,
    pub verb: Verb,
    pub words: Vec<Word>,
    pub body: Option<Vec<Statement>>,
}

impl Statement {
    /// With an empty body, if the verb opens a block.
    pub fn new(verb: Verb) -> Self {
        Self { line: 0, name: None, verb, words: Vec::new(), body: verb.has_body().then(Vec::new) }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub fn with(self, word: impl Into<Word>) -> Self {
        self.with_all([word])
    }

    pub fn with_all(mut self, words: impl IntoIterator<Item: Into<Word>>) -> Self {
        self.words.extend(words.into_iter().map(Into::into));
        self
    }

    pub fn defined_name(&self) -> Option<String> {
        match self.verb.declaration().defines {
            Defines::FirstOperand(_) => self.words.first().map(Word::to_string),
            _ => self.name.clone(),
        }
    }

    pub fn has(&self, option: Keyword) -> bool {
        self.words.iter().any(|word| word.is(option))
    }

    /// Which of its verb's modes it gives.
    pub fn mode(&self) -> Option<Mode> {
        let (operands, modes) = self.verb.modes()?;
        self.words.iter().skip(operands).filter_map(Word::mode).find(|mode| modes.contains(mode))
    }

    /// The axis and the values of an `axis` line, whose words are `$NAME` and the values.
    pub fn declared_axis(&self) -> Option<(FileAxis, Vec<u64>)> {
        let (Verb::Axis, [name, values]) = (self.verb, &self.words[..]) else { return None };
        let Atom::Parameter(Parameter::Own(axis)) = name.atoms().next()? else { return None };
        Some((axis, values.literals()?))
    }

    /// The built-in kernel that a `program` line builds.
    pub fn built_in(&self) -> Option<BuiltIn> {
        self.words.first().filter(|_| self.verb == Verb::Program)?.name()?.parse().ok()
    }
}

impl PartialEq for Statement {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.verb, &self.words, &self.body)
            == (&other.name, &other.verb, &other.words, &other.body)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    Keyword(Keyword),
    Name(String),
    Text(String),
    /// The bits of a finite `f32`.
    Float(u32),
    /// One number, or several with commas between them.
    Numbers(Vec<Number>),
}

/// Alternatives that a loop takes in turn: `1|3|16`. Mostly there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Number(pub Vec<Sum>);

/// `2*$align+4KiB`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sum {
    pub first: Atom,
    /// Each with its operator, one of `+-*/`.
    pub rest: Vec<(char, Atom)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atom {
    Literal(u64, Option<Unit>),
    Parameter(Parameter),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Unit {
    KiB,
    MiB,
    GiB,
    #[strum(to_string = "us")]
    Microseconds,
    #[strum(to_string = "ms")]
    Milliseconds,
}

impl Unit {
    /// In bytes or microseconds.
    pub fn size(self) -> u64 {
        match self {
            Self::KiB => 1 << 10,
            Self::MiB => 1 << 20,
            Self::GiB => 1 << 30,
            Self::Microseconds => 1,
            Self::Milliseconds => 1000,
        }
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Microseconds | Self::Milliseconds)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Parameter {
    Threads,
    Mem,
    Align,
    /// With the next, an option of `queue` and no number.
    Queue,
    Order,
    #[strum(disabled)]
    Own(FileAxis),
}

impl From<Parameter> for Word {
    fn from(parameter: Parameter) -> Self {
        Self::Numbers(vec![Number(vec![Sum {
            first: Atom::Parameter(parameter),
            rest: Vec::new(),
        }])])
    }
}

impl Word {
    pub fn number(value: u64) -> Self {
        Self::numbers(&[value])
    }

    pub fn numbers(values: &[u64]) -> Self {
        let sum = |value| Sum { first: Atom::Literal(value, None), rest: Vec::new() };
        Self::Numbers(values.iter().map(|&value| Number(vec![sum(value)])).collect())
    }

    pub fn quantity(value: u64, unit: Unit) -> Self {
        let sum = Sum { first: Atom::Literal(value, Some(unit)), rest: Vec::new() };
        Self::Numbers(vec![Number(vec![sum])])
    }

    pub fn is(&self, keyword: Keyword) -> bool {
        self.keyword() == Some(keyword)
    }

    pub fn keyword(&self) -> Option<Keyword> {
        if let Self::Keyword(keyword) = self { Some(*keyword) } else { None }
    }

    /// A keyword counts, since a stage or a role may have one as its name.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Keyword(keyword) => Some(keyword.into()),
            Self::Name(name) => Some(name),
            _ => None,
        }
    }

    pub fn mode(&self) -> Option<Mode> {
        self.name()?.parse().ok()
    }

    /// Its numbers, if each is written as digits alone.
    pub fn literals(&self) -> Option<Vec<u64>> {
        let Self::Numbers(numbers) = self else { return None };
        let literal = |number: &Number| match &number.0[..] {
            [Sum { first: Atom::Literal(value, None), rest }] if rest.is_empty() => Some(*value),
            _ => None,
        };
        numbers.iter().map(literal).collect()
    }

    pub fn atoms_mut(&mut self) -> impl Iterator<Item = &mut Atom> {
        let numbers = if let Self::Numbers(numbers) = self { &mut numbers[..] } else { &mut [] };
        numbers.iter_mut().flat_map(|number| &mut number.0).flat_map(|Sum { first, rest }| {
            [first].into_iter().chain(rest.iter_mut().map(|(_, atom)| atom))
        })
    }

    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        let numbers = if let Self::Numbers(numbers) = self { &numbers[..] } else { &[] };
        let sums = numbers.iter().flat_map(|number| &number.0);
        sums.flat_map(|sum| [sum.first].into_iter().chain(sum.rest.iter().map(|(_, atom)| *atom)))
    }
}

impl From<Keyword> for Word {
    fn from(keyword: Keyword) -> Self {
        Self::Keyword(keyword)
    }
}

impl From<Mode> for Word {
    fn from(mode: Mode) -> Self {
        Self::Name(mode.to_string())
    }
}

impl From<BuiltIn> for Word {
    fn from(built_in: BuiltIn) -> Self {
        Self::Name(built_in.to_string())
    }
}

impl From<&String> for Word {
    fn from(name: &String) -> Self {
        Self::Name(name.clone())
    }
}

impl From<u64> for Word {
    fn from(value: u64) -> Self {
        Self::number(value)
    }
}

pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

/// The statements and all inside them, in the order of the text.
pub fn flatten(statements: &[Statement]) -> Vec<&Statement> {
    fn add<'a>(statements: &'a [Statement], all: &mut Vec<&'a Statement>) {
        for statement in statements {
            all.push(statement);
            add(body(statement), all);
        }
    }
    let mut all = Vec::new();
    add(statements, &mut all);
    all
}

pub fn body(statement: &Statement) -> &[Statement] {
    statement.body.as_deref().unwrap_or_default()
}

/// The text that parses to `statements`.
pub fn print(statements: &[Statement]) -> String {
    fn lines(statements: &[Statement], depth: usize, out: &mut String) {
        for statement in statements {
            if depth == 0 && statement.body.is_some() && !out.is_empty() {
                out.push('\n');
            }
            *out += &format!("{}{statement}\n", "  ".repeat(depth));
            lines(body(statement), depth + 1, out);
        }
    }
    let mut out = String::new();
    lines(statements, 0, &mut out);
    out
}

/// Gives each statement the line on which [`print`] puts it.
pub fn number_lines(statements: &mut [Statement]) {
    fn number(statement: &mut Statement, last: &mut usize) {
        *last += 1;
        statement.line = *last;
        statement.body.iter_mut().flatten().for_each(|inner| number(inner, last));
    }
    let mut last = 0;
    for statement in statements {
        let follows_blank_line = statement.body.is_some() && last > 0;
        last += usize::from(follows_blank_line);
        number(statement, &mut last);
    }
}

/// Its own line, without its body.
impl Display for Statement {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        if let Some((axis, _)) = self.declared_axis() {
            return write!(out, "{} {axis} = {}", self.verb, self.words[1]);
        }
        self.name.iter().try_for_each(|name| write!(out, "{name} = "))?;
        self.verb.fmt(out)?;
        self.words.iter().try_for_each(|word| write!(out, " {word}"))?;
        out.write_str(if self.body.is_some() { ":" } else { "" })
    }
}

fn joined(items: &[impl Display], separator: &str) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}

impl Display for Word {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Keyword(keyword) => keyword.fmt(out),
            Self::Name(name) => out.write_str(name),
            Self::Text(text) => write!(out, "\"{text}\""),
            Self::Float(bits) => {
                let digits = f32::from_bits(*bits).to_string();
                write!(out, "{digits}{}", if digits.contains('.') { "" } else { ".0" })
            }
            Self::Numbers(numbers) => out.write_str(&joined(numbers, ",")),
        }
    }
}

impl Display for Number {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&joined(&self.0, "|"))
    }
}

impl Display for Sum {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.first.fmt(out)?;
        self.rest.iter().try_for_each(|(operator, atom)| write!(out, "{operator}{atom}"))
    }
}

impl Display for Atom {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Literal(value, Some(unit)) => write!(out, "{value}{unit}"),
            Self::Literal(value, None) => write!(out, "{value}"),
            Self::Parameter(Parameter::Own(axis)) => write!(out, "${axis}"),
            Self::Parameter(parameter) => write!(out, "${parameter}"),
        }
    }
}

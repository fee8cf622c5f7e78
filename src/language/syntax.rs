//! A scenario file as a tree of statements, and the tree as text again.

use std::fmt::{self, Display, Formatter};

/// `[name =] verb word...`, with an indented body if it ends in a colon.
#[derive(Clone, Debug, Default, Eq)]
pub struct Statement {
    /// From 1. It is no part of what the statement says.
    pub line: usize,
    pub name: Option<String>,
    pub verb: String,
    pub words: Vec<Word>,
    pub body: Option<Vec<Statement>>,
}

impl Statement {
    /// The name that it brings in.
    pub fn brought(&self) -> Option<String> {
        match self.verb.as_str() {
            "thread" | "signal" => self.words.first().map(Word::to_string),
            _ => self.name.clone(),
        }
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
}

impl Word {
    pub fn number(value: u64) -> Self {
        Self::numbers(&[value])
    }

    pub fn numbers(values: &[u64]) -> Self {
        let sum = |value| Sum { first: Atom::Literal(value, None), rest: Vec::new() };
        Self::Numbers(values.iter().map(|&value| Number(vec![sum(value)])).collect())
    }

    pub fn is(&self, name: &str) -> bool {
        matches!(self, Self::Name(own) if own == name)
    }

    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        let numbers = if let Self::Numbers(numbers) = self { &numbers[..] } else { &[] };
        let sums = numbers.iter().flat_map(|number| &number.0);
        sums.flat_map(|sum| [sum.first].into_iter().chain(sum.rest.iter().map(|(_, atom)| *atom)))
    }
}

/// The statements and all inside them, in the order of the text.
pub fn flatten(statements: &[Statement]) -> Vec<&Statement> {
    let with_body = |statement| [vec![statement], flatten(body(statement))].concat();
    statements.iter().flat_map(with_body).collect()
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

/// Its own line, without its body.
impl Display for Statement {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.name.iter().try_for_each(|name| write!(out, "{name} = "))?;
        out.write_str(&self.verb)?;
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
            Self::Parameter(parameter) => write!(out, "${parameter}"),
        }
    }
}

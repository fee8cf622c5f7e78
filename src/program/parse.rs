//! Text to statements. Letter case, line ends, comments and the width of an indent do not matter.

use std::iter::Peekable;

use strum::VariantNames;
use winnow::Parser;
use winnow::ascii::{alpha1, digit1, space0};
use winnow::combinator::{alt, delimited, eof, not, opt, preceded, repeat, separated, terminated};
use winnow::error::ContextError;
use winnow::token::{one_of, rest, take_till, take_while};

use super::grammar::Verb;
use super::limits;
use super::problem::{Result, hint, refuse};
use super::syntax::{Atom, Number, Parameter, Statement, Sum, Word, lines};
use crate::model::FileAxis;

type Parsed<T> = std::result::Result<T, ContextError>;

/// A line whose verb has not been looked up.
struct Line {
    name: Option<String>,
    verb: String,
    words: Vec<Word>,
    has_colon: bool,
}

impl Line {
    fn statement(self, line: usize) -> Result<Statement> {
        let Self { name, verb, words, has_colon } = self;
        let Ok(verb) = verb.parse() else {
            let verbs = Verb::VARIANTS.iter().copied();
            let way_out = hint(&verb, verbs, "docs/language.md lists them all");
            return refuse(line, format!("there is no operation `{verb}`"), way_out);
        };
        Ok(Statement { line, name, verb, words, body: has_colon.then(Vec::new) })
    }
}

pub fn check_length(text: &str) -> Result<()> {
    if text.len() > limits::FILE_BYTES {
        let limit = limits::FILE_BYTES >> 10;
        return refuse(0, format!("the file is longer than {limit} KiB"), "use `repeat N:`");
    }
    Ok(())
}

pub fn parse(text: &str) -> Result<Vec<Statement>> {
    check_length(text)?;
    let mut parsed = Vec::new();
    for (index, line) in lines(text).enumerate() {
        // A web page gives these for spaces.
        let code = &line.trim().replace('\u{a0}', " ");
        if code.is_empty() || code.starts_with('#') {
            continue;
        }
        let indent = &line[..line.len() - line.trim_start().len()];
        if let Some(rest) = after_axis(code) {
            parsed.push((indent, axis(index + 1, rest)?));
            continue;
        }
        match self::line.parse(code) {
            Ok(line) => parsed.push((indent, line.statement(index + 1)?)),
            Err(error) => return unreadable(index + 1, &code[error.offset()..]),
        }
    }
    let mut parsed = parsed.into_iter().peekable();
    let statements = block(&mut parsed, 0)?;
    parsed.next().map_or(Ok(statements), |(_, stray)| misaligned(stray.line))
}

/// What follows the verb of an `axis` line. An object may have that word as its name.
fn after_axis(code: &str) -> Option<&str> {
    let (verb, rest) = code.split_once([' ', '\t']).unwrap_or((code, ""));
    (verb.eq_ignore_ascii_case("axis") && !rest.trim_start().starts_with('='))
        .then(|| rest.split('#').next().unwrap_or_default())
}

/// Its list is spelt as a flag's is.
fn axis(line: usize, rest: &str) -> Result<Statement> {
    const EXAMPLE: &str =
        "write `axis NAME = LIST`, such as `axis batch = 1,8` or `axis batch = 1..64:x2`";
    let Some((name, list)) = rest.split_once('=') else {
        return refuse(line, "cannot read this `axis` line", EXAMPLE);
    };
    let name = name.trim().trim_start_matches('$');
    let axis = match name.parse() {
        Ok(Parameter::Queue | Parameter::Order) => {
            let way_out =
                format!("write `queue ${name}` to follow --{name}, or choose another name");
            return refuse(line, format!("{name} is a built-in axis"), way_out);
        }
        Ok(_) => Err(format!("${name} is a built-in parameter")),
        Err(_) => name.parse::<FileAxis>(),
    };
    let axis = axis.or_else(|why| refuse(line, why, "choose another name"))?;
    let values = FileAxis::values(list).or_else(|why| refuse(line, why, EXAMPLE))?;
    let statement = Statement::new(Verb::Axis).with(Parameter::Own(axis));
    Ok(Statement { line, ..statement.with(Word::numbers(&values)) })
}

fn unreadable<T>(line: usize, rest: &str) -> Result<T> {
    let way_out = match rest.chars().next() {
        Some('"') => "close the text with \" on the same line",
        Some('\'' | '‘' | '“' | '„') => "put text between plain double quotes: \"like this\"",
        Some('$') => "the parameters are $threads, $mem, $align and those of the `axis` lines",
        Some('0'..='9' | '-') if rest.split(' ').next().is_some_and(|word| word.contains(',')) => {
            "only whole numbers make a list; put just a space between arguments, and write a vector as `float2 0.5 1.0`"
        }
        Some('0'..='9') => "a number is whole, with KiB, MiB, GiB, us or ms as its unit, or 1.5",
        _ => "a line is `[NAME =] OPERATION WORD...`, and a comment begins with #",
    };
    refuse(line, format!("cannot read `{}`", rest.chars().take(40).collect::<String>()), way_out)
}

fn misaligned<T>(line: usize) -> Result<T> {
    refuse(
        line,
        "this line's indent matches no block",
        "indent it as its neighbours, with the same spaces or tabs; a line that opens a block ends in `:`",
    )
}

/// Takes the lines that are indented like the next one, each with its body.
fn block<'a>(
    lines: &mut Peekable<impl Iterator<Item = (&'a str, Statement)>>,
    depth: usize,
) -> Result<Vec<Statement>> {
    let mut statements = Vec::new();
    let Some(&(indent, _)) = lines.peek() else { return Ok(statements) };
    let is_inside = |other: &str| other.len() > indent.len() && other.starts_with(indent);
    while let Some((_, mut statement)) = lines.next_if(|(other, _)| *other == indent) {
        match (&mut statement.body, lines.peek().filter(|(other, _)| is_inside(other))) {
            (Some(_), Some(_)) if depth == limits::NESTING => {
                let message = format!("blocks are nested more than {} deep", limits::NESTING);
                return refuse(statement.line, message, "join two repeats into one");
            }
            (Some(body), Some(_)) => *body = block(lines, depth + 1)?,
            (None, Some((_, inner))) => return misaligned(inner.line),
            (_, None) => {}
        }
        statements.push(statement);
    }
    Ok(statements)
}

fn line(input: &mut &str) -> Parsed<Line> {
    let name = opt(terminated(name, (space0, '=', space0))).parse_next(input)?;
    let verb = self::name.parse_next(input)?;
    let words = repeat(0.., preceded(take_while(1.., [' ', '\t', ',']), word)).parse_next(input)?;
    let colon = delimited(space0, opt(':'), space0).parse_next(input)?;
    (opt(('#', rest)), eof).parse_next(input)?;
    Ok(Line { name, verb, words, has_colon: colon.is_some() })
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

fn name(input: &mut &str) -> Parsed<String> {
    (alpha1, take_while(0.., is_in_name)).take().map(str::to_lowercase).parse_next(input)
}

fn word(input: &mut &str) -> Parsed<Word> {
    let text = delimited('"', take_till(0.., '"'), '"').map(|text: &str| Word::Text(text.into()));
    let float = (opt('-'), digit1, '.', digit1).take().parse_to::<f32>();
    let float = float.verify(|value| value.is_finite()).map(|value| Word::Float(value.to_bits()));
    let numbers = separated(1.., number, (',', space0)).map(Word::Numbers);
    // A comma between numbers makes a list, so it cannot also part two words.
    let next_number = (space0, ',', space0, one_of(('0'..='9', '-', '$')));
    let numbers = terminated(alt((float, numbers)), not(next_number));
    let ends = not(one_of(|c| is_in_name(c) || c == '.'));
    let name = name.map(|name| name.parse().map_or(Word::Name(name), Word::Keyword));
    terminated(alt((name, text, numbers)), ends).parse_next(input)
}

fn number(input: &mut &str) -> Parsed<Number> {
    separated(1.., sum, (space0, '|', space0)).map(Number).parse_next(input)
}

fn sum(input: &mut &str) -> Parsed<Sum> {
    // A minus with a space before it and none after it begins a negative float.
    let negative = (' ', '-', digit1, '.');
    let operator = preceded(not(negative), delimited(space0, one_of(['+', '-', '*', '/']), space0));
    (atom, repeat(0.., (operator, atom))).map(|(first, rest)| Sum { first, rest }).parse_next(input)
}

fn atom(input: &mut &str) -> Parsed<Atom> {
    let unit = opt(preceded(space0, take_while(1.., char::is_alphanumeric).parse_to()));
    let literal = (terminated(digit1, not('.')).parse_to(), unit);
    let name = take_while(1.., |c: char| c.is_ascii_alphanumeric() || c == '_');
    let known = |name: &str| name.parse().ok().or_else(|| name.parse().ok().map(Parameter::Own));
    let parameter = preceded('$', name.verify_map(known)).map(Atom::Parameter);
    alt((literal.map(|(value, unit)| Atom::Literal(value, unit)), parameter)).parse_next(input)
}

//! Several timed programs as one C file, which runs each and prints its speed.

use std::collections::BTreeSet;

use askama::Template;

use super::text;

/// In each line that gives a speed.
pub const SPEED_UNIT: &str = "cycles/s";

pub struct Arrangement {
    pub name: String,
    /// A whole program with [`super::Run::is_timed`].
    pub source: String,
}

struct Part<'a> {
    name: &'a str,
    source: String,
    macros: BTreeSet<&'a str>,
}

/// `header` has lines that [`text::comment_lines`] has made safe.
pub fn side_by_side(header: &[String], libraries: &[&str], all: &[Arrangement]) -> String {
    #[derive(Template)]
    #[template(path = "program/c/frame/arrangements.c", escape = "none")]
    struct File<'a> {
        header: &'a [String],
        libraries: &'a [&'a str],
        parts: Vec<Part<'a>>,
    }

    let parts = (1..).zip(all).map(|(number, Arrangement { name, source })| Part {
        name,
        source: numbered(source, number),
        macros: source.lines().filter_map(defined_macro).collect(),
    });
    File { header, libraries, parts: parts.collect() }.render().expect("a String takes any write")
}

fn defined_macro(line: &str) -> Option<&str> {
    tokens(line.strip_prefix("#define ")?).next()
}

/// With `_NUMBER` after every name that it declares at file scope.
fn numbered(source: &str, number: usize) -> String {
    let names = declared_names(source);
    let rename = |token: &str| match names.contains(token) {
        true => format!("{token}_{number}"),
        false => token.to_string(),
    };
    tokens(source).map(rename).collect()
}

/// Enough for the C that clstress prints, which declares no pointer to a function at file scope.
fn declared_names(source: &str) -> BTreeSet<&str> {
    let mut in_directive = false;
    let code = Vec::from_iter(tokens(source).filter(|&token| {
        in_directive = token.starts_with('#') || in_directive && token != "\n";
        !in_directive && !token.trim().is_empty() && !token.starts_with("/*")
    }));
    let (mut names, mut depth, mut in_initialiser) = (BTreeSet::new(), 0, false);
    for pair in code.windows(2) {
        match pair[0] {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ if depth > 0 => {}
            "=" => in_initialiser = true,
            "," | ";" => in_initialiser = false,
            "struct" | "union" | "enum" => {}
            name if !in_initialiser && name.starts_with(is_in_word) => {
                names.extend(["(", "[", "{", "=", ",", ";"].contains(&pair[1]).then_some(name));
            }
            _ => {}
        }
    }
    names
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Words, comments, literals and single characters, which together are all of the text.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let length = match first {
            '/' if rest.starts_with("/*") => rest.find("*/").map(|end| end + 2),
            '"' | '\'' => end_of_literal(rest, first),
            _ if rest.starts_with("#include") => rest.find('\n'),
            _ if is_in_word(first) => rest.find(|c| !is_in_word(c)),
            _ => Some(first.len_utf8()),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        Some(token)
    })
}

fn end_of_literal(text: &str, quote: char) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    loop {
        match characters.next()? {
            (_, '\\') => drop(characters.next()),
            (at, c) if c == quote => return Some(at + 1),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_at_file_scope_are_numbered() {
        let source = "#include <b.h>\n#define CL(call) check(call)\n\
                      static int b = LIMIT, rows[N]; /* b */\nstruct pin { int own; };\n\
                      static struct pin check(int own) { puts(\"b \\\" b\"); return b; }\n";
        let expected = "#include <b.h>\n#define CL(call) check_2(call)\n\
                        static int b_2 = LIMIT, rows_2[N]; /* b */\nstruct pin_2 { int own; };\n\
                        static struct pin_2 check_2(int own) { puts(\"b \\\" b\"); return b_2; }\n";
        assert_eq!(numbered(source, 2), expected);
    }
}

//! Text as C source.

use crate::report::plain;

const COMMENT_WIDTH: usize = 96;

/// A string literal with exactly the bytes of `text`.
pub fn string(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            // A second question mark could complete a trigraph.
            b'?' if literal.ends_with('?') => literal += "\\?",
            b'"' | b'\\' => literal.extend(['\\', byte.into()]),
            b'\n' => literal += "\\n",
            b' '..=b'~' => literal.push(byte.into()),
            _ => literal += &format!("\\{byte:03o}"),
        }
    }
    literal + "\""
}

/// OpenCL C as one indented literal per line, without its comments.
pub fn program(source: &str) -> String {
    let mut pieces = source.split("/*");
    let mut code = pieces.next().unwrap_or_default().to_string();
    code.extend(pieces.map(|piece| piece.split_once("*/").map_or("", |(_, after)| after)));
    let lines = code.lines().filter_map(|line| line.split("//").next());
    let lines = lines.map(str::trim_end).filter(|line| !line.is_empty());
    let literals = lines.map(|line| format!("    {}", string(&format!("{line}\n"))));
    literals.collect::<Vec<_>>().join("\n")
}

/// Wrapped lines that cannot end the comment that holds them.
pub fn comment_lines(text: &str) -> Vec<String> {
    let text = plain(text).replace("*/", "* /").replace("/*", "/ *").replace("??", "? ?");
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < COMMENT_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.to_string()),
        }
    }
    lines
}

/// Drops each static function that nothing names, together with the comment above it.
///
/// It relies on the templates' layout: a blank line before each function, and its braces alone in
/// the first column.
pub fn without_unused_functions(source: &str) -> String {
    let unused = source.match_indices(")\n{\n").find_map(|(head_end, _)| {
        let head = source[..head_end].rsplit('\n').next()?.strip_prefix("static ")?;
        let name = head.split('(').next()?.rsplit([' ', '*']).next()?;
        let start = source[..head_end].rfind("\n\n")?;
        let end = head_end + source[head_end..].find("\n}\n")? + "\n}".len();
        let rest = [&source[..start], &source[end..]].concat();
        (!names(&rest, name)).then_some(rest)
    });
    unused.map_or_else(|| source.to_string(), |rest| without_unused_functions(&rest))
}

/// Whether code, outside comments and literals, calls or passes `function`.
fn names(source: &str, function: &str) -> bool {
    let code = source.lines().filter(|line| !line.trim_start().starts_with(['/', '*', '"']));
    let code = code.filter_map(|line| line.split("/*").next());
    let code = code.flat_map(|line| line.split('"').step_by(2));
    let mut words = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
    words.any(|word| word == function)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drivers_text_stays_text() {
        assert_eq!(string("a\"b\\??/\né1"), r#""a\"b\\?\?/\n\303\2511""#);
        assert_eq!(comment_lines("x */ y\n/* z /*/"), ["x * / y / * z / * /"]);
    }

    #[test]
    fn functions_go_with_their_last_caller() {
        let function =
            |name: &str, body: &str| format!("\n\n/* c */\nstatic int *{name}()\n{{\n{body}\n}}");
        let (kept, main) = (function("kept", ";"), "\n\nint main()\n{\nkept();\n}\n");
        let all = ["int x;", &function("inner", ";"), &kept, &function("outer", "inner();"), main];
        assert_eq!(without_unused_functions(&all.concat()), ["int x;", &kept, main].concat());
    }
}

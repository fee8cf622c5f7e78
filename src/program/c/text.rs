//! Text as C source.

const COMMENT_WIDTH: usize = 116;

/// A string literal with exactly the bytes of `text`.
pub fn string(text: impl AsRef<[u8]>) -> String {
    let mut literal = String::from('"');
    for &byte in text.as_ref() {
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

/// OpenCL C as one indented literal for each line.
pub fn program(source: &str) -> String {
    let literals: Vec<_> =
        source.split_inclusive('\n').map(|line| format!("    {}", string(line))).collect();
    if literals.is_empty() { string("") } else { literals.join("\n") }
}

/// Wrapped lines that cannot end the comment that holds them.
pub fn comment_lines(text: &str) -> Vec<String> {
    let text = text
        .replace(char::is_control, " ")
        .replace("*/", "* /")
        .replace("/*", "/ *")
        .replace("??", "? ?");
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < COMMENT_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.to_string()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drivers_text_stays_text() {
        assert_eq!(string("a\"b\\??/\né1"), r#""a\"b\\?\?/\n\303\2511""#);
        assert_eq!(comment_lines("x */ y\n/* z /*/"), ["x * / y / * z / * /"]);
    }
}

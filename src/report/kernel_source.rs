//! The user's kernels and build options as `repro.c` holds them: the same code, without comments
//! and private paths.

use std::ffi::CString;
use std::sync::Arc;

use askama::Template;

use super::privacy::Privacy;
use crate::model::ScenarioFile;
use crate::program::code::{Code, Expr, Invocation, Step};
use crate::program::grammar::Verb;
use crate::program::{self, syntax, syntax::Word};

/// A scenario file that can be posted.
pub struct PublicFile {
    pub file: ScenarioFile,
    /// Each `${NAME}` in it, with the folder that it stands for.
    pub variables: Vec<(String, String)>,
}

impl PublicFile {
    pub fn of(original: &ScenarioFile, privacy: &Privacy) -> Self {
        let (mut file, mut variables) = (original.clone(), Vec::new());
        let mut hide = |text: &str| hide_paths(text, privacy, &mut variables);
        for statement in syntax::flatten(&program::parse(&original.text).unwrap_or_default()) {
            if let (Verb::Program, [_, Word::Text(options), ..]) =
                (statement.verb, &statement.words[..])
            {
                let public = format!("\"{}\"", hide(options));
                file.text = file.text.replace(&format!("\"{options}\""), &public);
            }
        }
        for source in file.kernels.values_mut() {
            *source = without_comments(source, &mut hide);
        }
        Self { file, variables }
    }

    /// The same for a replay's code, which it changes. Its file only lists the texts.
    pub fn of_code(code: &mut Code, privacy: &Privacy) -> Self {
        let (mut file, mut variables) = (ScenarioFile::default(), Vec::new());
        let mut hide = |text: &str| hide_paths(text, privacy, &mut variables);
        let mut keep = |text: String| {
            file.kernels.insert(file.kernels.len().to_string(), text.clone());
            CString::new(text).expect("it comes from a C string")
        };
        for source in &mut code.sources {
            *source = keep(without_comments(&source.to_string_lossy(), &mut hide));
        }
        let of_roles =
            code.roles.iter_mut().flat_map(|role| role.set_up.iter_mut().chain(&mut role.cycle));
        for step in of_roles.chain(code.routines.iter_mut().flat_map(|routine| &mut routine.steps))
        {
            let Step::Call(Invocation { call, arguments, .. }) = step else { continue };
            for argument in Arc::make_mut(arguments).iter_mut().filter(|_| call.compiles()) {
                if let Expr::Text(options) = argument {
                    *options = keep(hide(&options.to_string_lossy()));
                }
            }
        }
        Self { file, variables }
    }

    /// C that fills the variables in as each program is built.
    pub fn expansion(&self) -> String {
        #[derive(Template)]
        #[template(path = "report/variables.c", escape = "none")]
        struct Expansion<'a> {
            names: Vec<&'a str>,
            bytes: usize,
        }
        const PATH_BYTES: usize = 4096;

        if self.variables.is_empty() {
            return String::new();
        }
        let texts = self.file.kernels.values().chain([&self.file.text]);
        let bytes = texts.map(|text| text.len() + PATH_BYTES * text.matches("${").count()).max();
        let names = self.variables.iter().map(|(name, _)| &**name).collect();
        format!("{}\n", Expansion { names, bytes: bytes.unwrap_or_default() + 1 })
    }
}

/// Puts a variable in place of each path's folders, as far as they name a user or a host.
fn hide_paths(text: &str, privacy: &Privacy, variables: &mut Vec<(String, String)>) -> String {
    let is_gap = |c: char| c.is_whitespace() || "\"'=<>".contains(c);
    let mut hide = |piece: &str| {
        let path = piece.trim_end_matches(is_gap).trim_start_matches("-I");
        let Some(private) = privacy.private_folder(path) else { return piece.to_string() };
        let known = variables.iter().position(|(_, folder)| folder == private);
        let place = known.unwrap_or_else(|| {
            let is_home = privacy.homes.iter().any(|home| home == private);
            let name = if is_home { "HOME".into() } else { format!("DIR{}", variables.len() + 1) };
            variables.push((name, private.into()));
            variables.len() - 1
        });
        piece.replacen(private, &format!("${{{}}}", variables[place].0), 1)
    };
    text.split_inclusive(is_gap).map(&mut hide).collect()
}

/// OpenCL C with its comments emptied, and every line where it was. `literal` may change each
/// string and included name.
pub fn without_comments(source: &str, mut literal: impl FnMut(&str) -> String) -> String {
    let (mut out, mut rest) = (String::new(), source);
    while let Some(first) = rest.chars().next() {
        let is_include = || out.trim_end().ends_with("include");
        let length = if let Some(body) = rest.strip_prefix("/*") {
            let length = body.find("*/").map_or(rest.len(), |end| end + 4);
            // Bare line ends would end a #define.
            out += &format!("/*{}*/", "\n".repeat(rest[..length].matches('\n').count()));
            length
        } else if rest.starts_with("//") {
            let length = token_length(rest, None);
            out += &"\\\n".repeat(rest[..length].matches('\n').count());
            length
        } else if first == '"' || first == '\'' || first == '<' && is_include() {
            let length = token_length(rest, Some(if first == '<' { '>' } else { first }));
            out += &literal(&rest[..length]);
            length
        } else {
            out.push(first);
            first.len_utf8()
        };
        rest = &rest[length..];
    }
    out
}

/// Through `close`, or else up to the end of the line, which a backslash continues.
fn token_length(text: &str, close: Option<char>) -> usize {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' if text[at..].starts_with("\\\r\n") => _ = chars.nth(1),
            '\\' if close.is_some() || text[at..].starts_with("\\\n") => _ = chars.next(),
            '\n' | '\r' => return at,
            _ if Some(c) == close => return at + 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_private_folders_go_and_the_code_stays() {
        let privacy = Privacy {
            homes: vec!["/srv/kim".into()],
            users: vec!["kim".into()],
            hosts: vec!["lab7".into()],
            chosen: Vec::new(),
        };
        let kernel = "#include </home/al/a.h>\n#define A 1 /* Kim\nLee */ + 2\n\
                      x = w /5.0f + a/kim; // lab7 \\\r\n more\r\np(\"// \\\" kim\", '\"'); // é";
        let text = "p = program \"k.cl\" \"-I/srv/kim/inc -I /mnt/lab7/x -I/usr/include -DN=1/2\"";
        let file =
            ScenarioFile { text: text.into(), kernels: [("k.cl".into(), kernel.into())].into() };
        let PublicFile { file, variables } = PublicFile::of(&file, &privacy);
        assert_eq!(
            file.text,
            "p = program \"k.cl\" \"-I${HOME}/inc -I ${DIR2}/x -I/usr/include -DN=1/2\""
        );
        assert_eq!(
            file.kernels["k.cl"],
            "#include <${DIR3}/a.h>\n#define A 1 /*\n*/ + 2\n\
             x = w /5.0f + a/kim; \\\n\r\np(\"// \\\" kim\", '\"'); "
        );
        let folders = Vec::from_iter(variables.iter().map(|(_, folder)| folder));
        assert_eq!(folders, ["/srv/kim", "/mnt/lab7", "/home/al"]);
    }
}

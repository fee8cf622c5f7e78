//! Pieces of the user's kernels, which compilers, sanitizers and debuggers quote.

use std::collections::HashSet;

use crate::model::ScenarioFile;
use crate::report::kernel_source::without_comments;

/// In characters. A shorter line, such as `return;`, could be anyone's.
const SHORTEST: usize = 8;
/// Any piece of code of this length is found, since a message may cut a line.
const LONGEST: usize = 20;

pub struct Quotes(HashSet<Vec<char>>);

impl Quotes {
    pub fn of(files: &[&ScenarioFile]) -> Self {
        let mut pieces = HashSet::new();
        let sources =
            HashSet::<&String>::from_iter(files.iter().flat_map(|it| it.kernels.values()));
        for source in sources {
            let code = &without_comments(source, str::to_string);
            for line in code.lines().map(|line| Vec::from_iter(line.trim().chars())) {
                if line.len() >= SHORTEST {
                    pieces.extend(line.windows(line.len().min(LONGEST)).map(<[char]>::to_vec));
                }
            }
        }
        pieces.retain(|piece: &Vec<char>| !piece.iter().all(|c| c.is_whitespace()));
        Self(pieces)
    }

    /// Replaces each from its start to the end of its line, where a comment may follow.
    pub fn remove_from(&self, text: &str) -> String {
        let line = |line: &str| {
            let chars = &Vec::from_iter(line.chars());
            let is_quote = |&at: &usize| {
                let mut pieces =
                    (SHORTEST..=LONGEST).filter_map(|length| chars.get(at..at + length));
                pieces.any(|piece| self.0.contains(piece))
            };
            match (0..chars.len()).find(is_quote) {
                Some(at) => String::from_iter(&chars[..at]) + "[kernel source]",
                None => line.into(),
            }
        };
        if self.0.is_empty() {
            return text.into();
        }
        Vec::from_iter(text.split('\n').map(line)).join("\n")
    }
}

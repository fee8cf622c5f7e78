//! Gives a shrunk program names that say what they hold.

use std::collections::HashMap;

use crate::program::grammar::{Defines, Verb};
use crate::program::syntax::{Statement, Word, flatten};

fn stem(verb: Verb) -> &'static str {
    use Defines::*;
    match verb.declaration().defines {
        Object(stem) | Memory(stem) | Callback(stem) | FirstOperand(stem) => stem,
        Event | Nothing => "e",
    }
}

pub fn renamed(statements: &[Statement]) -> Vec<Statement> {
    let mut by_stem: HashMap<_, Vec<String>> = HashMap::new();
    for statement in flatten(statements) {
        let names = by_stem.entry(stem(statement.verb)).or_default();
        names.extend(statement.defined_name().filter(|name| !names.contains(name)));
    }
    let mut names = HashMap::new();
    for (stem, old) in by_stem {
        let new = |number| if old.len() == 1 { stem.into() } else { format!("{stem}{number}") };
        names.extend((1..).zip(&old).map(|(number, old)| (old.clone(), new(number))));
    }
    rename(statements, &names)
}

fn rename(statements: &[Statement], names: &HashMap<String, String>) -> Vec<Statement> {
    let new = |name: &String| names.get(name.as_str()).unwrap_or(name).clone();
    let word = |word: &Word| match word {
        Word::Name(name) => Word::Name(new(name)),
        other => other.clone(),
    };
    let line = |statement: &Statement| Statement {
        name: statement.name.as_ref().map(new),
        words: statement.words.iter().map(word).collect(),
        body: statement.body.as_ref().map(|body| rename(body, names)),
        ..statement.clone()
    };
    statements.iter().map(line).collect()
}

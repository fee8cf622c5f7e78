//! Takes a step, and then takes out what the step has left without meaning.

use std::collections::HashSet;

use super::steps::Step;
use super::words::{without_names, without_options};
use crate::language::syntax::{Statement, Word, body, flatten};

/// Each statement, inner ones first, gives way to what `change` makes of it.
pub fn rewrite(
    statements: &[Statement],
    change: &mut dyn FnMut(Statement) -> Vec<Statement>,
) -> Vec<Statement> {
    let mut all = Vec::new();
    for statement in statements {
        let body = statement.body.as_ref().map(|body| rewrite(body, change));
        all.extend(change(Statement { body, ..statement.clone() }));
    }
    all
}

pub fn apply(statements: &[Statement], step: &Step) -> Vec<Statement> {
    let at = |line: usize| flatten(statements).into_iter().find(|statement| statement.line == line);
    let is_thread = |statement: &Statement, of: usize| {
        statement.verb == "thread"
            && at(of).is_some_and(|first| first.verb == "thread" && first.words == statement.words)
    };
    let unmaps = |statement: &Statement, of: usize| {
        let mapping = at(of).filter(|map| map.verb == "map").and_then(Statement::brought);
        statement.verb == "unmap" && statement.words.get(1) == mapping.map(Word::Name).as_ref()
    };
    let releases = |statement: &Statement, of: usize| {
        let name = at(of).and_then(Statement::brought).unwrap_or_default();
        statement.verb == "release" && statement.words.iter().any(|word| word.is(&name))
    };
    let is_alone = flatten(statements).iter().filter(|it| it.verb == "role").count() == 2;
    let is_in_set_up = |line| statements.iter().flat_map(body).any(|it| it.line == line);
    if matches!(step, Step::Move(line) if is_in_set_up(*line)) {
        return statements.into();
    }
    let changed = rewrite(statements, &mut |mut statement| match step {
        Step::Remove(lines) if lines.contains(&statement.line) => Vec::new(),
        Step::Remove(lines)
            if statement.verb == "role"
                && is_alone
                && lines.iter().any(|&line| at(line).is_some_and(|it| it.verb == "role")) =>
        {
            vec![Statement {
                verb: "each".into(),
                words: vec![Word::Name("thread".into())],
                ..statement
            }]
        }
        Step::Unwrap(lines)
            if lines.iter().any(|&line| statement.line == line || is_thread(&statement, line)) =>
        {
            body(&statement).into()
        }
        Step::Strip { verbs, .. } if verbs.contains(&statement.verb.as_str()) => Vec::new(),
        Step::Strip { options, .. } if statement.verb != "sub" || !options.contains(&"at") => {
            vec![Statement { words: without_options(&statement.words, options), ..statement }]
        }
        Step::Replace(new) if statement.line == new.line => vec![new.clone()],
        Step::Replace(new) if new.verb != "map" && unmaps(&statement, new.line) => Vec::new(),
        Step::Move(line) if statement.line == *line || releases(&statement, *line) => Vec::new(),
        Step::Move(line) if ["each", "role"].contains(&statement.verb.as_str()) => {
            let is_shared = statements.iter().any(|it| it.line == *line);
            let is_own = at(statement.line)
                .is_some_and(|role| flatten(body(role)).iter().any(|it| it.line == *line));
            if let (Some(lines), Some(moved), true) =
                (&mut statement.body, at(*line), is_shared || is_own)
            {
                let before = lines.iter().position(|it| is_shared || it.verb == "loop");
                lines.insert(before.unwrap_or_default(), moved.clone());
            }
            vec![statement]
        }
        Step::Unname(line) if statement.line == *line => {
            vec![Statement { name: None, ..statement }]
        }
        Step::Merge(line, _) if statement.line == *line => Vec::new(),
        Step::Merge(line, other) => {
            let old = at(*line).and_then(Statement::brought).unwrap_or_default();
            if releases(&statement, *line) {
                return Vec::from_iter(
                    without_names("release", &statement.words, &|name| name == old)
                        .map(|words| Statement { words, ..statement }),
                );
            }
            statement
                .words
                .iter_mut()
                .filter(|word| word.is(&old))
                .for_each(|word| *word = Word::Name(other.clone()));
            vec![statement]
        }
        _ => vec![statement],
    });
    let names = |statements: &[Statement]| {
        flatten(statements).into_iter().filter_map(Statement::brought).collect::<HashSet<_>>()
    };
    // What used a name that is gone goes too, and so on.
    let (before, mut left) = (names(statements), changed);
    loop {
        let there = names(&left);
        let is_gone = |name: &str| before.contains(name) && !there.contains(name);
        let next = rewrite(&left, &mut |statement| {
            let is_empty_block = ["thread", "repeat"].contains(&statement.verb.as_str())
                && body(&statement).is_empty();
            let words = match statement.verb.as_str() {
                "stage" | "stages" => Some(statement.words.clone()),
                _ if is_empty_block => None,
                verb => without_names(verb, &statement.words, &is_gone),
            };
            Vec::from_iter(words.map(|words| Statement { words, ..statement }))
        });
        if next == left {
            return left;
        }
        left = next;
    }
}

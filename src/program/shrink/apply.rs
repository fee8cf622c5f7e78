//! Takes a reduction, and then takes out what the reduction has left without meaning.

use std::collections::HashSet;

use super::reductions::Reduction;
use super::words::{without_names, without_options};
use crate::program::grammar::{Mode, Verb};
use crate::program::syntax::{Statement, Word, body, flatten};

/// Each statement, inner ones first, gives way to what `change` makes of it.
pub fn rewrite(
    statements: &[Statement],
    change: &mut dyn FnMut(Statement) -> Vec<Statement>,
) -> Vec<Statement> {
    let mut all = Vec::new();
    for statement @ Statement { name, words, body, .. } in statements {
        let body = body.as_ref().map(|body| rewrite(body, change));
        let (name, words) = (name.clone(), words.clone());
        all.extend(change(Statement { name, words, body, ..*statement }));
    }
    all
}

pub fn apply(statements: &[Statement], reduction: &Reduction) -> Vec<Statement> {
    let at = |line: usize| flatten(statements).into_iter().find(|statement| statement.line == line);
    let is_thread = |statement: &Statement, of: usize| {
        statement.verb == Verb::Thread
            && at(of)
                .is_some_and(|first| first.verb == Verb::Thread && first.words == statement.words)
    };
    let unmaps = |statement: &Statement, of: usize| {
        let mapping = at(of).filter(|map| map.verb == Verb::Map).and_then(Statement::defined_name);
        statement.verb == Verb::Unmap && statement.words.get(1) == mapping.map(Word::Name).as_ref()
    };
    let releases = |statement: &Statement, of: usize| {
        let name = at(of).and_then(Statement::defined_name).unwrap_or_default();
        statement.verb == Verb::Release
            && statement.words.iter().any(|word| word.name() == Some(&name))
    };
    let is_alone = flatten(statements).iter().filter(|it| it.verb == Verb::Role).count() == 2;
    let is_in_set_up = |line| statements.iter().flat_map(body).any(|it| it.line == line);
    if matches!(reduction, Reduction::Move(line) if is_in_set_up(*line)) {
        return statements.into();
    }
    let changed = rewrite(statements, &mut |mut statement| match reduction {
        Reduction::Remove(lines) | Reduction::Isolate(lines) if lines.contains(&statement.line) => {
            Vec::new()
        }
        Reduction::Remove(lines)
            if statement.verb == Verb::Role
                && is_alone
                && lines.iter().any(|&line| at(line).is_some_and(|it| it.verb == Verb::Role)) =>
        {
            vec![Statement { verb: Verb::Each, words: vec![Mode::Thread.into()], ..statement }]
        }
        Reduction::Unwrap(lines)
            if lines.iter().any(|&line| statement.line == line || is_thread(&statement, line)) =>
        {
            body(&statement).into()
        }
        Reduction::Strip { verbs, .. } if verbs.contains(&statement.verb) => Vec::new(),
        Reduction::Strip { options, .. }
            if !options.iter().any(|&it| statement.verb.requires(it)) =>
        {
            vec![Statement { words: without_options(&statement.words, options), ..statement }]
        }
        Reduction::StripModes([Mode::Unbuilt]) if statement.verb == Verb::Build => Vec::new(),
        Reduction::StripModes(modes) => {
            let gone = statement.mode().filter(|mode| modes.contains(mode));
            statement.words.retain(|word| gone.is_none() || word.mode() != gone);
            vec![statement]
        }
        Reduction::Unclone(line) if statement.line == *line => Vec::new(),
        Reduction::Unclone(line) if statement.verb == Verb::Launch => {
            let kernel = statement.words.get(1).and_then(Word::name);
            if let Some(clone) =
                at(*line).filter(|clone| kernel.is_some() && clone.name.as_deref() == kernel)
            {
                statement.words.splice(1..2, clone.words.iter().cloned());
            }
            vec![statement]
        }
        Reduction::Replace(new) if statement.line == new.line => vec![new.clone()],
        Reduction::Replace(new) if new.verb != Verb::Map && unmaps(&statement, new.line) => {
            Vec::new()
        }
        Reduction::Move(line) if statement.line == *line || releases(&statement, *line) => {
            Vec::new()
        }
        Reduction::Move(line) if statement.verb.is_role() => {
            let is_shared = statements.iter().any(|it| it.line == *line);
            let is_own = at(statement.line)
                .is_some_and(|role| flatten(body(role)).iter().any(|it| it.line == *line));
            if let (Some(lines), Some(moved), true) =
                (&mut statement.body, at(*line), is_shared || is_own)
            {
                let before = lines.iter().position(|it| is_shared || it.verb == Verb::Loop);
                lines.insert(before.unwrap_or_default(), moved.clone());
            }
            vec![statement]
        }
        Reduction::Unname(line) if statement.line == *line => {
            vec![Statement { name: None, ..statement }]
        }
        Reduction::Merge(line, _) if statement.line == *line => Vec::new(),
        Reduction::Merge(line, other) => {
            let old = at(*line).and_then(Statement::defined_name).unwrap_or_default();
            if releases(&statement, *line) {
                return Vec::from_iter(
                    without_names(Verb::Release, &statement.words, &|name| name == old)
                        .map(|words| Statement { words, ..statement }),
                );
            }
            statement
                .words
                .iter_mut()
                .filter(|word| word.name() == Some(&old))
                .for_each(|word| *word = Word::Name(other.clone()));
            vec![statement]
        }
        _ => vec![statement],
    });
    let names = |statements: &[Statement]| {
        flatten(statements).into_iter().filter_map(Statement::defined_name).collect::<HashSet<_>>()
    };
    // What used a name that is gone goes too, and so on.
    let (before, mut left) = (names(statements), changed);
    loop {
        let there = names(&left);
        let is_gone = |name: &str| before.contains(name) && !there.contains(name);
        let next = rewrite(&left, &mut |statement| {
            let is_empty_block = [Verb::Thread, Verb::Repeat].contains(&statement.verb)
                && body(&statement).is_empty();
            let words = match statement.verb {
                Verb::Stage | Verb::Stages => Some(statement.words.clone()),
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

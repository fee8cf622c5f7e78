//! The ways to make a program smaller, and what counts as smaller.

use super::words::{REGION, fewer_words, plainer, smaller};
use crate::language::header;
use crate::language::syntax::{Statement, Word, flatten};

const MEMORY: [&str; 4] = ["buffer", "sub", "image", "svm"];
/// What nearly every program does. A fault that shows with these alone says the most.
const ORDINARY: [&str; 5] = ["queue", "buffer", "write", "read", "wait"];
/// Without these, each command that needs it is awaited instead.
const ORDERING: [&str; 7] = ["flush", "finish", "wait", "poll", "expect", "marker", "barrier"];
/// Options to take from all lines at once.
const OPTIONS: [&[&str]; 9] = [
    &["in", "device"],
    &["out-of-order"],
    &["profiling"],
    &["alloc-host"],
    &["use-host"],
    &["read-only", "write-only"],
    &["blocking"],
    &["after"],
    &REGION,
];

/// Statements go by their lines.
#[derive(Clone, Debug)]
pub enum Step {
    Remove(Vec<usize>),
    /// Takes these out everywhere.
    Strip {
        verbs: &'static [&'static str],
        options: &'static [&'static str],
    },
    /// Each block's lines take its place.
    Unwrap(Vec<usize>),
    /// It takes the place of the statement on its line.
    Replace(Statement),
    Unname(usize),
    /// What the line makes gives way to an earlier name.
    Merge(usize, String),
    /// What is shared, or made in the loop, is made in each thread's set-up instead.
    Move(usize),
}

/// No step makes a program heavier.
pub fn weight(statements: &[Statement]) -> usize {
    let of = |line: &Statement| {
        let is_rare = !ORDINARY.contains(&line.verb.as_str());
        let telling = |word: &&Word| !word.is("await") && !word.is("copy-host");
        60 + 30 * usize::from(is_rare)
            + line.words.len()
            + 4 * line.words.iter().filter(telling).count()
    };
    flatten(statements).into_iter().map(of).sum()
}

/// The largest first.
pub fn steps(statements: &[Statement]) -> Vec<Step> {
    let mut all = flatten(statements);
    all.retain(|line| {
        header::usage(&line.verb).is_none() && !["each", "loop"].contains(&line.verb.as_str())
    });
    let lines_of = |verb: &str| {
        Vec::from_iter(flatten(statements).iter().filter(|it| it.verb == verb).map(|it| it.line))
    };
    let mut steps = vec![
        Step::Strip { verbs: &["stage", "stages"], options: &[] },
        Step::Strip { verbs: &["processes"], options: &[] },
        Step::Strip { verbs: &["opencl"], options: &[] },
    ];
    steps.extend(lines_of("role").into_iter().map(|line| Step::Remove(vec![line])));
    steps.extend(["thread", "on", "repeat"].map(|verb| Step::Unwrap(lines_of(verb))));
    let is_rare = |it: &&&Statement| !ORDINARY.contains(&it.verb.as_str()) && it.body.is_none();
    steps.push(Step::Remove(all.iter().filter(is_rare).map(|it| it.line).collect()));
    steps.push(Step::Strip { verbs: &["user-event", "sleep"], options: &[] });
    steps.push(Step::Strip { verbs: &ORDERING, options: &["after", "blocking"] });
    let rare = crate::language::operations::all().map(|operation| &operation.verb);
    let rare = rare.filter(|verb| !ORDINARY.contains(verb) && **verb != "sleep");
    steps.extend(rare.map(|verb| Step::Strip { verbs: std::slice::from_ref(verb), options: &[] }));
    steps.extend(OPTIONS.map(|options| Step::Strip { verbs: &[], options }));
    steps.extend(lines_of("thread").into_iter().map(|line| Step::Unwrap(vec![line])));

    // A sleep is no call, and without it a sure failure can become a rare one.
    all.retain(|line| line.verb != "sleep");
    // All that uses an object goes with it.
    let objects = all.iter().filter(|line| MEMORY.contains(&line.verb.as_str()));
    steps.extend(objects.rev().map(|line| Step::Remove(vec![line.line])));
    // From the end, since nothing depends on the last lines.
    let simple: Vec<_> =
        all.iter().rev().filter(|line| line.body.is_none()).map(|line| line.line).collect();
    let sizes = std::iter::successors(Some(simple.len() / 2), |size| Some(size / 2))
        .take_while(|&size| size > 1);
    steps
        .extend(sizes.flat_map(|size| simple.chunks(size)).map(|lines| Step::Remove(lines.into())));
    steps.extend(all.iter().rev().map(|line| Step::Remove(vec![line.line])));
    for at in 0..all.len() {
        steps.extend(steps_of_line(all[at], &all[..at]));
    }
    steps.push(Step::Remove(spare_sleeps(statements)));
    steps.extend(["counts", "threads"].map(|verb| Step::Remove(lines_of(verb))));
    steps
}

/// Those that follow another, or begin a loop.
fn spare_sleeps(statements: &[Statement]) -> Vec<usize> {
    let lines = flatten(statements);
    let is_spare = |pair: &&[&Statement]| {
        pair[1].verb == "sleep" && ["sleep", "loop"].contains(&pair[0].verb.as_str())
    };
    lines.windows(2).filter(is_spare).map(|pair| pair[1].line).collect()
}

fn steps_of_line(statement: &Statement, earlier: &[&Statement]) -> Vec<Step> {
    let Statement { line, name, verb, words, .. } = statement;
    let is_block = ["repeat", "on"].contains(&verb.as_str());
    let mut steps = Vec::from_iter(is_block.then(|| Step::Unwrap(vec![*line])));
    let fewer =
        fewer_words(statement).into_iter().map(|words| Statement { words, ..statement.clone() });
    steps.extend(
        plainer(statement).into_iter().chain(fewer).chain(smaller(statement)).map(Step::Replace),
    );
    if name.is_none() {
        return steps;
    }
    let is_memory = MEMORY.contains(&verb.as_str());
    let is_alike = |other: &&&Statement| {
        other.verb == *verb || is_memory && MEMORY.contains(&other.verb.as_str())
    };
    let alike = earlier.iter().filter(is_alike).filter_map(|other| other.name.clone());
    let source = if verb == "retain" { words.first().map(Word::to_string) } else { None };
    steps.push(Step::Unname(*line));
    steps.extend(source.into_iter().chain(alike.take(3)).map(|other| Step::Merge(*line, other)));
    steps.extend(
        (is_memory || ["queue", "kernel"].contains(&verb.as_str())).then_some(Step::Move(*line)),
    );
    steps
}

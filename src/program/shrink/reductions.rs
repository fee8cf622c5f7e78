//! The ways to make a program smaller, and what counts as smaller.

use super::words::{REGION, fewer_words, plainer, smaller};
use crate::program::grammar::{Defines, FORMATS, Keyword, Mode, Verb};
use crate::program::syntax::{Statement, Word, flatten};

/// What nearly every program does. A fault that shows with these alone says the most.
const ORDINARY: [Verb; 5] = [Verb::Queue, Verb::Buffer, Verb::Write, Verb::Read, Verb::Wait];
/// Without these, each command that needs it is awaited instead.
const ORDERING: [Verb; 7] =
    [Verb::Flush, Verb::Finish, Verb::Wait, Verb::Poll, Verb::Expect, Verb::Marker, Verb::Barrier];
/// Options to take from all lines at once.
const OPTIONS: [&[Keyword]; 10] = [
    &[Keyword::In, Keyword::Device],
    &[Keyword::OutOfOrder],
    &[Keyword::Profiling],
    &[Keyword::AllocHost],
    &[Keyword::UseHost],
    &[Keyword::Count],
    &[Keyword::ReadOnly, Keyword::WriteOnly],
    &[Keyword::Blocking],
    &[Keyword::After],
    &REGION,
];

/// The same of modes.
const MODES: [&[Mode]; 6] = [
    &[Mode::WithProperties],
    &[Mode::Linked, Mode::FromBinary, Mode::FromIl],
    &[Mode::Notified],
    &[Mode::Unbuilt],
    &[Mode::Submitted, Mode::Running],
    FORMATS,
];

/// Statements go by their lines.
#[derive(Clone, Debug)]
pub enum Reduction {
    Remove(Vec<usize>),
    /// Removes these, which are all but one transfer and its objects. It is tried by itself.
    Isolate(Vec<usize>),
    /// Takes these out everywhere.
    Strip {
        verbs: Vec<Verb>,
        options: &'static [Keyword],
    },
    /// Takes these modes out everywhere, and with `unbuilt` its `build` lines.
    StripModes(&'static [Mode]),
    /// Each block's lines take its place.
    Unwrap(Vec<usize>),
    /// It takes the place of the statement on its line.
    Replace(Statement),
    Unname(usize),
    /// The launches of this clone give its arguments to its source instead.
    Unclone(usize),
    /// What the line makes gives way to an earlier name.
    Merge(usize, String),
    /// What is shared, or made in the loop, is made in each thread's set-up instead.
    Move(usize),
}

/// No reduction makes a program heavier.
pub fn weight(statements: &[Statement]) -> usize {
    let of = |line: &Statement| {
        let is_rare = !ORDINARY.contains(&line.verb);
        let telling = |word: &&Word| !word.is(Keyword::Await) && !word.is(Keyword::CopyHost);
        60 + 30 * usize::from(is_rare)
            + line.words.len()
            + 4 * line.words.iter().filter(telling).count()
    };
    flatten(statements).into_iter().map(of).sum()
}

/// The largest first.
pub fn reductions(statements: &[Statement]) -> Vec<Reduction> {
    let mut all = flatten(statements);
    all.retain(|line| !line.verb.is_header() && ![Verb::Each, Verb::Loop].contains(&line.verb));
    let lines_of = |verb: Verb| {
        Vec::from_iter(flatten(statements).iter().filter(|it| it.verb == verb).map(|it| it.line))
    };
    let mut reductions = isolated_transfers(&all);
    reductions.extend([
        Reduction::Strip { verbs: vec![Verb::Stage, Verb::Stages], options: &[] },
        Reduction::Strip { verbs: vec![Verb::Processes], options: &[] },
        Reduction::Strip { verbs: vec![Verb::Opencl], options: &[] },
    ]);
    reductions.extend(lines_of(Verb::Role).into_iter().map(|line| Reduction::Remove(vec![line])));
    reductions.extend(
        [Verb::Thread, Verb::On, Verb::Repeat, Verb::CommandBuffer]
            .map(|verb| Reduction::Unwrap(lines_of(verb))),
    );
    let is_rare = |it: &&&Statement| !ORDINARY.contains(&it.verb) && it.body.is_none();
    reductions.push(Reduction::Remove(all.iter().filter(is_rare).map(|it| it.line).collect()));
    reductions.push(Reduction::Strip { verbs: vec![Verb::UserEvent, Verb::Sleep], options: &[] });
    reductions.push(Reduction::Strip {
        verbs: ORDERING.into(),
        options: &[Keyword::After, Keyword::Blocking],
    });
    let rare = Verb::operations().filter(|verb| !ORDINARY.contains(verb) && *verb != Verb::Sleep);
    reductions.extend(rare.map(|verb| Reduction::Strip { verbs: vec![verb], options: &[] }));
    reductions.extend(OPTIONS.map(|options| Reduction::Strip { verbs: vec![], options }));
    reductions.extend(MODES.map(Reduction::StripModes));
    reductions.extend(lines_of(Verb::Thread).into_iter().map(|line| Reduction::Unwrap(vec![line])));

    // A sleep is no call, and without it a sure failure can become a rare one.
    all.retain(|line| line.verb != Verb::Sleep);
    // All that uses an object goes with it.
    let objects = all.iter().filter(|line| line.verb.makes_memory());
    reductions.extend(objects.rev().map(|line| Reduction::Remove(vec![line.line])));
    // From the end, since nothing depends on the last lines.
    let simple: Vec<_> =
        all.iter().rev().filter(|line| line.body.is_none()).map(|line| line.line).collect();
    let sizes = std::iter::successors(Some(simple.len() / 2), |size| Some(size / 2))
        .take_while(|&size| size > 1);
    reductions.extend(
        sizes.flat_map(|size| simple.chunks(size)).map(|lines| Reduction::Remove(lines.into())),
    );
    reductions.extend(all.iter().rev().map(|line| Reduction::Remove(vec![line.line])));
    for at in 0..all.len() {
        reductions.extend(reductions_of_line(all[at], &all[..at]));
    }
    reductions.push(Reduction::Remove(spare_sleeps(statements)));
    reductions.extend([Verb::Counts, Verb::Threads].map(|verb| Reduction::Remove(lines_of(verb))));
    reductions
}

/// The first transfer of each queue. A race in a queue comes far more often in so short a cycle than in
/// the programs on the way there.
fn isolated_transfers(all: &[&Statement]) -> Vec<Reduction> {
    let isolated = |queue: &&Statement| {
        let is_transfer = |line: &&&Statement| {
            [Verb::Write, Verb::Read, Verb::Fill].contains(&line.verb)
                && line.words.first().and_then(Word::name) == queue.name.as_deref()
        };
        let mut kept = vec![*all.iter().find(is_transfer)?];
        for line in all.iter().rev().filter(|line| makes_object(line)) {
            let is_named = |word: &Word| word.name() == line.name.as_deref();
            if kept.iter().any(|user| user.words.iter().any(is_named)) {
                kept.push(line);
            }
        }
        let others = all.iter().filter(|line| {
            (line.body.is_none() || makes_object(line))
                && kept.iter().all(|it| it.line != line.line)
        });
        Some(Reduction::Isolate(others.map(|line| line.line).collect()))
    };
    all.iter().filter(|line| line.verb == Verb::Queue).filter_map(isolated).collect()
}

fn makes_object(line: &Statement) -> bool {
    line.verb != Verb::UserEvent
        && matches!(line.verb.declaration().defines, Defines::Object(_) | Defines::Memory(_))
}

/// Those that follow another, or begin a loop.
fn spare_sleeps(statements: &[Statement]) -> Vec<usize> {
    let lines = flatten(statements);
    let is_spare = |pair: &&[&Statement]| {
        pair[1].verb == Verb::Sleep && [Verb::Sleep, Verb::Loop].contains(&pair[0].verb)
    };
    lines.windows(2).filter(is_spare).map(|pair| pair[1].line).collect()
}

fn reductions_of_line(statement: &Statement, earlier: &[&Statement]) -> Vec<Reduction> {
    let Statement { line, name, verb, words, .. } = statement;
    let is_block = [Verb::Repeat, Verb::On, Verb::CommandBuffer].contains(verb);
    let mut reductions = Vec::from_iter(is_block.then(|| Reduction::Unwrap(vec![*line])));
    let fewer =
        fewer_words(statement).into_iter().map(|words| Statement { words, ..statement.clone() });
    reductions.extend(
        plainer(statement)
            .into_iter()
            .chain(fewer)
            .chain(smaller(statement))
            .map(Reduction::Replace),
    );
    if name.is_none() {
        return reductions;
    }
    let is_memory = verb.makes_memory();
    let is_alike =
        |other: &&&Statement| other.verb == *verb || is_memory && other.verb.makes_memory();
    let alike = earlier.iter().filter(is_alike).filter_map(|other| other.name.clone());
    let source = if *verb == Verb::Retain { words.first().map(Word::to_string) } else { None };
    reductions.extend((*verb == Verb::Clone).then_some(Reduction::Unclone(*line)));
    reductions.push(Reduction::Unname(*line));
    reductions.extend(
        source.into_iter().chain(alike.take(3)).map(|other| Reduction::Merge(*line, other)),
    );
    reductions.extend(
        (is_memory || [Verb::Queue, Verb::Kernel].contains(verb)).then_some(Reduction::Move(*line)),
    );
    reductions
}

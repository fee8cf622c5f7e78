//! Which features a program has: those that the grammar gives its words, and those of their context.

use std::collections::HashMap;

use crate::model::Feature::{self, *};
use crate::model::Features;
use crate::program::grammar::{Keyword, Mode, Verb};
use crate::program::kernels::BuiltIn;
use crate::program::syntax::{Atom, Statement, Word, body};

/// From this size on an object is [`Large`].
const LARGE_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Shared,
    SetUp,
    Loop,
    Callback,
}

#[derive(Default)]
struct Reader<'a> {
    features: Features,
    /// The verb that made each name, and where.
    names: HashMap<&'a str, (Verb, Place)>,
    queues_in_role: usize,
    threads: u32,
    opencl_3: bool,
}

pub fn of(statements: &[Statement], threads: u32) -> Features {
    let opencl_3 = statements.iter().any(|it| it.verb == Verb::Opencl);
    let mut reader = Reader { threads, opencl_3, ..Reader::default() };
    reader.note(Threads, threads > 1);
    reader
        .note(Roles, threads > 1 && statements.iter().filter(|s| s.verb == Verb::Role).count() > 1);
    reader.block(statements, Place::Shared);
    reader.features
}

/// Its numbers multiplied, so that a width and a height give an area.
fn amount(word: &Word) -> u64 {
    let value = |atom| match atom {
        Atom::Literal(value, unit) => value * unit.map_or(1, |unit| unit.size()),
        Atom::Parameter(_) => 1,
    };
    word.atoms().map(value).product()
}

impl<'a> Reader<'a> {
    fn note(&mut self, feature: Feature, is_there: bool) {
        self.features.extend(is_there.then_some(feature));
    }

    fn made(&self, word: Option<&Word>) -> Option<(Verb, Place)> {
        let Some(Word::Name(name)) = word else { return None };
        self.names.get(name.as_str()).copied()
    }

    fn block(&mut self, statements: &'a [Statement], place: Place) {
        for statement in statements {
            self.options(statement, place);
            self.verb(statement, place);
            let verb = statement.verb;
            let source = self.made(statement.words.first()).filter(|_| verb == Verb::Retain);
            if let Some(name) = &statement.name {
                self.names.insert(name, (source.map_or(verb, |(verb, _)| verb), place));
            }
            let queues = self.queues_in_role;
            let inner = match verb {
                Verb::Each | Verb::Role => Place::SetUp,
                Verb::Loop => Place::Loop,
                Verb::On => Place::Callback,
                _ => place,
            };
            self.block(body(statement), inner);
            if inner == Place::SetUp && place == Place::Shared {
                self.queues_in_role = queues;
            }
        }
    }

    fn options(&mut self, statement: &Statement, place: Place) {
        let Statement { verb, words, .. } = statement;
        let is_shared = place != Place::Shared && self.threads > 1;
        for (at, word) in words.iter().enumerate() {
            match self.made(Some(word)) {
                Some((Verb::Queue, Place::Shared)) => self.note(SharedQueue, is_shared),
                Some((verb, Place::Shared)) if verb.makes_memory() => {
                    self.note(SharedMemory, is_shared)
                }
                _ => {}
            }
            let option = word.keyword().filter(|&it| verb.takes(it) && !verb.requires(it));
            self.features.extend(option.and_then(Keyword::feature));
            self.note(
                LongWaitLists,
                word.is(Keyword::After) && self.made(words.get(at + 2)).is_some(),
            );
        }
        self.features.extend(statement.mode().and_then(Mode::feature));
        self.note(LocalMemory, statement.built_in() == Some(BuiltIn::Transpose));
        self.note(TypedArguments, statement.built_in().is_some_and(BuiltIn::has_typed_arguments));
        self.note(Printf, statement.built_in() == Some(BuiltIn::Print));
        let is_blocking_write = *verb == Verb::Write && statement.has(Keyword::Blocking);
        self.note(BlockingWrites, self.opencl_3 && is_blocking_write);
    }

    fn verb(&mut self, statement: &Statement, place: Place) {
        let &Statement { verb, ref words, .. } = statement;
        self.note(Images, verb.makes_image());
        self.features.extend(verb.declaration().feature);
        let makes =
            verb.makes_memory() || matches!(verb, Verb::Queue | Verb::Context | Verb::Kernel);
        self.note(ShortLivedObjects, makes && place == Place::Loop);
        let size = words.first().map_or(0, amount) * if verb.makes_image() { 4 } else { 1 };
        self.note(Large, makes && size >= LARGE_BYTES);
        let made_by = |at: usize| self.made(words.get(at)).map(|(verb, _)| verb);
        let is_command = made_by(0) == Some(Verb::Queue) && verb != Verb::Query;
        let [from_image, into_image] = [1, 2].map(|at| made_by(at).is_some_and(Verb::makes_image));
        let released = |at| match made_by(at)? {
            Verb::Context | Verb::SubDevices => Some(ReleaseContexts),
            Verb::Queue => Some(ReleaseQueues),
            Verb::Kernel | Verb::Clone | Verb::Program | Verb::Sampler => Some(ReleaseKernels),
            Verb::CommandBuffer => None,
            verb if verb.makes_memory() => Some(ReleaseMemory),
            _ => Some(ReleaseEvents),
        };
        let queried = |verb| match verb {
            Verb::Context | Verb::SubDevices => ContextQueries,
            Verb::Queue | Verb::CommandBuffer => QueueQueries,
            Verb::Kernel | Verb::Clone | Verb::Program | Verb::Sampler => ProgramQueries,
            verb if verb.makes_memory() => MemoryQueries,
            _ => EventQueries,
        };
        match verb {
            Verb::Query => {
                let features: Vec<_> = (0..words.len()).filter_map(made_by).map(queried).collect();
                self.features.extend(features);
            }
            Verb::Destructor if made_by(0) == Some(Verb::Context) => {
                self.note(ContextDestructors, true)
            }
            Verb::Destructor => self.note(Destructors, true),
            Verb::CommandBuffer => self
                .note(RecordedTransfers, body(statement).iter().any(|it| it.verb != Verb::Launch)),
            Verb::Release => {
                let features: Vec<_> = (0..words.len()).filter_map(released).collect();
                self.note(
                    CallbackReleases,
                    place == Place::Callback && features.contains(&ReleaseMemory),
                );
                self.features.extend(features);
            }
            Verb::Slice => self.note(SubBuffers, true),
            Verb::Copy => {
                self.note(ImageToBuffer, from_image && !into_image);
                self.note(BufferToImage, into_image && !from_image);
            }
            Verb::Queue => {
                self.queues_in_role += 1;
                self.note(SeveralQueues, self.queues_in_role > 1);
            }
            Verb::Context => self.note(OwnContexts, words.is_empty()),
            _ => {}
        }
        self.note(CallbackCommands, is_command && place == Place::Callback);
    }
}

//! Which features a program has, read from its statements.

use std::collections::HashMap;

use crate::language::syntax::{Atom, Statement, Word, body};
use crate::model::Feature::{self, *};
use crate::model::Features;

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
    names: HashMap<&'a str, (&'a str, Place)>,
    queues_in_role: usize,
    threads: u32,
    opencl_3: bool,
}

pub fn of(statements: &[Statement], threads: u32) -> Features {
    let opencl_3 = statements.iter().any(|it| it.verb == "opencl");
    let mut reader = Reader { threads, opencl_3, ..Reader::default() };
    reader.note(Threads, threads > 1);
    reader.note(Roles, threads > 1 && statements.iter().filter(|s| s.verb == "role").count() > 1);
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

    fn made(&self, word: Option<&Word>) -> Option<(&'a str, Place)> {
        let Some(Word::Name(name)) = word else { return None };
        self.names.get(name.as_str()).copied()
    }

    fn block(&mut self, statements: &'a [Statement], place: Place) {
        for statement in statements {
            self.options(statement, place);
            self.verb(statement, place);
            let verb = statement.verb.as_str();
            let source = self.made(statement.words.first()).filter(|_| verb == "retain");
            if let Some(name) = &statement.name {
                self.names.insert(name, (source.map_or(verb, |(verb, _)| verb), place));
            }
            let queues = self.queues_in_role;
            let inner = match verb {
                "each" | "role" => Place::SetUp,
                "loop" => Place::Loop,
                "on" => Place::Callback,
                _ => place,
            };
            self.block(body(statement), inner);
            if inner == Place::SetUp && place == Place::Shared {
                self.queues_in_role = queues;
            }
        }
    }

    fn options(&mut self, Statement { verb, words, .. }: &Statement, place: Place) {
        for (at, word) in words.iter().enumerate() {
            let is_shared = place != Place::Shared && self.threads > 1;
            match self.made(Some(word)) {
                Some(("queue", Place::Shared)) => self.note(SharedQueue, is_shared),
                Some(("buffer" | "sub" | "image", Place::Shared)) => {
                    self.note(SharedMemory, is_shared);
                }
                _ => {}
            }
            let Word::Name(name) = word else { continue };
            self.features.extend(match name.as_str() {
                "out-of-order" => Some(OutOfOrder),
                "profiling" => Some(Profiling),
                "copy-host" => Some(CopyHost),
                "use-host" => Some(UseHost),
                "alloc-host" => Some(AllocHost),
                "read-only" | "write-only" => Some(AccessFlags),
                "pitch" => Some(Rectangles),
                "at" | "to" if verb != "sub" => Some(Offsets),
                "group" => Some(WorkGroups),
                "transpose" => Some(LocalMemory),
                "blocking" => Some(Blocking),
                "after" if self.made(words.get(at + 2)).is_some() => Some(LongWaitLists),
                "write" => Some(MapWrite),
                "overwrite" => Some(MapOverwrite),
                "submitted" | "running" => Some(EarlyCallbacks),
                "together" => Some(Together),
                "at-exit" => Some(ReleaseAtExit),
                _ => None,
            });
            self.note(WaitLists, name == "after");
            self.note(BlockingWrites, self.opencl_3 && verb == "write" && name == "blocking");
        }
    }

    fn verb(&mut self, Statement { verb, words, .. }: &Statement, place: Place) {
        let verb = verb.as_str();
        let makes = ["buffer", "sub", "image", "svm", "queue", "context", "kernel"].contains(&verb);
        self.note(ShortLivedObjects, makes && place == Place::Loop);
        let is_command = self.made(words.first()).is_some_and(|(made, _)| made == "queue");
        self.note(CallbackCommands, is_command && place == Place::Callback);
        let size = words.first().map_or(0, amount) * if verb == "image" { 4 } else { 1 };
        self.note(Large, makes && size >= LARGE_BYTES);
        let is_image = |at: usize| self.made(words.get(at)).is_some_and(|(it, _)| it == "image");
        let (from_image, into_image) = (is_image(1), is_image(2));
        let released = |word| match self.made(Some(word))?.0 {
            "context" | "sub-devices" => Some(ReleaseContexts),
            "queue" => Some(ReleaseQueues),
            "kernel" | "program" => Some(ReleaseKernels),
            "buffer" | "sub" | "image" | "svm" => Some(ReleaseMemory),
            _ => Some(ReleaseEvents),
        };
        let features = match verb {
            "release" => words.iter().filter_map(released).collect(),
            "copy" if from_image && !into_image => vec![Copy, ImageToBuffer],
            "copy" if into_image && !from_image => vec![Copy, BufferToImage],
            "queue" => {
                self.queues_in_role += 1;
                Vec::from_iter((self.queues_in_role > 1).then_some(SeveralQueues))
            }
            "context" => Vec::from_iter(words.is_empty().then_some(OwnContexts)),
            "sub" => vec![SubBuffers],
            "image" => vec![Images],
            "launch" | "program" => vec![Kernels],
            "marker" => vec![Markers],
            "barrier" => vec![Barriers],
            "user-event" => vec![UserEvents],
            "fail" => vec![FailedEvents],
            "on" => vec![Callbacks],
            "destructor" => vec![Destructors],
            "exhaust" => vec![Exhaustion],
            "thread" => vec![ShortLivedThreads],
            "threads" => Vec::new(),
            // The rest have their verb's name.
            _ => Vec::from_iter(verb.parse().ok()),
        };
        self.features.extend(features);
    }
}

//! Making, retaining and releasing objects.

use super::writer::{Place, Writer};
use crate::model::Feature::*;
use crate::program::Point;
use crate::program::grammar::{Keyword, Verb};
use crate::program::kernels::BuiltIn;
use crate::program::syntax::{Atom, Number, Parameter, Statement, Sum, Word};

/// A multiple of every known device's alignment of sub-buffers, in words.
const PAGE_WORDS: u64 = 1024;
const SLICE_WORDS: u64 = 2 * PAGE_WORDS;

pub struct Queue {
    pub name: String,
    pub in_order: bool,
    pub place: Place,
    pub is_gone: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Buffer,
    Image,
    Svm,
}

/// A memory object, or a sub-buffer of one.
#[derive(Clone)]
pub struct View {
    pub name: String,
    pub class: Class,
    pub words: u64,
    /// The number of the view that it is, or is a part of.
    pub root: usize,
    /// `read-only` or `write-only`, for kernels.
    pub limit: Option<Keyword>,
    pub place: Place,
    pub made: Point,
    /// Nothing has defined its contents, so no fault could show in them.
    pub is_undefined: bool,
    /// It is a slice, or lies in one. Its root is then the role's first slice.
    pub is_slice: bool,
    pub is_gone: bool,
}

#[derive(Clone)]
pub struct Kernel {
    pub built_in: BuiltIn,
    pub program: String,
    pub name: String,
    pub last_use: Point,
}

impl Writer {
    /// Makes an object at `place`, or further in if its context is. Gives its name and its place.
    pub fn make(&mut self, stem: &str, place: Place, line: Statement) -> (String, Place) {
        let (name, place) = (self.new_name(stem), place.max(self.context.1));
        let context = self.context.0.iter().flat_map(|name| [Keyword::In.into(), Word::from(name)]);
        let line = line.named(&name).with_all(context);
        self.emit_at(place, line);
        (name, place)
    }

    pub fn make_shared_objects(&mut self) {
        self.shape = if self.has(Large) {
            (256, 256)
        } else if self.has(SubBuffers) || self.has(LocalMemory) {
            (64, 64)
        } else {
            *self.random.pick(&[(8, 8), (16, 16), (32, 32), (32, 32), (17, 5)])
        };
        if self.has(SubDevices) {
            let (parts, whole) = ("parts".to_string(), "whole".to_string());
            self.emit_at(Place::Shared, Statement::new(Verb::SubDevices).named(&parts).with(2));
            self.emit_at(Place::Shared, Statement::new(Verb::Context).named(&whole).with(&parts));
            self.context.0 = Some(whole);
        } else if self.has(OwnContexts) {
            return;
        }
        if self.has(SharedQueue) {
            self.make_queue(Place::Shared);
        }
        if self.has(Slices) {
            let first = Atom::Parameter(Parameter::Threads);
            let size = Sum { first, rest: vec![('*', Atom::Literal(4 * SLICE_WORDS, None))] };
            let line = Statement::new(Verb::Buffer).with(Word::Numbers(vec![Number(vec![size])]));
            let host = self.uses(UseHost, 40).then_some(Keyword::UseHost);
            self.sliced = Some(self.make("b", Place::Shared, line.with_all(host)).0);
        }
        if self.has(SharedMemory) {
            let class = if self.uses(Images, 40) { Class::Image } else { Class::Buffer };
            self.make_memory(class, Place::Shared);
        }
        self.make_program();
    }

    pub fn make_own_objects(&mut self) {
        self.queues.retain(|queue| queue.place == Place::Shared);
        self.views.retain(|view| view.place == Place::Shared);
        if self.has(OwnContexts) && !self.has(SubDevices) {
            let place = if self.has(ReleaseContexts) { Place::LoopTop } else { Place::SetUp };
            self.context = (None, place);
            self.context.0 = Some(self.make("c", place, Statement::new(Verb::Context)).0);
            self.make_program();
        }
        self.make_kernel(Place::SetUp);
        let queues = if self.has(SeveralQueues) { self.random.within(2..=3) } else { 1 };
        while self.queues.len() < queues as usize {
            self.make_queue(Place::SetUp);
        }
        let kinds =
            [(Class::Buffer, true), (Class::Image, self.has(Images)), (Class::Svm, self.has(Svm))];
        for (class, _) in kinds.into_iter().filter(|(_, is_on)| *is_on) {
            let least = if self.has(Copy) || self.has(Kernels) { 2 } else { 1 };
            for _ in 0..self.random.within(least..=2) {
                self.make_memory(class, Place::SetUp);
            }
        }
        if self.has(SubBuffers) {
            (0..2).for_each(|_| self.make_sub_buffer(Place::SetUp));
        }
        if !self.uses(ShortLivedObjects, 60) {
            self.make_slice(Place::SetUp);
        }
    }

    pub fn make_queue(&mut self, place: Place) -> usize {
        let order = self.uses(OutOfOrder, 80).then_some(Keyword::OutOfOrder);
        let profiling = self.uses(Profiling, 70).then_some(Keyword::Profiling);
        let mut line = Statement::new(Verb::Queue).with_all(order).with_all(profiling);
        if self.uses(SubDevices, 50) {
            line = line.with(Keyword::Device).with(1);
        }
        let (name, place) = self.make("q", place, line);
        self.queues.push(Queue { name, in_order: order.is_none(), place, is_gone: false });
        self.queues.len() - 1
    }

    fn make_program(&mut self) {
        if !self.has(Kernels) {
            return;
        }
        let built_in = if self.has(LocalMemory) {
            BuiltIn::Transpose
        } else if self.uses(WorkGroups, 60) {
            BuiltIn::Shape
        } else {
            *self.random.pick(&[BuiltIn::Add, BuiltIn::Add, BuiltIn::Mix])
        };
        let (program, _) =
            self.make("p", Place::Shared, Statement::new(Verb::Program).with(built_in));
        self.kernel = Some(Kernel { built_in, program, name: String::new(), last_use: self.now });
    }

    /// It takes the place of the one that there was.
    pub fn make_kernel(&mut self, place: Place) {
        let Some(kernel) = self.kernel.clone() else { return };
        let name = self.new_name("k");
        self.emit_at(
            place.max(self.context.1),
            Statement::new(Verb::Kernel).named(&name).with(&kernel.program),
        );
        self.kernel = Some(Kernel { name, last_use: self.now, ..kernel });
    }

    fn limit(&mut self) -> Option<Keyword> {
        self.uses(AccessFlags, 40)
            .then(|| *self.random.pick(&[Keyword::ReadOnly, Keyword::WriteOnly]))
    }

    pub fn make_memory(&mut self, class: Class, place: Place) {
        let ((width, height), mut flags, mut limit) = (self.shape, Vec::new(), None);
        let mut is_undefined = true;
        if class != Class::Svm {
            if self.uses(UseHost, 60) {
                flags.push(Keyword::UseHost);
            } else if self.uses(CopyHost, 70) || place == Place::Shared {
                flags.push(Keyword::CopyHost);
            }
            is_undefined = flags.is_empty();
            flags.extend(
                (flags != [Keyword::UseHost] && self.uses(AllocHost, 60))
                    .then_some(Keyword::AllocHost),
            );
            limit = self.limit();
        }
        flags.extend(limit);
        let words = width * height;
        let (stem, verb, size) = match class {
            Class::Buffer => ("b", Verb::Buffer, Word::number(4 * words)),
            Class::Image => ("i", Verb::Image, Word::numbers(&[width, height])),
            Class::Svm => ("v", Verb::Svm, Word::number(4 * words)),
        };
        let (name, place) = self.make(stem, place, Statement::new(verb).with(size).with_all(flags));
        let (root, made) = (self.views.len(), self.now);
        self.add_view(View {
            name,
            class,
            words,
            root,
            limit,
            place,
            made,
            is_undefined,
            is_slice: false,
            is_gone: false,
        });
    }

    pub fn make_sub_buffer(&mut self, place: Place) {
        let is_parent = |&at: &usize| {
            let view = &self.views[at];
            view.root == at
                && view.class == Class::Buffer
                && !view.is_slice
                && !view.is_gone
                && self.has_passed(view.made)
        };
        let mut parents: Vec<_> = (0..self.views.len()).filter(is_parent).collect();
        // The shared ones are the first.
        if self.aims_at_races && self.random.chance(60) {
            parents.truncate(1);
        }
        let Some(parent) = self.random.recent(&parents).map(|at| self.views[at].clone()) else {
            return;
        };
        let (at, pages) = (self.random.within(0..=2), self.random.within(1..=2));
        let own_limit = self.limit().filter(|_| parent.limit.is_none());
        let (name, place, words) =
            (self.new_name("s"), place.max(self.context.1), pages * PAGE_WORDS);
        let line = Statement::new(Verb::Sub).named(&name).with(&parent.name);
        let line =
            line.with(Keyword::At).with(4 * at * PAGE_WORDS).with(Keyword::Size).with(4 * words);
        self.emit_at(place, line.with_all(own_limit));
        let limit = own_limit.or(parent.limit);
        self.add_view(View { name, words, limit, place, made: self.now, ..parent });
    }

    fn make_slice(&mut self, place: Place) {
        let Some(parent) = self.sliced.clone() else { return };
        let name = self.new_name("s");
        self.emit_at(
            place,
            Statement::new(Verb::Slice).named(&name).with(&parent).with(4 * SLICE_WORDS),
        );
        let root = self.views.iter().position(|view| view.is_slice).unwrap_or(self.views.len());
        self.add_view(View {
            name,
            class: Class::Buffer,
            words: SLICE_WORDS,
            root,
            limit: None,
            place,
            made: self.now,
            is_undefined: true,
            is_slice: true,
            is_gone: false,
        });
    }

    fn add_view(&mut self, view: View) {
        if view.class != Class::Svm && self.uses(Destructors, 60) {
            self.emit_at(view.place, Statement::new(Verb::Destructor).with(&view.name));
        }
        let made = self.go_on_after([]);
        // What is made further out is there before the loop begins.
        let made = if view.place == Place::Here { made } else { view.made };
        self.views.push(View { made, ..view });
    }

    /// Makes memory inside the loop, uses it, and may release it with that work in flight.
    pub fn short_lived_memory(&mut self) {
        let before = self.views.len();
        if self.sliced.is_some() && self.random.chance(60) {
            self.make_slice(Place::Here);
        } else if self.uses(SubBuffers, 60) {
            self.make_sub_buffer(Place::Here);
        } else {
            let class = match () {
                () if self.uses(Images, 40) => Class::Image,
                () if self.uses(Svm, 40) => Class::Svm,
                () => Class::Buffer,
            };
            self.make_memory(class, Place::Here);
        }
        if self.views.len() > before {
            (0..self.random.within(1..=2)).for_each(|_| self.command_on(before));
            if self.uses(ReleaseMemory, 60) {
                self.release_view(before, None);
            }
        }
    }

    pub fn release_some_memory(&mut self, option: Option<Keyword>) {
        let is_ours = |&at: &usize| {
            let view = &self.views[at];
            view.place == Place::Here
                && !view.is_gone
                && (option.is_none() || view.class != Class::Svm)
        };
        let ours: Vec<_> = (0..self.views.len()).filter(is_ours).collect();
        if let Some(view) = self.random.recent(&ours) {
            self.release_view(view, option);
        }
    }

    fn release_view(&mut self, at: usize, option: Option<Keyword>) {
        let View { name, class, root, .. } = self.views[at].clone();
        self.unmap_where(|mapping| mapping.root == root);
        self.join_all();
        if class == Class::Svm {
            self.complete_where(|command| {
                command.accesses.iter().any(|access| access.root == root)
            });
        }
        self.views[at].is_gone = true;
        self.emit(Statement::new(Verb::Release).with(&name).with_all(option));
    }

    /// Takes a second reference to something, and may give it up at once.
    pub fn retain(&mut self) {
        let queues = self.queues.iter().filter(|queue| !queue.is_gone).map(|queue| &queue.name);
        let views = self.views.iter().filter(|view| !view.is_gone && view.class != Class::Svm);
        let views = views.filter(|view| self.has_passed(view.made)).map(|view| &view.name);
        let program = self.kernel.iter().map(|kernel| &kernel.program);
        let objects: Vec<_> =
            queues.chain(views).chain(program).chain(&self.context.0).cloned().collect();
        let object = match self.some_event().filter(|&at| !self.commands[at].is_mapping) {
            Some(event) if self.random.chance(40) => self.event(event),
            _ => self.random.pick(&objects).into(),
        };
        let mut names = vec![self.new_name("r")];
        let together = self.uses(Together, 70) && !self.restrictions.nested;
        names.extend(together.then(|| self.new_name("r")));
        names.iter().for_each(|name| {
            self.emit(Statement::new(Verb::Retain).named(name).with(object.clone()))
        });
        if together {
            self.join_all();
            self.emit(Statement::new(Verb::Release).with_all(&names).with(Keyword::Together));
        }
    }
}

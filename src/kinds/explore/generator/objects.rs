//! The contexts and queues of a program, and what can be done to an object of any kind.

use super::memory::Class;
use super::writer::{Place, Writer};
use crate::model::Feature::*;
use crate::program::grammar::{FORMATS, Keyword, Mode, Verb};
use crate::program::syntax::{Statement, Word};

const SUB_DEVICES: &str = "parts";

pub struct Queue {
    pub name: String,
    pub in_order: bool,
    pub place: Place,
    pub is_gone: bool,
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
        if self.has(ImageFormats) && !self.has(Samplers) {
            self.format = Some(*self.random.pick(FORMATS));
        }
        if self.has(SubDevices) {
            let (parts, whole) = (SUB_DEVICES.to_string(), "whole".to_string());
            self.emit_at(Place::Shared, Statement::new(Verb::SubDevices).named(&parts).with(2));
            self.emit_at(Place::Shared, Statement::new(Verb::Context).named(&whole).with(&parts));
            self.context.0 = Some(whole);
        } else if self.has(OwnContexts) {
            return;
        } else if self.has(ContextQueries) {
            self.context.0 = Some(self.make("c", Place::Shared, Statement::new(Verb::Context)).0);
        }
        if self.has(SharedQueue) {
            self.make_queue(Place::Shared);
        }
        if self.has(Slices) {
            self.make_sliced_buffer();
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
            let (context, _) = self.make("c", place, Statement::new(Verb::Context));
            if self.has(ContextDestructors) {
                self.emit_at(place, Statement::new(Verb::Destructor).with(&context));
            }
            self.context.0 = Some(context);
            self.make_program();
        }
        if self.has(SeparateBuilds) {
            self.separate_build();
        }
        self.make_kernel(Place::SetUp);
        let queues = if self.has(SeveralQueues) { self.random.within(2..=3) } else { 1 };
        while self.queues.len() < queues as usize {
            self.make_queue(Place::SetUp);
        }
        let kinds = [
            (Class::Buffer, true),
            (Class::Image, self.has(Images)),
            (Class::Svm, self.has(Svm)),
            (Class::Usm, self.has_usm()),
        ];
        for (class, _) in kinds.into_iter().filter(|(_, is_on)| *is_on) {
            let least = if self.has(Copy) || self.has(Kernels) { 2 } else { 1 };
            for _ in 0..self.random.within(least..=2) {
                self.make_memory(class, Place::SetUp);
            }
        }
        // A buffer may also get its first sub-buffer, and lose its last, in each cycle.
        if self.has(SubBuffers) && !self.uses(ShortLivedObjects, 50) {
            (0..2).for_each(|_| self.make_sub_buffer(Place::SetUp));
        }
        if !self.uses(ShortLivedObjects, 60) {
            self.make_slice(Place::SetUp);
        }
        if self.has(ImagesOverBuffers) {
            self.make_image_over_buffer(Place::SetUp);
        }
    }

    pub fn property_list(&mut self) -> Option<Mode> {
        self.uses(PropertyLists, 70).then_some(Mode::WithProperties)
    }

    pub fn make_queue(&mut self, place: Place) -> usize {
        let order = self.uses(OutOfOrder, 80).then_some(Keyword::OutOfOrder);
        let profiling = self.uses(Profiling, 70).then_some(Keyword::Profiling);
        let mut line = Statement::new(Verb::Queue)
            .with_all(self.property_list())
            .with_all(order)
            .with_all(profiling);
        if self.uses(SubDevices, 50) {
            line = line.with(Keyword::Device).with(1);
        }
        let (name, place) = self.make("q", place, line);
        self.queues.push(Queue { name, in_order: order.is_none(), place, is_gone: false });
        self.queues.len() - 1
    }

    /// Asks about an object of a kind whose queries are on.
    pub fn query(&mut self) {
        let mut names: Vec<String> = Vec::new();
        if self.has(MemoryQueries) {
            let views = self.usable_views().filter(|view| view.class != Class::Svm);
            names.extend(views.map(|view| view.name.clone()));
        }
        if self.has(QueueQueries) {
            names.extend(self.queues.iter().filter(|it| !it.is_gone).map(|it| it.name.clone()));
        }
        if let Some(kernel) = self.kernel.clone().filter(|_| self.has(ProgramQueries)) {
            names.extend([kernel.program, kernel.name].into_iter().chain(kernel.sampler));
        }
        if self.has(ContextQueries) {
            names.extend(self.context.0.clone());
            names.extend(self.has(SubDevices).then(|| SUB_DEVICES.into()));
        }
        let event = self.has(EventQueries).then(|| self.some_event()).flatten();
        let object = match event.filter(|&at| !self.commands[at].is_mapping) {
            Some(event) if names.is_empty() || self.random.chance(40) => self.event(event),
            _ if names.is_empty() => return,
            _ => self.random.pick(&names).into(),
        };
        self.emit(Statement::new(Verb::Query).with(object));
    }

    /// Takes a second reference to something, and may give it up at once.
    pub fn retain(&mut self) {
        let queues = self.queues.iter().filter(|queue| !queue.is_gone).map(|queue| &queue.name);
        // An image's second reference would outlive the buffer that it lies over.
        let views = self.memory_objects().filter(|view| view.over.is_none()).map(|view| &view.name);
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

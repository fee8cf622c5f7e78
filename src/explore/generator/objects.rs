//! Making, retaining and releasing objects.

use super::writer::{Place, Writer};
use crate::language::Point;
use crate::model::Feature::*;

/// A multiple of every known device's alignment of sub-buffers, in words.
const PAGE_WORDS: u64 = 1024;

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
    pub limit: Option<&'static str>,
    pub place: Place,
    pub made: Point,
    /// Nothing has defined its contents, so no fault could show in them.
    pub is_blank: bool,
    pub is_gone: bool,
}

#[derive(Clone)]
pub struct Kernel {
    pub built_in: &'static str,
    pub program: String,
    pub name: String,
    pub last_use: Point,
}

impl Writer {
    /// Makes an object at `place`, or further in if its context is. Gives its name and its place.
    pub fn make(&mut self, stem: &str, place: Place, how: &str) -> (String, Place) {
        let (name, place) = (self.new_name(stem), place.max(self.context.1));
        let context = self.context.0.as_ref().map_or(String::new(), |name| format!(" in {name}"));
        self.say_at(place, format!("{name} = {how}{context}"));
        (name, place)
    }

    pub fn make_shared_objects(&mut self) {
        self.shape = if self.has(Large) {
            (256, 256)
        } else if self.has(SubBuffers) || self.has(LocalMemory) {
            (64, 64)
        } else {
            *self.dice.pick(&[(8, 8), (16, 16), (32, 32), (32, 32), (17, 5)])
        };
        if self.has(SubDevices) {
            self.say_at(Place::Shared, "parts = sub-devices 2".into());
            self.say_at(Place::Shared, "whole = context parts".into());
            self.context.0 = Some("whole".into());
        } else if self.has(OwnContexts) {
            return;
        }
        if self.has(SharedQueue) {
            self.make_queue(Place::Shared);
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
            self.context.0 = Some(self.make("c", place, "context").0);
            self.make_program();
        }
        self.make_kernel(Place::SetUp);
        let queues = if self.has(SeveralQueues) { self.dice.within(2..=3) } else { 1 };
        while self.queues.len() < queues as usize {
            self.make_queue(Place::SetUp);
        }
        let kinds =
            [(Class::Buffer, true), (Class::Image, self.has(Images)), (Class::Svm, self.has(Svm))];
        for (class, _) in kinds.into_iter().filter(|(_, is_on)| *is_on) {
            let least = if self.has(Copy) || self.has(Kernels) { 2 } else { 1 };
            for _ in 0..self.dice.within(least..=2) {
                self.make_memory(class, Place::SetUp);
            }
        }
        if self.has(SubBuffers) {
            (0..2).for_each(|_| self.make_sub_buffer(Place::SetUp));
        }
    }

    pub fn make_queue(&mut self, place: Place) -> usize {
        let order = self.option(OutOfOrder, 80, "out-of-order");
        let profiling = self.option(Profiling, 70, "profiling");
        let device = self.option(SubDevices, 50, "device 1");
        let (name, place) = self.make("q", place, &format!("queue{order}{profiling}{device}"));
        self.queues.push(Queue { name, in_order: order.is_empty(), place, is_gone: false });
        self.queues.len() - 1
    }

    fn make_program(&mut self) {
        if !self.has(Kernels) {
            return;
        }
        let built_in = if self.has(LocalMemory) {
            "transpose"
        } else if self.uses(WorkGroups, 60) {
            "shape"
        } else {
            *self.dice.pick(&["add", "add", "mix"])
        };
        let (program, _) = self.make("p", Place::Shared, &format!("program {built_in}"));
        self.kernel = Some(Kernel { built_in, program, name: String::new(), last_use: self.now });
    }

    /// It takes the place of the one that there was.
    pub fn make_kernel(&mut self, place: Place) {
        let Some(kernel) = self.kernel.clone() else { return };
        let name = self.new_name("k");
        self.say_at(place.max(self.context.1), format!("{name} = kernel {}", kernel.program));
        self.kernel = Some(Kernel { name, last_use: self.now, ..kernel });
    }

    fn limit(&mut self) -> Option<&'static str> {
        self.uses(AccessFlags, 40).then(|| *self.dice.pick(&["read-only", "write-only"]))
    }

    pub fn make_memory(&mut self, class: Class, place: Place) {
        let ((width, height), mut flags, mut limit) = (self.shape, Vec::new(), None);
        let mut is_blank = true;
        if class != Class::Svm {
            if self.uses(UseHost, 60) {
                flags.push("use-host");
            } else if self.uses(CopyHost, 70) || place == Place::Shared {
                flags.push("copy-host");
            }
            is_blank = flags.is_empty();
            flags.extend(
                (flags != ["use-host"] && self.uses(AllocHost, 60)).then_some("alloc-host"),
            );
            limit = self.limit();
        }
        let flags: String = flags.into_iter().chain(limit).map(|flag| format!(" {flag}")).collect();
        let words = width * height;
        let (name, place) = match class {
            Class::Buffer => self.make("b", place, &format!("buffer {}{flags}", 4 * words)),
            Class::Image => self.make("i", place, &format!("image {width},{height}{flags}")),
            Class::Svm => self.make("v", place, &format!("svm {}", 4 * words)),
        };
        let (root, made) = (self.views.len(), self.now);
        self.add_view(View {
            name,
            class,
            words,
            root,
            limit,
            place,
            made,
            is_blank,
            is_gone: false,
        });
    }

    pub fn make_sub_buffer(&mut self, place: Place) {
        let is_parent = |&at: &usize| {
            let view = &self.views[at];
            view.root == at
                && view.class == Class::Buffer
                && !view.is_gone
                && self.has_passed(view.made)
        };
        let parents: Vec<_> = (0..self.views.len()).filter(is_parent).collect();
        let Some(parent) = self.dice.recent(&parents).map(|at| self.views[at].clone()) else {
            return;
        };
        let (at, pages) = (self.dice.within(0..=2), self.dice.within(1..=2));
        let own_limit = self.limit().filter(|_| parent.limit.is_none());
        let (name, place, words) =
            (self.new_name("s"), place.max(self.context.1), pages * PAGE_WORDS);
        let flag = own_limit.map_or(String::new(), |limit| format!(" {limit}"));
        let region = format!("at {} size {}", 4 * at * PAGE_WORDS, 4 * words);
        self.say_at(place, format!("{name} = sub {} {region}{flag}", parent.name));
        let limit = own_limit.or(parent.limit);
        self.add_view(View { name, words, limit, place, made: self.now, ..parent });
    }

    fn add_view(&mut self, view: View) {
        if view.class != Class::Svm && self.uses(Destructors, 60) {
            self.say_at(view.place, format!("destructor {}", view.name));
        }
        let made = self.go_on_after([]);
        // What is made further out is there before the loop begins.
        let made = if view.place == Place::Here { made } else { view.made };
        self.views.push(View { made, ..view });
    }

    /// Makes memory inside the loop, uses it, and may release it with that work in flight.
    pub fn short_lived_memory(&mut self) {
        let before = self.views.len();
        if self.uses(SubBuffers, 60) {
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
            (0..self.dice.within(1..=2)).for_each(|_| self.command_on(before));
            if self.uses(ReleaseMemory, 60) {
                self.release_view(before, "");
            }
        }
    }

    pub fn release_some_memory(&mut self, manner: &str) {
        let is_ours = |&at: &usize| {
            let view = &self.views[at];
            view.place == Place::Here
                && !view.is_gone
                && (manner.is_empty() || view.class != Class::Svm)
        };
        let ours: Vec<_> = (0..self.views.len()).filter(is_ours).collect();
        if let Some(view) = self.dice.recent(&ours) {
            self.release_view(view, manner);
        }
    }

    fn release_view(&mut self, at: usize, manner: &str) {
        let View { name, class, root, .. } = self.views[at].clone();
        self.unmap_where(|mapping| mapping.root == root);
        self.meet();
        if class == Class::Svm {
            self.complete_where(|command| command.touches.iter().any(|touch| touch.root == root));
        }
        self.views[at].is_gone = true;
        self.say(format!("release {name}{manner}"));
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
            Some(event) if self.dice.chance(40) => self.event(event),
            _ => self.dice.pick(&objects).clone(),
        };
        let mut names = vec![self.new_name("r")];
        let together = self.uses(Together, 70) && !self.limits.nested;
        names.extend(together.then(|| self.new_name("r")));
        names.iter().for_each(|name| self.say(format!("{name} = retain {object}")));
        if together {
            self.meet();
            self.say(format!("release {} together", names.join(" ")));
        }
    }
}

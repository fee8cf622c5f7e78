//! Making and releasing memory objects.

use super::order::{Access, Draft};
use super::writer::{Place, Writer};
use crate::model::Feature::*;
use crate::program::Point;
use crate::program::grammar::{Keyword, Mode, Verb};
use crate::program::syntax::{Atom, Number, Parameter, Statement, Sum, Word};

/// A multiple of every known device's alignment of sub-buffers, in words.
const PAGE_WORDS: u64 = 1024;
const SLICE_WORDS: u64 = 2 * PAGE_WORDS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Buffer,
    Image,
    Svm,
    Usm,
}

impl Class {
    /// It is no OpenCL object: it has no references, and no command keeps it.
    pub fn is_pointer(self) -> bool {
        matches!(self, Self::Svm | Self::Usm)
    }
}

/// A memory object, or a sub-buffer of one, or an image over either.
#[derive(Clone)]
pub struct View {
    pub name: String,
    pub class: Class,
    /// That of its line.
    pub verb: Verb,
    pub words: u64,
    /// An image's width in pixels, and its rows.
    pub grid: Option<(u64, u64)>,
    /// The number of the view that it is, or is a part of.
    pub root: usize,
    /// The view over which this image lies.
    pub over: Option<usize>,
    /// `read-only` or `write-only`, for kernels.
    pub limit: Option<Keyword>,
    pub place: Place,
    pub made: Point,
    /// Nothing has defined its contents, so no fault could show in them.
    pub is_undefined: bool,
    /// It is a slice, or lies in one. Its root is then the role's first slice.
    pub is_slice: bool,
    /// Its name stands for several objects in turn.
    pub is_counted: bool,
    pub is_gone: bool,
}

impl Writer {
    pub fn pixel_words(&self) -> u64 {
        Mode::pixel_bytes(self.format) / 4
    }

    pub fn has_usm(&self) -> bool {
        self.has(Usm) && !self.has(SubDevices)
    }

    /// The buffers and images that exist here.
    pub fn memory_objects(&self) -> impl Iterator<Item = &View> {
        self.usable_views().filter(|view| !view.class.is_pointer())
    }

    pub fn usable_views(&self) -> impl Iterator<Item = &View> {
        self.views.iter().filter(|view| !view.is_gone && self.has_passed(view.made))
    }

    fn limit(&mut self) -> Option<Keyword> {
        self.uses(AccessFlags, 40)
            .then(|| *self.random.pick(&[Keyword::ReadOnly, Keyword::WriteOnly]))
    }

    /// One that is no part of another, and has no flags.
    fn root_view(&self, name: String, verb: Verb, words: u64, place: Place) -> View {
        View {
            name,
            class: Class::Buffer,
            verb,
            words,
            grid: None,
            root: self.views.len(),
            over: None,
            limit: None,
            place,
            made: self.now,
            is_undefined: true,
            is_slice: false,
            is_counted: false,
            is_gone: false,
        }
    }

    pub fn make_memory(&mut self, class: Class, place: Place) {
        let ((width, height), mut flags, mut limit) = (self.shape, Vec::new(), None);
        let mut is_undefined = true;
        if !class.is_pointer() {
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
        let grid = (class == Class::Image).then_some((width / self.pixel_words(), height));
        let words = grid.map_or(width, |(pixels, _)| pixels * self.pixel_words()) * height;
        let (stem, verb) = match class {
            Class::Buffer => ("b", Verb::Buffer),
            Class::Image if self.uses(ImageArrays, 60) => ("i", Verb::ImageArray),
            Class::Image => ("i", Verb::Image),
            Class::Svm => ("v", Verb::Svm),
            Class::Usm => ("u", Verb::Usm),
        };
        let mut line = match grid {
            Some((pixels, rows)) => {
                Statement::new(verb).with(Word::numbers(&[pixels, rows])).with_all(self.format)
            }
            None => Statement::new(verb).with(4 * words),
        };
        let is_counted = class.is_pointer() && self.random.chance(15);
        if is_counted {
            line = line.with(Keyword::Count).with(3);
        }
        let (name, place) = self.make(stem, place, line.with_all(flags).with_all(limit));
        let view = self.root_view(name, verb, words, place);
        self.add_view(View { class, grid, limit, is_undefined, is_counted, ..view });
    }

    /// A buffer that something can be made in. In a race it is mostly the first, which is shared.
    fn some_parent(&mut self, wanted: impl Fn(&View) -> bool) -> Option<usize> {
        let is_parent = |&at: &usize| {
            let view = &self.views[at];
            view.class == Class::Buffer
                && !view.is_gone
                && self.has_passed(view.made)
                && wanted(view)
        };
        let mut parents: Vec<_> = (0..self.views.len()).filter(is_parent).collect();
        if self.aims_at_races && self.random.chance(60) {
            parents.truncate(1);
        }
        self.random.recent(&parents)
    }

    pub fn make_sub_buffer(&mut self, place: Place) {
        if let Some(parent) = self.some_parent(|view| view.verb == Verb::Buffer) {
            self.make_sub_buffer_of(parent, place);
        }
    }

    /// A driver must keep a buffer and its parts in step, although no command uses the part.
    pub fn sub_buffer_of_busy_parent(&mut self) {
        if let Some(parent) = self.some_parent(|view| view.verb == Verb::Buffer) {
            self.command_on(parent);
            self.make_sub_buffer_of(parent, Place::Here);
            self.command_on(parent);
        }
    }

    fn make_sub_buffer_of(&mut self, parent: usize, place: Place) {
        let parent = self.views[parent].clone();
        let (at, pages) = (self.random.within(0..=2), self.random.within(1..=2));
        let own_limit = self.limit().filter(|_| parent.limit.is_none());
        let (name, place, words) =
            (self.new_name("s"), place.max(self.context.1), pages * PAGE_WORDS);
        let line = Statement::new(Verb::Sub).named(&name).with(&parent.name);
        let line =
            line.with(Keyword::At).with(4 * at * PAGE_WORDS).with(Keyword::Size).with(4 * words);
        self.emit_at(place, line.with_all(own_limit));
        let (limit, verb) = (own_limit.or(parent.limit), Verb::Sub);
        self.add_view(View { name, verb, words, limit, place, made: self.now, ..parent });
    }

    pub fn make_image_over_buffer(&mut self, place: Place) {
        let pixel_words = self.pixel_words();
        let Some(over) = self.some_parent(|view| view.words.is_multiple_of(pixel_words)) else {
            return;
        };
        let parent = self.views[over].clone();
        let (name, place, verb) = (self.new_name("i"), place.max(self.context.1), Verb::ImageOver);
        let line = Statement::new(verb).named(&name).with(&parent.name).with_all(self.format);
        self.emit_at(place, line);
        let (grid, over) = (Some((parent.words / pixel_words, 1)), Some(over));
        let (class, made) = (Class::Image, self.now);
        self.add_view(View { name, class, verb, grid, over, place, made, ..parent });
    }

    pub fn make_sliced_buffer(&mut self) {
        let first = Atom::Parameter(Parameter::Threads);
        let size = Sum { first, rest: vec![('*', Atom::Literal(4 * SLICE_WORDS, None))] };
        let line = Statement::new(Verb::Buffer).with(Word::Numbers(vec![Number(vec![size])]));
        let host = self.uses(UseHost, 40).then_some(Keyword::UseHost);
        self.sliced = Some(self.make("b", Place::Shared, line.with_all(host)).0);
    }

    pub fn make_slice(&mut self, place: Place) {
        let Some(parent) = self.sliced.clone() else { return };
        let name = self.new_name("s");
        let line = Statement::new(Verb::Slice).named(&name).with(&parent).with(4 * SLICE_WORDS);
        self.emit_at(place, line);
        let view = self.root_view(name, Verb::Slice, SLICE_WORDS, place);
        let root = self.views.iter().position(|view| view.is_slice).unwrap_or(view.root);
        self.add_view(View { root, is_slice: true, ..view });
    }

    fn add_view(&mut self, view: View) {
        if !view.class.is_pointer() && self.uses(Destructors, 60) {
            self.emit_at(view.place, Statement::new(Verb::Destructor).with(&view.name));
        }
        let made = self.go_on_after([]);
        // What is made further out is there before the loop begins.
        let made = if view.place == Place::Here { made } else { view.made };
        self.views.push(View { made, ..view });
    }

    /// Makes memory inside the loop, uses it, and may release it with that work in flight.
    pub fn short_lived_memory(&mut self) {
        let (before, place) = (self.views.len(), Place::Here);
        match () {
            () if self.sliced.is_some() && self.random.chance(60) => self.make_slice(place),
            () if self.uses(SubBuffers, 60) => self.make_sub_buffer(place),
            () if self.uses(ImagesOverBuffers, 40) => self.make_image_over_buffer(place),
            () if self.uses(Images, 40) => self.make_memory(Class::Image, place),
            () if self.uses(Svm, 40) => self.make_memory(Class::Svm, place),
            () if self.has_usm() && self.random.chance(40) => self.make_memory(Class::Usm, place),
            () => self.make_memory(Class::Buffer, place),
        }
        if self.views.len() > before {
            (0..self.random.within(1..=2)).for_each(|_| self.command_on(before));
            let View { class, is_counted, .. } = self.views[before];
            if class == Class::Svm && !is_counted && self.uses(EnqueuedFrees, 80) {
                self.enqueue_free(before);
            } else if self.uses(ReleaseMemory, 60) {
                self.release_view(before, None);
            }
        }
    }

    fn enqueue_free(&mut self, at: usize) {
        self.join_all();
        let (words, queue) = (vec![Word::from(&self.views[at].name)], self.some_queue());
        self.enqueue(queue, Draft::new(Verb::Free, words, vec![Access { root: at, writes: true }]));
        self.views[at].is_gone = true;
    }

    pub fn release_some_memory(&mut self, option: Option<Keyword>) {
        let is_ours = |&at: &usize| {
            let view = &self.views[at];
            let can_wait = !view.class.is_pointer() && view.over.is_none();
            view.place == Place::Here && !view.is_gone && (option.is_none() || can_wait)
        };
        let ours: Vec<_> = (0..self.views.len()).filter(is_ours).collect();
        if let Some(view) = self.random.recent(&ours) {
            self.release_view(view, option);
        }
    }

    fn release_view(&mut self, at: usize, option: Option<Keyword>) {
        while let Some(image) = self.views.iter().position(|it| it.over == Some(at) && !it.is_gone)
        {
            self.release_view(image, None);
        }
        let View { name, class, root, .. } = self.views[at].clone();
        self.unmap_where(|mapping| mapping.root == root);
        self.join_all();
        if class.is_pointer() {
            self.complete_where(|command| {
                command.accesses.iter().any(|access| access.root == root)
            });
        }
        self.views[at].is_gone = true;
        self.emit(Statement::new(Verb::Release).with(&name).with_all(option));
    }
}

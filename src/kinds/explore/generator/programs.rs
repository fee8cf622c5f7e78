//! Programs, kernels and their launches.

use super::commands::option;
use super::memory::{Class, View};
use super::order::{Access, Draft};
use super::writer::{Place, Writer};
use crate::model::Feature::*;
use crate::program::Point;
use crate::program::grammar::{Keyword, Mode, Verb};
use crate::program::kernels::{BuiltIn, TRANSPOSED_WORDS};
use crate::program::syntax::{Statement, Unit, Word};

#[derive(Clone)]
pub struct Kernel {
    pub built_in: BuiltIn,
    pub program: String,
    pub name: String,
    pub sampler: Option<String>,
    pub last_use: Point,
}

impl Writer {
    pub fn make_program(&mut self) {
        if !self.has(Kernels) {
            return;
        }
        let built_in = match () {
            () if self.has(Il) => BuiltIn::Add,
            () if self.has(LocalMemory) => BuiltIn::Transpose,
            () if self.has(Printf) && !self.has(CommandBuffers) => BuiltIn::Print,
            () if self.has(Samplers) => BuiltIn::Sample,
            () if self.has(TypedArguments) => {
                *self.random.pick(&[BuiltIn::Typed, BuiltIn::Typed, BuiltIn::Compound])
            }
            () if self.uses(WorkGroups, 60) => BuiltIn::Shape,
            () => *self.random.pick(&[BuiltIn::Add, BuiltIn::Add, BuiltIn::Mix]),
        };
        let mode = match () {
            () if self.has(Il) => Some(Mode::FromIl),
            () if self.has(Binaries) && !self.has(SubDevices) => Some(Mode::FromBinary),
            () => self.has(Linking).then_some(Mode::Linked),
        };
        let line = Statement::new(Verb::Program).with(built_in).with_all(mode);
        let (program, _) = self.make("p", Place::Shared, line);
        let (name, last_use) = (String::new(), self.now);
        self.kernel = Some(Kernel { built_in, program, name, sampler: None, last_use });
    }

    /// It takes the place of the one that there was.
    pub fn make_kernel(&mut self, place: Place) {
        let Some(kernel) = self.kernel.clone() else { return };
        let name = self.new_name("k");
        self.emit_at(
            place.max(self.context.1),
            Statement::new(Verb::Kernel).named(&name).with(&kernel.program),
        );
        let sampler = (kernel.built_in == BuiltIn::Sample).then(|| {
            let line = Statement::new(Verb::Sampler).with_all(self.property_list());
            self.make("n", place, line).0
        });
        self.kernel = Some(Kernel { name, sampler, last_use: self.now, ..kernel });
    }

    pub fn short_lived_kernel(&mut self) {
        let lasting = self.kernel.clone();
        self.make_kernel(Place::Here);
        (0..3).for_each(|_| self.command());
        self.join_all();
        if let Some(kernel) = std::mem::replace(&mut self.kernel, lasting) {
            self.emit(Statement::new(Verb::Release).with(&kernel.name).with_all(&kernel.sampler));
        }
    }

    /// Each thread builds the program again, perhaps while another thread asks about it. That is in
    /// the set-up, since a build in every cycle would take the time of hundreds of programs.
    pub fn separate_build(&mut self) {
        let Some(kernel) = self.kernel.clone() else { return };
        let line = Statement::new(Verb::Program).with(kernel.built_in).with(Mode::Unbuilt);
        let (program, place) = self.make("p", Place::SetUp, line);
        let (thread, is_queried) = (self.new_name("t"), self.random.chance(70));
        if is_queried {
            let query = |milliseconds| {
                let pause = Word::quantity(milliseconds, Unit::Milliseconds);
                [
                    Statement::new(Verb::Query).with(&program),
                    Statement::new(Verb::Sleep).with(pause),
                ]
            };
            let body = Some([1, 4, 16].into_iter().flat_map(query).collect());
            self.emit_at(place, Statement { body, ..Statement::new(Verb::Thread).with(&thread) });
        }
        let notified = self.has(BuildCallbacks).then_some(Mode::Notified);
        self.emit_at(place, Statement::new(Verb::Build).with(&program).with_all(notified));
        if is_queried {
            self.emit_at(place, Statement::new(Verb::Join).with(&thread));
        }
        self.kernel = Some(Kernel { program, ..kernel });
    }

    /// The views that the kernel can take after `first`.
    fn operands(&mut self, built_in: BuiltIn, first: &View) -> Option<Vec<View>> {
        let writes = built_in.writes();
        let is_fit = |this: &Self, view: &View, writes: bool| {
            let is_allowed = match view.limit {
                Some(limit) => !writes && limit == Keyword::ReadOnly,
                None => !writes || this.is_writable(view),
            };
            let is_enough = built_in != BuiltIn::Transpose || view.words >= TRANSPOSED_WORDS as u64;
            let is_sampled = built_in == BuiltIn::Sample && !writes;
            let is_of_kind =
                if is_sampled { view.verb == Verb::Image } else { view.class != Class::Image };
            is_of_kind && is_allowed && is_enough
        };
        let mut views = vec![is_fit(self, first, writes[0]).then(|| first.clone())?];
        if let Some(&writes) = writes.get(1).filter(|_| !self.has_null_source(built_in)) {
            let second =
                self.some_view(|this, it| it.root != first.root && is_fit(this, it, writes))?;
            views.push(self.views[second].clone());
        }
        Some(views)
    }

    /// The same in all launches of a program, since those of a kernel agree in their arguments.
    fn has_null_source(&self, built_in: BuiltIn) -> bool {
        built_in.has_typed_arguments() && !self.has(Copy)
    }

    pub fn launch(&mut self, first: &View) -> Option<Draft> {
        let Kernel { built_in, name, sampler, last_use, .. } = self.kernel.clone()?;
        let views = self.operands(built_in, first)?;
        if !self.has_passed(last_use) {
            self.join_all();
        }
        let names = [&name].into_iter().chain(views.iter().map(|view| &view.name)).chain(&sampler);
        let mut words: Vec<_> = names.map(Word::from).collect();
        let can_clone = !self.restrictions.in_callback && views.iter().all(|it| !it.is_counted);
        if can_clone && self.uses(Clones, 70) {
            let clone = self.new_name("k");
            let given = std::mem::replace(&mut words, vec![Word::from(&clone)]);
            self.emit(Statement::new(Verb::Clone).named(&clone).with_all(given));
            self.note_kernel_use();
        }
        // Few shapes, since a driver may compile the kernel again for each.
        if built_in != BuiltIn::Transpose {
            words.extend(option(Keyword::Items, &[32]));
            if built_in == BuiltIn::Shape || self.uses(WorkGroups, 60) {
                words.extend(option(Keyword::Group, &[8]));
            }
            if self.uses(Offsets, 50) {
                words.extend(option(Keyword::At, &[24]));
            }
        }
        let access = |(view, &writes): (&View, _)| Access { root: view.root, writes };
        let accesses = views.iter().zip(built_in.writes()).map(access).collect();
        Some(Draft::new(Verb::Launch, words, accesses))
    }

    /// The line just written sets the kernel's arguments.
    pub fn note_kernel_use(&mut self) {
        let now = self.go_on_after([]);
        self.kernel.iter_mut().for_each(|kernel| kernel.last_use = now);
    }
}

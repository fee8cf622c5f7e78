//! Commands on memory, and their regions.

use super::memory::{Class, View};
use super::order::{Access, Draft, Mapping};
use super::writer::{Place, Writer};
use crate::model::Feature::{self, *};
use crate::program::Point;
use crate::program::grammar::{Keyword, Mode, Verb};
use crate::program::syntax::Word;

/// Of a buffer that is taken as rows.
const PITCH_WORDS: u64 = 16;

pub struct ReadMapping {
    view: String,
    /// As the line gives it.
    region: Vec<Word>,
    command: usize,
    unmapped: Option<Point>,
}

pub fn option(keyword: Keyword, numbers: &[u64]) -> Vec<Word> {
    vec![keyword.into(), Word::numbers(numbers)]
}

/// `at` or `to` with its numbers, unless all are 0.
fn offset(keyword: Keyword, numbers: &[u64]) -> Vec<Word> {
    if numbers.iter().all(|&number| number == 0) { Vec::new() } else { option(keyword, numbers) }
}

impl Writer {
    /// A view that can be used without a wait that the block forbids.
    pub fn some_view(&mut self, wanted: impl Fn(&Self, &View) -> bool) -> Option<usize> {
        let is_free =
            |view: &View| self.can_block() || self.mappings.iter().all(|it| it.root != view.root);
        let is_fit = |view: &View| !view.is_gone && self.has_passed(view.made) && is_free(view);
        let fit = (0..self.views.len())
            .filter(|&at| is_fit(&self.views[at]) && wanted(self, &self.views[at]));
        let fit: Vec<_> = fit.collect();
        (!fit.is_empty()).then(|| *self.random.pick(&fit))
    }

    pub fn is_writable(&self, view: &View) -> bool {
        self.views[view.root].place != Place::Shared
    }

    pub fn command(&mut self) {
        let only_shared = self.aims_at_races && self.random.chance(40);
        let is_shared = |this: &Self, view: &View| view.is_slice || !this.is_writable(view);
        let shared = only_shared.then(|| self.some_view(is_shared)).flatten();
        if let Some(view) = shared.or_else(|| self.some_view(|_, _| true)) {
            self.command_on(view);
        }
    }

    pub fn command_on(&mut self, view: usize) {
        let view = self.views[view].clone();
        let optional = [Copy, Copy, Fill, Map, Migrate, Kernels, Kernels, NativeKernels];
        let features = optional.into_iter().filter(|&feature| self.has(feature)).map(Some);
        let choices: Vec<Option<Feature>> = features.chain([None, None]).collect();
        let (is_writable, queue) = (self.is_writable(&view), self.some_queue());
        let draft = match *self.random.pick(&choices) {
            Some(Copy) => self.copy(&view),
            Some(Map) if !self.restrictions.in_callback && view.class != Class::Usm => {
                return self.map(queue, &view);
            }
            Some(Fill) if is_writable => Some(self.transfer(Verb::Fill, &view)),
            Some(Migrate) if is_writable && view.class != Class::Usm => Some(self.migrate(&view)),
            Some(Kernels) => self.launch(&view),
            Some(NativeKernels)
                if is_writable && view.class == Class::Buffer && view.limit.is_none() =>
            {
                let accesses = vec![Access { root: view.root, writes: true }];
                Some(Draft::new(Verb::Native, vec![Word::from(&view.name)], accesses))
            }
            _ => None,
        };
        let verb = if is_writable && self.random.chance(55) { Verb::Write } else { Verb::Read };
        let draft = draft.unwrap_or_else(|| self.transfer(verb, &view));
        self.issue(queue, draft);
    }

    /// Enqueues it, after giving undefined memory something to hold.
    pub fn issue(&mut self, queue: usize, draft: Draft) -> usize {
        for &Access { root, .. } in &draft.accesses {
            if std::mem::take(&mut self.views[root].is_undefined) && !self.views[root].is_gone {
                self.on_whole(Verb::Write, root, queue);
            }
        }
        let launches = draft.verb == Verb::Launch;
        let command = self.enqueue(queue, draft);
        if launches {
            self.note_kernel_use();
        }
        command
    }

    pub fn on_whole(&mut self, verb: Verb, view: usize, queue: usize) -> usize {
        let View { name, root, .. } = &self.views[view];
        let (words, accesses) =
            (vec![name.into()], vec![Access { root: *root, writes: verb != Verb::Read }]);
        self.enqueue(queue, Draft::new(verb, words, accesses))
    }

    /// A span within `whole`: from its start, unless offsets are on.
    fn span(&mut self, whole: u64) -> (u64, u64) {
        if self.uses(Offsets, 70) { self.random.span(whole) } else { (0, whole) }
    }

    fn region(&mut self, view: &View, can_have_rows: bool) -> Vec<Word> {
        let has_rows = can_have_rows && view.class == Class::Buffer && self.uses(Rectangles, 50);
        let (width, height, unit) = match view.grid {
            Some((width, height)) => (width, height, 1),
            _ if has_rows => (PITCH_WORDS, view.words / PITCH_WORDS, 4),
            _ => {
                let (at, size) = self.span(view.words);
                let part =
                    [offset(Keyword::At, &[4 * at]), option(Keyword::Size, &[4 * size])].concat();
                return if size == view.words { Vec::new() } else { part };
            }
        };
        let ((x, across), (y, down)) = (self.span(width), self.span(height));
        let part =
            [offset(Keyword::At, &[unit * x, y]), option(Keyword::Size, &[unit * across, down])]
                .concat();
        match (has_rows, (across, down) == (width, height)) {
            (true, _) => [part, option(Keyword::Pitch, &[4 * PITCH_WORDS])].concat(),
            (_, true) => Vec::new(),
            _ => part,
        }
    }

    pub fn transfer(&mut self, verb: Verb, view: &View) -> Draft {
        let words = [vec![Word::from(&view.name)], self.region(view, verb != Verb::Fill)].concat();
        let accesses = vec![Access { root: view.root, writes: verb != Verb::Read }];
        Draft::new(verb, words, accesses)
    }

    /// A write or a read of the thread's own memory, or else a marker.
    pub fn some_transfer(&mut self) -> Draft {
        let Some(view) = self.some_view(Self::is_writable) else {
            return Draft::ordering(Verb::Marker, Vec::new());
        };
        let verb = *self.random.pick(&[Verb::Write, Verb::Read]);
        self.transfer(verb, &self.views[view].clone())
    }

    fn migrate(&mut self, view: &View) -> Draft {
        let is_root = self.views[view.root].name == view.name && !view.is_slice;
        let mut words = vec![Word::from(&view.name)];
        words.extend(self.uses(Migrate, 50).then_some(Keyword::ToHost.into()));
        words.extend((self.uses(Migrate, 15) && is_root).then_some(Keyword::Discard.into()));
        let accesses = vec![Access { root: view.root, writes: true }];
        Draft::new(Verb::Migrate, words, accesses)
    }

    pub fn copy(&mut self, from: &View) -> Option<Draft> {
        let into = self.some_view(|this, into| {
            let is_possible = match (from.class, into.class) {
                (Class::Buffer, Class::Image) => this.has(BufferToImage),
                (Class::Image, Class::Buffer) => this.has(ImageToBuffer),
                (from, into) => from == into,
            };
            is_possible && into.root != from.root && this.is_writable(into)
        })?;
        let into = self.views[into].clone();
        let has_rows =
            from.class == Class::Buffer && into.class == Class::Buffer && self.uses(Rectangles, 50);
        // The width and height of a side, if it has rows.
        let grid =
            |view: &View| view.grid.or(has_rows.then_some((PITCH_WORDS, view.words / PITCH_WORDS)));
        let (grids, words) = ([grid(from), grid(&into)], from.words.min(into.words));
        let has_image = from.grid.or(into.grid).is_some();
        // What a line counts across: an image's pixels, or else bytes.
        let (unit, element_words) = if has_image { (1, self.pixel_words()) } else { (4, 1) };
        let elements = words / element_words;
        let sides = grids.into_iter().flatten();
        let width = sides.clone().map(|(width, _)| width).fold(elements, u64::min);
        let are_unlike = from.grid.and(into.grid).is_some() && from.verb != into.verb;
        let most_rows = if are_unlike { 1 } else { elements / width };
        let height = sides.map(|(_, height)| height).fold(most_rows, u64::min);
        let (across, down) = (self.span(width).1, self.span(height).1);
        let mut line = vec![Word::from(&from.name), Word::from(&into.name)];
        for ((keyword, view), grid) in
            [(Keyword::At, from), (Keyword::To, &into)].into_iter().zip(grids)
        {
            let room = match grid {
                Some((width, height)) => vec![(width - across, unit), (height - down, 1)],
                None => vec![(view.words / element_words - across * down, 4 * element_words)],
            };
            let moves = self.uses(Offsets, 60);
            let start = |(room, unit)| if moves { unit * self.random.within(0..=room) } else { 0 };
            line.extend(offset(keyword, &room.into_iter().map(start).collect::<Vec<_>>()));
        }
        if grids == [None, None] {
            line.extend(option(Keyword::Size, &[4 * across]));
        } else {
            line.extend(option(Keyword::Size, &[unit * across, down]));
        }
        if has_rows {
            line.extend(option(Keyword::Pitch, &[4 * PITCH_WORDS]));
        }
        let accesses = vec![
            Access { root: from.root, writes: false },
            Access { root: into.root, writes: true },
        ];
        Some(Draft::new(Verb::Copy, line, accesses))
    }

    /// Mappings for reading that may be live together, and begin at one byte, get one size.
    fn region_to_read(&self, view: &View, wanted: Vec<Word>) -> Vec<Word> {
        let may_be_live = |it: &ReadMapping| {
            view.place == Place::Shared || !it.unmapped.is_some_and(|at| self.has_passed(at))
        };
        let is_size = |word: &Word| word.is(Keyword::Size);
        let begins_alike =
            |other: &[Word]| other.split(is_size).next() == wanted.split(is_size).next();
        let twin = (self.read_mappings.iter())
            .find(|it| it.view == view.name && begins_alike(&it.region) && may_be_live(it));
        twin.map_or(wanted, |twin| twin.region.clone())
    }

    fn map(&mut self, queue: usize, view: &View) {
        let is_writable = self.is_writable(view);
        let mode = match () {
            () if is_writable && self.uses(MapOverwrite, 40) => Mode::Overwrite,
            () if is_writable && self.uses(MapWrite, 60) => Mode::Write,
            () => Mode::Read,
        };
        // Nothing says how two mappings of one piece of SVM are told apart.
        let (root, writes) = (view.root, mode != Mode::Read || view.class == Class::Svm);
        let region = self.region(view, false);
        let region = if writes { region } else { self.region_to_read(view, region) };
        let words = [&[Word::from(&view.name), mode.into()], &region[..]].concat();
        let accesses = vec![Access { root, writes }];
        let command = self.issue(queue, Draft::new(Verb::Map, words, accesses));
        self.mappings.push(Mapping { command, root, writes });
        if !writes {
            let view = view.name.clone();
            self.read_mappings.push(ReadMapping { view, region, command, unmapped: None });
        }
        if self.can_block() && self.random.chance(50) {
            self.unmap_where(|mapping| mapping.command == command);
        }
    }

    pub fn unmap_where(&mut self, wanted: impl Fn(&Mapping) -> bool) {
        let chosen: Vec<_> = self.mappings.extract_if(.., |mapping| wanted(mapping)).collect();
        for Mapping { command, root, writes } in chosen {
            self.complete(command);
            self.commands[command].is_gone = true;
            let (words, queue) = (vec![self.event(command)], self.some_queue());
            let accesses = vec![Access { root, writes }];
            self.enqueue(queue, Draft::new(Verb::Unmap, words, accesses));
            for mapping in self.read_mappings.iter_mut().filter(|it| it.command == command) {
                mapping.unmapped.get_or_insert(self.now);
            }
        }
    }
}

//! Commands on memory, and their regions.

use super::objects::{Class, Kernel, View};
use super::order::{Draft, Mapping, Touch};
use super::writer::{Place, Writer};
use crate::language::Point;
use crate::language::kernels::TRANSPOSED_WORDS;
use crate::model::Feature::{self, *};

/// Of a buffer that is taken as rows.
const PITCH_WORDS: u64 = 16;

pub struct ReadMapping {
    view: String,
    /// As the line gives it.
    region: String,
    command: usize,
    unmapped: Option<Point>,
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
        (!fit.is_empty()).then(|| *self.dice.pick(&fit))
    }

    pub fn is_writable(&self, view: &View) -> bool {
        self.views[view.root].place != Place::Shared
    }

    pub fn command(&mut self) {
        if let Some(view) = self.some_view(|_, _| true) {
            self.command_on(view);
        }
    }

    pub fn command_on(&mut self, view: usize) {
        let view = self.views[view].clone();
        let optional = [Copy, Copy, Fill, Map, Migrate, Kernels];
        let features = optional.into_iter().filter(|&feature| self.has(feature)).map(Some);
        let choices: Vec<Option<Feature>> = features.chain([None, None]).collect();
        let (is_writable, queue) = (self.is_writable(&view), self.some_queue());
        let draft = match *self.dice.pick(&choices) {
            Some(Copy) => self.copy(&view),
            Some(Map) if !self.limits.in_callback => return self.map(queue, &view),
            Some(Fill) if is_writable => Some(self.transfer("fill", &view)),
            Some(Migrate) if is_writable => Some(self.migrate(&view)),
            Some(Kernels) => self.launch(&view),
            _ => None,
        };
        let verb = if is_writable && self.dice.chance(55) { "write" } else { "read" };
        let draft = draft.unwrap_or_else(|| self.transfer(verb, &view));
        self.issue(queue, draft);
    }

    /// Enqueues it, after giving blank memory something to hold.
    fn issue(&mut self, queue: usize, draft: Draft) -> usize {
        for &Touch { root, .. } in &draft.touches {
            if std::mem::take(&mut self.views[root].is_blank) && !self.views[root].is_gone {
                self.on_whole("write", root, queue);
            }
        }
        let launches = draft.verb == "launch";
        let command = self.enqueue(queue, draft);
        if let Some(kernel) = self.kernel.as_mut().filter(|_| launches) {
            kernel.last_use = self.now;
        }
        command
    }

    pub fn on_whole(&mut self, verb: &'static str, view: usize, queue: usize) {
        let View { name, root, .. } = &self.views[view];
        let (words, touches) =
            (format!(" {name}"), vec![Touch { root: *root, writes: verb != "read" }]);
        self.enqueue(queue, Draft { verb, words, touches, ..Draft::default() });
    }

    /// A stretch within `whole`: from its start, unless offsets are on.
    fn stretch(&mut self, whole: u64) -> (u64, u64) {
        if self.uses(Offsets, 70) { self.dice.stretch(whole) } else { (0, whole) }
    }

    /// `at` or `to` with its numbers, unless all are 0.
    fn place(option: &str, numbers: &[u64]) -> String {
        let text: Vec<_> = numbers.iter().map(u64::to_string).collect();
        let is_start = numbers.iter().all(|&number| number == 0);
        if is_start { String::new() } else { format!(" {option} {}", text.join(",")) }
    }

    fn region(&mut self, view: &View, can_have_rows: bool) -> String {
        let has_rows = can_have_rows && view.class == Class::Buffer && self.uses(Rectangles, 50);
        let (width, height, unit) = match view.class {
            Class::Image => (self.shape.0, self.shape.1, 1),
            _ if has_rows => (PITCH_WORDS, view.words / PITCH_WORDS, 4),
            _ => {
                let (at, size) = self.stretch(view.words);
                let part = format!("{} size {}", Self::place("at", &[4 * at]), 4 * size);
                return if size == view.words { String::new() } else { part };
            }
        };
        let ((x, across), (y, down)) = (self.stretch(width), self.stretch(height));
        let part = format!("{} size {},{down}", Self::place("at", &[unit * x, y]), unit * across);
        match (has_rows, (across, down) == (width, height)) {
            (true, _) => format!("{part} pitch {}", 4 * PITCH_WORDS),
            (_, true) => String::new(),
            _ => part,
        }
    }

    fn transfer(&mut self, verb: &'static str, view: &View) -> Draft {
        let words = format!(" {}{}", view.name, self.region(view, verb != "fill"));
        let touches = vec![Touch { root: view.root, writes: verb != "read" }];
        Draft { verb, words, touches, ..Draft::default() }
    }

    /// A write or a read of the thread's own memory, or else a marker.
    pub fn some_transfer(&mut self) -> Draft {
        let Some(view) = self.some_view(Self::is_writable) else {
            return Draft { verb: "marker", ..Draft::default() };
        };
        let verb = *self.dice.pick(&["write", "read"]);
        self.transfer(verb, &self.views[view].clone())
    }

    fn migrate(&mut self, view: &View) -> Draft {
        let is_root = self.views[view.root].name == view.name;
        let (host, discard) =
            (self.option(Migrate, 50, "to-host"), self.option(Migrate, 15, "discard"));
        let words = format!(" {}{host}{}", view.name, if is_root { &discard } else { "" });
        let touches = vec![Touch { root: view.root, writes: true }];
        Draft { verb: "migrate", words, touches, ..Draft::default() }
    }

    fn copy(&mut self, from: &View) -> Option<Draft> {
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
        let grid = |view: &View| match view.class {
            Class::Image => Some(self.shape),
            _ => has_rows.then_some((PITCH_WORDS, view.words / PITCH_WORDS)),
        };
        let (grids, words) = ([grid(from), grid(&into)], from.words.min(into.words));
        let unit = if has_rows || grids == [None, None] { 4 } else { 1 };
        let (width, height) =
            grids[0].or(grids[1]).map_or((words, 1), |(width, _)| (width, words / width));
        let (across, down) = (self.stretch(width).1, self.stretch(height).1);
        let mut text = format!(" {} {}", from.name, into.name);
        for ((option, view), grid) in [("at", from), ("to", &into)].into_iter().zip(grids) {
            let room = match grid {
                Some((width, height)) => vec![(width - across, unit), (height - down, 1)],
                None => vec![(view.words - across * down, 4)],
            };
            let moves = self.uses(Offsets, 60);
            let start = |(room, unit)| if moves { unit * self.dice.within(0..=room) } else { 0 };
            text += &Self::place(option, &room.into_iter().map(start).collect::<Vec<_>>());
        }
        if grids == [None, None] {
            text += &format!(" size {}", 4 * across);
        } else {
            text += &format!(" size {},{down}", unit * across);
        }
        text.extend(has_rows.then(|| format!(" pitch {}", 4 * PITCH_WORDS)));
        let touches =
            vec![Touch { root: from.root, writes: false }, Touch { root: into.root, writes: true }];
        Some(Draft { verb: "copy", words: text, touches, ..Draft::default() })
    }

    fn launch(&mut self, first: &View) -> Option<Draft> {
        let Kernel { built_in, name, last_use, .. } = self.kernel.clone()?;
        let writes: &[bool] = match built_in {
            "mix" => &[true, false],
            "transpose" => &[false, true],
            _ => &[true],
        };
        let is_fit = |this: &Self, view: &View, writes: bool| {
            let is_allowed = match view.limit {
                Some(limit) => !writes && limit == "read-only",
                None => !writes || this.is_writable(view),
            };
            let is_enough = built_in != "transpose" || view.words >= TRANSPOSED_WORDS as u64;
            view.class != Class::Image && is_allowed && is_enough
        };
        let mut views = vec![is_fit(self, first, writes[0]).then(|| first.clone())?];
        if let Some(&writes) = writes.get(1) {
            let second =
                self.some_view(|this, it| it.root != first.root && is_fit(this, it, writes))?;
            views.push(self.views[second].clone());
        }
        if !self.has_passed(last_use) {
            self.meet();
        }
        // Few shapes, since a driver may compile the kernel again for each.
        let range = match built_in {
            "transpose" => "",
            _ if built_in == "shape" || self.uses(WorkGroups, 60) => " items 32 group 8",
            _ => " items 32",
        };
        let offset =
            if range.is_empty() { String::new() } else { self.option(Offsets, 50, "at 24") };
        let names: String = views.iter().map(|view| format!(" {}", view.name)).collect();
        let touch = |(view, &writes): (&View, _)| Touch { root: view.root, writes };
        let touches = views.iter().zip(writes).map(touch).collect();
        Some(Draft {
            verb: "launch",
            words: format!(" {name}{names}{range}{offset}"),
            touches,
            ..Draft::default()
        })
    }

    /// Mappings for reading that may be live together, and begin at one byte, get one size.
    fn region_to_read(&self, view: &View, wanted: String) -> String {
        let may_be_live = |it: &ReadMapping| {
            view.place == Place::Shared || !it.unmapped.is_some_and(|at| self.has_passed(at))
        };
        let begins_alike =
            |other: &str| other.split(" size").next() == wanted.split(" size").next();
        let twin = (self.read_mappings.iter())
            .find(|it| it.view == view.name && begins_alike(&it.region) && may_be_live(it));
        twin.map_or(wanted, |twin| twin.region.clone())
    }

    fn map(&mut self, queue: usize, view: &View) {
        let is_writable = self.is_writable(view);
        let manner = match () {
            () if is_writable && self.uses(MapOverwrite, 40) => "overwrite",
            () if is_writable && self.uses(MapWrite, 60) => "write",
            () => "read",
        };
        // Nothing says how two mappings of one piece of SVM are told apart.
        let (root, writes) = (view.root, manner != "read" || view.class == Class::Svm);
        let region = self.region(view, false);
        let region = if writes { region } else { self.region_to_read(view, region) };
        let words = format!(" {} {manner}{region}", view.name);
        let touches = vec![Touch { root, writes }];
        let command = self.issue(queue, Draft { verb: "map", words, touches, ..Draft::default() });
        self.mappings.push(Mapping { command, root, writes });
        if !writes {
            let view = view.name.clone();
            self.read_mappings.push(ReadMapping { view, region, command, unmapped: None });
        }
        if self.can_block() && self.dice.chance(50) {
            self.unmap_where(|mapping| mapping.command == command);
        }
    }

    pub fn unmap_where(&mut self, wanted: impl Fn(&Mapping) -> bool) {
        let chosen: Vec<_> = self.mappings.extract_if(.., |mapping| wanted(mapping)).collect();
        for Mapping { command, root, writes } in chosen {
            self.complete(command);
            self.commands[command].is_gone = true;
            let (words, queue) = (format!(" {}", self.event(command)), self.some_queue());
            let touches = vec![Touch { root, writes }];
            self.enqueue(queue, Draft { verb: "unmap", words, touches, ..Draft::default() });
            for mapping in self.read_mappings.iter_mut().filter(|it| it.command == command) {
                mapping.unmapped.get_or_insert(self.now);
            }
        }
    }
}

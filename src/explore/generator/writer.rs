//! The text so far, and what is known at its end.

use super::commands::ReadMapping;
use super::dice::Dice;
use super::objects::{Kernel, Queue, View};
use super::order::{Command, Elsewhere, Mapping};
use crate::language::{Point, Time};
use crate::model::Feature::{self, *};
use crate::model::Features;

/// Where an object is made, the outermost first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Shared,
    SetUp,
    LoopTop,
    Here,
}

struct Line {
    depth: usize,
    text: String,
    /// Its event gets a name only if a later line uses it.
    command: Option<usize>,
}

/// What the block that is being written allows.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// Nothing may block, so commands keep to this queue, where they need no flush.
    pub only_queue: Option<usize>,
    /// No thread, callback or user event may begin.
    pub nested: bool,
    /// Nothing may be made or released.
    pub keeps_objects: bool,
    pub in_callback: bool,
}

pub struct Writer {
    pub dice: Dice,
    on: Features,
    /// By [`Place`].
    lines: [Vec<Line>; 4],
    depth: usize,
    names: usize,
    pub limits: Limits,
    pub time: Time,
    pub now: Point,
    /// The width and height in words of every object but a sub-buffer.
    pub shape: (u64, u64),
    /// The context's name, unless it is the usual one, and where it is made.
    pub context: (Option<String>, Place),
    pub queues: Vec<Queue>,
    pub views: Vec<View>,
    pub kernel: Option<Kernel>,
    pub commands: Vec<Command>,
    pub mappings: Vec<Mapping>,
    /// All so far, of all roles.
    pub read_mappings: Vec<ReadMapping>,
    pub elsewhere: Vec<Elsewhere>,
}

impl Writer {
    pub fn new(dice: Dice, on: Features) -> Self {
        let mut time = Time::default();
        let now = time.after([]);
        let (lines, limits, queues, views, kernel, commands, mappings, elsewhere) =
            Default::default();
        let (shape, context, depth, names) = ((0, 0), (None, Place::Shared), 0, 0);
        Self {
            dice,
            on,
            lines,
            depth,
            names,
            limits,
            time,
            now,
            shape,
            context,
            queues,
            views,
            kernel,
            commands,
            mappings,
            read_mappings: Vec::new(),
            elsewhere,
        }
    }

    pub fn program(mut self) -> String {
        let header = [
            (BlockingWrites, "opencl 3\n"),
            (FailedEvents, "counts crashes\n"),
            (Exhaustion, "threads 1\n"),
        ];
        let header = header.into_iter().filter(|&(feature, _)| self.has(feature));
        let header: String = header.map(|(_, line)| line).collect();
        self.make_shared_objects();
        let roles: &[&str] =
            if self.has(Roles) { &["role first", "role second"] } else { &["each thread"] };
        let mut blocks = String::new();
        for role in roles {
            self.make_own_objects();
            self.cycle();
            let set_up = self.take(Place::SetUp, 1);
            let cycle = self.take(Place::LoopTop, 2) + &self.take(Place::Here, 2);
            blocks += &format!("\n{role}:\n{set_up}  loop:\n{cycle}");
            self.commands.clear();
        }
        header + &self.take(Place::Shared, 0) + &blocks
    }

    fn take(&mut self, place: Place, indent: usize) -> String {
        let print = |Line { depth, text, command }| {
            let named = command.map(|at| &self.commands[at]).filter(|command| command.is_named);
            let name = named.map_or(String::new(), |command| format!("{} = ", command.name));
            format!("{}{name}{text}\n", "  ".repeat(indent + depth))
        };
        std::mem::take(&mut self.lines[place as usize]).into_iter().map(print).collect()
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.on.contains(&feature)
    }

    /// Whether to use a feature this time.
    pub fn uses(&mut self, feature: Feature, per_cent: u32) -> bool {
        self.has(feature) && self.dice.chance(per_cent)
    }

    /// The option with a space before it, or nothing.
    pub fn option(&mut self, feature: Feature, per_cent: u32, word: &str) -> String {
        if self.uses(feature, per_cent) { format!(" {word}") } else { String::new() }
    }

    pub fn new_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn say(&mut self, text: String) {
        self.say_at(Place::Here, text);
    }

    pub fn say_at(&mut self, place: Place, text: String) {
        let depth = if place == Place::Here { self.depth } else { 0 };
        self.lines[place as usize].push(Line { depth, text, command: None });
    }

    pub fn say_command(&mut self, text: String, command: usize) {
        let line = Line { depth: self.depth, text, command: Some(command) };
        self.lines[Place::Here as usize].push(line);
    }

    pub fn within(&mut self, limits: Limits, write: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.limits, limits);
        write(self);
        self.limits = outer;
    }

    pub fn block(&mut self, head: &str, limits: Limits, write: impl FnOnce(&mut Self)) {
        self.say(format!("{head}:"));
        self.depth += 1;
        self.within(limits, write);
        self.depth -= 1;
    }

    pub fn can_block(&self) -> bool {
        self.limits.only_queue.is_none()
    }

    pub fn has_passed(&self, point: Point) -> bool {
        self.time.precedes(point, self.now)
    }

    pub fn go_on_after(&mut self, earlier: impl IntoIterator<Item = Point>) -> Point {
        self.now = self.time.after([self.now].into_iter().chain(earlier));
        self.now
    }
}

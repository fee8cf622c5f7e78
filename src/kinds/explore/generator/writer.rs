//! The statements so far, and what is known after the last.

use std::collections::HashSet;

use super::commands::ReadMapping;
use super::memory::View;
use super::objects::Queue;
use super::order::{Command, Concurrent, Mapping};
use super::programs::Kernel;
use super::random::Random;
use crate::model::Feature::{self, *};
use crate::model::Features;
use crate::program::grammar::{Mode, Verb};
use crate::program::syntax::{Statement, Word};
use crate::program::{Point, Time};

/// Where an object is made, the outermost first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Shared,
    SetUp,
    LoopTop,
    Here,
}

/// What the block that is being written allows.
#[derive(Clone, Copy, Default)]
pub struct Restrictions {
    /// Nothing may block, so commands keep to this queue, where they need no flush.
    pub only_queue: Option<usize>,
    /// No thread, callback or user event may begin.
    pub nested: bool,
    /// Nothing may be made or released.
    pub keeps_objects: bool,
    pub in_callback: bool,
}

pub struct Writer {
    pub random: Random,
    on: Features,
    /// It prefers shared objects, and short cycles.
    pub aims_at_races: bool,
    /// By [`Place`]. The last are those of the innermost open block.
    lines: [Vec<Statement>; 4],
    /// The lines after the role's loop.
    pub tear_down: Vec<Statement>,
    names: usize,
    pub restrictions: Restrictions,
    pub time: Time,
    pub now: Point,
    /// The width and height in words of every object but a sub-buffer.
    pub shape: (u64, u64),
    /// Of every image, so that any can be copied to any other.
    pub format: Option<Mode>,
    /// The context's name, unless it is the usual one, and where it is made.
    pub context: (Option<String>, Place),
    /// A shared buffer that threads use only through their slices.
    pub sliced: Option<String>,
    pub queues: Vec<Queue>,
    pub views: Vec<View>,
    pub kernel: Option<Kernel>,
    pub commands: Vec<Command>,
    pub mappings: Vec<Mapping>,
    /// All so far, of all roles.
    pub read_mappings: Vec<ReadMapping>,
    pub concurrent: Vec<Concurrent>,
}

impl Writer {
    pub fn new(random: Random, on: Features, aims_at_races: bool) -> Self {
        let mut time = Time::default();
        let now = time.after([]);
        Self {
            random,
            on,
            aims_at_races,
            tear_down: Vec::new(),
            lines: Default::default(),
            names: 0,
            restrictions: Restrictions::default(),
            time,
            now,
            shape: (0, 0),
            format: None,
            context: (None, Place::Shared),
            sliced: None,
            queues: Vec::new(),
            views: Vec::new(),
            kernel: None,
            commands: Vec::new(),
            mappings: Vec::new(),
            read_mappings: Vec::new(),
            concurrent: Vec::new(),
        }
    }

    pub fn program(mut self) -> Vec<Statement> {
        let header = [
            (BlockingWrites, Statement::new(Verb::Opencl).with(3)),
            (FailedEvents, Statement::new(Verb::Counts).with(Mode::Crashes)),
            (Exhaustion, Statement::new(Verb::Threads).with(1)),
        ];
        let header = header.into_iter().filter(|&(feature, _)| self.has(feature));
        let header = header.map(|(_, line)| line).collect();
        self.lines[Place::Shared as usize] = header;
        self.make_shared_objects();
        let role = |name: &str| Statement::new(Verb::Role).with(Word::Name(name.into()));
        let mut roles = match self.has(Roles) {
            true => vec![role("first"), role("second")],
            false => vec![Statement::new(Verb::Each).with(Mode::Thread)],
        };
        for role in &mut roles {
            self.make_own_objects();
            self.cycle();
            let mut cycle = self.take(Place::LoopTop);
            cycle.extend(self.take(Place::Here));
            let unused = self.commands.drain(..).filter(|command| !command.is_named);
            remove_names(&mut cycle, &unused.map(|command| command.name).collect());
            let mut body = self.take(Place::SetUp);
            body.push(Statement { body: Some(cycle), ..Statement::new(Verb::Loop) });
            body.append(&mut self.tear_down);
            role.body = Some(body);
        }
        self.take(Place::Shared).into_iter().chain(roles).collect()
    }

    fn take(&mut self, place: Place) -> Vec<Statement> {
        std::mem::take(&mut self.lines[place as usize])
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.on.contains(&feature)
    }

    /// Whether to use a feature this time.
    pub fn uses(&mut self, feature: Feature, per_cent: u32) -> bool {
        self.has(feature) && self.random.chance(per_cent)
    }

    pub fn new_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn emit(&mut self, statement: Statement) {
        self.emit_at(Place::Here, statement);
    }

    pub fn emit_at(&mut self, place: Place, statement: Statement) {
        self.lines[place as usize].push(statement);
    }

    pub fn within(&mut self, restrictions: Restrictions, write: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.restrictions, restrictions);
        write(self);
        self.restrictions = outer;
    }

    pub fn block(
        &mut self,
        head: Statement,
        restrictions: Restrictions,
        write: impl FnOnce(&mut Self),
    ) {
        let outer = self.take(Place::Here);
        self.within(restrictions, write);
        let body = std::mem::replace(&mut self.lines[Place::Here as usize], outer);
        self.emit(Statement { body: Some(body), ..head });
    }

    pub fn can_block(&self) -> bool {
        self.restrictions.only_queue.is_none()
    }

    pub fn has_passed(&self, point: Point) -> bool {
        self.time.precedes(point, self.now)
    }

    pub fn go_on_after(&mut self, earlier: impl IntoIterator<Item = Point>) -> Point {
        self.now = self.time.after([self.now].into_iter().chain(earlier));
        self.now
    }
}

/// An event keeps its name only if a later line uses it.
fn remove_names(statements: &mut [Statement], unused: &HashSet<String>) {
    for statement in statements {
        statement.name.take_if(|name| unused.contains(name));
        statement.body.iter_mut().for_each(|body| remove_names(body, unused));
    }
}

//! Refuses what the specification forbids.
//!
//! It walks the facts in the order of the text, and keeps what is sure to happen before what. A
//! statement can only wait for an earlier one, or for a user event, so nothing else can deadlock.

mod commands;
pub mod facts;
mod gates;
mod mappings;
mod sharing;
#[cfg(test)]
mod tests;
pub mod time;

use std::collections::{BTreeSet, HashMap, HashSet};

use super::limits;
use super::problem::{Result, Rule, refuse};
use crate::model::units::count;
use commands::{Enqueued, Flush, MemoryUse};
use facts::{Access, Event, Fact, Facts, Line, LineFact};
use gates::{Block, Gate};
use mappings::Mapped;
use sharing::SharedUse;
use time::{Point, Time};

/// Gives for each role the queues that must be finished after its last cycle.
pub fn check(facts: &Facts) -> Result<Vec<BTreeSet<Line>>> {
    let mut time = Time::default();
    let now = time.after([]);
    let mut shared = Lint {
        time,
        now,
        line: 0,
        names: HashMap::new(),
        shared_names: HashSet::new(),
        shared_accesses: Vec::new(),
        events: HashMap::new(),
        commands: Vec::new(),
        flushes: Vec::new(),
        memory_uses: Vec::new(),
        mappings: Vec::new(),
        common_mappings: Vec::new(),
        kernels: HashMap::new(),
        gates: Vec::new(),
        blocks: Vec::new(),
        releases: Vec::new(),
        marks: HashMap::new(),
        callbacks: Vec::new(),
    };
    shared.phase(&facts.shared_set_up)?;
    shared.shared_names = shared.names.keys().copied().collect();
    let (mut busy_queues, mut uses) = (Vec::new(), Vec::new());
    for (role, [set_up, cycle, tear_down]) in facts.roles.iter().enumerate() {
        let mut lint = shared.clone();
        lint.phase(set_up)?;
        busy_queues.push(lint.cycles(cycle)?);
        lint.phase(tear_down)?;
        shared.common_mappings = lint.common_mappings;
        let accesses = lint.shared_accesses.into_iter();
        uses.extend(accesses.map(|(line, access)| SharedUse { role, line, access }));
    }
    sharing::check(&uses, facts.roles.len(), facts.threads as usize)?;
    shared.phase(&facts.shared_tear_down)?;
    Ok(busy_queues)
}

/// A point, with the line that it stands for.
#[derive(Clone, Copy)]
struct At {
    point: Point,
    line: Line,
}

#[derive(Clone)]
struct Lifetime<'a> {
    text: &'a str,
    keeps: Option<Line>,
    made: Point,
    uses: Vec<At>,
    released: Option<At>,
}

/// A callback that cannot run until a user event is set.
#[derive(Clone)]
struct PendingCallback<'a> {
    line: Line,
    start: Point,
    body: &'a [LineFact],
}

#[derive(Clone)]
struct Lint<'a> {
    time: Time,
    /// On the thread whose facts are being read.
    now: Point,
    line: Line,
    names: HashMap<Line, Lifetime<'a>>,
    /// Those of the shared part, and a role's accesses to its memory.
    shared_names: HashSet<Line>,
    shared_accesses: Vec<(Line, Access)>,
    events: HashMap<Event, Enqueued>,
    /// Those that any stress thread may have at any time.
    common_mappings: Vec<Mapped<'a>>,
    /// The latest launch of each, with its number of arguments.
    kernels: HashMap<Line, (At, usize)>,
    /// These, and the lists below, are of the current phase.
    commands: Vec<Enqueued>,
    flushes: Vec<Flush>,
    memory_uses: Vec<MemoryUse>,
    mappings: Vec<Mapped<'a>>,
    gates: Vec<Gate>,
    blocks: Vec<Block>,
    releases: Vec<At>,
    /// How far each thread has got, and where each signal is given and each callback ends.
    marks: HashMap<Line, Point>,
    callbacks: Vec<PendingCallback<'a>>,
}

impl<'a> Lint<'a> {
    /// A set-up or a tear-down, after which nothing may be in flight.
    fn phase(&mut self, facts: &'a [LineFact]) -> Result<()> {
        self.check_lines(facts)?;
        self.check_idle(self.commands.len(), "when its set-up or tear-down ends")?;
        self.end_phase();
        Ok(())
    }

    /// A cycle may leave commands in flight for the next one to wait for. Gives their queues.
    fn cycles(&mut self, cycle: &'a [LineFact]) -> Result<BTreeSet<Line>> {
        self.check_lines(cycle)?;
        self.check_can_stay_in_flight()?;
        if self.busy_queues().is_empty() {
            self.end_phase();
        }
        let of_first_cycle = self.commands.len();
        self.check_lines(cycle)?;
        self.check_can_stay_in_flight()?;
        self.check_idle(of_first_cycle, "when the next cycle ends")?;
        let busy = self.busy_queues();
        busy.iter().for_each(|&queue| self.finish(queue));
        self.end_phase();
        Ok(busy)
    }

    fn check_lines(&mut self, facts: &'a [LineFact]) -> Result<()> {
        self.walk(facts)?;
        self.check_gates()?;
        self.check_order()
    }

    fn end_phase(&mut self) {
        self.commands.clear();
        self.memory_uses.clear();
        self.mappings.retain(Mapped::is_open);
        self.blocks.clear();
        self.releases.clear();
        self.gates.clear();
        self.names.values_mut().for_each(|lifetime| lifetime.uses.clear());
    }

    fn walk(&mut self, facts: &'a [LineFact]) -> Result<()> {
        let mut last_line = None;
        for (line, fact) in facts {
            self.line = *line;
            if last_line.replace(line) != Some(line) {
                self.go_on_after([]);
            }
            if self.time.points() > limits::LINT_POINTS {
                let way_out = "use fewer lines, or fewer repeats inside each other";
                return refuse(*line, "the file is too large to be checked", way_out);
            }
            self.learn(fact)?;
        }
        Ok(())
    }

    fn learn(&mut self, fact: &'a Fact) -> Result<()> {
        match fact {
            &Fact::Named { ref text, keeps } => {
                let lifetime =
                    Lifetime { text, keeps, made: self.now, uses: Vec::new(), released: None };
                self.names.insert(self.line, lifetime);
                self.marks.remove(&self.line);
                self.events.remove(&Event::Submission(self.line));
            }
            Fact::Used(name) => self.use_name(*name)?,
            Fact::Renewed(name) => {
                self.release_name(*name)?;
                self.names
                    .entry(*name)
                    .and_modify(|lifetime| (lifetime.made, lifetime.released) = (self.now, None));
            }
            Fact::Released { name, is_event } => {
                self.release_name(*name)?;
                if !is_event {
                    self.check_no_gate_is_closed()?;
                }
                if let Some(context) = self.names[name].keeps {
                    self.check_context_is_kept(context)?;
                }
            }
            Fact::ReleasedTemporary => self.check_no_gate_is_closed()?,
            Fact::Enqueued(command) => self.enqueue(command)?,
            Fact::Waited(event) => self.wait(*event),
            Fact::Finished(queue) => self.finish(*queue),
            Fact::Flushed(queue) => self.flush(*queue),
            Fact::MayBlock(blocker) => self.may_block(*blocker),
            Fact::UserEvent => self.make_gate()?,
            Fact::Set { event, fails } => {
                self.set_gate(*event, *fails)?;
                self.run_callbacks()?;
            }
            Fact::Polled(event) => self.check_flushed(*event)?,
            Fact::Complete(event, why) => self.check_complete(*event, why)?,
            Fact::Pending(event) => self.expect_pending(*event)?,
            Fact::Mapped(mapping) => self.map(mapping)?,
            Fact::Unmapped(line) => self.unmap(*line),
            Fact::Freed(access) => self.use_memory(access, self.now)?,
            Fact::Launched { kernel, arguments } => self.launch(*kernel, *arguments)?,
            Fact::Thread(thread, body) => {
                let start = self.marks.get(thread).copied().unwrap_or(self.now);
                self.on_other_thread(*thread, start, body)?;
            }
            Fact::Signalled => drop(self.marks.insert(self.line, self.now)),
            Fact::Joined(mark) | Fact::Awaited(mark) => self.go_on_after_mark(*mark)?,
            Fact::Callback { event, when_complete, sets, body } => {
                self.set_callback(*event, *when_complete, *sets, body)?;
            }
            Fact::Repeat(count, body) => self.repeat(*count, body)?,
        }
        Ok(())
    }

    /// A name that is given a new event can hand an order on from pass to pass. Once a pass leaves
    /// every event and thread as far on from the first pass as it found them, so do all later ones.
    fn repeat(&mut self, count: u64, body: &'a [LineFact]) -> Result<()> {
        self.walk(body)?;
        let (first_points, mut before) = (self.time.points(), None);
        for _ in 1..count {
            self.walk(body)?;
            let past = |point| self.time.past_among(point, first_points);
            let events: HashMap<_, _> =
                self.events.iter().map(|(&event, it)| (event, past(it.done))).collect();
            let after = Some((past(self.now), events));
            if after == before {
                break;
            }
            before = after;
        }
        Ok(())
    }

    fn here(&self) -> At {
        At { point: self.now, line: self.line }
    }

    fn go_on_after(&mut self, earlier: impl IntoIterator<Item = Point>) {
        self.now = self.time.after([self.now].into_iter().chain(earlier));
    }

    fn has_passed(&self, point: Point) -> bool {
        self.time.precedes(point, self.now)
    }

    /// Reads `body` as another thread's, and marks where that ends.
    fn on_other_thread(&mut self, mark: Line, start: Point, body: &'a [LineFact]) -> Result<()> {
        let (now, line) = (std::mem::replace(&mut self.now, start), self.line);
        self.walk(body)?;
        self.marks.insert(mark, self.now);
        (self.now, self.line) = (now, line);
        Ok(())
    }

    fn go_on_after_mark(&mut self, mark: Line) -> Result<()> {
        let Some(&point) = self.marks.get(&mark) else {
            let message =
                format!("the callback on line {mark} waits for a user event that is not set");
            return Rule::NoCycle.refuse(self.line, message, "`set` the user event first");
        };
        // A callback on a command comes only if the command is submitted.
        if self.events.contains_key(&Event::Command(mark)) {
            self.check_flushed(Event::Command(mark))?;
        }
        self.go_on_after([point]);
        Ok(())
    }

    fn set_callback(
        &mut self,
        event: Event,
        when_complete: bool,
        sets: bool,
        body: &'a [LineFact],
    ) -> Result<()> {
        if sets {
            self.check_flushed(event)?;
        }
        let awaited = self.events[&event];
        self.events.insert(Event::Command(self.line), awaited);
        // A callback for an earlier state can come at once, or as late as one for completion.
        let start =
            self.time.after([self.now, if when_complete { awaited.done } else { self.now }]);
        if !when_complete && self.closed_gates_before(awaited.done).next().is_some() {
            let message = "this callback may come before or after the user event is set";
            return Rule::Callbacks.refuse(self.line, message, "set the user event first");
        }
        self.callbacks.push(PendingCallback { line: self.line, start, body });
        self.run_callbacks()
    }

    fn run_callbacks(&mut self) -> Result<()> {
        let is_free = |lint: &Self, start| lint.closed_gates_before(start).next().is_none();
        while let Some(at) = self.callbacks.iter().position(|next| is_free(self, next.start)) {
            let PendingCallback { line, start, body } = self.callbacks.remove(at);
            self.on_other_thread(line, start, body)?;
        }
        Ok(())
    }

    fn use_name(&mut self, name: Line) -> Result<()> {
        let here = self.here();
        let Some(lifetime) = self.names.get_mut(&name) else {
            let message = format!("the callback with line {name} has not run yet");
            return Rule::Lifetime.refuse(here.line, message, "`await` the callback first");
        };
        lifetime.uses.push(here);
        let (text, made, released) = (lifetime.text, lifetime.made, lifetime.released);
        if let Some(released) = released {
            let message = format!("`{text}` was released on line {}", released.line);
            return Rule::Lifetime.refuse(here.line, message, "release it later, or `retain` it");
        }
        if !self.has_passed(made) {
            let message =
                format!("`{text}` may not exist yet: another thread makes it on line {name}");
            return Rule::Lifetime.refuse(here.line, message, "`signal` there, and `await` here");
        }
        Ok(())
    }

    fn release_name(&mut self, name: Line) -> Result<()> {
        self.use_name(name)?;
        let lifetime = &self.names[&name];
        if let Some(used) = lifetime.uses.iter().find(|used| !self.has_passed(used.point)) {
            let message =
                format!("another thread may still use `{}` on line {}", lifetime.text, used.line);
            return Rule::Lifetime.refuse(
                self.line,
                message,
                "`join` or `await` that thread first",
            );
        }
        let here = self.here();
        self.names.entry(name).and_modify(|lifetime| lifetime.released = Some(here));
        Ok(())
    }

    fn launch(&mut self, kernel: Line, arguments: usize) -> Result<()> {
        match self.kernels.insert(kernel, (self.here(), arguments)) {
            // An argument that is left out keeps its last value, of which the model knows nothing.
            Some((last, theirs)) if theirs != arguments => {
                let own = count(arguments as u64, "argument");
                let message = format!(
                    "this gives the kernel {own}, and line {} gives it {theirs}",
                    last.line
                );
                Rule::Arguments.refuse(self.line, message, "give all of them in every launch")
            }
            Some((last, _)) if !self.has_passed(last.point) => Rule::OneThreadPerKernel.refuse(
                self.line,
                format!("another thread may be launching this kernel on line {}", last.line),
                "make a kernel for each thread",
            ),
            _ => Ok(()),
        }
    }
}

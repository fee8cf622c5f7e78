//! The rules of user events.

use super::commands::Enqueued;
use super::facts::{Blocker, Event, Line, Order};
use super::time::Point;
use super::{At, Lint};
use crate::program::problem::{Result, Rule};

/// A user event.
#[derive(Clone)]
pub struct Gate {
    made: At,
    /// Commands follow this point before it is known what leads to it.
    pub opens: Point,
    set: Option<At>,
    pub fails: bool,
    /// The lines that expect it to be unset still.
    relied_on: Vec<At>,
}

/// Where a call that can block returns.
#[derive(Clone, Copy)]
pub struct Block {
    at: At,
    /// The only one whose commands it may wait for.
    queue: Option<Line>,
}

impl Lint<'_> {
    pub(super) fn may_block(&mut self, blocker: Blocker) {
        let queue = match blocker {
            Blocker::AnyQueue => None,
            Blocker::Queue(queue) => Some(queue),
            Blocker::QueueOf(event) => self.events[&event].queue,
        };
        self.go_on_after([]);
        self.blocks.push(Block { at: self.here(), queue });
    }

    /// Whether a user event may hold up the queue between two points. On an out-of-order queue a
    /// free command need not overtake a held one, and a shared queue has other threads' commands.
    fn may_be_held(&self, queue: Line, from: Point, until: Point) -> bool {
        let is_held = |command: &Enqueued| {
            command.queue == Some(queue)
                && command.waits_elsewhere
                && !self.time.precedes(command.done, from)
                && !self.time.precedes(until, command.at.point)
        };
        self.shared_names.contains(&queue) || self.commands.iter().any(is_held)
    }

    fn check_set_is_reached(&self, made: At, set: At) -> Result<()> {
        let may_never_return = |Block { at, queue }: &&Block| {
            self.time.precedes(at.point, set.point)
                && !self.time.precedes(at.point, made.point)
                && queue.is_none_or(|queue| self.may_be_held(queue, made.point, set.point))
        };
        self.blocks.iter().find(may_never_return).map_or(Ok(()), |block| {
            Rule::SetBeforeBlocking.refuse(
                block.at.line,
                format!(
                    "this can block, and the user event is set only later, on line {}",
                    set.line
                ),
                "`set` it first, or from another thread",
            )
        })
    }

    pub(super) fn closed_gates_before(&self, point: Point) -> impl Iterator<Item = usize> {
        let holds = move |gate: &Gate| gate.set.is_none() && self.time.precedes(gate.opens, point);
        (0..self.gates.len()).filter(move |&at| holds(&self.gates[at]))
    }

    pub(super) fn make_gate(&mut self) -> Result<()> {
        if let Some(release) = self.releases.iter().find(|release| !self.has_passed(release.point))
        {
            let message =
                format!("another thread may be releasing an object on line {}", release.line);
            return Rule::NoRelease.refuse(
                self.line,
                message,
                "`join` or `await` that thread first",
            );
        }
        let (made, opens) = (self.here(), self.time.after([self.now]));
        self.gates.push(Gate { made, opens, set: None, fails: false, relied_on: Vec::new() });
        let event = Enqueued {
            at: made,
            done: opens,
            queue: None,
            order: Order::Plain,
            waits_elsewhere: false,
        };
        self.events.insert(Event::Name(self.line), event);
        Ok(())
    }

    pub(super) fn set_gate(&mut self, event: Line, fails: bool) -> Result<()> {
        let Some(at) = self.gates.iter().rposition(|gate| gate.made.line == event) else {
            return Rule::NoCycle.refuse(
                self.line,
                "the user event is already set",
                "make a new one",
            );
        };
        let Gate { made, opens, set, relied_on, .. } = &self.gates[at];
        if let Some(At { line, .. }) = set {
            let message = format!("the user event is already set, on line {line}");
            return Rule::NoCycle.refuse(self.line, message, "make a new one");
        }
        self.check_set_is_reached(*made, self.here())?;
        if self.has_passed(*opens) {
            let message = "this line is reached only once the user event is set";
            return Rule::NoCycle.refuse(self.line, message, "set it earlier");
        }
        if let Some(early) = relied_on.iter().find(|relied| !self.has_passed(relied.point)) {
            let message =
                format!("another thread may have set the user event, on line {}", self.line);
            return Rule::Complete.refuse(early.line, message, "`signal` here, and `await` there");
        }
        self.time.fulfil(*opens, self.now);
        (self.gates[at].set, self.gates[at].fails) = (Some(self.here()), fails);
        Ok(())
    }

    pub(super) fn check_no_gate_is_closed(&mut self) -> Result<()> {
        let is_open = |gate: &Gate| gate.set.is_some_and(|set| self.has_passed(set.point));
        if let Some(gate) = self.gates.iter().find(|gate| !is_open(gate)) {
            let message = format!("the user event of line {} may be unset here", gate.made.line);
            return Rule::NoRelease.refuse(self.line, message, "`set` it before this release");
        }
        self.releases.push(self.here());
        Ok(())
    }

    pub(super) fn expect_pending(&mut self, event: Event) -> Result<()> {
        let here = self.here();
        let Some(at) = self.closed_gates_before(self.events[&event].done).next() else {
            let way_out = "enqueue it `after` a user event, and set that later";
            return Rule::Complete.refuse(
                self.line,
                "no user event keeps this event pending",
                way_out,
            );
        };
        self.gates[at].relied_on.push(here);
        Ok(())
    }

    /// A thread that comes later in the text may have enqueued a command before a `set`.
    pub(super) fn check_gates(&self) -> Result<()> {
        self.gates.iter().try_for_each(|gate| match gate.set {
            Some(set) => self.check_set_is_reached(gate.made, set),
            None => Rule::NoCycle.refuse(
                gate.made.line,
                "this user event is never set",
                "`set` it in the same block",
            ),
        })
    }
}

//! The rules of user events.

use super::commands::Enqueued;
use super::facts::{Event, Line, Order};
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

impl Lint<'_> {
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
        let event = Enqueued { at: made, done: opens, queue: None, order: Order::Plain };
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
        let in_between = |block: &&At| {
            self.has_passed(block.point) && !self.time.precedes(block.point, made.point)
        };
        if let Some(block) = self.blocks.iter().find(in_between) {
            let message = format!(
                "this can block, and the user event is set only later, on line {}",
                self.line
            );
            return Rule::SetBeforeBlocking.refuse(
                block.line,
                message,
                "`set` it first, or from another thread",
            );
        }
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
            return Rule::Complete.refuse(self.line, "nothing holds this event back", way_out);
        };
        self.gates[at].relied_on.push(here);
        Ok(())
    }

    pub(super) fn check_gates_are_set(&self) -> Result<()> {
        self.gates.iter().find(|gate| gate.set.is_none()).map_or(Ok(()), |gate| {
            Rule::NoCycle.refuse(
                gate.made.line,
                "this user event is never set",
                "`set` it in the same block",
            )
        })
    }
}

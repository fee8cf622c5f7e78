//! The rules of commands: their order, their flushes and their completion.

use std::collections::BTreeSet;

use super::facts::{Access, Command, Event, Line, Order};
use super::time::Point;
use super::{At, Lint};
use crate::program::problem::{Problem, Result, Rule};

/// A command, or a user event.
#[derive(Clone, Copy)]
pub struct Enqueued {
    pub at: At,
    /// Where it runs. Whatever follows this point follows its completion.
    pub done: Point,
    /// `None` for a user event.
    pub queue: Option<Line>,
    pub order: Order,
    /// Its wait list has a user event, or an event of another queue.
    pub waits_elsewhere: bool,
}

#[derive(Clone, Copy)]
pub struct Flush {
    queue: Line,
    point: Point,
}

#[derive(Clone)]
pub struct MemoryUse {
    access: Access,
    /// Where the host, and so the model, learns of it.
    at: At,
    done: Point,
}

fn caused_by(command: Line, refusal: Result<()>) -> Result<()> {
    refusal.map_err(|problem| Problem { cause: Some(command), ..*problem }.into())
}

impl Lint<'_> {
    /// The queue's commands that were surely enqueued before now, the latest first.
    fn earlier_in(&self, queue: Line) -> impl Iterator<Item = &Enqueued> {
        let own = self.commands.iter().rev().filter(move |command| command.queue == Some(queue));
        own.filter(|command| self.has_passed(command.at.point))
    }

    pub(super) fn enqueue(&mut self, command: &Command) -> Result<()> {
        let Command { queue, in_order, order, after, accesses, command_buffer, name } = command;
        let submission = command_buffer.map(Event::Submission);
        if let Some(earlier) = submission.filter(|earlier| self.events.contains_key(earlier)) {
            self.check_complete(earlier, "when its command buffer is enqueued again")?;
        }
        let mut waits_elsewhere = false;
        for &event in after {
            if self.events[&event].queue != Some(*queue) {
                waits_elsewhere = true;
                self.check_flushed(event)?;
            }
        }
        let follows_all = *in_order || *order != Order::Plain && after.is_empty();
        let held_by = self
            .earlier_in(*queue)
            .filter(|earlier| follows_all || earlier.order == Order::Barrier);
        let held_by = held_by.chain(after.iter().map(|event| &self.events[event]));
        let held_by: Vec<_> = held_by.map(|earlier| earlier.done).collect();
        self.go_on_after([]);
        let done = self.time.after([self.now].into_iter().chain(held_by));
        let enqueued =
            Enqueued { at: self.here(), done, queue: Some(*queue), order: *order, waits_elsewhere };
        self.commands.push(enqueued);
        self.events.insert(Event::Command(self.line), enqueued);
        self.events.insert(Event::Name(*name), enqueued);
        self.events.extend(submission.map(|event| (event, enqueued)));
        accesses.iter().try_for_each(|access| self.use_memory(access, done))
    }

    pub(super) fn use_memory(&mut self, access: &Access, done: Point) -> Result<()> {
        self.check_not_mapped(access)?;
        if self.shared_names.contains(&access.root) {
            self.shared_accesses.push((self.line, access.clone()));
        }
        self.memory_uses.push(MemoryUse { access: access.clone(), at: self.here(), done });
        Ok(())
    }

    /// Left until the end of a phase, when it is known what sets each user event.
    pub(super) fn check_order(&self) -> Result<()> {
        for (number, later) in self.memory_uses.iter().enumerate() {
            for earlier in self.memory_uses[..number].iter().rev() {
                if !earlier.access.conflicts(&later.access) {
                    continue;
                }
                let (line, other) = (later.at.line, earlier.at.line);
                if !self.time.precedes(earlier.at.point, later.at.point) {
                    let message = format!(
                        "another thread may be at line {other}, which uses the same memory"
                    );
                    return Rule::OrderedAccess.refuse(
                        line,
                        message,
                        "`join` or `await` that thread first",
                    );
                }
                if !self.time.precedes(earlier.done, later.done) {
                    let message =
                        format!("the command on line {other} may still be using the same memory");
                    let way_out =
                        "name its event and add `after NAME` here, or `wait` for it first";
                    return caused_by(other, Rule::OrderedAccess.refuse(line, message, way_out));
                }
            }
        }
        Ok(())
    }

    pub(super) fn flush(&mut self, queue: Line) {
        self.flushes.push(Flush { queue, point: self.now });
    }

    pub(super) fn wait(&mut self, event: Event) {
        self.go_on_after([self.events[&event].done]);
    }

    pub(super) fn finish(&mut self, queue: Line) {
        let done: Vec<_> = self.earlier_in(queue).map(|command| command.done).collect();
        self.go_on_after(done);
    }

    pub(super) fn check_flushed(&self, event: Event) -> Result<()> {
        let Enqueued { at, done, queue: Some(queue), .. } = self.events[&event] else {
            return Ok(());
        };
        let covers = |flush: &Flush| {
            flush.queue == queue
                && self.time.precedes(at.point, flush.point)
                && self.has_passed(flush.point)
        };
        if self.has_passed(done) || self.flushes.iter().rev().any(covers) {
            return Ok(());
        }
        let message = format!("the command on line {} may never have left its queue", at.line);
        caused_by(at.line, Rule::Flushed.refuse(self.line, message, "`flush` that queue first"))
    }

    /// Whether a failed user event has ended the command, at a time that nothing tells.
    fn is_abandoned(&self, done: Point) -> bool {
        self.gates.iter().any(|gate| gate.fails && self.time.precedes(gate.opens, done))
    }

    pub(super) fn check_complete(&self, event: Event, why: &str) -> Result<()> {
        let Enqueued { at, done, .. } = self.events[&event];
        if self.has_passed(done) || self.is_abandoned(done) {
            return Ok(());
        }
        let message = format!("the command on line {} may not be complete {why}", at.line);
        let way_out = "`wait` for its event, or `finish` its queue";
        caused_by(at.line, Rule::Complete.refuse(self.line, message, way_out))
    }

    /// Once nothing keeps a context, the driver may end its commands abnormally.
    pub(super) fn check_context_is_kept(&self, context: Line) -> Result<()> {
        let keepers = self.names.values().filter(|lifetime| lifetime.keeps == Some(context));
        let Some(releases) = keepers.map(|lifetime| lifetime.released).collect::<Option<Vec<_>>>()
        else {
            return Ok(());
        };
        let is_at_risk = |command: &&Enqueued| {
            command.queue.is_some_and(|queue| self.names[&queue].keeps == Some(context))
                && !releases.iter().any(|release| self.time.precedes(command.done, release.point))
                && !self.is_abandoned(command.done)
        };
        self.commands.iter().find(is_at_risk).map_or(Ok(()), |Enqueued { at, .. }| {
            let message = format!(
                "the command on line {} may not be complete when its context is deleted",
                at.line
            );
            let way_out = "wait for it before the context and all its objects are released";
            caused_by(at.line, Rule::Complete.refuse(self.line, message, way_out))
        })
    }

    fn is_in_flight(&self, command: &Enqueued) -> bool {
        !self.has_passed(command.done) && !self.is_abandoned(command.done)
    }

    pub(super) fn busy_queues(&self) -> BTreeSet<Line> {
        self.commands.iter().filter(|it| self.is_in_flight(it)).filter_map(|it| it.queue).collect()
    }

    /// Of the first `count` commands.
    pub(super) fn check_idle(&self, count: usize, when: &str) -> Result<()> {
        let command = self.commands[..count].iter().find(|command| self.is_in_flight(command));
        command.map_or(Ok(()), |command| still_in_flight(command, when))
    }

    /// After the last cycle its queue is finished, which must then exist and hold no failed command.
    pub(super) fn check_can_stay_in_flight(&self) -> Result<()> {
        let has_failed_gate = self.gates.iter().any(|gate| gate.fails);
        let is_stranded = |command: &&Enqueued| {
            let lasts = command.queue.is_some_and(|queue| self.names[&queue].released.is_none());
            self.is_in_flight(command) && (has_failed_gate || !lasts)
        };
        let command = self.commands.iter().find(is_stranded);
        command.map_or(Ok(()), |command| still_in_flight(command, "when its cycle ends"))
    }
}

fn still_in_flight(command: &Enqueued, when: &str) -> Result<()> {
    let refusal = Rule::Complete.refuse(
        command.at.line,
        format!("this command may still be in flight {when}"),
        "add `await` to it, or `finish` its queue on a later line",
    );
    caused_by(command.at.line, refusal)
}

//! Keeping conflicting commands apart, in as many ways as OpenCL has.

use super::writer::{Restrictions, Writer};
use crate::model::Feature::*;
use crate::program::Point;
use crate::program::grammar::{Keyword, Mode, Verb};
use crate::program::syntax::{Statement, Word};

#[derive(Clone, Copy)]
pub struct Access {
    pub root: usize,
    pub writes: bool,
}

impl Access {
    pub fn conflicts(self, others: &[Self]) -> bool {
        others.iter().any(|other| self.root == other.root && (self.writes || other.writes))
    }
}

/// A command, or a user event.
pub struct Command {
    pub name: String,
    pub is_named: bool,
    /// Its event is released, or out of scope.
    pub is_gone: bool,
    pub is_mapping: bool,
    pub is_barrier: bool,
    /// `None` for a user event.
    pub queue: Option<usize>,
    pub enqueued: Point,
    pub flushed: Option<Point>,
    pub done: Point,
    pub accesses: Vec<Access>,
}

#[derive(Clone, Copy)]
pub struct Mapping {
    pub command: usize,
    pub root: usize,
    pub writes: bool,
}

/// A thread or a callback that may still be running.
pub struct Concurrent {
    /// The lines that wait for it.
    pub joining_lines: Vec<Statement>,
    pub end: Point,
}

/// A command that is yet to be enqueued.
pub struct Draft {
    pub verb: Verb,
    /// Between the queue and the wait list.
    pub words: Vec<Word>,
    pub accesses: Vec<Access>,
    pub after: Vec<usize>,
    /// A command of the same queue on another region of the same object, which it need not follow.
    pub beside: Option<usize>,
}

impl Draft {
    pub fn new(verb: Verb, words: Vec<Word>, accesses: Vec<Access>) -> Self {
        Self { verb, words, accesses, after: Vec::new(), beside: None }
    }

    /// A marker or a barrier.
    pub fn ordering(verb: Verb, after: Vec<usize>) -> Self {
        Self { after, ..Self::new(verb, Vec::new(), Vec::new()) }
    }
}

impl Writer {
    /// The name of a command's event, which its line will now give.
    pub fn event(&mut self, command: usize) -> Word {
        self.commands[command].is_named = true;
        Word::from(&self.commands[command].name)
    }

    pub fn events(&mut self, commands: &[usize]) -> Vec<Word> {
        commands.iter().map(|&at| self.event(at)).collect()
    }

    pub fn commands_where(&self, wanted: impl Fn(&Command) -> bool) -> Vec<usize> {
        (0..self.commands.len()).filter(|&at| wanted(&self.commands[at])).collect()
    }

    pub fn is_available(&self, command: &Command) -> bool {
        !command.is_gone && self.has_passed(command.enqueued)
    }

    pub fn some_event(&mut self) -> Option<usize> {
        let events = self.commands_where(|it| self.is_available(it) && it.queue.is_some());
        self.random.recent(&events)
    }

    /// The first available event whose completion shows that of `command`.
    fn cover(&self, command: usize) -> Option<usize> {
        let done = self.commands[command].done;
        let covers = |it: &Command| self.is_available(it) && self.time.precedes(done, it.done);
        self.commands_where(covers).first().copied()
    }

    pub fn some_queue(&mut self) -> usize {
        let open: Vec<_> = (0..self.queues.len()).filter(|&at| !self.queues[at].is_gone).collect();
        self.restrictions.only_queue.unwrap_or_else(|| *self.random.pick(&open))
    }

    /// Waits for every thread and callback.
    pub fn join_all(&mut self) {
        for Concurrent { joining_lines, end } in std::mem::take(&mut self.concurrent) {
            joining_lines.into_iter().for_each(|line| self.emit(line));
            self.go_on_after([end]);
        }
    }

    pub fn flush(&mut self, queue: usize) {
        self.emit(Statement::new(Verb::Flush).with(&self.queues[queue].name));
        let now = self.go_on_after([]);
        for at in self.commands_where(|it| it.queue == Some(queue) && self.has_passed(it.enqueued))
        {
            self.commands[at].flushed = Some(now);
        }
    }

    fn is_flushed(&self, command: &Command) -> bool {
        self.has_passed(command.done) || command.flushed.is_some_and(|at| self.has_passed(at))
    }

    pub fn ensure_flushed(&mut self, command: usize) {
        let command = &self.commands[command];
        if let Some(queue) = command.queue.filter(|_| !self.is_flushed(command)) {
            self.flush(queue);
        }
    }

    pub fn finish(&mut self, queue: usize) {
        self.emit(Statement::new(Verb::Finish).with(&self.queues[queue].name));
        let own = self.commands_where(|it| it.queue == Some(queue) && self.has_passed(it.enqueued));
        self.go_on_after(own.iter().rev().map(|&at| self.commands[at].done).collect::<Vec<_>>());
    }

    pub fn wait(&mut self, events: &[usize]) {
        let names = self.events(events);
        self.emit(Statement::new(Verb::Wait).with_all(names));
        self.go_on_after(events.iter().map(|&at| self.commands[at].done).collect::<Vec<_>>());
    }

    /// Holds the thread until the command is complete.
    pub fn complete(&mut self, command: usize) {
        if !self.has_passed(self.commands[command].enqueued) {
            self.join_all();
        }
        let Command { done, queue, .. } = self.commands[command];
        if self.has_passed(done) {
            return;
        }
        let cover = self.cover(command);
        match (cover, queue.filter(|_| cover.is_none() || self.uses(Finish, 50))) {
            (_, Some(queue)) => self.finish(queue),
            (Some(event), _) if self.can_call_back(event) && self.uses(Callbacks, 40) => {
                self.call_back(event, |_| {});
                self.join_all();
            }
            (Some(event), _) => {
                if self.uses(Poll, 30) {
                    self.ensure_flushed(event);
                    let name = self.event(event);
                    self.emit(Statement::new(Verb::Poll).with(name));
                }
                let other = self.some_event().filter(|&at| at != event && self.random.chance(20));
                self.wait(&Vec::from_iter(other.into_iter().chain([event])));
            }
            (None, None) => {}
        }
        self.perhaps_expect_complete(command);
    }

    fn perhaps_expect_complete(&mut self, command: usize) {
        let Command { is_gone, done, .. } = self.commands[command];
        if !is_gone && self.has_passed(done) && self.random.chance(30) {
            let name = self.event(command);
            self.emit(Statement::new(Verb::Expect).with(Mode::Complete).with(name));
        }
    }

    pub fn complete_where(&mut self, wanted: impl Fn(&Command) -> bool) {
        self.commands_where(wanted).into_iter().rev().for_each(|at| self.complete(at));
    }

    /// Leaves nothing mapped, running or in flight.
    pub fn settle(&mut self) {
        self.unmap_where(|_| true);
        self.join_all();
        self.complete_where(|_| true);
    }

    /// Gives restrictions under which commands can go to one queue with no call that can block.
    pub fn prepare_not_to_block(&mut self) -> Restrictions {
        self.unmap_where(|_| true);
        self.join_all();
        for at in (0..self.commands.len()).rev() {
            match self.cover(at) {
                Some(_) => self.ensure_flushed(at),
                None => self.complete(at),
            }
        }
        Restrictions {
            only_queue: Some(self.some_queue()),
            nested: true,
            keeps_objects: true,
            ..self.restrictions
        }
    }

    /// What a command on this queue would follow.
    fn held_by(&self, queue: usize, follows_all: bool, after: &[usize]) -> Vec<Point> {
        let follows_all = follows_all || self.queues[queue].in_order;
        let earlier = self.commands_where(|it| {
            it.queue == Some(queue)
                && self.has_passed(it.enqueued)
                && (follows_all || it.is_barrier)
        });
        let commands = earlier.iter().rev().chain(after).map(|&at| self.commands[at].done);
        commands.chain([self.now]).collect()
    }

    /// Sees to it that the next command on `queue` follows `earlier`. May add to its wait list.
    fn follow(&mut self, queue: usize, earlier: usize, after: &mut Vec<usize>) {
        if !self.has_passed(self.commands[earlier].enqueued) {
            self.join_all();
        }
        let Command { done, queue: its_queue, .. } = self.commands[earlier];
        if self.held_by(queue, false, after).iter().any(|&held| self.time.precedes(done, held)) {
            return;
        }
        if its_queue == Some(queue) && self.uses(Barriers, 30) {
            self.enqueue(queue, Draft::ordering(Verb::Barrier, Vec::new()));
            return;
        }
        let by_list = self.uses(WaitLists, 80) || !self.can_block();
        let Some(mut event) = self.cover(earlier).filter(|_| by_list) else {
            return self.complete(earlier);
        };
        if let Some(its_queue) = its_queue.filter(|&it| self.can_block() || it == queue)
            && self.uses(Markers, 40)
        {
            let after = Vec::from_iter(self.random.chance(50).then_some(event));
            event = self.enqueue(its_queue, Draft::ordering(Verb::Marker, after));
        }
        if self.can_call_back(event) && self.has(UserEvents) && self.uses(Callbacks, 20) {
            // The wait list may already hold this event, which the callback would give up.
            if !after.contains(&event) {
                event = self.relay(event);
            }
        }
        if self.uses(Barriers, 40) {
            self.enqueue(queue, Draft::ordering(Verb::Barrier, vec![event]));
        } else {
            after.push(event);
        }
    }

    /// Orders the command after all that it conflicts with, and writes it.
    pub fn enqueue(&mut self, queue: usize, draft: Draft) -> usize {
        let Draft { verb, mut words, accesses, mut after, beside } = draft;
        self.unmap_where(|it| Access { root: it.root, writes: it.writes }.conflicts(&accesses));
        // A way of ordering can give up an event that an earlier one had put on the list.
        loop {
            after.retain(|&at| !self.commands[at].is_gone);
            let conflicts = |it: &Command| it.accesses.iter().any(|own| own.conflicts(&accesses));
            let earlier = self.commands_where(conflicts).into_iter().rev();
            for earlier in earlier.filter(|&at| Some(at) != beside) {
                self.follow(queue, earlier, &mut after);
            }
            if after.iter().all(|&at| !self.commands[at].is_gone) {
                break;
            }
        }
        let is_ordering = accesses.is_empty();
        // A marker or a barrier with no list follows everything, which its caller may rely on.
        if !(is_ordering && after.is_empty()) {
            self.pad(queue, &mut after);
        }
        for &event in &after {
            if self.commands[event].queue != Some(queue) {
                self.ensure_flushed(event);
            }
        }
        if !after.is_empty() {
            words.push(Keyword::After.into());
            words.extend(self.events(&after));
        }
        let enqueued = self.go_on_after([]);
        let done = self.time.after(self.held_by(queue, is_ordering && after.is_empty(), &after));
        if self.can_block() && !is_ordering {
            // Only OpenCL 3 promises that a blocking write is complete when it returns.
            let is_promised = verb == Verb::Write && self.uses(BlockingWrites, 50);
            if is_promised || verb.takes(Keyword::Blocking) && self.uses(Blocking, 25) {
                words.push(Keyword::Blocking.into());
                self.go_on_after((is_promised || verb != Verb::Write).then_some(done));
            } else if self.random.chance(if self.has(Profiling) { 25 } else { 6 }) {
                words.push(Keyword::Await.into());
                self.go_on_after([done]);
            }
        }
        let is_mapping = verb == Verb::Map;
        let name = self.new_name(if is_mapping { "m" } else { "e" });
        self.emit(Statement::new(verb).named(&name).with(&self.queues[queue].name).with_all(words));
        self.commands.push(Command {
            name,
            is_named: is_mapping,
            is_gone: false,
            is_mapping,
            is_barrier: verb == Verb::Barrier,
            queue: Some(queue),
            enqueued,
            flushed: None,
            done,
            accesses,
        });
        let command = self.commands.len() - 1;
        self.perhaps_expect_complete(command);
        command
    }

    /// Adds events that are not needed, anywhere in the list.
    fn pad(&mut self, queue: usize, after: &mut Vec<usize>) {
        let more = if self.uses(LongWaitLists, 40) { self.random.within(1..=4) } else { 0 };
        for _ in 0..more {
            if let Some(event) = self.usable_event(queue).filter(|at| !after.contains(at)) {
                after.insert(self.random.within(0..=after.len() as u64) as usize, event);
            }
        }
    }

    /// One that a command on `queue` can wait for as things stand.
    pub fn usable_event(&mut self, queue: usize) -> Option<usize> {
        let is_usable = |it: &Command| {
            self.is_available(it) && (it.queue == Some(queue) || self.is_flushed(it))
        };
        let events = self.commands_where(is_usable);
        self.random.recent(&events)
    }
}

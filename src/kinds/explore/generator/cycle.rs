//! The steps of a cycle, and those that span several lines: gates, callbacks, threads and repeats.

use super::memory::Class;
use super::order::{Command, Concurrent, Draft};
use super::writer::{Place, Restrictions, Writer};
use crate::model::Feature::{self, *};
use crate::program::Point;
use crate::program::grammar::{Keyword, Mode, Verb};
use crate::program::syntax::{Statement, Unit, Word};

/// Time for a command that should be held back to run.
const PAUSE_US: u64 = 300;

/// Writes one or more lines of a cycle.
type Production = fn(&mut Writer);

impl Writer {
    pub fn cycle(&mut self) {
        self.perhaps_keep_mapped();
        let steps = self.random.within(if self.aims_at_races { 2..=10 } else { 6..=24 });
        self.steps(steps);
        self.unmap_where(|_| true);
        self.join_all();
        for view in 0..self.views.len() {
            let (own, root) = (&self.views[view], self.views[view].root);
            let changes = |it: &Command| it.accesses.iter().any(|it| it.root == root && it.writes);
            let stands_for_root = root == view || self.views[root].is_gone;
            if !own.is_gone && stands_for_root && self.commands.iter().any(changes) {
                let queue = self.some_queue();
                self.on_whole(Verb::Read, view, queue);
            }
        }
        let needs_context =
            self.has(FailedEvents) || self.has(Exhaustion) || self.has(Svm) || self.has(Usm);
        if let (Some(context), Place::LoopTop, false) =
            (self.context.0.clone(), self.context.1, needs_context)
        {
            self.join_all();
            self.emit(Statement::new(Verb::Release).with(&context));
        }
        self.settle();
        let queue = self.some_queue();
        if self.commands.is_empty() {
            self.on_whole(Verb::Read, self.views.len() - 1, queue);
            self.settle();
        }
        if self.has(Exhaustion) {
            let [room, size] = [64, 8].map(|mebibytes| Word::quantity(mebibytes, Unit::MiB));
            let line = Statement::new(Verb::Exhaust).with(&self.queues[queue].name);
            self.emit(line.with(room).with(Keyword::Size).with(size));
        }
        if self.has(FailedEvents) {
            self.failing_gate();
        } else {
            self.perhaps_leave_in_flight();
        }
    }

    fn steps(&mut self, count: u64) {
        (0..count).for_each(|_| self.step());
    }

    fn some_steps(&mut self) {
        let count = self.random.within(1..=4);
        self.steps(count);
    }

    fn step(&mut self) {
        let Restrictions { nested, keeps_objects, .. } = self.restrictions;
        let blocks = self.can_block();
        let kinds: [(Feature, bool, Production); 26] = [
            (Markers, true, |this| this.ordering(Verb::Marker)),
            (Barriers, true, |this| this.ordering(Verb::Barrier)),
            (Flush, blocks, |this| {
                let queue = this.some_queue();
                this.flush(queue);
            }),
            (WaitLists, blocks, |this| {
                this.some_event().into_iter().for_each(|at| this.complete(at))
            }),
            (UserEvents, !nested, Self::gate),
            (UserEvents, !nested, Self::gate),
            (Callbacks, !nested, Self::callback),
            (ShortLivedThreads, !nested, Self::short_lived_thread),
            (CallbackReleases, !nested, Self::release_in_callback),
            (Offsets, self.has(OutOfOrder), Self::write_halves),
            (Slices, !keeps_objects && self.has(ShortLivedObjects), Self::short_lived_memory),
            (
                SubBuffers,
                !keeps_objects && self.has(ShortLivedObjects),
                Self::sub_buffer_of_busy_parent,
            ),
            (CommandBuffers, !keeps_objects, Self::command_buffer),
            (EnqueuedFrees, !keeps_objects, Self::short_lived_memory),
            (MemoryQueries, true, Self::query),
            (ProgramQueries, true, Self::query),
            (EventQueries, true, Self::query),
            (QueueQueries, true, Self::query),
            (ContextQueries, true, Self::query),
            (Repeat, !nested, Self::repeat),
            (ShortLivedObjects, !keeps_objects, Self::short_lived_memory),
            (ReleaseMemory, !keeps_objects, |this| this.release_some_memory(None)),
            (ReleaseEvents, !keeps_objects, Self::release_events),
            (ReleaseQueues, !keeps_objects, Self::short_lived_queue),
            (ReleaseKernels, !keeps_objects, Self::short_lived_kernel),
            (Retain, !keeps_objects, Self::retain),
        ];
        let possible =
            kinds.iter().filter(|(feature, is_allowed, _)| *is_allowed && self.has(*feature));
        let mut steps: Vec<Production> = possible.map(|kind| kind.2).collect();
        let commands = if blocks { steps.len().max(3) } else { 2 };
        steps.extend(std::iter::repeat_n(Self::command as Production, commands));
        self.random.pick(&steps)(self);
    }

    fn ordering(&mut self, verb: Verb) {
        let queue = self.some_queue();
        let after = self.uses(WaitLists, 60).then(|| self.usable_event(queue)).flatten();
        self.enqueue(queue, Draft::ordering(verb, Vec::from_iter(after)));
    }

    fn release_events(&mut self) {
        self.join_all();
        let Some(event) = self.some_event().filter(|&at| !self.commands[at].is_mapping) else {
            return;
        };
        let is_other = |&at: &usize| at != event && !self.commands[at].is_mapping;
        let other = self.commands_where(|it| self.is_available(it)).into_iter().rfind(is_other);
        let other = other.filter(|_| !self.restrictions.nested && self.uses(Together, 60));
        self.release(&Vec::from_iter(other.into_iter().chain([event])));
    }

    fn release(&mut self, events: &[usize]) {
        let names = self.events(events);
        let together = (events.len() > 1).then_some(Keyword::Together);
        self.emit(Statement::new(Verb::Release).with_all(names).with_all(together));
        events.iter().for_each(|&at| self.commands[at].is_gone = true);
    }

    fn short_lived_queue(&mut self) {
        let queue = self.make_queue(Place::Here);
        for _ in 0..self.random.within(1..=3) {
            if let Some(view) = self.some_view(Self::is_writable) {
                let verb = *self.random.pick(&[Verb::Write, Verb::Read]);
                self.on_whole(verb, view, queue);
            }
        }
        self.join_all();
        let last = self.enqueue(queue, Draft::ordering(Verb::Marker, Vec::new()));
        self.emit(Statement::new(Verb::Release).with(&self.queues[queue].name));
        self.queues[queue].is_gone = true;
        self.wait(&[last]);
    }

    fn user_event(&mut self, done: Point) -> usize {
        let (name, _) = self.make("g", Place::Here, Statement::new(Verb::UserEvent));
        let enqueued = self.go_on_after([]);
        let done = self.time.after([enqueued, done]);
        self.commands.push(Command {
            name,
            is_named: true,
            is_gone: false,
            is_mapping: false,
            is_barrier: false,
            queue: None,
            enqueued,
            flushed: Some(enqueued),
            done,
            accesses: Vec::new(),
        });
        self.commands.len() - 1
    }

    /// A user event that a callback sets once `event` is complete.
    pub fn relay(&mut self, event: usize) -> usize {
        self.join_all();
        self.ensure_flushed(event);
        let gate = self.user_event(self.commands[event].done);
        self.call_back(event, |this| {
            this.emit(Statement::new(Verb::Set).with(&this.commands[gate].name))
        });
        gate
    }

    /// Enqueues a command that waits for the gate and for nothing that is not enqueued.
    fn behind(&mut self, gate: usize) {
        let (queue, after) = (self.some_queue(), vec![gate]);
        let draft = match () {
            () if self.uses(Barriers, 60) => Draft::ordering(Verb::Barrier, Vec::new()),
            () if self.uses(Markers, 40) => Draft::ordering(Verb::Marker, Vec::new()),
            () => self.some_transfer(),
        };
        self.enqueue(queue, Draft { after, ..draft });
    }

    /// Holds commands behind a user event, checks that none has run, and lets them go.
    fn gate(&mut self) {
        let restrictions = self.prepare_not_to_block();
        let trigger = self.some_event().filter(|&at| self.can_call_back(at));
        let gate = self.user_event(self.now);
        let second = self.uses(Together, 60).then(|| self.user_event(self.now));
        self.within(restrictions, |this| {
            second.into_iter().chain([gate]).for_each(|gate| this.behind(gate));
            this.some_steps();
            this.command();
        });
        let (queue, opens) =
            (restrictions.only_queue.unwrap_or_default(), self.commands[gate].done);
        let held =
            self.commands_where(|it| it.queue.is_some() && self.time.precedes(opens, it.done));
        if self.uses(Flush, 30) {
            self.flush(queue);
        }
        self.perhaps_block_elsewhere();
        let has_waiter = self.uses(ShortLivedThreads, 50);
        if has_waiter {
            self.on_thread(|this| {
                if this.uses(Finish, 60) { this.finish(queue) } else { this.flush(queue) }
            });
        }
        if self.random.chance(60) {
            self.emit(
                Statement::new(Verb::Sleep).with(Word::quantity(PAUSE_US, Unit::Microseconds)),
            );
        }
        let names = self.events(&held);
        self.emit(Statement::new(Verb::Expect).with(Mode::Pending).with_all(names));
        let gates = self.events(&Vec::from_iter(second.into_iter().chain([gate])));
        let line = Statement::new(Verb::Set).with_all(gates);
        let set = |this: &mut Self| this.emit(line.clone());
        match trigger {
            _ if second.is_some() => self.emit(line.with(Keyword::Together)),
            Some(event) if !has_waiter && self.uses(Callbacks, 40) => self.call_back(event, set),
            _ if !has_waiter && self.uses(ShortLivedThreads, 50) => self.on_thread(set),
            _ => set(self),
        }
    }

    fn failing_gate(&mut self) {
        // The end of the cycle frees these at once, and nothing tells when a failed command ends.
        for view in self.views.iter_mut().filter(|view| view.class.is_pointer()) {
            view.is_gone |= view.place >= Place::LoopTop;
        }
        let restrictions = self.prepare_not_to_block();
        let gate = self.user_event(self.now);
        self.within(restrictions, |this| {
            (0..this.random.within(1..=3)).for_each(|_| this.behind(gate))
        });
        let (gate, last) = (self.event(gate), self.event(self.commands.len() - 1));
        self.emit(Statement::new(Verb::Fail).with(gate));
        if self.uses(Poll, 80) {
            self.flush(restrictions.only_queue.unwrap_or_default());
            let time = Word::quantity(2, Unit::Milliseconds);
            self.emit(Statement::new(Verb::Poll).with(last).with(Keyword::For).with(time));
        }
    }

    pub fn can_call_back(&self, event: usize) -> bool {
        let event = &self.commands[event];
        !self.restrictions.nested && !event.is_mapping && event.queue.is_some()
    }

    /// Sets a callback for the event's completion, and gives the event up: a driver may put the
    /// callback off until then.
    pub fn call_back(&mut self, event: usize, body: impl FnOnce(&mut Self)) {
        self.join_all();
        self.ensure_flushed(event);
        let (name, of) = (self.new_name("call"), self.event(event));
        let head = Statement::new(Verb::On).named(&name).with(of);
        self.commands[event].is_gone = true;
        let resume = self.go_on_after([]);
        self.go_on_after([self.commands[event].done]);
        self.block(head, Restrictions { in_callback: true, ..self.restrictions }, body);
        let end = std::mem::replace(&mut self.now, resume);
        self.concurrent
            .push(Concurrent { joining_lines: vec![Statement::new(Verb::Await).with(&name)], end });
        self.release(&[event]);
    }

    fn callback(&mut self) {
        let restrictions = self.uses(CallbackCommands, 70).then(|| self.prepare_not_to_block());
        self.join_all();
        let Some(event) = self.some_event().filter(|&at| self.can_call_back(at)) else { return };
        if let Some(restrictions) = restrictions {
            let restrictions = Restrictions { in_callback: true, ..restrictions };
            return self.call_back(event, |this| this.within(restrictions, Self::some_steps));
        }
        self.ensure_flushed(event);
        let (name, of) = (self.new_name("call"), self.event(event));
        let head = Statement::new(Verb::On).named(&name).with(of.clone());
        if self.uses(EarlyCallbacks, 70) {
            let state = *self.random.pick(&[Mode::Submitted, Mode::Running]);
            self.block(head.with(state), self.restrictions, |_| {});
            self.release(&[event]);
            self.complete(event);
        } else {
            let expect = |this: &mut Self| {
                this.emit(Statement::new(Verb::Expect).with(Mode::Complete).with(of))
            };
            self.block(head, self.restrictions, expect);
            self.wait(&[event]);
        }
        self.concurrent.push(Concurrent {
            joining_lines: vec![Statement::new(Verb::Await).with(&name)],
            end: self.now,
        });
    }

    fn on_thread(&mut self, body: impl FnOnce(&mut Self)) {
        let (name, resume) = (self.new_name("t"), self.go_on_after([]));
        let mut joining_lines = vec![Statement::new(Verb::Join).with(&name)];
        self.block(
            Statement::new(Verb::Thread).with(&name),
            Restrictions { nested: true, ..self.restrictions },
            |this| {
                body(this);
                if this.random.chance(30) {
                    let signal = this.new_name("done");
                    this.emit(Statement::new(Verb::Signal).with(&signal));
                    joining_lines.insert(0, Statement::new(Verb::Await).with(&signal));
                }
            },
        );
        let end = std::mem::replace(&mut self.now, resume);
        self.concurrent.push(Concurrent { joining_lines, end });
    }

    fn short_lived_thread(&mut self) {
        self.unmap_where(|_| true);
        self.join_all();
        self.on_thread(|this| {
            this.command();
            this.some_steps();
            if this.has(ReleaseAtExit) {
                this.make_memory(Class::Buffer, Place::Here);
                this.command_on(this.views.len() - 1);
                this.release_some_memory(Some(Keyword::AtExit));
            }
            this.unmap_where(|_| true);
        });
    }

    fn repeat(&mut self) {
        self.settle();
        let (first, head) =
            (self.commands.len(), Statement::new(Verb::Repeat).with(self.random.within(2..=6)));
        self.block(
            head,
            Restrictions { nested: true, keeps_objects: true, ..self.restrictions },
            |this| {
                this.command();
                this.some_steps();
                this.settle();
            },
        );
        self.commands[first..].iter_mut().for_each(|command| command.is_gone = true);
    }
}

//! The steps of a cycle, and those that span several lines: gates, callbacks, threads and repeats.

use super::objects::Class;
use super::order::{Command, Draft, Elsewhere};
use super::writer::{Limits, Place, Writer};
use crate::language::Point;
use crate::model::Feature::{self, *};

/// Time for a command that should be held back to run.
const PAUSE: &str = "sleep 300us";

type Step = fn(&mut Writer);

impl Writer {
    pub fn cycle(&mut self) {
        let steps = self.dice.within(6..=24);
        self.steps(steps);
        self.unmap_where(|_| true);
        self.meet();
        for view in 0..self.views.len() {
            let (own, root) = (&self.views[view], self.views[view].root);
            let changes = |it: &Command| it.touches.iter().any(|it| it.root == root && it.writes);
            let stands_for_root = root == view || self.views[root].is_gone;
            if !own.is_gone && stands_for_root && self.commands.iter().any(changes) {
                let queue = self.some_queue();
                self.on_whole("read", view, queue);
            }
        }
        let needs_context = self.has(FailedEvents) || self.has(Exhaustion) || self.has(Svm);
        if let (Some(context), Place::LoopTop, false) =
            (self.context.0.clone(), self.context.1, needs_context)
        {
            self.meet();
            self.say(format!("release {context}"));
        }
        self.settle();
        let queue = self.some_queue();
        if self.commands.is_empty() {
            self.on_whole("read", self.views.len() - 1, queue);
            self.settle();
        }
        if self.has(Exhaustion) {
            self.say(format!("exhaust {} 64MiB size 8MiB", self.queues[queue].name));
        }
        if self.has(FailedEvents) {
            self.failing_gate();
        }
    }

    fn steps(&mut self, count: u64) {
        (0..count).for_each(|_| self.step());
    }

    fn some_steps(&mut self) {
        let count = self.dice.within(1..=4);
        self.steps(count);
    }

    fn step(&mut self) {
        let Limits { nested, keeps_objects, .. } = self.limits;
        let blocks = self.can_block();
        let kinds: [(Feature, bool, Step); 15] = [
            (Markers, true, |this| this.ordering("marker")),
            (Barriers, true, |this| this.ordering("barrier")),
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
            (ShortLivedThreads, !nested, Self::helper),
            (Repeat, !nested, Self::repeat),
            (ShortLivedObjects, !keeps_objects, Self::short_lived_memory),
            (ReleaseMemory, !keeps_objects, |this| this.release_some_memory("")),
            (ReleaseEvents, !keeps_objects, Self::release_events),
            (ReleaseQueues, !keeps_objects, Self::short_lived_queue),
            (ReleaseKernels, !keeps_objects, Self::short_lived_kernel),
            (Retain, !keeps_objects, Self::retain),
        ];
        let possible =
            kinds.iter().filter(|(feature, is_allowed, _)| *is_allowed && self.has(*feature));
        let mut steps: Vec<Step> = possible.map(|kind| kind.2).collect();
        let commands = if blocks { steps.len().max(3) } else { 2 };
        steps.extend(std::iter::repeat_n(Self::command as Step, commands));
        self.dice.pick(&steps)(self);
    }

    fn ordering(&mut self, verb: &'static str) {
        let queue = self.some_queue();
        let after = self.uses(WaitLists, 60).then(|| self.usable_event(queue)).flatten();
        self.enqueue(queue, Draft { verb, after: after.into_iter().collect(), ..Draft::default() });
    }

    fn release_events(&mut self) {
        self.meet();
        let Some(event) = self.some_event().filter(|&at| !self.commands[at].is_mapping) else {
            return;
        };
        let is_other = |&at: &usize| at != event && !self.commands[at].is_mapping;
        let other = self.commands_where(|it| self.is_at_hand(it)).into_iter().rfind(is_other);
        let other = other.filter(|_| !self.limits.nested && self.uses(Together, 60));
        self.release(&Vec::from_iter(other.into_iter().chain([event])));
    }

    fn release(&mut self, events: &[usize]) {
        let names = self.events(events);
        self.say(format!("release {names}{}", if events.len() > 1 { " together" } else { "" }));
        events.iter().for_each(|&at| self.commands[at].is_gone = true);
    }

    fn short_lived_queue(&mut self) {
        let queue = self.make_queue(Place::Here);
        for _ in 0..self.dice.within(1..=3) {
            if let Some(view) = self.some_view(Self::is_writable) {
                let verb = *self.dice.pick(&["write", "read"]);
                self.on_whole(verb, view, queue);
            }
        }
        self.meet();
        let last = self.enqueue(queue, Draft { verb: "marker", ..Draft::default() });
        self.say(format!("release {}", self.queues[queue].name));
        self.queues[queue].is_gone = true;
        self.wait(&[last]);
    }

    fn short_lived_kernel(&mut self) {
        let lasting = self.kernel.clone();
        self.make_kernel(Place::Here);
        (0..3).for_each(|_| self.command());
        self.meet();
        if let Some(kernel) = std::mem::replace(&mut self.kernel, lasting) {
            self.say(format!("release {}", kernel.name));
        }
    }

    fn user_event(&mut self, done: Point) -> usize {
        let (name, _) = self.make("g", Place::Here, "user-event");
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
            touches: Vec::new(),
        });
        self.commands.len() - 1
    }

    /// A user event that a callback sets once `event` is complete.
    pub fn relay(&mut self, event: usize) -> usize {
        self.meet();
        self.ensure_flushed(event);
        let gate = self.user_event(self.commands[event].done);
        self.call_back(event, |this| this.say(format!("set {}", this.commands[gate].name)));
        gate
    }

    /// Enqueues a command that waits for the gate and for nothing that is not enqueued.
    fn behind(&mut self, gate: usize) {
        let (queue, after) = (self.some_queue(), vec![gate]);
        let draft = match () {
            () if self.uses(Barriers, 60) => Draft { verb: "barrier", ..Draft::default() },
            () if self.uses(Markers, 40) => Draft { verb: "marker", ..Draft::default() },
            () => self.some_transfer(),
        };
        self.enqueue(queue, Draft { after, ..draft });
    }

    /// Holds commands behind a user event, checks that none has run, and lets them go.
    fn gate(&mut self) {
        let limits = self.prepare_not_to_block();
        let trigger = self.some_event().filter(|&at| self.can_call_back(at));
        let gate = self.user_event(self.now);
        let second = self.uses(Together, 60).then(|| self.user_event(self.now));
        self.within(limits, |this| {
            second.into_iter().chain([gate]).for_each(|gate| this.behind(gate));
            this.some_steps();
            this.command();
        });
        let (queue, opens) = (limits.only_queue.unwrap_or_default(), self.commands[gate].done);
        let held =
            self.commands_where(|it| it.queue.is_some() && self.time.precedes(opens, it.done));
        let has_waiter = self.uses(ShortLivedThreads, 50);
        if has_waiter {
            self.on_thread(|this| {
                if this.uses(Finish, 60) { this.finish(queue) } else { this.flush(queue) }
            });
        }
        if self.dice.chance(60) {
            self.say(PAUSE.into());
        }
        let names = self.events(&held);
        self.say(format!("expect pending {names}"));
        let gates = self.events(&Vec::from_iter(second.into_iter().chain([gate])));
        let set = |this: &mut Self| this.say(format!("set {gates}"));
        match trigger {
            _ if second.is_some() => self.say(format!("set {gates} together")),
            Some(event) if !has_waiter && self.uses(Callbacks, 40) => self.call_back(event, set),
            _ if !has_waiter && self.uses(ShortLivedThreads, 50) => self.on_thread(set),
            _ => set(self),
        }
    }

    fn failing_gate(&mut self) {
        // The end of the cycle frees these at once, and nothing tells when a failed command ends.
        for view in self.views.iter_mut().filter(|view| view.class == Class::Svm) {
            view.is_gone |= view.place >= Place::LoopTop;
        }
        let limits = self.prepare_not_to_block();
        let gate = self.user_event(self.now);
        self.within(limits, |this| (0..this.dice.within(1..=3)).for_each(|_| this.behind(gate)));
        let (gate, last) = (self.event(gate), self.event(self.commands.len() - 1));
        self.say(format!("fail {gate}"));
        if self.uses(Poll, 80) {
            self.flush(limits.only_queue.unwrap_or_default());
            self.say(format!("poll {last} for 2ms"));
        }
    }

    pub fn can_call_back(&self, event: usize) -> bool {
        let event = &self.commands[event];
        !self.limits.nested && !event.is_mapping && event.queue.is_some()
    }

    /// Sets a callback for the event's completion, and gives the event up: a driver may put the
    /// callback off until then.
    pub fn call_back(&mut self, event: usize, body: impl FnOnce(&mut Self)) {
        self.meet();
        self.ensure_flushed(event);
        let (name, of) = (self.new_name("call"), self.event(event));
        self.commands[event].is_gone = true;
        let resume = self.go_on_after([]);
        self.go_on_after([self.commands[event].done]);
        self.block(&format!("{name} = on {of}"), Limits { in_callback: true, ..self.limits }, body);
        let end = std::mem::replace(&mut self.now, resume);
        self.elsewhere.push(Elsewhere { meeting: vec![format!("await {name}")], end });
        self.release(&[event]);
    }

    fn callback(&mut self) {
        let limits = self.uses(CallbackCommands, 70).then(|| self.prepare_not_to_block());
        self.meet();
        let Some(event) = self.some_event().filter(|&at| self.can_call_back(at)) else { return };
        if let Some(limits) = limits {
            let limits = Limits { in_callback: true, ..limits };
            return self.call_back(event, |this| this.within(limits, Self::some_steps));
        }
        self.ensure_flushed(event);
        let (name, of) = (self.new_name("call"), self.event(event));
        if self.uses(EarlyCallbacks, 70) {
            let state = *self.dice.pick(&["submitted", "running"]);
            self.block(&format!("{name} = on {of} {state}"), self.limits, |_| {});
            self.release(&[event]);
            self.complete(event);
        } else {
            let expect = |this: &mut Self| this.say(format!("expect complete {of}"));
            self.block(&format!("{name} = on {of}"), self.limits, expect);
            self.wait(&[event]);
        }
        self.elsewhere.push(Elsewhere { meeting: vec![format!("await {name}")], end: self.now });
    }

    fn on_thread(&mut self, body: impl FnOnce(&mut Self)) {
        let (name, resume) = (self.new_name("t"), self.go_on_after([]));
        let mut meeting = vec![format!("join {name}")];
        self.block(&format!("thread {name}"), Limits { nested: true, ..self.limits }, |this| {
            body(this);
            if this.dice.chance(30) {
                let signal = this.new_name("done");
                this.say(format!("signal {signal}"));
                meeting.insert(0, format!("await {signal}"));
            }
        });
        let end = std::mem::replace(&mut self.now, resume);
        self.elsewhere.push(Elsewhere { meeting, end });
    }

    fn helper(&mut self) {
        self.unmap_where(|_| true);
        self.meet();
        self.on_thread(|this| {
            this.command();
            this.some_steps();
            if this.has(ReleaseAtExit) {
                this.make_memory(Class::Buffer, Place::Here);
                this.command_on(this.views.len() - 1);
                this.release_some_memory(" at-exit");
            }
            this.unmap_where(|_| true);
        });
    }

    fn repeat(&mut self) {
        self.settle();
        let (first, head) = (self.commands.len(), format!("repeat {}", self.dice.within(2..=6)));
        self.block(&head, Limits { nested: true, keeps_objects: true, ..self.limits }, |this| {
            this.command();
            this.some_steps();
            this.settle();
        });
        self.commands[first..].iter_mut().for_each(|command| command.is_gone = true);
    }
}

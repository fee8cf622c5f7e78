//! Which commands surely come before which, which waits show their ends, and what user events hold back.

use std::collections::{BTreeMap, HashMap, HashSet};

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROPERTIES};
use opencl3::event::CL_EVENT_COMMAND_EXECUTION_STATUS;

use super::objects::Latest;
use super::{Checked, Illegal, Index, Refusal};
use crate::model::Call::{self, *};
use crate::model::opencl::{Kind, Role};
use crate::program::recorded::calls::{Argument, CALLBACKS, Callback, ObjectId, RecordedCall};

/// How many commands a search for an order looks at.
const SHORT_SEARCH: usize = 32;
const LONG_SEARCH: usize = 4096;
const MOST_GATES: usize = 64;

pub(super) struct Command {
    queue: ObjectId,
    after: Vec<Index>,
    /// The user events that it is behind, and that were not set when it was enqueued.
    gates: Vec<ObjectId>,
    pub ended_by: Option<Index>,
}

#[derive(Default)]
struct Queue {
    is_out_of_order: bool,
    /// Its commands, flushes and finishes keep their order between threads.
    calls: Latest,
    /// Those that hold back all later ones: every command, or else the barriers.
    barriers: Latest,
    /// If it is out of order: the commands that no marker or barrier is known to come after.
    unawaited: Vec<Index>,
    /// All commands before this call have been flushed.
    flushed_at: Index,
}

#[derive(Default)]
pub struct Queues {
    all: HashMap<ObjectId, Queue>,
    /// Each user event, with the call that sets it.
    pub user_events: BTreeMap<ObjectId, Option<Index>>,
    /// Those that a command waits for, and that are not set.
    closed_gates: HashSet<ObjectId>,
    gated_waits: Vec<(Index, Vec<ObjectId>)>,
}

impl Queues {
    pub fn has_any_out_of_order(&self) -> bool {
        self.all.values().any(|queue| queue.is_out_of_order)
    }

    fn is_unset(&self, event: ObjectId) -> bool {
        self.user_events.get(&event) == Some(&None)
    }
}

impl RecordedCall {
    /// Whether it is a query that found its event complete.
    pub fn saw_an_end(&self) -> bool {
        self.call == clGetEventInfo
            && self.thread != CALLBACKS
            && self.number("query") == u64::from(CL_EVENT_COMMAND_EXECUTION_STATUS)
            && *self.get("out") == Argument::Answer(0)
    }

    fn waits(&self) -> bool {
        self.call.is_wait() || self.number("blocking") != 0 || self.saw_an_end()
    }

    fn events(&self) -> impl Iterator<Item = ObjectId> {
        let lists =
            self.with_roles().filter(|(role, _)| matches!(role, Role::Event | Role::Events));
        lists.flat_map(|(_, argument)| argument.objects()).copied()
    }

    /// The flags of the queue that it creates.
    pub fn queue_flags(&self) -> u64 {
        let pairs = self.numbers("properties").as_chunks().0.iter();
        let listed = pairs.filter(|[name, _]| *name == u64::from(CL_QUEUE_PROPERTIES));
        listed.fold(self.number("properties"), |flags, [_, more]| flags | more)
    }
}

fn is_barrier(call: Call) -> bool {
    matches!(call, clEnqueueBarrier | clEnqueueBarrierWithWaitList | clEnqueueWaitForEvents)
}

impl Checked {
    pub(super) fn check_waits(&self, call: &RecordedCall) -> Result<(), Refusal> {
        let is_unset = call.object("event").is_some_and(|event| self.queues.is_unset(event));
        let is_last = || call.object("event").is_some_and(|it| self.objects[it].references == 1);
        match call.call {
            _ if call.waits() && call.thread == CALLBACKS => Err("blocks inside a callback"),
            clSetUserEventStatus if !is_unset => {
                Err("sets what is no user event, or sets one twice")
            }
            clSetUserEventStatus if call.number("status") != 0 => {
                Err("makes commands fail, after which each driver goes its own way")
            }
            clReleaseEvent if is_unset && is_last() => Err("releases a user event that is not set"),
            clCreateUserEvent if self.queues.closed_gates.len() >= MOST_GATES => {
                Err("makes more user events than a replay can follow at once")
            }
            _ => Ok(()),
        }
    }

    fn command(&self, index: Index) -> Option<&Command> {
        self.facts[index].command.as_ref()
    }

    /// The commands and the unset user events that these events stand for.
    fn behind(&self, events: impl Iterator<Item = ObjectId>) -> (Vec<Index>, Vec<ObjectId>) {
        let (users, others): (Vec<_>, Vec<_>) =
            events.partition(|event| self.queues.user_events.contains_key(event));
        (others.into_iter().map(|event| self.objects[event].made_by).collect(), users)
    }

    fn gates(&self, commands: &[Index], mut gates: Vec<ObjectId>) -> Vec<ObjectId> {
        gates.extend(commands.iter().filter_map(|&it| self.command(it)).flat_map(|it| &it.gates));
        gates.retain(|&gate| self.queues.is_unset(gate));
        gates.sort_unstable();
        gates.dedup();
        gates
    }

    /// Takes from a queue the commands that a finish, or a marker without a list, comes after.
    fn take_earlier(&mut self, index: Index, id: ObjectId) -> Vec<Index> {
        let (call, queue) = (&self.calls[index], &self.queues.all[&id]);
        let (mut earlier, later): (Vec<_>, _) =
            queue.unawaited.iter().partition(|&&other| self.precedes(other, call));
        earlier.extend(queue.barriers.before(call, self));
        self.queue_mut(id).unawaited = later;
        earlier
    }

    fn queue_mut(&mut self, id: ObjectId) -> &mut Queue {
        self.queues.all.get_mut(&id).expect("the call has been checked")
    }

    pub(super) fn note_commands(&mut self, index: Index) {
        let call = &self.calls[index];
        match (call.call, call.object("queue"), call.object("event")) {
            (clCreateCommandQueue | clCreateCommandQueueWithProperties, ..) => {
                let is_out_of_order =
                    call.queue_flags() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
                self.queues.all.insert(call.made[0], Queue { is_out_of_order, ..Queue::default() });
            }
            (clCreateUserEvent, ..) => drop(self.queues.user_events.insert(call.made[0], None)),
            (clSetUserEventStatus, _, Some(event)) => {
                self.queues.user_events.insert(event, Some(index));
                self.queues.closed_gates.remove(&event);
            }
            (clSetEventCallback, _, Some(event)) => {
                self.setters.insert(call.number, index);
                let queue = self.command(self.objects[event].made_by).map(|command| command.queue);
                let queue = queue.filter(|&queue| self.objects[queue].references > 0);
                self.facts[index].queue_of_event = queue;
                queue.into_iter().for_each(|queue| self.note_use(index, queue));
            }
            (function, Some(queue), _) if function.may_run_commands() => {
                self.note_on_queue(index, queue)
            }
            (function, queue, _) if function.releases() && function != clReleaseEvent => {
                queue.into_iter().for_each(|queue| self.queue_mut(queue).flushed_at = index);
                // The specification leaves this undefined.
                if !self.queues.closed_gates.is_empty() {
                    self.note_hazard(index);
                }
            }
            _ => {}
        }
    }

    fn note_on_queue(&mut self, index: Index, id: ObjectId) {
        let (call, queue) = (&self.calls[index], &self.queues.all[&id]);
        let (function, thread, flushes) =
            (call.call, call.thread, call.call == clFlush || call.waits());
        let (mut after, users) = self.behind(call.events());
        let is_marker = matches!(function, clEnqueueMarker | clEnqueueMarkerWithWaitList);
        let awaits_all = (is_marker || is_barrier(function)) && call.events().next().is_none();
        after.extend(queue.barriers.before(call, self));
        queue.calls.before(call, self).into_iter().for_each(|earlier| self.follow(index, earlier));
        if awaits_all {
            after.extend(self.take_earlier(index, id));
        }
        let gates = self.gates(&after, users);
        let queue = self.queue_mut(id);
        queue.calls.add(thread, index);
        if flushes {
            queue.flushed_at = index + 1;
        }
        if function.kind() != Kind::Enqueues {
            return;
        }
        if queue.is_out_of_order {
            queue.unawaited.push(index);
        }
        if !queue.is_out_of_order || is_barrier(function) {
            queue.barriers.add(thread, index);
        }
        self.queues.closed_gates.extend(&gates);
        self.facts[index].command = Some(Command { queue: id, after, gates, ended_by: None });
    }

    pub(super) fn note_waits(&mut self, index: Index) {
        let call = &self.calls[index];
        let (commands, users) = match (call.call, call.object("queue")) {
            _ if !call.waits() => return,
            (clFinish, Some(queue)) => (self.take_earlier(index, queue), Vec::new()),
            (_, Some(_)) => (vec![index], Vec::new()),
            (_, None) => self.behind(call.events()),
        };
        self.note_wait(index, commands, users);
    }

    pub(super) fn note_callback(&mut self, index: Index) {
        let Some(Callback::Begins(number)) = self.calls[index].callback else { return };
        let setter = self.setters[&number];
        self.follow(index, setter);
        let (mut commands, users) = self.behind(self.calls[setter].events());
        // A callback for another status than "complete" shows no end.
        if self.calls[setter].number("when") != 0 {
            commands.clear();
        }
        self.note_wait(index, commands, users);
    }

    fn note_wait(&mut self, wait: Index, mut commands: Vec<Index>, users: Vec<ObjectId>) {
        let gates = self.gates(&commands, users);
        if !gates.is_empty() {
            self.facts[wait].is_gated = true;
            self.queues.gated_waits.push((wait, gates));
        }
        // A wait flushes the queues of its own commands, and no others.
        for &awaited in &commands {
            let Some(queue) = self.command(awaited).map(|command| command.queue) else { continue };
            let flushed_at = &mut self.queue_mut(queue).flushed_at;
            *flushed_at = (awaited + 1).max(*flushed_at);
        }
        let ended = self.calls[wait].ended;
        while let Some(index) = commands.pop() {
            let Some(command) = self.command(index) else { continue };
            if command.ended_by.is_some_and(|other| self.calls[other].ended <= ended) {
                continue;
            }
            let is_unflushed = index >= self.queues.all[&command.queue].flushed_at;
            commands.extend(&command.after);
            if is_unflushed {
                self.note_hazard(wait);
            }
            self.facts[index].command.iter_mut().for_each(|it| it.ended_by = Some(wait));
        }
    }

    /// The wait after which `call` knows that this command has ended.
    pub(super) fn end_known_to(&self, command: Index, call: &RecordedCall) -> Option<Index> {
        self.facts[command].ended_by().filter(|&wait| self.precedes(wait, call))
    }

    fn leads_to(&self, earlier: Index, later: Index, most_steps: usize) -> bool {
        let (mut open, mut seen) = (vec![later], Vec::new());
        while let Some(next) = open.pop().filter(|_| seen.len() < most_steps) {
            let Some(command) = self.command(next) else { continue };
            let on_one_queue = self.command(earlier).is_some_and(|it| it.queue == command.queue);
            let is_in_order = on_one_queue && !self.queues.all[&command.queue].is_out_of_order;
            if command.after.contains(&earlier)
                || is_in_order && self.precedes(earlier, &self.calls[next])
            {
                return true;
            }
            seen.push(next);
            open.extend(command.after.iter().filter(|&&it| it > earlier && !seen.contains(&it)));
        }
        false
    }

    /// Whether one command ends before a later one begins, and after which wait, if it takes one.
    pub(super) fn order(&self, earlier: Index, later: Index) -> Option<Option<Index>> {
        match self.end_known_to(earlier, &self.calls[later]) {
            Some(wait) if self.calls[wait].thread == self.calls[later].thread => Some(Some(wait)),
            _ if self.leads_to(earlier, later, SHORT_SEARCH) => Some(None),
            Some(wait) => Some(Some(wait)),
            None => self.leads_to(earlier, later, LONG_SEARCH).then_some(None),
        }
    }

    /// A user event that no call sets is set by its creator, after that thread's last call.
    pub(super) fn ensure_no_deadlock(&self) -> Result<(), Illegal> {
        let refuse =
            |index: Index, why: &str| Err(Illegal(format!("{} {why}", self.calls[index].title())));
        let stuck = self.queues.gated_waits.iter().map(|&(wait, _)| &self.calls[wait]);
        let stuck =
            HashSet::<_>::from_iter(stuck.filter(|it| !it.has_returned()).map(|it| it.thread));
        for (wait, gates) in &self.queues.gated_waits {
            let call = &self.calls[*wait];
            let is_set_in_time = |gate: &ObjectId| match self.queues.user_events[gate] {
                Some(setter) => {
                    self.calls[setter].began < call.ended
                        && self.calls[setter].thread != call.thread
                }
                None => {
                    let creator = self.calls[self.objects[*gate].made_by].thread;
                    !call.has_returned() && creator != CALLBACKS && !stuck.contains(&creator)
                }
            };
            if !gates.iter().all(is_set_in_time) {
                return refuse(*wait, "waits for a user event that nobody sets");
            }
        }
        for (index, facts) in self.facts.iter().enumerate() {
            let is_blocked =
                |&it: &Index| self.facts[it].is_gated && !self.precedes(it, &self.calls[index]);
            if facts.after.iter().any(is_blocked) {
                return refuse(index, "changes or releases an object that a waiting call uses");
            }
        }
        Ok(())
    }
}

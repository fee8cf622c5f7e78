//! Follows recorded calls one by one: whether each is legal, and which others it must come after.
//!
//! A call that is surely illegal is refused. One that may race with a command is a hazard: it can be
//! replayed, but nothing is held against the driver while it is there.

mod commands;
mod contents;
mod effects;
mod form;
mod kernels;
mod memory;
mod objects;

use std::collections::{BTreeSet, HashMap};

use super::calls::{Argument, CALLBACKS, Callback, ObjectId, RecordedCall};
use super::edit::{self, SET_UP};
use crate::model::opencl::Kind;
use crate::model::rows::Rows;
use crate::model::{Call, Edits};
pub(super) use contents::{Input, Output};
use effects::Effect;

/// Completes "call 12 (clFinish) ...".
type Refusal = &'static str;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Illegal(pub String);

/// A call's place among those that are checked.
pub(super) type Index = usize;

/// What is known of one call.
#[derive(Default)]
pub(super) struct Facts {
    /// The calls of other threads, and of other callbacks, that must have returned first.
    pub after: Vec<Index>,
    /// It waits for a user event that was not set when it began.
    pub is_gated: bool,
    /// The data that it gives the driver, or writes to a mapping.
    pub input: Option<Input>,
    /// Where its data lies in host memory.
    pub host: Option<Rows>,
    /// For a callback: the queue that must be flushed if anything waits for it.
    pub queue_of_event: Option<ObjectId>,
    /// For a launch of the user's kernel: it changes with anything that the kernel can see.
    pub fingerprint: Option<u64>,
    command: Option<commands::Command>,
}

impl Facts {
    /// The first wait that shows the call's command to have ended.
    pub fn ended_by(&self) -> Option<Index> {
        self.command.as_ref()?.ended_by
    }
}

#[derive(Default)]
pub struct Checked {
    pub(super) calls: Vec<RecordedCall>,
    pub(super) facts: Vec<Facts>,
    pub(super) objects: objects::Objects,
    pub(super) queues: commands::Queues,
    pub(super) memory: memory::Memory,
    pub(super) kernels: kernels::Kernels,
    pub(super) outputs: Vec<Output>,
    /// The numbers of the calls.
    pub(super) hazards: BTreeSet<usize>,
    pub(super) edits: Edits,
    /// By its number, each call that sets an event's callback.
    pub(super) setters: HashMap<usize, Index>,
}

impl Checked {
    pub fn new(calls: Vec<RecordedCall>, edits: &Edits) -> Result<Self, Illegal> {
        Self::of_calls(calls, edits, None)
    }

    /// With an `original`, it drops each call that the edits have made illegal, and each launch of
    /// the user's kernel that would see anything else than it did there.
    pub(super) fn of_calls(
        calls: Vec<RecordedCall>,
        edits: &Edits,
        original: Option<&HashMap<usize, u64>>,
    ) -> Result<Self, Illegal> {
        let mut checked = Self { edits: edits.clone(), ..Self::default() };
        for call in edit::apply(calls, edits)? {
            match (checked.examine(&call), original) {
                (Ok(Effect::Launch(_, Some(now))), Some(then))
                    if then.get(&call.number) != Some(&now) => {}
                (Ok(effect), _) => checked.add(call, effect),
                (Err(_), Some(_)) => {}
                (Err(why), None) => return Err(Illegal(format!("{} {why}", call.title()))),
            }
        }
        checked.ensure_no_deadlock()?;
        checked.doubt_raced_outputs();
        Ok(checked)
    }

    /// Changes nothing, so that a call can still be dropped.
    fn examine(&self, call: &RecordedCall) -> Result<Effect, Refusal> {
        if let Some(Callback::Begins(setter)) = call.callback {
            let is_set = self.setters.contains_key(&setter) && call.arguments.is_empty();
            return is_set.then_some(Effect::None).ok_or("is a callback that no call has set");
        }
        form::check(call)?;
        self.objects.check(call)?;
        self.check_waits(call)?;
        self.effect(call)
    }

    fn add(&mut self, call: RecordedCall, effect: Effect) {
        let index = self.calls.len();
        self.calls.push(call);
        self.facts.push(Facts::default());
        if self.calls[index].begins_callback() {
            return self.note_callback(index);
        }
        self.note_objects(index);
        self.note_kernels(index);
        self.note_commands(index);
        self.note_memory(index, effect);
        self.note_waits(index);
    }

    /// The call at `index` comes after `earlier`.
    fn follow(&mut self, index: Index, earlier: Index) {
        let (own, other) = (self.calls[index].thread, self.calls[earlier].thread);
        let is_implied = other == SET_UP || own == other && own != CALLBACKS || earlier == index;
        if !is_implied && !self.facts[index].after.contains(&earlier) {
            self.facts[index].after.push(earlier);
        }
    }

    /// Whether the call at `earlier` had returned when `call` began, or else will have in a replay.
    fn precedes(&self, earlier: Index, call: &RecordedCall) -> bool {
        let earlier = &self.calls[earlier];
        earlier.thread == call.thread || earlier.ended < call.began
    }

    fn note_hazard(&mut self, index: Index) {
        self.hazards.insert(self.calls[index].number);
    }

    /// How many calls there are, without the beginnings of callbacks.
    pub fn call_count(&self) -> usize {
        self.calls.iter().filter(|call| !call.begins_callback()).count()
    }

    /// Without the driver's, on which callbacks ran.
    pub fn thread_count(&self) -> usize {
        let threads = BTreeSet::from_iter(self.calls.iter().map(|call| call.thread));
        threads.iter().filter(|thread| ![CALLBACKS, SET_UP].contains(thread)).count()
    }

    /// The first call that may race with a command, or wait for one that is not flushed.
    pub fn first_hazard(&self) -> Option<String> {
        let number = self.hazards.first()?;
        self.calls.iter().find(|call| call.number == *number).map(RecordedCall::title)
    }

    pub fn has_binaries(&self) -> bool {
        self.calls.iter().any(|call| call.call == Call::clCreateProgramWithBinary)
    }

    /// Whether any of the application's programs is left.
    pub fn has_users_source(&self) -> bool {
        let makes_program = |call: &RecordedCall| {
            call.call.kind() == Kind::Creates
                && call.call.signature().result == crate::model::opencl::Role::Program
        };
        !self.edits.empty_kernels && self.calls.iter().any(makes_program)
    }

    /// Whether any of the application's data, or any number that it gave a kernel, is left.
    pub fn has_users_data(&self) -> bool {
        let Edits { empty_kernels, pattern_data, .. } = self.edits;
        let has_data = |(call, facts): (&RecordedCall, &Facts)| {
            let is_value = matches!(call.get("value"), Argument::Bytes(_));
            let is_data = facts.input.is_some() || call.call == Call::clEnqueueFillImage;
            is_value && !empty_kernels || is_data && !pattern_data
        };
        self.calls.iter().zip(&self.facts).any(has_data)
    }

    /// The names of the application's own kernels.
    pub fn users_kernels(&self) -> BTreeSet<String> {
        let names = self.calls.iter().filter_map(|call| match (call.call, call.get("name")) {
            (Call::clCreateKernel, Argument::Bytes(name)) if !self.edits.empty_kernels => {
                Some(String::from_utf8_lossy(name).into())
            }
            _ => None,
        });
        names.collect()
    }
}

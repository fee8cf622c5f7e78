//! Each object's life, and the calls that must keep their order for it to be alive in a replay.

use std::collections::HashMap;

use super::{Checked, Index, Refusal};
use crate::model::Call;
use crate::model::opencl::{Kind, Role};
use crate::program::recorded::calls::{Argument, DEVICE, ObjectId, RecordedCall};

/// The last two calls of each thread, of some kind. The last may still be under way.
#[derive(Clone, Default)]
pub struct Latest(Vec<(usize, Index, Option<Index>)>);

impl Latest {
    pub fn add(&mut self, thread: usize, index: Index) {
        match self.0.iter_mut().find(|(own, ..)| *own == thread) {
            Some((_, last, _)) if *last == index => {}
            Some((_, last, before)) => *before = Some(std::mem::replace(last, index)),
            None => self.0.push((thread, index, None)),
        }
    }

    fn all(&self) -> Vec<Index> {
        self.0.iter().map(|&(_, last, _)| last).collect()
    }

    /// Each thread's last that precedes `call`.
    pub fn before(&self, call: &RecordedCall, checked: &Checked) -> Vec<Index> {
        let of_thread = |&(_, last, before): &(_, Index, Option<Index>)| {
            [Some(last), before].into_iter().flatten().find(|&it| checked.precedes(it, call))
        };
        self.0.iter().filter_map(of_thread).collect()
    }
}

pub struct Object {
    /// That of a mapping is [`Role::Address`].
    pub role: Role,
    pub made_by: Index,
    /// The application's own.
    pub references: u64,
    pub context: Option<ObjectId>,
    uses: Latest,
    /// The last call that changed its count, and the last that changed it otherwise.
    counted_by: Option<Index>,
    changed_by: Option<Index>,
    /// The object whose query gave this one, and which keeps it alive.
    found_in: Option<ObjectId>,
}

impl Object {
    /// The last call that uses it, if all are on one thread.
    pub fn last_use_on_one_thread(&self) -> Option<Index> {
        match self.uses.0[..] {
            [(_, last, _)] => Some(last),
            _ => None,
        }
    }
}

/// All but [`DEVICE`].
#[derive(Default)]
pub struct Objects(HashMap<ObjectId, Object>);

impl std::ops::Index<ObjectId> for Objects {
    type Output = Object;

    fn index(&self, id: ObjectId) -> &Object {
        &self.0[&id]
    }
}

impl Objects {
    pub fn iter(&self) -> impl Iterator<Item = (ObjectId, &Object)> {
        self.0.iter().map(|(&id, object)| (id, object))
    }

    fn get_mut(&mut self, id: ObjectId) -> &mut Object {
        self.0.get_mut(&id).expect("the call has been checked")
    }

    pub fn is_alive(&self, id: ObjectId) -> bool {
        let is_held = |id| self.0.get(&id).is_some_and(|object| object.references > 0);
        is_held(id) || self.0.get(&id).and_then(|object| object.found_in).is_some_and(is_held)
    }

    pub(super) fn check(&self, call: &RecordedCall) -> Result<(), Refusal> {
        let mut context = None;
        for (role, argument) in call.with_roles() {
            let wanted: &[Role] = match argument {
                Argument::Svm(..) => &[Role::Svm],
                Argument::Mapping(..) => &[Role::Address],
                Argument::Shape(_) => &[Role::Mem],
                _ if role == Role::Value => &[Role::Mem, Role::Sampler],
                _ => &[role.listed().unwrap_or(role)],
            };
            for &id in argument.objects() {
                if id == DEVICE && wanted == [Role::Device] && !changes_count(call) {
                    continue;
                }
                let object = self.0.get(&id).filter(|object| wanted.contains(&object.role));
                let object = object.ok_or("has an object of another kind, or that no call made")?;
                if !self.is_alive(id) || call.call.releases() && object.references == 0 {
                    return Err("uses an object after its last release");
                } else if object.context.is_some_and(|own| *context.get_or_insert(own) != own) {
                    return Err("has objects of two contexts");
                }
            }
        }
        match call.made.iter().any(|id| *id == DEVICE || self.0.contains_key(id)) {
            true => Err("makes an object that exists"),
            false => Ok(()),
        }
    }
}

fn changes_count(call: &RecordedCall) -> bool {
    matches!(call.call.kind(), Kind::Retains | Kind::Releases)
}

/// The kernel or program that a call changes.
fn changed_by(call: &RecordedCall) -> Option<ObjectId> {
    use Call::*;
    match call.call {
        clSetKernelArg | clSetKernelArgSVMPointer | clCloneKernel => call.object("kernel"),
        clBuildProgram | clCompileProgram | clSetProgramSpecializationConstant => {
            call.object("program")
        }
        _ => None,
    }
}

impl Checked {
    pub(super) fn note_objects(&mut self, index: Index) {
        let call = &self.calls[index];
        let named = Vec::from_iter(call.named().filter(|&id| id != DEVICE));
        let context = named.iter().find_map(|&id| self.objects[id].context);
        let (changed, counts, releases) =
            (changed_by(call), changes_count(call), call.call.releases());
        let unmapped = call.arguments.iter().find_map(|argument| match argument {
            Argument::Mapping(id, _) => Some(*id),
            _ => None,
        });
        // Of `clSVMFree`, the first is the context.
        let counted = named.last().copied().filter(|_| counts).or(unmapped);
        if let Some(id) = counted {
            let object = self.objects.get_mut(id);
            let previous = object.counted_by.replace(index);
            object.references = match releases || unmapped.is_some() {
                true => object.references - 1,
                false => object.references + 1,
            };
            let users = if object.references == 0 { object.uses.all() } else { Vec::new() };
            users.into_iter().chain(previous).for_each(|earlier| self.follow(index, earlier));
        }
        if let Some(id) = changed {
            let object = self.objects.get_mut(id);
            object.changed_by = Some(index);
            object.uses.all().into_iter().for_each(|earlier| self.follow(index, earlier));
        }
        named.iter().for_each(|&id| self.note_use(index, id));
        if let (&Argument::Found(found), Some(&asked)) =
            (self.calls[index].get("out"), named.first())
            && let Some(object) = self.objects.0.get_mut(&found).filter(|it| it.references == 0)
        {
            object.found_in = Some(asked);
        }
        self.note_made(index, context);
    }

    /// The object must be alive, and as the last change left it, until this call returns.
    pub(super) fn note_use(&mut self, index: Index, id: ObjectId) {
        let thread = self.calls[index].thread;
        let object = self.objects.get_mut(id);
        // A callback that runs within the driver is in no order with the others.
        let own_last =
            object.uses.0.iter().find(|(own, ..)| *own == thread).map(|&(_, last, _)| last);
        object.uses.add(thread, index);
        let (earlier, holder) =
            ([Some(object.made_by), object.changed_by, own_last], object.found_in);
        earlier.into_iter().flatten().for_each(|earlier| self.follow(index, earlier));
        if let Some(holder) = holder.filter(|&holder| self.objects[holder].references > 0) {
            self.objects.get_mut(holder).uses.add(thread, index);
        }
    }

    fn note_made(&mut self, index: Index, context: Option<ObjectId>) {
        let call = &self.calls[index];
        for &id in &call.made {
            let role = match call.call {
                _ if call.event_made() == Some(id) => Role::Event,
                Call::clCreateSubDevices => Role::Device,
                Call::clEnqueueSVMMap => Role::Address,
                _ => call.call.signature().result,
            };
            let object = Object {
                role,
                made_by: index,
                references: 1,
                context: if role == Role::Context { Some(id) } else { context },
                uses: Latest(vec![(call.thread, index, None)]),
                counted_by: None,
                changed_by: None,
                found_in: None,
            };
            self.objects.0.insert(id, object);
        }
    }
}

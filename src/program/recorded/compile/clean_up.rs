//! What ends a pass: whatever the application left is finished and released, so that passes can repeat.

use super::Compiler;
use super::arguments::plain_call;
use crate::model::Call::*;
use crate::model::opencl::Role;
use crate::program::code::{Expr, Step, named};
use crate::program::recorded::calls::ObjectId;
use crate::program::recorded::edit::SET_UP;

impl Compiler<'_> {
    /// Those of one kind that the calls leave alive, the newest first.
    fn left(&self, is_wanted: impl Fn(Role) -> bool) -> Vec<ObjectId> {
        let objects = &self.checked.objects;
        let alive = objects.iter().filter(|(_, it)| it.references > 0 && is_wanted(it.role));
        let mut ids = Vec::from_iter(alive.map(|(id, _)| id));
        ids.sort_by_key(|&id| std::cmp::Reverse((objects[id].made_by, id)));
        ids
    }

    /// Sets the user events that this thread made, and that no call sets.
    pub(super) fn open_gates(&self, thread: usize) -> Vec<Step> {
        let checked = self.checked;
        let unset = checked.queues.user_events.iter().filter(|(_, setter)| setter.is_none());
        let own = unset
            .filter(|&(&event, _)| checked.calls[checked.objects[event].made_by].thread == thread);
        let set = |(&event, _)| {
            plain_call(clSetUserEventStatus, vec![self.object(event), named!(event::CL_COMPLETE)])
        };
        own.map(set).collect()
    }

    pub(super) fn clean_up(&self) -> Vec<Step> {
        let queues = self.left(|role| role == Role::Queue);
        let on_all =
            |call| queues.iter().map(move |&queue| plain_call(call, vec![self.object(queue)]));
        // One queue's command may wait for another's.
        let mut steps = Vec::from_iter(on_all(clFlush).filter(|_| queues.len() > 1));
        steps.extend(on_all(clFinish));
        steps.extend(
            self.left(|role| role == Role::Address).into_iter().flat_map(|it| self.unmap(it)),
        );
        let mut setters = Vec::from_iter(&self.callback_flags);
        setters.sort_unstable();
        for (&setter, &flag) in setters {
            steps.extend([self.await_callback(setter), Step::Set(flag.into(), Expr::Number(0))]);
        }
        steps.extend(self.releases(false));
        steps
    }

    /// On the queue that mapped it, unless that or its object is gone.
    fn unmap(&self, mapping: ObjectId) -> Vec<Step> {
        let (checked, objects) = (self.checked, &self.checked.objects);
        let both = checked.calls[objects[mapping].made_by]
            .object("queue")
            .zip(checked.mapped_object(mapping));
        let is_alive = |id: ObjectId| objects[id].references > 0;
        let Some((queue, mem)) = both.filter(|&(queue, mem)| is_alive(queue) && is_alive(mem))
        else {
            return Vec::new();
        };
        let (call, first) = match objects[mem].role {
            Role::Svm => (clEnqueueSVMUnmap, vec![self.object(queue)]),
            _ => (clEnqueueUnmapMemObject, vec![self.object(queue), self.object(mem)]),
        };
        let rest = vec![self.mapping(mapping).0, 0.into(), Expr::null(), Expr::null()];
        vec![
            plain_call(call, [first, rest].concat()),
            plain_call(clFinish, vec![self.object(queue)]),
        ]
    }

    /// Of the objects that were made before the first pass, or else of the others.
    pub(super) fn releases(&self, of_set_up: bool) -> Vec<Step> {
        let (checked, mut steps) = (self.checked, Vec::new());
        for id in self.left(|role| role != Role::Address) {
            let object = &checked.objects[id];
            if (checked.calls[object.made_by].thread == SET_UP) != of_set_up {
                continue;
            }
            let call = match object.role {
                Role::Context => clReleaseContext,
                Role::Device => clReleaseDevice,
                Role::Event => clReleaseEvent,
                Role::Kernel => clReleaseKernel,
                Role::Mem => clReleaseMemObject,
                Role::Program => clReleaseProgram,
                Role::Queue => clReleaseCommandQueue,
                Role::Sampler => clReleaseSampler,
                _ => {
                    steps.extend(self.free(id));
                    continue;
                }
            };
            steps.extend((0..object.references).map(|_| plain_call(call, vec![self.object(id)])));
        }
        steps
    }

    /// SVM stays if its context is gone, or if a queue that is gone may still use it.
    fn free(&self, svm: ObjectId) -> Option<Step> {
        let checked = self.checked;
        let is_alive = |id: ObjectId| checked.objects[id].references > 0;
        let has_ended = |command: usize| {
            checked.facts[command].ended_by().is_some()
                || checked.calls[command].object("queue").is_some_and(is_alive)
        };
        let context = checked.objects[svm].context.filter(|&context| is_alive(context))?;
        let arguments = vec![self.object(context), self.object(svm)];
        checked.memory.commands_on(svm).all(has_ended).then(|| plain_call(clSVMFree, arguments))
    }
}

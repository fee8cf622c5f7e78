//! One recorded call as an invocation. Every pointer in it is to memory of the size that the call says.

use std::ffi::CString;
use std::sync::Arc;

use opencl3::memory::{CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
use opencl3::program::CL_PROGRAM_BINARIES;

use super::variables::spelling;
use super::{Compiler, MOST_NAMED_CALLS, names};
use crate::model::Call::{self, *};
use crate::model::opencl::Role;
use crate::program::code::{
    Expr, ImageShape, Intrinsic, Invocation, OnError, Operator, RoutineKind, Step,
};
use crate::program::recorded::Support;
use crate::program::recorded::calls::{Argument, RecordedCall};
use crate::program::recorded::check::Index;

/// A longer answer to a query is not asked for, only its length.
const ANSWER_BYTES: u64 = 16 << 10;

fn invocation(call: Call, arguments: Arc<[Expr]>) -> Invocation {
    Invocation { call, arguments, result: None, on_error: OnError::Fail, after_launch: false }
}

pub fn plain_call(call: Call, arguments: Vec<Expr>) -> Step {
    Step::Call(invocation(call, arguments.into()))
}

fn list(c_type: &'static str, numbers: &[u64]) -> Expr {
    Expr::List(c_type, numbers.iter().copied().map(Expr::from).collect())
}

impl Compiler<'_> {
    pub(super) fn add_call(&mut self, index: Index, steps: &mut Vec<Step>) {
        let checked = self.checked;
        let (call, signature) = (&checked.calls[index], checked.calls[index].call.signature());
        let gives = signature.result.is_object() || signature.result == Role::Address;
        let result = gives.then(|| self.new_place(index, call.made[0]));
        let mut later = Vec::new();
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for ((role, argument), &name) in call.with_roles().zip(signature.names) {
            arguments.push(match role {
                Role::StatusOut => continue,
                Role::Address => self.address(index, argument, steps, &mut later),
                Role::Pointer => self.pointer(index, name, argument, &arguments),
                _ => self.value(index, (role, name), argument),
            });
        }
        // Data is too long to compare.
        let has_data = checked.facts[index].input.is_some() || signature.result == Role::Program;
        let arguments = if has_data { arguments.into() } else { self.interned(arguments) };
        let on_error = self.on_error(call);
        steps.push(Step::Call(Invocation { result, on_error, ..invocation(call.call, arguments) }));
        steps.append(&mut later);
        if let Some(event) = call.object("event").filter(|_| call.saw_an_end()) {
            let events = Expr::List("cl_event", vec![self.object(event)]);
            let wait = plain_call(clWaitForEvents, vec![1.into(), events]);
            steps.push(Step::If(Expr::Status(self.status(call)), vec![wait]));
        }
        if let Some(queue) = checked.facts[index].queue_of_event
            && self.schedule.awaited_callbacks.contains(&index)
        {
            steps.push(plain_call(clFlush, vec![self.object(queue)]));
        }
    }

    /// A recording has its loops unrolled. With a list for each call, every step would miss the cache.
    fn interned(&mut self, arguments: Vec<Expr>) -> Arc<[Expr]> {
        self.argument_lists.get(&arguments[..]).cloned().unwrap_or_else(|| {
            let list = Arc::from(arguments);
            self.argument_lists.insert(Arc::clone(&list));
            list
        })
    }

    /// Only a call that this device has once accepted is known to be one that it must accept.
    fn on_error(&self, call: &RecordedCall) -> OnError {
        let is_universal = call.call.is_wait() || call.call.releases();
        match Support::of(call.call) {
            Support::Query => OnError::Ignore,
            _ if call.status != 0 => OnError::Ignore,
            _ if is_universal => OnError::Fail,
            // A build may need files that were the application's.
            _ if self.is_recorded_device && call.has_returned() && !call.call.compiles() => {
                OnError::Fail
            }
            _ => OnError::MaySkip,
        }
    }

    fn status(&mut self, call: &RecordedCall) -> usize {
        self.scratch(call.thread, "status", |own| own.variable("state", "cl_int"))
    }

    /// Whether a query gets memory for its answer. That of the binaries would be a list of pointers.
    fn is_answered(call: &RecordedCall) -> bool {
        let wants_binaries =
            call.call == clGetProgramInfo && call.number("query") == u64::from(CL_PROGRAM_BINARIES);
        *call.get("out") != Argument::Null
            && call.number("capacity") <= ANSWER_BYTES
            && !wants_binaries
    }

    fn is_poisoned(&self, call: &RecordedCall) -> Option<Expr> {
        let pass =
            self.pass.filter(|_| call.made.first().is_some_and(|id| self.poisoned.contains(id)))?;
        (*call.get("host") == Argument::Null).then(|| Expr::get(pass).with(Operator::Equals, 0))
    }

    fn value(&mut self, index: Index, (role, name): (Role, &str), argument: &Argument) -> Expr {
        let call = &self.checked.calls[index];
        let is_named = self.checked.calls.len() <= MOST_NAMED_CALLS;
        match (argument, name) {
            (Argument::Null, _) if is_named => Expr::null(),
            (Argument::Number(_), "count") if call.call == clCreateProgramWithSource => 1.into(),
            (Argument::Number(_), "capacity") if call.call == clCreateSubDevices => {
                (call.made.len() as u64).into()
            }
            (Argument::Number(_), "capacity") if call.saw_an_end() => 4.into(),
            (Argument::Number(_), "capacity") if !Self::is_answered(call) => 0.into(),
            (&Argument::Number(flags), "flags") if let Some(is_first) = self.is_poisoned(call) => {
                is_first.with(Operator::Times, CL_MEM_COPY_HOST_PTR).with(Operator::Plus, flags)
            }
            (&Argument::Number(number), _) if is_named => {
                names::of_parameter(call.call, name, number)
            }
            (&Argument::Number(number), _) => number.into(),
            (&Argument::Object(id), "value") => Expr::Address(self.place(id)),
            (&Argument::Object(id), _) => self.object(id),
            (Argument::Objects(ids), _) => {
                let (_, c_type) = spelling(role.listed().unwrap_or(role));
                Expr::List(c_type, ids.iter().map(|&id| self.object(id)).collect())
            }
            (Argument::Numbers(all), "format") => {
                Expr::Uints("cl_image_format", all.iter().copied().map(names::of_image).collect())
            }
            (Argument::Numbers(all), "properties") => properties(call.call, all),
            (Argument::Numbers(all), _) if role == Role::Part => list("cl_buffer_region", all),
            (Argument::Numbers(all), _) => list("size_t", all),
            (Argument::Shape(shape), _) => {
                let (image_type, sizes, parent) = **shape;
                let (image_type, parent) =
                    (names::of_image(image_type.into()), parent.map(|id| self.object(id)));
                Expr::Shape(Box::new(ImageShape { image_type, sizes, parent }))
            }
            (Argument::Bytes(source), "strings") => {
                let text = source.split(|&byte| byte == 0).next().unwrap_or_default();
                self.code.sources.push(CString::new(text).expect("it ends before any NUL"));
                Expr::Source(self.code.sources.len() - 1)
            }
            (Argument::Bytes(value), "value") => Expr::Bytes(value.clone()),
            (Argument::Bytes(text), _) => Expr::text(&**text),
            (Argument::Given, "event_out") => Expr::Address(
                self.new_place(index, call.event_made().expect("the form has been checked")),
            ),
            (Argument::Given, "out") => Expr::Address(self.new_places(&call.made)),
            _ => Expr::Number(0),
        }
    }

    /// `before` and `later` take the steps around the call.
    fn address(
        &mut self,
        index: Index,
        argument: &Argument,
        before: &mut Vec<Step>,
        later: &mut Vec<Step>,
    ) -> Expr {
        let call = &self.checked.calls[index];
        match argument {
            &Argument::Svm(id, offset) => self.object(id).byte_offset(offset),
            &Argument::Mapping(id, _) => {
                before.extend(self.write_mapping(index, id));
                self.mapping(id).0
            }
            Argument::Data(_)
                if call.call.makes_memory() && call.number("flags") & CL_MEM_USE_HOST_PTR != 0 =>
            {
                let (data, host) =
                    (self.input(index), self.checked.facts[index].host.expect("data has its rows"));
                let lent = self.scratch(call.thread, "lent", |own| own.variable("lent", "void *"));
                // A driver may take the last row and the last slice to be as long as the others.
                let padding = host.slice_pitch * host.slices - host.end();
                before.push(Step::Intrinsic(
                    Intrinsic::Lend,
                    vec![data, host.end().into(), padding.into()],
                    Some(lent.into()),
                ));
                let arguments = vec![self.object(call.made[0]), Expr::FreeLent, Expr::get(lent)];
                later.push(plain_call(clSetMemObjectDestructorCallback, arguments));
                Expr::get(lent)
            }
            Argument::Data(_) => self.input(index),
            Argument::Given => {
                Expr::get(self.receiver(index).expect("the check has found it to be a read"))
            }
            _ => match self.is_poisoned(call) {
                Some(is_first) => {
                    let bytes = self.checked.memory.objects[&call.made[0]].whole.bytes();
                    is_first.with(Operator::Times, self.noise(0, bytes))
                }
                None => Expr::null(),
            },
        }
    }

    /// `earlier` are the arguments before it.
    fn pointer(&mut self, index: Index, name: &str, argument: &Argument, earlier: &[Expr]) -> Expr {
        let call = &self.checked.calls[index];
        let notification = |own: &mut Self, c_type| {
            Expr::Callback(own.routine(
                call.number.to_string(),
                RoutineKind::Notification(c_type),
                Vec::new(),
            ))
        };
        match (name, argument, call.call) {
            ("binaries", Argument::Blobs(all), _) => {
                Expr::List("const unsigned char *", all.iter().cloned().map(Expr::Bytes).collect())
            }
            ("names", Argument::Blobs(all), _) => {
                Expr::List("const char *", all.iter().map(|name| Expr::text(&**name)).collect())
            }
            (_, Argument::Blobs(only), _) => Expr::Bytes(only[0].clone()),
            ("lengths", ..) if let Argument::Blobs(all) = call.get("binaries") => {
                list("size_t", &Vec::from_iter(all.iter().map(|binary| binary.len() as u64)))
            }
            ("callback", _, clSetEventCallback) => Expr::Callback(self.callback(index)),
            ("callback", _, clSetMemObjectDestructorCallback) => notification(self, "cl_mem"),
            ("callback", _, clSetContextDestructorCallback) => notification(self, "cl_context"),
            ("user_data", ..) if let Some(&Expr::Callback(routine)) = earlier.last() => {
                Expr::CallbackData(routine)
            }
            ("row_pitch", ..) => {
                let pitches =
                    ["row_pitch", "slice_pitch"].map(|name| self.variable(name, "size_t"));
                self.variables.pitches.insert(call.made[0], pitches);
                Expr::address(pitches[0])
            }
            ("slice_pitch", Argument::Given, _) => {
                Expr::address(self.variables.pitches[&call.made[0]][1])
            }
            ("out", ..) if call.saw_an_end() => Expr::address(self.status(call)),
            ("out", ..) if Self::is_answered(call) => {
                Expr::get(
                    self.scratch(call.thread, "answer", |own| own.memory("answer", ANSWER_BYTES)),
                )
            }
            ("size_out", ..) if *argument != Argument::Null || !Self::is_answered(call) => {
                Expr::address(
                    self.scratch(call.thread, "size", |own| own.variable("size", "size_t")),
                )
            }
            // Without its callback, a build returns only when it is done.
            _ => Expr::null(),
        }
    }
}

/// Each list gets its end, and a partition by counts has two.
fn properties(call: Call, numbers: &[u64]) -> Expr {
    let ended = |c_type, zeros: &[u64]| list(c_type, &[numbers, zeros].concat());
    match call {
        clCreateContext => {
            let platform = vec![
                Expr::Named("CL_CONTEXT_PLATFORM".into(), cl3::context::CL_CONTEXT_PLATFORM as i64),
                Expr::Platform,
                0.into(),
            ];
            Expr::List("cl_context_properties", platform)
        }
        clCreateSubDevices => ended("cl_device_partition_property", &[0, 0]),
        clCreateCommandQueueWithProperties => ended("cl_queue_properties", &[0]),
        clCreateSamplerWithProperties => ended("cl_sampler_properties", &[0]),
        _ => Expr::null(),
    }
}

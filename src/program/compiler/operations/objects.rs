//! Devices, contexts and queues, and the references to objects of every kind.

use super::{counted, given_name};
use crate::model::Call;
use crate::program::code::{Expr, Intrinsic, Place, RoutineId, RoutineKind, Step, named};
use crate::program::compiler::names::{Class, DEFAULT_CONTEXT, Kind, Memory, Name};
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note, Phase};
use crate::program::grammar::Keyword;
use crate::program::lint::facts::Fact;
use crate::program::problem::{Result, Rule, refuse};
use crate::program::syntax::Parameter;

const MOST_SUB_DEVICES: u64 = 64;
const MOST_QUEUES: u64 = 1024;

pub fn sub_devices(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let count = words.constant("a count")?;
    if !(1..=MOST_SUB_DEVICES).contains(&count) {
        return refuse(
            c.line,
            format!("cannot make {count} sub-devices"),
            format!("give 1 to {MOST_SUB_DEVICES}"),
        );
    }
    c.code.needs.sub_devices = c.code.needs.sub_devices.max(count as u32);
    let name = c.new_name(given_name(words)?, Kind::SubDevices, c.line, Some(count))?;
    let mut properties = vec![named!(device::CL_DEVICE_PARTITION_BY_COUNTS)];
    properties.extend((0..count).map(|_| 1.into()).chain([0.into(), 0.into()]));
    let properties = Expr::List("cl_device_partition_property", properties);
    let arguments = vec![
        Expr::Device,
        properties,
        count.into(),
        Expr::Address(element(&name, 0.into())),
        Expr::null(),
    ];
    c.call(Call::clCreateSubDevices, arguments)?;
    c.declare(name);
    Ok(())
}

pub fn element(name: &Name, index: Expr) -> Place {
    Place { variable: name.variable, index: name.count.map(|_| index.into()) }
}

pub fn context(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let devices = words.peek().map(|_| c.named(words.name("sub-devices")?)).transpose()?;
    if let Some(devices) =
        devices.as_ref().filter(|devices| !matches!(devices.kind, Kind::SubDevices))
    {
        return c.wrong_kind(devices, "a set of sub-devices");
    }
    let name =
        c.new_name(given_name(words)?, Kind::Context(devices.map(Box::new)), c.line, None)?;
    create_context(c, &name)?;
    c.declare(name);
    Ok(())
}

pub fn create_context(c: &mut Compiler, name: &Name) -> Result<()> {
    // Without the platform, the specification leaves its choice to the implementation.
    let platform = named!(context::CL_CONTEXT_PLATFORM);
    let properties = Expr::List("cl_context_properties", vec![platform, Expr::Platform, 0.into()]);
    let [count, devices] = match &name.kind {
        Kind::Context(Some(devices)) => {
            [devices.count.unwrap_or(1).into(), Expr::Address(element(devices, 0.into()))]
        }
        _ => counted("cl_device_id", vec![Expr::Device]),
    };
    c.create(
        name.variable,
        Call::clCreateContext,
        vec![properties, count, devices, Expr::null(), Expr::null()],
    )
}

/// The context that `in` names, or else the default one.
pub fn context_of(c: &mut Compiler, words: &mut Words) -> Result<Name> {
    let Some(text) = words.name_option(Keyword::In)? else { return Ok(c.default_context()) };
    let name = c.named(text)?;
    if matches!(name.kind, Kind::Context(_)) { Ok(name) } else { c.wrong_kind(&name, "a context") }
}

/// Device number `index` of a context.
pub fn device_of(c: &mut Compiler, context: &Name, index: u64) -> Result<Expr> {
    match &context.kind {
        Kind::Context(Some(devices)) if Some(index) < devices.count => {
            c.uses(devices);
            Ok(Expr::Get(element(devices, index.into())))
        }
        _ if index == 0 => Ok(Expr::Device),
        _ => refuse(
            c.line,
            format!("the context has no device {index}"),
            "count its sub-devices from 0",
        ),
    }
}

pub fn queue_flags(in_order: bool, profiling: bool) -> Expr {
    Expr::flags([
        (!in_order).then(|| named!(command_queue::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)),
        profiling.then(|| named!(command_queue::CL_QUEUE_PROFILING_ENABLE)),
    ])
}

pub fn queue(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let follows_order = words.parameter(Parameter::Order);
    let in_order = !(words.flag(Keyword::OutOfOrder) || follows_order && c.setting.out_of_order);
    let profiling = words.flag(Keyword::Profiling) || c.setting.profile;
    // The line has been moved already, if the threads share its queue.
    let follows_queue = words.parameter(Parameter::Queue);
    // Each thread keeps to one of them, so to the lint they are one queue that threads share.
    let count = words.constant_option(Keyword::Count)?;
    match count {
        Some(_) if !c.part.shared || follows_queue => {
            let message = "only a queue that threads share has a `count`";
            return refuse(c.line, message, "make it above the threads' block, without `$queue`");
        }
        Some(count) if !(1..=MOST_QUEUES).contains(&count) => {
            let way_out = format!("give a count from 1 to {MOST_QUEUES}");
            return refuse(c.line, format!("cannot make {count} queues"), way_out);
        }
        _ => {}
    }
    let context = context_of(c, words)?;
    let with_properties = words.optional_mode()?.is_some();
    let device = device_of(c, &context, words.constant_option(Keyword::Device)?.unwrap_or(0))?;
    c.code.needs.out_of_order |= !in_order;
    let name =
        c.new_name(given_name(words)?, Kind::Queue { in_order, profiling }, context.object, count)?;
    let flags = queue_flags(in_order, profiling);
    let (call, properties) = if with_properties {
        let list = vec![named!(command_queue::CL_QUEUE_PROPERTIES), flags, 0.into()];
        (Call::clCreateCommandQueueWithProperties, Expr::List("cl_queue_properties", list))
    } else {
        (Call::clCreateCommandQueue, flags)
    };
    c.count_to(count.unwrap_or(1).into(), |c, index| {
        c.create(element(&name, index), call, vec![Expr::get(context.variable), device, properties])
    })?;
    c.declare(name);
    Ok(())
}

/// The calls that retain and release an object of this kind.
fn reference_calls(kind: &Kind) -> Option<(Option<Call>, Call)> {
    Some(match kind {
        Kind::SubDevices => (None, Call::clReleaseDevice),
        Kind::Context(_) => (Some(Call::clRetainContext), Call::clReleaseContext),
        Kind::Queue { .. } => (Some(Call::clRetainCommandQueue), Call::clReleaseCommandQueue),
        Kind::Memory(memory) if memory.class == Class::Svm => {
            (None, memory.pointer_call(Call::clSVMFree))
        }
        Kind::Memory(_) => (Some(Call::clRetainMemObject), Call::clReleaseMemObject),
        Kind::Program(_) => (Some(Call::clRetainProgram), Call::clReleaseProgram),
        Kind::Sampler => (Some(Call::clRetainSampler), Call::clReleaseSampler),
        Kind::CommandBuffer(_) => {
            (Some(Call::clRetainCommandBufferKHR), Call::clReleaseCommandBufferKHR)
        }
        Kind::Kernel(_) => (Some(Call::clRetainKernel), Call::clReleaseKernel),
        Kind::Event(_) => (Some(Call::clRetainEvent), Call::clReleaseEvent),
        Kind::Mapping(_) | Kind::Thread(_) | Kind::Signal | Kind::Callback | Kind::Destructor => {
            return None;
        }
    })
}

pub fn is_released(name: &Name) -> bool {
    reference_calls(&name.kind).is_some()
}

pub fn retain(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let old = c.named(words.name("an object")?)?;
    let (Some((Some(call), _)), None, false) =
        (reference_calls(&old.kind), old.count, c.has_failed_event)
    else {
        return refuse(
            c.line,
            format!("`{}` cannot be retained here", old.text),
            "retain a single OpenCL object, before any `fail`",
        );
    };
    let name = c.new_name(given_name(words)?, old.kind.clone(), old.context, None)?;
    c.call(call, vec![Expr::get(old.variable)])?;
    c.set(name.variable, Expr::get(old.variable));
    c.declare(Name {
        object: old.object,
        is_common: old.is_common,
        relies_on: old.relies_on,
        ..name
    });
    Ok(())
}

fn note_release(c: &mut Compiler) {
    if c.phase != Phase::TearDown && !c.part.shared {
        c.note(Note::Releases);
    }
}

/// Releases a program that has no name, since it only led to another.
pub fn release_temporary(c: &mut Compiler, program: Expr) -> Result<()> {
    note_release(c);
    c.fact(Fact::ReleasedTemporary);
    release_handle(c, Call::clReleaseProgram, vec![program])
}

/// Notes the release of a name, and gives the call that does it.
fn end_reference(c: &mut Compiler, name: &Name) -> Result<Call> {
    let Some((_, call)) = reference_calls(&name.kind) else {
        return c.wrong_kind(name, "an OpenCL object");
    };
    let is_event = call == Call::clReleaseEvent;
    if c.in_callback() && !is_event {
        check_release_in_callback(c, call)?;
    }
    if !is_event {
        note_release(c);
    }
    match &name.kind {
        Kind::Queue { .. } => c.fact(Fact::Flushed(name.object)),
        Kind::Memory(memory) if memory.class == Class::Svm => {
            c.fact(Fact::Freed(memory.access(true)))
        }
        _ => {}
    }
    if name.line != DEFAULT_CONTEXT {
        c.end(name, "release")?;
        c.fact(Fact::Released { name: name.line, is_event });
    }
    Ok(call)
}

fn check_release_in_callback(c: &Compiler, call: Call) -> Result<()> {
    let never_blocks = [Call::clReleaseMemObject, Call::clReleaseKernel, Call::clReleaseProgram];
    let message = if !never_blocks.contains(&call) {
        "this release can wait for the driver's threads, on one of which the callback may be running"
    } else if c.noted(Note::UserEvents) {
        "this release would have to wait until no thread has an unset user event"
    } else {
        return Ok(());
    };
    Rule::Callbacks.refuse(c.line, message, "release it after the callback")
}

fn release_handle(c: &mut Compiler, call: Call, arguments: Vec<Expr>) -> Result<()> {
    if call == Call::clReleaseEvent {
        return c.call(call, arguments);
    }
    c.exclusion(Intrinsic::Enter, -1);
    c.call(call, arguments)?;
    c.exclusion(Intrinsic::Leave, -1);
    Ok(())
}

pub fn release(c: &mut Compiler, name: &Name) -> Result<()> {
    let context = matches!(name.kind, Kind::Memory(Memory { class: Class::Svm, .. }))
        .then(|| Expr::get(c.context_name(name).variable));
    let call = end_reference(c, name)?;
    c.count_to(name.count.unwrap_or(1).into(), |c, index| {
        release_handle(
            c,
            call,
            context.into_iter().chain([Expr::Get(element(name, index))]).collect(),
        )
    })
}

/// A routine that does one thing to the object that it is given.
pub fn action(
    c: &mut Compiler,
    name: &str,
    write: impl FnOnce(&mut Compiler) -> Result<()>,
) -> Result<RoutineId> {
    let routine = c.new_routine(name, RoutineKind::Action);
    c.within(routine, write)?;
    Ok(routine)
}

pub fn release_named(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let option = words.choice(&[Keyword::Together, Keyword::AtExit])?;
    let texts = words.names("an object")?;
    let Some(option) = option else {
        return texts
            .into_iter()
            .try_for_each(|text| c.named(text).and_then(|name| release(c, &name)));
    };
    let names = texts.into_iter().map(|text| c.named(text)).collect::<Result<Vec<_>>>()?;
    let calls = names.iter().map(|name| end_reference(c, name)).collect::<Result<Vec<_>>>()?;
    let call = calls[0];
    let is_plain = calls.iter().all(|&other| other == call)
        && ![Call::clSVMFree, Call::clMemFreeINTEL].contains(&call)
        && names.iter().all(|name| name.count.is_none());
    let routine = action(c, "release", |c| release_handle(c, call, vec![Expr::Argument]))?;
    c.timed()?;
    let step = match (option, &names[..]) {
        (Keyword::Together, [mine, theirs]) if is_plain && !c.in_callback() && !c.part.shared => {
            Step::Together(routine, Expr::get(mine.variable), Expr::get(theirs.variable))
        }
        (Keyword::Together, _) => {
            return refuse(
                c.line,
                "`together` takes two single objects of one kind, on a thread",
                "release them one by one",
            );
        }
        (_, [name]) if is_plain && c.is_directly_in_thread() && !c.noted(Note::UserEvents) => {
            Step::AtExit(routine, Expr::get(name.variable))
        }
        _ => {
            let message = "`at-exit` takes one single object, directly in a `thread` block, in a file without user events";
            return refuse(c.line, message, "release it in the ordinary way");
        }
    };
    c.step(step);
    Ok(())
}

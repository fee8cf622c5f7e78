//! Making memory objects.

use super::command::queue;
use super::given_name;
use super::objects::{context_of, element};
use crate::model::{Call, USM_EXTENSION};
use crate::program::code::{Expr, Intrinsic, OnError, Operator, PAGE, Place, Step, named};
use crate::program::compiler::names::{Class, Kind, Memory, Name, Region};
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note};
use crate::program::grammar::{Keyword, Verb};
use crate::program::limits;
use crate::program::lint::facts::{Blocker, Fact};
use crate::program::problem::{Result, refuse};

pub const LIMITS: &[Keyword] = &[Keyword::ReadOnly, Keyword::WriteOnly];

/// The options that buffers and images share.
pub struct Flags {
    host: Option<Keyword>,
    pinned: bool,
    limit: Option<Keyword>,
}

impl Flags {
    pub fn read(c: &Compiler, words: &mut Words) -> Result<Self> {
        let host = words.choice(&[Keyword::CopyHost, Keyword::UseHost])?;
        let pinned = words.flag(Keyword::AllocHost);
        if pinned && host == Some(Keyword::UseHost) {
            return words.usage_error("`use-host` and `alloc-host` exclude each other");
        }
        let host = host.or(c.compares_with_first_run().then_some(Keyword::CopyHost));
        Ok(Self { host, pinned, limit: words.choice(LIMITS)? })
    }

    fn expr(&self) -> Expr {
        let host = self.host.map(|host| match host {
            Keyword::UseHost => named!(memory::CL_MEM_USE_HOST_PTR),
            _ => named!(memory::CL_MEM_COPY_HOST_PTR),
        });
        Expr::flags([
            Some(access_flag(self.limit)),
            host,
            self.pinned.then(|| named!(memory::CL_MEM_ALLOC_HOST_PTR)),
        ])
    }
}

pub fn access_flag(limit: Option<Keyword>) -> Expr {
    match limit {
        None => named!(memory::CL_MEM_READ_WRITE),
        Some(Keyword::ReadOnly) => named!(memory::CL_MEM_READ_ONLY),
        Some(_) => named!(memory::CL_MEM_WRITE_ONLY),
    }
}

pub fn check_size(c: &Compiler, bytes: u64) -> Result<()> {
    if bytes == 0 || !bytes.is_multiple_of(4) || bytes > limits::OBJECT_BYTES {
        return refuse(
            c.line,
            format!("no object can have {bytes} bytes"),
            "give a multiple of 4, up to 1024GiB",
        );
    }
    Ok(())
}

/// An object that is no part of another.
pub fn new_root(
    c: &mut Compiler,
    words: &Words,
    context: &Name,
    class: Class,
    bytes: u64,
    count: Option<u64>,
) -> Result<(Name, Memory)> {
    let (text, all_bytes) = (given_name(words)?, bytes.saturating_mul(count.unwrap_or(1)));
    check_size(c, bytes)?;
    check_size(c, all_bytes)?;
    c.part.footprint.device += all_bytes;
    c.part.footprint.largest_object = c.part.footprint.largest_object.max(bytes);
    let memory = Memory {
        class,
        bytes,
        root: c.line,
        origins: 0.into(),
        origin: 0.into(),
        is_slice: false,
        is_unified: words.statement.verb == Verb::Usm,
        limit: None,
        model: c.new_model(text, all_bytes),
    };
    Ok((c.new_name(text, Kind::Memory(memory.clone()), context.object, count)?, memory))
}

/// Makes the objects of `name`, each by `call`, with `shape` between the flags and the host pointer.
pub fn create(
    c: &mut Compiler,
    (mut name, memory): (Name, Memory),
    context: &Name,
    flags: &Flags,
    call: Call,
    shape: Vec<Expr>,
) -> Result<()> {
    let (count, bytes) = (name.count.unwrap_or(1), memory.bytes);
    name.kind = Kind::Memory(Memory { limit: flags.limit, ..memory.clone() });
    if flags.host.is_none() {
        c.model_nothing(&memory, count * bytes);
    }
    c.count_to(count.into(), |c, index| {
        let place = element(&name, index.clone());
        let mut host = Expr::null();
        if flags.host.is_some() {
            host = c.fresh(bytes);
            let region = Region::element(c, &name, index)?;
            c.model_write(&region, &host)?;
        }
        let lent = flags.host == Some(Keyword::UseHost);
        if lent {
            c.part.footprint.host += count * (bytes + PAGE as u64);
            host = lend(c, host, bytes);
        }
        let arguments =
            [vec![Expr::get(context.variable), flags.expr()], shape, vec![host.clone()]];
        c.create(place.clone(), call, arguments.concat())?;
        if lent {
            c.call(
                Call::clSetMemObjectDestructorCallback,
                vec![Expr::Get(place), Expr::FreeLent, host],
            )?;
        }
        Ok(())
    })?;
    c.declare(name);
    Ok(())
}

pub fn lend(c: &mut Compiler, data: Expr, bytes: u64) -> Expr {
    let lent = c.scratch("lent", "cl_uint *");
    c.untimed();
    c.step(Step::Intrinsic(Intrinsic::Lend, vec![data, bytes.into()], Some(lent.into())));
    Expr::get(lent)
}

fn count_of(c: &mut Compiler, words: &mut Words) -> Result<Option<u64>> {
    let count = words.constant_option(Keyword::Count)?;
    if let Some(count) = count
        && !(1..=limits::COUNT).contains(&count)
    {
        return refuse(
            c.line,
            format!("cannot make {count} buffers"),
            format!("give a count from 1 to {}", limits::COUNT),
        );
    }
    c.code.most_in_turn = c.code.most_in_turn.max(count.unwrap_or(0));
    Ok(count)
}

pub fn buffer(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let (flags, count) = (Flags::read(c, words)?, count_of(c, words)?);
    let context = context_of(c, words)?;
    let bytes = words.constant("a size")?;
    let made = new_root(c, words, &context, Class::Buffer, bytes, count)?;
    create(c, made, &context, &flags, Call::clCreateBuffer, vec![bytes.into()])
}

/// SVM, or unified shared memory on the device.
pub fn pointer(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let (count, context) = (count_of(c, words)?, context_of(c, words)?);
    let bytes = words.constant("a size")?;
    let (name, memory) = new_root(c, words, &context, Class::Svm, bytes, count)?;
    let handle = Expr::get(context.variable);
    let (call, arguments) = if !memory.is_unified {
        c.code.needs.svm = true;
        (Call::clSVMAlloc, vec![handle, access_flag(None), bytes.into(), 0.into()])
    } else if matches!(context.kind, Kind::Context(None)) {
        c.code.needs.extension = Some(USM_EXTENSION);
        let arguments = vec![handle, Expr::Device, Expr::null(), bytes.into(), 0.into()];
        (Call::clDeviceMemAllocINTEL, arguments)
    } else {
        return refuse(c.line, "only one device can use this memory", "use `svm` with sub-devices");
    };
    c.model_nothing(&memory, bytes * count.unwrap_or(1));
    c.count_to(count.unwrap_or(1).into(), |c, index| {
        c.create(element(&name, index), call, arguments)
    })?;
    c.declare(name);
    Ok(())
}

/// Makes and writes buffers, with little address space left, until the driver refuses one.
pub fn exhaust(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let Some(bytes) = words.constant_option(Keyword::Size)? else {
        return words.usage_error("`exhaust` lacks a `size`");
    };
    let queue = queue(c, words)?;
    let room = words.constant("the room to leave")?;
    check_size(c, bytes)?;
    check_size(c, room)?;
    let count = room / bytes + 8;
    if count > limits::COUNT {
        return refuse(
            c.line,
            format!("this takes more than {} buffers", limits::COUNT),
            "give a larger `size`",
        );
    }
    if !c.program.header.one_thread || c.noted(Note::UserEvents) || c.part.threads > 0 {
        let way_out = "put `threads 1` at the top, and use no `thread` and no user event";
        return refuse(c.line, "`exhaust` limits the whole process", way_out);
    }
    let (context, queue) = (Expr::get(c.context_name(&queue).variable), c.handle(&queue));
    c.code.needs.cpu_only = true;
    c.code.needs_whole_process = true;
    c.part.footprint.device += room;
    c.part.footprint.largest_object = c.part.footprint.largest_object.max(bytes);
    let (buffers, refusal) = (c.variable("buffers", "cl_mem"), c.variable("refusal", "cl_int"));
    c.code.variables[buffers].length = Some(count as usize);
    let element = |index: Expr| Place { variable: buffers, index: Some(index.into()) };
    let data = c.fresh(4);
    c.intrinsic(Intrinsic::LimitMemory, vec![room.into()]);
    c.count_to(count.into(), |c, index| {
        let buffer = element(index);
        let arguments = vec![context, access_flag(None), bytes.into(), Expr::null()];
        c.call_for(Some(buffer.clone()), OnError::Ignore, Call::clCreateBuffer, arguments)?;
        c.step(Step::If(
            Expr::Get(buffer.clone()).with(Operator::Equals, Expr::null()),
            vec![Step::Break],
        ));
        let start =
            [queue.clone(), Expr::Get(buffer), named!(types::CL_TRUE), 0.into(), 4.into(), data];
        let arguments = [&start[..], &[0.into(), Expr::null(), Expr::null()]].concat();
        c.call_for(Some(refusal.into()), OnError::Ignore, Call::clEnqueueWriteBuffer, arguments)?;
        c.step(Step::If(Expr::Status(refusal), vec![Step::Break]));
        Ok(())
    })?;
    c.call_for(None, OnError::Ignore, Call::clFinish, vec![queue])?;
    c.intrinsic(Intrinsic::LimitMemory, vec![0.into()]);
    c.count_to(count.into(), |c, index| {
        c.when(Expr::Get(element(index.clone())), |c| {
            c.call(Call::clReleaseMemObject, vec![Expr::Get(element(index.clone()))])?;
            c.step(Step::Set(element(index), Expr::null()));
            Ok(())
        })
    })?;
    c.fact(Fact::MayBlock(Blocker::AnyQueue));
    Ok(())
}

//! Every operation of the language. Its entry here and its function are all that describe it.

mod command;
mod events;
mod launch;
mod mapping;
mod memory;
mod objects;
mod region;
mod threads;
mod transfers;

pub(super) use objects::{create_context, is_released, release};
pub(super) use region::Region;
pub(super) use threads::{await_callback, join};

use super::code::Expr;
use super::compiler::Compiler;
use super::compiler::words::Words;
use super::problem::Result;
use Placing::{Anywhere, InLoop, OnStressThread, OutsideCallbacks};

pub struct Operation {
    pub verb: &'static str,
    /// With `NAME =` if it makes something, and a last colon if it opens a block.
    pub usage: &'static str,
    /// The title of the specification's section. `None` if it makes no call.
    pub section: Option<&'static str>,
    pub placing: Placing,
    pub(super) compile: fn(&mut Compiler, &mut Words) -> Result<()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placing {
    Anywhere,
    OutsideCallbacks,
    InLoop,
    /// Directly in a thread's set-up or loop.
    OnStressThread,
}

macro_rules! operations {
    ($($section:expr => { $($verb:literal, $placing:ident, $compile:path, $usage:literal;)* })*) => {
        &[$($(Operation { verb: $verb, usage: $usage, section: $section, placing: $placing, compile: $compile },)*)*]
    };
}

const OPERATIONS: &[Operation] = operations! {
    Some("Contexts") => {
        "context", OutsideCallbacks, objects::context, "NAME = context [SUB-DEVICES]";
    }
    Some("Partitioning a Device") => {
        "sub-devices", OutsideCallbacks, objects::sub_devices, "NAME = sub-devices N";
    }
    Some("Command-Queues") => {
        "queue", OutsideCallbacks, objects::queue, "NAME = queue [out-of-order] [profiling] [in CONTEXT] [device N]";
    }
    Some("Buffer Objects") => {
        "buffer", OutsideCallbacks, memory::buffer, "NAME = buffer BYTES [copy-host|use-host] [alloc-host] [read-only|write-only] [count N] [in CONTEXT]";
        "sub", OutsideCallbacks, memory::sub, "NAME = sub BUFFER at BYTES size BYTES [read-only|write-only]";
        "exhaust", OutsideCallbacks, memory::exhaust, "exhaust QUEUE BYTES size BYTES";
    }
    Some("Image Objects") => {
        "image", OutsideCallbacks, memory::image, "NAME = image WIDTH,HEIGHT [copy-host|use-host] [alloc-host] [read-only|write-only] [in CONTEXT]";
    }
    Some("Shared Virtual Memory") => {
        "svm", OutsideCallbacks, memory::svm, "NAME = svm BYTES [in CONTEXT]";
    }
    Some("Reading, Writing and Copying Buffer and Image Objects") => {
        "write", Anywhere, transfers::write, "[EVENT =] write QUEUE MEMORY [REGION] [after EVENT...] [blocking|await]";
        "read", Anywhere, transfers::read, "[EVENT =] read QUEUE MEMORY [REGION] [after EVENT...] [blocking|await]";
        "copy", Anywhere, transfers::copy, "[EVENT =] copy QUEUE FROM INTO [REGION] [to PLACE] [after EVENT...] [await]";
        "fill", Anywhere, transfers::fill, "[EVENT =] fill QUEUE MEMORY [REGION] [after EVENT...] [await]";
    }
    Some("Accessing Mapped Regions of a Memory Object") => {
        "map", OutsideCallbacks, mapping::map, "NAME = map QUEUE MEMORY read|write|overwrite [REGION] [after EVENT...] [blocking|await]";
        "unmap", OutsideCallbacks, mapping::unmap, "[EVENT =] unmap QUEUE MAPPING [after EVENT...] [await]";
    }
    Some("Migrating Memory Objects") => {
        "migrate", Anywhere, transfers::migrate, "[EVENT =] migrate QUEUE MEMORY [to-host] [discard] [after EVENT...] [await]";
    }
    Some("Program Objects") => {
        "program", OutsideCallbacks, launch::program, "NAME = program add|mix|shape|transpose|\"FILE\" [\"OPTIONS\"] [in CONTEXT]";
    }
    Some("Executing Kernels") => {
        "kernel", OutsideCallbacks, launch::kernel, "NAME = kernel PROGRAM [\"FUNCTION\"]";
        "launch", Anywhere, launch::launch, "[EVENT =] launch QUEUE KERNEL ARGUMENT... [items N|groups N] [group N] [at N] [after EVENT...] [await]";
    }
    Some("Markers, Barriers and Waiting for Events") => {
        "marker", Anywhere, events::marker, "[EVENT =] marker QUEUE [after EVENT...] [await]";
        "barrier", Anywhere, events::barrier, "[EVENT =] barrier QUEUE [after EVENT...] [await]";
    }
    Some("Flush and Finish") => {
        "flush", Anywhere, events::flush, "flush QUEUE";
        "finish", OutsideCallbacks, events::finish, "finish QUEUE";
    }
    Some("Event Objects") => {
        "wait", OutsideCallbacks, events::wait, "wait EVENT...";
        "poll", OutsideCallbacks, events::poll, "poll EVENT [for TIME]";
        "expect", Anywhere, events::expect, "expect complete|pending EVENT...";
        "user-event", OutsideCallbacks, events::user_event, "NAME = user-event [in CONTEXT]";
        "set", Anywhere, events::set, "set USER-EVENT... [together]";
        "fail", OutsideCallbacks, events::fail, "fail USER-EVENT... [together]";
        "on", OnStressThread, threads::on, "[NAME =] on EVENT [submitted|running]:";
    }
    Some("Retaining and Releasing Objects") => {
        "retain", OutsideCallbacks, objects::retain, "NAME = retain OBJECT";
        "release", Anywhere, objects::release_named, "release OBJECT... [together|at-exit]";
        "destructor", OutsideCallbacks, memory::destructor, "destructor MEMORY";
    }
    None => {
        "thread", OnStressThread, threads::thread, "thread NAME:";
        "join", OnStressThread, threads::join_named, "join THREAD...";
        "signal", OutsideCallbacks, threads::signal, "signal NAME";
        "await", OutsideCallbacks, threads::await_named, "await SIGNAL|CALLBACK...";
        "sleep", OutsideCallbacks, threads::sleep, "sleep TIME";
        "repeat", OutsideCallbacks, threads::repeat, "repeat N:";
        "stage", InLoop, threads::stage, "stage [NAME]";
    }
};

pub fn all() -> impl Iterator<Item = &'static Operation> {
    OPERATIONS.iter()
}

pub fn find(verb: &str) -> Option<&'static Operation> {
    all().find(|operation| operation.verb == verb)
}

/// Whether a statement with this verb calls the driver.
pub fn is_operation(verb: &str) -> bool {
    find(verb).is_some_and(|operation| operation.section.is_some())
}

/// The name that the statement gives.
fn given_name<'a>(words: &Words<'a>) -> Result<&'a str> {
    match &words.statement.name {
        Some(name) => Ok(name),
        None => words.misread(format!("what `{}` makes needs a name", words.statement.verb)),
    }
}

/// The two arguments that give a list of handles.
fn counted(c_type: &'static str, handles: Vec<Expr>) -> [Expr; 2] {
    let count = (handles.len() as u64).into();
    match &handles[..] {
        [] => [count, Expr::null()],
        [Expr::Get(only)] => [count, Expr::Address(only.clone())],
        _ => [count, Expr::List(c_type, handles)],
    }
}

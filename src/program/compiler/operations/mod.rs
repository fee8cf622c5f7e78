//! The code and the facts of each operation that the grammar declares.

mod arguments;
mod command;
mod command_buffers;
mod destructors;
mod events;
mod images;
mod launch;
mod mapping;
mod memory;
mod objects;
mod programs;
mod queries;
mod threads;
mod transfers;
mod views;

pub(super) use objects::{create_context, is_released, release};

pub(super) use threads::{await_callback, await_notification, join};

use super::Compiler;
use super::words::Words;
use crate::program::code::Expr;
use crate::program::grammar::Verb;
use crate::program::problem::Result;

type Compile = fn(&mut Compiler, &mut Words) -> Result<()>;

/// `None` for a line of the header, or a block around the threads' lines.
pub(super) fn compiler_of(verb: Verb) -> Option<Compile> {
    Some(match verb {
        Verb::Context => objects::context,
        Verb::SubDevices => objects::sub_devices,
        Verb::Queue => objects::queue,
        Verb::Buffer => memory::buffer,
        Verb::Sub => views::sub,
        Verb::Slice => views::slice,
        Verb::Exhaust => memory::exhaust,
        Verb::Image | Verb::ImageArray => images::image,
        Verb::ImageOver => images::image_over,
        Verb::Sampler => images::sampler,
        Verb::Svm | Verb::Usm => memory::pointer,
        Verb::Free => transfers::free,
        Verb::Write => transfers::write,
        Verb::Read => transfers::read,
        Verb::Copy => transfers::copy,
        Verb::Fill => transfers::fill,
        Verb::Map => mapping::map,
        Verb::Unmap => mapping::unmap,
        Verb::Migrate => transfers::migrate,
        Verb::Program => programs::program,
        Verb::Kernel => programs::kernel,
        Verb::Build => programs::build,
        Verb::Clone => arguments::clone,
        Verb::Launch => launch::launch,
        Verb::Native => launch::native,
        Verb::CommandBuffer => command_buffers::command_buffer,
        Verb::Enqueue => command_buffers::enqueue,
        Verb::Query => queries::query,
        Verb::Marker => events::marker,
        Verb::Barrier => events::barrier,
        Verb::Flush => events::flush,
        Verb::Finish => events::finish,
        Verb::Wait => events::wait,
        Verb::Poll => events::poll,
        Verb::Expect => events::expect,
        Verb::UserEvent => events::user_event,
        Verb::Set => events::set,
        Verb::Fail => events::fail,
        Verb::On => threads::on,
        Verb::Retain => objects::retain,
        Verb::Release => objects::release_named,
        Verb::Destructor => destructors::destructor,
        Verb::Thread => threads::thread,
        Verb::Join => threads::join_named,
        Verb::Signal => threads::signal,
        Verb::Await => threads::await_named,
        Verb::Sleep => threads::sleep,
        Verb::Repeat => threads::repeat,
        Verb::Stage => threads::stage,
        _ => return None,
    })
}

/// The name that the statement gives.
fn given_name<'a>(words: &Words<'a>) -> Result<&'a str> {
    match &words.statement.name {
        Some(name) => Ok(name),
        None => words.usage_error(format!("what `{}` makes needs a name", words.statement.verb)),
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

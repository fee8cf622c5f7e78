//! The destructor callbacks of memory objects and contexts.

use super::memory::lend;
use super::threads::callback;
use crate::model::Call;
use crate::program::code::{Expr, RoutineKind};
use crate::program::compiler::names::{Class, Kind, Name, Region};
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note, Phase};
use crate::program::problem::{Result, Rule, refuse};

pub fn destructor(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let name = c.named(words.name("a memory object or a context")?)?;
    if c.phase == Phase::Cycle && c.outlives_cycle(&name) {
        let message = format!("every cycle would add a callback that `{}` must keep", name.text);
        let way_out = "set it before `loop:`, or make the object in the loop";
        return Rule::NoGrowth.refuse(c.line, message, way_out);
    }
    if matches!(name.kind, Kind::Context(_)) { of_context(c, &name) } else { of_memory(c, &name) }
}

/// The callback frees a block: if it comes twice that is a crash, and if never, a leak.
fn of_memory(c: &mut Compiler, name: &Name) -> Result<()> {
    let region = Region::whole(c, name)?;
    if region.memory.class == Class::Svm {
        return refuse(c.line, "`svm` and `usm` have no destructor", "use a `buffer`");
    }
    let data = c.fresh(4);
    let block = lend(c, data, 4);
    c.call(Call::clSetMemObjectDestructorCallback, vec![region.handle, Expr::FreeLent, block])
}

/// The end of the context's block releases all that is in the context, and awaits the callback.
fn of_context(c: &mut Compiler, context: &Name) -> Result<()> {
    if c.part.shared || context.line != context.object || !c.is_open_here(context) {
        let message = format!("the end of this block does not delete `{}`", context.text);
        return refuse(
            c.line,
            message,
            "put this line beside the `context` line, in a thread's block",
        );
    }
    if c.noted(Note::FailedEvents) {
        return refuse(
            c.line,
            "a failed event may keep its context for ever",
            "leave this line out",
        );
    }
    let name = c.new_callback_name(&format!("destructor {}", context.text), Kind::Destructor)?;
    let kind = RoutineKind::Notification("cl_context");
    let ([function, data], _) = callback(c, kind, (name.variable, &name.text), |_| Ok(()))?;
    c.call(
        Call::clSetContextDestructorCallback,
        vec![Expr::get(context.variable), function, data],
    )?;
    c.declare(name);
    Ok(())
}

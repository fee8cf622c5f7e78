//! Command buffers: their commands are recorded once, and change the model each time that they run.

use super::command::{Command, queue};
use super::{counted, given_name};
use crate::model::{Call, FIRST_COMMAND_BUFFERS};
use crate::program::code::{Expr, Intrinsic, Step};
use crate::program::compiler::names::{Kind, Name, Recorded, Recording};
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note};
use crate::program::problem::{Result, refuse};
use crate::program::syntax::body;

/// Among the steps of recorded commands, only the model's work goes through rows.
fn changes_model(step: &Step) -> bool {
    use Intrinsic::{Copy, Fill, Follow};
    matches!(step, Step::Intrinsic(Copy | Fill | Follow(_), ..) | Step::Repeat { .. })
}

pub fn command_buffer(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let queue = queue(c, words)?;
    if !matches!(queue.kind, Kind::Queue { in_order: true, .. }) {
        let message = "a device may refuse a command buffer on an out-of-order queue";
        return refuse(c.line, message, "use an in-order queue");
    }
    if c.noted(Note::FailedEvents) {
        let message = "a failed event may leave a command buffer pending for ever";
        return refuse(c.line, message, "enqueue its commands directly");
    }
    c.code.needs.command_buffers.get_or_insert(FIRST_COMMAND_BUFFERS);
    let recorded = Recorded { queue: queue.object, ..Recorded::default() };
    let kind = Kind::CommandBuffer(recorded.clone());
    let name = c.new_name(given_name(words)?, kind, queue.context, None)?;
    let [count, queues] = counted("cl_command_queue", vec![c.handle(&queue)]);
    c.create(name.variable, Call::clCreateCommandBufferKHR, vec![count, queues, Expr::null()])?;

    let uses = vec![queue.line];
    c.recording = Some(Recording { handle: name.variable, last: None, recorded, uses });
    let steps = c.steps(|c| c.block(body(words.statement)))?;
    let Recording { recorded, mut uses, .. } = c.recording.take().expect("it was just begun");
    let (model_steps, calls) = steps.into_iter().partition(changes_model);
    c.append(calls);
    c.call(Call::clFinalizeCommandBufferKHR, vec![Expr::get(name.variable)])?;
    uses.sort_unstable();
    uses.dedup();
    let kind = Kind::CommandBuffer(Recorded { model_steps, ..recorded });
    c.declare(Name { kind, relies_on: uses, ..name });
    Ok(())
}

pub fn enqueue(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let mut command = Command::read(c, words)?;
    let name = c.named(words.name("a command buffer")?)?;
    let Kind::CommandBuffer(Recorded { queue, accesses, model_steps }) = name.kind.clone() else {
        return c.wrong_kind(&name, "a command buffer");
    };
    if queue != command.queue.object {
        let message = format!("`{}` was recorded for another queue", name.text);
        return refuse(c.line, message, format!("use the queue of line {queue}"));
    }
    if name.is_common && !c.part.shared {
        let message = format!("several threads could have `{}` pending at once", name.text);
        return refuse(c.line, message, "record it under `each thread:`");
    }
    c.untimed();
    c.append(model_steps);
    (command.accesses, command.command_buffer) = (accesses, Some(name.object));
    command.enqueue(c, Call::clEnqueueCommandBufferKHR, vec![Expr::get(name.variable)])
}

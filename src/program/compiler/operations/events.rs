//! Ordering commands, waiting for them, and user events.

use super::command::{Command, event, event_handle, is_user_event, queue};
use super::objects::{action, context_of};
use super::{counted, given_name};
use crate::model::{Call, Counts};
use crate::program::code::{Expr, Intrinsic, Operator, Step, named};
use crate::program::compiler::names::{Kind, Name};
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note};
use crate::program::grammar::{Keyword, Mode};
use crate::program::lint::facts::{Blocker, Event, Fact, Order};
use crate::program::problem::{Result, refuse};

/// Between two looks of a poll.
const PAUSE_US: u64 = 200;
const DEFAULT_POLL_US: u64 = 500_000;

fn ordering(c: &mut Compiler, words: &mut Words, order: Order, call: Call) -> Result<()> {
    let mut command = Command::read(c, words)?;
    command.order = order;
    command.enqueue(c, call, Vec::new())
}

pub fn marker(c: &mut Compiler, words: &mut Words) -> Result<()> {
    ordering(c, words, Order::Marker, Call::clEnqueueMarkerWithWaitList)
}

pub fn barrier(c: &mut Compiler, words: &mut Words) -> Result<()> {
    ordering(c, words, Order::Barrier, Call::clEnqueueBarrierWithWaitList)
}

pub fn flush(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let queue = queue(c, words)?;
    let handle = c.handle(&queue);
    c.call(Call::clFlush, vec![handle])?;
    c.fact(Fact::Flushed(queue.object));
    Ok(())
}

fn block(c: &mut Compiler, call: Call, arguments: Vec<Expr>) -> Result<()> {
    if c.has_failed_event {
        return refuse(
            c.line,
            "nothing promises that a wait returns once an event has failed",
            "use `poll`",
        );
    }
    c.last_wait = call;
    c.call(call, arguments)
}

pub fn finish(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let queue = queue(c, words)?;
    c.fact(Fact::Finished(queue.object));
    c.fact(Fact::MayBlock(Blocker::Queue(queue.object)));
    let handle = c.handle(&queue);
    block(c, Call::clFinish, vec![handle])
}

fn events(c: &mut Compiler, words: &mut Words) -> Result<Vec<Name>> {
    words.names("an event")?.into_iter().map(|text| event(c, text)).collect()
}

pub fn wait(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let events = events(c, words)?;
    for event in &events {
        c.same_context(&events[0], event)?;
        c.code.lockable &= !is_user_event(event);
        c.fact(Fact::Waited(Event::Name(event.object)));
        c.fact(Fact::MayBlock(Blocker::QueueOf(Event::Name(event.object))));
    }
    block(
        c,
        Call::clWaitForEvents,
        counted("cl_event", events.iter().map(event_handle).collect()).into(),
    )
}

/// Asks for the event's status. If the driver may refuse, a refusal reads as a failure.
fn status(c: &mut Compiler, event: &Name) -> Result<Expr> {
    let status = c.scratch("state", "cl_int");
    if c.has_failed_event {
        c.set(status, Expr::Number(-1));
    }
    let query = named!(event::CL_EVENT_COMMAND_EXECUTION_STATUS);
    c.call(
        Call::clGetEventInfo,
        vec![event_handle(event), query, 4.into(), Expr::address(status), Expr::null()],
    )?;
    Ok(Expr::Status(status))
}

/// Gives up in silence, since nothing promises how soon a command completes.
pub fn poll(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let looks = words.time_option(Keyword::For)?.unwrap_or(DEFAULT_POLL_US) / PAUSE_US + 2;
    let event = event(c, words.name("an event")?)?;
    c.fact(Fact::Polled(Event::Name(event.object)));
    c.count_to(looks.into(), |c, _| {
        let status = status(c, &event)?;
        c.step(Step::If(status.with(Operator::Below, 1), vec![Step::Break]));
        c.intrinsic(Intrinsic::Sleep, vec![PAUSE_US.into()]);
        Ok(())
    })
}

pub fn expect(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let complete = words.mode("state to expect")? == Mode::Complete;
    for event in events(c, words)? {
        let (known, text) = (Event::Name(event.object), &event.text);
        c.fact(if complete { Fact::Complete(known, "here") } else { Fact::Pending(known) });
        c.without_clock(|c| {
            let status = status(c, &event)?;
            let (operator, wrong) = if complete {
                let call = if c.in_callback() { Call::clSetEventCallback } else { c.last_wait };
                let message = format!("`{text}` is not complete after {call}");
                (Operator::Differs, Step::Wrong { call, message, status: Some(status.clone()) })
            } else {
                let call =
                    if let Kind::Event(call) = event.kind { call } else { Call::clGetEventInfo };
                let message = format!("`{text}` was complete before its user event was set");
                (Operator::Equals, Step::Wrong { call, message, status: None })
            };
            c.step(Step::If(status.with(operator, named!(event::CL_COMPLETE)), vec![wrong]));
            Ok(())
        })?;
    }
    Ok(())
}

pub fn user_event(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let context = context_of(c, words)?;
    let name =
        c.new_name(given_name(words)?, Kind::Event(Call::clCreateUserEvent), context.object, None)?;
    c.note(Note::UserEvents);
    c.exclusion(Intrinsic::Enter, 1);
    c.code.needs_whole_process = true;
    c.unset += 1;
    c.create(name.variable, Call::clCreateUserEvent, vec![Expr::get(context.variable)])?;
    c.fact(Fact::UserEvent);
    c.declare(Name { may_be_null: false, ..name });
    Ok(())
}

pub fn set(c: &mut Compiler, words: &mut Words) -> Result<()> {
    settle(c, words, false)
}

pub fn fail(c: &mut Compiler, words: &mut Words) -> Result<()> {
    if c.program.header.counts != Counts::OnlyCrashes || !c.is_directly_in_loop() {
        let way_out = "put `counts crashes` at the top, and `fail` directly in the loop";
        return refuse(
            c.line,
            "once an event has failed, the driver may do anything but crash",
            way_out,
        );
    }
    c.note(Note::FailedEvents);
    c.has_failed_event = true;
    settle(c, words, true)
}

fn settle(c: &mut Compiler, words: &mut Words, fails: bool) -> Result<()> {
    let together = words.flag(Keyword::Together);
    let events = events(c, words)?;
    for event in &events {
        if !is_user_event(event) {
            return c.wrong_kind(event, "a user event");
        }
        c.fact(Fact::Set { event: event.object, fails });
        c.unset = c.unset.saturating_sub(1);
    }
    let set = |c: &mut Compiler, event| {
        let status = if fails { Expr::Number(-1) } else { named!(event::CL_COMPLETE) };
        c.call(Call::clSetUserEventStatus, vec![event, status])?;
        c.exclusion(Intrinsic::Leave, 1);
        Ok(())
    };
    match &events[..] {
        _ if !together => events.iter().try_for_each(|event| set(c, event_handle(event))),
        [mine, theirs] if !c.in_callback() && !c.part.shared => {
            let routine = action(c, &words.statement.verb.to_string(), |c| set(c, Expr::Argument))?;
            c.timed()?;
            c.step(Step::Together(routine, event_handle(mine), event_handle(theirs)));
            Ok(())
        }
        _ => refuse(c.line, "`together` takes two user events, on a thread", "set them one by one"),
    }
}

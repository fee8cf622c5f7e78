//! Short-lived threads, callbacks, and the rest that shapes a cycle without a command.

use super::command::{event, event_handle};
use crate::model::Call;
use crate::program::code::{Expr, Intrinsic, Operator, RoutineKind, Step, VariableId, named};
use crate::program::compiler::names::{Kind, Name};
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note, Stage};
use crate::program::grammar::{Mode, Verb};
use crate::program::lint::facts::{Blocker, Event, Fact, LineFact};
use crate::program::problem::{Result, Rule, refuse};
use crate::program::syntax::body;
use crate::program::{header, limits};

/// Starts a thread, or gives more to do to one that has started.
pub fn thread(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let text = words.name("a name")?;
    if c.noted(Note::FailedEvents) {
        return refuse(
            c.line,
            "a thread could wait for ever once an event has failed",
            "use `fail A B together`",
        );
    }
    let (line, routine) = match c.find(text) {
        Some(name @ &Name { kind: Kind::Thread(routine), .. }) if c.is_open_here(name) => {
            (name.line, routine)
        }
        _ => {
            if c.part.threads == limits::THREADS {
                let message =
                    format!("more than {} `thread` names in one block of threads", limits::THREADS);
                return refuse(c.line, message, "use `repeat N:` around one");
            }
            let routine = c.new_routine(text, RoutineKind::Thread(c.part.threads));
            c.part.threads += 1;
            let name = c.new_name(text, Kind::Thread(routine), c.line, None)?;
            c.untimed();
            c.step(Step::Start(routine, name.variable));
            c.declare(name);
            (c.line, routine)
        }
    };
    let facts = c.within(routine, |c| c.block(body(words.statement)))?;
    c.fact(Fact::Thread(line, facts));
    Ok(())
}

pub fn join(c: &mut Compiler, name: &Name) -> Result<()> {
    let Kind::Thread(routine) = name.kind else { return c.wrong_kind(name, "a thread") };
    if name.ended {
        return Rule::Lifetime.refuse(
            c.line,
            format!("`{}` is already joined", name.text),
            "join it once",
        );
    }
    c.end(name, "join")?;
    c.timed()?;
    c.step(Step::Join(routine, name.variable));
    c.fact(Fact::Joined(name.line));
    Ok(())
}

pub fn join_named(c: &mut Compiler, words: &mut Words) -> Result<()> {
    words
        .names("a thread")?
        .into_iter()
        .try_for_each(|text| c.visible(text).and_then(|name| join(c, &name)))
}

pub fn signal(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let name = c.new_name(words.name("a name")?, Kind::Signal, c.line, None)?;
    c.set(name.variable, 1);
    c.declare(name);
    c.fact(Fact::Signalled);
    Ok(())
}

pub fn await_named(c: &mut Compiler, words: &mut Words) -> Result<()> {
    for text in words.names("a signal or a callback")? {
        let name = c.visible(text)?;
        if !c.is_in_this_phase(&name) {
            return refuse(
                c.line,
                format!("`{text}` ended with the set-up"),
                "leave this line out",
            );
        }
        match name.kind {
            Kind::Signal => {
                c.untimed();
                c.intrinsic(Intrinsic::Await, vec![Expr::address(name.variable)]);
                c.fact(Fact::Awaited(name.line));
            }
            Kind::Callback => {
                c.uses(&name);
                await_callback(c, &name)?;
            }
            _ => return c.wrong_kind(&name, "a signal or a callback"),
        }
    }
    Ok(())
}

pub fn await_callback(c: &mut Compiler, name: &Name) -> Result<()> {
    c.timed()?;
    await_notification(c, name.variable, &name.text);
    c.fact(Fact::Awaited(name.line));
    c.fact(Fact::MayBlock(Blocker::AnyQueue));
    Ok(())
}

/// Waits until the callback called `text` has set its flag.
pub fn await_notification(c: &mut Compiler, flag: VariableId, text: &str) {
    c.intrinsic(Intrinsic::AwaitCallback, vec![Expr::address(flag), Expr::text(text)]);
}

/// A callback that must run exactly once, and sets `flag` when it has done what `write` writes.
/// Gives the function and its data for the call that sets it, and the facts of its steps.
pub fn callback(
    c: &mut Compiler,
    kind: RoutineKind,
    (flag, text): (VariableId, &str),
    write: impl FnOnce(&mut Compiler) -> Result<()>,
) -> Result<([Expr; 2], Vec<LineFact>)> {
    let calls = c.variable(&format!("{text}_calls"), "atomic_int");
    let routine = c.new_routine(text, kind);
    c.set(flag, 0);
    c.set(calls, 0);
    let facts = c.within(routine, |c| {
        c.intrinsic(Intrinsic::Called, vec![Expr::address(calls), Expr::text(text)]);
        write(c)
    })?;
    // Nothing of the cycle's may be touched after this, since the next one can begin.
    c.code.routines[routine].steps.push(Step::Set(flag.into(), 1.into()));
    Ok(([Expr::Callback(routine), Expr::CallbackData(routine)], facts))
}

pub fn on(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let event = event(c, words.name("an event")?)?;
    let (state, when_complete) = match words.optional_mode()? {
        None => (named!(event::CL_COMPLETE), true),
        Some(Mode::Running) => (named!(event::CL_RUNNING), false),
        Some(_) => (named!(event::CL_SUBMITTED), false),
    };
    if c.noted(Note::FailedEvents) {
        return refuse(
            c.line,
            "a callback might never come once an event has failed",
            "use `poll`",
        );
    }
    if !when_complete {
        c.code.needs.opencl = c.code.needs.opencl.max((1, 2));
    }
    let unnamed = format!("on {}", event.text);
    let text = words.statement.name.as_ref().unwrap_or(&unnamed);
    let name = c.new_callback_name(text, Kind::Callback)?;
    let statements = body(words.statement);
    let ([function, data], body) =
        callback(c, RoutineKind::Callback, (name.variable, text), |c| {
            if when_complete {
                let message = "a callback for CL_COMPLETE was given another status".into();
                let wrong = Step::Wrong {
                    call: Call::clSetEventCallback,
                    message,
                    status: Some(Expr::Argument),
                };
                c.step(Step::If(
                    Expr::Argument.with(Operator::Differs, named!(event::CL_COMPLETE)),
                    vec![wrong],
                ));
            }
            c.block(statements)
        })?;
    c.call(Call::clSetEventCallback, vec![event_handle(&event), state, function, data])?;
    c.declare(name);
    let sets = statements.iter().any(|statement| statement.verb == Verb::Set);
    c.fact(Fact::Callback { event: Event::Name(event.object), when_complete, sets, body });
    Ok(())
}

pub fn sleep(c: &mut Compiler, words: &mut Words) -> Result<()> {
    let microseconds = words.time()?;
    c.untimed();
    c.intrinsic(Intrinsic::Sleep, vec![microseconds.into()]);
    Ok(())
}

pub fn repeat(c: &mut Compiler, words: &mut Words) -> Result<()> {
    c.repeat(words.constant("a count")?, body(words.statement))
}

pub fn stage(c: &mut Compiler, words: &mut Words) -> Result<()> {
    c.stage = match words.peek() {
        Some(_) => {
            Stage::Named(header::stage_number(&mut c.code.stages, words.name("a name")?, c.line)?)
        }
        None => Stage::Untimed,
    };
    Ok(())
}

//! What all commands share: a queue, a wait list, an event, and perhaps a wait.

use super::counted;
use crate::model::{Call, RECORDED_TRANSFERS};
use crate::program::code::{Expr, OnError, Place, Step, VariableId, named};
use crate::program::compiler::names::{Kind, Name, Region};
use crate::program::compiler::words::Words;
use crate::program::compiler::{Compiler, Note};
use crate::program::grammar::Keyword;
use crate::program::lint::facts::{self, Access, Blocker, Event, Fact, Line, Order, Transferred};
use crate::program::problem::{Result, Rule, refuse};

pub struct Command {
    pub queue: Name,
    after: Vec<Name>,
    blocking: bool,
    awaited: bool,
    /// What the statement calls its event.
    pub event_name: Option<String>,
    pub order: Order,
    pub on_error: OnError,
    /// Takes the pointer that a mapping gives.
    pub result: Option<Place>,
    /// Takes the event of a mapping.
    pub event: Option<VariableId>,
    pub accesses: Vec<Access>,
    /// The one that it submits.
    pub command_buffer: Option<Line>,
}

impl Command {
    pub fn read(c: &mut Compiler, words: &mut Words) -> Result<Self> {
        let waiting = words.choice(&[Keyword::Await, Keyword::Blocking])?;
        if let Some(word) = waiting
            && c.in_callback()
        {
            return Rule::Callbacks.refuse(
                c.line,
                format!("`{word}` cannot stand in a callback"),
                "leave it out",
            );
        }
        let after = words.names_option(Keyword::After)?;
        let queue = queue(c, words)?;
        let after = after.into_iter().map(|text| event(c, text)).collect::<Result<Vec<_>>>()?;
        after.iter().try_for_each(|event| c.same_context(&queue, event))?;
        c.code.lockable &= !after.iter().any(is_user_event);
        Ok(Self {
            queue,
            after,
            blocking: waiting == Some(Keyword::Blocking),
            awaited: waiting == Some(Keyword::Await),
            event_name: words.statement.name.clone(),
            order: Order::Plain,
            on_error: OnError::Fail,
            result: None,
            event: None,
            accesses: Vec::new(),
            command_buffer: None,
        })
    }

    pub fn blocks(&self) -> Expr {
        if self.blocking { named!(types::CL_TRUE) } else { named!(types::CL_FALSE) }
    }

    pub fn accesses(&mut self, c: &Compiler, name: &Name, writes: bool) -> Result<()> {
        let Kind::Memory(memory) = &name.kind else { return c.wrong_kind(name, "a memory object") };
        c.same_context(&self.queue, name)?;
        self.accesses.push(memory.access(writes));
        Ok(())
    }

    /// For a command that touches nothing outside the region.
    pub fn transfers(&mut self, c: &Compiler, region: &Region, writes: bool) -> Result<()> {
        c.same_context(&self.queue, &region.name)?;
        let [first, end] = region.span();
        // To the lint, queues with a `count` are one.
        let transferred = self.queue.count.is_none().then(|| Transferred {
            object: region.name.object,
            queue: self.queue.object,
            bytes: first.least()..end.most(),
        });
        self.accesses.push(Access { region: transferred, ..region.memory.access(writes) });
        Ok(())
    }

    /// `arguments` stand between the queue and the wait list.
    pub fn enqueue(self, c: &mut Compiler, call: Call, arguments: Vec<Expr>) -> Result<()> {
        if c.recording.is_some() {
            return self.record(c, call, arguments);
        }
        let Kind::Queue { in_order, profiling } = self.queue.kind else {
            unreachable!("`read` took a queue")
        };
        let (new, old) = self.name_event(c, call)?;
        let name = new.as_ref().or(old.as_ref());
        let event = match (&new, self.event) {
            (Some(name), _) => Some(name.variable),
            (None, None) if self.awaited || old.is_some() => Some(c.scratch("event", "cl_event")),
            (None, event) => event,
        };
        if let Some(event) = event
            && c.has_failed_event
        {
            c.set(event, Expr::null());
        }
        let wait_list = counted("cl_event", self.after.iter().map(event_handle).collect());
        let queue = c.handle(&self.queue);
        let mut all = match self.command_buffer {
            Some(_) => counted("cl_command_queue", vec![queue]).into(),
            None => vec![queue],
        };
        all.extend(
            arguments
                .into_iter()
                .chain(wait_list)
                .chain([event.map_or(Expr::null(), Expr::address)]),
        );
        c.call_for(self.result, self.on_error, call, all)?;
        c.note_flows(&self.accesses);
        c.fact(Fact::Enqueued(facts::Command {
            queue: self.queue.object,
            in_order,
            order: self.order,
            after: self.after.iter().map(|name| Event::Name(name.object)).collect(),
            accesses: self.accesses,
            command_buffer: self.command_buffer,
            name: name.map_or(c.line, |name| name.object),
        }));
        if self.blocking || self.awaited {
            c.fact(Fact::Flushed(self.queue.object));
            // OpenCL 1.2 promises of a blocking write only that its source may be used again.
            let writes = [
                Call::clEnqueueWriteBuffer,
                Call::clEnqueueWriteBufferRect,
                Call::clEnqueueWriteImage,
            ];
            if self.awaited || c.program.header.opencl_3 || !writes.contains(&call) {
                c.fact(Fact::Waited(Event::Command(c.line)));
                c.last_wait = if self.awaited { Call::clWaitForEvents } else { call };
            }
            c.fact(Fact::MayBlock(Blocker::Queue(self.queue.object)));
        }
        if let Some(event) = event
            && self.awaited
        {
            wait(c, event, profiling, name.is_none() && self.event.is_none())?;
        }
        if let (Some(old), Some(event)) = (old, event) {
            c.call(Call::clReleaseEvent, vec![Expr::get(old.variable)])?;
            c.set(old.variable, Expr::get(event));
        }
        new.into_iter().for_each(|name| c.declare(name));
        Ok(())
    }

    /// Adds it to the command buffer, behind the sync point of the command before it.
    fn record(self, c: &mut Compiler, call: Call, arguments: Vec<Expr>) -> Result<()> {
        let Some(call) = recorded_form(call) else {
            return refuse(
                c.line,
                format!("no command buffer records {call}"),
                "enqueue it directly",
            );
        };
        if call != Call::clCommandNDRangeKernelKHR {
            c.code.needs.command_buffers = Some(RECORDED_TRANSFERS);
        }
        c.note_flows(&self.accesses);
        let point = c.variable("sync_point", "cl_uint");
        let recording = c.recording.as_mut().expect("a command buffer is being recorded");
        let is_plain = self.after.is_empty() && !self.awaited && self.event_name.is_none();
        if !is_plain || recording.recorded.queue != self.queue.object {
            let message = "a recorded command has the queue of its command buffer, and no event";
            return refuse(
                c.line,
                message,
                "put the name, `after` and `await` on the `enqueue` line",
            );
        }
        recording.recorded.accesses.extend(self.accesses);
        let after = Vec::from_iter(recording.last.replace(point).map(Expr::get));
        // The queue and the properties are null, and so is the handle that would change it later.
        let start = vec![Expr::get(recording.handle), Expr::null(), Expr::null()];
        let end = [counted("cl_uint", after), [Expr::address(point), Expr::null()]].concat();
        c.call_for(None, self.on_error, call, [start, arguments, end].concat())
    }

    /// A new name, or else one that gives up the event that it had.
    fn name_event(&self, c: &mut Compiler, call: Call) -> Result<(Option<Name>, Option<Name>)> {
        if c.has_failed_event && (self.awaited || self.blocking) {
            return refuse(
                c.line,
                "nothing promises that a wait returns once an event has failed",
                "use `poll`",
            );
        }
        let Some(text) = &self.event_name else { return Ok((None, None)) };
        let is_renewable = |name: &Name| {
            let own = name.shared == c.part.shared && name.context == self.queue.context;
            own && matches!(name.kind, Kind::Event(_))
                && !is_user_event(name)
                && !c.has_failed_event
        };
        if c.find(text).is_some_and(|name| is_renewable(name) && !c.is_retained(name)) {
            let old = c.named(text)?;
            c.fact(Fact::Renewed(old.line));
            c.note(Note::Renewed(old.line));
            return Ok((None, Some(old)));
        }
        Ok((Some(c.new_name(text, Kind::Event(call), self.queue.context, None)?), None))
    }
}

fn recorded_form(call: Call) -> Option<Call> {
    Some(match call {
        Call::clEnqueueNDRangeKernel => Call::clCommandNDRangeKernelKHR,
        Call::clEnqueueCopyBuffer => Call::clCommandCopyBufferKHR,
        Call::clEnqueueCopyBufferToImage => Call::clCommandCopyBufferToImageKHR,
        Call::clEnqueueCopyImage => Call::clCommandCopyImageKHR,
        Call::clEnqueueCopyImageToBuffer => Call::clCommandCopyImageToBufferKHR,
        Call::clEnqueueFillBuffer => Call::clCommandFillBufferKHR,
        Call::clEnqueueFillImage => Call::clCommandFillImageKHR,
        _ => return None,
    })
}

/// Waits for the command that was just enqueued, and reads its stamps if it has any.
fn wait(c: &mut Compiler, event: VariableId, profiling: bool, releases: bool) -> Result<()> {
    let stage = c.timed()?;
    let stage = if c.is_directly_in_loop() { stage } else { None };
    c.awaited_stages.extend(stage);
    let split = if c.setting.profile && profiling { stage } else { None };
    split.into_iter().for_each(|_| c.step(Step::Enqueued));
    c.call(Call::clWaitForEvents, vec![1.into(), Expr::address(event)])?;
    if profiling {
        let stamps = c.host_memory("stamps", 32);
        c.without_clock(|c| {
            let names = [
                named!(event::CL_PROFILING_COMMAND_QUEUED),
                named!(event::CL_PROFILING_COMMAND_SUBMIT),
                named!(event::CL_PROFILING_COMMAND_START),
                named!(event::CL_PROFILING_COMMAND_END),
            ];
            (0..).zip(names).try_for_each(|(at, name)| {
                let place = Expr::get(stamps).offset(2 * at);
                c.call(
                    Call::clGetEventProfilingInfo,
                    vec![Expr::get(event), name, 8.into(), place, Expr::null()],
                )
            })
        })?;
        split.into_iter().for_each(|stage| c.step(Step::Stamps(stage, stamps)));
    }
    if releases {
        c.without_clock(|c| c.call(Call::clReleaseEvent, vec![Expr::get(event)]))?;
    }
    Ok(())
}

pub fn queue(c: &mut Compiler, words: &mut Words) -> Result<Name> {
    let name = c.named(words.name("a queue")?)?;
    match name.kind {
        Kind::Queue { .. } if name.count.is_some() && c.part.shared => {
            let message = format!("`{}` stands for a queue for each thread", name.text);
            refuse(c.line, message, "make another queue for the shared lines")
        }
        Kind::Queue { .. } => Ok(name),
        _ => c.wrong_kind(&name, "a queue"),
    }
}

/// An event, or a mapping, which stands for its command's.
pub fn event(c: &mut Compiler, text: &str) -> Result<Name> {
    let name = c.named(text)?;
    match name.kind {
        Kind::Event(_) => {}
        Kind::Mapping(_) => c.note(Note::MapEvent(name.line)),
        _ => return c.wrong_kind(&name, "an event"),
    }
    Ok(name)
}

pub fn event_handle(name: &Name) -> Expr {
    match &name.kind {
        Kind::Mapping(mapping) => mapping.event.map_or(Expr::null(), Expr::get),
        _ => Expr::get(name.variable),
    }
}

pub fn is_user_event(name: &Name) -> bool {
    matches!(name.kind, Kind::Event(Call::clCreateUserEvent))
}
